package openwire

import (
	"testing"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/openwire/wire"
)

func TestARepeatedSendIsDroppedAfterAPowerCut(t *testing.T) {
	b := startBroker(t, core.Limits{})
	c := b.connect()
	first, second := c.message(queue("q,r"), "1"), c.message(queue("q"), "2")
	c.ok(first)
	c.ok(second)
	b.losePower()
	c = b.reconnect(c)
	c.ok(first)
	c.ok(second)
	c.send("q", "3")
	b.holds("q", "1 ready 0", "2 ready 0", "3 ready 0")
	b.holds("r", "1 ready 0")
}

func TestASendThatWasRefusedIsNoRepeat(t *testing.T) {
	b := startBroker(t, core.Limits{})
	b.declare("full", "x-max-length", "0", "x-overflow", "reject-publish")
	c := b.connect()
	c.ok(&wire.ProducerInfo{Producer: c.message(queue("q"), "").Producer})
	earlier, refused, later := c.message(queue("q"), "earlier"), c.message(queue("full"), "refused"), c.message(queue("q"), "later")
	for range 2 {
		c.ok(earlier)
		c.fails(refused, "ResourceAllocationException", "full")
		c.ok(later)
		b.losePower()
		c = b.reconnect(c)
	}
	b.holds("q", "earlier ready 0", "later ready 0")
}

func TestAReconnectionTakesOverFromTheConnectionThatItHasLost(t *testing.T) {
	b := startBroker(t, core.Limits{})
	old := b.connect()
	create := &wire.DestinationInfo{Destination: place{wire.TypeTempQueue, "ID:t:1"}.onWire()}
	subscribe := &wire.ConsumerInfo{Consumer: old.consumerID(1), Destination: topic("t"), SubscriptionName: wire.Text("s"), Prefetch: 10}
	old.ok(create)
	old.ok(subscribe)
	old.ok(old.message(topic("t"), "held"))
	old.receive("held", 0)

	c := b.reconnect(old)
	c.ok(create)
	c.ok(subscribe)
	c.receive("held", 1)
	b.holds(core.NamedSubscription(string(c.id), "s"), "held unacked 0")

	other := b.dial("ID:other")
	other.write(wire.LooseFormat(wire.NewestVersion, 0, 0))
	other.fails(&wire.ConnectionInfo{ConnectionID: other.id, ClientID: c.id}, "InvalidClientIDException", string(c.id))
}

func TestAnAckFromAnEarlierConnectionSettlesOnlyItsOwnMessage(t *testing.T) {
	b := startBroker(t, core.Limits{})
	old := b.connect()
	old.send("q", "1", "2", "3")
	old.consume(1, queue("q"), 2)
	first, second := old.receive("1", 0), old.receive("2", 0)
	old.ok(ack(wire.AckConsumed, none, first))
	old.receive("3", 0)

	c := b.reconnect(old)
	c.consume(1, queue("q"), 2)
	c.receive("2", 1)
	c.receive("3", 1)
	c.ok(ack(wire.AckConsumed, none, first))
	b.holds("q", "2 unacked 0", "3 unacked 0")

	tx := c.begin()
	c.sendIn(tx, "q", "result of 1")
	c.write(ack(wire.AckConsumed, tx, first))
	c.fails(step(tx, wire.CommitOnePhase), "TransactionRolledBackException", "no longer holds")

	tx = c.begin()
	c.write(ack(wire.AckConsumed, tx, second))
	c.ok(step(tx, wire.CommitOnePhase))
	b.holds("q", "3 unacked 0")
}

func TestACommitOfAnEarlierConnectionsRangeMakesTheClientReconnect(t *testing.T) {
	b := startBroker(t, core.Limits{})
	old := b.connect()
	old.send("q", "1", "2")
	old.consume(1, queue("q"), 2)
	first, second := old.receive("1", 0), old.receive("2", 0)

	c := b.reconnect(old)
	c.consume(1, queue("q"), 2)
	c.receive("1", 1)
	c.receive("2", 1)
	tx := c.begin()
	c.write(ack(wire.AckConsumed, tx, first, second))
	c.fails(step(tx, wire.CommitOnePhase), "TransactionRolledBackException", "no longer holds")
	if command, err := c.read(); err == nil {
		t.Fatalf("the connection goes on, with %+v", command)
	}
}

func TestAReplayedLocalTransactionDoesNotCommitItsOutputWithoutItsInput(t *testing.T) {
	b := startBroker(t, core.Limits{})
	c := b.connect()
	c.send("in", "job")
	c.consume(1, queue("in"), 1)
	tx := c.begin()
	c.sendIn(tx, "out", "result")
	c.ok(ack(wire.AckConsumed, tx, c.receive("job", 0)))
	b.losePower()

	c = b.reconnect(c)
	c.consume(1, queue("in"), 0)
	c.write(step(tx, wire.Begin))
	c.sendIn(tx, "out", "result")
	c.fails(step(tx, wire.CommitOnePhase), "TransactionRolledBackException", "its acks with it")
	b.holds("in", "job ready 0")
	b.holds("out")
}

