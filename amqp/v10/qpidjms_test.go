package v10

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

// These tests do on the wire what Qpid JMS does.

func jmsOpen(clientID string) *wire.Open {
	return &wire.Open{
		ContainerID: clientID, Hostname: "localhost", MaxFrameSize: wire.Some[uint32](1 << 20), IdleTimeout: 30_000,
		DesiredCapabilities: []string{"sole-connection-for-container", "DELAYED_DELIVERY", "ANONYMOUS-RELAY", "SHARED-SUBS"},
		Properties:          wire.Map(wire.Symbol("product"), wire.String("QpidJMS")),
	}
}

func (b *testBroker) jms(clientID string) *client { return b.dial().start(jmsOpen(clientID)) }

func consumer(address string, capabilities ...string) *wire.Attach {
	a := receiving(address, capabilities...)
	a.SenderSettleMode, a.Source.DefaultOutcome, a.Source.ExpiryPolicy = wire.SendUnsettled, failed, wire.ExpireWithLink
	return a
}

func subscriber(linkName, topic string, capabilities ...string) *wire.Attach {
	a := consumer(topic, append(capabilities, "topic")...)
	a.Name = linkName
	return a
}

func durably(a *wire.Attach) *wire.Attach {
	a.Source.Durable, a.Source.ExpiryPolicy, a.Source.DistributionMode = wire.DurableUnsettledState, wire.ExpireNever, wire.DistributeCopy
	return a
}

func selecting(a *wire.Attach, selector string) *wire.Attach {
	a.Source.Filter = wire.Map(wire.Symbol("jms-selector"), wire.Described(0x0000468C00000004, wire.String(selector)))
	return a
}

func withoutLocal(a *wire.Attach) *wire.Attach {
	a.Source.Filter = wire.Map(wire.Symbol("no-local"), wire.Described(0x0000468C00000003, wire.String("NoLocalFilter{}")))
	return a
}

func lookingUp(linkName string, desired ...string) *wire.Attach {
	return &wire.Attach{Name: linkName, Role: wire.Receiver, Target: &wire.Target{}, DesiredCapabilities: desired}
}

func TestQpidJMSIsOfferedTheCapabilitiesThatItAsksFor(t *testing.T) {
	c := startBroker(t).dial()
	c.login(&wire.SASLInit{Mechanism: "ANONYMOUS"})
	asked := jmsOpen("app")
	answer := c.open(asked)
	for _, capability := range asked.DesiredCapabilities {
		if !slices.Contains(answer.OfferedCapabilities, capability) {
			t.Errorf("%s is not in %v", capability, answer.OfferedCapabilities)
		}
	}
}

func TestQpidJMSContainerIDIsAClientIDThatOneConnectionHas(t *testing.T) {
	b := startBroker(t)
	first, second := b.jms("app"), b.dial()
	second.login(&wire.SASLInit{Mechanism: "ANONYMOUS"})
	same(t, "the warning of a close", second.open(jmsOpen("app")).Properties.Get("amqp:connection-establishment-failed"), wire.Bool(true))
	refusal := await[*wire.Close](second).Error
	hasCondition(t, refusal, wire.InvalidField)
	same(t, "the field", refusal.Info.Get("invalid-field"), wire.Symbol("container-id"))
	second.write(&wire.Close{})

	b.dial().start(&wire.Open{ContainerID: "app"}) // it does not ask to be alone
	first.close()
	b.jms("app")
}

func TestQpidJMSTerminusCapabilitiesSayWhatABareNameIs(t *testing.T) {
	c := startBroker(t).jms("app")
	queue, one, another := c.link(consumer("x", "queue")), c.link(consumer("x", "topic")), c.link(consumer("topic://x"))
	c.send(c.link(sending("x", "queue")), text("queued"))
	c.send(c.link(sending("x", "topic")), text("published"))
	c.send(c.link(sending("unheard", "topic")), text("accepted all the same"))
	same(t, "the queue", bodies(c.drain(queue)), "queued")
	same(t, "a subscriber", bodies(c.drain(one)), "published")
	same(t, "another", bodies(c.drain(another)), "published")
}

