package persist

import (
	"fmt"
	"testing"
	"testing/synctest"
)

// wantRangeDeletions counts those among the newest writes. Each slows every read.
func (r *rig) wantRangeDeletions(want int) {
	r.t.Helper()
	got, err := r.db.RangeDeletions(r.t.Context())
	if r.must(err); got != want {
		r.t.Errorf("the store has %d range deletions, want %d", got, want)
	}
}

func (r *rig) queueOf(isDurable bool) *Queue {
	if isDurable {
		return r.durableQueue()
	}
	return r.NewQueue(false)
}

// smallQueues are the ways in which a queue may have keys when it is dropped.
var smallQueues = map[string]struct {
	put    Put
	size   int
	remove int // of three messages
}{
	"drained":            {Put{Durable: true, Expires: 1 << 50}, 10, 3},
	"drained, with ids":  {Put{Durable: true, ID: "id", IDUntil: 1 << 50}, 10, 3},
	"ids kept for ever":  {Put{Durable: true, ID: "id", IDUntil: Never}, 10, 0},
	"partly acked":       {Put{Durable: true, Lane: 4, Expires: 1 << 50}, 10, 1},
	"transient messages": {Put{Expires: 1 << 50}, 10, 1},
	"delayed":            {Put{Durable: true, Shelf: Delayed, Due: 1 << 50}, 10, 0},
	"shared bodies":      {Put{Durable: true, Route: 1}, minSharedBody, 1},
	"delayed and shared": {Put{Durable: true, Route: 1, Shelf: Delayed}, minSharedBody, 0},
	"large bodies":       {Put{}, chunkBytes + 1, 1},
}

func (r *rig) churn() {
	for _, kind := range smallQueues {
		for _, isDurable := range []bool{true, false} {
			fill := func(b *Batch, q *Queue) {
				for i := range 3 {
					p := kind.put
					if p.Queue, p.Message = q, message(fmt.Sprint("m", i), kind.size); p.ID != "" {
						p.ID += fmt.Sprint(i)
					}
					b.Put(&p, kind.size)
				}
			}
			q, sameCommit, empty := r.queueOf(isDurable), r.queueOf(isDurable), r.queueOf(isDurable)
			puts := r.commit(func(b *Batch) { fill(b, q) }).Puts
			r.commit(func(b *Batch) {
				for _, p := range puts[:kind.remove] {
					b.Remove(q, p.Ref)
				}
				fill(b, sameCommit)
				b.Drop(q)
				b.Drop(sameCommit)
				b.Drop(empty)
			})
		}
	}
}

func TestSmallQueuesAreDroppedWithoutRangeDeletionsAndLeaveNothing(t *testing.T) {
	run := func(r *rig) {
		kept := r.durableQueue()
		refs := r.fill(kept, 2, 10)
		r.churn()
		r.tidy()
		r.wantRangeDeletions(0)
		wantEqual(r.t, "another queue", r.names(kept), []string{"m0", "m1"})
		r.remove(kept, refs...)
		r.wantNoKeys("dtG")
	}
	t.Run("single", func(t *testing.T) { run(newRig(t)) })
	t.Run("replicated", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r, _ := newLeaderRig(t)
			run(r)
		})
	})
}

func TestDroppedQueuesAreSweptAfterAPowerCut(t *testing.T) {
	r := newRig(t)
	r.churn()
	r.cutPower()
	r.tidy()
	r.wantNoKeys("dtGDN")
}

func TestARecoveredQueueLeavesNoIDs(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	b := r.commit(func(b *Batch) {
		b.Put(&Put{Queue: q, Message: message("m", 1), Durable: true, ID: "id", IDUntil: 1 << 50}, 1)
	})
	r.remove(q, b.Puts[0].Ref)
	r.reopen()
	r.commit(func(b *Batch) { b.Drop(r.recovered[0].Queue) })
	r.tidy()
	r.wantRangeDeletions(0)
	r.wantNoKeys("dG")
}

func TestOnlyALargeQueueIsDroppedByARangeDeletion(t *testing.T) {
	r := newRig(t)
	long, heavy, drained := r.durableQueue(), r.durableQueue(), r.durableQueue()
	r.fill(long, 4096, 10)
	r.fill(heavy, 128, 32<<10)
	r.remove(drained, r.fill(drained, 4096, 10)...)
	r.must(r.db.Flush())
	r.commit(func(b *Batch) {
		b.Drop(long)
		b.Drop(heavy)
		b.Drop(drained)
	})
	r.wantNoKeys("dG")
	r.wantRangeDeletions(2)
}
