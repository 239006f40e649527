package v10

import (
	"slices"
	"strconv"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/amqp/v10/wire"
)

// administrator has the two links to the management node.
type administrator struct {
	*client
	requests, responses uint32
}

func (b *testBroker) manage() administrator { return b.connect().manage() }

func (c *client) manage() administrator {
	requests, responses := presettled(sending("/management")), presettled(receiving("/management"))
	responses.Name = requests.Name
	return administrator{c, c.link(requests), c.link(responses)}
}

// expect gives the answer's body. The credit for it comes after the request.
func (a administrator) expect(verb, path string, body wire.Value, status int) wire.Value {
	a.t.Helper()
	request := wire.Properties{MessageID: wire.Ulong(7), Subject: []byte(verb), To: []byte(path), ReplyTo: []byte("$me")}
	a.writeRaw(a.transfer(a.requests, wire.AppendSection(request.Append(nil), wire.DescValue, body), nil))
	answer := a.take(a.responses, 1)[0]
	same(a.t, verb+" "+path+" "+answer.body(), string(answer.properties().Subject), strconv.Itoa(status))
	same(a.t, "correlation-id", answer.properties().CorrelationID, request.MessageID)
	return wire.Value(answer.sections().Body).Content()
}

// fields makes a map whose values are strings, but for the last, which is the arguments.
func fields(arguments wire.Value, namesAndTexts ...string) wire.Value {
	var m wire.Builder
	for _, text := range namesAndTexts {
		m.Add(wire.String(text))
	}
	m.Add(wire.String("arguments"), arguments)
	return m.Map()
}

// library opens a channel with a client of AMQP 0-9-1.
func (b *testBroker) library() *amqp091.Channel {
	conn := must(amqp091.Dial("amqp://guest:guest@" + b.addr))
	b.t.Cleanup(func() { _ = conn.Close() })
	return must(conn.Channel())
}

func TestTheManagementLinkDeclaresDescribesAndDeletesQueues(t *testing.T) {
	a := startBroker(t).manage()
	const path = "/queues/a%2Fb%20c"
	quorum := wire.Map(wire.String("x-queue-type"), wire.String("quorum"))
	a.expect("GET", path, nil, 404)
	a.expect("PUT", path, fields(quorum), 201)
	a.expect("PUT", path, fields(quorum), 200)
	a.expect("PUT", path, wire.Map(wire.String("durable"), wire.Bool(false)), 409)
	a.fill(path, "a b")
	got := a.expect("GET", path, nil, 200)
	same(t, "the queue", []wire.Value{got.Get("name"), got.Get("type"), got.Get("arguments"), got.Get("message_count"), got.Get("consumer_count"), got.Get("replicas")},
		[]wire.Value{wire.String("a/b c"), wire.String("quorum"), quorum, wire.Ulong(2), wire.Uint(0), wire.Strings("cairn")})
	same(t, "deleted", a.expect("DELETE", path, nil, 200).Get("message_count"), wire.Ulong(2))
	a.expect("DELETE", path+"/messages", nil, 404)

	a.expect("PUT", "/queues/amq.q", fields(nil), 403)
	a.expect("PUT", "/queues/q", fields(nil, "colour", "red"), 400)
	a.expect("PUT", "/queues/%zz", fields(nil), 400)
	a.expect("PATCH", "/queues/q", nil, 400)
	a.expect("PUT", "/auth/tokens", wire.Binary([]byte("token")), 204)
}

func TestTheManagementLinkBindsAndUnbinds(t *testing.T) {
	a := startBroker(t).manage()
	a.expect("PUT", "/exchanges/x", fields(nil, "type", "direct"), 204)
	a.expect("PUT", "/exchanges/x", fields(nil, "type", "topic"), 409)
	a.expect("POST", "/bindings", fields(nil, "source", "x", "destination_queue", "q"), 400)
	a.expect("PUT", "/queues/q", fields(nil), 201)
	for _, arguments := range []wire.Value{nil, wire.Map(wire.String("a"), wire.Int(1))} {
		a.expect("POST", "/bindings", fields(arguments, "source", "x", "destination_queue", "q", "binding_key", "k +;"), 204)
	}
	sender, receiver := a.link(sending("/exchanges/x/k%20+;")), a.link(receiving("/queues/q"))
	a.send(sender, text("routed"))
	got := a.take(receiver, 1)[0]
	same(t, "the route", got.annotation("x-exchange").Text()+"/"+got.annotation("x-routing-key").Text(), "x/k +;")

	bindings := slices.Collect(a.expect("GET", "/bindings?src=x&dstq=q&key=k+%2B%3B", nil, 200).Items())
	same(t, "the bindings", len(bindings), 2)
	for _, b := range bindings {
		a.expect("DELETE", b.Get("location").Text(), nil, 204)
	}
	same(t, "unroutable", a.offer(sender, text("lost"), nil), released)
	a.settle(accepted, got) // its id is followed by those of answers
	same(t, "left", a.expect("DELETE", "/queues/q", nil, 200).Get("message_count"), wire.Ulong(0))
	a.detached(wire.ResourceDeleted)
	a.expect("DELETE", "/exchanges/x", nil, 204)
	rejectedWith(t, a.offer(sender, text("lost"), nil), wire.NotFound)
}