func TestQpidJMSAnnotationsGiveKindsAndArriveAsSent(t *testing.T) {
	b := startBroker(t)
	c := b.jms("app")
	marks := section(wire.DescMessageAnnotations, wire.Map(
		wire.Symbol("x-opt-jms-msg-type"), wire.Byte(1), wire.Symbol("x-opt-jms-dest"), wire.Byte(0), wire.Symbol("x-opt-jms-reply-to"), wire.Byte(1)))
	object := slices.Concat(marks, (&wire.Properties{ReplyTo: []byte("answers")}).Append(nil), section(wire.DescData, wire.Binary([]byte("\xac\xed"))))
	c.send(c.link(sending("q", "queue")), object)
	got := c.drain(c.link(selecting(consumer("q", "queue"), `"x-jms-body" = 'object' AND JMSReplyTo = '/topic/answers'`)))
	same(t, "the message after its header", got[0].message[len(got[0].sections().Header):], object)
}

func TestQpidJMSDeliveryTimeHoldsAMessageBack(t *testing.T) {
	c := startBroker(t).jms("app")
	for _, kind := range []string{"queue", "topic"} {
		receiver, sender := c.link(consumer("x", kind)), c.link(sending("x", kind))
		c.send(sender, text("tomorrow", annotations("x-opt-delivery-time", wire.Long(time.Now().Add(24*time.Hour).UnixMilli()))))
		due := time.Now().UnixMilli() + 30
		c.send(sender, text("soon", annotations("x-opt-delivery-time", wire.Timestamp(due))))
		got := c.take(receiver, 1)[0]
		if got.body() != "soon" || time.Now().UnixMilli() < due {
			t.Fatalf("got %q, %d ms before it was due", got.body(), due-time.Now().UnixMilli())
		}
		same(t, "the annotations", []byte(got.sections().MessageAnnotations), annotations("x-opt-delivery-time", wire.Timestamp(due)))
		same(t, "the rest", bodies(c.drain(receiver)), "")
	}
}

func TestQpidJMSFiltersAreKnownByTheirDescriptors(t *testing.T) {
	b := startBroker(t)
	c, other := b.jms("app"), b.jms("other")
	renamed := consumer("q", "queue")
	renamed.Source.Filter = wire.Map(wire.Symbol("any"), slices.Concat(wire.Value{0}, wire.Symbol("apache.org:selector-filter:string"), wire.String("n > 1")))
	queue, topic, remote := c.link(renamed), c.link(selecting(consumer("t", "topic"), "n < 2")), c.link(withoutLocal(consumer("t", "topic")))
	c.send(c.link(sending("/queue/q,/topic/t")), text("one", property("n", wire.Byte(1))), text("two", property("n", wire.Long(2))))
	other.send(other.link(sending("t", "topic")), text("theirs"))
	same(t, "selected from the queue", bodies(c.drain(queue)), "two")
	same(t, "left in it", bodies(c.browse("q")), "one")
	same(t, "selected from the topic", bodies(c.drain(topic)), "one")
	same(t, "not local", bodies(c.drain(remote)), "theirs")
	same(t, "no-local on a queue", c.attach(withoutLocal(consumer("q", "queue"))).Source.Filter, nil)
}

