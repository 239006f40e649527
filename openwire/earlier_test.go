package openwire

import (
	"fmt"
	"testing"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/openwire/wire"
)

const exceeded = "Delivery[9] exceeds redelivery policy limit"

// twoCopies gives a client that has reconnected, and has had 1, 2 and 3 from both connections.
func twoCopies(t *testing.T) (b *testBroker, c *client, earlier, fresh []*wire.MessageDispatch) {
	b = startBroker(t, core.Limits{})
	b.declare(deadLetterQueue)
	b.declare("out")
	receive := func(redeliveries int32) []*wire.MessageDispatch {
		c.consume(1, queue("q"), 9)
		return []*wire.MessageDispatch{c.receive("1", redeliveries), c.receive("2", redeliveries), c.receive("3", redeliveries)}
	}
	c = b.connect()
	c.send("q", "1", "2", "3")
	earlier = receive(0)
	c = b.reconnect(c)
	return b, c, earlier, receive(1)
}

// forward sends the messages on to "out" and acks them, and gives the commit of that.
func (c *client) forward(deliveries ...*wire.MessageDispatch) *wire.TransactionInfo {
	tx := c.begin()
	for _, d := range deliveries {
		text, _ := wire.TextContent(d.Message.Content)
		c.sendIn(tx, "out", text.String())
	}
	c.write(ack(wire.AckConsumed, tx, deliveries...))
	return step(tx, wire.CommitOnePhase)
}

func TestGivingUpOnAnEarlierCopyDoesNotDeadLetterAMessageThatIsThenForwarded(t *testing.T) {
	for name, test := range map[string]struct {
		cause string
		count int
	}{"one": {exceeded, 1}, "a range": {exceeded, 2}, "suppressed": {suppressedDuplicate, 1}} {
		t.Run(name, func(t *testing.T) {
			b, c, earlier, fresh := twoCopies(t)
			c.ok(poison(test.cause, earlier[:test.count]...))
			c.ok(c.forward(fresh...))
			b.holds("out", "1 ready 0", "2 ready 0", "3 ready 0")
			b.holds(deadLetterQueue)
			b.holds("q")
		})
	}
}

func TestRetriesOfAnEarlierCopyUseUpNoDelivery(t *testing.T) {
	b, c, earlier, _ := twoCopies(t)
	c.ok(ack(wire.AckRedelivered, none, earlier...))
	b.reconnect(c)
	b.holds("q", "1 ready 0", "2 ready 0", "3 ready 0")
}

func TestGivingUpOnAnEarlierCopyBringsBackWhatTheClientNoLongerHas(t *testing.T) {
	for name, keepFromApplication := range map[string]func(*wire.MessageDispatch) *wire.MessageAck{
		"carried over": func(d *wire.MessageDispatch) *wire.MessageAck {
			return &wire.MessageAck{Kind: wire.AckDelivered, Consumer: d.Consumer, Last: d.Message.ID, Count: 1}
		},
		"suppressed": func(d *wire.MessageDispatch) *wire.MessageAck { return poison(suppressedDuplicate, d) },
	} {
		t.Run(name, func(t *testing.T) {
			b, c, earlier, fresh := twoCopies(t)
			c.ok(keepFromApplication(fresh[0]))
			c.ok(poison(exceeded, earlier[0], fresh[1]))
			b.holds(deadLetterQueue)
			first, second := c.receive("1", 1), c.receive("2", 1)
			c.nothingMore()

			c.ok(c.forward(fresh[2]))
			c.ok(poison(exceeded, first))
			c.ok(c.forward(second))
			b.holds(deadLetterQueue, "1 ready 0")
			b.holds("q")
		})
	}
}

func TestACommitFailsIfAnEarlierCopyHasSettledOneOfItsMessages(t *testing.T) {
	for name, taken := range map[string]int{"its first": 0, "one between its ends": 1, "its last": 2} {
		t.Run(name, func(t *testing.T) {
			b, c, earlier, fresh := twoCopies(t)
			c.ok(c.forward(earlier[taken]))
			c.fails(c.forward(fresh...), "TransactionRolledBackException", "no longer holds")
			if command, err := c.read(); err == nil {
				t.Fatalf("the connection goes on, with %+v", command)
			}
			b.holds("out", fmt.Sprint(taken+1, " ready 0"))
		})
	}
}

func TestAfterAReconnectionAnAckMayRepeatThatOfAnUnfinishedBranch(t *testing.T) {
	b, c, _, fresh := twoCopies(t)
	for i, x := range []wire.TransactionID{xid("x"), xid("y")} {
		c.write(step(x, wire.Begin))
		c.write(ack(wire.AckConsumed, x, fresh[:1+2*i]...))
		c.ok(step(x, wire.End))
		c.ok(step(x, wire.Prepare))
	}
	c.ok(step(xid("x"), wire.CommitTwoPhase))
	c.ok(step(xid("y"), wire.CommitTwoPhase))
	b.holds("q")
}

func TestAnAckThatRepeatsARefusedOneIsRefusedToo(t *testing.T) {
	_, c, earlier, fresh := twoCopies(t)
	c.ok(c.forward(earlier[0]))
	for _, x := range []wire.TransactionID{xid("x"), xid("y")} {
		c.write(step(x, wire.Begin))
		c.write(ack(wire.AckConsumed, x, fresh...))
		c.write(step(x, wire.End))
	}
	c.fails(step(xid("y"), wire.Prepare), "XAException", "no longer holds")
}
