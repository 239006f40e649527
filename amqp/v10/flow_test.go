package v10

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

func presettled(a *wire.Attach) *wire.Attach {
	a.SenderSettleMode = wire.SendSettled
	return a
}

// widen lets the broker send more frames.
func (c *client) widen(frames uint32) {
	c.session().windowEnd += frames
	c.write(c.sessionFlow())
}

// smallFrames gives a client whose window has room for so many frames of the smallest size.
func (b *testBroker) smallFrames(window uint32) *client {
	c := b.dial()
	c.open(&wire.Open{MaxFrameSize: wire.Some[uint32](wire.MinFrameSize)})
	c.begin(0, window)
	return c
}

func TestCreditCountsTheDeliveriesThatAreOnTheirWay(t *testing.T) {
	c := startBroker(t).connect()
	c.fill("q", "a b c d")
	receiver := c.link(receiving("q"))
	crossing := c.linkFlow(receiver, 3)
	c.take(receiver, 2)
	c.session().links[receiver].creditEnd, crossing.Echo = 3, true
	c.write(crossing)
	echo := await[*wire.Flow](c)
	same(t, "the link's state", []uint32{echo.DeliveryCount.Value, echo.LinkCredit.Value}, []uint32{3, 0})
	same(t, "delivered", bodies(c.receive(len(c.arrived))), "c")
}

func TestCreditCanBeTakenBackAndGivenAfterADrain(t *testing.T) {
	c := startBroker(t).connect()
	receiver := c.link(receiving("q"))
	c.credit(receiver, 5)
	c.credit(receiver, 0)
	c.fill("q", "a")
	same(t, "delivered without credit", len(c.arrived), 0)
	for _, word := range []string{"b", "c"} { // together they make the count wrap around
		all := c.linkFlow(receiver, math.MaxInt32)
		all.Drain = true
		c.write(all)
		same(t, "delivery-count", await[*wire.Flow](c).DeliveryCount.Value, all.DeliveryCount.Value+math.MaxInt32)
		c.receive(1)
		c.fill("q", word)
	}
	c.fill("q", "d e f")
	same(t, "delivered", bodies(c.take(receiver, 3)), "c d e")
}

func TestAReleasedMessageKeepsItsPlaceWhenCreditComesAheadOfIt(t *testing.T) {
	c := startBroker(t).connect()
	c.fill("q", "a b")
	receiver := c.link(receiving("q"))
	got := c.take(receiver, 1)
	c.writeRaw(append(wire.AppendFrame(nil, 0, c.linkFlow(receiver, 2)), c.disposition(released, got...)...))
	same(t, "delivered", bodies(c.receive(2)), "a b")
}

func TestASenderIsGivenMoreCreditAndWindowAsItGoes(t *testing.T) {
	b := startBroker(t)
	c := b.connect()
	sender := c.link(presettled(sending("topic://nobody")))
	c.sync()
	for l, sent := c.session().links[sender], 0; sent < 2*inboundCredit; c.sync() {
		var frames []byte
		for ; l.count != l.creditEnd; sent++ {
			frames = append(frames, c.transfer(sender, nil, nil)...)
		}
		if frames == nil {
			t.Fatalf("no credit after %d messages", sent)
		}
		c.writeRaw(frames)
	}
	start := c.first(sender)
	start.More = true
	frames := c.part(start, nil)
	for range incomingWindow / 2 {
		frames = append(frames, c.part(wire.Transfer{Handle: sender, More: true}, nil)...)
	}
	c.writeRaw(frames)
	if f := await[*wire.Flow](c); f.NextIncomingID.Value+f.IncomingWindow-c.session().nextOutgoing < incomingWindow/2 {
		t.Fatalf("the window is %+v", f)
	}
}

func TestTheClientsWindowHoldsTransfersAndADrainsAnswerButNoOtherSession(t *testing.T) {
	b := startBroker(t)
	large := strings.Repeat("x", 2000)
	b.connect().fill("q", "a "+large+" c")
	c := b.smallFrames(2)
	receiver := c.link(receiving("q"))
	drain := c.linkFlow(receiver, 10)
	drain.Drain = true
	c.write(drain)
	same(t, "within the window", bodies(c.receive(1)), "a")

	c.begin(1, 100)
	c.fill("other", "passes")
	same(t, "on another session", bodies(c.take(c.link(receiving("other")), 1)), "passes")

	c.channel = 0
	c.widen(1)
	c.sync()
	c.widen(100)
	same(t, "the drain's answer", await[*wire.Flow](c).DeliveryCount.Value, 10)
	same(t, "before that", bodies(c.arrived), large+" c")
	c.settle(accepted, c.arrived...)
	c.sync()
	same(t, "unsettled", b.queue("q").Unacked, 1)
}

