package v10

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core/props"
)

func data(b string) []byte { return section(wire.DescData, wire.Binary([]byte(b))) }

func afterHeader(d delivery) []byte { return d.message[len(d.sections().Header):] }

func TestAMessageArrivesByteForByte(t *testing.T) {
	everyType := wire.List(nil, wire.Bool(true), wire.Ubyte(1), wire.Ushort(2), wire.Value{0x70, 0, 0, 0, 3}, wire.Ulong(math.MaxUint64), wire.Byte(-1), wire.Short(-2),
		wire.Int(-3), wire.Long(-4), wire.Float(1.5), wire.Double(math.NaN()), wire.Decimal32([4]byte{1}), wire.Decimal64([8]byte{2}), wire.Decimal128([16]byte{3}),
		wire.Char('é'), wire.Timestamp(5), wire.UUID([16]byte{4}), wire.Binary(nil), wire.String("s"), wire.Symbols("a", "b"),
		wire.Map(wire.Ulong(1), wire.List()), wire.Described(99, wire.Symbol("d")))
	p := wire.Properties{MessageID: wire.UUID([16]byte{9}), UserID: []byte("guest"), To: []byte("elsewhere"), CorrelationID: wire.Binary([]byte{0}), ReplyToGroupID: []byte("g")}
	head := slices.Concat(annotations("x-any", everyType), p.Append(nil), property("all", everyType))
	footer := section(wire.DescFooter, wire.Map(wire.Symbol("x-sum"), wire.Uint(1)))
	messages := [][]byte{
		nil, footer, head, data(""), section(wire.DescValue, nil),
		slices.Concat(head, section(wire.DescValue, everyType), footer),
		slices.Concat(section(wire.DescSequence, everyType), section(wire.DescSequence, wire.List())),
		slices.Concat(head, data("a"), data(string(make([]byte, 3*inboundFrameMax)))),
		slices.Concat([]byte{0}, wire.Symbol("amqp:data:binary"), wire.Binary([]byte("named"))),
	}
	b := startBroker(t)
	c := b.connect()
	sender := c.link(sending("q"))
	header := wire.Header{Durable: true, Priority: wire.Some[uint8](7), TTL: wire.Some[uint32](1 << 30), DeliveryCount: 9}
	for _, m := range messages {
		c.send(sender, slices.Concat(header.Append(nil), section(wire.DescDeliveryAnnotations, wire.Map(wire.Symbol("x-hop"), nil)), m))
	}
	header.FirstAcquirer, header.DeliveryCount = true, 0
	for i, got := range c.browse("/queues/q") {
		same(t, "the header", got.header(), header)
		same(t, "the rest", bytes.Equal(afterHeader(got), messages[i]), true)
	}
	b.losePower(c)
	c = b.connect()
	for i, got := range c.take(c.link(receiving("q")), len(messages)) {
		same(t, "after a restart", bytes.Equal(afterHeader(got), messages[i]), true)
	}
}

func TestADeadLetterKeepsItsBareMessageAndGainsAnnotations(t *testing.T) {
	b := startBroker(t)
	b.declare("q", setting("x-error-queue", props.String("errors")))
	c := b.connect()
	p := wire.Properties{MessageID: wire.Ulong(1), AbsoluteExpiryTime: wire.Some(time.Now().Add(time.Hour).UnixMilli())}
	bare := slices.Concat(p.Append(nil), property("n", wire.Value{0x71, 0, 0, 0, 1}), data("a"))
	c.send(c.link(sending("q")), slices.Concat((&wire.Header{TTL: wire.Some[uint32](60_000)}).Append(nil), annotations("x-own", wire.Char('c')), bare))
	c.settle(wire.State{Kind: wire.Rejected}, c.take(c.link(receiving("q")), 1)...)

	receiver := c.link(receiving("errors"))
	dead := c.take(receiver, 1)[0]
	same(t, "the bare message", bytes.HasSuffix(dead.message, bare), true)
	same(t, "ttl", dead.header().TTL.Set, false)
	death := slices.Collect(dead.annotation("x-opt-deaths").Items())[0]
	same(t, "annotations", []wire.Value{dead.annotation("x-own"), dead.annotation("x-first-death-queue"), death.Get("reason"), death.Get("count"), death.Get("ttl"), death.Get("routing-keys")},
		[]wire.Value{wire.Char('c'), wire.String("q"), wire.Symbol("rejected"), wire.Ulong(1), wire.Uint(60_000), wire.Strings("q")})

	c.detach(receiver, true)
	forJMS := c.take(c.link(consumer("errors", "queue")), 1)[0]
	same(t, "the properties for JMS, which would discard it as expired", forJMS.properties(), wire.Properties{MessageID: p.MessageID})
	same(t, "its body", forJMS.body(), "a")
}

