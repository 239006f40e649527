package v091

import (
	"bytes"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol/jms"
)

// confirms numbers a channel's publishes from confirm.select on.
type confirms struct {
	on       bool
	listed   bool   // the channel is in connection.unconfirmed
	accepted uint64 // the number of the last publish given to core
	answered uint64 // every publish up to this one has its ack or nack
}

// submit publishes a whole message, and numbers it for its confirm.
func (ch *channel) submit(p *core.Publishing) error {
	refused, err := ch.publish(p)
	if err != nil || !ch.confirms.on {
		return err
	}
	if refused {
		ch.reply(&wire.BasicNack{DeliveryTag: ch.skipConfirm()})
		return nil
	}
	ch.confirms.accepted++
	if !ch.confirms.listed {
		ch.confirms.listed = true
		ch.c.unconfirmed = append(ch.c.unconfirmed, ch)
	}
	return nil
}

// publish hands p to core. A refusal by a full queue leaves the channel open.
func (ch *channel) publish(p *core.Publishing) (refused bool, err error) {
	if err := ch.resolveReplyTo(p); err != nil {
		return false, err
	}
	exchange, key := p.Exchange, p.RoutingKey
	jms.RouteReply(ch.c.client, p)
	routed, err := ch.session.Publish(p, ch.tx)
	p.Exchange, p.RoutingKey = exchange, key
	switch {
	case err == nil && (routed || !p.Mandatory || ch.tx != nil):
		return false, nil
	case err == nil:
		return false, ch.returnUnroutable(p.Exchange, p.RoutingKey, withoutBCC(p.Props), p.Body)
	case fault.KindOf(err) == fault.Full && ch.tx == nil:
		return true, nil
	}
	if malformed := checkBlock(p.Props); malformed != nil {
		return false, malformed
	}
	return false, err
}

// checkBlock tells broken properties, which are a framing error, from those
// that core refuses for what they say.
func checkBlock(b props.Block) error {
	var view props.View
	err := view.Parse(b)
	if err == nil {
		err = view.Headers.Validate(props.MaxDepth)
	}
	if err != nil {
		return raise(wire.FrameError, "malformed content header: %v", err)
	}
	return nil
}

// withoutBCC gives accepted properties as a return shows them.
func withoutBCC(b props.Block) props.Block {
	const name = "BCC"
	var view props.View
	if view.Parse(b) != nil {
		return b
	}
	if _, ok := view.Headers.Get(name); !ok {
		return b
	}
	view.Headers = view.Headers.Without(name)
	return view.AppendTo(nil)
}

func (ch *channel) returnUnroutable(exchange, key string, block props.Block, body []byte) error {
	if e := ch.c.out.checkFits(block); e != nil {
		return e
	}
	method := wire.BasicReturn{ReplyCode: wire.NoRoute, ReplyText: wire.NoRoute.String(), Exchange: exchange, RoutingKey: key}
	ch.c.client.Reply(&returnReply{&ch.c.out, ch.id, method, bytes.Clone(block), bytes.Clone(body)})
	return nil
}

// confirm answers every publish accepted so far with one ack.
func (ch *channel) confirm() {
	owed := ch.confirms.accepted - ch.confirms.answered
	if owed == 0 {
		return
	}
	ch.confirms.answered = ch.confirms.accepted
	ch.c.client.Reply(&confirmReply{&ch.c.out, ch.id, owed > 1, ch.confirms.accepted})
}

// skipConfirm uses up the next number, for a publish that gets a nack of its own.
// It first confirms the earlier ones, so that no ack that covers many hides it.
func (ch *channel) skipConfirm() uint64 {
	ch.confirm()
	ch.confirms.accepted++
	ch.confirms.answered++
	return ch.confirms.accepted
}

// EndBatch implements protocol.Adapter. It sends the confirms that are owed.
func (c *connection) EndBatch() {
	for _, ch := range c.unconfirmed {
		ch.confirms.listed = false
		ch.confirm()
	}
	clear(c.unconfirmed)
	c.unconfirmed = c.unconfirmed[:0]
}
