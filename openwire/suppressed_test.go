package openwire

import (
	"testing"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/openwire/wire"
)

func TestASuppressedDeliveryIsUndeliverableOnlyIfNoTransactionHasIt(t *testing.T) {
	// The old connection has delivered 1. The new one delivers it again, and then 2.
	type deliveries struct{ old, second *wire.MessageDispatch }
	commit := func(c *client, received ...*wire.MessageDispatch) {
		tx := c.begin()
		c.write(ack(wire.AckConsumed, tx, received...))
		c.ok(step(tx, wire.CommitOnePhase))
	}
	for name, test := range map[string]struct {
		then       func(*client, deliveries)
		left, dead []string
	}{
		"a transaction has it":        {func(c *client, d deliveries) { commit(c, d.old) }, []string{"2 ready 0"}, nil},
		"a transaction has it and 2":  {func(c *client, d deliveries) { commit(c, d.old, d.second) }, nil, nil},
		"a transaction has only 2":    {func(c *client, d deliveries) { commit(c, d.second) }, nil, []string{"1 ready 0"}},
		"an ack without transaction":  {func(c *client, d deliveries) { c.ok(ack(wire.AckConsumed, none, d.second)) }, nil, []string{"1 ready 0"}},
		"closed without transactions": {func(*client, deliveries) {}, []string{"2 ready 0"}, []string{"1 ready 0"}},
		"closed in a transaction":     {func(c *client, _ deliveries) { c.begin() }, []string{"1 ready 1", "2 ready 0"}, nil},
		"another consumer may have it": {func(c *client, d deliveries) {
			c.consume(2, queue("q"), 0)
			commit(c, d.second)
			c.receive("1", 1)
		}, []string{"1 ready 0"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t, core.Limits{})
			b.declare(deadLetterQueue)
			old := b.connect()
			old.send("q", "1", "2")
			old.consume(1, queue("q"), 1)
			first := old.receive("1", 0)

			c := b.reconnect(old)
			c.consume(1, queue("q"), 1)
			c.ok(poison(suppressedDuplicate+" on connection", c.receive("1", 1)))
			test.then(c, deliveries{first, c.receive("2", 0)})
			c.closeConsumer(1, wire.NoneDelivered)
			b.holds("q", test.left...)
			b.holds(deadLetterQueue, test.dead...)
		})
	}
}
