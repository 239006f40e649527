package v10

import (
	"github.com/cairnmq/cairn/amqp/v10/filter"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
)

// outbound is a link that a client receives on.
type outbound struct {
	session *session
	out     *linkOutput
	spec    core.ConsumerSpec
	// consumer is nil while the link has only looked a subscription up.
	consumer *core.Consumer
	asked    request
	started  bool
	stopped  bool // for good
	// defaultOutcome is for a delivery that the client settles without one.
	defaultOutcome core.Outcome

	created *core.Temporary // for a dynamic source
	// newQueue is a queue that the attach has made, and that goes again if it is refused.
	newQueue string
	durable  string // the queue of the durable subscription that closing the link deletes
	// lookedUp says that the link came without a source, as one does to unsubscribe.
	lookedUp bool
}

// request is what a link's flows have asked for in this batch of input.
type request struct{ listed, drain, echo bool }

var errQueueDeleted = refuse(wire.ResourceDeleted, "the link's queue has been deleted")

func (s *session) newOutbound(a, answer *wire.Attach) (_ link, err error) {
	l := &outbound{session: s, out: s.newLinkOutput(a), defaultOutcome: core.Released}
	l.spec = core.ConsumerSpec{Name: a.Name, GrantsCredit: true, Encoding: message.AMQP10, Sink: l}
	if l.out.settled {
		l.spec.Ack = core.AckAuto
	} else {
		l.spec.Transacted, l.spec.ReleasesUntouched = true, true
	}
	if priority, ok := a.Properties.Get("rabbitmq:priority").Int(); ok {
		l.spec.Priority = int(priority)
	}
	answer.OfferedCapabilities = append([]string{capSharedSubs}, filter.Capabilities...)
	if a.Source == nil {
		answer.Source, err = l.lookUp(a)
	} else {
		answer.Source, err = l.open(*a.Source, a.Properties)
	}
	if err != nil {
		if l.newQueue != "" {
			_, _ = s.c.client.DeleteQueue(l.newQueue, true, l.durable != "") // it stays if another link has got to it
		}
		s.c.deleteDynamic(l.created)
	}
	return l, err
}

// subscribe gives the link its consumer.
func (l *outbound) subscribe() (err error) {
	l.consumer, err = l.session.core.Subscribe(l.spec)
	if l.durable != "" && fault.KindOf(err) == fault.AccessRefused {
		// To a JMS client, "unauthorized" would mean that a permission is missing.
		if status, _ := l.session.c.client.InspectQueue(l.durable); status.Consumers > 0 {
			return refuse(wire.ResourceLocked, "the durable subscription %q has a consumer, and both must share it", subscriptionName(l.spec.Name))
		}
	}
	return err
}

// flow only notes the credit, for grantAll.
func (l *outbound) flow(f *wire.Flow) {
	c := l.session.c
	var err error
	switch {
	case f.Properties.Get("txn-id") != nil:
		err = refuse(wire.NotImplemented, "a transaction cannot acquire messages: receive them, and settle them in it")
	case l.consumer == nil && f.LinkCredit.Value > 0:
		err = l.subscribe()
	case l.consumer != nil && l.consumer.Ended() && !l.spec.Wildcard && !c.client.HasQueue(l.spec.Queue): // a browser at its end is not told
		err = errQueueDeleted
	}
	if err != nil {
		l.session.detach(l.out.handle, err)
		return
	}
	if l.asked.drain { // it has to be answered, whatever follows
		c.grantAll()
	}
	if !l.asked.listed {
		c.granting = append(c.granting, l)
	}
	if f.LinkCredit.Set {
		l.out.setCredit(f)
	}
	l.asked = request{listed: true, drain: f.Drain, echo: f.Echo || l.asked.echo}
}

// grantAll acts on the flows of a batch of input after its other frames. Messages that the
// batch puts back then keep their place, also if the client, as Proton does, has written
// its new credit ahead of its outcomes.
func (c *connection) grantAll() {
	if len(c.granting) > 0 && c.returning {
		c.returning = false
		_ = c.client.Flush() // the driver meets the same error
	}
	for _, l := range c.granting {
		l.grant()
	}
	clear(c.granting)
	c.granting = c.granting[:0]
}

func (l *outbound) grant() {
	asked, k := l.asked, l.consumer
	if l.asked = (request{}); l.stopped {
		return
	}
	if k != nil {
		if k.GrantUpTo(l.out.creditEnd.Load()); !l.started {
			l.started = true
			k.Start()
		}
		if asked.drain {
			k.Drain()
		}
	}
	if asked.echo || asked.drain && k == nil {
		l.session.c.client.Reply(&stateReply{link: l.out})
	}
}

func (l *outbound) leave(closed bool) (err error) {
	c := l.session.c
	l.stopped = true
	if k := l.consumer; k != nil && !l.session.ending {
		k.Leave()
		c.client.Reply(&dropReply{out: l.session.out, link: l.out})
	}
	c.deleteDynamic(l.created)
	if !closed || l.durable == "" {
		return nil
	}
	// One of several that share a subscription may close its link, and the others keep it.
	if err = c.client.DeleteSubscription(l.durable, true); fault.KindOf(err) == fault.InUse && !l.lookedUp {
		return nil
	}
	return err
}

// detachSoon has the reader end the link. Any goroutine may call it.
func (l *outbound) detachSoon(cause error, first func()) {
	s := l.session
	s.c.driver.Post(func() error {
		if s.links[l.out.handle] == l {
			first()
			s.detach(l.out.handle, cause)
		}
		return nil
	})
}
