package persist

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist/internal/layout"
	"github.com/cairnmq/cairn/persist/repair"
)

const largeBody = 9*pieceBytes + 17

// newStagingRig needs a synctest bubble.
func newStagingRig(t *testing.T) (*rig, *slowLog) {
	r, log := newLeaderRig(t)
	<-log.leadership.append(RaiseFormat(Format2))
	return r, log
}

// largeBatch has large and small bodies, of which one goes to both queues, and
// gives their names.
func largeBatch(q, twin *Queue) (b *Batch, names []string) {
	b = &Batch{Sync: true}
	for i, size := range []int{largeBody, 10, 2 * pieceBytes, 3000, 4000, chunkBytes + 1, 0} {
		m := message(fmt.Sprint("m", i), size)
		if b.Put(&Put{Queue: q, Message: m, Durable: i != 2}, size); i == 0 {
			b.Put(&Put{Queue: twin, Message: m, Durable: true}, size)
		}
		names = append(names, string(m.head))
	}
	return b, names
}

// restored makes a single broker of a backup, which a check must find whole.
func (r *rig) restored() *rig {
	r.t.Helper()
	var backup bytes.Buffer
	single := &rig{t: r.t, disk: vfs.NewMem()}
	r.must(errors.Join(r.Backup(&backup), repair.Restore(single.folder(), &backup)))
	report, err := repair.Check(single.folder(), testSchema{})
	if r.must(err); len(report.Problems) > 0 {
		r.t.Fatal(report.Problems)
	}
	single.open()
	return single
}

func (r *rig) wantNoPacks() {
	r.t.Helper()
	r.wantNoKeys(string(layout.PrefixStaged))
	for sp := range spaces {
		r.must(r.db.ScanPrefix(layout.KindKey(nil, sp, layout.SharedOwner, layout.KindPack), func(key, _ []byte) error { return fmt.Errorf("pack %x is left", key) }))
	}
}

func TestStagedBodiesAreStoredOnceAndReadAndRemovedWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := newStagingRig(t)
		q, twin := r.namedQueue("q"), r.namedQueue("twin")
		b, names := largeBatch(q, twin)
		if r.Stage(b); b.Weight() > largeBody+pieceBytes {
			t.Errorf("the staged batch still weighs %d", b.Weight())
		}
		r.must(r.Commit(b))
		wantEqual(t, "the queue", r.names(q), names)
		if _, size := r.stored("d"); size > largeBody+pieceBytes {
			t.Errorf("%d bytes are stored", size)
		}
		single := r.restored()
		wantEqual(t, "the restored twin", single.names(single.recovered[1].Queue), names[:1])
		single.close()

		r.commit(func(acks *Batch) {
			for _, p := range b.Puts {
				if p.Queue == q {
					acks.Remove(q, p.Ref)
				}
			}
		})
		wantEqual(t, "the twin", r.names(twin), names[:1])
		r.commit(func(b *Batch) { b.Drop(twin) })
		r.tidy()
		r.wantNoPacks()
	})
}

func TestASmallCommitPassesABodyThatIsBeingStaged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := newStagingRig(t)
		q := r.durableQueue()
		large, done := &Batch{Sync: true}, make(chan error)
		large.Put(&Put{Queue: q, Message: message("large", largeBody), Durable: true}, largeBody)
		go func() {
			r.Stage(large)
			done <- r.Commit(large)
		}()
		synctest.Wait()
		r.fill(q, 1, 10)
		r.must(<-done)
		wantEqual(t, "the queue", r.names(q), []string{"m0", "large"})
	})
}

func TestStagedBodiesThatNoMessageUsesAreDeleted(t *testing.T) {
	for name, end := range map[string]func(r *rig, log *slowLog, q *Queue, b *Batch){
		"the queue is deleted meanwhile": func(r *rig, _ *slowLog, q *Queue, b *Batch) {
			r.commit(func(b *Batch) { b.Drop(q) })
			r.must(r.Commit(b))
		},
		"the leader is replaced": func(r *rig, log *slowLog, _ *Queue, _ *Batch) {
			r.commit(func(*Batch) {})
			single := r.restored()
			single.wantNoPacks()
			single.close()
			log.stepDown(r)
			wantEqual(r.t, "the queue", r.names(r.recovered[0].Queue), nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, log := newStagingRig(t)
				q := r.durableQueue()
				b, _ := largeBatch(q, q)
				r.Stage(b)
				end(r, log, q, b)
				r.wantNoPacks()
			})
		})
	}
}

func TestInFormat1ALargeCommitGoesWholeAndAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, log := newLeaderRig(t)
		q := r.durableQueue()
		var large <-chan struct{}
		add := log.leadership.append
		log.leadership.append = func(entry []byte) <-chan struct{} {
			if entry[0] >= entryFormat {
				t.Errorf("there is an entry of kind %d", entry[0])
			}
			if len(entry) > largeBody {
				large = add(entry)
				return large
			}
			select {
			case <-large:
			default:
				t.Error("an entry goes ahead of the large one, or while that is in flight")
			}
			return add(entry)
		}
		b, _ := largeBatch(q, q)
		r.Stage(b)
		r.Submit(b, nil)
		r.fill(q, 1, 10)
	})
}