func TestWhatAClosedWindowHoldsGoesBackWithItsLink(t *testing.T) {
	for name, end := range map[string]func(*client){
		"detach": func(c *client) { c.detach(0, true) },
		"end":    func(c *client) { c.write(&wire.End{}) },
		"lost":   func(c *client) { _ = c.conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t)
			other := b.connect()
			other.fill("q", "written held too")
			c := b.smallFrames(1)
			c.credit(c.link(presettled(receiving("q"))), 3)
			same(t, "received", bodies(c.receive(1)), "written")
			end(c)
			same(t, "left", bodies(other.take(other.link(receiving("q")), 2)), "held too")
		})
	}
}

func TestASettledMessageThatWasHeldLeavesItsQueueOnceWritten(t *testing.T) {
	b := startBroker(t)
	b.connect().fill("q", "a b")
	c := b.smallFrames(1)
	c.credit(c.link(presettled(receiving("q"))), 2)
	c.receive(1)
	c.widen(1)
	c.receive(1)
	c.close()
	same(t, "left", bodies(b.connect().browse("q")), "")
}

func TestDeliveryIDsHaveNoGapWhereHeldOnesWereDropped(t *testing.T) {
	b := startBroker(t)
	other := b.connect()
	other.fill("dropped", "a b")
	other.fill("q", "first second third")
	c := b.smallFrames(1)
	receiver := c.link(receiving("q"))
	got := c.take(receiver, 1)
	for range 40 { // enough for the numbering to forget what it can
		dropped := c.link(receiving("dropped"))
		c.credit(dropped, 2)
		c.widen(1)
		c.receive(1)
		c.detach(dropped, true)
	}
	c.widen(2)
	got = append(got, c.take(receiver, 2)...)
	c.write(&wire.Disposition{Role: wire.Receiver, First: got[0].id, Last: got[1].id, Settled: true, State: accepted})
	c.detach(receiver, true)
	same(t, "left", bodies(other.browse("q")), "third")
	same(t, "on the dropped links", bodies(other.browse("dropped")), "a b")
}

func TestMessagesInManyFramesMayBeInterleavedAndAborted(t *testing.T) {
	c := startBroker(t).connect()
	one, two := c.link(presettled(sending("q"))), c.link(presettled(sending("q")))
	begin := func(handle uint32, payload []byte) []byte {
		t := c.first(handle)
		t.More = true
		return c.part(t, payload)
	}
	a, b := text("a"), text("b")
	c.writeRaw(slices.Concat(
		begin(one, a[:5]), begin(two, text("aborted")), c.part(wire.Transfer{Handle: two, Aborted: true, Settled: true}, nil),
		begin(two, b[:1]), c.part(wire.Transfer{Handle: two}, b[1:]), c.part(wire.Transfer{Handle: one}, a[5:])))
	same(t, "the queue", bodies(c.browse("q")), "b a")
}

func TestEachOutcomeDoesWhatItSays(t *testing.T) {
	b := startBroker(t)
	b.declare("q", setting("x-error-queue", props.String("errors")))
	c := b.connect()
	c.fill("q", "accepted rejected released modified failed undeliverable bare")
	receiver := c.link(receiving("q"))
	got := c.take(receiver, 7)
	same(t, "first-acquirer", got[0].header().FirstAcquirer, true)
	for i, state := range []wire.State{
		accepted, {Kind: wire.Rejected, Error: &wire.Error{Condition: "app:bad"}}, released, {Kind: wire.Modified}, failed,
		{Kind: wire.Modified, UndeliverableHere: true}, {},
	} {
		c.settle(state, got[i])
	}
	got = c.drain(receiver)
	same(t, "redelivered", bodies(got), "released modified failed bare")
	same(t, "their counts", counts(got), []uint32{0, 0, 1, 0})
	same(t, "first-acquirer", got[0].header().FirstAcquirer, false)
	dead := c.take(c.link(receiving("errors")), 2)
	same(t, "undeliverable", bodies(dead), "rejected undeliverable")
	same(t, "the error", dead[0].annotation("x-error").Text(), "app:bad")
}