func TestQpidJMSSelectorsSeeTheJMSHeaders(t *testing.T) {
	c := startBroker(t).jms("app")
	p := wire.Properties{
		MessageID: wire.String("ID:a:1"), Subject: []byte("order"), CorrelationID: wire.String("c"), CreationTime: wire.Some[int64](1234567),
		GroupID: []byte("g"), GroupSequence: wire.Some[uint32](3),
	}
	c.send(c.link(sending("q", "queue")), text("other"), text("wanted", p.Append(nil), property("CC", wire.String("an ordinary name"))))
	same(t, "selected", bodies(c.drain(c.link(selecting(consumer("q", "queue"), "JMSMessageID = 'ID:a:1' AND JMSType = 'order' AND JMSCorrelationID = 'c' AND "+
		"JMSTimestamp = 1234567 AND JMSPriority = 4 AND JMSDeliveryMode = 'PERSISTENT' AND JMSXGroupID = 'g' AND JMSXGroupSeq = 3 AND CC LIKE 'an%'")))), "wanted")
}

func TestQpidJMSAnonymousProducerNamesEachMessagesDestination(t *testing.T) {
	c := startBroker(t).jms("app")
	topic, relay := c.link(consumer("x", "topic")), c.link(sending(""))
	kind := func(n int8) []byte { return annotations("x-opt-jms-dest", wire.Byte(n)) }
	c.send(relay, text("queued", kind(0), to("x")), text("published", kind(1), to("x")))
	rejectedWith(t, c.offer(relay, text("lost", kind(2), to("gone")), nil), wire.NotFound)
	rejectedWith(t, c.offer(relay, text("lost", kind(3), to("gone")), nil), wire.NotFound)
	rejectedWith(t, c.offer(relay, text("lost"), nil), wire.PreconditionFailed)
	c.send(relay, text("plain", to("x")))
	same(t, "the queue", bodies(c.browse("x")), "queued plain")
	same(t, "the topic", bodies(c.drain(topic)), "published")
}

func TestQpidJMSTemporaryDestinationIsADynamicTargetThatEndsWithItsLink(t *testing.T) {
	for _, kind := range []string{"temporary-queue", "temporary-topic"} {
		b := startBroker(t)
		owner, other := b.jms("owner"), b.jms("other")
		creator := sending("", kind)
		creator.Target.Dynamic, creator.Target.DynamicNodeProperties = true, deleteOnClose
		name := owner.attach(creator).Target.Address
		first, second, sender := owner.link(consumer(name, kind)), owner.link(consumer(name, kind)), other.link(sending(name, kind))
		other.refused(consumer(name, kind), wire.ResourceLocked)
		other.send(sender, text("reply"))
		same(t, "the first consumer", bodies(owner.drain(first)), "reply")
		same(t, "whether the second has a copy", len(owner.drain(second)) == 1, kind == "temporary-topic")
		owner.detach(first, true)
		owner.detach(second, true)
		other.send(sender, text("it outlasts its consumers"))

		owner.detach(creator.Handle, true)
		rejectedWith(t, other.offer(sender, text("late"), nil), wire.NotFound)
		other.refused(sending(name, kind), wire.NotFound)
		same(t, "the queues", len(b.core.Queues(core.DefaultVhost, "")), 0)
	}
}

func TestQpidJMSTransactedSessionPipelinesDischargeAndDeclare(t *testing.T) {
	b := startBroker(t)
	c := b.jms("app")
	c.fill("in", "job")
	coordinator, out := c.coordinator(), c.link(sending("out", "queue"))
	id := c.declare(coordinator)
	c.settle(in(id, accepted), c.take(c.link(consumer("in", "queue")), 1)...)
	same(t, "the outcome of a send", c.offer(out, text("result"), id), in(id, accepted))
	same(t, "sent before the commit", bodies(c.browse("out")), "")

	c.writeRaw(slices.Concat(c.transfer(coordinator, discharge(id, false), nil), c.transfer(coordinator, declare, nil)))
	same(t, "the commit", await[*wire.Disposition](c).State, accepted)
	same(t, "the next transaction", await[*wire.Disposition](c).State.Kind, wire.Declared)
	b.losePower(c)
	c = b.connect()
	same(t, "in and out", bodies(c.browse("in"))+"/"+bodies(c.browse("out")), "/result")
}

