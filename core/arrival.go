package core

import (
	"cmp"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

const (
	modeTransient  = 1
	modePersistent = 2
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
	gate     *persist.IdempotencyKey
	failures uint32
	reserved bool // the queue has set room aside for it
	again    bool // it was in this queue before: it has been counted, and given the defaults
}

// arrival is a message on its way into a queue.
type arrival struct {
	msg      *Message
	at       int64
	put      int32 // its index in the batch, or -1 if it is loose
	lane     uint8
	reserved bool
	again    bool
}

// enqueue adds a message to a queue when u completes.
func (u *unit) enqueue(q *queue, m *Message, now int64, how *placement) {
	s := q.settings()
	if !how.again && (s.Quorum || s.HasDefaultPersistent || s.DefaultTTL != settings.None || s.DefaultPriority != settings.None) {
		m = withDefaults(m, s, now)
	}
	a := arrival{msg: m, at: now, put: -1, lane: laneNumber(s, m), reserved: how.reserved, again: how.again}
	durable := m.Persistent && q.stored
	// Only the store has an index of deadlines, shelves and ids.
	simple := m.Expires == 0 && how.shelf == persist.NoShelf && how.id == "" && how.gate == nil && how.failures == 0
	if !durable && simple && u.loose+m.cost() <= q.looseRoom.Load() {
		u.loose += m.cost()
	} else {
		put := persist.Put{
			Queue: q.store, Message: m, At: now, Expires: m.Expires, Route: how.route, Key: how.gate,
			Shelf: how.shelf, Due: how.due, Failures: how.failures, Lane: a.lane, Durable: durable,
		}
		if window := cmp.Or(how.idWindow, s.DedupWindow); how.id != "" && window > 0 {
			put.ID, put.IDUntil = how.id, now+window
		}
		if how.again || len(m.Body) >= minReusedBody {
			put.Body = m.bodyRef
		}
		if how.shelf == persist.Delayed && m.Expires != 0 {
			put.Due = min(put.Due, m.Expires+1)
		}
		a.put = int32(u.batch.Put(&put, int(m.size())))
		u.batch.Sync = u.batch.Sync || durable || put.Key != nil || q.stored && (put.ID != "" || put.Shelf != persist.NoShelf)
	}
	t := u.target(q)
	t.arrivals = append(t.arrivals, a)
}

// withDefaults gives a copy of m with what the queue supplies where the sender
// said nothing.
func withDefaults(m *Message, s *settings.Queue, now int64) *Message {
	c := *m
	if !c.HasPriority && s.DefaultPriority != settings.None {
		c.Priority, c.HasPriority = uint8(s.DefaultPriority), true
	}
	if c.Expires == 0 && !c.neverExpires && s.DefaultTTL != settings.None {
		c.Expires = now + s.DefaultTTL
	}
	if !c.hasMode && s.HasDefaultPersistent {
		c.Persistent, c.hasMode = s.DefaultPersistent, true
		// A mode in the properties is then only the adapter's default.
		if v := c.view(); v.Has(props.HasDeliveryMode) && c.Text && c.Persistent != m.Persistent {
			v.DeliveryMode = modeTransient
			if c.Persistent {
				v.DeliveryMode = modePersistent
			}
			c.Props = v.AppendTo(nil)
		}
	}
	c.Persistent = c.Persistent || s.Quorum
	return &c
}

// arrive makes a completed unit's messages visible.
func (q *queue) arrive(arrivals []arrival, puts []persist.Put) {
	q.lock()
	defer q.unlock()
	if q.deleted.Load() {
		q.countDrop(DropQueueDeleted, int64(len(arrivals)))
		return
	}
	var fresh []*entry
	room, ttl := q.allowance(), q.settings().MessageTTL
	for i := range arrivals {
		a := &arrivals[i]
		if a.reserved {
			q.unreserve(a.msg)
		}
		var e *entry
		switch {
		case a.put < 0:
			e = q.arriveLoose(a)
		case puts[a.put].Duplicate:
			q.countDrop(DropDuplicate, 1)
			continue
		case puts[a.put].Shelf != persist.NoShelf:
			q.arriveOnShelf(&puts[a.put])
		default:
			e = q.arriveStored(a, &puts[a.put], room)
		}
		if !a.again {
			q.counts.Published++
		}
		if e != nil && (ttl == 0 || e.expires == e.at) {
			e.fresh = true
			fresh = append(fresh, e)
		}
	}
	if fresh != nil {
		q.dispatch()
		for _, e := range fresh {
			e.fresh = false
		}
	}
}

func (q *queue) arriveLoose(a *arrival) *entry {
	l := q.lane(a.lane)
	l.lastTie++
	e := &entry{ref: persist.Ref{Seq: l.end, Size: uint32(len(a.msg.Body)), Lane: a.lane}, tie: l.lastTie}
	q.countReady(l, 1, int64(e.ref.Size))
	q.appendEntry(l, e, a)
	return e
}

// arriveStored gives nil if the message stays only in the store.
func (q *queue) arriveStored(a *arrival, p *persist.Put, room int64) *entry {
	l := q.lane(a.lane)
	awaited := l.ready == 0 && q.hungry.first != nil
	q.countReady(l, 1, int64(p.Ref.Size))
	l.end = p.Ref.Seq + 1
	if p.Expires != 0 {
		if due := persist.ExpiryDue(p.Expires); due <= q.expiry.Due {
			q.expiry = persist.ExpiryKey{Due: due}
		}
	}
	if l.onDisk > 0 || !awaited && q.usage.messages+a.msg.cost() > room {
		l.onDisk++
		q.onDisk++
		return nil
	}
	l.frontier = l.end
	e := &entry{ref: p.Ref, tie: storedTie, failures: p.Failures, seen: p.Failures > 0}
	q.appendEntry(l, e, a)
	return e
}

func (q *queue) appendEntry(l *lane, e *entry, a *arrival) {
	e.at, e.expires, e.group, e.preserve = a.at, a.msg.Expires, a.msg.group, a.msg.preserve
	e.headSize = uint32(len(a.msg.Props))
	l.entries = append(l.entries, e)
	q.usage.entries++
	q.load(e, a.msg)
}

// refusesWhenFull says whether a message needs a reservation to enter.
func refusesWhenFull(s *settings.Queue) bool {
	return s.Overflow != settings.DropHead && (s.MaxLength != settings.None || s.MaxLengthBytes != settings.None)
}

// reserve sets room aside for m, and is false if there is none. Delayed and
// waiting messages count, because they cannot be refused once they are due.
// Up to passing of the messages ahead of m will go straight to consumers.
func (q *queue) reserve(m *Message, passing int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	size := int64(len(m.Body))
	count, bytes := q.ready+q.reserved+q.waitingCount+q.delayed.count+1, q.readyBytes+q.reservedBytes+q.waitingBytes+q.delayed.bytes+size
	if passing = min(passing, q.reserved); exceeds(q.settings(), count-passing, bytes-passing*q.reservedBytes/max(1, q.reserved)) {
		return false
	}
	q.reserved++
	q.reservedBytes += size
	return true
}

func (q *queue) unreserve(m *Message) {
	q.reserved--
	q.reservedBytes -= int64(len(m.Body))
}

// freeSlots is how many messages the consumers of an empty queue would take now.
func (q *queue) freeSlots() (slots int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	shared := map[*Session]int64{} // what is left of each session's prefetch
	for k := q.hungry.first; k != nil && q.ready == 0; k = k.next {
		if k.selector != nil || !k.hasRoom() {
			continue
		}
		room := int64(k.prefetch)
		if s := k.session; k.shares() {
			room = max(0, min(int64(k.prefetch-k.unacked+k.slotsFreed), s.maxUnacked()-s.inFlight.Load()-shared[s]))
			shared[s] += room
		}
		slots += room
	}
	return slots
}

// mayDrain says whether a full queue could have room once the messages on
// their way to it have been offered to its consumers.
func (q *queue) mayDrain() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.reserved > 0 && len(q.consumers) > 0
}

func exceeds(s *settings.Queue, count, bytes int64) bool {
	return s.MaxLength != settings.None && count > s.MaxLength ||
		s.MaxLengthBytes != settings.None && bytes > s.MaxLengthBytes
}
