//go:build differential

package differential

import (
	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
)

// anHour is a lifetime, in milliseconds, that no sequence reaches.
const anHour = 3_600_000

type argument struct {
	name  string
	value props.Value
}

var badQueueArguments = []argument{
	{"x-message-ttl", props.Int32(-1)}, {"x-message-ttl", props.String("5")}, {"x-expires", props.Int32(0)},
	{"x-max-length", props.Int32(-1)}, {"x-max-length", props.String("1")}, {"x-max-length-bytes", props.Bool(true)},
	{"x-overflow", props.String("spill")}, {"x-max-priority", props.Int32(256)}, {"x-max-priority", props.Int32(-1)},
	{"x-dead-letter-exchange", props.Int32(1)}, {"x-dead-letter-routing-key", props.String("a")},
	{"x-queue-type", props.String("heap")}, {"x-single-active-consumer", props.Int32(1)},
}

func (g *generator) integer(n int) props.Value {
	return pick(g, props.Int16(int16(n)), props.Int32(int32(n)), props.Int64(int64(n)))
}

func (g *generator) queueArguments() (args props.Table) {
	maybe := func(percent int, name string, v props.Value) bool {
		chosen := g.chance(percent)
		if chosen {
			args = args.Append(name, v)
		}
		return chosen
	}
	if g.chance(20) {
		return nil
	}
	limited := maybe(35, "x-max-length", g.integer(pick(g, 0, 1, 2, 2, 3)))
	if maybe(12, "x-max-length-bytes", g.integer(pick(g, 0, 10, 25))) || limited {
		maybe(50, "x-overflow", props.String(pick(g, "drop-head", "reject-publish", "reject-publish-dlx")))
	}
	if maybe(45, "x-dead-letter-exchange", props.String(pick(g, "", "", "amq.fanout", "x1", "x2"))) {
		maybe(60, "x-dead-letter-routing-key", props.String(pick(g, "q1", "q2", "q3", "a")))
	}
	maybe(25, "x-max-priority", g.integer(pick(g, 0, 1, 3, 5)))
	maybe(10, "x-single-active-consumer", props.Bool(g.chance(80)))
	maybe(8, "x-message-ttl", props.Int32(anHour))
	maybe(5, "x-expires", props.Int64(anHour))
	maybe(5, "x-queue-type", props.String("classic"))
	maybe(5, "x-unknown", g.integer(g.IntN(2)))
	if g.errs() {
		bad := pick(g, badQueueArguments...)
		args = args.With(bad.name, bad.value)
	}
	return args
}

func (g *generator) declareQueue() step {
	m := &wire.QueueDeclare{
		Queue: pick(g, queueNames...), Durable: g.chance(50), Exclusive: g.chance(10), AutoDelete: g.chance(15),
		NoWait: g.noWait(), Arguments: g.queueArguments(),
	}
	switch q := g.queue(m.Queue); {
	case g.chance(4):
		m.Queue, m.NoWait = "", false
		// A bad type on a queue with no name is an internal error in RabbitMQ, and 406 in Cairn.
		m.Arguments = m.Arguments.Without("x-queue-type")
	case g.errs() && g.chance(30):
		m.Queue = "amq.mine"
	case q != nil && g.errs():
		if g.chance(70) { // then only the arguments differ
			m.Durable, m.Exclusive, m.AutoDelete = q.declared.Durable, q.declared.Exclusive, q.declared.AutoDelete
		}
	case q != nil && g.chance(70):
		return step{}
	case q != nil:
		m = q.declared
	}
	return g.step(m)
}

func (g *generator) declareExchange() step {
	m := &wire.ExchangeDeclare{
		Exchange: pick(g, exchangeNames...), Type: pick(g, "direct", "fanout", "topic", "headers"),
		Durable: g.chance(50), AutoDelete: g.chance(20), Internal: g.chance(10), NoWait: g.noWait(),
	}
	if g.chance(30) {
		m.Arguments = m.Arguments.Append("alternate-exchange", props.String(pick(g, "x1", "x2", "x3", "amq.fanout", "")))
	}
	if g.errs() {
		switch g.IntN(5) {
		case 0:
			m.Exchange = pick(g, "", "amq.mine", "amq.direct")
		case 1:
			m.Type = "spiral"
		case 2:
			m.Arguments = m.Arguments.With("alternate-exchange", props.Int32(1))
		}
		return g.step(m)
	}
	for _, x := range g.exchanges {
		if x.Exchange == m.Exchange {
			m = x
		}
	}
	return g.step(m)
}

func (g *generator) inspect() step {
	if g.chance(50) {
		return g.step(&wire.ExchangeDeclare{Exchange: g.exchangeName(), Passive: true, NoWait: g.noWait()})
	}
	return g.step(&wire.QueueDeclare{Queue: g.queueName(), Passive: true, Durable: g.chance(50), Exclusive: g.chance(20)})
}

// matchable makes headers for a message or a binding.
func (g *generator) matchable() (t props.Table) {
	for _, name := range []string{"h", "i", "x-j"} {
		if g.chance(35) {
			t = t.Append(name, pick(g, props.String("v"), props.String("v"), props.Int32(1), props.Int64(1), props.Bool(true), props.Void()))
		}
	}
	return t
}

func (g *generator) bindingArguments() props.Table {
	if g.chance(60) {
		return nil
	}
	args := g.matchable()
	switch {
	case g.errs():
		return args.Append("x-match", pick(g, props.String("some"), props.Int32(1)))
	case g.chance(70):
		return args.Append("x-match", props.String(pick(g, "all", "any", "all-with-x", "any-with-x")))
	}
	return args
}

func (g *generator) bindQueue() step {
	if len(g.queues) == 0 && !g.errs() {
		return step{}
	}
	return g.step(&wire.QueueBind{
		Queue: g.queueName(), Exchange: g.exchangeName(), RoutingKey: pick(g, bindingKeys...),
		NoWait: g.noWait(), Arguments: g.bindingArguments(),
	})
}

func (g *generator) bindExchange() step {
	return g.step(&wire.ExchangeBind{
		Destination: g.exchangeName(), Source: g.exchangeName(), RoutingKey: pick(g, bindingKeys...),
		NoWait: g.noWait(), Arguments: g.bindingArguments(),
	})
}

func (g *generator) unbind() step {
	binding := pick(g, g.bindQueue, g.bindExchange)().method
	if len(g.bindings) > 0 && g.chance(75) {
		binding = pick(g, g.bindings...)
	}
	switch b := binding.(type) {
	case *wire.QueueBind:
		return g.step(&wire.QueueUnbind{Queue: b.Queue, Exchange: b.Exchange, RoutingKey: b.RoutingKey, Arguments: b.Arguments})
	case *wire.ExchangeBind:
		return g.step((*wire.ExchangeUnbind)(b))
	}
	return step{}
}

func (g *generator) remove() step {
	switch g.IntN(3) {
	case 0:
		return g.step(&wire.QueuePurge{Queue: g.queueName(), NoWait: g.noWait()})
	case 1:
		return g.step(&wire.QueueDelete{Queue: g.queueName(), IfUnused: g.chance(30), IfEmpty: g.chance(30), NoWait: g.noWait()})
	}
	return g.step(&wire.ExchangeDelete{Exchange: g.exchangeName(), IfUnused: g.chance(40), NoWait: g.noWait()})
}
