package v10

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/props"
)

func withLimits(l core.Limits) func(*testBroker) { return func(b *testBroker) { b.options.Limits = l } }

func TestABadMessageIsRejectedAndItsLinkGoesOn(t *testing.T) {
	c := startBroker(t, withLimits(core.Limits{MaxBody: 1000, MaxHeaders: 500, MaxNesting: 3})).connect()
	sender, deep := c.link(sending("q")), wire.List(wire.List(wire.List(wire.List(nil))))
	for message, want := range map[string]wire.Condition{
		string(text(strings.Repeat("x", 1001))):                                      wire.ResourceLimitExceeded,
		string(text("", property("p", wire.Binary(make([]byte, 500))))):              wire.ResourceLimitExceeded,
		string(text("", property("p", deep))):                                        wire.ResourceLimitExceeded,
		string(section(wire.DescValue, deep)):                                        wire.ResourceLimitExceeded,
		string(wire.AppendDataPrefix(nil, 1<<30)):                                    wire.DecodeError,
		string(slices.Concat(text("a"), durable)):                                    wire.DecodeError,
		string(section(wire.DescProperties, wire.List(nil, wire.Bool(true)))):        wire.DecodeError,
		string(section(wire.DescHeader, wire.List(wire.String("yes")))):              wire.DecodeError,
		string(text("", (&wire.Properties{UserID: []byte("impostor")}).Append(nil))): wire.UnauthorizedAccess,
		string(text("", annotations("x-opt-delivery-time", wire.String("soon")))):    wire.PreconditionFailed,
	} {
		rejectedWith(t, c.offer(sender, []byte(message), nil), want)
	}
	c.send(sender, text(strings.Repeat("x", 1000)))
	same(t, "stored", len(c.browse("q")), 1)
}

func TestUnfinishedMessagesAreBounded(t *testing.T) {
	c := startBroker(t, withLimits(core.Limits{MaxBody: 1000, MaxHeaders: 500})).connect()
	begin := func(size int) {
		first := c.first(c.link(sending("q")))
		first.More = true
		c.writeRaw(c.part(first, make([]byte, size)))
	}
	begin(1501)
	c.detached(wire.MessageSizeExceeded)
	begin(1400)
	begin(1400)
	begin(1400)
	c.detached(wire.ResourceLimitExceeded)
	c.detach(1, true)
	begin(1400)
	c.sync()
}

func TestAMessageTooLargeForItsReceiverFailsEachTime(t *testing.T) {
	for _, mode := range []wire.SenderSettleMode{wire.SendUnsettled, wire.SendSettled} {
		b := startBroker(t)
		b.declare("q", setting("x-max-deliveries", props.Int32(1)).Append("x-error-queue", props.String("errors")))
		c := b.connect()
		c.fill("q", strings.Repeat("x", 200)+" next")
		small := receiving("q")
		small.MaxMessageSize, small.SenderSettleMode = 100, mode
		c.credit(c.link(small), 2)
		c.detached(wire.MessageSizeExceeded)
		same(t, "moved", len(c.take(c.link(receiving("errors")), 1)[0].body()), 200)
		next := c.take(c.link(receiving("q")), 1)
		same(t, "the next, and its count", []any{bodies(next), counts(next)}, []any{"next", []uint32{0}})
	}
}

func TestARefusedSubscriberLeavesNoQueue(t *testing.T) {
	b := startBroker(t, withLimits(core.Limits{MaxConsumers: 1}))
	c := b.connect()
	c.link(receiving("q"))
	for _, a := range []*wire.Attach{receiving("topic://t"), subscriber("s", "t", "shared"), durably(subscriber("s", "t"))} {
		c.refused(a, wire.ResourceLimitExceeded)
	}
	dynamic := receiving("")
	dynamic.Source.Dynamic = true
	c.refused(dynamic, wire.ResourceLimitExceeded)
	same(t, "the queues", len(b.core.Queues(core.DefaultVhost, "")), 1)
}

