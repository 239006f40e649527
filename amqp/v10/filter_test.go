package v10

import (
	"slices"
	"testing"

	"github.com/cairnmq/cairn/amqp/v10/wire"
)

// filtering gives a source filters, each under a key of its own.
func filtering(a *wire.Attach, filters ...wire.Value) *wire.Attach {
	var set wire.Builder
	for i, f := range filters {
		set.Add(wire.Symbol(string(rune('a'+i))), f)
	}
	a.Source.Filter = set.Map()
	return a
}

func sql(text string) wire.Value { return wire.Described(wire.DescSQLFilter, wire.String(text)) }

func subject(text string) []byte { return (&wire.Properties{Subject: []byte(text)}).Append(nil) }

func TestFilterExpressionsSelectFromABacklogOnDisk(t *testing.T) {
	b := startBroker(t)
	c := b.connect()
	c.send(c.link(sending("q")),
		text("one", subject("order.new"), property("n", wire.Byte(1))), text("two", subject("order.paid"), property("n", wire.Ulong(2))),
		text("three", subject("refund"), property("n", wire.Double(3))), text("four", subject("order.lost"), property("n", wire.String("4"))))
	b.losePower(c)
	c = b.connect()
	orders := wire.Described(wire.DescPropertiesFilter, wire.Map(wire.Symbol("subject"), wire.String("&p:order.")))
	jms := wire.Described(wire.DescSelectorFilter, wire.String("JMSType <> 'order.new'"))
	all := filtering(receiving("/queues/q"), orders, jms, sql("n / 4 < 0.75"))
	answer := c.attach(all)
	same(t, "the filters in effect", answer.Source.Filter, all.Source.Filter)
	same(t, "SQL is offered", slices.Contains(answer.OfferedCapabilities, "AMQP_FILTEX_SQL_V1_0"), true)
	same(t, "by all three", bodies(c.drain(all.Handle)), "two")

	three := wire.Described(wire.DescApplicationPropertiesFilter, wire.Map(wire.String("n"), wire.Int(3)))
	other := filtering(receiving("q"), three, wire.Described(wire.DescNoLocalFilter, wire.List()))
	same(t, "the filters without no-local", c.attach(other).Source.Filter, wire.Map(wire.Symbol("a"), three))
	same(t, "by an application property", bodies(c.drain(other.Handle)), "three")
	same(t, "left", bodies(c.browse("q")), "one four")
	c.refused(filtering(receiving("q"), sql("n = 1 or n = 2")), wire.InvalidField)
}

func TestADurableSubscriptionIsResumedWithItsFiltersInAnyOrder(t *testing.T) {
	b := startBroker(t)
	subscribe := func(a *wire.Attach, filters ...wire.Value) *wire.Attach {
		a.Source.Durable = wire.DurableUnsettledState
		return filtering(a, filters...)
	}
	present := func(first, second string) wire.Value {
		return wire.Described(wire.DescApplicationPropertiesFilter, wire.Map(wire.String(first), wire.Null(), wire.String(second), wire.Null()))
	}
	both := section(wire.DescApplicationProperties, wire.Map(wire.String("a"), wire.Int(1), wire.String("b"), wire.Int(2)))
	c := b.connect()
	c.detach(c.link(subscribe(receiving("topic://t"), present("a", "b"), sql("p.subject > 'm'"))), false)
	c.send(c.link(sending("topic://t")), text("before", subject("z"), both), text("early", subject("a"), both))
	b.losePower(c)
	c = b.connect()
	c.send(c.link(sending("topic://t")), text("half", subject("z"), property("a", wire.Int(1))), text("after", subject("n"), both))
	same(t, "kept", bodies(c.drain(c.link(subscribe(receiving("t", "topic"), sql("p.subject > 'm'"), present("b", "a"))))), "before after")
}
