package persist

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/cairnmq/cairn/persist/engine"
)

func onePut(q *Queue, name string, size int, isSynced bool) *Batch {
	b := &Batch{Sync: isSynced}
	b.Put(&Put{Queue: q, Message: message(name, size), Durable: true}, size)
	return b
}

// stallSyncs makes the log's syncs wait until resume is called, and then gives
// them its outcome.
func (r *rig) stallSyncs() (stalled <-chan struct{}, resume func(error)) {
	reached, over := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	var outcome error
	r.onDisk(func(op errorfs.Op) error {
		if !isLogSync(op) {
			return nil
		}
		reach()
		<-over
		return outcome
	})
	return reached, func(err error) {
		outcome = err
		close(over)
	}
}

func TestBatchesCompleteInOrderAndNotBeforeTheSync(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	stalled, resume := r.stallSyncs()
	var resumed atomic.Bool
	var got, want []int
	submit := func(b *Batch) {
		n := len(want)
		want = append(want, n)
		r.Submit(b, func() {
			if !resumed.Load() {
				t.Errorf("batch %d completed before the first one was synced", n)
			}
			got = append(got, n)
		})
	}
	submit(onePut(q, "first", 10, true))
	<-stalled
	for i := range 300 {
		submit(onePut(q, "next", i*100, i%7 == 0))
		submit(&Batch{Sync: i%2 == 0})
	}
	resumed.Store(true)
	resume(nil)
	r.must(r.Commit(&Batch{}))
	wantEqual(t, "completions", got, want)
	if commits := r.Commits(); commits > 100 {
		t.Errorf("batches that waited together took %d commits", commits)
	}
}

func TestAnEmptySyncCoversEarlierBatches(t *testing.T) {
	r := newRig(t)
	r.must(r.Commit(onePut(r.durableQueue(), "a", 10, false)))
	r.must(r.Commit(&Batch{Sync: true}))
	r.cutPower()
	wantEqual(t, "after the cut", r.names(r.recovered[0].Queue), []string{"a"})
}

func TestABatchLargerThanAMemtableSurvivesACut(t *testing.T) {
	r := newRig(t)
	r.must(r.Commit(onePut(r.durableQueue(), "large", engine.MemTableBytes/2+1, true)))
	r.cutPower()
	wantEqual(t, "after the cut", r.names(r.recovered[0].Queue), []string{"large"})
}

func TestAFailedSyncCompletesNothing(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	r.must(r.Commit(onePut(q, "safe", 10, true)))
	stalled, resume := r.stallSyncs()
	never := func() { t.Error("a batch completed after a failed sync") }
	r.Submit(onePut(q, "refused", 10, true), never)
	<-stalled
	r.Submit(onePut(q, "unsynced", 10, false), never)
	r.Submit(&Batch{weight: 2 * backlogBytes}, never)
	resume(errorfs.ErrInjected)

	wantCause := func(what string, err error) {
		t.Helper()
		if !errors.Is(err, errorfs.ErrInjected) {
			t.Errorf("%s gave %v, want the disk's error", what, err)
		}
	}
	wantCause("WaitForRoom", r.WaitForRoom())
	<-r.Failed()
	r.hook.Store(nil) // a disk that works again does not bring the store back
	wantCause("Err", r.Err())
	wantCause("Commit", r.Commit(onePut(q, "late", 10, true)))
	r.disk = r.syncedImage()
	wantCause("Close", r.tryClose())

	r.open()
	wantEqual(t, "after a restart", r.names(r.recovered[0].Queue), []string{"safe"})
}

func TestAFailedWriteFailsTheStore(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	r.onDisk(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWriteAt {
			return errorfs.ErrInjected
		}
		return nil
	})
	wantError(t, r.Commit(onePut(q, "refused", 10, true)), "nothing more is confirmed")
	wantError(t, r.tryClose(), "nothing more is confirmed")
}

func TestAFailedSyncAtStartIsAnError(t *testing.T) {
	t.Parallel() // it waits out failedWait
	r := newRig(t)
	r.close()
	r.onDisk(func(op errorfs.Op) error {
		if isLogSync(op) {
			return errorfs.ErrInjected
		}
		return nil
	})
	wantError(t, r.tryOpen(), "injected error")
}

func TestWaitForRoomEndsWhenTheDiskCatchesUp(t *testing.T) {
	r := newRig(t)
	b := onePut(r.durableQueue(), "a", 10, true)
	b.weight = 2 * backlogBytes
	stalled, resume := r.stallSyncs()
	var resumed atomic.Bool
	r.Submit(b, nil)
	go func() {
		<-stalled
		resumed.Store(true)
		resume(nil)
	}()
	r.must(r.WaitForRoom())
	if !resumed.Load() {
		t.Error("there was room while the whole backlog was waiting")
	}
}

func TestAFailureWhileChangingLogsFailsOnlyTheStore(t *testing.T) {
	for name, fails := range map[string]func(errorfs.Op) bool{
		"ending the old one":   isLogSync,
		"starting the new one": func(op errorfs.Op) bool { return op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".log") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			q := r.durableQueue()
			r.must(r.Commit(onePut(q, "kept", 100, true)))
			r.onDisk(func(op errorfs.Op) error {
				if fails(op) {
					return errorfs.ErrInjected
				}
				return nil
			})
			// More than the first memtable holds.
			wantError(t, r.Commit(onePut(q, "refused", 1<<20, true)), "injected")
			wantError(t, r.tryClose(), "injected")
			r.onDisk(func(errorfs.Op) error { return nil })
			r.open()
			if names := r.names(r.recovered[0].Queue); len(names) == 0 || names[0] != "kept" {
				t.Fatalf("the store holds %q", names)
			}
		})
	}
}
