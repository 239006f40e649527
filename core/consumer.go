package core

import (
	"cmp"
	"strings"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/core/stream"
)

// AckMode is how a consumer settles its deliveries.
type AckMode uint8

// The modes.
const (
	AckIndividual AckMode = iota
	AckAuto               // a delivery is settled once it is written
	AckCumulative         // any outcome covers the consumer's earlier deliveries
	AckDupsOK             // Accepted does, and it forces no sync
)

// ConsumerSpec describes a subscription.
type ConsumerSpec struct {
	Queue string
	Name  string // for the recover verb
	Ack   AckMode
	// Wildcard makes Queue a pattern with ActiveMQ's "*" and ">": see wildcard.go.
	Wildcard bool
	// Transacted makes a rollback fail the deliveries that it had settled.
	Transacted bool
	// Prefetch bounds its unsettled deliveries; 0 is the broker's cap. Unless
	// GrantsCredit is set that is its credit, and each settlement gives some back.
	Prefetch int
	// GrantsCredit makes it get only as many deliveries as Consumer.SetCredit or GrantUpTo allows.
	GrantsCredit bool
	Exclusive    bool // other consumers are refused
	Sole         bool // the first such consumer gets every message
	Browse       bool // it gets copies of what is queued now, and then ends
	// BrowseUnsettled also gives a browser copies of what is out with consumers.
	BrowseUnsettled bool
	// RetriesItself says that the client redelivers by itself: see retry.go.
	RetriesItself bool
	Priority      int
	Selector      string
	Stream        StreamOptions
	// LeavingFails makes what it leaves unsettled fail as if it were lost, in good order too.
	LeavingFails bool
	// ReleasesUntouched says that its client releases, or leaves in good order, only what no
	// application has acted on: see Delivery.Uncounted.
	ReleasesUntouched bool
	// TxAckFreesSlot lets an ack make room before its transaction commits.
	TxAckFreesSlot bool
	// FallbackErrorQueue takes what the consumer rejects, if the queue has no
	// place for it. It is the operator's choice, and needs no permission.
	FallbackErrorQueue string
	// Bridge names the bridge whose source this is. Its failures use up no
	// deliveries, and a queue has one consumer of that name at a time, so that
	// a bridge which reconnects cannot pass what its old connection holds.
	Bridge string
	// Encoding is that of the consumer's protocol. If it has a message.Codec, the
	// Sink gets each message as it is stored, and converts those in other encodings
	// by their View. Otherwise it gets message.Message.AsBlock.
	Encoding message.Encoding
	AsStored bool // the Sink gets each message as it is stored, whatever Encoding is
	Sink     Sink
}

// SetAckMode applies a value of x-ack-mode. Set Ack first.
func (spec *ConsumerSpec) SetAckMode(text string) error {
	mode := strings.ToLower(strings.TrimSpace(text))
	switch {
	case mode != "transacted" && mode != "dups-ok":
		return fault.New(fault.Invalid, "invalid arg 'x-ack-mode': %q is neither transacted nor dups-ok", text)
	case spec.Ack == AckAuto:
		return fault.New(fault.Invalid, "invalid arg 'x-ack-mode': %s needs a consumer that acks, and this one is auto-ack", mode)
	case mode == "transacted":
		spec.Transacted = true
	default:
		spec.Ack = AckDupsOK
	}
	return nil
}

// Consumer is a session's subscription to one queue.
type Consumer struct {
	spec    ConsumerSpec
	session *Session
	outbox  *outbox
	queue   *queueHost
	state   *queue.Consumer // the queue's lock guards it
	// A stream's consumer has these too, under the same lock.
	reader   *stream.Reader
	position *stream.Position
	fetches  bool // it stands for a session's gets from the queue
	ended    atomic.Bool

	detached bool // the reader's

	wildcard *wildcard // if it is the head or a member of one

	// outbox.mu guards the rest.
	blocked bool // it is in outbox.blocked, or in its wildcard's line
	*holdings
}

