package core

import (
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// timeOutFirst gives a session with deliveries 1 and 2, of which 1 has timed out
// and gone to the error queue.
func (r *rig) timeOutFirst(ack AckMode) *Session {
	r.t.Helper()
	r.declare("q", tableOf("x-consumer-timeout", 1000, "x-max-deliveries", 1, "x-error-queue", "errors"))
	r.declare("out", nil)
	r.put(persistent("q", "slow", nil))
	s, _ := r.take(ConsumerSpec{Queue: "q", Ack: ack})
	r.pass(500)
	r.put(persistent("q", "in time", nil))
	r.quiesce()
	r.pass(501)
	r.drain("errors", "slow")
	return s
}

func TestTheConsumerTimeoutFailsEachDeliveryAtItsOwnTime(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", tableOf("x-consumer-timeout", 2*hourMS))
		r.put(persistent("q", "1", nil))
		s, _ := r.take(ConsumerSpec{Queue: "q"})
		r.pass(hourMS)
		r.put(persistent("q", "2", nil))
		r.quiesce()
		r.same("the redeliveries at the deadline", bodies(r.pass(hourMS)), nil)
		again := r.pass(1)
		r.same("the redeliveries after it", bodies(again), []string{"1"})
		r.count("the delivery count", int64(again[0].Count), 2)

		r.must(s.Settle(One(1), Accepted, "", nil))
		r.count("unacked after a late ack", r.stats("q").Unacked, 2)
		r.must(s.Settle(One(again[0].Tag), Accepted, "", nil))
		r.same("the next redeliveries", bodies(r.pass(hourMS)), []string{"2"})
		r.refused(s.Settle(One(99), Accepted, "", nil), fault.WrongState, "unknown delivery tag")
	})
}

func TestACommitFailsIfItsAckCoversADeliveryThatTimedOut(t *testing.T) {
	for name, c := range map[string]struct {
		mode  AckMode
		acked Range
	}{
		"by its tag": {AckIndividual, One(1)},
		"multiple":   {AckIndividual, UpTo(2)},
		"all":        {AckIndividual, All()},
		"cumulative": {AckCumulative, One(2)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			s := r.timeOutFirst(c.mode)
			tx := r.begin(s)
			r.publishIn(tx, persistent("out", "the result of both", nil))
			r.must(s.Settle(c.acked, Accepted, "", tx))
			_, err := tx.Commit()
			r.refused(err, fault.RolledBack, "withdrawn")
			r.drain("out")
		})
	}
}

func TestATimeoutDoesNotFailTheCommitOfOtherDeliveries(t *testing.T) {
	for name, settle := range map[string]func(*rig, *Session, *Tx){
		"a single ack": func(r *rig, s *Session, tx *Tx) { r.must(s.Settle(One(2), Accepted, "", tx)) },
		"a multiple ack after the late one": func(r *rig, s *Session, tx *Tx) {
			r.must(s.Settle(One(1), Accepted, "", nil))
			r.must(s.Settle(UpTo(2), Accepted, "", tx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			s := r.timeOutFirst(AckIndividual)
			tx := r.begin(s)
			settle(r, s, tx)
			_, err := tx.Commit()
			r.must(err)
			r.count("unacked", r.stats("q").Unacked, 0)
		})
	}
}

func TestATransactionCountsEachDeliveryAndTheBodiesThatItMayMove(t *testing.T) {
	const limit = 16 << 10
	large := []*Publishing{persistent("q", strings.Repeat("x", limit), nil)}
	var many []*Publishing
	for range limit / txOpWeight {
		many = append(many, persistent("q", "", nil))
	}
	for name, c := range map[string]struct {
		messages             []*Publishing
		reject, moved, fails bool
	}{
		"one ack of many":                   {messages: many, fails: true},
		"a large one for the error queue":   {messages: large, reject: true, moved: true, fails: true},
		"a large one that is acked":         {messages: large, moved: true},
		"a large one that is just given up": {messages: large, reject: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{Limits: Limits{MaxTxBytes: limit}})
			if c.moved {
				r.declare("q", tableOf("x-error-queue", "errors"))
			} else {
				r.declare("q", nil)
			}
			r.put(c.messages...)
			s, _ := r.take(ConsumerSpec{Queue: "q"})
			tx := r.begin(s)
			if c.reject {
				r.must(s.Settle(All(), Rejected, "", tx))
			} else {
				r.must(s.Settle(All(), Accepted, "", tx))
			}
			if _, err := tx.Commit(); c.fails {
				r.refused(err, fault.Limit, "max-transaction-size")
				r.count("unacked", r.stats("q").Unacked, int64(len(c.messages)))
			} else {
				r.must(err)
			}
		})
	}
}