func TestQpidJMSRollbackRedeliversInOrderWithARaisedCount(t *testing.T) {
	c := startBroker(t).jms("app")
	c.fill("q", "a b c d")
	coordinator, receiver := c.coordinator(), c.link(consumer("q", "queue"))
	id, got := c.declare(coordinator), c.take(receiver, 3)
	c.settle(in(id, accepted), got[:2]...)
	c.offer(c.link(sending("q", "queue")), text("dropped"), id)
	c.send(coordinator, discharge(id, true))
	c.writeRaw(wire.AppendFrame(c.disposition(released, got[2]), 0, c.linkFlow(receiver, 4)))
	got = c.receive(4)
	same(t, "the messages", bodies(got), "a b c d")
	same(t, "their counts", counts(got), []uint32{1, 1, 0, 0})

	id = c.declare(coordinator) // a rollback of sends fails nothing that is prefetched
	c.offer(c.link(sending("q", "queue")), text("dropped"), id)
	c.send(coordinator, discharge(id, true))
	same(t, "redelivered", bodies(c.drain(receiver)), "")
}

func TestQpidJMSIsToldOfAFailedCommitSoThatItThrowsRolledBack(t *testing.T) {
	c := startBroker(t).jms("app")
	coordinator := c.coordinator()
	id := c.declare(coordinator)
	c.offer(c.link(sending("")), text("nowhere"), id)
	rejectedWith(t, c.offer(coordinator, discharge(id, false), nil), wire.PreconditionFailed)
}

func TestQpidJMSBrowserCopiesAndDrainsToFindTheEnd(t *testing.T) {
	c := startBroker(t).jms("app")
	c.fill("q", "a b c")
	browser := consumer("q", "queue")
	browser.Source.DistributionMode, browser.SenderSettleMode = wire.DistributeCopy, wire.SendSettled
	first := c.take(c.link(browser), 1)[0]
	same(t, "settled", first.settled, true)
	same(t, "the rest", bodies(c.drain(browser.Handle)), "b c")
	same(t, "after the end", bodies(c.drain(browser.Handle)), "")
	same(t, "the queue", bodies(c.drain(c.link(consumer("q", "queue")))), "a b c")
}

func TestQpidJMSBrowserSeesWhatIsPrefetchedUnlessItHasExpired(t *testing.T) {
	c := startBroker(t).jms("app")
	sender, clock := c.link(sending("q", "queue")), c.link(consumer("clock", "queue"))
	c.credit(c.link(consumer("q", "queue")), 2)
	c.sync()
	expiry := time.Now().UnixMilli() + 100
	c.send(sender, text("expired", (&wire.Properties{AbsoluteExpiryTime: wire.Some(expiry)}).Append(nil)), text("prefetched"))
	c.send(c.link(sending("clock")), text("tick", annotations("x-opt-delivery-time", wire.Long(expiry+1))))
	c.credit(clock, 1)
	for ticked := false; !ticked; {
		ticked = c.receive(1)[0].handle == clock
	}
	browser := consumer("q", "queue")
	browser.Source.DistributionMode = wire.DistributeCopy
	same(t, "browsed", bodies(c.drain(c.link(browser))), "prefetched")
}

func TestQpidJMSDefaultOutcomeFailsADeliveryAndPrefetchedOnesAreReleased(t *testing.T) {
	c := startBroker(t).jms("app")
	c.fill("q", "a b")
	receiver := c.link(consumer("q", "queue"))
	prefetched := c.take(receiver, 2)
	c.detach(receiver, true)
	c.settle(released, prefetched...) // after the detach, as it does

	receiver = c.link(consumer("q", "queue"))
	got := c.take(receiver, 2)
	same(t, "the counts", counts(got), []uint32{0, 0})
	c.settle(wire.State{}, got[0])
	c.settle(released, got[1])
	same(t, "the counts after a default outcome and a release", counts(c.take(receiver, 2)), []uint32{1, 0})
}

