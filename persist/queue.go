package persist

import (
	"sync/atomic"

	"github.com/cairnmq/cairn/persist/internal/layout"
)

// Queue is the store's side of one queue: numbered lanes of messages in
// sequence, and shelves. Its id is never reused.
type Queue struct {
	id           uint64
	space        space
	hasTransient atomic.Bool // it has written to the transient space
	isStream     bool

	// The rest belongs to the committer.
	lastAt     int64 // see keepTimeOrder
	lanes      []*lane
	shelved    [layout.Shelves]int64
	packRefs   [spaces]int64 // messages whose bodies are in packs
	timed      [spaces]int64 // chunks in the expiry index
	keying     *keying       // nil unless it has last values
	mayHaveIDs bool          // remembered ids outlast their messages
	changed    bool          // this commit is to store its counts
	journalled bool          // its latest counts are in the journal
	indexed    bool          // it has posted to an index
	dropped    bool
}

// lane is a queue's messages of one priority, numbered in the order of their puts.
type lane struct {
	queue  *Queue
	number uint8

	floor     uint64 // no message is below it; reads start here, and so skip the deleted chunks
	next      uint64
	seenBelow uint64 // messages below it were queued during a crash
	count     [spaces]int64
	bytes     [spaces]int64

	// The chunks that were there at the start end below recoveredBelow, and those whose
	// states have left memory since then below evictedBelow. See mayHaveState.
	recoveredBelow, evictedBelow uint64

	filling    []*Put // this commit's, which are not in a chunk yet
	floorStale bool   // the janitor is to look for a higher floor
}

// NewQueue makes an empty queue. A durable one lasts once a batch has defined
// it.
func (s *Store) NewQueue(isDurable bool) *Queue {
	return &Queue{id: s.lastQueueID.Add(1), space: layout.SpaceOf(isDurable)}
}

// ID names the queue for as long as the store lasts.
func (q *Queue) ID() uint64 { return q.id }

func (q *Queue) lane(number uint8) *lane {
	for int(number) >= len(q.lanes) {
		q.lanes = append(q.lanes, nil)
	}
	if q.lanes[number] == nil {
		q.lanes[number] = &lane{queue: q, number: number}
	}
	return q.lanes[number]
}

func (w *builder) define(q *Queue, definition []byte) {
	if !q.dropped {
		w.set(layout.QueueKey(nil, layout.PrefixDefinition, q.id), definition)
	}
}

// holds counts a queue's messages in one space. Shelved ones are given a
// nominal size.
func (q *Queue) holds(sp space) (count, bytes int64) {
	if sp == q.space {
		count = q.shelved[Delayed] + q.shelved[Stuck]
		bytes = count * nominalShelvedBytes
	}
	for _, l := range q.lanes {
		if l != nil {
			count += l.count[sp]
			bytes += l.bytes[sp]
		}
	}
	return count, bytes
}
