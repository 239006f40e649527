package perf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
)

const (
	channel      = 1
	wantFrameMax = 128 << 10
)

type amqpClient struct {
	socket
	config   *Config
	frameMax int
	headers  props.Table

	awaited wire.MethodID // the reply that call waits for
	reply   wire.Method

	early map[uint64]struct{} // confirms that came before an earlier one's

	consumers     int
	ackEvery      uint64 // 0 if poll does not ack
	tag, ackedTag uint64 // the latest delivery, and the latest acked
	bodySize      uint64 // of the delivery being read, until its first body frame
}

func dialAMQP(ctx context.Context, e endpoint, c *Config) (*amqpClient, error) {
	s, err := dialSocket(ctx, e)
	if err != nil {
		return nil, err
	}
	l := &amqpClient{socket: s, config: c, frameMax: wantFrameMax, early: map[uint64]struct{}{}}
	for _, h := range c.Headers {
		l.headers = l.headers.Append(h.Name, Field{Text: withSlots(h.Text)}.value())
	}
	if err := l.logIn(e); err != nil {
		return nil, fmt.Errorf("cannot log in to %s over AMQP: %w", e.addr, err)
	}
	return l, l.call(&wire.ChannelOpen{}, wire.IDChannelOpenOk)
}

func (l *amqpClient) logIn(e endpoint) error {
	l.out = append(l.out, wire.ProtocolHeader...)
	if err := l.await(wire.IDConnectionStart); err != nil {
		return err
	}
	capabilities := props.Table(nil).
		Append("authentication_failure_close", props.Bool(true)).
		Append("consumer_cancel_notify", props.Bool(true))
	err := l.call(&wire.ConnectionStartOk{
		ClientProperties: props.Table(nil).Append("product", props.String("cairn perf")).Append("capabilities", props.Nested(capabilities)),
		Mechanism:        "PLAIN", Response: "\x00" + e.user + "\x00" + e.password, Locale: "en_US",
	}, wire.IDConnectionTune)
	if err != nil {
		return err
	}
	if tune, ok := l.reply.(*wire.ConnectionTune); ok && tune.FrameMax >= wire.MinFrameMax {
		l.frameMax = int(min(tune.FrameMax, wantFrameMax))
	}
	l.queue(&wire.ConnectionTuneOk{ChannelMax: channel, FrameMax: uint32(l.frameMax)})
	return l.call(&wire.ConnectionOpen{VirtualHost: e.vhost}, wire.IDConnectionOpenOk)
}

// queue encodes m for the next flush.
func (l *amqpClient) queue(m wire.Method) {
	if m.ID().Class() == wire.ClassConnection {
		l.out = wire.AppendMethod(l.out, 0, m)
	} else {
		l.out = wire.AppendMethod(l.out, channel, m)
	}
}

func (l *amqpClient) call(m wire.Method, reply wire.MethodID) error {
	l.queue(m)
	return l.await(reply)
}

// await flushes, and polls until that method has come.
func (l *amqpClient) await(reply wire.MethodID) error {
	l.awaited = reply
	err := l.flush()
	for err == nil && l.awaited != 0 {
		err = l.poll()
	}
	return err
}

// declare creates a queue, and for a fanout binds it to the exchange.
func (l *amqpClient) declare(exchange, queue string) error {
	var args props.Table
	for _, f := range l.config.QueueArgs {
		args = args.With(f.Name, f.value())
	}
	err := l.call(&wire.QueueDeclare{Queue: queue, Durable: true, Arguments: args}, wire.IDQueueDeclareOk)
	if err != nil || l.config.Shape != Fanout {
		return err
	}
	l.queue(&wire.ExchangeDeclare{Exchange: exchange, Type: "fanout", Durable: true, NoWait: true})
	return l.call(&wire.QueueBind{Queue: queue, Exchange: exchange}, wire.IDQueueBindOk)
}

// remove undoes declare.
func (l *amqpClient) remove(exchange string, queues []string) error {
	for _, q := range queues {
		if err := l.call(&wire.QueueDelete{Queue: q}, wire.IDQueueDeleteOk); err != nil {
			return err
		}
	}
	if l.config.Shape != Fanout && l.config.Bindings == 0 {
		return nil
	}
	return l.call(&wire.ExchangeDelete{Exchange: exchange}, wire.IDExchangeDeleteOk)
}

func (l *amqpClient) startPublishing([]string) error {
	switch {
	case l.config.Batch > 0:
		return l.call(&wire.TxSelect{}, wire.IDTxSelectOk)
	case l.config.InFlight > 0:
		return l.call(&wire.ConfirmSelect{}, wire.IDConfirmSelectOk)
	}
	return nil
}

func (*amqpClient) begin() error    { return nil }
func (l *amqpClient) commit() error { return l.call(&wire.TxCommit{}, wire.IDTxCommitOk) }

