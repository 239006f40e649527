package bridge

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/props"
)

type source struct {
	*connection
	sub    *corebridge.Subscription
	queue  string
	traits corebridge.Traits

	delivered atomic.Uint64 // the latest tag, which counts from 1
	acked     uint64
}

// Source implements corebridge.Connector.
func (Connector) Source(ctx corebridge.ConnContext, sub *corebridge.Subscription) (corebridge.Source, error) {
	c, err := connect(ctx, sub.Address, sub.Bridge)
	if err != nil {
		return nil, err
	}
	s := &source{connection: c, sub: sub}
	go c.read(s.handle)
	if err := s.open(); err != nil {
		ctx.Cancel(err)
		c.Close()
		return nil, err
	}
	return s, nil
}

// Unsubscribe implements corebridge.Connector.
func (Connector) Unsubscribe(ctx corebridge.ConnContext, sub *corebridge.Subscription) error {
	c, err := connect(ctx, sub.Address, sub.Bridge)
	if err != nil {
		return err
	}
	defer c.Close()
	go c.read(func(wire.Method, content) error { return nil })
	return c.try(&wire.QueueDelete{Queue: sub.QueueName()})
}

func (s *source) open() error {
	if s.cairnID == "" {
		if s.sub.Selector != "" {
			return corebridge.NoSelectors(s.product)
		}
		if err := s.lock(); err != nil {
			return err
		}
	}
	if err := s.prepareQueue(); err != nil {
		return err
	}
	if err := s.refuseStream(s.queue); err != nil {
		return err
	}
	if err := s.findTraits(); err != nil {
		return err
	}
	return s.openWorkChannel()
}

// lock declares an exclusive queue, which fails while the broker still has this
// bridge's last connection. Messages that are unacked there are older than any
// that a new connection would get. A Cairn does the same by the consumer's
// x-bridge. A user who may not create the queue goes without.
func (s *source) lock() error {
	err := s.try(&wire.QueueDeclare{Queue: "bridge." + s.sub.Bridge + ".lock", Exclusive: true})
	switch {
	case hasCode(err, wire.ResourceLocked):
		return errors.New("the broker has not yet closed this bridge's last connection")
	case hasCode(err, wire.AccessRefused):
		return nil
	}
	return err
}

func (s *source) prepareQueue() (err error) {
	var args props.Table
	if s.product == rabbitMQ && s.sub.UniqueIDs {
		args = quorumArguments
	}
	d := s.sub.Destination
	switch {
	case d.IsQueue():
		s.queue = d.Key
		return s.findQueue(s.queue, d.Kind == corebridge.Queue, args)
	case s.sub.Name != "":
		s.queue = s.sub.QueueName()
		err = s.findQueue(s.queue, true, args)
	default:
		s.queue = "bridge." + rand.Text()
		err = s.try(&wire.QueueDeclare{Queue: s.queue, Exclusive: true})
	}
	if err != nil {
		return err
	}
	return s.try(&wire.QueueBind{Queue: s.queue, Exchange: d.Exchange, RoutingKey: d.Key, Arguments: s.selector()})
}

func (s *source) selector() props.Table {
	if s.sub.Selector == "" {
		return nil
	}
	return props.Table(nil).Append("x-selector", props.String(s.sub.Selector))
}

func (s *source) findTraits() (err error) {
	why := ""
	switch {
	case s.cairnID != "":
	case s.product != rabbitMQ:
		why = fmt.Sprintf("the source is %s, which is not known to keep a message's identity and make its acks durable", s.product)
	case !s.sub.UniqueIDs:
		why = "the source is RabbitMQ, which gives messages no identity: use a quorum queue, and set source.unique-ids if each message has its own message-id"
	default:
		why, err = s.whyNotQuorum(s.queue)
	}
	if s.traits = (corebridge.Traits{CairnID: s.cairnID, Best: corebridge.ExactlyOnce, Why: why}); why != "" {
		s.traits.Best = corebridge.DuplicateOkay
	}
	return err
}

func (s *source) Traits() corebridge.Traits { return s.traits }

func (s *source) Start() error {
	var args props.Table
	if s.cairnID != "" {
		if s.sub.Destination.IsQueue() {
			args = s.selector()
		}
		args = args.Append(core.BridgeHeader, props.String(s.sub.Bridge)).Append("x-jms-headers", props.Bool(true))
	}
	return s.call(workChannel, &wire.BasicQos{PrefetchCount: uint16(s.sub.Window)}, &wire.BasicConsume{Queue: s.queue, Arguments: args})
}

func (s *source) handle(method wire.Method, message content) error {
	switch m := method.(type) {
	case *wire.BasicDeliver:
		s.delivered.Store(m.DeliveryTag)
		s.sub.Inbox.Put(received(m, message, s.cairnID != ""))
	case *wire.BasicCancel:
		return fmt.Errorf("the broker ended the consumer of %s, whose queue may have been deleted", s.sub.Destination.Text)
	case *wire.ChannelClose:
		return channelError{m}
	}
	return nil
}

// Ack does not take RabbitMQ's commit-ok for a durable ack: it answers without
// waiting for the queue's log. But a quorum queue gives the consumer its credit
// back only once an ack is in that log, so each delivery beyond the window
// proves one more ack durable.
func (s *source) Ack(messages []corebridge.Message) (notDurable int, err error) {
	if n := len(messages); n > 0 {
		s.acked = messages[n-1].Tag
		s.buf = wire.AppendAck(s.buf, workChannel, s.acked, true)
	}
	if err := s.startCommit(); err != nil {
		return 0, err
	}
	if err := s.awaitCommit(); err != nil || s.cairnID != "" {
		return 0, err
	}
	window := uint64(s.sub.Window)
	proven := max(s.delivered.Load(), window) - window
	return int(s.acked - min(proven, s.acked)), nil
}
