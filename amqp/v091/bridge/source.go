package bridge

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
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
	stream *corebridge.StreamReader // nil for a queue
	poller *poller                  // nil for a consumer

	delivered atomic.Uint64 // the latest tag, which counts from 1
	acking    sync.Mutex    // guards acked, and the connection's buffer
	acked     uint64
}

// Source implements corebridge.Connector.
func (Connector) Source(ctx corebridge.ConnContext, sub *corebridge.Subscription) (corebridge.Source, error) {
	c, err := connect(ctx, sub.Address, sub.Bridge)
	if err != nil {
		return nil, err
	}
	s := &source{connection: c, sub: sub}
	if sub.Poll {
		s.poller = newPoller(sub.Window)
	}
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
	if isStream, err := s.isStream(); err != nil {
		return err
	} else if isStream && s.poller != nil {
		return corebridge.Unsupported("%q is a stream, which cannot be polled: remove source.poll", s.queue)
	} else if isStream {
		s.stream = s.sub.Stream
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
	case s.cairnID != "", s.stream != nil:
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
	if s.poller != nil {
		go s.poller.run(s.connection, s.queue)
		return nil
	}
	var args props.Table
	if s.cairnID != "" {
		if s.sub.Destination.IsQueue() {
			args = s.selector()
		}
		args = args.Append(core.BridgeHeader, props.String(s.sub.Bridge)).Append("x-jms-headers", props.Bool(true))
	}
	if s.stream != nil {
		return s.startInStream(args)
	}
	return s.call(workChannel, &wire.BasicQos{PrefetchCount: uint16(s.sub.Window)}, &wire.BasicConsume{Queue: s.queue, ConsumerTag: s.sub.Bridge, Arguments: args})
}

func (s *source) handle(method wire.Method, message content) error {
	switch m := method.(type) {
	case *wire.BasicDeliver:
		if s.stream != nil {
			return s.deliverFromStream(received(m, message, s.cairnID != ""))
		}
		s.deliver(m, message)
	case *wire.BasicGetOk, *wire.BasicGetEmpty:
		if s.poller == nil {
			return lost(errors.New("the broker answered a get that was not asked for"))
		}
		got, found := m.(*wire.BasicGetOk)
		if found {
			s.deliver(&wire.BasicDeliver{DeliveryTag: got.DeliveryTag, Exchange: got.Exchange, RoutingKey: got.RoutingKey}, message)
		}
		return offer(s.poller.answers, found)
	case *wire.BasicCancel:
		return fmt.Errorf("the broker ended the consumer of %s, whose queue may have been deleted", s.sub.Destination.Text)
	case *wire.ChannelClose:
		return channelError{m}
	}
	return nil
}

func (s *source) deliver(d *wire.BasicDeliver, message content) {
	s.delivered.Store(d.DeliveryTag)
	m := received(d, message, s.cairnID != "" && s.poller == nil)
	if s.sub.Migration && s.product == rabbitMQ {
		deductWait(m.Message)
	}
	s.sub.Inbox.Put(m)
}

// Ack does not take RabbitMQ's commit-ok for a durable ack: it answers without
// waiting for the queue's log. But a quorum queue gives the consumer its credit
// back only once an ack is in that log, so each delivery beyond the window
// proves one more ack durable.
func (s *source) Ack(messages []corebridge.Message) (notDurable int, err error) {
	s.acking.Lock()
	defer s.acking.Unlock()
	if n := len(messages); n > 0 {
		if s.stream != nil {
			if err := s.stream.Advance(messages); err != nil {
				return 0, err
			}
		}
		s.acked = messages[n-1].Tag
		s.buf = wire.AppendAck(s.buf, workChannel, s.acked, true)
		if s.poller != nil {
			defer s.poller.acked(n)
		}
	}
	if err := s.startCommit(); err != nil {
		return 0, err
	}
	if err := s.awaitCommit(); err != nil || s.cairnID != "" || s.stream != nil {
		return 0, err
	}
	window := uint64(s.sub.Window)
	proven := max(s.delivered.Load(), window) - window
	return int(s.acked - min(proven, s.acked)), nil
}
