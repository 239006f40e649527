package core

import (
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/topology"
)

// ControlExchange takes the verbs that give a client what its protocol lacks.
// The verb is the routing key.
const ControlExchange = topology.ControlExchange

// control runs a verb at once, also inside a transaction.
func (s *Session) control(a *message.Accepted, tx *Tx) error {
	if err := s.client.checkExchange(auth.Write, ControlExchange); err != nil {
		return err
	}
	switch verb := a.Message.RoutingKey; verb {
	case "fail":
		if !a.Message.Encoding.IsBlock() { // such a client never sees the tags that the verb takes
			return fault.New(fault.NotImplemented, "the fail verb is for AMQP 0-9-1 and STOMP: give the delivery a failing outcome instead")
		}
		return s.failVerb(a)
	case "recover":
		return s.recoverVerb(a)
	case "xa.prepare", "xa.commit", "xa.rollback":
		return s.xaVerb(verb, a, tx)
	case "xa.recover":
		return s.client.replyWithPrepared(a)
	case "bridge.open":
		return s.openBridge(a)
	case "bridge.forget":
		return s.forgetBridged(a)
	default:
		return fault.New(fault.Invalid, "unknown control verb %q: the verbs are fail, recover, "+
			"xa.prepare, xa.commit, xa.rollback, xa.recover, bridge.open and bridge.forget", cut(verb))
	}
}

func (s *Session) failVerb(a *message.Accepted) error {
	value, _ := a.Headers.Get("delivery-tag")
	tag, ok := value.WholeNumber()
	if !ok || tag <= 0 {
		return fault.New(fault.Invalid, "the fail verb needs the header 'delivery-tag', with the tag of an unacked delivery")
	}
	errorName := ""
	if value, ok := a.Headers.Get("error"); ok {
		errorName = value.String()
	}
	u, o := s.client.work(), &s.client.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if d := s.unsettled.find(uint64(tag)); d != nil {
		s.withdraw(u, d, Failed, errorName)
		s.unsettled.trim()
	} else if uint64(tag) > s.withdrawn {
		return fault.New(fault.WrongState, "unknown delivery tag %d", tag)
	}
	for _, tx := range s.txs {
		tx.decided = true // a rollback is not to fail another delivery as well
	}
	return nil
}

func (s *Session) recoverVerb(a *message.Accepted) error {
	value, ok := a.Headers.Get("x-subscription")
	if !ok {
		return fault.New(fault.Invalid, "the recover verb needs the header 'x-subscription', with the id of a subscription")
	}
	name := value.String()
	for k := range s.consumers {
		if k.spec.Name == name {
			s.recover(k)
			return nil
		}
	}
	return fault.New(fault.NotFound, "no subscription %q to recover: 'x-subscription' must name one of this connection's", cut(name))
}

// nameHeader reads a header that a verb needs.
func nameHeader(a *message.Accepted, header string) (string, error) {
	value, ok := a.Headers.Get(header)
	if !ok || value.Type() == props.TypeVoid {
		return "", fault.New(fault.Invalid, "the %s verb needs the header '%s'", a.Message.RoutingKey, header)
	}
	return message.ReadID(header, value)
}

func (s *Session) xaVerb(verb string, a *message.Accepted, tx *Tx) error {
	xid, err := nameHeader(a, "xid")
	switch {
	case err != nil:
		return err
	case verb != "xa.prepare":
		return s.client.Resolve(xid, verb == "xa.commit")
	case tx == nil:
		return fault.New(fault.WrongState, "xa.prepare must be sent inside the transaction that it prepares")
	case tx.xid != "" && tx.xid != xid:
		return fault.New(fault.WrongState, "this transaction is already to be prepared as %q", tx.xid)
	}
	tx.xid = xid
	return tx.grow(0)
}
