package core

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/txn"
)

func prepareAs(tx *Tx, xid string) error {
	verb := transient("xa.prepare", "", tableOf("xid", xid))
	verb.Exchange = ControlExchange
	if _, err := tx.session.Publish(verb, tx); err != nil {
		return err
	}
	_, err := tx.Commit()
	return err
}

// prepare prepares a transaction that acks all that s holds and sends messages,
// and closes s.
func (r *rig) prepare(s *Session, xid string, messages ...*Publishing) {
	r.t.Helper()
	tx := r.begin(s)
	r.must(s.Settle(All(), Accepted, "", tx))
	r.publishIn(tx, messages...)
	r.must(prepareAs(tx, xid))
	s.Close()
}

func TestPreparedAcksDeepInABacklogSurviveRestarts(t *testing.T) {
	const backlog = 1500
	held := []string{"0", "700", "1499"}
	others := slices.DeleteFunc(counting(0, backlog, 1), func(body string) bool { return slices.Contains(held, body) })
	for name, test := range map[string]func(*rig){
		"commit, then consume": func(r *rig) {
			r.must(r.client.Resolve("x", true))
			r.drain("q", others...)
		},
		"roll back, then consume": func(r *rig) {
			r.must(r.client.Resolve("x", false))
			r.count("the delivery count", int64(r.drain("q", counting(0, backlog, 1)...)[700].Count), 2)
		},
		"consume, then commit": func(r *rig) {
			r.drain("q", others...)
			r.must(r.client.Resolve("x", true))
		},
		"purge, then roll back": func(r *rig) {
			purged, err := r.client.PurgeQueue("q")
			r.must(err)
			r.count("purged", purged, int64(len(others)))
			r.restart()
			r.must(r.client.Resolve("x", false))
			r.drain("q", held...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{MemoryBudget: 20 << 10})
			r.declare("q", nil)
			r.fill("q", backlog)
			s, got := r.take(ConsumerSpec{Queue: "q", Selector: "n = 0 OR n = 700 OR n = 1499"})
			r.same("the deliveries", bodies(got), held)
			r.prepare(s, "x")
			r.losePower()
			r.count("unacked", r.stats("q").Unacked, 3)
			r.count("ready", r.stats("q").Ready, backlog-3)
			test(r)
			r.count("left", r.stats("q").Ready+r.stats("q").Unacked, 0)
			r.losePower()
			r.drain("q")
		})
	}
}

func TestARestartTakesOnlyTheTransientPartsOfAPreparedTransaction(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("in", nil)
		r.declare("out", nil)
		for _, name := range []string{"gone", "remade"} {
			_, err := r.client.DeclareQueue(QueueSpec{Name: name, Args: tableOf("x-max-length", 1, "x-overflow", "reject-publish")})
			r.must(err)
		}
		r.put(transient("in", "transient", nil), persistent("in", "persistent", nil))
		s, _ := r.take(ConsumerSpec{Queue: "in"})
		r.prepare(s, "acks")
		r.prepare(r.client.NewSession(), "sends",
			persistent("gone", "a", nil), persistent("remade", "b", nil), transient("out", "c", nil), persistent("out", "d", nil))
		r.restart()

		r.declare("remade", nil)
		r.must(r.client.Resolve("sends", true))
		r.must(r.client.Resolve("acks", false))
		r.drain("in", "persistent")
		r.drain("out", "c", "d")
		r.drain("remade", "b")
		r.count("reserved", r.client.vhost.queue("remade").state.Stats().Reserved.Count, 0)
		r.count("dropped with their queue", int64(r.broker.Stats().Dropped[queue.DropQueueDeleted]), 1)
	})
}