func TestCancelledConsumersCannotPileUpDeliveriesOnASession(t *testing.T) {
	r := newRig(t, Options{Limits: Limits{MaxPrefetch: 2}})
	r.declare("q", nil)
	r.fill("q", 30)
	s := r.client.NewSession()
	for range 15 {
		k, _ := r.subscribe(s, ConsumerSpec{Queue: "q"})
		r.quiesce()
		k.Cancel()
	}
	r.count("unacked", r.stats("q").Unacked, 2*prefetchesPerSession)
	r.subscribe(s, ConsumerSpec{Queue: "q"})
	r.must(s.Settle(One(1), Accepted, "", nil))
	r.same("the deliveries after an ack", bodies(r.quiesce()), []string{"20"})
}

func TestOnlyATransactionsOwnMovesMustFitOneCommit(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", tableOf("x-error-queue", "errors"))
	for range 12 {
		r.put(persistent("q", strings.Repeat("x", maxUnitBytes), nil))
	}
	s, _ := r.take(ConsumerSpec{Queue: "q"})
	commitsFor := func(work func()) int64 {
		before := r.broker.store.Commits()
		work()
		r.must(r.client.Wait())
		return int64(r.broker.store.Commits() - before)
	}
	tx, err := s.Begin()
	r.must(err)
	if n := commitsFor(func() {
		r.must(s.Settle(UpTo(6), Rejected, "", nil))
		r.must(s.Settle(UpTo(12), Rejected, "", tx))
		_, err := tx.Commit()
		r.must(err)
	}); n < 3 {
		t.Errorf("twelve large moves took %d commits, want the plain ones in parts", n)
	}
	r.count("moved", r.stats("errors").Ready, 12)
}

func TestACommitNeedsNoRoomForWhatConsumersTakeAtOnce(t *testing.T) {
	for sent, fits := range map[int]bool{3: true, 4: false} {
		r := newRig(t, Options{})
		r.declare("q", tableOf("x-max-length", 1, "x-overflow", "reject-publish"))
		s, _ := r.take(ConsumerSpec{Queue: "q", Prefetch: 2})
		tx, err := s.Begin()
		r.must(err)
		for range sent {
			_, err = s.Publish(persistent("q", "m", nil), tx)
			r.must(err)
		}
		if _, err := tx.Commit(); (err == nil) != fits {
			t.Errorf("a commit of %d: %v", sent, err)
		}
	}
}

func TestRecoverOffersOtherSessionsFirstWhatASharedPrefetchHeld(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.fill("q", 3)
	s := r.client.NewSession()
	s.SetPrefetch(2)
	r.subscribe(s, ConsumerSpec{Queue: "q"})
	r.quiesce()
	_, other := r.subscribe(r.client.NewSession(), ConsumerSpec{Queue: "q", Prefetch: 3})
	r.quiesce()
	s.Recover()
	if got := r.quiesce(); len(got) != 2 || got[0].by != other || got[1].by != other {
		t.Errorf("got %v, want both with the other consumer", got)
	}
	r.put(persistent("q", "later", nil))
	r.same("what the first consumer gets next", bodies(r.quiesce()), []string{"later"})
}

func TestABridgesConsumerStartsOnlyAfterACommit(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.settleQueues()
	before := r.broker.store.Commits()
	r.subscribe(r.client.NewSession(), ConsumerSpec{Queue: "q", Bridge: "b"})
	if r.broker.store.Commits() == before {
		t.Error("it started without one, as it could on a leader that has been cut off")
	}
}

func TestAMessageOnItsWayBackIsStillCounted(t *testing.T) {
	for _, settings := range []props.Table{nil, tableOf("x-redelivery-delay", 1000)} {
		r := newRig(t, Options{})
		r.declare("q", settings)
		r.fill("q", 3)
		s, _ := r.take(ConsumerSpec{Queue: "q"})
		r.must(s.Settle(All(), Failed, "", nil))
		r.client.work().applySettlements() // the queue knows, and the store does not yet
		r.count("unacked", r.client.vhost.queue("q").stats().Unacked, 3)
	}
}

func TestAnotherConsumersLateAckDoesNotHideATimeout(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", tableOf("x-consumer-timeout", 1000, "x-max-deliveries", 1, "x-error-queue", "errors"))
	s, spec := r.client.NewSession(), ConsumerSpec{Queue: "q", RetriesItself: true}
	first, _ := r.subscribe(s, spec)
	second, _ := r.subscribe(s, spec)
	r.fill("q", 2)
	r.quiesce()
	r.pass(1001)
	r.must(s.Settle(Between(2, 2).Of(second), Accepted, "", nil))
	second.Leave()
	r.put(persistent("q", "in time", nil))
	r.quiesce()

	tx := r.begin(s)
	r.must(s.Settle(Through(1, 3).Of(first), Accepted, "", tx))
	_, err := tx.Commit()
	r.refused(err, fault.RolledBack, "withdrawn")

	r.must(s.Settle(Through(3, 3).Of(first), Accepted, "", tx))
	_, err = tx.Commit()
	r.must(err)
}
