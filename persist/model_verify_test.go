package persist

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
)

// shown is what a scan says about a message, in a form that can be compared.
type shown struct {
	name        string
	body        uint32
	at, expires int64
	ref         Ref
	mark        Mark
}

func show(m *Stored) shown {
	ref := m.Ref
	ref.stateless = false
	return shown{string(m.Head), crc32.ChecksumIEEE(m.Body()), m.At, m.Expires, ref, m.Mark}
}

func (e modelEntry) show() shown {
	return shown{string(e.Message.AppendHead(nil)), crc32.ChecksumIEEE(e.Message.Payload()), e.At, e.Expires, e.Ref, e.mark}
}

func (q *modelQueue) lane(number uint8) (lane []shown) {
	for _, e := range q.entries {
		if e.Shelf == NoShelf && e.Lane == number {
			lane = append(lane, e.show())
		}
	}
	return lane
}

func (q *modelQueue) shelf(shelf Shelf) []modelEntry {
	entries := slices.DeleteFunc(slices.Clone(q.entries), func(e modelEntry) bool { return e.Shelf != shelf })
	slices.SortStableFunc(entries, func(a, b modelEntry) int { return cmp.Compare(a.Due, b.Due) })
	return entries
}

func (m *model) verify() {
	for _, q := range m.queues {
		for number := range uint8(modelLanes) {
			m.verifyLane(q, number)
		}
		m.verifyShelf(q, Delayed)
		m.verifyShelf(q, Stuck)
		m.verifyExpiry(q)
		m.verifyIDs(q)
	}
}

func (m *model) verifyLane(q *modelQueue, number uint8) {
	scan := func(from, to uint64) (got []shown) {
		m.must(m.Scan(m.handles[q.id], number, from, to, func(s *Stored) bool {
			got = append(got, show(s))
			return true
		}))
		return got
	}
	want := q.lane(number)
	wantEqual(m.t, fmt.Sprintf("queue %d lane %d", q.id, number), scan(m.bounds(m.handles[q.id], number)), want)
	if len(want) > 0 {
		last := m.random.IntN(len(want))
		first := m.random.IntN(last + 1)
		wantEqual(m.t, "part of a lane", scan(want[first].ref.Seq, want[last].ref.Seq), want[first:last])
	}
}

func (m *model) verifyShelf(q *modelQueue, shelf Shelf) {
	type shelved struct {
		key ShelfKey
		shown
	}
	var got, want []shelved
	add := func(list []shelved, key ShelfKey, s shown) []shelved {
		s.ref = Ref{Pack: s.ref.Pack, Size: s.ref.Size, Durable: s.ref.Durable}
		return append(list, shelved{key, s})
	}
	for _, e := range q.shelf(shelf) {
		want = add(want, ShelfKey{Due: e.Due, Serial: e.Ref.Seq}, e.show())
	}
	m.must(m.ScanShelf(m.handles[q.id], shelf, ShelfKey{}, func(key ShelfKey, s *Stored) bool {
		got = add(got, key, show(s))
		return true
	}))
	wantEqual(m.t, fmt.Sprintf("queue %d shelf %d", q.id, shelf), got, want)
}

// verifyExpiry checks that the index is in order, has no entry without a
// chunk, and leads to every deadline.
func (m *model) verifyExpiry(q *modelQueue) {
	handle := m.handles[q.id]
	reached := map[string]bool{}
	var previous int64
	m.must(m.ScanExpiry(handle, ExpiryKey{}, func(key ExpiryKey) bool {
		live := 0
		m.must(m.ScanChunk(handle, key, func(s *Stored) bool {
			live++
			if ExpiryDue(s.Expires) == key.Due {
				reached[string(s.Head)] = true
			}
			return true
		}))
		if live == 0 || key.Due < previous {
			m.t.Errorf("expiry entry %+v follows one due at %d, and its chunk has %d messages", key, previous, live)
		}
		previous = key.Due
		return true
	}))
	for _, e := range q.entries {
		if e.Expires != 0 && e.Shelf == NoShelf && !reached[e.show().name] {
			m.t.Fatalf("the expiry index does not lead to %+v", e.show())
		}
	}
}

func (m *model) verifyIDs(q *modelQueue) {
	now := m.now.Load()
	for i := range modelIDs {
		id := strconv.Itoa(i)
		known, err := m.Remembers(m.handles[q.id], id, now)
		m.must(err)
		if known != (q.ids[id] > now) {
			m.t.Fatalf("queue %d: Remembers(%s) is %t at %d, for an id kept until %d", q.id, id, known, now, q.ids[id])
		}
	}
}

func (m *model) verifyRecovered(found Recovered, q *modelQueue, crashed bool) {
	if found.Queue.ID() != q.id || string(found.Definition) != fmt.Sprint("queue ", q.id) {
		m.t.Fatalf("recovered queue %d as %q, want queue %d", found.Queue.ID(), found.Definition, q.id)
	}
	wantEqual(m.t, "shelved", []int64{found.Delayed, found.Stuck}, []int64{int64(len(q.shelf(Delayed))), int64(len(q.shelf(Stuck)))})
	var lanes [modelLanes]RecoveredLane
	for _, l := range found.Lanes {
		lanes[l.Number] = l
	}
	for number, l := range lanes {
		for _, s := range q.lane(uint8(number)) {
			l.Count--
			l.Bytes -= int64(s.ref.Size)
			if seq := s.ref.Seq; seq < l.Floor || seq >= l.Next || crashed && seq >= l.SeenBelow || s.expires != 0 && !found.HasExpiry {
				m.t.Fatalf("%+v does not cover %+v", found, s)
			}
		}
		if l.Count != 0 || l.Bytes != 0 {
			m.t.Fatalf("lane %d counts %d messages and %d bytes too many", number, l.Count, l.Bytes)
		}
	}
}