func TestSettlingSecondIsAnsweredOnceTheOutcomeIsDurable(t *testing.T) {
	b := startBroker(t)
	c := b.connect()
	sender, receiver := sending("q"), receiving("q")
	sender.ReceiverSettleMode, receiver.ReceiverSettleMode = wire.SettleSecond, wire.SettleSecond
	c.writeRaw(c.transfer(c.link(sender), text("a"), nil))
	d := await[*wire.Disposition](c)
	same(t, "the answer to a send", []any{d.State, d.Settled}, []any{accepted, false})
	c.write(&wire.Disposition{Role: wire.Sender, First: d.First, Last: d.Last, Settled: true})

	id := c.take(c.link(receiver), 1)[0].id
	c.write(&wire.Disposition{Role: wire.Receiver, First: id, Last: id, State: accepted})
	same(t, "the answer to an outcome", await[*wire.Disposition](c), &wire.Disposition{Role: wire.Sender, First: id, Last: id, Settled: true, State: accepted})
	b.losePower(c)
	same(t, "left", bodies(b.connect().browse("q")), "")
}

func TestOneDispositionAcceptsARunAndHidesNoRejection(t *testing.T) {
	b := startBroker(t)
	b.declare("q", setting("x-max-length", props.Int32(3)).Append("x-overflow", props.String("reject-publish")))
	c := b.dialAs(loopback).start(&wire.Open{})
	sender, first := c.link(sending("q")), c.session().sent
	var frames []byte
	for _, word := range []string{"a", "b", "c", "d"} {
		frames = append(frames, c.transfer(sender, text(word), nil)...)
	}
	c.writeRaw(frames)
	same(t, "the run", await[*wire.Disposition](c), &wire.Disposition{Role: wire.Receiver, First: first, Last: first + 2, Settled: true, State: accepted})
	rejectedWith(t, await[*wire.Disposition](c).State, wire.ResourceLimitExceeded)
	b.losePower(c)
	same(t, "stored", bodies(b.connect().browse("q")), "a b c")
}

func TestALinkEndsWithItsQueue(t *testing.T) {
	b := startBroker(t)
	b.declare("q", nil)
	c := b.connect()
	sender := c.link(sending("/queues/q"))
	c.link(receiving("/queues/q"))
	browser := receiving("/queues/q")
	browser.Source.DistributionMode = wire.DistributeCopy
	c.drain(c.link(browser))
	b.manage().expect("DELETE", "/queues/q", nil, 200)
	c.detached(wire.ResourceDeleted)
	c.credit(browser.Handle, 1)
	c.detached(wire.ResourceDeleted)
	c.writeRaw(c.transfer(sender, text("a"), nil))
	c.detached(wire.ResourceDeleted)
}

func TestABacklogOnDiskIsDrainedInOrder(t *testing.T) {
	b := startBroker(t, func(b *testBroker) { b.options.MemoryBudget = 1 << 10 })
	c := b.connect()
	sender := c.link(presettled(sending("q")))
	var frames []byte
	const total = 1000
	for n := range int32(total) {
		frames = append(frames, c.transfer(sender, text(strings.Repeat("x", 300), property("n", wire.Int(n))), nil)...)
	}
	c.writeRaw(frames)
	c.sync()
	b.losePower(c)
	c = b.connect()
	same(t, "selected", len(c.drain(c.link(selecting(receiving("q"), "n = 999")))), 1)
	same(t, "browsed", len(c.browse("q")), total-1)
	got := c.drain(c.link(receiving("q")))
	same(t, "drained", len(got), total-1)
	for n, d := range got {
		same(t, "the order", []byte(d.sections().ApplicationProperties), property("n", wire.Int(int32(n))))
	}
}

func TestClosedWindowsHoldABoundedAmountBetweenThem(t *testing.T) {
	b := startBroker(t, withLimits(core.Limits{MaxBody: 1000, MaxHeaders: 500}))
	const sessions = 8
	b.connect().fill("q", strings.Repeat(strings.Repeat("x", 1000)+" ", sessions))
	c := b.smallFrames(0)
	for channel := range uint16(sessions) {
		c.begin(1+channel, 0)
		c.credit(c.link(receiving("q")), 1)
		c.sync()
	}
	same(t, "taken from the queue", b.queue("q").Unacked, 3)
	for channel := range uint16(sessions) {
		c.channel = 1 + channel
		c.widen(100)
	}
	c.receive(sessions)
}
