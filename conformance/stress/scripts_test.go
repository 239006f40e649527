package stress

import (
	"strings"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
)

const (
	stompLogin = "CONNECT\naccept-version:1.2\nhost:/\nclient-id:c\n\n\x00"
	frameMax   = 128 << 10
)

// stompFrames encodes a frame for each line: a command, headers, and a body
// after a bar.
func stompFrames(script string) (frames []byte) {
	for line := range strings.Lines(strings.TrimSpace(script)) {
		head, body, _ := strings.Cut(strings.TrimSpace(line), " | ")
		frames = append(frames, strings.ReplaceAll(head, " ", "\n")+"\n\n"+body+"\x00"...)
	}
	return frames
}

// stompScripts are sessions that the fuzzer starts from.
var stompScripts = []string{`
	SUBSCRIBE id:s destination:/queue/q ack:client-individual x-max-deliveries:2 x-error-queue:true x-redelivery-delay:1
	SEND destination:/queue/q priority:7 JMSXGroupID:g x-dedup-id:d receipt:1 | one
	SEND destination:/queue/q x-delay:2 expiration:20 persistent:false content-length:3 | two
	NACK id:1 error:Oops
	SEND destination:/exchange/cairn.control/recover x-subscription:s
	UNSUBSCRIBE id:s
	SUBSCRIBE id:b destination:/queue/JMSAtLeastOnce_ErrorQueue browser:true
	DISCONNECT receipt:2`, `
	SEND destination:/queue/q,/topic/t x-max-length:2 n:7 x-types:n=long | one
	SUBSCRIBE id:s destination:/queue/q ack:client x-ack-mode:transacted selector:n>5 prefetch-count:2
	BEGIN transaction:t
	ACK id:1 transaction:t
	ABORT transaction:t error:Oops
	BEGIN transaction:t
	ACK id:2 transaction:t
	SEND destination:/queue/r transaction:t | two
	SEND destination:/exchange/cairn.control/xa.prepare xid:x transaction:t
	COMMIT transaction:t receipt:1
	SEND destination:/exchange/cairn.control/xa.recover reply-to:/temp-queue/r
	SEND destination:/exchange/cairn.control/xa.commit xid:x`, `
	SUBSCRIBE id:d destination:/topic/a.* durable:true auto-delete:false ack:dups-ok
	SUBSCRIBE id:e destination:/topic/a.> activemq.subscriptionName:e activemq.noLocal:true
	SUBSCRIBE id:v destination:/queue/Consumer.A.VirtualTopic.t activemq.exclusive:true
	SUBSCRIBE id:t destination:/temp-topic/t
	SEND destination:/topic/a.b reply-to:/temp-topic/t transformation:jms-map-json | {}
	SEND destination:/topic/VirtualTopic.t expires:1 correlation-id:a\cb | one
	SEND destination:/exchange/amq.topic/a.c x-deliver-at:1 timestamp:5 | two
	UNSUBSCRIBE id:d destination:/topic/a.* durable:true auto-delete:false`,
}

// amqpFrames builds what an AMQP client sends.
type amqpFrames []byte

func (f amqpFrames) on(channel uint16, methods ...wire.Method) amqpFrames {
	for _, m := range methods {
		f = wire.AppendMethod(f, channel, m)
	}
	return f
}

func (f amqpFrames) do(methods ...wire.Method) amqpFrames { return f.on(1, methods...) }

func (f amqpFrames) publish(exchange, key string, headers props.Table, body string) amqpFrames {
	v := props.View{
		Flags:   props.HasDeliveryMode | props.HasHeaders | props.HasPriority | props.HasExpiration,
		Headers: headers, DeliveryMode: 2, Priority: 1, Expiration: []byte("9000000"),
	}
	f = f.do(&wire.BasicPublish{Exchange: exchange, RoutingKey: key, Mandatory: true})
	return wire.AppendContent(f, 1, v.AppendTo(nil), []byte(body), frameMax)
}