func TestNoTimerResolvesAPreparedTransactionOrTakesWhatItHolds(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("in", tableOf("x-expires", 1000, "x-message-ttl", 500, "x-consumer-timeout", 100, "x-error-queue", "errors"))
		r.declare("out", tableOf("x-expires", 1000, "x-message-ttl", 500))
		for _, xid := range []string{"committed", "rolled back"} {
			job := persistent("in", xid, nil)
			job.Expires = r.clock.Now() + 200
			r.put(job)
			s, _ := r.take(ConsumerSpec{Queue: "in"})
			r.prepare(s, xid, persistent("out", xid, nil))
		}
		r.pass(30 * 24 * hourMS)
		r.restart()
		r.pass(30 * 24 * hourMS)
		r.count("prepared", int64(len(r.client.Prepared())), 2)
		r.drain("errors")

		r.must(r.client.Resolve("committed", true))
		r.must(r.client.Resolve("rolled back", false))
		r.drain("errors", "rolled back")
		r.drain("out", "committed")
		r.pass(1000)
		if r.client.vhost.queue("in") != nil || r.client.vhost.queue("out") != nil {
			r.t.Error("a queue has not expired after the transactions were resolved")
		}
	})
}

func TestOutcomesAreRememberedForSevenDays(t *testing.T) {
	r := newRig(t, Options{})
	r.prepare(r.client.NewSession(), "done")
	r.must(r.client.Resolve("done", true))
	r.must(r.client.Resolve("undone", false))
	r.pass(7*24*hourMS - 1)
	r.losePower()
	r.refused(r.client.Resolve("done", false), fault.Resolved, "committed")
	r.refused(prepareAs(r.begin(r.client.NewSession()), "undone"), fault.Resolved, "rolled back")
	r.pass(1)
	r.refused(r.client.Resolve("done", true), fault.UnknownXID, "done")
	r.prepare(r.client.NewSession(), "undone")
	r.must(r.client.Resolve("undone", true))
	r.refused(r.client.Resolve("undone", false), fault.Resolved, "committed")
}

func TestAnAutoDeleteQueueWaitsForItsPreparedTransaction(t *testing.T) {
	for _, stopping := range []bool{false, true} {
		r := newRig(t, Options{})
		_, err := r.client.DeclareQueue(QueueSpec{Name: "q", Durable: true, AutoDelete: true})
		r.must(err)
		r.fill("q", 1)
		s, _ := r.take(ConsumerSpec{Queue: "q"})
		r.prepare(s, "x")
		r.count("unacked", r.stats("q").Unacked, 1)
		if stopping {
			r.broker.BeginShutdown()
		}
		r.must(r.client.Resolve("x", false))
		if kept := r.client.HasQueue("q"); kept != stopping {
			t.Errorf("the queue is kept: %t, where the broker is stopping: %t", kept, stopping)
		}
	}
}

func TestAnExclusiveQueueGoesWithItsOwnerAndTheRestStillCommits(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("out", nil)
	owner := r.another()
	_, err := owner.DeclareQueue(QueueSpec{Name: "private", Exclusive: true})
	r.must(err)
	r.prepare(r.client.NewSession(), "x", persistent("private", "a", nil), persistent("out", "b", nil))
	owner.Close()
	r.must(r.client.Resolve("x", true))
	r.drain("out", "b")
	r.count("dropped with their queue", int64(r.broker.Stats().Dropped[queue.DropQueueDeleted]), 1)
}

func TestAPreparedAckHoldsBackItsGroupAcrossARestart(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", tableOf("x-redelivery-delay", 100))
		group := tableOf("JMSXGroupID", "g")
		r.put(persistent("q", "1", group), persistent("q", "2", group))
		s, _ := r.take(ConsumerSpec{Queue: "q"})
		r.prepare(s, "x")
		r.restart()
		r.drain("q")
		r.must(r.client.Resolve("x", false))
		r.pass(101)
		r.drain("q", "1")
	})
}

func TestARefusedPrepareKeepsNoPinAndNoRoom(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("roomy", tableOf("x-max-length", 1, "x-overflow", "reject-publish"))
	r.declare("full", tableOf("x-max-length", 0, "x-overflow", "reject-publish"))
	tx, table := r.begin(r.client.NewSession()), &r.client.vhost.xa

	r.publishIn(tx, persistent("roomy", "a", nil), persistent("full", "b", nil))
	r.refused(prepareAs(tx, "x"), fault.Full, "full")
	r.publishIn(tx, persistent("roomy", "a", nil))
	r.refused(prepareAs(tx, "\xff"), fault.Invalid, "UTF-8")
	r.must(table.Add("others", nil, txn.MaxWeight-1))
	r.publishIn(tx, persistent("roomy", "a", nil))
	r.refused(prepareAs(tx, "x"), fault.Limit, "limit")

	r.count("prepared", int64(table.Count()), 1)
	r.must(table.Add("the last that fits", nil, 1))
	r.put(persistent("roomy", "fits", nil))
	for _, name := range []string{"roomy", "full"} {
		_, err := r.client.DeleteQueue(name, false, false)
		r.must(err)
	}
}

