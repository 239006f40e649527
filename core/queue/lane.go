package queue

import (
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/settings"
)

// lane is the messages of one priority. It has an entry for each message that is
// not ready, for each memory-only one, and for the ready ones that a window holds.
type lane struct {
	number uint8
	slot   int // where each feed keeps its window for this lane

	stored, memoryOnly entryTable
	end                uint64 // after the last stored message that has arrived
	seenBelow          uint64 // stored messages below it were here during a crash
	lastRank           uint64

	ready int64 // those without an entry included
	disk  diskPart
	inbox window // see classify
}

// diskPart is a lane's ready messages that have no entry.
type diskPart struct {
	count   int64
	from    uint64 // none is below it
	changes uint64 // how often its first message may have changed
	// firstAt is when the first entered the queue, as of that many changes.
	firstAt     int64
	firstAtAsOf uint64
}

func (d *diskPart) add(seq uint64) {
	if d.count == 0 || seq < d.from {
		d.from = seq
		d.changes++
	}
	d.count++
}

// entryTable is an entrySet that is rid of forgotten entries in batches.
type entryTable struct {
	entrySet
	forgotten int
}

func (t *entryTable) add(e *Entry) {
	if t.put(e) != nil {
		t.forgotten--
	}
}

// live gives nil if the message at p has no entry.
func (t *entryTable) live(p Position) *Entry {
	if e := t.find(p); e != nil && e.state != forgotten {
		return e
	}
	return nil
}

func (t *entryTable) sweep() {
	for t.forgotten > 0 && t.first().state == forgotten {
		t.popFirst()
		t.forgotten--
	}
	if t.forgotten > 32 && t.forgotten > t.size/2 {
		t.removeIf(func(e *Entry) bool { return e.state == forgotten })
		t.forgotten = 0
	}
}

func (l *lane) table(e *Entry) *entryTable {
	if e.Stored() {
		return &l.stored
	}
	return &l.memoryOnly
}

// lane finds or makes a lane.
func (q *Queue) lane(number uint8) *lane {
	i := 0
	for ; i < len(q.lanes) && q.lanes[i].number >= number; i++ {
		if q.lanes[i].number == number {
			return q.lanes[i]
		}
	}
	l := &lane{number: number, slot: len(q.lanes)}
	l.inbox.lane = l
	q.lanes = slices.Insert(q.lanes, i, l)
	return l
}

// diskFloor is a sequence below which every message of the lane has an entry.
// Reads start from a known floor, because the store is slow to pass over what has
// been removed.
func (q *Queue) diskFloor(l *lane) uint64 {
	if l.disk.count == 0 {
		return l.end
	}
	if w := q.feeds.plain.window(l); !q.groups.everParked && !w.gap.empty() {
		return max(l.disk.from, w.gap.from)
	}
	return l.disk.from
}

// floor is a sequence below which the store has nothing that is still queued.
func (q *Queue) floor(l *lane) uint64 {
	if e := l.stored.first(); e != nil {
		return min(e.Ref.Seq, q.diskFloor(l))
	}
	return q.diskFloor(l)
}

// LaneFor gives the lane of a message in a queue with these settings.
func LaneFor(s *settings.Queue, m *message.Message) uint8 {
	switch {
	case s.MaxPriority > 0 && m.HasPriority:
		return min(m.Priority, s.MaxPriority)
	case s.MaxPriority > 0 && s.JMSPriorities:
		return min(message.DefaultPriority, s.MaxPriority)
	case s.JMSPriorities:
		return uint8(m.JMSPriority())
	}
	return 0
}
