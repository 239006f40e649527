package v091

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
)

func TestAStockClientPublishesConsumesAndCommits(t *testing.T) {
	ch := startBroker(t).library()
	queue := must(ch.QueueDeclare("", false, true, true, false, nil)).Name
	check(ch.ExchangeDeclare("front", "topic", false, false, false, false, nil))
	check(ch.ExchangeBind("amq.fanout", "a.*", "front", false, nil))
	check(ch.QueueBind(queue, "", "amq.fanout", false, nil))
	deliveries := must(ch.Consume(queue, "", false, false, false, false, nil))
	check(ch.Tx())
	check(ch.Publish("front", "a.b", false, false, amqp091.Publishing{Body: []byte("rolled back")}))
	check(ch.TxRollback())
	for _, size := range []int{0, 1, inlineBody + 1, defaultFrameMax - wire.FrameOverhead, 3<<20 + 1} {
		body := make([]byte, size)
		must(rand.NewChaCha8([32]byte{}).Read(body))
		check(ch.Publish("front", "a.b", false, false, amqp091.Publishing{Body: body, DeliveryMode: 2}))
		check(ch.TxCommit())
		d := receive(t, deliveries)
		if !bytes.Equal(d.Body, body) || d.Exchange != "front" || d.RoutingKey != "a.b" {
			t.Fatalf("sent %d bytes; got %d from %s with key %s", size, len(d.Body), d.Exchange, d.RoutingKey)
		}
		check(d.Ack(false))
	}
}

func TestAnEmptyBodyHasNoBodyFrame(t *testing.T) {
	c := startBroker(t).connect()
	c.declare("q")
	c.write(message(&wire.BasicPublish{RoutingKey: "q"}, props.View{Flags: props.HasType, Type: []byte("ping")}, ""), to("q", "next"))
	c.consume(wire.BasicConsume{Queue: "q", NoAck: true})
	c.delivery("")
	c.delivery("next")
}

func TestEveryFieldTypeReachesTheConsumerByteForByte(t *testing.T) {
	const eight = "\x00\x00\x00\x00\x00\x00\x00\x09"
	headers := props.Table("\x01ss\x00\x80"+"\x01bb\xff"+"\x01BB\xc8"+"\x01uu\xff\xff"+"\x01ii\xff\xff\xff\xff"+
		"\x01II\x80\x00\x00\x00"+"\x01ll"+eight+"\x01LL"+eight+"\x01TT"+eight+"\x01dd"+eight+
		"\x01ff\x3f\x80\x00\x00"+"\x01DD\x02\x00\x00\x01\x3a"+"\x01tt\x01"+"\x01VV").
		Append("x", props.Bytes([]byte{0, 255})).
		Append("A", props.Array(props.String("a"), props.Array(props.Int8(-1)), props.Nested(table("k", props.Void()))))
	sent := props.View{Flags: props.HasHeaders | props.HasTimestamp | props.HasClusterID, Headers: headers, Timestamp: 5, ClusterID: []byte("c")}
	c := startBroker(t).connect()
	c.declare("q")
	c.write(message(&wire.BasicPublish{RoutingKey: "q"}, sent, "m"), to("q", "other"))
	c.call(&wire.BasicGet{Queue: "q"}, &wire.BasicGetOk{DeliveryTag: 1, RoutingKey: "q", MessageCount: 1})
	if got, _ := c.content(); !bytes.Equal(got.AppendTo(nil), sent.AppendTo(nil)) {
		t.Errorf("got %q, want %q", got.AppendTo(nil), sent.AppendTo(nil))
	}
}

func TestMessagesMayInterleaveAcrossChannelsAndArriveByteByByte(t *testing.T) {
	c := startBroker(t).connect()
	c.declare("q")
	c.openChannel(2)
	frames := wire.AppendHeader(encode(2, &wire.BasicPublish{RoutingKey: "q"}), 2, 4, nil)
	frames = wire.AppendFrame(frames, wire.FrameBody, 2, []byte("la"))
	frames = wire.AppendHeartbeat(append(frames, to("q", "first")...))
	for _, octet := range wire.AppendFrame(frames, wire.FrameBody, 2, []byte("st")) {
		c.write([]byte{octet})
	}
	c.consume(wire.BasicConsume{Queue: "q", NoAck: true})
	c.delivery("first")
	c.delivery("last")
}

