package persist

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// slowLog is a log that applies an entry as late as it can: only once every other
// goroutine of its synctest bubble waits. The committer has by then built all
// that it may on a copy that lacks the entry.
type slowLog struct {
	copy       *Copy
	leadership *Leadership
	entries    chan slowEntry
	cutOff     atomic.Bool // it drops what is appended
}

type slowEntry struct {
	entry   []byte
	applied chan struct{}
}

// newLeaderRig needs a synctest bubble.
func newLeaderRig(t *testing.T) (*rig, *slowLog) {
	r := &rig{t: t, disk: vfs.NewMem()}
	r.now.Store(1_000_000)
	opts := Options{Dir: testDir, FS: r.disk}
	r.must(Import(opts, nil, []byte("position")))
	l := &slowLog{entries: make(chan slowEntry, 2*maxCommitsInFlight)}
	var err error
	l.copy, err = OpenCopy(opts)
	r.must(err)
	var applying sync.WaitGroup
	applying.Go(func() {
		for e := range l.entries {
			time.Sleep(time.Nanosecond) // the bubble's clock moves only when all wait
			if err := l.copy.Apply([][]byte{e.entry}, []byte("position")); err != nil {
				t.Error(err)
			}
			close(e.applied)
		}
	})
	r.nextLeadership = func() *Leadership {
		l.leadership = l.copy.Lead(func(entry []byte) <-chan struct{} {
			e := slowEntry{entry, make(chan struct{})}
			if !l.cutOff.Load() {
				l.entries <- e
			}
			return e.applied
		})
		return l.leadership
	}
	r.open()
	t.Cleanup(func() {
		if r.Store != nil {
			r.close()
		}
		close(l.entries)
		applying.Wait()
		r.must(l.copy.Close())
	})
	return r, l
}

// stepDown ends the leadership, and begins the next.
func (l *slowLog) stepDown(r *rig) {
	r.t.Helper()
	l.leadership.End()
	if err := r.tryClose(); !errors.Is(err, ErrNotLeader) {
		r.t.Fatalf("a former leader's store closed with %v", err)
	}
	l.cutOff.Store(false)
	r.open()
}

func TestModelOnACopyThatLags(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, log := newLeaderRig(t)
				m := &model{rig: r, random: rand.New(rand.NewPCG(seed, 1)), handles: map[uint64]*Queue{}, history: [][]*modelQueue{nil}}
				m.submitted = synctest.Wait // so that a batch starts a commit if it can
				for range 50 {
					m.now.Add(m.random.Int64N(40))
					switch m.random.IntN(16) {
					case 0:
						m.reopen()
						m.restarted(len(m.history)-1, false)
					case 1:
						log.stepDown(r)
						m.restarted(len(m.history)-1, true)
					case 2:
						m.tidy()
					case 3, 4, 5:
						m.tick()
					default:
						m.burst()
					}
					m.verify()
				}
				m.empty()
			})
		})
	}
}

func TestATaskWaitsForWhatIsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := newLeaderRig(t)
		b := &Batch{}
		b.SetMeta([]byte("key"), []byte("value"))
		r.Submit(b, nil)
		r.inspect(func(*builder) {
			if found, err := r.Meta([]byte("key"), ignore); !found {
				t.Errorf("a task cannot read the commit before it (error: %v)", err)
			}
		})
	})
}

func TestALeaderStartsASecondCommitOnlyForACallerThatIsNotPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, log := newLeaderRig(t)
		q := r.durableQueue()
		var prompt, other Caller
		submit := func(c *Caller) (started uint64) {
			before, b := r.Commits(), onePut(q, "m", 1, true)
			b.Caller = c
			r.Submit(b, nil)
			synctest.Wait()
			return r.Commits() - before
		}
		r.commit(func(b *Batch) { b.Caller = &prompt })
		log.cutOff.Store(true)
		wantEqual(t, "the commits that each batch starts", []uint64{submit(nil), submit(&prompt), submit(&other)}, []uint64{1, 0, 1})
		log.stepDown(r)
	})
}

func TestADuplicateIsNotConfirmedWithoutAMajority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, log := newLeaderRig(t)
		q := r.durableQueue()
		send := func(b *Batch) {
			b.Put(&Put{Queue: q, Message: message("m", 1), Durable: true, ID: "id", IDUntil: Never}, 1)
		}
		r.commit(send)
		log.cutOff.Store(true)
		again := &Batch{Sync: true}
		send(again)
		r.Submit(again, func() { t.Error("it was confirmed") })
		synctest.Wait()
		log.stepDown(r)
	})
}