func TestTheAnnotationsOfModifiedShowOnRedeliveriesAndStayOnADeadLetter(t *testing.T) {
	b := startBroker(t)
	b.declare("q", setting("x-error-queue", props.String("errors")))
	c := b.connect()
	c.fill("q", "a b")
	receiver := c.link(receiving("q"))
	modified := func(undeliverable bool, name string, value wire.Value) wire.State {
		return wire.State{Kind: wire.Modified, UndeliverableHere: undeliverable, Annotations: wire.Map(wire.Symbol(name), value)}
	}
	c.settle(modified(false, "x-opt-tries", wire.Int(1)), c.take(receiver, 1)...)
	got := c.take(receiver, 1)[0]
	same(t, "redelivered in its place", []any{got.body(), got.annotation("x-opt-tries")}, []any{"a", wire.Int(1)})
	c.settle(modified(true, "x-opt-why", wire.String("bad")), got)
	c.settle(modified(false, "reserved", nil), c.take(receiver, 1)...)
	hasCondition(t, await[*wire.End](c).Error, wire.InvalidField)
	b.losePower(c)
	got = b.connect().browse("errors")[0]
	same(t, "the dead letter", []wire.Value{got.annotation("x-opt-tries"), got.annotation("x-opt-why")}, []wire.Value{wire.Int(1), wire.String("bad")})
}

func TestAMessageExpiresByItsTTLOrItsAbsoluteExpiryTime(t *testing.T) {
	b := startBroker(t)
	b.declare("q", setting("x-error-queue", props.String("expired")))
	c := b.connect()
	c.send(c.link(sending("q")), text("stays"), append((&wire.Header{TTL: wire.Some[uint32](1)}).Append(nil), data("gone")...),
		text("gone", (&wire.Properties{AbsoluteExpiryTime: wire.Some[int64](1)}).Append(nil)))
	same(t, "expired", bodies(c.take(c.link(receiving("expired")), 2)), "gone gone")
	same(t, "left", bodies(c.browse("q")), "stays")
}

func TestAnnotationsThatActOnceAreRenamed(t *testing.T) {
	c := startBroker(t).connect()
	sender, receiver := c.link(sending("q")), c.link(receiving("q"))
	once := text("once", annotations("x-dedup-id", wire.String("d")))
	c.send(sender, once, once)
	got := c.drain(receiver)
	same(t, "delivered", bodies(got), "once")
	same(t, "the message", afterHeader(got[0]), text("once", annotations("x-original-dedup-id", wire.String("d")))[len(durable):])

	c.send(sender, text("late", annotations("x-opt-delivery-delay", wire.Long(1))))
	same(t, "the annotations", []byte(c.take(receiver, 1)[0].sections().MessageAnnotations), annotations("x-original-delay", wire.Long(1)))
}

func TestAMessageWithADuplicateIDAmongItsPropertiesCanBeSentAgain(t *testing.T) {
	c := startBroker(t).connect()
	sender, receiver := c.link(sending("q")), c.link(receiving("q"))
	with := func(first string, value wire.Value, second string, other wire.Value) []byte {
		return text("a", to("q"), section(wire.DescApplicationProperties, wire.Map(wire.String(first), value, wire.String(second), other)))
	}
	sent := with("_AMQ_DUPL_ID", wire.Symbol("d"), "kept", wire.Char('k'))
	c.send(sender, sent, sent)
	got := c.drain(receiver)
	same(t, "delivered", bodies(got), "a")
	same(t, "the message", afterHeader(got[0]), with("kept", wire.Char('k'), "x-original-dedup-id", wire.Symbol("d"))[len(durable):])
	c.send(sender, got[0].message)
	same(t, "delivered again", bodies(c.drain(receiver)), "a")
}

func TestAMessageReachesAMQP091WithItsFieldsAndTypes(t *testing.T) {
	b := startBroker(t)
	c, ch := b.connect(), b.library()
	p := wire.Properties{
		MessageID: wire.UUID([16]byte{15: 1}), CorrelationID: wire.Ulong(7), Subject: []byte("order"), ReplyTo: []byte("/queues/a%20b"),
		ContentType: []byte("text/plain"), CreationTime: wire.Some[int64](5999), GroupID: []byte("g"),
	}
	c.send(c.link(sending("q")), slices.Concat(
		(&wire.Header{Durable: true, Priority: wire.Some[uint8](2), TTL: wire.Some[uint32](60_000)}).Append(nil),
		annotations("x-list", wire.List(wire.Short(1))), p.Append(nil),
		section(wire.DescApplicationProperties, wire.Map(wire.String("u"), wire.Ubyte(1), wire.String("big"), wire.Ulong(math.MaxUint64), wire.String("c"), wire.Char('é'))),
		data("a"), data("b"), section(wire.DescFooter, wire.Map())))
	got, _, _ := ch.Get("q", true)
	got.Acknowledger, got.Timestamp = nil, got.Timestamp.UTC()
	same(t, "the delivery", got, amqp091.Delivery{
		Headers:   amqp091.Table{"x-list": []any{int16(1)}, "u": uint8(1), "big": "18446744073709551615", "c": "é", "JMSXGroupID": "g"},
		MessageId: "urn:uuid:00000000-0000-0000-0000-000000000001", CorrelationId: "7", Type: "order", ReplyTo: "a b", ContentType: "text/plain", AppId: "g",
		DeliveryMode: 2, Priority: 2, Expiration: "60000", Timestamp: time.Unix(5, 0).UTC(), DeliveryTag: 1, RoutingKey: "q", Body: []byte("ab"),
	})
}