func TestAQueueThatIsMadeAgainBeforeThePrepareIsTheOneThatIsHeld(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	tx := r.begin(r.client.NewSession())
	r.publishIn(tx, persistent("q", "a", nil))
	_, err := r.client.DeleteQueue("q", false, false)
	r.must(err)
	r.declare("q", nil)
	r.must(prepareAs(tx, "x"))
	_, err = r.client.DeleteQueue("q", false, false)
	r.refused(err, fault.InUse, "prepared")
	r.must(r.client.Resolve("x", true))
	r.drain("q", "a")
}

func TestAVhostIsDeletedOrHasAPreparedTransactionButNeverBoth(t *testing.T) {
	r := newRig(t, Options{})
	var kept []string
	for _, name := range counting(0, 50, 1) {
		r.must(r.broker.CreateVhost(name))
		c, err := r.broker.ConnectAsBroker(name)
		r.must(err)
		tx, prepared := r.begin(c.NewSession()), make(chan error)
		go func() { prepared <- prepareAs(tx, "x") }()
		if n, _ := strconv.Atoi(name); n%2 == 0 {
			r.settleQueues() // a head start
		}
		deleteErr, prepareErr := r.broker.DeleteVhost(name), <-prepared
		c.Close()
		if (deleteErr == nil) == (prepareErr == nil) {
			t.Fatalf("the deletion gave %v, and the prepare %v", deleteErr, prepareErr)
		}
		if prepareErr == nil {
			kept = append(kept, name)
		}
	}
	r.losePower()
	r.same("the vhosts", r.broker.Vhosts(), slices.Sorted(slices.Values(append(kept, DefaultVhost))))
}

func TestRivalResolversAgreeOnOneOutcome(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("in", nil)
	r.declare("out", nil)
	xids := counting(0, 30, 1)
	for _, xid := range xids {
		r.put(persistent("in", xid, nil))
		s, _ := r.take(ConsumerSpec{Queue: "in"})
		r.prepare(s, xid, persistent("out", xid, nil))
	}
	var committed, rolledBack []string
	for n, xid := range xids {
		var succeeded [4]bool // the even ones commit
		var rivals sync.WaitGroup
		for i := range succeeded {
			i = (i + n) % len(succeeded)
			rivals.Go(func() {
				c := r.another()
				defer c.Close()
				succeeded[i] = c.Resolve(xid, i%2 == 0) == nil
			})
		}
		rivals.Wait()
		switch succeeded {
		case [4]bool{true, false, true, false}:
			committed = append(committed, xid)
		case [4]bool{false, true, false, true}:
			rolledBack = append(rolledBack, xid)
		default:
			t.Fatalf("commit, rollback, commit and rollback succeeded so: %v", succeeded)
		}
	}
	r.losePower()
	r.drain("out", committed...)
	r.drain("in", rolledBack...)
}

func TestARollbackMovesLargeMessagesToTheErrorQueueInParts(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", tableOf("x-max-deliveries", 1, "x-error-queue", "errors"))
	var large []string
	for _, n := range counting(0, 2, 1) {
		large = append(large, strings.Repeat(n, maxUnitBytes+1))
		r.put(persistent("q", large[len(large)-1], nil))
	}
	s, _ := r.take(ConsumerSpec{Queue: "q"})
	r.prepare(s, "x")
	before := r.broker.store.Commits()
	r.must(r.client.Resolve("x", false))
	if commits := r.broker.store.Commits() - before; commits < 2 {
		t.Errorf("the moves took %d commits, and so were all in memory at once", commits)
	}
	r.losePower()
	r.refused(r.client.Resolve("x", true), fault.Resolved, "rolled back")
	r.drain("errors", large...)
	r.drain("q")
}
