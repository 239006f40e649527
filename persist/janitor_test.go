package persist

import (
	"fmt"
	"slices"
	"testing"
)

func TestASparseChunkIsRewritten(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	refs := r.fill(q, 50, 1000)
	r.remove(q, slices.Concat(refs[:7], refs[8:40], refs[41:])...)
	r.tick()
	if _, size := r.stored("d"); size < 50*1000 {
		t.Fatal("a chunk was rewritten while it was still being consumed")
	}
	r.tidy()
	if _, size := r.stored("d"); size > 3*1000 {
		t.Fatalf("two survivors hold %d bytes", size)
	}
	wantEqual(t, "survivors", r.names(q), []string{"m7", "m40"})
	r.remove(q, refs[7])
	wantEqual(t, "after a removal by the old Ref", r.names(q), []string{"m40"})
	r.remove(q, refs[40])
	r.wantNoKeys("d")
}

func TestTheFloorRisesPastChunksRemovedOutOfOrder(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	var chunks [4][]Ref
	for i := range chunks {
		chunks[i] = r.fill(q, 10, 10)
	}
	r.remove(q, chunks[2]...)
	r.remove(q, chunks[1]...)
	r.remove(q, chunks[0]...)
	r.remove(q, chunks[3][0])
	r.tidy()
	r.reopen()
	wantEqual(t, "lanes", r.recovered[0].Lanes, []RecoveredLane{{Floor: 30, Next: 40, Count: 9, Bytes: 90}})
}

func TestIDsAreForgottenWhenTheirTimeIsOver(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	start := r.now.Load()
	const n = 2*taskKeys + 10
	b := r.commit(func(b *Batch) {
		for i := range n + 1 {
			b.Put(&Put{Queue: q, Message: message("m", 0), ID: fmt.Sprint(i), At: start, IDUntil: start + 100 + int64(i/n)}, 0)
		}
	})
	for _, p := range b.Puts {
		if p.Duplicate {
			t.Fatalf("id %s was taken for a duplicate", p.ID)
		}
	}
	r.cutPower()
	for _, step := range []struct{ after, ids int }{{99, n + 1}, {100, 1}, {101, 0}} {
		r.now.Store(start + int64(step.after))
		r.tidy()
		if keys, _ := r.stored("d"); len(keys) != 2*step.ids {
			t.Fatalf("after %d ms there are %d keys, want two for each of %d ids", step.after, len(keys), step.ids)
		}
	}
}

// fanOut sends the same n messages to each queue, and gives the first one's Refs.
func (r *rig) fanOut(n, size int, queues ...*Queue) (refs []Ref) {
	b := r.commit(func(b *Batch) {
		for i := range n {
			m := message(fmt.Sprint("m", i), size)
			for _, q := range queues {
				b.Put(&Put{Queue: q, Message: m, Durable: true, Route: 1}, size)
			}
		}
	})
	for i := range n {
		refs = append(refs, b.Puts[i*len(queues)].Ref)
	}
	return refs
}

func TestASharedBodyIsStoredOnce(t *testing.T) {
	r := newRig(t)
	r.fanOut(100, 2000, r.durableQueue(), r.durableQueue(), r.durableQueue())
	if _, size := r.stored("d"); size > 100*2000*11/10 {
		t.Errorf("100 bodies of 2000 bytes take %d bytes", size)
	}
}

func TestADroppedQueueReleasesItsPacksThroughACut(t *testing.T) {
	r := newRig(t)
	kept, dropped := r.durableQueue(), r.durableQueue()
	const n = taskBytes/opWeight + 2*chunkMessages // more than one task reads
	refs := r.fanOut(n, minSharedBody, kept, dropped)
	r.commit(func(b *Batch) { b.Drop(dropped) })
	more := false
	r.must(r.Commit(&Batch{Sync: true, task: func(w *builder) { more = w.doTasks() }}))
	if !more {
		t.Fatal("one task cleared the whole queue")
	}
	r.cutPower()
	r.tidy()
	kept = r.recovered[0].Queue
	if got := len(r.names(kept)); got != n {
		t.Fatalf("the other queue has %d messages, want %d", got, n)
	}
	r.remove(kept, refs...)
	r.wantNoKeys("dG")
}

func TestSpaceIsReclaimed(t *testing.T) {
	for name, size := range map[string]int{"chunks": 8 << 10, "packs": 2 * chunkBytes} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			q := r.durableQueue()
			var refs []Ref
			for range 5 {
				refs = append(refs, r.fill(q, reclaimBytes/4/size, size)...)
			}
			r.must(r.db.Flush())
			full := r.db.LiveBytes()
			r.remove(q, refs...)
			var found survey
			r.inspect(func(w *builder) { found = w.survey() })
			newReclaimer(r.db).compact(found.garbage)
			if left := r.db.LiveBytes(); full < reclaimBytes || left > full/100 {
				t.Errorf("%d of %d bytes are left", left, full)
			}
		})
	}
}

func TestAnIdleJanitorWritesNothing(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	r.remove(q, r.fill(q, 10, 10)[3])
	r.tidy()
	r.tick()
	before := r.Commits()
	if found := r.tick(); found.pending || found.forgetAt != Never || r.Commits() != before {
		t.Errorf("an idle tick found %+v and made %d commits", found, r.Commits()-before)
	}
}
