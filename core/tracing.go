package core

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/trace"
	"github.com/cairnmq/cairn/persist"
)

// A queue with x-trace-window has each of its messages' events stored in the batch that
// causes it. A delivery causes none, so its event gets an unsynced one.

// vhostTraceWindow is that of the queues in a traced vhost that have none of their own.
const vhostTraceWindow = time.Hour

// The reasons for a move that are no DropReason.
const (
	reasonStuck    = "undeliverable" // and it has had to wait for its move
	reasonReplayed = "replayed"
)

// traces is the broker's part.
type traces struct {
	order atomic.Uint64
	// dropAt is no later than the end of the first stored period.
	dropAt atomic.Int64

	mu    sync.Mutex
	timer wakeup
}

func (q *queueHost) traced() bool { return q.settings().TraceWindow > 0 }

// facts starts those of one of the queue's events.
func (q *queueHost) facts(kind trace.Kind) trace.Facts {
	return trace.Facts{Kind: kind, Window: q.settings().TraceWindow, Queue: q.name, QueueID: q.store.ID()}
}

// record adds an event to a batch. During an alarm it does not: acks are to free the disk.
func (v *vhost) record(batch *persist.Batch, ids trace.IDs, f *trace.Facts, put int32, index bool) {
	b := v.broker
	r, _ := batch.Tracer().(*trace.Recorder)
	if r == nil {
		if alarm, _ := b.Alarm(); alarm != "" || b.Format() < persist.Format2 {
			return
		}
		r = &trace.Recorder{Stamp: trace.Stamp{At: b.clock.Now(), Order: b.traces.order.Add(1)}, Vhost: v.name}
	}
	r.Add(ids, f, put, index)
	if batch.Trace(r); persist.TracePeriod(r.At, f.Window) < b.traces.dropAt.Load() {
		b.dropTracesAt(persist.TracePeriod(r.At, f.Window))
	}
}

// origin is where the messages that a unit enqueues come from, if not from its client.
type origin struct {
	queue             *queueHost
	reason, errorName string
	moved             bool // some queue has taken the message
}

// traceArrival is for a message that enters q, or a shelf of q. Put is its place in the batch.
func (u *unit) traceArrival(q *queueHost, m *Message, put int32, how *placement) {
	from := &u.origin
	if from.moved = true; how.again || !q.traced() && (from.queue == nil || !from.queue.traced()) {
		return
	}
	f := q.facts(trace.Routed)
	if how.shelf == persist.Delayed {
		f.DueAt = how.due
	}
	if from.queue == nil {
		u.addSender(&f, m)
	} else {
		f.Kind, f.Queue, f.To, f.Reason, f.Error = trace.Moved, from.queue.name, q.name, from.reason, from.errorName
		f.Window = max(f.Window, from.queue.settings().TraceWindow)
	}
	q.vhost.record(&u.batch, trace.IDsOf(q.vhost.name, m), &f, put, true)
}

func (u *unit) addSender(f *trace.Facts, m *Message) {
	if f.Exchange, f.RoutingKey = m.Exchange, m.RoutingKey; u.client != nil {
		f.User, f.Connection, f.Bridge = u.client.user, u.client.name(), u.client.bridgeName
	}
}

// traceRefusal is for a message that q does not let in.
func (u *unit) traceRefusal(q *queueHost, m *Message, reason DropReason) {
	if q.traced() {
		f := q.facts(trace.Dropped)
		if f.Reason = reason.String(); u.origin.queue == nil {
			u.addSender(&f, m)
		}
		q.vhost.record(&u.batch, trace.IDsOf(q.vhost.name, m), &f, trace.NoPut, true)
	}
}

// moving runs send, which enqueues a message of q elsewhere. If no queue takes it, it is dropped.
func (u *unit) moving(from origin, m *Message, send func()) {
	outer := u.origin
	u.origin = from
	if send(); !u.origin.moved {
		u.traceDrop(from.queue, m, from.reason, from.errorName)
	}
	u.origin = outer
}

func (u *unit) traceDrop(q *queueHost, m *Message, reason, errorName string) {
	if q.traced() && m != nil {
		f := q.facts(trace.Dropped)
		f.Reason, f.Error = reason, errorName
		q.vhost.record(&u.batch, trace.IDsOf(q.vhost.name, m), &f, trace.NoPut, true)
	}
}

// traceDrops reads the messages of taken entries, so the queue must not be locked.
func (u *unit) traceDrops(q *queueHost, entries []*queue.Entry, reason DropReason) {
	if !q.traced() {
		return
	}
	moves := make([]move, len(entries))
	for i, e := range entries {
		moves[i] = move{queued: queued{q, e}, msg: e.Message()}
	}
	for len(moves) > 0 {
		page := readMoves(moves)
		if len(page) == 0 {
			return // the store has failed
		}
		for i := range page {
			u.traceDrop(q, page[i].msg, reason.String(), "")
			page[i].msg = nil
		}
		moves = moves[len(page):]
	}
}

