package core

import (
	"cmp"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

// minReusedBody is the size from which a body that moves to another queue stays
// in its pack. A smaller one is copied, since it would keep a whole pack on disk.
const minReusedBody = 16 << 10

// placement says how a message enters its queues, beyond the usual way.
type placement struct {
	route    uint64 // see persist.Put.Route
	shelf    persist.Shelf
	due      int64 // on the shelf
	id       string
	idWindow int64 // how long id is remembered; 0 is the queue's x-dedup-window
	key      *persist.IdempotencyKey
	failures uint32
	reserved bool // the queue has set room aside for it
	again    bool // it was in this queue before: it has been counted, and given the defaults
}

// arrival is a message on its way into a queue.
type arrival struct {
	msg      *Message
	entry    *queue.Entry // nil for a stream or a shelf
	put      int32        // its index in the batch, or -1 if it is memory-only
	reserved bool
	again    bool
}

// enqueue adds a message to a queue when u completes.
func (u *unit) enqueue(q *queueHost, m *Message, now int64, how *placement) {
	s := q.settings()
	if !how.again && (s.Quorum || s.HasDefaultPersistent || s.DefaultTTL != settings.None || s.DefaultPriority != settings.None) {
		m = m.WithDefaults(defaultsOf(s, now))
	}
	a, lane := arrival{msg: m, put: -1, reserved: how.reserved, again: how.again}, queue.LaneFor(s, m)
	if !s.Stream && how.shelf == persist.NoShelf {
		a.entry = queue.NewEntry(m, lane, now)
	}
	durable := m.Persistent && q.stored || s.Stream
	// Only the store has an index of deadlines, shelves, ids and last values.
	simple := m.Expires == 0 && how.shelf == persist.NoShelf && how.id == "" && how.key == nil && how.failures == 0 && s.LastValueKey == ""
	if cost := m.Size() + queue.MessageCost; !durable && simple && u.memoryOnly+cost <= q.roomInMemory.Load() {
		u.memoryOnly += cost
	} else {
		put := persist.Put{
			Queue: q.store, Message: u.broker.storable(m), At: now, Expires: m.Expires, Route: how.route, Key: how.key,
			Shelf: how.shelf, Due: how.due, Failures: how.failures, Lane: lane, Durable: durable,
		}
		if window := cmp.Or(how.idWindow, s.DedupWindow); how.id != "" && window > 0 {
			put.ID, put.IDUntil = how.id, now+window
		}
		if how.again || len(m.Body) >= minReusedBody {
			put.Body = m.BodyRef()
		}
		if s.Stream { // only its retention removes a message
			put.Expires = 0
		} else if how.shelf == persist.Delayed && m.Expires != 0 {
			put.Due = min(put.Due, m.Expires+1)
		}
		a.put = int32(u.batch.Put(&put, int(m.Size())))
	}
	if how.reserved && s.LastValueKey != "" && how.shelf == persist.NoShelf && how.id == "" && how.key == nil {
		q.noteIncoming(m)
	}
	u.traceArrival(q, m, a.put, how)
	t := u.target(q)
	t.arrivals = append(t.arrivals, a)
}

func defaultsOf(s *settings.Queue, now int64) message.Defaults {
	d := message.Defaults{Priority: s.DefaultPriority, HasMode: s.HasDefaultPersistent, Persistent: s.DefaultPersistent, AlwaysPersistent: s.Quorum}
	if s.DefaultTTL != settings.None {
		d.Expires = now + s.DefaultTTL
	}
	return d
}

// storable gives a message in a form that every node of the cluster can read.
func (b *Broker) storable(m *Message) *Message {
	if b.Format() < persist.Format2 {
		return m.InFormat1()
	}
	return m
}

// arrive makes a completed unit's messages visible, and counts the duplicates. The queue is locked.
func (q *queueHost) arrive(arrivals []arrival, puts []persist.Put) (duplicates int64) {
	if q.deleted.Load() {
		q.state.CountDrop(queue.DropQueueDeleted, int64(len(arrivals)))
		return 0
	}
	for i := range arrivals {
		a := &arrivals[i]
		if a.reserved {
			q.unreserve(a.msg)
			q.forgetIncoming(a.msg)
		}
		switch {
		case a.put < 0:
			q.state.Arrive(a.msg, a.entry, nil)
		case puts[a.put].Duplicate:
			q.state.CountDrop(queue.DropDuplicate, 1)
			duplicates++
			continue
		case puts[a.put].Shelf != persist.NoShelf:
			q.shelves.add(&puts[a.put], q.now)
		case q.stream != nil:
			q.stream.Append(a.msg, &puts[a.put])
		default:
			q.state.Arrive(a.msg, a.entry, &puts[a.put])
			for _, ref := range puts[a.put].Replaced {
				q.state.Replace(ref)
			}
		}
		if q.weight.add(a.msg); !a.again {
			q.state.CountPublished(1)
		}
	}
	return duplicates
}

func hasLengthLimit(s *settings.Queue) bool {
	return s.MaxLength != settings.None || s.MaxLengthBytes != settings.None
}

// refusesWhenFull says whether a message needs a reservation to enter.
func refusesWhenFull(s *settings.Queue) bool {
	return s.Overflow != settings.DropHead && hasLengthLimit(s)
}

// reserve sets room aside for m, and is false if there is none. Up to passing of
// the messages ahead of m will go straight to consumers.
func (q *queueHost) reserve(m *Message, passing int64) (reserved bool) {
	q.locked(func() { reserved = q.state.Reserve(int64(len(m.Body)), q.shelves.delayed.Amount, passing) })
	return reserved
}

// unreserve needs the lock.
func (q *queueHost) unreserve(m *Message) {
	q.state.AddReserved(queue.Amount{Count: -1, Bytes: -int64(len(m.Body))})
}

// freeCredit is how many messages the consumers of an empty queue would take now.
func (q *queueHost) freeCredit() (sum int64) {
	taken := map[*Session]int64{} // of each session's shared prefetch
	q.locked(func() {
		q.state.FreeCredit(func(state *queue.Consumer, credit int64) {
			k := consumerOf(state)
			if k.wildcard != nil { // other queues may use its credit first
				return
			}
			if s := k.session; k.shares() {
				credit = max(0, min(credit, s.maxUnacked()-s.inFlight.Load()-taken[s]))
				taken[s] += credit
			}
			sum += min(credit, int64(q.broker.limits.Load().MaxPrefetch))
		})
	})
	return sum
}

func (q *queueHost) mayGetRoom() (may bool) {
	q.locked(func() { may = q.state.MayGetRoom() })
	return may
}