func (l *amqpClient) appendMessage(dst []byte, target string, priority uint8, body []byte) (frames []byte, bodyAt int) {
	publish := wire.BasicPublish{RoutingKey: target}
	if l.config.Shape == Fanout {
		publish = wire.BasicPublish{Exchange: target}
	} else if l.config.Bindings > 0 {
		publish.Exchange = l.config.exchangeName()
	}
	v := props.View{DeliveryMode: 2, Priority: priority, Headers: l.headers}
	if l.config.Persistent {
		v.Flags |= props.HasDeliveryMode
	}
	if l.config.Priorities > 0 {
		v.Flags |= props.HasPriority
	}
	if len(l.headers) > 0 {
		v.Flags |= props.HasHeaders
	}
	dst = wire.AppendMethod(dst, channel, &publish)
	dst = wire.AppendHeader(dst, channel, uint64(len(body)), v.AppendTo(nil))
	return wire.AppendBody(dst, channel, body, l.frameMax), len(dst) + wire.FrameOverhead - 1
}

func (l *amqpClient) subscribe(queue string) error {
	prefetch := l.config.Prefetch
	if prefetch > 0 {
		l.queue(&wire.BasicQos{PrefetchCount: uint16(prefetch)})
		if l.config.Shape != Transaction {
			l.ackEvery = uint64(ackInterval(prefetch))
		}
	}
	l.consumers++
	consume := wire.BasicConsume{Queue: queue, ConsumerTag: strconv.Itoa(l.consumers), NoAck: prefetch == 0}
	if l.config.Selector != "" {
		consume.Arguments = consume.Arguments.Append("x-selector", props.String(l.config.Selector))
	}
	if slices.Contains(l.config.QueueArgs, Field{"x-queue-type", "stream"}) {
		consume.Arguments = consume.Arguments.Append("x-stream-offset", props.String("first"))
	}
	return l.call(&consume, wire.IDBasicConsumeOk)
}

func (l *amqpClient) poll() error {
	if err := l.fill(); err != nil {
		return err
	}
	for {
		f, n, err := wire.ParseFrame(l.in[l.start:], l.frameMax)
		if err != nil {
			return fmt.Errorf("the broker's answer is not AMQP 0-9-1: %w", err)
		}
		if n == 0 {
			return l.flush()
		}
		l.start += n
		switch f.Type {
		case wire.FrameMethod:
			err = l.onMethod(f.Payload)
		case wire.FrameHeader:
			err = l.onHeader(f.Payload)
		case wire.FrameBody:
			if l.bodySize > 0 {
				l.onBody(f.Payload)
			}
		case wire.FrameHeartbeat:
		}
		if err != nil {
			return err
		}
	}
}

func (l *amqpClient) onMethod(payload []byte) error {
	switch id := wire.MethodOf(payload); id {
	case wire.IDBasicDeliver:
		l.tag++ // a channel numbers its deliveries from 1
		return nil
	case wire.IDBasicAck:
		ack, err := wire.ParseAck(payload)
		l.onConfirm(ack)
		return err
	case wire.IDTxCommitOk:
		l.awaited = 0
		return nil
	}
	m, err := wire.ParseMethod(payload)
	switch m := m.(type) {
	case *wire.ConnectionClose:
		return fmt.Errorf("the broker closed the connection: %d %q", m.ReplyCode, m.ReplyText)
	case *wire.ChannelClose:
		return fmt.Errorf("the broker closed the channel: %d %q", m.ReplyCode, m.ReplyText)
	case *wire.BasicNack:
		return errors.New("the broker refused a message; is the queue full?")
	case *wire.BasicCancel:
		return errors.New("the broker cancelled a consumer; was its queue deleted?")
	}
	if err == nil && m.ID() == l.awaited {
		l.awaited, l.reply = 0, m
	}
	return err
}

func (l *amqpClient) onHeader(payload []byte) error {
	h, err := wire.ParseHeader(payload)
	if l.bodySize = h.BodySize; err == nil && h.BodySize == 0 {
		l.onBody(nil)
	}
	return err
}

func (l *amqpClient) onBody(first []byte) {
	l.deliver(first, l.bodySize == uint64(l.config.Size))
	l.bodySize = 0
	if l.ackEvery > 0 && l.tag-l.ackedTag >= l.ackEvery {
		l.ackAll()
	}
}

func (l *amqpClient) ackAll() {
	l.out, l.ackedTag = wire.AppendAck(l.out, channel, l.tag, true), l.tag
}

// onConfirm keeps confirmed at the end of the unbroken run of confirms.
func (l *amqpClient) onConfirm(ack wire.BasicAck) {
	switch tag := ack.DeliveryTag; {
	case tag <= l.confirmed:
	case !ack.Multiple && tag > l.confirmed+1:
		l.early[tag] = struct{}{}
	case len(l.early) == 0:
		l.confirmed = tag
	default:
		l.confirmed = tag
		for _, ok := l.early[l.confirmed+1]; ok; _, ok = l.early[l.confirmed+1] {
			l.confirmed++
		}
		for t := range l.early {
			if t <= l.confirmed {
				delete(l.early, t)
			}
		}
	}
}

func (l *amqpClient) goodbye() error {
	l.resume()
	if l.ackEvery > 0 && l.tag > l.ackedTag {
		l.ackAll()
	}
	l.ackEvery = 0
	err := l.call(&wire.ConnectionClose{ReplyCode: 200}, wire.IDConnectionCloseOk)
	_ = l.conn.Close() // the broker has answered, or err says why not
	return err
}