func TestASmallFrameMaxSplitsBodiesAndKeepsAMessageWhoseHeaderCannotFit(t *testing.T) {
	b := startBroker(t)
	large := props.View{Flags: props.HasHeaders, Headers: table("k", props.String(strings.Repeat("v", 6000)))}
	long := strings.Repeat("body", 10_000)
	wide := b.connect()
	wide.declare("q")
	narrow := b.connect(func(c *rawClient) { c.tuneOk.FrameMax = 4096 })
	narrow.consume(wire.BasicConsume{Queue: "q", NoAck: true})
	wide.write(to("q", long))
	narrow.delivery(long)
	wide.write(message(&wire.BasicPublish{RoutingKey: "q"}, large, "kept"))
	narrow.wantConnectionError(wire.FrameError, "a message's properties need a frame of 6033 bytes, but frame_max is 4096")
	wide.consume(wire.BasicConsume{Queue: "q"})
	wide.delivery("kept")
}

// confirmsUpTo reads confirms, which must come in order, and gives the nacked numbers.
func (c *rawClient) confirmsUpTo(answered, last uint64) (nacked []uint64) {
	c.t.Helper()
	for answered < last {
		var tag uint64
		var multiple bool
		switch m := next[wire.Method](c, 1).(type) {
		case *wire.BasicAck:
			tag, multiple = m.DeliveryTag, m.Multiple
		case *wire.BasicNack:
			tag, nacked = m.DeliveryTag, append(nacked, m.DeliveryTag)
		default:
			c.t.Fatalf("got %s %+v, want a confirm", m.ID(), m)
		}
		if tag <= answered || tag > last || !multiple && tag != answered+1 {
			c.t.Fatalf("got confirm %d (multiple: %t) after %d", tag, multiple, answered)
		}
		answered = tag
	}
	return nacked
}

func TestConfirmsCountFromSelectAndAFullQueueNacks(t *testing.T) {
	c := startBroker(t).connect()
	c.declare("q")
	limit := table("x-max-length", props.Int32(1)).Append("x-overflow", props.String("reject-publish"))
	c.call(&wire.QueueDeclare{Queue: "one", Arguments: limit}, &wire.QueueDeclareOk{Queue: "one"})
	c.write(to("one", "fills it"), to("one", "dropped without a word"))
	c.call(&wire.ConfirmSelect{}, &wire.ConfirmSelectOk{})
	c.write(to("q", "1"), to("q", "2"), to("one", "3"), to("q", "4"), to("nowhere", "5"))
	if nacked := c.confirmsUpTo(0, 5); len(nacked) != 1 || nacked[0] != 3 {
		t.Errorf("nacked %v, want only 3", nacked)
	}
	c.wantReady("q", 3)
}

func TestPublishesInOneReadShareOneConfirm(t *testing.T) {
	c := startBroker(t).dialAs(loopback) // a pipe hands a write over in one piece
	c.login()
	c.openChannel(1)
	c.call(&wire.ConfirmSelect{}, &wire.ConfirmSelectOk{})
	c.write(bytes.Repeat(to("q", "m"), 20))
	c.expect(&wire.BasicAck{DeliveryTag: 20, Multiple: true})
}

func TestAcceptedPublishesAreConfirmedBeforeAnyClose(t *testing.T) {
	c := startBroker(t).connect()
	confirmed := append(encode(1, &wire.ConfirmSelect{NoWait: true}), to("q", "m")...)
	c.write(confirmed, message(&wire.BasicPublish{Exchange: "missing"}, props.View{}, "m"))
	c.expect(&wire.BasicAck{DeliveryTag: 1})
	c.wantChannelError(wire.NotFound, "no exchange")
	c.write(confirmed, encode(0, &wire.ConnectionClose{}))
	c.expect(&wire.BasicAck{DeliveryTag: 1})
	next[*wire.ConnectionCloseOk](c, 0)
}

