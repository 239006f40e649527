package core

import (
	"slices"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// ControlExchange takes the verbs that give a client what its protocol lacks.
// The verb is the routing key.
const ControlExchange = "cairn.control"

// control runs a verb at once, also inside a transaction.
func (s *Session) control(a *accepted, tx *Tx) error {
	if err := s.client.checkExchange(auth.Write, ControlExchange); err != nil {
		return err
	}
	switch verb := a.msg.RoutingKey; verb {
	case "fail":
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
		return fault.New(fault.Precondition, "unknown control verb %q: the verbs are fail, recover, "+
			"xa.prepare, xa.commit, xa.rollback, xa.recover, bridge.open and bridge.forget", cut(verb))
	}
}

func (s *Session) failVerb(a *accepted) error {
	value, _ := a.headers.Get("delivery-tag")
	tag, ok := wholeNumber(value)
	if !ok || tag <= 0 {
		return fault.New(fault.Precondition, "the fail verb needs the header 'delivery-tag', with the tag of an unacked delivery")
	}
	errorName := ""
	if value, ok := a.headers.Get("error"); ok {
		errorName = value.String()
	}
	u, o := s.client.work(), &s.client.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if s.held.find(uint64(tag)) == nil && uint64(tag) > s.withdrawn {
		return fault.New(fault.Precondition, "unknown delivery tag %d", tag)
	}
	s.withdraw(u, failed, errorName, func(h *held) bool { return h.tag == uint64(tag) })
	for _, tx := range s.txs {
		tx.decided = true // a rollback is not to fail another delivery as well
	}
	return nil
}

func (s *Session) recoverVerb(a *accepted) error {
	value, ok := a.headers.Get("x-subscription")
	if !ok {
		return fault.New(fault.Precondition, "the recover verb needs the header 'x-subscription', with the id of a subscription")
	}
	name := value.String()
	i := slices.IndexFunc(s.consumers, func(k *Consumer) bool { return k.spec.Name == name })
	if i < 0 {
		return fault.New(fault.NotFound, "no subscription %q to recover: 'x-subscription' must name one of this connection's", cut(name))
	}
	s.recover(s.consumers[i])
	return nil
}

// nameHeader reads a header that a verb needs.
func (a *accepted) nameHeader(header string) (string, error) {
	value, ok := a.headers.Get(header)
	if !ok || value.Type() == props.TypeVoid {
		return "", fault.New(fault.Precondition, "the %s verb needs the header '%s'", a.msg.RoutingKey, header)
	}
	return readID(header, value)
}

func (s *Session) xaVerb(verb string, a *accepted, tx *Tx) error {
	xid, err := a.nameHeader("xid")
	switch {
	case err != nil:
		return err
	case verb != "xa.prepare":
		return s.client.Resolve(xid, verb == "xa.commit")
	case tx == nil:
		return fault.New(fault.Precondition, "xa.prepare must be sent inside the transaction that it prepares")
	case tx.xid != "" && tx.xid != xid:
		return fault.New(fault.Precondition, "this transaction is already to be prepared as %q", tx.xid)
	}
	tx.xid = xid
	return tx.grow(0)
}
