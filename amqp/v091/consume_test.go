package v091

import (
	"strings"
	"testing"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
)

// fill declares a queue that holds the bodies.
func (c *rawClient) fill(queue string, bodies ...string) {
	c.t.Helper()
	c.declare(queue)
	for _, body := range bodies {
		c.write(to(queue, body))
	}
	c.wantReady(queue, uint32(len(bodies)))
}

func (c *rawClient) qos(n uint16, global bool) {
	c.t.Helper()
	c.call(&wire.BasicQos{PrefetchCount: n, Global: global}, &wire.BasicQosOk{})
}

func TestPrefetchAppliesToEachLaterConsumer(t *testing.T) {
	c := startBroker(t).connect()
	c.fill("q", "1", "2", "3", "4", "5")
	c.qos(1, false)
	c.consume(wire.BasicConsume{Queue: "q", ConsumerTag: "a"})
	c.delivery("1")
	c.qos(2, false)
	c.wantReady("q", 4) // the running consumer keeps its limit
	c.consume(wire.BasicConsume{Queue: "q", ConsumerTag: "b"})
	c.delivery("2")
	c.delivery("3")
	c.wantReady("q", 2)
	c.send(&wire.BasicAck{DeliveryTag: 1})
	if d := c.delivery("4"); d.ConsumerTag != "a" || d.DeliveryTag != 4 {
		t.Errorf("got %+v", d)
	}
	c.wantReady("q", 1)
}

func TestPyAMQPChangesThePrefetchOfRunningConsumers(t *testing.T) {
	c := startBroker(t).connect(func(c *rawClient) { c.startOk.ClientProperties = table("product", props.String("py-amqp")) })
	c.fill("q", "1", "2", "3")
	c.qos(1, false)
	c.consume(wire.BasicConsume{Queue: "q"})
	c.delivery("1")
	c.send(&wire.BasicQos{PrefetchCount: 2})
	c.deliveryBeside(wire.IDBasicQosOk, "2")
	c.wantReady("q", 1)
}

// deliveryBeside requires a delivery and a reply, in either order.
func (c *rawClient) deliveryBeside(reply wire.MethodID, want string) (d *wire.BasicDeliver) {
	c.t.Helper()
	replied, body := false, ""
	for range 2 {
		switch m := next[wire.Method](c, 1).(type) {
		case *wire.BasicDeliver:
			d = m
			_, body = c.content()
		default:
			replied = m.ID() == reply
		}
	}
	if !replied || body != want {
		c.t.Fatalf("got %s: %t, and the body %q; want %q", reply, replied, body, want)
	}
	return d
}

func TestGlobalPrefetchIsSharedUntilAPerConsumerOneLiftsIt(t *testing.T) {
	c := startBroker(t).connect()
	c.fill("a", "a1")
	c.fill("b", "b1", "b2", "b3")
	c.qos(2, true)
	c.consume(wire.BasicConsume{Queue: "a"})
	c.delivery("a1")
	c.consume(wire.BasicConsume{Queue: "b"})
	c.delivery("b1")
	c.wantReady("b", 2)
	c.send(&wire.BasicAck{DeliveryTag: 1})
	c.delivery("b2")
	c.wantReady("b", 1)
	c.send(&wire.BasicQos{PrefetchCount: 1})
	c.deliveryBeside(wire.IDBasicQosOk, "b3")
}

func TestRejectNackAndRecoverRedeliver(t *testing.T) {
	c := startBroker(t).connect()
	c.fill("q", "m")
	c.consume(wire.BasicConsume{Queue: "q", ConsumerTag: "t"})
	first := c.delivery("m")
	c.send(&wire.BasicReject{DeliveryTag: 1, Requeue: true})
	second := c.delivery("m")
	c.send(&wire.BasicNack{DeliveryTag: 2, Multiple: true, Requeue: true})
	c.delivery("m")
	c.send(&wire.BasicRecover{Requeue: true})
	last := c.deliveryBeside(wire.IDBasicRecoverOk, "m")
	if first.Redelivered || !second.Redelivered || last.DeliveryTag != 4 {
		t.Errorf("got %+v, %+v and at last %+v", first, second, last)
	}
	c.send(&wire.BasicReject{DeliveryTag: 4})
	c.call(&wire.BasicGet{Queue: "q"}, &wire.BasicGetEmpty{})
}

