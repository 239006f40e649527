package queue

import "github.com/cairnmq/cairn/core/settings"

func exceeds(s *settings.Queue, a Amount) bool {
	return s.MaxLength != settings.None && a.Count > s.MaxLength || s.MaxLengthBytes != settings.None && a.Bytes > s.MaxLengthBytes
}

// Reserve sets room aside for a message with a body of that size, and is false if
// there is none. Delayed and waiting messages count, because they cannot be refused
// once they are due. Passing is how many of the reserved messages will go straight to
// consumers, and so need no room.
func (q *Queue) Reserve(size int64, delayed Amount, passing int64) bool {
	wanted := q.claimed().Plus(delayed).Plus(Amount{1, size})
	passing = min(passing, q.reserved.Count)
	if exceeds(q.settings, wanted.Plus(Amount{-passing, -passing * q.reserved.Bytes / max(1, q.reserved.Count)})) {
		return false
	}
	q.AddReserved(Amount{1, size})
	return true
}

// AddReserved changes the room that is set aside, whatever the limits.
func (q *Queue) AddReserved(change Amount) { q.reserved = q.reserved.Plus(change) }

// MayGetRoom says whether a full queue could have room once the messages on their
// way to it have been offered to its consumers, or have replaced each other.
func (q *Queue) MayGetRoom() bool {
	return q.reserved.Count > 0 && (q.consumers.Len() > 0 || q.settings.LastValueKey != "")
}

// HasRoomFor says whether Reserve could set that much aside.
func (q *Queue) HasRoomFor(more Amount) bool { return !exceeds(q.settings, q.claimed().Plus(more)) }

func (q *Queue) claimed() Amount { return q.ready.Plus(q.reserved).Plus(q.waiting.Amount) }

// Overflows says whether a queue with these settings and ready messages drops from its head.
func Overflows(s *settings.Queue, ready Amount) bool {
	return s.Overflow == settings.DropHead && exceeds(s, ready)
}

func (q *Queue) overLimit() bool { return Overflows(q.settings, q.ready) }

// dropOverflow drops from the head while the queue is too long. It is false if it
// has to wait for its owner.
func (q *Queue) dropOverflow() bool {
	if !q.overLimit() {
		return true
	}
	// A live message is not dropped to make room for one that has expired.
	if !q.expireHeads() || q.expiry.from.Due <= q.now || q.expiry.reading {
		return false
	}
	for _, l := range q.lanes {
		for l.ready > 0 && q.overLimit() {
			if e := q.first(l); e == nil || !q.dropSoon(l, e, DropOverflow) {
				return false
			}
		}
	}
	return true
}
