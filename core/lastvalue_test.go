package core

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/queue"
)

// declareLastValues declares "q" with the key k, and further settings as for tableOf.
func (r *rig) declareLastValues(more ...any) {
	r.t.Helper()
	r.declare("q", tableOf(append(more, "x-last-value-key", "k")...))
}

// setLastValuePolicy gives "q" a header, or takes that away, for the next starts too.
func (r *rig) setLastValuePolicy(header string) {
	r.t.Helper()
	if r.opts.Definitions.Policies = nil; header != "" {
		r.opts.Definitions.Policies = []Policy{{Name: "latest", Pattern: "^q$", Definition: tableOf("x-last-value-key", header)}}
	}
	r.must(r.broker.SetPolicies(r.opts.Definitions.Policies))
}

// valueOf gives a message for "q" whose key is the first letter of its body.
func valueOf(body string, more ...any) *Publishing {
	return persistent("q", body, tableOf(append(more, "k", body[:1])...))
}

func (r *rig) putValues(bodies ...string) {
	r.t.Helper()
	for _, body := range bodies {
		r.put(valueOf(body))
	}
}

func (r *rig) refusedAsFull(p *Publishing) {
	r.t.Helper()
	_, err := r.client.NewSession().Publish(p, nil)
	r.refused(err, fault.Full, "full")
}

func TestAReplacementTakesTheRoomOfTheMessageThatItReplaces(t *testing.T) {
	for _, overflow := range []string{"drop-head", "reject-publish", "reject-publish-dlx"} {
		eachBudget(t, func(r *rig) {
			r.declareLastValues("x-max-length", 2, "x-overflow", overflow)
			r.put(valueOf("a1"), valueOf("a2"), valueOf("b1"), valueOf("b2"), valueOf("b3"))
			r.putValues("b4")
			r.drain("q", "a2", "b4")

			tx := r.begin(r.client.NewSession())
			r.publishIn(tx, valueOf("a1"), valueOf("a2"), valueOf("b1"), valueOf("a3"))
			_, err := tx.Commit()
			r.must(err)
			r.settleQueues()
			r.count("the reserved messages", r.client.vhost.queue("q").state.Stats().Reserved.Count, 0)
			r.drain("q", "b1", "a3")
		})
	}
}

func TestAKeyTakesRoomOnceWhileItsMessagesAreOnTheirWay(t *testing.T) {
	r := newRig(t, Options{})
	r.declareLastValues("x-max-length", 2, "x-overflow", "reject-publish")
	other := r.another()
	r.publish(other.NewSession(), valueOf("a1"))
	r.publish(other.NewSession(), valueOf("a2"))
	r.putValues("b1")
	other.Close()
	r.drain("q", "b1", "a2")
}

func TestAFullLastValueQueueRefusesWhatNeedsMoreRoom(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declareLastValues("x-max-length", 2, "x-max-length-bytes", 6, "x-overflow", "reject-publish")
		r.putValues("a1", "b1", "b222")
		r.refusedAsFull(valueOf("c"))
		r.refusedAsFull(valueOf("a22"))
		r.refusedAsFull(valueOf("a2", "x-delay", 1000))
		s, _ := r.take(ConsumerSpec{Queue: "q", Prefetch: 1})
		r.putValues("c1")
		r.refusedAsFull(valueOf("a2")) // a1 is with the consumer, and has no room to give
		r.must(s.Settle(All(), Accepted, "", nil))
		s.Close()
		r.drain("q", "b222", "c1")
	})
}

func TestOnlyAMessageThatBecomesReadyReplacesAnother(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declareLastValues()
		r.put(valueOf("a late", "x-delay", 1000), valueOf("a1"), valueOf("b1", "x-dedup-id", "1"), valueOf("b2"), valueOf("c1"))
		r.put(valueOf("b1", "x-dedup-id", "1"))
		tx := r.begin(r.client.NewSession())
		r.publishIn(tx, valueOf("c rolled back"))
		tx.Rollback("")
		r.count("the ready messages", r.stats("q").Ready, 3)
		r.restart()
		r.pass(2000)
		r.drain("q", "b2", "c1", "a late")
	})
}

func TestAMessageThatWaitsForItsRedeliveryIsReplaced(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declareLastValues("x-redelivery-delay", 1000)
		r.put(valueOf("a1", "JMSXGroupID", "g"), valueOf("b1"), valueOf("c1"))
		s, _ := r.take(ConsumerSpec{Queue: "q", Prefetch: 3})
		r.putValues("b2")
		s.Close()
		r.settleQueues()
		r.put(valueOf("a2", "JMSXGroupID", "g"))
		r.drain("q", "b2", "a2")
		r.pass(2000)
		r.drain("q", "c1")
	})
}

