package queue

import "github.com/cairnmq/cairn/persist"

// DropReason is why a message left a queue without an ack, or was not let in.
// A message that moved to an error queue or a dead-letter exchange counts too.
type DropReason uint8

// The reasons.
const (
	DropExpired DropReason = iota
	DropOverflow
	DropRejected
	DropDeliveryLimit
	DropPurged
	DropQueueDeleted
	DropQueueFull
	DropDuplicate
	DropReplaced
	DropReasons // how many there are
)

func (r DropReason) String() string {
	return [DropReasons]string{
		"expired", "maxlen", "rejected", "delivery_limit", "purged", "queue_deleted", "queue_full", "duplicate", "replaced",
	}[r]
}

// Flow counts the messages that have passed through queues.
type Flow struct {
	Published, Delivered, Acked, Redelivered uint64
}

// Add adds another queue's counts.
func (f *Flow) Add(other Flow) {
	f.Published += other.Published
	f.Delivered += other.Delivered
	f.Acked += other.Acked
	f.Redelivered += other.Redelivered
}

// Counts is what has happened to a queue since the broker started.
type Counts struct {
	Flow
	Dropped          [DropReasons]uint64
	FailuresSinceAck uint64
}

// CountPublished counts messages that are new to the queue.
func (q *Queue) CountPublished(n uint64) { q.counts.Published += n }

// CountDrop counts messages that the queue has dropped or refused.
func (q *Queue) CountDrop(reason DropReason, n int64) {
	q.counts.Dropped[reason] += uint64(n)
	q.shared.Dropped[reason].Add(uint64(n))
}

// Stats is a queue's state now.
type Stats struct {
	Ready, Reserved     Amount
	Unacked, Waiting    int64
	Consumers, Browsers int
	Memory              int64
	Held                bool // see Hold
	Counts
}

// Stats gives the queue's figures.
func (q *Queue) Stats() Stats {
	ready := q.ready
	if limit := q.settings.MaxLength; limit >= 0 && q.overLimit() {
		ready.Count = min(ready.Count, limit) // the rest are being dropped
	}
	return Stats{
		Ready: ready, Reserved: q.reserved, Unacked: q.out(), Waiting: q.waiting.Count, Consumers: q.consumers.Len(), Browsers: q.browsers.Len(),
		Memory: q.memory.used() + (q.unacked+q.waiting.Count)*EntryCost, Held: q.holds > 0, Counts: q.counts,
	}
}

// out counts the deliveries that are unsettled, and those that are on their way back
// while their new state is stored. So a message that stays is always in one count.
func (q *Queue) out() int64 { return q.unacked + q.returning + q.waiting.coming }

// Held gives the queue's messages in any state.
func (q *Queue) Held() Amount { return q.held }

// Attached counts the consumers and the browsers.
func (q *Queue) Attached() (consumers, browsers int) { return q.consumers.Len(), q.browsers.Len() }

// Probe asks the store when the first message of a lane that has no entry entered
// the queue. Unlike a Read, it may run at any time.
type Probe struct {
	lane     *lane
	number   uint8
	asOf     uint64
	from, to uint64
	at       int64
}

// Oldest says when the oldest message that is still queued entered the queue, or
// persist.Never. The probes, once run and given to Probed, may find an older one.
func (q *Queue) Oldest() (at int64, probes []*Probe) {
	at = never
	for _, l := range q.lanes {
		first := nowhere
		for _, t := range [...]*entryTable{&l.stored, &l.memoryOnly} {
			for e := range t.from(Position{}) {
				if e.state < removing {
					if at = min(at, e.At); e.position().Before(first) {
						first = e.position()
					}
					break
				}
			}
		}
		switch floor := q.diskFloor(l); {
		case l.disk.count == 0 || first.Before(storedAt(floor)):
		case l.disk.firstAtAsOf == l.disk.changes:
			at = min(at, l.disk.firstAt)
		default:
			probes = append(probes, &Probe{l, l.number, l.disk.changes, floor, l.end, never})
		}
	}
	return at, probes
}

// Run reads the store, and gives the time that it has found.
func (p *Probe) Run(store Store) (int64, error) {
	err := store.Scan(p.number, p.from, p.to, func(m *persist.Stored) bool {
		p.from, p.at = m.Seq, m.At
		return false
	})
	return p.at, err
}

// Probed remembers what a probe has found, if that still holds.
func (q *Queue) Probed(p *Probe) {
	if d := &p.lane.disk; d.changes == p.asOf {
		d.from, d.firstAt, d.firstAtAsOf = p.from, p.at, p.asOf
	}
}
