package core

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
)

// transcript is a DrainSink that notes what it is told, in order.
type transcript struct {
	inbox
	lines []string
}

func (s *transcript) Deliver(d *Delivery) error {
	s.lines = append(s.lines, string(d.Message.Body))
	return s.inbox.Deliver(d)
}

func (s *transcript) Drained(unused int64) error {
	s.lines = append(s.lines, fmt.Sprint("unused ", unused))
	return nil
}

func (s *transcript) expect(want ...string) {
	s.rig.t.Helper()
	s.rig.quiesce()
	s.rig.same("what the sink was told", s.lines, want)
	s.lines = nil
}

func (r *rig) subscribeByGrant(s *Session) (*Consumer, *transcript) {
	r.t.Helper()
	sink := &transcript{inbox: inbox{rig: r}}
	k, err := s.Subscribe(ConsumerSpec{Queue: "q", GrantsCredit: true, Sink: sink})
	r.must(err)
	k.Start()
	return k, sink
}

func TestGrantsAndPausesDecideWhatIsDelivered(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", nil)
		r.fill("q", 6)
		s := r.client.NewSession()
		k, sink := r.subscribeByGrant(s)
		sink.expect()
		k.SetCredit(2)
		sink.expect("0", "1")
		r.must(s.Settle(All(), Accepted, "", nil))
		sink.expect()

		k.Pause(true)
		k.GrantUpTo(5)
		k.GrantUpTo(4)
		sink.expect()
		k.Pause(false)
		sink.expect("2", "3")
	})
}

func TestADrainIsAnsweredAfterWhatTheClientHasPublished(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", nil)
		r.fill("q", 2)
		s := r.client.NewSession()
		k, sink := r.subscribeByGrant(s)
		r.publish(s, persistent("q", "own", nil))
		k.SetCredit(5)
		k.Drain()
		sink.expect("0", "1", "own", "unused 2")

		r.fill("q", 2)
		sink.expect()
		k.SetCredit(1)
		k.Drain()
		sink.expect("0", "unused 0")
	})
}

func TestSettleCoversJustItsRange(t *testing.T) {
	for name, c := range map[string]struct {
		settled Range
		left    []string
	}{
		"one":             {One(2), []string{"0", "2", "3"}},
		"up to":           {UpTo(2), []string{"2", "3"}},
		"between":         {Between(2, 3), []string{"0", "3"}},
		"past the last":   {Between(3, 99), []string{"0", "1"}},
		"with none in it": {Between(50, 99), counting(0, 4, 1)},
		"backwards":       {Between(3, 2), counting(0, 4, 1)},
		"all":             {All(), nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			r.declare("q", nil)
			r.fill("q", 4)
			s, _ := r.take(ConsumerSpec{Queue: "q"})
			r.must(s.Settle(c.settled, Accepted, "", nil))
			r.refused(s.Settle(UpTo(5), Accepted, "", nil), fault.WrongState, "unknown delivery tag 5")
			s.Close()
			r.drain("q", c.left...)
		})
	}
}

func TestARangeOfOneConsumerLeavesTheOthersToBeSettled(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	s := r.client.NewSession()
	odd, _ := r.subscribe(s, ConsumerSpec{Queue: "q", Selector: "odd"})
	r.subscribe(s, ConsumerSpec{Queue: "q", Selector: "NOT odd"})
	r.fill("q", 4)
	r.quiesce()
	r.must(s.Settle(All().Of(odd), Accepted, "", nil))
	r.must(s.Settle(All(), Released, "", nil))
	r.same("the redeliveries", bodies(r.quiesce()), []string{"0", "2"})
}