func TestQpidJMSLeavesOnlyPrefetchedMessagesUnsettledButOtherClientsGetTheDefaultOutcome(t *testing.T) {
	for name, end := range map[string]func(*client){
		"detach": func(c *client) { c.detach(0, true) },
		"end":    func(c *client) { c.write(&wire.End{}); await[*wire.End](c) },
		"close":  (*client).close,
	} {
		b := startBroker(t)
		other := b.connect()
		other.fill("q", "a b c")
		c := b.jms("app")
		c.take(c.link(consumer("q", "queue")), 3)
		end(c)
		same(t, "the counts after its "+name, counts(other.browse("q")), []uint32{0, 0, 0})

		c = b.connect()
		c.settle(accepted, c.take(c.link(consumer("q", "queue")), 3)[0])
		end(c)
		same(t, "the counts after another's "+name, counts(other.browse("q")), []uint32{1, 1})
	}
}

func TestQpidJMSSeesRedeliveredAfterACrash(t *testing.T) {
	b := startBroker(t)
	c := b.jms("app")
	c.fill("q", "seen")
	c.take(c.link(consumer("q", "queue")), 1)
	b.losePower(c)
	c = b.jms("app")
	same(t, "the count", counts(c.take(c.link(consumer("q", "queue")), 1)), []uint32{1})
}

func TestQpidJMSDurableSubscriptionOutlastsItsDetachUntilUnsubscribed(t *testing.T) {
	b := startBroker(t)
	c := b.jms("app")
	subscription := func() *wire.Attach { return selecting(durably(subscriber("news", "t")), "n IS NULL") }
	c.link(subscription())
	c.refused(subscription(), wire.ResourceLocked)
	c.detach(0, false)
	c.fill("topic://t", "kept")
	b.losePower(c)

	c = b.jms("app")
	active := c.link(subscription())
	same(t, "kept", bodies(c.drain(active)), "kept")
	c.write(&wire.Detach{Handle: c.link(lookingUp("news")), Closed: true})
	hasCondition(t, await[*wire.Detach](c).Error, wire.ResourceLocked)
	c.detach(active, false)

	b.jms("another").refused(lookingUp("news"), wire.NotFound)
	lookup := lookingUp("news")
	stored := c.attach(lookup).Source
	same(t, "the stored source", []any{stored.Address, stored.Durable, stored.Filter}, []any{"t", wire.DurableUnsettledState, subscription().Source.Filter})
	c.detach(lookup.Handle, true)
	c.refused(lookingUp("news"), wire.NotFound)
}

func TestQpidJMSDurableSubscriptionStartsAfreshWhenItChanges(t *testing.T) {
	c := startBroker(t).jms("app")
	c.detach(c.link(durably(subscriber("news", "t"))), false)
	c.fill("topic://t", "old")
	changed := c.link(durably(subscriber("news", "u")))
	c.fill("topic://u", "new")
	same(t, "received", bodies(c.drain(changed)), "new")
}

