package v091

import (
	"encoding/binary"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

// directReplyTo is RabbitMQ's pseudo-queue for replies. Consuming from it
// makes a private queue, whose name then replaces it in the reply-to property
// of the channel's publishes.
const directReplyTo = "amq.rabbitmq.reply-to"

func (ch *channel) subscribeToReplies(spec core.ConsumerSpec) (k *core.Consumer, err error) {
	switch {
	case ch.replyQueue != "":
		return nil, raise(wire.PreconditionFailed, "reply consumer already set")
	case spec.Ack != core.AckAuto:
		return nil, raise(wire.PreconditionFailed, "reply consumer cannot acknowledge")
	case spec.Selector != "":
		return nil, raise(wire.PreconditionFailed, "reply consumer cannot have a selector")
	}
	if spec.Queue, err = ch.c.client.DeclareReplyQueue(); err != nil {
		return nil, err
	}
	if k, err = ch.session.Subscribe(spec); err != nil {
		return nil, err
	}
	ch.replyQueue, ch.replyTag = spec.Queue, spec.Name
	return k, nil
}

func (ch *channel) resolveReplyTo(p *core.Publishing) error {
	if props.Flags(binary.BigEndian.Uint16(p.Props))&props.HasReplyTo == 0 {
		return nil
	}
	var view props.View
	if view.Parse(p.Props) != nil {
		return checkBlock(p.Props)
	}
	if string(view.ReplyTo) != directReplyTo {
		return nil
	}
	if ch.replyQueue == "" {
		return raise(wire.PreconditionFailed, "fast reply consumer does not exist")
	}
	view.ReplyTo = []byte(ch.replyQueue)
	p.Props = view.AppendTo(make([]byte, 0, len(p.Props)+len(ch.replyQueue)))
	return nil
}

// inspectReplyQueue answers any declaration of a reply address, which is how a
// responder asks whether the caller is still there.
func (ch *channel) inspectReplyQueue(name string) (core.QueueStatus, error) {
	status := core.QueueStatus{Name: name, Consumers: 1}
	if name == directReplyTo {
		return status, nil
	}
	_, err := ch.c.client.InspectQueue(name)
	return status, err
}