func TestEachKindOfBodyCrossesToAMQP091AndBack(t *testing.T) {
	b := startBroker(t)
	c, ch := b.connect(), b.library()
	sender, receiver := c.link(sending("q")), c.link(consumer("back", "queue"))
	number := section(wire.DescValue, wire.Long(5))
	for _, want := range []struct {
		sent   []byte
		kind   any
		body   string
		number int8
	}{
		{section(wire.DescValue, wire.String("é")), "text", "é", 5},
		{data("\xff"), nil, "\xff", 3},
		{section(wire.DescValue, wire.Map(wire.String("a"), wire.Int(1))), "map", `{"a":1}`, 2},
		{section(wire.DescSequence, wire.List(wire.Bool(true), wire.Double(2), nil)), "stream", `[true,2.0,null]`, 4},
		{append(annotations("x-opt-jms-msg-type", wire.Byte(1)), data("\xac\xed")...), "object", "\xac\xed", 1},
		{number, nil, string(number), 0},
	} {
		c.send(sender, want.sent)
		got, _, _ := ch.Get("q", true)
		same(t, "kind and body", []any{got.Headers["x-jms-body"], string(got.Body)}, []any{want.kind, want.body})
		check(ch.Publish("", "back", false, false, amqp091.Publishing{Headers: got.Headers, Type: got.Type, Body: got.Body}))
		back := c.take(receiver, 1)[0]
		n, _ := back.annotation("x-opt-jms-msg-type").Int()
		if !bytes.HasSuffix(want.sent, back.sections().Body) || int8(n) != want.number {
			t.Errorf("%x came back as %x, of kind %d", want.sent, back.sections().Body, n)
		}
	}
}

func TestAMessageOfAMQP091SuitsEachFamilyOfClients(t *testing.T) {
	b := startBroker(t)
	b.declare("q", nil)
	c, ch := b.connect(), b.library()
	for range 2 {
		check(ch.Publish("", "q", false, false, amqp091.Publishing{
			Headers:       amqp091.Table{"n": int16(1), "nested": amqp091.Table{"a": true}, "x-own": "o", "bad": "\xff", "JMSXGroupSeq": int32(2)},
			CorrelationId: "urn:uuid:00000000-0000-0000-0000-000000000001", Type: "order", ReplyTo: "/topic/t", ContentType: "application/json",
			DeliveryMode: 2, Priority: 3, Expiration: "60000", Timestamp: time.Unix(5, 0), Body: []byte("{}"),
		}))
	}
	want := wire.Properties{
		CorrelationID: wire.UUID([16]byte{15: 1}), Subject: []byte("order"), ReplyTo: []byte("/exchanges/amq.topic/t"), ContentType: []byte("application/json"),
		CreationTime: wire.Some[int64](5000), GroupSequence: wire.Some[uint32](2),
	}
	got := c.take(c.link(receiving("/queues/q")), 1)[0]
	properties := got.sections().ApplicationProperties.Content()
	same(t, "the header", got.header(), wire.Header{Durable: true, Priority: wire.Some[uint8](3), TTL: wire.Some[uint32](60_000), FirstAcquirer: true})
	same(t, "the properties", got.properties(), want)
	same(t, "the rest", []wire.Value{properties.Get("n"), properties.Get("nested"), properties.Get("bad"), got.annotation("x-own"), got.annotation("x-routing-key"), got.sections().Body},
		[]wire.Value{wire.Short(1), wire.String(`{"a":true}`), wire.Binary([]byte{0xff}), wire.String("o"), wire.String("q"), data("{}")})

	got = c.take(c.link(consumer("q", "queue")), 1)[0]
	p := got.properties()
	same(t, "for JMS", []any{p.MessageID.Text()[:3], string(p.To), string(p.ReplyTo), got.annotation("x-opt-jms-reply-to"), p.AbsoluteExpiryTime.Set, got.sections().Body},
		[]any{"ID:", "q", "t", wire.Byte(1), true, section(wire.DescValue, wire.String("{}"))})
}

func TestTheAnnotationsOfModifiedStayOffAnotherMessageWithTheSameID(t *testing.T) {
	c := startBroker(t).connect()
	id := (&wire.Properties{MessageID: wire.String("ID:same")}).Append(nil)
	c.send(c.link(sending("q")), text("a", id), text("b", id))
	receiver := c.link(receiving("q"))
	got := c.take(receiver, 2)
	c.settle(wire.State{Kind: wire.Modified, Annotations: wire.Map(wire.Symbol("x-why"), wire.Int(1))}, got[0])
	c.settle(released, got[1])
	got = c.take(receiver, 2)
	same(t, "the annotations", []wire.Value{got[0].annotation("x-why"), got[1].annotation("x-why")}, []wire.Value{wire.Int(1), nil})
}
