package queue

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/persist"
)

// One read looks at this much, so that a long search leaves turns for the queue's
// other reads.
const (
	readStepBytes    = 4 << 20
	readStepMessages = 16 << 10
	readStepEffort   = 1 << 20 // about the selectors that it tries
	// fetchSpan is how far apart two messages may lie and still be fetched by one scan.
	fetchSpan = 64
)

// Store is one queue's part of the store. The scans are those of persist.Store.
type Store interface {
	Scan(lane uint8, from, to uint64, visit func(*persist.Stored) bool) error
	ScanExpiry(from persist.ExpiryKey, visit func(persist.ExpiryKey) bool) error
	ScanChunk(at persist.ExpiryKey, visit func(*persist.Stored) bool) error
	// Head gives the message that a scan is showing, without its body and only for
	// the visit. It is nil if the message is damaged, and the scan then fails.
	Head(m *persist.Stored) *message.Message
	// Load follows Head, and gives the whole message to keep.
	Load(m *persist.Stored) *message.Message

	// Post adds to an index, and returns once Lookup shows that.
	Post(index uint32, postings []persist.Posting) error
	// Lookup shows the sequences that have a hash, in order from from.Seq on.
	Lookup(index uint32, from persist.Posting, visit func(seq uint64) bool) error
	DropIndex(index uint32, postings int64)
}

// Read is a bounded use of the store. The owner runs one at a time, whether NextRead,
// Peek or Take has made it, while the queue goes on with other events. It then gives
// it to Finish.
type Read struct {
	run    func(*reader) error
	finish func()
}

// Run does the reading. It touches nothing that the queue's other methods do.
func (r *Read) Run(store Store) error { return r.run(&reader{store: store}) }

// readList is the reads that a queue is waiting for.
type readList struct {
	windows  []*window
	browsers []*Consumer
	running  bool
	// deferred is the entries that are to be forgotten once no read is running.
	deferred []*Entry
	damage   error
	last     int // the kind that NextRead gave last
}

func (r *readList) request(w *window, bodies bool) {
	if w.wantsBodies = w.wantsBodies || bodies; !w.requested {
		w.requested, r.windows = true, append(r.windows, w)
	}
}

func (q *Queue) newRead(run func(*reader) error, finish func()) *Read {
	q.reads.running = true
	return &Read{run, finish}
}

func (q *Queue) hasRead() bool {
	return len(q.reads.windows)+len(q.reads.browsers) > 0 || q.expiryIsDue() || q.indexesNeedWork()
}

// NextRead gives the next read that the queue is waiting for, or nil. The kinds of
// read take turns.
func (q *Queue) NextRead() *Read {
	kinds := [...]func() *Read{q.readForWindow, q.readForBrowser, q.readForIndexes, func() *Read {
		if q.expiryIsDue() {
			return q.readExpired()
		}
		return nil
	}}
	for range kinds {
		q.reads.last = (q.reads.last + 1) % len(kinds)
		if r := kinds[q.reads.last](); r != nil {
			return r
		}
	}
	return nil
}

// Finish takes in what a read has found, if it ran without an error. An error of
// Finish means that the store is damaged.
func (q *Queue) Finish(r *Read) error {
	q.reads.running = false
	r.finish()
	deferred := q.reads.deferred
	q.reads.deferred = nil
	for _, e := range deferred {
		if l := q.lane(e.Ref.Lane); e.state == removing && e.written {
			q.forget(l, e)
		} else {
			q.evictIfUnused(l, e)
		}
	}
	for _, l := range q.lanes {
		if d := &l.disk; d.count < 0 || d.count > 0 && d.from >= l.end {
			return fmt.Errorf("its count differs from its stored messages by %d", d.count)
		}
	}
	return q.reads.damage
}

// laneBounds is what a read needs to know of a lane.
type laneBounds struct {
	number         uint8
	end, seenBelow uint64
}

func (l *lane) bounds() laneBounds { return laneBounds{l.number, l.end, l.seenBelow} }