func TestEachOutcomeActsAtOnceOrAtTheCommit(t *testing.T) {
	for name, c := range map[string]struct {
		outcome    Outcome
		next       string
		deadLetter []string
	}{
		"accepted": {Accepted, "1 count 1 redelivered false", nil},
		"rejected": {Rejected, "1 count 1 redelivered false", []string{"0"}},
		"failed":   {Failed, "0 count 2 redelivered true", nil},
		"released": {Released, "0 count 1 redelivered true", nil},
		"unseen":   {Unseen, "0 count 1 redelivered false", nil},
	} {
		for _, inTx := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " in a transaction ", inTx), func(t *testing.T) {
				eachBudget(t, func(r *rig) {
					r.declare("errors", nil)
					r.declare("q", tableOf("x-error-queue", "errors"))
					r.fill("q", 2)
					s, _ := r.take(ConsumerSpec{Queue: "q", Prefetch: 1})
					if inTx {
						tx := r.begin(s)
						r.must(s.Settle(All(), Rejected, "", tx))
						tx.Rollback("")
						r.must(s.Settle(All(), c.outcome, "", tx))
						r.same("the deliveries before the commit", bodies(r.quiesce()), nil)
						_, err := tx.Commit()
						r.must(err)
					} else {
						r.must(s.Settle(All(), c.outcome, "", nil))
					}
					var next []string
					for _, d := range r.quiesce() {
						next = append(next, fmt.Sprintf("%s count %d redelivered %t", d.Message.Body, d.Count, d.Redelivered))
					}
					r.same("the next deliveries", next, []string{c.next})
					r.drain("errors", c.deadLetter...)
				})
			})
		}
	}
}

func TestReceivedMakesRoomOnceAndSettlesNothing(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.fill("q", 4)
	s, _ := r.take(ConsumerSpec{Queue: "q", Prefetch: 1})
	tx := r.begin(s)
	r.must(s.Settle(One(1), Received, "", tx))
	r.must(s.Settle(One(1), Received, "", nil))
	r.same("the deliveries after it", bodies(r.quiesce()), []string{"1"})
	tx.Rollback("")
	r.must(s.Settle(UpTo(1), Accepted, "", nil))
	r.same("the deliveries after its ack", bodies(r.quiesce()), nil)
	r.must(s.Settle(One(2), Received, "", nil))
	r.same("the deliveries after the next", bodies(r.quiesce()), []string{"2"})
	s.Close()
	r.drain("q", "1", "2", "3")
}

func TestAPanicInCoreStopsTheBrokerAndFreesItsLocks(t *testing.T) {
	for name, run := range map[string]func(q *queueHost, bug func()){
		"in an update":   (*queueHost).update,
		"under the lock": (*queueHost).locked,
		"in a task":      func(q *queueHost, bug func()) { q.broker.spawn(bug) },
		"in a completion": func(q *queueHost, bug func()) {
			u := q.broker.newUnit(nil)
			u.ordered, u.after = true, append(u.after, bug)
			u.submit()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			r.declare("q", nil)
			r.fill("q", 2)
			q := r.client.vhost.queue("q")
			run(q, func() { panic("a bug") })
			<-r.broker.Failed()
			if err := r.broker.Err(); !strings.Contains(err.Error(), "a bug") {
				t.Errorf("the broker stopped with %v", err)
			}
			q.locked(func() {})
			_, _ = r.client.NewSession().Publish(persistent("q", "late", nil), nil) // Wait gives its error too
			if r.client.Wait() == nil {
				t.Error("a publish was confirmed after the panic")
			}

			r.client.Close()
			_ = r.broker.Close() // it repeats the failure
			r.open()
			r.drain("q", "0", "1")
		})
	}
}

func TestARecoverKeepsTheAnswerToADrain(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.fill("q", 1)
	s := r.client.NewSession()
	k, sink := r.subscribeByGrant(s)
	k.SetCredit(3)
	k.Drain()
	r.settleQueues() // the answer is in the outbox, and the writer has not taken it
	s.Recover()
	sink.expect("0", "unused 2")
}

func TestATagOfAnotherConsumerLeavesItToACumulativeAck(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.declare("empty", nil)
	r.fill("q", 3)
	s, _ := r.take(ConsumerSpec{Queue: "q", Ack: AckCumulative})
	other, _ := r.subscribe(s, ConsumerSpec{Queue: "empty"})
	r.must(s.Settle(One(1).Of(other), Accepted, "", nil))
	r.must(s.Settle(One(2), Accepted, "", nil))
	s.Close()
	r.drain("q", "2")
}

func TestAnswersToDrainsCountAsUnreadReplies(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	k, _ := r.subscribeByGrant(r.client.NewSession())
	for range 20_000 {
		k.Drain()
	}
	if unread := r.client.outbox.unreadReplies(); unread <= maxUnreadReplies {
		t.Errorf("they count as %d bytes, so a client that reads none could go on asking", unread)
	}
}
