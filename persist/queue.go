package persist

import "sync/atomic"

// Queue is the store's side of one queue: numbered lanes of messages in
// sequence, and shelves. Its id is never reused.
type Queue struct {
	id           uint64
	space        space
	hasTransient atomic.Bool // it has written to the transient space

	// The rest belongs to the committer.
	lanes      []*lane
	shelved    [shelves]int64
	packRefs   [spaces]int64 // messages whose bodies are in packs
	timed      [spaces]int64 // chunks in the expiry index
	mayHaveIDs bool          // remembered ids outlast their messages
	changed    bool
	journalled bool
	dropped    bool
}

type lane struct {
	queue  *Queue
	number uint8

	floor     uint64 // no message is below it; reads start here, past the tombstones
	next      uint64
	seenBelow uint64 // messages below it were queued during a crash
	count     [spaces]int64
	bytes     [spaces]int64

	stateBelow uint64 // no chunk that ends here or later has a state that is only on disk
	filling    []*Put
	floorStale bool
}

// NewQueue makes an empty queue. A durable one lasts once a batch has defined
// it.
func (s *Store) NewQueue(isDurable bool) *Queue {
	return &Queue{id: s.lastQueueID.Add(1), space: spaceOf(isDurable)}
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
		w.set(queueKey(nil, prefixDefinition, q.id), definition)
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