func TestConsumerArguments(t *testing.T) {
	c := startBroker(t).connect()
	c.declare("q")
	c.consume(wire.BasicConsume{Queue: "q", ConsumerTag: "plain", Arguments: table("x-unknown", props.Void())})
	c.consume(wire.BasicConsume{Queue: "q", ConsumerTag: "selective", Arguments: table("x-priority", props.Int8(5)).
		Append("x-selector", props.String("n > 5")).Append("x-jms-headers", props.Bool(true))})
	for _, n := range []int32{7, 8, 3} {
		c.write(message(&wire.BasicPublish{RoutingKey: "q"}, props.View{Flags: props.HasHeaders, Headers: table("n", props.Int32(n))}, "m"))
		consumer := next[*wire.BasicDeliver](c, 1).ConsumerTag
		view, _ := c.content()
		hasID := strings.HasPrefix(textField(view.Headers, "JMSMessageID"), "ID:")
		if selective := n > 5; (consumer == "selective") != selective || hasID != selective {
			t.Errorf("n=%d went to %s, with JMSMessageID: %t", n, consumer, hasID)
		}
	}
}

func TestATransactedConsumerGetsARolledBackMessageAgain(t *testing.T) {
	c := startBroker(t).connect()
	c.fill("q", "m")
	c.call(&wire.TxSelect{}, &wire.TxSelectOk{})
	c.consume(wire.BasicConsume{Queue: "q", Arguments: table("x-ack-mode", props.String("transacted"))})
	c.send(&wire.BasicAck{DeliveryTag: c.delivery("m").DeliveryTag}, &wire.TxRollback{})
	if d := c.deliveryBeside(wire.IDTxRollbackOk, "m"); !d.Redelivered {
		t.Errorf("got %+v", d)
	}
}

func TestDeletingAQueueTellsTheConsumersThatAskedAndFreesTheirTags(t *testing.T) {
	b := startBroker(t)
	admin, asked := b.connect(), b.connect()
	silent := b.connect(func(c *rawClient) { c.startOk.ClientProperties = nil })
	for range 2 {
		admin.declare("q")
		asked.consume(wire.BasicConsume{Queue: "q", ConsumerTag: "t"})
		silent.consume(wire.BasicConsume{Queue: "q", ConsumerTag: "t"})
		admin.call(&wire.QueueDelete{Queue: "q"}, &wire.QueueDeleteOk{})
		asked.expect(&wire.BasicCancel{ConsumerTag: "t", NoWait: true})
	}
}

func request(queue string) []byte {
	return message(&wire.BasicPublish{RoutingKey: queue}, props.View{Flags: props.HasReplyTo, ReplyTo: []byte(directReplyTo)}, "question")
}

func TestDirectReplyTo(t *testing.T) {
	b := startBroker(t)
	caller, responder := b.connect(), b.connect()
	responder.declare("rpc")
	responder.consume(wire.BasicConsume{Queue: "rpc", NoAck: true})
	caller.call(&wire.QueueDeclare{Queue: directReplyTo}, &wire.QueueDeclareOk{Queue: directReplyTo, ConsumerCount: 1})
	caller.consume(wire.BasicConsume{Queue: directReplyTo, ConsumerTag: "replies", NoAck: true})
	caller.write(request("rpc"))

	next[*wire.BasicDeliver](responder, 1)
	view, _ := responder.content()
	address := string(view.ReplyTo)
	if !strings.HasPrefix(address, directReplyTo+".") {
		t.Fatalf("reply-to is %q", address)
	}
	answer := message(&wire.BasicPublish{RoutingKey: address, Mandatory: true}, props.View{}, "answer")
	responder.write(answer)
	responder.call(&wire.QueueDeclare{Queue: address, Passive: true}, &wire.QueueDeclareOk{Queue: address, ConsumerCount: 1})
	if d := caller.delivery("answer"); d.ConsumerTag != "replies" {
		t.Errorf("got %+v", d)
	}

	caller.call(&wire.BasicCancel{ConsumerTag: "replies"}, &wire.BasicCancelOk{ConsumerTag: "replies"})
	responder.write(answer, encode(1, &wire.QueueDeclare{Queue: address, Passive: true})) // a late answer is not returned
	responder.wantChannelError(wire.NotFound, "no queue")
	caller.write(request("rpc"))
	caller.wantChannelError(wire.PreconditionFailed, "fast reply consumer does not exist")
}

func TestTheCancelNoticeForAQueueThatTheChannelDeletesFollowsDeleteOk(t *testing.T) {
	c := startBroker(t).connect()
	for range 20 {
		c.declare("q")
		c.consume(wire.BasicConsume{Queue: "q", ConsumerTag: "k"})
		c.send(&wire.QueueDelete{Queue: "q"})
		c.expect(&wire.QueueDeleteOk{}, &wire.BasicCancel{ConsumerTag: "k", NoWait: true})
	}
	c.declare("q") // no second notice comes before its answer
}
