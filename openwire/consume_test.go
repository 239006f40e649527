package openwire

import (
	"testing"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/openwire/wire"
)

// rollBack fails on a delivery as a transacted client does, and reports it after the first time.
func (c *client) rollBack(d *wire.MessageDispatch, report bool) {
	c.t.Helper()
	tx := c.begin()
	c.write(ack(wire.AckConsumed, tx, d))
	if c.ok(step(tx, wire.Rollback)); report {
		c.write(ack(wire.AckRedelivered, none, d))
	}
}

func TestAClientsOwnAttemptsCountTowardsTheDeliveryLimit(t *testing.T) {
	for name, threeAttempts := range map[string]func(*client, *wire.MessageDispatch){
		"transacted": func(c *client, d *wire.MessageDispatch) {
			c.rollBack(d, false)
			c.rollBack(d, true)
			c.rollBack(d, false)
		},
		"not transacted": func(c *client, d *wire.MessageDispatch) { c.write(ack(wire.AckRedelivered, none, d)) },
	} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t, core.Limits{})
			b.declare("q", "x-max-deliveries", "4", "x-error-queue", "errors")
			c := b.connect()
			c.send("q", "m")
			c.consume(1, queue("q"), 1)
			d := c.receive("m", 0)
			threeAttempts(c, d)
			c.nothingMore()
			c.write(poison("first", d))
			d = c.receive("m", 3)
			if _, has := d.Message.Properties.Get(brokerRetries); !has {
				t.Error("the client would give up on it unseen")
			}
			c.ok(poison("second", d))

			c.consume(2, queue("errors"), 1)
			m := c.receive("m", 0).Message
			if cause, _ := m.Properties.Get(failureCause); string(cause.Data) != "second" || m.Destination.Name.String() != "errors" || m.OriginalDestination.Name.String() != "q" {
				t.Errorf("the dead letter is %+v", m)
			}
		})
	}
}

func TestWhatAClientGivesUpOnIsNeverDiscarded(t *testing.T) {
	b := startBroker(t, core.Limits{})
	b.declare("limited", "x-max-deliveries", "1")
	b.declare("stops", "x-max-deliveries", "9", "x-stop-on", "java.lang.Error")
	c := b.connect()
	for n, name := range []string{"plain", "limited", "stops"} {
		c.send(name, name)
		c.consume(int64(n), queue(name), 1)
		c.ok(poison("Delivery[1] exceeds redelivery policy limit:RedeliveryPolicy {}, cause:java.lang.Error: bad", c.receive(name, 0)))
	}
	c.consume(9, queue(deadLetterQueue), 0)
	c.write(&wire.MessagePull{Consumer: c.consumerID(9)})
	c.ok(poison("again", c.receive("plain", 0)))
	b.holds(deadLetterQueue, "limited ready 0", "stops ready 0", "plain ready 0")
}

func TestAClosingConsumerFlagsOnlyWhatItsApplicationHasSeen(t *testing.T) {
	b := startBroker(t, core.Limits{})
	c := b.connect()
	c.send("q", "1", "2", "3")
	c.consume(1, queue("q"), 3)
	c.receive("1", 0)
	seen := c.receive("2", 0)
	c.receive("3", 0)
	c.closeConsumer(1, seen.Message.ID.BrokerSequence)
	b.holds("q", "1 ready 1", "2 ready 0", "3 ready 0")
	c.consume(2, queue("q"), 3)
	c.receive("1", 1)
	c.receive("2", 1)
	c.receive("3", 0)
}

func TestAnAckNeverCoversMoreThanItsClientHasCounted(t *testing.T) {
	b := startBroker(t, core.Limits{})
	c := b.connect()
	c.send("q", "1", "2", "3")
	c.consume(1, queue("q"), 3)
	first, _, third := c.receive("1", 0), c.receive("2", 0), c.receive("3", 0)
	tx := c.begin()
	c.write(ack(wire.AckConsumed, tx, first, third))
	c.fails(step(tx, wire.CommitOnePhase), "TransactionRolledBackException", "has more")
	c.ok(ack(wire.AckConsumed, none, third, first))
	b.holds("q", "2 unacked 0")
}

