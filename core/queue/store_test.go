package queue

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/persist"
)

// fakeStore is a Store in memory, with one message in each chunk.
type fakeStore struct {
	lanes   map[uint8][]*record // by sequence; nil once removed
	expiry  []persist.ExpiryKey // ascending
	indexes map[uint32]map[postingList][]uint64

	heads, postings int    // how many the queue has read
	beforeScan      func() // lets a write land between two scans of one read
}

type record struct {
	persist.Stored
	msg *message.Message
}

type postingList struct {
	lane uint8
	hash uint64
}

func newFakeStore() *fakeStore {
	return &fakeStore{lanes: map[uint8][]*record{}, indexes: map[uint32]map[postingList][]uint64{}, beforeScan: func() {}}
}

func compareExpiry(a, b persist.ExpiryKey) int {
	return cmp.Or(cmp.Compare(a.Due, b.Due), cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Last, b.Last))
}

func (s *fakeStore) put(m *message.Message, lane uint8, at int64) *persist.Put {
	ref := persist.Ref{Seq: uint64(len(s.lanes[lane])), Lane: lane, Size: uint32(len(m.Body))}
	s.lanes[lane] = append(s.lanes[lane], &record{persist.Stored{Ref: ref, At: at, Expires: m.Expires}, m})
	if m.Expires != 0 {
		key := persist.ExpiryKey{Due: persist.ExpiryDue(m.Expires), Lane: lane, Last: ref.Seq}
		i, _ := slices.BinarySearchFunc(s.expiry, key, compareExpiry)
		s.expiry = slices.Insert(s.expiry, i, key)
	}
	return &persist.Put{Ref: ref, Expires: m.Expires}
}

func (s *fakeStore) remove(ref persist.Ref) { s.lanes[ref.Lane][ref.Seq] = nil }

func (s *fakeStore) mark(ref persist.Ref, m persist.Mark) { s.lanes[ref.Lane][ref.Seq].Mark = m }

// recovered is what a start would find.
func (s *fakeStore) recovered() *persist.Recovered {
	found := &persist.Recovered{HasExpiry: len(s.expiry) > 0}
	for _, number := range slices.Sorted(maps.Keys(s.lanes)) {
		l := persist.RecoveredLane{Number: number, Next: uint64(len(s.lanes[number]))}
		for _, r := range s.lanes[number] {
			if r != nil {
				l.Count, l.Bytes = l.Count+1, l.Bytes+int64(r.Size)
			}
		}
		found.Lanes = append(found.Lanes, l)
	}
	return found
}

func (s *fakeStore) Scan(lane uint8, from, to uint64, visit func(*persist.Stored) bool) error {
	s.beforeScan()
	for seq := from; seq < min(to, uint64(len(s.lanes[lane]))); seq++ {
		if r := s.lanes[lane][seq]; r != nil && !visit(&r.Stored) {
			break
		}
	}
	return nil
}

func (s *fakeStore) ScanExpiry(from persist.ExpiryKey, visit func(persist.ExpiryKey) bool) error {
	i, _ := slices.BinarySearchFunc(s.expiry, from, compareExpiry)
	for _, key := range s.expiry[i:] {
		if s.lanes[key.Lane][key.Last] != nil && !visit(key) {
			break
		}
	}
	return nil
}

func (s *fakeStore) ScanChunk(at persist.ExpiryKey, visit func(*persist.Stored) bool) error {
	return s.Scan(at.Lane, at.Last, at.Last+1, visit)
}

func (s *fakeStore) Head(m *persist.Stored) *message.Message {
	s.heads++
	return s.Load(m)
}

func (s *fakeStore) Load(m *persist.Stored) *message.Message { return s.lanes[m.Lane][m.Seq].msg }

func (s *fakeStore) Post(index uint32, postings []persist.Posting) error {
	if s.indexes[index] == nil {
		s.indexes[index] = map[postingList][]uint64{}
	}
	for _, p := range postings {
		list := postingList{p.Lane, p.Hash}
		seqs := s.indexes[index][list]
		if len(seqs) > 0 && p.Seq < seqs[len(seqs)-1] {
			panic("a posting is below an earlier one")
		}
		s.indexes[index][list] = append(seqs, p.Seq)
	}
	return nil
}

func (s *fakeStore) Lookup(index uint32, from persist.Posting, visit func(seq uint64) bool) error {
	seqs := s.indexes[index][postingList{from.Lane, from.Hash}]
	i, _ := slices.BinarySearch(seqs, from.Seq)
	for i < len(seqs) && visit(seqs[i]) {
		i++
		s.postings++
	}
	return nil
}

func (s *fakeStore) DropIndex(index uint32, _ int64) { delete(s.indexes, index) }