func TestRabbitMQsAddressesMustExistAndBeWellFormed(t *testing.T) {
	c := startBroker(t).connect()
	for _, a := range []*wire.Attach{sending("/queues/missing"), receiving("/queues/missing"), sending("/exchanges/missing"), sending("/amq/queue/missing")} {
		c.refused(a, wire.NotFound)
	}
	for _, a := range []*wire.Attach{sending("/queues/"), sending("/queues/a/b"), sending("/exchanges/%"), sending("/nowhere"), receiving("/exchanges/amq.topic/t"), receiving("")} {
		c.refused(a, wire.InvalidField)
	}
	same(t, "to a missing queue", c.offer(c.link(sending("")), text("a", to("/queues/missing")), nil), released)
}

func TestSTOMPsDestinationsAreAddresses(t *testing.T) {
	c := startBroker(t).connect()
	topics, keyed, temporary := c.link(receiving("/topic/a.>,/topic/b")), c.link(receiving("/exchange/amq.direct/k")), c.link(receiving("/temp-queue/t"))
	c.send(c.link(sending("/topic/a.x.y,/temp-queue/t")), text("both"))
	c.send(c.link(sending("/topic/b")), text("b"))
	c.send(c.link(sending("/exchange/amq.direct")), text("by subject", (&wire.Properties{Subject: []byte("k")}).Append(nil)))
	same(t, "received", []string{bodies(c.drain(topics)), bodies(c.drain(keyed)), bodies(c.drain(temporary))}, []string{"both b", "by subject", "both"})
	c.refused(receiving("/queue/a,/queue/b"), wire.NotImplemented)
}

func TestAConsumerWithAHigherPriorityComesFirst(t *testing.T) {
	c := startBroker(t).connect()
	high := receiving("q")
	high.Properties = wire.Map(wire.Symbol("rabbitmq:priority"), wire.Int(5))
	c.credit(c.link(receiving("q")), 2)
	c.credit(c.link(high), 2)
	c.fill("q", "a b")
	got := c.receive(2)
	same(t, "the links", []uint32{got[0].handle, got[1].handle}, []uint32{high.Handle, high.Handle})
}

func TestDirectReplyToWorksToAndFromAMQP091(t *testing.T) {
	b := startBroker(t)
	b.declare("requests", nil)
	c, ch := b.connect(), b.library()
	replies := presettled(receiving("", "rabbitmq:volatile-queue"))
	replies.Source.Dynamic = true
	replyTo := c.attach(replies).Source.Address
	c.send(c.link(sending("/queues/requests")), text("ping", (&wire.Properties{ReplyTo: []byte(replyTo)}).Append(nil)))
	request, _, _ := ch.Get("requests", true)
	check(ch.Publish("", request.ReplyTo, false, false, amqp091.Publishing{Body: []byte("pong")}))
	same(t, "the reply", bodies(c.take(replies.Handle, 1)), "pong")
	c.detach(replies.Handle, true)
	c.send(c.link(sending(replyTo)), text("to a caller that has gone"))

	answers := must(ch.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil))
	check(ch.Publish("", "requests", false, false, amqp091.Publishing{ReplyTo: "amq.rabbitmq.reply-to"}))
	replyTo = string(c.take(c.link(receiving("/queues/requests")), 1)[0].properties().ReplyTo)
	c.send(c.link(sending("")), text("pong", to(replyTo)))
	same(t, "the reply", string((<-answers).Body), "pong")
}
