package v10

import (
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
	started  bool
	stopped  bool // for good
	// defaultOutcome is for a delivery that the client settles without one.
	defaultOutcome core.Outcome

	created *core.Temporary // for a dynamic source
	// ownQueue is a queue that was made for the link alone, and ends with its consumer.
	ownQueue string
	durable  string // the queue of the durable subscription that closing the link deletes
	// lookedUp says that the link came without a source, as one does to unsubscribe.
	lookedUp bool
}

func (s *session) newOutbound(a, answer *wire.Attach) (_ link, err error) {
	l := &outbound{session: s, out: s.newLinkOutput(a), defaultOutcome: core.Released}
	l.spec = core.ConsumerSpec{Name: a.Name, GrantsCredit: true, Transacted: true, Encoding: message.AMQP10, Sink: l}
	if l.out.settled {
		l.spec.Ack, l.spec.Transacted = core.AckAuto, false
	}
	if priority, ok := a.Properties.Get("rabbitmq:priority").Int(); ok {
		l.spec.Priority = int(priority)
	}
	answer.OfferedCapabilities = []string{capSharedSubs}
	if a.Source == nil {
		answer.Source, err = l.lookUp(a)
	} else {
		answer.Source, err = l.open(*a.Source)
	}
	if err != nil {
		if l.ownQueue != "" {
			_, _ = s.c.client.DeleteQueue(l.ownQueue, true, false) // at worst it lasts as long as the connection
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

func (l *outbound) flow(f *wire.Flow) error {
	s := l.session
	var err error
	if f.Properties.Get("txn-id") != nil {
		err = refuse(wire.NotImplemented, "a transaction cannot acquire messages: receive them, and settle them in it")
	} else if l.consumer == nil && f.LinkCredit.Value > 0 {
		err = l.subscribe()
	}
	if err != nil {
		s.detach(l.out.handle, err)
		return nil
	}
	if l.consumer != nil && !l.stopped && f.LinkCredit.Set {
		if err := l.grant(f); err != nil {
			return err
		}
	}
	if f.Echo || f.Drain && l.consumer == nil {
		s.c.client.Reply(&stateReply{link: l.out})
	}
	return nil
}

func (l *outbound) grant(f *wire.Flow) error {
	c := l.session.c
	if c.returning { // or else the credit would go to the messages behind those that come back
		if c.returning = false; c.client.Flush() != nil {
			return c.driver.Broker().Err()
		}
	}
	l.consumer.GrantUpTo(l.out.setCredit(f))
	if !l.started {
		l.started = true
		l.consumer.Start()
	}
	if f.Drain {
		l.consumer.Drain()
	}
	return nil
}

func (l *outbound) leave(closed bool) (err error) {
	c := l.session.c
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