// found is a stored message as a read has seen it.
type found struct {
	entry     *Entry // not yet in its lane; it may have its message
	notBefore int64  // the end of its redelivery delay, or 0
}

// reader is the state of a read while it runs.
type reader struct {
	store   Store
	head    *message.Message // of the message that was parsed last
	seen    bool
	subject message.Subject

	kept, looked int64 // bytes
	count        int   // messages
	effort       int   // see selector.Set.AppendMatches
	postings     int   // of an index; their messages may be gone
}

// parse is false if the message is damaged.
func (r *reader) parse(m *persist.Stored, l laneBounds) bool {
	r.head, r.seen = r.store.Head(m), m.Seen || m.Seq < l.seenBelow
	r.looked += int64(len(m.Head)) + min(int64(m.Size), readStepBytes/64)
	r.count++
	return r.head != nil
}

// found makes an entry for the message that was just parsed.
func (r *reader) found(m *persist.Stored) found {
	r.kept += EntryCost
	facts := Facts{m.Ref, m.At, m.Expires, r.head.Group(), m.Failures, uint32(r.head.HeadSize()), r.head.Preserved()}
	return found{&Entry{Facts: facts, rank: storedRank, seen: r.seen}, m.NotBefore}
}

// load gives f its message.
func (r *reader) load(f found, m *persist.Stored) {
	f.entry.msg = r.store.Load(m)
	r.kept += costOf(f.entry.msg)
}

// mayGoOn says whether the read has room for another message.
func (r *reader) mayGoOn(pageBytes int64) bool {
	return (r.kept == 0 || r.kept < pageBytes) && r.looked < readStepBytes && r.count < readStepMessages && r.effort < readStepEffort
}

// enter gives the lane's entry for a message that a read has found. If the lane has
// one already, that one is more recent, and only gains the message.
func (q *Queue) enter(l *lane, e *Entry, notBefore int64) *Entry {
	m := e.msg
	e.msg = nil
	if known := l.stored.live(e.position()); known != nil {
		e = known
	} else {
		l.stored.add(e)
		l.disk.count--
		l.disk.changes++
		if q.onDisk--; notBefore > q.now {
			q.take(l, e)
			q.wait(e, notBefore)
		}
	}
	if m != nil && e.msg == nil && e.state == Ready {
		q.memory.load(e, m)
	}
	return e
}

// scanSeqs shows those of the messages with these ascending sequences that the
// store still has, until visit is false.
func scanSeqs(store Store, lane uint8, seqs []uint64, visit func(i int, m *persist.Stored) bool) error {
	for next, more := 0, true; next < len(seqs) && more; {
		end := next + 1
		for end < len(seqs) && seqs[end]-seqs[end-1] <= fetchSpan {
			end++
		}
		err := store.Scan(lane, seqs[next], seqs[end-1]+1, func(m *persist.Stored) bool {
			for ; next < end && more && seqs[next] <= m.Seq; next++ {
				more = seqs[next] < m.Seq || visit(next, m)
			}
			return more && next < end
		})
		if next = end; err != nil {
			return err
		}
	}
	return nil
}

// ReadMessages reads the messages of stored entries. One that has been removed is nil.
func ReadMessages(store Store, entries []*Entry) ([]*message.Message, error) {
	messages, order := make([]*message.Message, len(entries)), make([]int, len(entries))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(entries[a].Ref.Lane, entries[b].Ref.Lane), cmp.Compare(entries[a].Ref.Seq, entries[b].Ref.Seq))
	})
	for len(order) > 0 {
		lane := entries[order[0]].Ref.Lane
		var seqs []uint64
		for len(seqs) < len(order) && entries[order[len(seqs)]].Ref.Lane == lane {
			seqs = append(seqs, entries[order[len(seqs)]].Ref.Seq)
		}
		err := scanSeqs(store, lane, seqs, func(i int, m *persist.Stored) bool {
			if store.Head(m) == nil {
				return false
			}
			messages[order[i]] = store.Load(m)
			return true
		})
		if order = order[len(seqs):]; err != nil {
			return nil, err
		}
	}
	return messages, nil
}
