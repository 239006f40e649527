package v091

import (
	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
)

// channel is an open channel, or one that waits for channel.close-ok.
type channel struct {
	c       *connection
	id      uint16
	closing bool // the broker closed it
	session *core.Session
	tx      *core.Tx // nil unless it is transactional

	incoming incoming
	confirms confirms

	consumers  map[string]*consumer // by tag
	sweepAt    int                  // the size of consumers at which ended ones are dropped
	prefetch   int                  // for each new consumer
	replyQueue string               // of the direct reply-to consumer, if there is one
	replyTag   string
	lastQueue  string // the last one declared, which an empty name means
}

// describe tells core how operators are to see the channel.
func (ch *channel) describe() {
	ch.session.Describe(core.Channel{Number: int(ch.id), Prefetch: ch.prefetch, Confirm: ch.confirms.on, Transactional: ch.tx != nil})
}

func (ch *channel) handleFrame(f wire.Frame) error {
	if want := ch.incoming.wants(); f.Type != want {
		return raise(wire.UnexpectedFrame, "expected %s, got %s instead", frameName(want), frameName(f.Type))
	}
	switch f.Type {
	case wire.FrameHeader:
		return ch.handleHeader(f.Payload)
	case wire.FrameBody:
		return ch.handleBody(f.Payload)
	}
	id := wire.MethodOf(f.Payload)
	if id == wire.IDBasicPublish {
		return ch.handlePublish(f.Payload)
	}
	if id == wire.IDBasicAck {
		m, err := wire.ParseAck(f.Payload)
		if err != nil {
			return err
		}
		return ch.session.Settle(rangeOf(m.DeliveryTag, m.Multiple), core.Accepted, "", ch.tx)
	}
	m, err := wire.ParseMethod(f.Payload)
	if err != nil {
		return err
	}
	return ch.handleMethod(m)
}

func frameName(t wire.FrameType) string {
	switch t {
	case wire.FrameHeader:
		return "content header"
	case wire.FrameBody:
		return "content body"
	default:
		return "method frame"
	}
}

func (ch *channel) handleMethod(m wire.Method) error {
	ch.confirm()
	switch m.ID().Class() {
	case wire.ClassChannel, wire.ClassAccess, wire.ClassConfirm:
		return ch.handleChannel(m)
	case wire.ClassExchange:
		return ch.handleExchange(m)
	case wire.ClassQueue:
		return ch.handleQueue(m)
	case wire.ClassBasic:
		return ch.handleBasic(m)
	case wire.ClassTx:
		return ch.handleTx(m)
	}
	return errUnexpected(m)
}

func errUnexpected(m wire.Method) error {
	return raise(wire.CommandInvalid, "a client cannot send '%s' on a channel", m.ID())
}

func (ch *channel) handleChannel(m wire.Method) error {
	switch m := m.(type) {
	case *wire.ChannelOpen:
		return raise(wire.ChannelError, "second 'channel.open' seen")
	case *wire.ChannelClose:
		ch.session.Leave()
		ch.release()
		ch.forget()
		ch.reply(&wire.ChannelCloseOk{})
	case *wire.ChannelFlow:
		if !m.Active {
			return raise(wire.NotImplemented, "active=false")
		}
		ch.reply(&wire.ChannelFlowOk{Active: true})
	case *wire.AccessRequest:
		ch.reply(&wire.AccessRequestOk{Ticket: 1})
	case *wire.ConfirmSelect:
		if ch.tx != nil {
			return raise(wire.PreconditionFailed, "cannot switch from tx to confirm mode")
		}
		ch.confirms.on = true
		ch.describe()
		return ch.answer(nil, m.NoWait, &wire.ConfirmSelectOk{})
	default:
		return errUnexpected(m)
	}
	return nil
}

func (ch *channel) handleTx(m wire.Method) error {
	switch m.(type) {
	case *wire.TxSelect:
		return ch.answer(ch.selectTx(), false, &wire.TxSelectOk{})
	case *wire.TxCommit:
		return ch.answer(ch.commit(), false, &wire.TxCommitOk{})
	case *wire.TxRollback:
		if ch.tx == nil {
			return errNotTransactional
		}
		ch.tx.Rollback("")
		return ch.answer(nil, false, &wire.TxRollbackOk{})
	}
	return errUnexpected(m)
}

var errNotTransactional = raise(wire.PreconditionFailed, "channel is not transactional")

func (ch *channel) selectTx() (err error) {
	if ch.confirms.on {
		return raise(wire.PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	if ch.tx == nil {
		ch.tx, err = ch.session.Begin()
		ch.describe()
	}
	return err
}

func (ch *channel) commit() error {
	if ch.tx == nil {
		return errNotTransactional
	}
	returned, err := ch.tx.Commit()
	if err != nil {
		return err
	}
	for _, m := range returned {
		if err := ch.returnUnroutable(m.Exchange, m.RoutingKey, m.AsBlock().Props, m.Body); err != nil {
			return err
		}
	}
	return nil
}

func (ch *channel) reply(m wire.Method) { ch.c.reply(ch.id, m) }

// answer passes err on, or else replies with ok unless the client asked for no
// reply.
func (ch *channel) answer(err error, noWait bool, ok wire.Method) error {
	if err == nil && !noWait {
		ch.reply(ok)
	}
	return err
}

// fail closes the channel for a soft error, and gives back a hard one.
func (ch *channel) fail(err error, cause wire.MethodID) error {
	e := exceptionOf(err, cause)
	if e.code.Hard() {
		return e
	}
	ch.c.conn.Log().Info("AMQP channel closed", "channel", ch.id, "method", cause.String(), "reason", e)
	ch.release()
	ch.reply(&wire.ChannelClose{ReplyCode: e.code, ReplyText: e.replyText(), Cause: cause})
	return nil
}

// release confirms what was accepted, and lets go of everything else.
func (ch *channel) release() {
	ch.confirm()
	ch.session.Close()
	ch.dropContent()
	ch.closing, ch.tx, ch.consumers = true, nil, nil
}

// forget frees the channel's number.
func (ch *channel) forget() {
	delete(ch.c.channels, ch.id)
	ch.c.recent = nil
}

// handleWhileClosing drops what the client sent before it saw channel.close.
func (ch *channel) handleWhileClosing(f wire.Frame) {
	if f.Type != wire.FrameMethod {
		return
	}
	id := wire.MethodOf(f.Payload)
	if id == wire.IDChannelClose {
		ch.reply(&wire.ChannelCloseOk{})
	}
	if id == wire.IDChannelClose || id == wire.IDChannelCloseOk {
		ch.forget()
	}
}
