package v10

import (
	"github.com/cairnmq/cairn/amqp/v10/address"
	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/protocol/jms"
)

// target is the node that publishes a link's messages.
type target struct {
	session *session
	// anonymous says that each message has its own address. The next three are then the last one's.
	anonymous bool
	text      string
	kind      address.Kind
	address   address.Address
	created   *core.Temporary // for a dynamic target
}

func (s *session) newTarget(asked *wire.Target) (*target, *wire.Target, error) {
	if asked == nil {
		asked = &wire.Target{}
	}
	c, given := s.c, &wire.Target{Terminus: asked.Terminus}
	t := &target{session: s, anonymous: asked.Address == "" && !asked.Dynamic}
	if t.anonymous {
		return t, given, nil
	}
	var err error
	if asked.Dynamic {
		if t.created, err = c.createDynamic(&given.Terminus); err != nil {
			return nil, nil, err
		}
	}
	if err = t.aim(given.Address, address.KindOf(given.Capabilities)); err == nil && !asked.Dynamic {
		err = t.prepare()
	}
	return t, given, err
}

func (t *target) aim(text string, kind address.Kind) error {
	a, err := t.session.c.resolve(text, kind)
	if err == nil {
		t.text, t.kind, t.address = text, kind, a
	}
	return err
}

// prepare refuses at the attach what every message would be refused for.
func (t *target) prepare() error {
	c := t.session.c
	for i := range t.address.To {
		d := &t.address.To[i]
		var err error
		if d.Exchange != core.ControlExchange && !t.address.KeyIsSubject {
			err = c.client.CheckPublish(d.Exchange, d.Key)
		} else if d.Exchange != "" {
			err = c.client.InspectExchange(d.Exchange)
		}
		if err == nil {
			err = jms.Ensure(c.client, d)
		}
		if err == nil && d.Exchange == "" && d.Kind != jms.Queue && !c.client.HasQueue(d.Key) && !core.IsReplyQueue(d.Key) {
			err = c.errNoQueue(d.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) errNoQueue(name string) error {
	return fault.New(fault.NotFound, "no queue '%s' in vhost '%s'", name, c.client.Vhost())
}

func (t *target) leave() { t.session.c.deleteDynamic(t.created) }

func (t *target) take(m *content.Incoming, a *arrival) (outcome wire.State, err error) {
	c := t.session.c
	if t.anonymous {
		if err := t.aimAt(m); err != nil {
			return outcome, err
		}
	}
	tx, err := t.session.partOf(a.txnID)
	if err != nil {
		return outcome, err
	}
	p := &c.publishing
	m.CopyTo(p, a.givenAway)
	outcome.Kind, err = t.publish(p, m.Properties.Subject, tx)
	p.Props, p.Body = nil, nil
	if claimed := m.Properties.UserID; err != nil && len(claimed) > 0 && c.client.CheckUserID(string(claimed)) != nil {
		return wire.State{}, refuse(wire.UnauthorizedAccess, "%v", err)
	}
	if a.settled && tx == nil && fault.KindOf(err) == fault.Full {
		return outcome, nil // the queue has counted it, and its other senders may find room
	}
	return outcome, err
}

func (t *target) aimAt(m *content.Incoming) error {
	to, kind := m.Properties.To, m.DestinationKind()
	switch {
	case len(to) == 0:
		return refuse(wire.PreconditionFailed, `a message on a link without a target address needs the property "to"`)
	case string(to) == t.text && kind == t.kind:
		return nil
	}
	return t.aim(string(to), kind)
}

func (t *target) publish(p *core.Publishing, subject []byte, tx *core.Tx) (wire.StateKind, error) {
	s, a := t.session, &t.address
	if !a.RabbitMQ && !a.KeyIsSubject {
		if err := jms.Send(s.core, p, a.To, tx); err != nil {
			return wire.NoState, err
		}
		return wire.Accepted, nil
	}
	d := &a.To[0]
	if p.Exchange, p.RoutingKey = d.Exchange, d.Key; a.KeyIsSubject {
		p.RoutingKey = string(subject)
	}
	// As in RabbitMQ, what no queue takes is released. A JMS client would throw at that,
	// and its topics need no subscribers.
	switch routed, err := s.core.Publish(p, tx); {
	case err != nil:
		return wire.NoState, err
	case routed || d.Exchange != "" && (t.kind != address.Unspecified || !a.RabbitMQ):
		return wire.Accepted, nil
	case d.Exchange == "" && !t.anonymous:
		return wire.NoState, linkError{refuse(wire.ResourceDeleted, "%v", s.c.errNoQueue(d.Key))}
	case d.Exchange == "" && tx != nil:
		return wire.NoState, s.c.errNoQueue(d.Key)
	}
	return wire.Released, nil
}