func TestATransactionThatOutlastsItsConnectionAcksJustWhatItHasReceived(t *testing.T) {
	// The transaction has 3 and 5 from the old connection, and the new one delivers 1 to 6.
	for name, c := range map[string]struct {
		fresh, extra int // how many the application receives anew, and how far its count is off
		left         []string
	}{
		"nothing new":       {0, 0, []string{"1", "2", "4", "6"}},
		"an earlier one":    {1, 0, []string{"2", "4", "6"}},
		"all that were new": {4, 0, nil},
		"unclear":           {2, -1, []string{"1", "2", "3", "4", "5", "6"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t, core.Limits{})
			old := b.connect()
			for _, text := range []string{"1", "2", "3", "4", "5", "6"} {
				m := old.message(queue("q"), text)
				m.JMSType = wire.Text(text)
				old.ok(m)
			}
			old.ok(&wire.ConsumerInfo{Consumer: old.consumerID(1), Destination: queue("q"), Prefetch: 9, Selector: wire.Text("JMSType IN ('3', '5')")})
			received := []*wire.MessageDispatch{old.receive("3", 0), old.receive("5", 0)}

			client := b.reconnect(old)
			client.consume(1, queue("q"), 9)
			for _, carried := range []bool{false, false, true, false, true, false} {
				if d := next[*wire.MessageDispatch](client); carried {
					client.write(&wire.MessageAck{Kind: wire.AckDelivered, Consumer: d.Consumer, Last: d.Message.ID, Count: 1})
				} else if len(received) < 2+c.fresh {
					received = append(received, d)
				}
			}
			tx := client.begin()
			a := ack(wire.AckConsumed, tx, received...)
			a.Count += int32(c.extra)
			if client.write(a); c.extra == 0 {
				client.ok(step(tx, wire.CommitOnePhase))
				client.closeConsumer(1, wire.NoneDelivered)
			} else {
				client.fails(step(tx, wire.CommitOnePhase), "TransactionRolledBackException", "not clear")
				if command, err := client.read(); err == nil {
					t.Fatalf("the connection goes on, with %+v", command)
				}
			}
			var want []string
			for _, text := range c.left {
				want = append(want, text+" ready 0")
			}
			b.holds("q", want...)
		})
	}
}

func TestAReplayedBranchNeverCommitsItsOutputTwiceOrWithoutItsInput(t *testing.T) {
	for name, prepared := range map[string]bool{"prepared": true, "only ended": false} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t, core.Limits{})
			c, x := b.connect(), xid("x")
			c.send("in", "job")
			c.consume(1, queue("in"), 1)
			c.write(step(x, wire.Begin))
			c.sendIn(x, "out", "result")
			c.write(ack(wire.AckConsumed, x, c.receive("job", 0)))
			if c.ok(step(x, wire.End)); prepared {
				c.ok(step(x, wire.Prepare))
			}
			b.losePower()

			c = b.reconnect(c)
			c.consume(1, queue("in"), 0)
			c.write(step(x, wire.Begin))
			c.sendIn(x, "out", "result")
			if c.ok(step(x, wire.End)); !prepared {
				c.fails(step(x, wire.Prepare), "XAException", "xaErrorCode:100")
				c.ok(step(x, wire.Rollback))
				b.holds("in", "job ready 0")
				b.holds("out")
				return
			}
			c.ok(step(x, wire.Prepare))
			c.ok(step(x, wire.CommitTwoPhase))
			c.ok(step(x, wire.CommitTwoPhase))
			b.holds("in")
			b.holds("out", "result ready 0")
		})
	}
}

func TestABranchThatWasLostWithAConnectionCannotBeJoinedAndCommitted(t *testing.T) {
	b := startBroker(t, core.Limits{})
	lost, other := b.connect(), b.connect()
	work := func(c *client, x wire.TransactionID) {
		c.write(step(x, wire.Begin))
		c.sendIn(x, "q", string(x.Global))
		c.ok(step(x, wire.End))
	}
	work(lost, xid("joined"))
	work(lost, xid("replayed"))
	reconnected := b.reconnect(lost)
	work(other, xid("joined"))
	work(reconnected, xid("replayed"))
	other.fails(step(xid("joined"), wire.CommitOnePhase), "XAException", "xaErrorCode:100")
	reconnected.ok(step(xid("replayed"), wire.CommitOnePhase))
	b.holds("q", "replayed ready 0")
}

func TestCopiesOfAMessageDifferForAClientThatDropsRepeats(t *testing.T) {
	b := startBroker(t, core.Limits{})
	c := b.connect()
	c.send("a,b", "m")
	for n, name := range []string{"a", "b"} {
		c.consume(int64(n), queue(name), 1)
		c.ok(poison("no", c.receive("m", 0)))
	}
	c.consume(2, queue(deadLetterQueue), 2)
	first, second := c.receive("m", 0).Message.ID, c.receive("m", 0).Message.ID
	if want := string(c.id) + ":1:1:1"; string(first.AppendJMS(nil)) != want || string(second.AppendJMS(nil)) != want || first.Producer.Value == second.Producer.Value {
		t.Errorf("the copies have the ids %+v and %+v", first, second)
	}
}
