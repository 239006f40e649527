package v10

import (
	"math"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core/props"
)

// worker has accepted the one message of "in", and sent one to "out", in a transaction.
// Its coordinator is on session 0, its receiver on 1 and its sender on 2.
type worker struct {
	*client
	id []byte
}

func (b *testBroker) worker() worker {
	w := worker{client: b.connect()}
	w.id = w.declare(w.coordinator())
	w.fill("in", "job")
	w.begin(1, math.MaxInt32)
	w.settle(in(w.id, accepted), w.take(w.link(receiving("in")), 1)...)
	w.begin(2, math.MaxInt32)
	w.offer(w.link(sending("out")), text("result"), w.id)
	return w
}

func (w worker) commit() wire.State {
	w.channel = 0
	return w.offer(0, discharge(w.id, false), nil)
}

func (w worker) endSession(channel uint16) {
	w.channel = channel
	w.write(&wire.End{})
	await[*wire.End](w.client)
}

func (b *testBroker) expectRolledBack() {
	b.t.Helper()
	c := b.connect()
	job := c.take(c.link(receiving("in")), 1)
	same(b.t, "the job's count", counts(job), []uint32{1})
	same(b.t, "the results", bodies(c.browse("out")), "")
}

func TestATransactionSpansSessions(t *testing.T) {
	b := startBroker(t)
	w := b.worker()
	same(t, "the commit", w.commit(), accepted)
	rejectedWith(t, w.commit(), wire.UnknownTransaction)
	b.losePower(w.client)
	c := b.connect()
	same(t, "in and out", bodies(c.browse("in"))+"/"+bodies(c.browse("out")), "/result")
}

func TestATransactionThatLosesAPartFailsWhole(t *testing.T) {
	for name, harm := range map[string]func(worker){
		"the sender's session ends":   func(w worker) { w.endSession(2) },
		"the receiver's session ends": func(w worker) { w.endSession(1) },
		"a send is rejected":          func(w worker) { rejectedWith(t, w.offer(0, []byte("garbage"), w.id), wire.DecodeError) },
		"a settled send fails": func(w worker) {
			w.writeRaw(w.transfer(w.link(presettled(sending(""))), text("nowhere"), w.id))
			w.detached(wire.PreconditionFailed)
		},
		"a link ends within a message": func(w worker) {
			first := w.first(0)
			first.More, first.State.TxnID = true, w.id
			w.writeRaw(w.part(first, nil))
			w.detach(0, true)
		},
		"another transaction has accepted a message": func(w worker) {
			w.fill("other", "job")
			got := w.take(w.link(receiving("other")), 1)
			w.settle(in(w.declare(w.coordinator()), accepted), got...)
			w.settle(in(w.id, accepted), got...)
		},
		"an accepted message has gone back": func(w worker) {
			w.fill("other", "job")
			receiver := w.link(receiving("other"))
			got := w.take(receiver, 1)
			w.detach(receiver, true)
			w.settle(in(w.id, accepted), got...)
		},
		"a send crosses the end of its session": func(w worker) {
			w.begin(3, 100)
			w.writeRaw(append(wire.AppendFrame(nil, 3, &wire.Detach{Handle: 9}), w.part(wire.Transfer{State: in(w.id, wire.State{})}, nil)...))
			await[*wire.End](w.client)
		},
		"a queue is full": func(w worker) { w.offer(w.link(sending("full")), text("more"), w.id) },
	} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t)
			b.declare("full", setting("x-max-length", props.Int32(0)).Append("x-overflow", props.String("reject-publish")))
			w := b.worker()
			harm(w)
			rejectedWith(t, w.commit(), wire.TransactionRollback)
			b.expectRolledBack()
		})
	}
}

func TestATransactionEndsWithItsCoordinator(t *testing.T) {
	for name, end := range map[string]func(worker){
		"detach": func(w worker) { w.detach(0, true) },
		"end":    func(w worker) { w.endSession(0) },
		"close":  func(w worker) { w.close() },
		"lost":   func(w worker) { _ = w.conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t)
			w := b.worker()
			w.channel = 0
			end(w)
			b.expectRolledBack()
		})
	}
}