func TestARollbackAfterThePrepareLeavesTheMessagesWithTheClientThatRetries(t *testing.T) {
	b := startBroker(t, core.Limits{})
	c := b.connect()
	c.send("q", "m")
	c.consume(1, queue("q"), 1)
	d := c.receive("m", 0)
	prepare := func(x wire.TransactionID) wire.TransactionID {
		c.write(step(x, wire.Begin))
		c.write(ack(wire.AckConsumed, x, d))
		c.ok(step(x, wire.End))
		c.ok(step(x, wire.Prepare))
		return x
	}
	c.ok(step(prepare(xid("own")), wire.Rollback))
	c.nothingMore()

	// Its client does not hear of another connection's rollback.
	b.connect().ok(step(prepare(xid("other")), wire.Rollback))
	d = c.receive("m", 1)
	c.fails(step(xid("other"), wire.CommitTwoPhase), "XAException", "xaErrorCode:6")
	c.ok(step(prepare(xid("last")), wire.CommitTwoPhase))
	b.holds("q")
}

func TestAPullGetsOneMessageOrIsToldThatThereIsNone(t *testing.T) {
	b := startBroker(t, core.Limits{})
	c := b.connect()
	c.consume(1, queue("a,b"), 0)
	pull := func(timeout int64) { c.write(&wire.MessagePull{Consumer: c.consumerID(1), Timeout: timeout}) }
	for _, timeout := range []int64{-1, 1} {
		pull(timeout)
		c.receive("", 0)
	}
	c.send("b", "1", "2", "3")
	c.nothingMore()
	pull(-1)
	c.receive("1", 0)
	c.nothingMore()
	c.write(&wire.ConsumerControl{Consumer: c.consumerID(1), Prefetch: 5})
	c.receive("2", 0)
	c.receive("3", 0)
}

func TestABrowserSeesWhatConsumersHoldAndTakesNothing(t *testing.T) {
	b := startBroker(t, core.Limits{})
	c := b.connect()
	c.send("q", "1", "2")
	c.consume(1, queue("q"), 1)
	c.receive("1", 0)
	c.ok(&wire.ConsumerInfo{Consumer: c.consumerID(2), Destination: queue("q"), Prefetch: 1, Browser: true})
	c.write(ack(wire.AckConsumed, none, c.receive("1", 0)))
	c.write(ack(wire.AckConsumed, none, c.receive("2", 0)))
	c.receive("", 0)
	c.sync()
	b.holds("q", "1 unacked 0", "2 ready 0")
}

func TestTemporaryDestinationsAreAnnouncedPrivateAndEndWithTheirConnection(t *testing.T) {
	for _, kind := range []wire.Type{wire.TypeTempQueue, wire.TypeTempTopic} {
		b := startBroker(t, core.Limits{})
		owner, other, temporary := b.connect(), b.connect(), place{kind, "ID:t:1"}.onWire()
		advised := func(removed bool) {
			t.Helper()
			info, _ := next[*wire.MessageDispatch](other).Message.Data.(*wire.DestinationInfo)
			if info.Destination.Kind != kind || info.Destination.Name.String() != "ID:t:1" || info.Remove != removed {
				t.Fatalf("the advisory is %+v", info)
			}
		}
		owner.ok(&wire.DestinationInfo{Destination: temporary})
		other.consume(1, topic(tempQueueAdvisory+","+tempTopicAdvisory), 1000)
		advised(false)
		other.fails(&wire.ConsumerInfo{Consumer: other.consumerID(2), Destination: temporary}, "InvalidDestinationException", "onnection")

		owner.consume(1, temporary, 1)
		other.ok(other.message(temporary, "reply"))
		owner.receive("reply", 0)
		owner.fails(&wire.DestinationInfo{Destination: temporary, Remove: true}, "JMSException", "")
		owner.ok(&wire.RemoveInfo{Object: wire.TypeConnectionID, Connection: owner.id})
		advised(true)
		other.fails(other.message(temporary, "late"), "InvalidDestinationException", "ID:t:1")
	}
}