// traceDeletion has one event stand for all of a deleted queue's messages.
func (q *queueHost) traceDeletion(batch *persist.Batch) {
	if q.traced() && q.stream == nil {
		f := q.facts(trace.Dropped)
		f.Reason = queue.DropQueueDeleted.String()
		q.vhost.record(batch, trace.OfQueue(f.QueueID), &f, trace.NoPut, false)
	}
}

// facts starts those of an event that k causes.
func (k *Consumer) facts(kind trace.Kind) trace.Facts {
	f := k.queue.facts(kind)
	if f.Consumer, f.Bridge = k.spec.Name, k.spec.Bridge; k.session != nil { // a prepared transaction's has none
		f.User, f.Connection = k.session.client.user, k.session.client.name()
	}
	return f
}

// traceDelivery adds to batch, which it makes if need be. The caller holds outbox.mu.
func (item *output) traceDelivery(batch *persist.Batch) *persist.Batch {
	k, q, e := item.consumer, item.consumer.queue, item.entry
	if batch = cmp.Or(batch, &persist.Batch{}); k.spec.Browse {
		return batch
	}
	f := k.facts(trace.Delivered)
	f.Delivery, e.IDs = item.failures+1, new(trace.IDsOf(q.vhost.name, item.msg))
	// Its arrival has indexed it, unless that was in another period or was not traced. If it
	// has waited on a shelf, e.At is when it left that, and so later than its arrival.
	at := min(e.At, item.msg.Timestamp)
	indexed := at > q.tracedSince.Load() && persist.TracePeriod(at, f.Window) == persist.TracePeriod(q.broker.clock.Now(), f.Window)
	q.vhost.record(batch, *e.IDs, &f, trace.NoPut, !indexed)
	return batch
}

// traceSettlement comes before the queue, which is locked, is told.
func (u *unit) traceSettlement(s *settlement) {
	k, ids := s.consumer, s.entry.IDs
	if ids == nil || s.neverSent || !k.queue.traced() {
		return
	}
	f := k.facts(trace.Failed)
	switch f.Error = s.errorName; s.outcome {
	case Accepted:
		f.Kind = trace.Acked
	case Released, Unseen, Expired:
		f.Kind = trace.Released
	default:
		f.Delivery = s.entry.Failures + uint32(s.earlierFailures) + 1
	}
	k.queue.vhost.record(&u.batch, *ids, &f, trace.NoPut, false)
}

// recallIDs is for the settlements of a prepared transaction, which lose them in a restart.
func recallIDs(settlements []preparedSettlement) {
	for _, s := range settlements {
		if q := s.queue; q.traced() && s.entry.IDs == nil {
			if found, _ := queue.ReadMessages(q.storage(), []*queue.Entry{s.entry}); len(found) == 1 && found[0] != nil { // an error fails the store
				s.entry.IDs = new(trace.IDsOf(q.vhost.name, found[0]))
			}
		}
	}
}

// dropTracesAt has the periods that have ended deleted at a time, or sooner.
func (b *Broker) dropTracesAt(at int64) {
	t := &b.traces
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer.needs(at) && !b.stopping.Load() {
		t.dropAt.Store(at)
		t.timer.set(b.clock, b.clock.Now(), at, func() { b.spawn(b.dropTraces) })
	}
}

func (b *Broker) dropTraces() {
	b.traces.stop()
	if b.store.Commit(&persist.Batch{}) != nil { // a batch on its way may bring an earlier period
		return
	}
	if next, err := b.store.DropTraces(b.clock.Now()); err == nil {
		b.dropTracesAt(next)
	}
}

func (t *traces) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer.clear()
	t.dropAt.Store(never)
}

// SetTracedVhosts names the vhosts in which every queue is traced.
func (b *Broker) SetTracedVhosts(traced map[string]bool) {
	for _, v := range b.allVhosts() {
		_ = v.change(func(*persist.Batch) error { // it fails only for a deleted vhost
			if v.traced != traced[v.name] {
				v.traced = traced[v.name]
				for _, q := range v.queues {
					v.resolve(q)
				}
			}
			return nil
		})
	}
}

// Story is a message's events.
type Story = trace.Story

// Trace gives the stories of the vhost's messages that have an id: the broker's, the sender's
// or the correlation id. They have only the events of queues that the client may read. More
// says that further messages have that id.
func (c *Client) Trace(id string) (stories []Story, more bool, err error) {
	c.work().ordered = true // so that it shows all that has been seen to happen
	if err := c.Wait(); err != nil {
		return nil, false, err
	}
	now := c.broker.clock.Now()
	search := trace.Search{
		Traces: c.broker.store.OpenTraces(now), Vhost: c.vhost.name, Now: now,
		MayRead: func(name string) bool { return c.access.Probe(auth.Read, "queue", name) == nil },
	}
	stories, more, err = search.Find(id)
	c.record(audit.Reading, audit.TraceRead, id, "", int64(len(stories)))
	return stories, more, cmp.Or(search.Traces.Close(), err)
}