func TestACommitFailsIfADeliveryInItsRangeHasTimedOut(t *testing.T) {
	b := startBroker(t)
	b.declare("in", setting("x-consumer-timeout", props.Int32(1)))
	c := b.connect()
	c.fill("in", "job")
	coordinator, receiver := c.coordinator(), c.link(receiving("in"))
	id, got := c.declare(coordinator), c.take(receiver, 2)
	c.write(&wire.Disposition{Role: wire.Receiver, First: got[0].id, Last: got[1].id, Settled: true, State: in(id, accepted)})
	rejectedWith(t, c.offer(coordinator, discharge(id, false), nil), wire.TransactionRollback)
}

func TestTheBrokerSettlesWhatATransactionHasLeftUnsettled(t *testing.T) {
	c := startBroker(t).connect()
	c.fill("q", "a")
	coordinator := c.coordinator()
	id, got := c.declare(coordinator), c.take(c.link(receiving("q")), 1)[0]
	c.write(&wire.Disposition{Role: wire.Receiver, First: got.id, Last: got.id, State: in(id, accepted)})
	c.writeRaw(c.transfer(coordinator, discharge(id, false), nil))
	same(t, "the settlement", await[*wire.Disposition](c), &wire.Disposition{Role: wire.Sender, First: got.id, Last: got.id, Settled: true, State: accepted})
	same(t, "the commit", await[*wire.Disposition](c).State, accepted)
	c.settle(in(id, accepted), got) // as Proton then does
	c.sync()
}

func TestWorkInAnUnknownTransactionIsRefused(t *testing.T) {
	c := startBroker(t).connect()
	c.fill("q", "a")
	coordinator, unknown := c.coordinator(), []byte("unknown")
	rejectedWith(t, c.offer(c.link(sending("q")), text("b"), unknown), wire.UnknownTransaction)
	rejectedWith(t, c.offer(coordinator, text("hello"), nil), wire.DecodeError)
	rejectedWith(t, c.offer(coordinator, section(wire.DescValue, (&wire.Declare{GlobalID: wire.String("g")}).Value()), nil), wire.NotImplemented)
	c.settle(in(unknown, accepted), c.take(c.link(receiving("q")), 1)...)
	hasCondition(t, await[*wire.End](c).Error, wire.UnknownTransaction)
	c.begin(1, 100)
	same(t, "the queue", bodies(c.drain(c.link(receiving("q")))), "a")
}

func TestControlVerbsPrepareAndCommitATransaction(t *testing.T) {
	b := startBroker(t)
	c := b.connect()
	coordinator, xid := c.coordinator(), property("xid", wire.String("x"))
	id := c.declare(coordinator)
	c.offer(c.link(sending("q")), text("a"), id)
	c.offer(c.link(sending("/exchanges/cairn.control/xa.prepare")), text("", xid), id)
	c.send(coordinator, discharge(id, false))
	b.losePower(c)
	c = b.connect()
	same(t, "prepared", bodies(c.browse("q")), "")
	c.send(c.link(sending("/exchange/cairn.control/xa.commit")), text("", xid))
	same(t, "committed", bodies(c.browse("q")), "a")
}

func TestTheFailVerbIsRefusedSinceItsTagsAreNotTheClients(t *testing.T) {
	c := startBroker(t).connect()
	c.fill("q", "a")
	c.take(c.link(receiving("q")), 1)
	verb := text("", property("delivery-tag", wire.Long(1)))
	same(t, "the verb", c.offer(c.link(sending("/exchanges/cairn.control/fail")), verb, nil).Kind, wire.Rejected)
}

func TestACommitBeforeAMessagesLastFrameEndsItsCoordinator(t *testing.T) {
	b := startBroker(t)
	w := b.worker()
	first := w.first(0)
	first.More, first.State.TxnID = true, w.id
	w.writeRaw(w.part(first, durable))
	w.channel = 0
	w.writeRaw(w.transfer(0, discharge(w.id, false), nil))
	w.detached(wire.TransactionRollback)
	b.expectRolledBack()
}

func TestAMessageInManyFramesHoldsNoCommitOnceItIsWholeOrAborted(t *testing.T) {
	w := startBroker(t).worker()
	w.offer(0, text(strings.Repeat("x", inboundFrameMax)), w.id)
	first := w.first(0)
	first.More, first.State.TxnID = true, w.id
	w.writeRaw(append(w.part(first, durable), w.part(wire.Transfer{Aborted: true}, nil)...))
	same(t, "the commit", w.commit(), accepted)
	same(t, "the results", len(w.browse("out")), 2)
}