func newHoldings() *holdings { return &holdings{unseenFrom: lastTag} }

// holdings is what a session knows of one consumer's deliveries.
type holdings struct {
	left       bool   // see Leave
	hasSettled bool   // one of its deliveries has had an outcome
	unsettled  int    // its deliveries in the session's list
	unseenFrom uint64 // see SeenUpTo
	// overdue stands in for Session.overdue if it RetriesItself. Its client acks each
	// consumer's deliveries apart, so another's ack says nothing of this one's.
	overdue uint64
	// open has, if it listsOpen, the tags that a settlement of a later one would
	// cover, ascending. It may have some that are settled.
	open []uint64
}

// outlet is a Consumer as its queue sees it.
type outlet Consumer

func consumerOf(state *queue.Consumer) *Consumer { return (*Consumer)(state.Outlet().(*outlet)) }

func (o *outlet) Offer(d *queue.Delivery) bool { return o.outbox.offer((*Consumer)(o), d) }
func (o *outlet) BrowseDone()                  { (*Consumer)(o).end(BrowseDone) }

func (o *outlet) Drained(unused int64) {
	if o.wildcard != nil {
		o.outbox.locked(func() { o.wildcard.memberDrained((*Consumer)(o)) })
		return
	}
	o.outbox.push(output{kind: outDrained, consumer: (*Consumer)(o), count: unused})
}

// Subscribe adds a consumer, which gets nothing until Start.
func (s *Session) Subscribe(spec ConsumerSpec) (*Consumer, error) {
	c := s.client
	if c.consumers >= c.broker.limits.Load().MaxConsumers {
		return nil, fault.New(fault.Limit, "this connection has reached the limit of %d consumers (max-consumers)", c.consumers)
	}
	if spec.Wildcard {
		k, err := s.subscribeToWildcard(spec)
		if err == nil {
			c.recordConsumer(spec.Queue, &spec)
		}
		return k, err
	}
	k, queueSpec, err := s.newConsumer(spec)
	if err != nil {
		return nil, err
	}
	reader, err := k.readerSpec(&queueSpec)
	if err != nil {
		return nil, err
	}
	q := k.queue
	q.update(func() {
		if err = q.checkNewConsumer(&spec); err == nil {
			err = k.addReader(reader, &queueSpec)
		}
		if err == nil {
			k.state = q.state.AddConsumer(queueSpec)
			q.usage.lastConsumerLeft = q.usage.lastConsumerLeft && spec.Browse
		}
	})
	if err != nil || k.state == nil {
		return nil, cmp.Or(err, c.broker.store.Err())
	}
	if q.owner == nil {
		c.recordConsumer(q.name, &spec)
	}
	if spec.Bridge != "" {
		// A leader that has been replaced and does not know it yet would deliver
		// messages whose ids the bridge's target has already forgotten.
		c.work().batch.ForceSync()
	}
	c.consumers++
	c.outbox.mu.Lock()
	defer c.outbox.mu.Unlock()
	if s.consumers == nil {
		s.consumers = map[*Consumer]struct{}{}
	}
	s.consumers[k] = struct{}{}
	return k, nil
}

func (s *Session) newConsumer(spec ConsumerSpec) (*Consumer, queue.ConsumerSpec, error) {
	c := s.client
	q, err := c.useQueue(spec.Queue, auth.Read)
	if err != nil {
		return nil, queue.ConsumerSpec{}, err
	}
	k := &Consumer{spec: spec, session: s, outbox: &c.outbox, queue: q, holdings: newHoldings()}
	sel, err := selector.CompileOptional(spec.Stream.narrow(spec.Selector), c.broker.limits.Load().forSelectors())
	return k, queue.ConsumerSpec{
		Outlet: (*outlet)(k), Selector: sel, Priority: spec.Priority, Prefetch: k.bound(spec.Prefetch),
		GrantsCredit: spec.GrantsCredit, Sole: spec.Sole, Browse: spec.Browse, BrowseUnsettled: spec.BrowseUnsettled,
	}, cmp.Or(err, q.checkAckMode(&spec))
}