func TestAMandatoryMessageIsReturnedBeforeItsConfirmOrCommitOk(t *testing.T) {
	b := startBroker(t)
	lost := message(&wire.BasicPublish{Exchange: "amq.direct", RoutingKey: "k", Mandatory: true}, props.View{}, "lost")
	wantReturn := func(c *rawClient, then wire.Method) {
		t.Helper()
		c.expect(&wire.BasicReturn{ReplyCode: 312, ReplyText: "NO_ROUTE", Exchange: "amq.direct", RoutingKey: "k"})
		if _, body := c.content(); body != "lost" {
			t.Errorf("returned %q", body)
		}
		c.expect(then)
	}
	c := b.connect()
	c.write(encode(1, &wire.ConfirmSelect{NoWait: true}), lost)
	wantReturn(c, &wire.BasicAck{DeliveryTag: 1})

	c = b.connect()
	c.call(&wire.TxSelect{}, &wire.TxSelectOk{})
	c.write(lost)
	c.call(&wire.BasicQos{}, &wire.BasicQosOk{}) // nothing is returned yet
	c.send(&wire.TxCommit{})
	wantReturn(c, &wire.TxCommitOk{})
}

func TestACommitIntoAFullQueueFailsWith406AndStoresNothing(t *testing.T) {
	c := startBroker(t).connect()
	limit := table("x-max-length", props.Int32(5)).Append("x-overflow", props.String("reject-publish"))
	c.call(&wire.QueueDeclare{Queue: "q", Arguments: limit}, &wire.QueueDeclareOk{Queue: "q"})
	c.call(&wire.TxSelect{}, &wire.TxSelectOk{})
	c.write(bytes.Repeat(to("q", "m"), 3))
	c.call(&wire.TxCommit{}, &wire.TxCommitOk{})
	c.write(bytes.Repeat(to("q", "m"), 6), encode(1, &wire.TxCommit{}))
	c.wantChannelError(wire.PreconditionFailed, "")
	c.wantReady("q", 3)
}

func TestAnEmptyNameMeansTheLastQueueAndLineBreaksAreDropped(t *testing.T) {
	c := startBroker(t).connect()
	c.call(&wire.QueueDeclare{Queue: "a\r\nb"}, &wire.QueueDeclareOk{Queue: "ab"})
	c.call(&wire.QueueBind{Exchange: "amq.direct"}, &wire.QueueBindOk{})
	bound := message(&wire.BasicPublish{Exchange: "amq.direct", RoutingKey: "ab"}, props.View{}, "m")
	c.write(bound, bound)
	c.call(&wire.QueuePurge{}, &wire.QueuePurgeOk{MessageCount: 2})
	c.write(bound)
	c.call(&wire.QueueUnbind{Exchange: "amq.direct"}, &wire.QueueUnbindOk{})
	c.write(bound)
	c.call(&wire.QueueDelete{}, &wire.QueueDeleteOk{MessageCount: 1})
}

func TestNoWaitMethodsAreSilentAndLegacyOnesAreAnswered(t *testing.T) {
	c := startBroker(t).connect()
	c.send(
		&wire.ExchangeDeclare{Exchange: "x", Type: "fanout", NoWait: true},
		&wire.ExchangeBind{Source: "x", Destination: "amq.direct", NoWait: true},
		&wire.ExchangeUnbind{Source: "x", Destination: "amq.direct", NoWait: true},
		&wire.QueueDeclare{Queue: "q", NoWait: true},
		&wire.QueueBind{Queue: "q", Exchange: "x", NoWait: true},
		&wire.BasicConsume{Queue: "q", ConsumerTag: "t", NoWait: true},
		&wire.BasicCancel{ConsumerTag: "t", NoWait: true},
		&wire.BasicRecoverAsync{Requeue: true},
		&wire.BasicAck{Multiple: true},
		&wire.QueuePurge{Queue: "q", NoWait: true},
		&wire.QueueDelete{Queue: "q", NoWait: true},
		&wire.ExchangeDelete{Exchange: "x", NoWait: true},
	)
	c.call(&wire.AccessRequest{Realm: "/data"}, &wire.AccessRequestOk{Ticket: 1})
	c.call(&wire.ChannelFlow{Active: true}, &wire.ChannelFlowOk{Active: true})
	c.call(&wire.BasicCancel{ConsumerTag: "unknown"}, &wire.BasicCancelOk{ConsumerTag: "unknown"})
}