// amqpLogin logs in as guest and opens channel 1.
func amqpLogin() amqpFrames { return amqpLoginTo("/", frameMax) }

func amqpLoginTo(vhost string, frameMax uint32) amqpFrames {
	return amqpFrames(wire.ProtocolHeader).on(0,
		&wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest", Locale: "en_US"},
		&wire.ConnectionTuneOk{FrameMax: frameMax},
		&wire.ConnectionOpen{VirtualHost: vhost},
	).do(&wire.ChannelOpen{})
}

// amqpScripts are sessions that the fuzzer starts from.
func amqpScripts() [][]byte {
	var (
		none  props.Table
		start amqpFrames
	)
	one, text := props.Int64(1), props.String
	return [][]byte{
		start.do(
			&wire.ConfirmSelect{}, &wire.BasicQos{PrefetchCount: 2},
			&wire.QueueDeclare{Queue: "q", Durable: true, Arguments: none.Append("x-delivery-limit", one).
				Append("x-error-queue", text("e")).Append("x-max-priority", one).Append("x-redelivery-delay", one)},
			&wire.BasicConsume{Queue: "q", ConsumerTag: "c", Arguments: none.Append("x-jms-headers", props.Bool(true))}).
			publish("", "q", none.Append("x-dedup-id", text("d")).Append("JMSXGroupID", text("g")), "one").
			publish("", "q", none.Append("x-delay", one), "two").
			publish("cairn.control", "fail", none.Append("delivery-tag", one), "").
			do(&wire.BasicRecover{Requeue: true}, &wire.BasicNack{Multiple: true, Requeue: true}, &wire.BasicCancel{ConsumerTag: "c"},
				&wire.BasicGet{Queue: "e"}, &wire.QueuePurge{Queue: "q"}, &wire.QueueDelete{Queue: "e"}, &wire.ChannelClose{}).
			on(0, &wire.ConnectionClose{}),
		start.do(&wire.QueueDeclare{Queue: "q", Durable: true}).publish("", "q", none, "one").
			do(&wire.TxSelect{}, &wire.BasicConsume{Queue: "q", Arguments: none.Append("x-ack-mode", text("transacted"))},
				&wire.BasicAck{DeliveryTag: 1}, &wire.TxRollback{}, &wire.BasicReject{DeliveryTag: 2}).
			publish("", "q", none, "two").
			publish("cairn.control", "xa.prepare", none.Append("xid", text("x")), "").do(&wire.TxCommit{}).
			publish("cairn.control", "xa.commit", none.Append("xid", text("x")), ""),
		start.do(
			&wire.ExchangeDeclare{Exchange: "x", Type: "topic", Durable: true, Arguments: none.Append("alternate-exchange", text("amq.fanout"))},
			&wire.QueueDeclare{Queue: "q", Durable: true, Arguments: none.Append("x-max-length", one).
				Append("x-message-ttl", props.Int64(9)).Append("x-dead-letter-exchange", text("amq.fanout"))},
			&wire.QueueDeclare{Exclusive: true, AutoDelete: true}, &wire.QueueBind{Exchange: "amq.fanout"},
			&wire.BasicConsume{NoAck: true}, &wire.BasicConsume{Queue: "amq.rabbitmq.reply-to", NoAck: true},
			&wire.ExchangeBind{Source: "x", Destination: "amq.match", RoutingKey: "a.#"},
			&wire.QueueBind{Queue: "q", Exchange: "amq.match", Arguments: none.Append("x-selector", text("n > 0"))}).
			publish("x", "a.b", none.Append("n", one).Append("t", props.Nested(none.Append("k", one))), "one").
			publish("x", "a", none.Append("n", one), "two").publish("amq.direct", "nobody", none, "three").
			do(&wire.ChannelFlow{Active: true}, &wire.QueueUnbind{Queue: "q", Exchange: "x"}, &wire.ExchangeDelete{Exchange: "x"}),
	}
}
