package core

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/selector"
)

// AckMode is how a consumer settles its deliveries.
type AckMode uint8

// The modes.
const (
	AckIndividual AckMode = iota
	AckAuto               // a delivery is settled once it is written
	AckCumulative         // an ack or nack covers the consumer's earlier deliveries
	AckDupsOK             // so does an ack, and it forces no sync
)

// ConsumerSpec describes a subscription.
type ConsumerSpec struct {
	Queue string
	Name  string // for the recover verb
	Ack   AckMode
	// Transacted makes a rollback fail the deliveries that it had settled.
	Transacted bool
	Prefetch   int  // 0 is the broker's cap
	Exclusive  bool // other consumers are refused
	Sole       bool // the first such consumer gets every message
	Browse     bool // it gets copies of what is queued now, and then ends
	Priority   int
	Selector   string
	// TxAckFreesSlot lets an ack make room before its transaction commits.
	TxAckFreesSlot bool
	// FallbackErrorQueue takes what the consumer rejects, if the queue has no
	// place for it. It is the operator's choice, and needs no permission.
	FallbackErrorQueue string
	// Bridge names the bridge whose source this is. Its failures use up no
	// deliveries, and a queue has one consumer of that name at a time, so that
	// a bridge which reconnects cannot pass what its old connection holds.
	Bridge string
	Sink   Sink
}

// SetAckMode applies a value of x-ack-mode. Set Ack first.
func (spec *ConsumerSpec) SetAckMode(text string) error {
	mode := strings.ToLower(strings.TrimSpace(text))
	switch {
	case mode != "transacted" && mode != "dups-ok":
		return fault.New(fault.Precondition, "invalid arg 'x-ack-mode': %q is neither transacted nor dups-ok", text)
	case spec.Ack == AckAuto:
		return fault.New(fault.Precondition, "invalid arg 'x-ack-mode': %s needs a consumer that acks, and this one is auto-ack", mode)
	case mode == "transacted":
		spec.Transacted = true
	default:
		spec.Ack = AckDupsOK
	}
	return nil
}

// Consumer is a subscription to one queue.
type Consumer struct {
	spec                ConsumerSpec
	session             *Session
	outbox              *outbox
	queue               *queue
	selector            *selector.Selector
	browse              *browser // if it is one
	fetches             bool     // it stands for a session's gets from the queue
	ended               atomic.Bool
	detached, withdrawn bool // the reader's
	// outbox.mu guards these.
	blocked    bool
	hasSettled bool // the client has acked or failed one of its deliveries

	// queue.mu guards the rest.
	running    bool
	prefetch   int
	unacked    int
	slotsFreed int
	alone      bool // it holds a message on probation
	ownsGroups bool
	wantsScan  bool
	cursors    []*cursor
	listed     bool
	prev, next *Consumer
}

// Subscribe adds a consumer, which gets nothing until Start.
func (s *Session) Subscribe(spec ConsumerSpec) (*Consumer, error) {
	c := s.client
	if c.consumers >= c.broker.limits.MaxConsumers {
		return nil, fault.New(fault.Precondition, "this connection has reached the limit of %d consumers (max-consumers)", c.consumers)
	}
	k, err := s.newConsumer(spec)
	if err != nil {
		return nil, err
	}
	if err := k.queue.attach(k); err != nil {
		return nil, err
	}
	if spec.Bridge != "" {
		// A leader that has been replaced and does not know it yet would deliver
		// messages whose ids the bridge's target has already forgotten.
		c.work().batch.ForceSync()
	}
	c.consumers++
	c.outbox.mu.Lock()
	defer c.outbox.mu.Unlock()
	s.consumers = append(s.consumers, k)
	return k, nil
}

func (s *Session) newConsumer(spec ConsumerSpec) (*Consumer, error) {
	c := s.client
	q, err := c.useQueue(spec.Queue, auth.Read)
	if err != nil {
		return nil, err
	}
	k := &Consumer{spec: spec, session: s, outbox: &c.outbox, queue: q}
	k.prefetch = k.capped(spec.Prefetch)
	if k.selector, err = compileSelector(spec.Selector, c.broker.limits); err != nil {
		return nil, err
	}
	if spec.Browse {
		k.browse = &browser{}
	} else if spec.Ack == AckAuto && q.settings().Transacted && !q.reply {
		return nil, fault.New(fault.Precondition, "%s has x-transacted, and refuses auto-ack: consume with acks, in a transaction", q)
	}
	return k, nil
}

func (k *Consumer) capped(prefetch int) int {
	limit := k.session.client.broker.limits.MaxPrefetch
	if prefetch <= 0 {
		return limit
	}
	return min(prefetch, limit)
}

func (q *queue) attach(k *Consumer) error {
	q.lock()
	defer q.unlock()
	switch {
	case q.deleted.Load():
		return q.vhost.errNoQueue(q.name)
	case k.browse != nil:
		k.browse.start(q)
		q.browsers = append(q.browsers, k)
		return nil
	case len(q.consumers) > 0 && (k.spec.Exclusive || q.consumers[0].spec.Exclusive),
		k.spec.Exclusive && q.settings().SingleActive:
		return fault.New(fault.AccessRefused, "%s in exclusive use", q)
	case k.spec.Bridge != "" && slices.ContainsFunc(q.consumers, func(other *Consumer) bool { return other.spec.Bridge == k.spec.Bridge }):
		return fault.New(fault.Locked, "%s still has a connection of bridge '%s': try again once that has closed", q, k.spec.Bridge)
	case len(q.consumers) == 0:
		q.broker.memory.consuming.Add(1)
	}
	q.consumers = append(q.consumers, k)
	q.cold, q.deserted = false, false
	if q.active == nil && (k.spec.Sole || q.settings().SingleActive) {
		q.chooseActive()
	}
	return nil
}