func TestTransactionsAreBoundedInNumberAndSize(t *testing.T) {
	c := startBroker(t, withLimits(core.Limits{MaxTxBytes: 2000})).connect()
	coordinator := c.coordinator()
	id := c.declare(coordinator)
	rejectedWith(t, c.offer(c.link(sending("q")), text(strings.Repeat("x", 2000)), id), wire.ResourceLimitExceeded)
	rejectedWith(t, c.offer(coordinator, discharge(id, false), nil), wire.TransactionRollback)
	var frames []byte
	for range maxTransactions {
		frames = append(frames, c.transfer(coordinator, declare, nil)...)
	}
	c.writeRaw(frames)
	for range maxTransactions {
		await[*wire.Disposition](c)
	}
	rejectedWith(t, c.offer(coordinator, declare, nil), wire.ResourceLimitExceeded)
}

func TestUnreadManagementAnswersAreBounded(t *testing.T) {
	b := startBroker(t)
	flood := func(a administrator) {
		var frames []byte
		for range maxUnreadResponses + 1 {
			frames = append(frames, a.transfer(a.requests, nil, nil)...)
		}
		a.writeRaw(frames)
	}
	withoutCredit := b.manage()
	flood(withoutCredit)
	withoutCredit.detached(wire.ResourceLimitExceeded)

	withoutWindow := b.smallFrames(0).manage()
	withoutWindow.credit(withoutWindow.responses, 1000)
	flood(withoutWindow)
	must(io.ReadAll(withoutWindow.conn))
}

func TestPermissionsApplyToLinksAndToEachMessage(t *testing.T) {
	alice := func(write string) auth.UserSpec {
		return auth.UserSpec{Name: "alice", Password: "secret", Grants: []auth.Grant{{Vhost: "/", Configure: "^own", Write: write, Read: "^own"}}}
	}
	b := startBroker(t, withUsers(alice("^amq.default$")))
	b.declare("theirs", nil)
	c := b.dial()
	c.login(plain("alice", "secret"))
	c.open(&wire.Open{})
	c.begin(0, 100)
	sender := c.link(sending("own"))
	c.send(sender, text("a"))
	dynamic := sending("")
	dynamic.Target.Dynamic = true
	for _, a := range []*wire.Attach{receiving("theirs"), sending("new"), sending("topic://t"), receiving("topic://t"), sending("/exchanges/amq.direct"), dynamic} {
		c.refused(a, wire.UnauthorizedAccess)
	}
	rejectedWith(t, c.offer(c.link(sending("")), text("b", to("topic://t")), nil), wire.UnauthorizedAccess)
	c.manage().expect("DELETE", "/queues/theirs", nil, 403)

	withUsers(alice("^$"))(b)
	rejectedWith(t, c.offer(sender, text("c"), nil), wire.UnauthorizedAccess)
	c.refused(sending("own2"), wire.UnauthorizedAccess)
	same(t, "the queues", len(b.core.Queues(core.DefaultVhost, "")), 2)
}

func TestAFrameWithAnImpossibleFieldEndsTheConnectionAndLosesNothing(t *testing.T) {
	for name, frame := range map[string]func(*client) []byte{
		"a range that ends before it begins": func(*client) []byte {
			return (&wire.Disposition{Role: wire.Receiver, First: 1, Last: 0, Settled: true, State: accepted}).Append(nil, 0)
		},
		"a long transaction id": func(c *client) []byte { return c.transfer(c.link(sending("q")), text("c"), make([]byte, 33)) },
	} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t)
			c := b.connect()
			c.fill("q", "a b")
			c.take(c.link(receiving("q")), 2)
			c.writeRaw(wire.AppendFrame(frame(c), 0, &wire.End{}))
			hasCondition(t, await[*wire.Close](c).Error, wire.DecodeError)
			same(t, "the queue", bodies(b.connect().browse("q")), "a b")
		})
	}
}

func TestAManagementRequestIsBoundedAsHeadersAre(t *testing.T) {
	a := startBroker(t, withLimits(core.Limits{MaxHeaders: 500})).manage()
	request := wire.Properties{MessageID: wire.Binary(make([]byte, 500))} // which its answer would repeat
	a.writeRaw(a.transfer(a.requests, request.Append(nil), nil))
	a.write(&wire.End{})
	a.detached(wire.ResourceLimitExceeded)
}