func TestQpidJMSSharedSubscriptionsAreNamedByTheirLinks(t *testing.T) {
	b := startBroker(t)
	one, two := b.jms("one"), b.jms("two")
	type member struct {
		*client
		*wire.Attach
	}
	subscriptions := [][2]member{
		{{one, durably(subscriber("s", "t", "shared"))}, {one, durably(subscriber("s|2", "t", "shared"))}},
		{{one, subscriber("s|volatile1", "t", "shared")}, {one, subscriber("s|volatile2", "t", "shared")}},
		{{one, durably(subscriber("s|global", "t", "shared", "global"))}, {two, durably(subscriber("s|global2", "t", "shared", "global"))}},
		{{one, subscriber("s|global-volatile1", "t", "shared", "global")}, {two, subscriber("s|global-volatile1", "t", "shared", "global")}},
	}
	for _, members := range subscriptions {
		members[0].link(members[0].Attach)
		members[1].link(members[1].Attach)
	}
	two.refused(durably(subscriber("s|global", "another topic", "shared", "global")), wire.ResourceLocked)
	one.refused(durably(subscriber("s", "t")), wire.ResourceLocked)
	one.fill("topic://t", "a b")
	for _, members := range subscriptions {
		same(t, members[0].Name, bodies(members[0].take(members[0].Handle, 1)), "a")
		same(t, members[1].Name, bodies(members[1].drain(members[1].Handle)), "b")
		for _, m := range members {
			m.detach(m.Handle, m.Source.Durable == wire.DurableNone)
		}
	}
	same(t, "the durable ones", len(b.core.Queues(core.DefaultVhost, "")), 2)
	one.detach(one.link(lookingUp("s")), true)
	two.detach(two.link(lookingUp("s|global", "shared", "global")), true)
	same(t, "after unsubscribing", len(b.core.Queues(core.DefaultVhost, "")), 0)
}

func TestQpidJMSLinkIsRefusedByANullTerminusAndADetach(t *testing.T) {
	c := startBroker(t).jms("app")
	c.refused(selecting(consumer("q", "queue"), "a = = 1"), wire.InvalidField)
	c.refused(sending("amq.gen-gone", "temporary-queue"), wire.NotFound)
	unknown := consumer("q", "queue")
	unknown.Source.Filter = wire.Map(wire.Symbol("f"), wire.Described(0x170, wire.List()))
	if c.attach(unknown).Source != nil {
		t.Fatal("a filter that cannot be applied was taken")
	}
	c.credit(unknown.Handle, 1) // it crosses the detach
	c.detached(wire.NotImplemented)
	c.sync()
}

func TestQpidJMSMayHaveSeenWhatItLeavesBecauseOfAnError(t *testing.T) {
	cause := &wire.Error{Condition: wire.ResourceLimitExceeded, Description: "local-idle-timeout expired"}
	for name, end := range map[string]func(*client){
		"detach": func(c *client) { c.write(&wire.Detach{Error: cause}); await[*wire.Detach](c) },
		"end":    func(c *client) { c.write(&wire.End{Error: cause}); await[*wire.End](c) },
		"close":  func(c *client) { c.write(&wire.Close{Error: cause}); await[*wire.Close](c) },
	} {
		b := startBroker(t)
		b.connect().fill("q", "a b")
		c := b.jms("app")
		c.take(c.link(consumer("q", "queue")), 2)
		end(c)
		same(t, "the counts after its "+name, counts(b.connect().browse("q")), []uint32{1, 1})
	}
}

func TestQpidJMSSeesRedeliveredAfterAnotherProtocolsConsumerHasLeft(t *testing.T) {
	b := startBroker(t)
	c, channel := b.jms("app"), b.library()
	c.fill("q", "acked seen new")
	first, _, err := channel.Get("q", false)
	check(errors.Join(err, first.Ack(false)))
	_, _, err = channel.Get("q", false)
	check(errors.Join(err, channel.Close()))
	same(t, "the counts", counts(c.take(c.link(consumer("q", "queue")), 2)), []uint32{1, 0})
}

func TestQpidJMSIsNotShownAnExpiryTimeThatNoLongerHolds(t *testing.T) {
	b := startBroker(t)
	b.declare("errors", setting("x-default-ttl", props.Int32(3_600_000)))
	b.declare("q", setting("x-error-queue", props.String("errors")))
	c := b.jms("app")
	c.send(c.link(sending("q")), text("a", (&wire.Properties{AbsoluteExpiryTime: wire.Some[int64](1)}).Append(nil)))
	if shown := c.take(c.link(consumer("errors", "queue")), 1)[0].properties().AbsoluteExpiryTime; shown.Value < time.Now().UnixMilli() {
		t.Errorf("the dead letter expires at %+v, and not by its new queue's default", shown)
	}
}