func (q *queueHost) checkAckMode(spec *ConsumerSpec) error {
	if !spec.Browse && spec.Ack == AckAuto && q.settings().Transacted && !q.reply {
		return fault.New(fault.WrongState, "%s has x-transacted, and refuses auto-ack: consume with acks, in a transaction", q)
	}
	return nil
}

// bound gives the queue's bound on unsettled deliveries for a prefetch. Those of
// auto-ack need none, since the outbox bounds them.
func (k *Consumer) bound(prefetch int) int {
	if k.spec.Ack == AckAuto {
		return 0
	}
	return k.session.client.broker.limits.Load().capPrefetch(prefetch)
}

// checkNewConsumer needs the lock.
func (q *queueHost) checkNewConsumer(spec *ConsumerSpec) error {
	if q.deleted.Load() {
		return q.vhost.errNoQueue(q.name)
	}
	if spec.Browse {
		return nil
	}
	errExclusive := func() error { return fault.New(fault.AccessRefused, "%s in exclusive use", q) }
	// RabbitMQ refuses this. A durable subscriber is exclusive without having asked to be.
	if spec.Exclusive && q.settings().SingleActive && !strings.HasPrefix(q.name, subscriptionPrefix) {
		return errExclusive()
	}
	for state := range q.state.Consumers() {
		switch other := &consumerOf(state).spec; {
		case spec.Exclusive || other.Exclusive:
			return errExclusive()
		case spec.Bridge == "":
			return nil // an exclusive consumer would be the first
		case spec.Bridge == other.Bridge:
			return fault.New(fault.Locked, "%s still has a connection of bridge '%s': try again once that has closed", q, spec.Bridge)
		}
	}
	return nil
}

// Start begins deliveries, after the replies so far.
func (k *Consumer) Start() {
	switch {
	case k.session.client.Wait() != nil || k.detached || k.Ended():
	case k.isHead():
		k.wildcard.start()
	default:
		k.change(k.queue.state.Start)
	}
}

// change tells the queue something about the consumer.
func (k *Consumer) change(tell func(*queue.Consumer)) {
	k.queue.updateLive(func() { tell(k.state) })
}

// SetPrefetch changes ConsumerSpec.Prefetch.
func (k *Consumer) SetPrefetch(n int) {
	if k.isHead() {
		k.wildcard.setPrefetch(n)
		return
	}
	k.change(func(state *queue.Consumer) {
		k.spec.Prefetch = n
		k.queue.state.SetPrefetch(state, k.bound(n))
	})
}

// SetCredit replaces the credit of a consumer with GrantsCredit.
func (k *Consumer) SetCredit(n int64) {
	if k.isHead() {
		k.wildcard.setCredit(n)
		return
	}
	k.change(func(state *queue.Consumer) { k.queue.state.SetCredit(state, n) })
}

// GrantUpTo sets that credit so that the consumer's deliveries and drains use this much
// in all. Those so far count, also the ones that are not yet written.
func (k *Consumer) GrantUpTo(total int64) {
	if k.isHead() {
		k.wildcard.grantUpTo(total)
		return
	}
	k.change(func(state *queue.Consumer) { k.queue.state.GrantUpTo(state, total) })
}

// Drain has a consumer with GrantsCredit use its credit on the messages that are
// there now, those that the client has published included, and then lose the rest.
// Its Sink must be a DrainSink, which is told after the last of these deliveries.
func (k *Consumer) Drain() {
	switch {
	case k.session.client.Wait() != nil:
	case k.isHead():
		k.wildcard.drain()
	default:
		k.change(k.queue.state.Drain)
	}
}

// Pause holds the consumer's further deliveries back, or lets them go on. It keeps
// its credit and its groups.
func (k *Consumer) Pause(paused bool) {
	if k.isHead() {
		k.wildcard.pause(paused)
		return
	}
	k.change(func(state *queue.Consumer) { k.queue.state.Pause(state, paused) })
}