// chooseActive decides whether one consumer gets everything, and which.
func (q *queue) chooseActive() {
	was := q.active
	q.active = nil
	if i := slices.IndexFunc(q.consumers, func(k *Consumer) bool { return k.spec.Sole }); i >= 0 {
		q.active = q.consumers[i]
	} else if q.settings().SingleActive && len(q.consumers) > 0 {
		q.active = q.consumers[0]
	}
	if q.active == was {
		return
	}
	clear(q.groups.owners)
	q.rewindCursors()
	for _, k := range q.consumers {
		q.offer(k)
	}
}

// Start begins deliveries, after the replies so far.
func (k *Consumer) Start() {
	if k.session.client.settle() != nil || k.detached {
		return
	}
	k.queue.lock()
	defer k.queue.unlock()
	k.running = !k.Ended()
	k.queue.offer(k)
}

// SetPrefetch changes the bound on the consumer's unacked deliveries.
func (k *Consumer) SetPrefetch(n int) {
	k.queue.lock()
	defer k.queue.unlock()
	k.prefetch = k.capped(n)
	k.queue.offer(k)
}

// Ended says whether the broker has ended the consumer.
func (k *Consumer) Ended() bool { return k.ended.Load() }

func (k *Consumer) end(why EndReason) {
	k.running = false
	if !k.ended.Swap(true) {
		k.outbox.sendEnd(k, why)
	}
}

// shares says whether its deliveries count against its session's prefetch.
func (k *Consumer) shares() bool { return k.spec.Ack != AckAuto && !k.fetches }

func (k *Consumer) transacted() bool { return k.spec.Transacted || k.queue.settings().Transacted }

func (k *Consumer) hasRoom() bool {
	active := k.queue.active
	return (active == nil || active == k || k.browse != nil) && !k.alone &&
		(k.spec.Ack == AckAuto || k.unacked-k.slotsFreed < k.prefetch)
}

// release gives the consumer its room back after a verdict, and is true if
// that was all the verdict meant. The queue is locked.
func (k *Consumer) release(u *unit, s *settlement) (onlySlot bool) {
	if s.inTx && !s.slotFree && s.entry.ref.Durable {
		// Its next delivery then shares a write with the answer to the commit.
		u.offers = append(u.offers, k)
	} else {
		defer k.queue.offer(k)
	}
	switch s.verdict {
	case slotFreed:
		k.slotsFreed++
		return true
	case slotRetaken:
		k.slotsFreed--
		return true
	}
	if s.slotFree {
		k.slotsFreed--
	}
	k.unacked--
	k.alone = false
	if k.shares() && k.session.inFlight.Add(-1) == k.session.maxUnacked()-1 {
		k.session.reopen()
	}
	return false
}

// Cancel ends the consumer. Its unacked deliveries stay with the session. None
// is written after a later Reply.
func (k *Consumer) Cancel() {
	if !k.detached {
		_ = k.session.client.settle() // it still gets what the client has published
		k.stop()
		k.detach()
	}
}

// Withdraw ends the consumer in good order and returns its unacked deliveries,
// except those that an open transaction settles.
func (k *Consumer) Withdraw() {
	k.stop()
	k.session.lose(true, func(other *Consumer) bool { return other == k })
	k.session.client.submit()
	k.withdrawn = true
	k.detach()
}

func (k *Consumer) stop() {
	k.queue.mu.Lock()
	defer k.queue.mu.Unlock()
	k.running = false
	if !k.queue.deleted.Load() {
		k.queue.hungry.remove(k)
	}
}

// detach takes a stopped consumer off its queue.
func (k *Consumer) detach() {
	if k.detached {
		return
	}
	k.detached = true
	q, s := k.queue, k.session
	isThis := func(other *Consumer) bool { return other == k }
	k.outbox.mu.Lock()
	s.consumers = slices.DeleteFunc(s.consumers, isThis)
	k.outbox.mu.Unlock()
	s.client.consumers--

	q.lock()
	last := k.browse == nil && len(q.consumers) == 1
	if !q.deleted.Load() {
		q.consumers, q.browsers = slices.DeleteFunc(q.consumers, isThis), slices.DeleteFunc(q.browsers, isThis)
		q.usedAt = q.now
		q.dropCursors(k)
		q.disownGroups(k)
		if q.active == k {
			q.chooseActive()
		}
		if last {
			q.deserted = true
			q.broker.memory.consuming.Add(-1)
		}
	}
	q.unlock()
	if last && q.autoDelete && !q.broker.stopping.Load() {
		q.deleteIfDeserted()
		s.client.awaitDefinitions()
	}
}

// deleteIfDeserted deletes an auto-delete queue whose last consumer has left.
func (q *queue) deleteIfDeserted() {
	q.vhost.deleteIf(q, func() bool { return q.deserted && q.prepared == 0 })
}
