package v091

import (
	"testing"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

// These tests pin corners of RabbitMQ's behaviour that conformance/differential
// found, so that they are checked without RabbitMQ.

func (c *rawClient) declareWith(queue string, args props.Table) {
	c.t.Helper()
	c.call(&wire.QueueDeclare{Queue: queue, Durable: true, Arguments: args}, &wire.QueueDeclareOk{Queue: queue})
}

// take gets a queue's next message, which must have that body.
func (c *rawClient) take(queue, want string) (*wire.BasicGetOk, props.View) {
	c.t.Helper()
	c.send(&wire.BasicGet{Queue: queue})
	m := next[*wire.BasicGetOk](c, 1)
	view, body := c.content()
	if body != want {
		c.t.Fatalf("got the body %q, want %q", body, want)
	}
	return m, view
}

func withCopies(cc, bcc string) props.View {
	headers := table("CC", props.Array(props.String(cc))).Append("BCC", props.Array(props.String(bcc)))
	return props.View{Flags: props.HasHeaders | props.HasDeliveryMode, Headers: headers, DeliveryMode: 2}
}

func deadLettersTo(exchange string) props.Table {
	return table("x-dead-letter-exchange", props.String(exchange))
}

func TestADeadLetterIsRoutedByItsCCAndBCCUntilAQueueGivesItAKey(t *testing.T) {
	c := startBroker(t, func(o *core.Options) { o.MemoryBudget = 1 }).connect() // so that the keys come from the store
	c.declareWith("first", deadLettersTo("amq.direct"))
	c.declareWith("second", deadLettersTo("amq.direct").Append("x-dead-letter-routing-key", props.String("third")))
	c.declareWith("third", deadLettersTo("amq.direct"))
	c.declare("cc")
	c.declare("bcc")
	for queue, key := range map[string]string{"second": "first", "third": "third", "cc": "c", "bcc": "b"} {
		c.call(&wire.QueueBind{Queue: queue, Exchange: "amq.direct", RoutingKey: key}, &wire.QueueBindOk{})
	}
	c.write(message(&wire.BasicPublish{RoutingKey: "first"}, withCopies("c", "b"), "m"))
	for _, queue := range []string{"first", "second", "third"} {
		m, _ := c.take(queue, "m")
		c.send(&wire.BasicReject{DeliveryTag: m.DeliveryTag})
	}
	c.wantReady("cc", 1)
	c.wantReady("bcc", 1)

	_, view := c.take("bcc", "m")
	history, _ := view.Headers.Get("x-death")
	shown := ""
	for item := range history.Items() {
		entry, _ := item.Table()
		keys, _ := entry.Get("routing-keys")
		shown += keys.String()
	}
	if _, leaked := view.Headers.Get("BCC"); leaked || shown != `["first","c"]` {
		t.Errorf("x-death shows the keys %s; BCC is there: %t", shown, leaked)
	}
}

func TestAReturnedMessageHasNoBCC(t *testing.T) {
	c := startBroker(t).connect()
	for _, inTx := range []bool{false, true} {
		if inTx {
			c.call(&wire.TxSelect{}, &wire.TxSelectOk{})
		}
		if c.write(message(&wire.BasicPublish{Mandatory: true}, withCopies("c", "b"), "m")); inTx {
			c.send(&wire.TxCommit{})
		}
		next[*wire.BasicReturn](c, 1)
		if view, _ := c.content(); string(view.Headers) != string(table("CC", props.Array(props.String("c")))) {
			t.Errorf("in a transaction: %t; the headers are %q", inTx, view.Headers)
		}
	}
}

func TestAMaxPriorityOfZeroCountsAsOne(t *testing.T) {
	c := startBroker(t).connect()
	c.declareWith("q", table("x-max-priority", props.Int32(0)))
	c.write(to("q", "plain"), message(&wire.BasicPublish{RoutingKey: "q"}, props.View{Flags: props.HasPriority, Priority: 9}, "urgent"))
	c.take("q", "urgent")
}

func TestTheDefaultExchangeIsNoAlternateExchange(t *testing.T) {
	c := startBroker(t).connect()
	c.declare("q")
	c.call(&wire.ExchangeDeclare{Exchange: "x", Type: "fanout", Arguments: table("alternate-exchange", props.String(""))}, &wire.ExchangeDeclareOk{})
	c.write(message(&wire.BasicPublish{Exchange: "x", RoutingKey: "q"}, props.View{}, "m"))
	c.wantReady("q", 0)
}

func TestAnExclusiveQueueIsRedeclaredWithEitherDurability(t *testing.T) {
	c := startBroker(t).connect()
	for _, durable := range []bool{false, true} {
		c.call(&wire.QueueDeclare{Queue: "q", Exclusive: true, Durable: durable}, &wire.QueueDeclareOk{Queue: "q"})
	}
}

func TestOnlyABindingThatExistsIsLockedWithItsQueue(t *testing.T) {
	b := startBroker(t)
	owner, other := b.connect(), b.connect()
	owner.call(&wire.QueueDeclare{Queue: "q", Exclusive: true}, &wire.QueueDeclareOk{Queue: "q"})
	bind, unbind := &wire.QueueBind{Queue: "q", Exchange: "amq.direct"}, &wire.QueueUnbind{Queue: "q", Exchange: "amq.direct"}
	other.call(unbind, &wire.QueueUnbindOk{})
	owner.call(bind, &wire.QueueBindOk{})
	for _, m := range []wire.Method{bind, unbind} {
		other.send(m)
		other.wantChannelError(wire.ResourceLocked, "cannot obtain exclusive access")
	}
}

func TestARequeueMeetsTheLengthLimitBeforeAnyConsumer(t *testing.T) {
	b := startBroker(t)
	leaving, staying := b.connect(), b.connect()
	leaving.declareWith("q", table("x-max-length", props.Int32(1)))
	leaving.consume(wire.BasicConsume{Queue: "q"})
	for _, body := range []string{"old", "new"} {
		leaving.write(to("q", body))
		leaving.delivery(body)
	}
	staying.consume(wire.BasicConsume{Queue: "q"})
	leaving.call(&wire.ChannelClose{}, &wire.ChannelCloseOk{})
	staying.delivery("new")
}

func TestAMessageArrivesBeforeItsOwnDeadLetter(t *testing.T) {
	c := startBroker(t).connect()
	c.declareWith("full", deadLettersTo("").Append("x-dead-letter-routing-key", props.String("q")).
		Append("x-max-length", props.Int32(0)).Append("x-overflow", props.String("reject-publish-dlx")))
	c.declare("q")
	c.write(message(&wire.BasicPublish{RoutingKey: "full"}, withCopies("q", "q"), "m"))
	for _, key := range []string{"full", "q"} {
		if m, _ := c.take("q", "m"); m.RoutingKey != key {
			t.Errorf("got the copy with the key %q, want %q", m.RoutingKey, key)
		}
	}
}

func TestAnAutoAckConsumerWaitsWhileTheSharedPrefetchIsUsedUp(t *testing.T) {
	c := startBroker(t).connect()
	c.fill("acked", "1")
	c.fill("auto", "2")
	c.qos(1, true)
	c.consume(wire.BasicConsume{Queue: "acked"})
	c.delivery("1")
	c.consume(wire.BasicConsume{Queue: "auto", NoAck: true})
	c.wantReady("auto", 1)
	c.send(&wire.BasicAck{DeliveryTag: 1})
	c.delivery("2")
}

func TestRefusalsHaveRabbitMQsOrderAndWords(t *testing.T) {
	c := startBroker(t).connect()
	c.declare("q")
	someoneElse := props.View{Flags: props.HasUserID, UserID: []byte("bob")}
	for _, tc := range []refusal{
		{message(&wire.BasicPublish{Exchange: "x"}, someoneElse, "m"), wire.NotFound, "no exchange 'x'"},
		{message(&wire.BasicPublish{Exchange: "amq.rabbitmq.trace"}, someoneElse, "m"), wire.AccessRefused, "cannot publish to internal"},
		{encode(1, &wire.BasicConsume{Queue: "x", Arguments: table("x-priority", props.Void())}), wire.NotFound, "no queue 'x'"},
		{encode(1, &wire.ExchangeDeclare{Exchange: "x", Type: "direct", Arguments: table("alternate-exchange", props.Int32(1))}),
			wire.PreconditionFailed, "invalid type 'signedint' for arg 'alternate-exchange' in exchange 'x' in vhost '/'"},
		{encode(1, &wire.QueueBind{Queue: "q", Exchange: "amq.headers", Arguments: table("x-match", props.Int32(1))}),
			wire.PreconditionFailed, "Invalid x-match field type signedint"},
		{encode(1, &wire.QueueDeclare{Queue: "s", Durable: true, Arguments: table("x-queue-type", props.String("river"))}),
			wire.PreconditionFailed, "invalid arg 'x-queue-type' for queue 's' in vhost '/'"},
	} {
		c.write(tc.input)
		c.wantChannelError(tc.code, tc.text)
	}
}
