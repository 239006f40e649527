package v10

import (
	"slices"
	"testing"
	"time"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

const streamAddress = "/queues/s"

func startWithStream(t *testing.T, words string) (*testBroker, *client) {
	b := startBroker(t)
	b.declare("s", setting("x-queue-type", props.String("stream")))
	c := b.connect()
	c.fill(streamAddress, words)
	return b, c
}

func describedAs(name string, value wire.Value) wire.Value {
	return slices.Concat(wire.Value{0}, wire.Symbol(name), value)
}

func from(start wire.Value) wire.Value { return describedAs("rabbitmq:stream-offset-spec", start) }

var fromFirst = from(wire.String("first"))

func namedReader(name string) *wire.Attach {
	a := filtering(receiving(streamAddress), fromFirst)
	a.Properties = wire.Map(wire.Symbol(core.StreamConsumer), wire.String(name))
	return a
}

func TestAStreamsOffsetIsKnownByItsDescriptorOrItsKey(t *testing.T) {
	_, c := startWithStream(t, "a b c")
	for _, filters := range []wire.Value{
		wire.Map(wire.Symbol("any"), from(wire.Ulong(1))),
		wire.Map(wire.Symbol("any"), describedAs("x-stream-offset", wire.Long(1))),
		wire.Map(wire.Symbol("x-stream-offset"), wire.Described(0, wire.Ubyte(1))),
		wire.Map(wire.Symbol("x-stream-offset"), wire.Int(1)),
		wire.Map(wire.Symbol("rabbitmq:stream-offset-spec"), wire.Int(1)),
	} {
		a := receiving(streamAddress)
		a.Source.Filter = filters
		same(t, "the filters in effect", c.attach(a).Source.Filter, filters)
		got := c.drain(a.Handle)
		same(t, "read", bodies(got), "b c")
		same(t, "the offset", got[1].annotation(core.StreamOffset), wire.Long(2))
	}
}

func TestATimestampFindsItsMillisecond(t *testing.T) {
	_, c := startWithStream(t, "before")
	between := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	time.Sleep(time.Until(between))
	c.fill(streamAddress, "after")
	same(t, "read", bodies(c.drain(c.link(filtering(receiving(streamAddress), from(wire.Timestamp(between.UnixMilli())))))), "after")
}

func TestStreamOptionsThatCannotBeApplied(t *testing.T) {
	_, c := startWithStream(t, "a")
	for _, f := range []wire.Value{
		from(wire.String("soon")), from(wire.List(wire.List())), describedAs("rabbitmq:stream-filter", wire.List(wire.Int(1))),
		describedAs("rabbitmq:stream-match-unfiltered", wire.Int(1)), describedAs(core.StreamConsumer, wire.String("")),
	} {
		c.refused(filtering(receiving(streamAddress), f), wire.InvalidField)
	}
	c.refused(namedReader(""), wire.InvalidField)
	c.refused(filtering(receiving("a queue"), fromFirst), wire.InvalidField)
	c.refused(filtering(receiving("topic://t"), fromFirst), wire.InvalidField)
}

func TestADrainOfAStreamOnDiskEndsAtItsTail(t *testing.T) {
	b, c := startWithStream(t, "")
	sender := c.link(sending(streamAddress))
	for n := range int32(300) {
		c.send(sender, text("m", property("n", wire.Int(n))))
	}
	b.losePower(c)
	c = b.connect()
	same(t, "the last", len(c.drain(c.link(filtering(receiving(streamAddress), fromFirst, sql("n = 299"))))), 1)
	all := c.link(filtering(receiving(streamAddress), fromFirst))
	same(t, "all", len(c.drain(all)), 300)
	same(t, "at the tail", len(c.drain(all)), 0)
	c.fill(streamAddress, "new")
	same(t, "after it", bodies(c.drain(all)), "new")
	same(t, "browsed", len(c.browse(streamAddress)), 301)
}

func TestANamedReadersPositionCommitsWithItsSends(t *testing.T) {
	b, c := startWithStream(t, "a b c")
	work := func(reader uint32, fail bool) string {
		coordinator := c.coordinator()
		txn, got := c.declare(coordinator), c.take(reader, 1)
		c.offer(c.link(sending("out")), text(bodies(got)), txn)
		c.settle(in(txn, accepted), got...)
		same(t, "the discharge", c.offer(coordinator, discharge(txn, fail), nil).Kind, wire.Accepted)
		return bodies(got)
	}
	reader := c.link(namedReader("worker"))
	same(t, "rolled back, committed and rolled back", []string{work(reader, true), work(reader, false), work(reader, true)}, []string{"a", "a", "b"})
	b.losePower(c)
	c = b.connect()
	reader = c.link(filtering(receiving(streamAddress), fromFirst, describedAs(core.StreamConsumer, wire.String("worker"))))
	same(t, "resumed", []string{work(reader, false), work(reader, false)}, []string{"b", "c"})
	same(t, "sent", bodies(c.browse("out")), "a b c")
}

func TestOnlyARollbackRedeliversToAReaderWithoutAName(t *testing.T) {
	_, c := startWithStream(t, "a b c")
	reader, coordinator := c.link(filtering(receiving(streamAddress), fromFirst)), c.coordinator()
	c.settle(failed, c.take(reader, 1)...)
	txn := c.declare(coordinator)
	c.settle(in(txn, accepted), c.take(reader, 1)...)
	c.offer(c.link(sending(streamAddress)), text("dropped"), txn)
	c.offer(coordinator, discharge(txn, true), nil)
	same(t, "after the rollback", bodies(c.drain(reader)), "b c")
}