func TestAReplacedMessageIsNoDeadLetterButAnUnsettledOneMayStillBecomeOne(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declareLastValues("x-error-queue", "errors", "x-message-ttl", 1000)
		r.putValues("a1", "b1", "b2")
		s, got := r.take(ConsumerSpec{Queue: "q", Selector: "k = 'a'"})
		r.pass(600)
		r.putValues("a2", "b3")
		r.must(s.Settle(One(got[0].Tag), Rejected, "", nil))
		r.must(s.Settle(One(r.quiesce()[0].Tag), Accepted, "", nil))
		s.Close()
		r.pass(600)
		r.drain("errors", "a1")
		r.pass(600)
		r.drain("errors", "b3")
		r.checkFolder()
	})
}

func TestOfADeadLetterAndTheMessageThatItMeetsTheLaterPublishedStays(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declareLastValues("x-max-length", 3, "x-overflow", "reject-publish")
		r.declare("retry", tableOf("x-dead-letter-exchange", "", "x-dead-letter-routing-key", "q"))
		retry := func(body string) *Publishing { return persistent("retry", body, tableOf("k", body[:1])) }
		r.put(retry("a1"), valueOf("a2"), valueOf("b1"), retry("b2"), retry("c1"), retry("c2"))
		r.rejectAll("retry")
		r.losePower()
		r.drain("q", "a2", "b2", "c2")
	})
}

func TestAReplayLeavesWhatWouldReplaceAMessage(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declareLastValues("x-error-queue", "errors")
		for _, body := range []string{"a1", "b1", "b2"} {
			r.putValues(body)
			r.rejectAll("q")
		}
		r.putValues("a2")
		r.replay("errors", "", "", 1, 2)
		r.drain("q", "a2", "b1")
		r.replay("errors", "", "", 2, 0)
		r.drain("q", "a1", "b2")
	})
}

func TestAPolicyThinsOutALongBacklogAndGoesOnAfterAPowerCut(t *testing.T) {
	const keys, count = 700, 3000
	r := newRig(t, Options{MemoryBudget: 64 << 10})
	r.declare("q", nil)
	var backlog []*Publishing
	for n := range count {
		backlog = append(backlog, persistent("q", strconv.Itoa(n), tableOf("k", n%keys)))
	}
	r.put(backlog...)
	q := r.client.vhost.queue("q")
	q.workMu.Lock() // so that the worker takes no step before this one
	r.setLastValuePolicy("k")
	q.keyBacklog()
	r.publish(r.client.NewSession(), persistent("q", "new", tableOf("k", fmt.Sprint((count-1)%keys))))
	r.must(r.client.Wait())
	r.broker.BeginShutdown()
	q.workMu.Unlock()
	r.losePower()
	r.count("the replaced messages", int64(r.stats("q").Dropped[queue.DropReplaced]), count-keys+1)
	r.drain("q", append(counting(count-keys, count-1, 1), "new")...)
	r.checkFolder()
}

func TestASalvagedOrDeletedLastValueQueueLeavesNoStrayKey(t *testing.T) {
	r := newRig(t, Options{})
	r.declareLastValues()
	r.putValues("a1", "b1")
	r.take(ConsumerSpec{Queue: "q", Prefetch: 1})
	r.putValues("a2")
	r.close()
	report, err := Folder{Dir: "data", FS: r.disk}.Salvage("salvaged")
	r.must(err)
	r.same("the problems", report.Problems, nil)
	r.must(r.disk.RemoveAll("data"))
	r.must(r.disk.Rename("salvaged", "data"))
	r.open()
	r.putValues("b2")
	_, got := r.take(ConsumerSpec{Queue: "q"})
	r.same("the messages", bodies(got), []string{"a2", "b2"})

	r.putValues("a3")
	_, err = r.client.DeleteQueue("q", false, false)
	r.must(err)
	r.checkFolder()
}

func TestAnAutoAckConsumerEmptiesALongLastValueQueue(t *testing.T) {
	const count = maxUnawaitedValues + 100
	r := newRig(t, Options{})
	r.declare("q", tableOf("x-last-value-key", "n"))
	r.fill("q", count)
	_, got := r.take(ConsumerSpec{Queue: "q", Ack: AckAuto})
	r.same("the messages", bodies(got), counting(0, count, 1))
	r.checkFolder()
	r.drain("q")
}
