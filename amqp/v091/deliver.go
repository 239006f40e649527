package v091

import (
	"sync/atomic"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/protocol/jms"
)

const (
	// inlineBody is the largest body that is encoded in one piece with its
	// method and header.
	inlineBody = 16 << 10
	// keptScratch is the largest scratch buffer that outlives its delivery.
	keptScratch = 4 << 10
)

// output writes messages on the writer goroutine.
type output struct {
	conn     *protocol.Conn
	frameMax int
	scratch  []byte // for properties that gain headers
}

// checkFits refuses properties that need a larger frame than was agreed,
// because a content header cannot be split.
func (o *output) checkFits(block props.Block) *exception {
	size := len(block) + wire.HeaderOverhead
	if size <= o.frameMax {
		return nil
	}
	return raise(wire.FrameError,
		"a message's properties need a frame of %d bytes, but frame_max is %d: connect with a larger frame_max", size, o.frameMax)
}

// properties gives the block to send with d. If it cannot be sent, the client
// is told why, and the error fails the delivery.
func (o *output) properties(d *core.Delivery, jmsHeaders bool) (props.Block, error) {
	block := jms.AMQPProps(&o.scratch, d, jmsHeaders)
	if cap(o.scratch) > keptScratch {
		o.scratch = nil
	}
	e := o.checkFits(block)
	if e == nil {
		return block, nil
	}
	if err := o.conn.Filled(wire.AppendMethod(o.conn.Space(), 0, e.connectionClose())); err != nil {
		return nil, err
	}
	return nil, &core.EncodeError{Reason: e.Error()}
}

// content adds a message to buf, the connection's space with its method in it.
func (o *output) content(buf []byte, channel uint16, block props.Block, body []byte) error {
	if len(body) <= inlineBody {
		return o.conn.Filled(wire.AppendContent(buf, channel, block, body, o.frameMax))
	}
	buf = wire.AppendHeader(buf, channel, uint64(len(body)), block)
	for len(body) > 0 {
		n := min(len(body), o.frameMax-wire.FrameOverhead)
		if err := o.conn.Filled(wire.AppendPrefix(buf, wire.FrameBody, channel, n)); err != nil {
			return err
		}
		if err := o.conn.WriteBody(body[:n]); err != nil {
			return err
		}
		buf, body = append(o.conn.Space(), wire.FrameEnd), body[n:]
	}
	return o.conn.Filled(buf)
}

// consumerSink writes one consumer's deliveries.
type consumerSink struct {
	out        *output
	tag        string
	channel    uint16
	jmsHeaders bool
	bridge     bool // the consumer is a bridge
	// noticeOwed is set while the client is to be told if its queue is deleted.
	// Whichever of the reader and the writer clears it sends the notice.
	noticeOwed atomic.Bool
}

func (s *consumerSink) takeNotice() bool { return s.noticeOwed.Swap(false) }

func (s *consumerSink) notice() wire.Method {
	return &wire.BasicCancel{ConsumerTag: s.tag, NoWait: true}
}

// Deliver implements core.Sink.
func (s *consumerSink) Deliver(d *core.Delivery) error {
	if s.bridge {
		d = jms.RenameSendersJMSHeaders(d)
	}
	block, err := s.out.properties(d, s.jmsHeaders)
	if err != nil {
		return err
	}
	m := d.Message
	buf := wire.AppendDeliver(s.out.conn.Space(), s.channel, &wire.BasicDeliver{
		ConsumerTag: s.tag, DeliveryTag: d.Tag, Redelivered: d.Redelivered, Exchange: m.Exchange, RoutingKey: m.RoutingKey,
	})
	return s.out.content(buf, s.channel, block, m.Body)
}

// End implements core.Sink.
func (s *consumerSink) End(core.EndReason) error {
	if !s.takeNotice() {
		return nil
	}
	conn := s.out.conn
	return conn.Filled(wire.AppendMethod(conn.Space(), s.channel, s.notice()))
}

// getSink writes the answer to a basic.get that found a message. It is passed by
// value: core counts the gets of equal sinks together.
type getSink struct {
	out     *output
	channel uint16
}

// Deliver implements core.Sink.
func (s getSink) Deliver(d *core.Delivery) error {
	block, err := s.out.properties(d, false)
	if err != nil {
		return err
	}
	m := d.Message
	buf := wire.AppendMethod(s.out.conn.Space(), s.channel, &wire.BasicGetOk{
		DeliveryTag: d.Tag, Redelivered: d.Redelivered, Exchange: m.Exchange, RoutingKey: m.RoutingKey,
		MessageCount: count(d.Remaining),
	})
	return s.out.content(buf, s.channel, block, m.Body)
}

// End implements core.Sink. A get has no consumer to cancel.
func (getSink) End(core.EndReason) error { return nil }