// Ended says whether the broker has ended the consumer.
func (k *Consumer) Ended() bool { return k.ended.Load() }

func (k *Consumer) end(why EndReason) {
	if ended := k.ended.Swap(true); k.whole() != k {
		k.wildcard.memberEnded(k, why)
	} else if !ended {
		k.outbox.push(output{kind: outEnd, consumer: k, why: why})
	}
}

// shares says whether its deliveries count against its session's prefetch.
func (k *Consumer) shares() bool { return k.spec.Ack != AckAuto && !k.fetches }

// transacted says whether a rollback fails its deliveries.
func (k *Consumer) transacted() bool {
	return !k.spec.RetriesItself && (k.spec.Transacted || k.queue.settings().Transacted)
}

// namesByAssignedID says whether its client may name a delivery by the id that the sender
// has assigned, which need not be unique. AMQP 1.0 has only numbers.
func (k *Consumer) namesByAssignedID() bool {
	return k.spec.Bridge == "" && k.spec.Encoding != message.AMQP10
}

// listsOpen says whether its client settles ranges of just its deliveries, or is of a
// protocol in which one session has many consumers that leave with theirs.
func (k *Consumer) listsOpen() bool {
	return k.cumulative() || k.spec.RetriesItself || k.spec.GrantsCredit
}

func (k *Consumer) cumulative() bool { return k.spec.Ack == AckCumulative || k.spec.Ack == AckDupsOK }

// wakeAll tells the consumers' queues that they may have room again.
func wakeAll(consumers []*Consumer) {
	eachUpdate(consumers, func(k **Consumer) *queueHost { return (*k).queue }, func(q *queueHost, k **Consumer) { q.state.Wake((*k).state) })
}

// Cancel ends the consumer. Its unsettled deliveries stay with the session. None
// is written after a later Reply.
func (k *Consumer) Cancel() {
	if !k.detached {
		_ = k.session.client.Wait() // it still gets what the client has published
		k.stop()
		k.detach()
	}
}

// Leave ends the consumer in good order and returns its unsettled deliveries,
// except those that an open transaction settles.
func (k *Consumer) Leave() {
	k.stop()
	k.session.giveBackFor(k)
	k.session.client.submit()
	k.outbox.locked(func() { k.left = true })
	k.detach()
}

// stop lets no message move, so that what the consumer holds can go back first.
func (k *Consumer) stop() {
	if k.isHead() {
		k.wildcard.stop()
		return
	}
	k.queue.locked(func() {
		if !k.queue.deleted.Load() {
			k.queue.state.Stop(k.state)
		}
	})
}

// detach takes a stopped consumer off its queue.
func (k *Consumer) detach() {
	if k.detached {
		return
	}
	k.detached = true
	s := k.session
	k.outbox.locked(func() {
		delete(s.consumers, k)
		delete(s.aside, k)
	})
	if s.client.consumers--; k.isHead() {
		k.wildcard.detach()
	} else {
		k.leaveQueue()
	}
}

func (k *Consumer) leaveQueue() {
	q, s, last := k.queue, k.session, false
	q.updateLive(func() {
		if q.state.RemoveConsumer(k.state); k.reader != nil {
			q.stream.RemoveReader(k.reader)
		}
		consumers, _ := q.state.Attached()
		last = consumers == 0 && !k.spec.Browse
		q.usage.at, q.usage.lastConsumerLeft = q.now, q.usage.lastConsumerLeft || last
	})
	if last && q.autoDelete && !q.broker.stopping.Load() {
		q.autoDeleteIfUnused()
		s.client.awaitDefinitions()
	}
	if k.spec.Exclusive {
		q.reopenToWildcards()
	}
}

// autoDeleteIfUnused deletes an auto-delete queue whose last consumer has left.
func (q *queueHost) autoDeleteIfUnused() {
	q.vhost.deleteIf(q, func() bool { return q.usage.lastConsumerLeft && q.usage.prepared == 0 })
}
