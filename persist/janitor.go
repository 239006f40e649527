package persist

import (
	"context"
	"time"
)

const (
	janitorTick = 500 * time.Millisecond
	// A chunk's state leaves memory when nobody has touched it for this many ticks.
	// If most of its messages are gone by then, the chunk is rewritten without them.
	idleTicks = 10
	// One task holds up the committer for about this much work.
	taskKeys   = 1024
	taskBytes  = 1 << 20
	taskChunks = 16
)

// cleanup is the committer's list of work for the janitor.
type cleanup struct {
	garbage     garbage
	sweeps      []sweep
	staleFloors []*lane
}

func (c *cleanup) freed(sp space, queue uint64, bytes int64) {
	c.garbage.bytes += bytes
	c.garbage.cover(sp, queue)
}

// floorSearch is a lane whose floor may have fallen behind.
type floorSearch struct {
	lane        *lane
	floor, next uint64
}

// survey is what the janitor learns from the committer at a tick.
type survey struct {
	floors   []floorSearch
	garbage  garbage
	tasks    bool  // there are some to do now
	pending  bool  // there will be work at a later tick
	forgetAt int64 // the time at which a remembered id is next to be deleted
}

func (s *Store) wakeJanitor() {
	select {
	case s.activity <- struct{}{}:
	default:
	}
}

// runJanitor does the store's background work, and sleeps while there is none. What
// needs the committer's state it submits as tasks.
func (s *Store) runJanitor(ctx context.Context) {
	defer s.failure.FailOnPanic()
	for pause(ctx, janitorTick, nil) {
		found, err := s.tick(ctx)
		if err != nil {
			return
		}
		if !found.pending {
			wait := min(found.forgetAt-s.clock(), (24 * time.Hour).Milliseconds())
			pause(ctx, time.Duration(wait)*time.Millisecond, s.activity)
		}
	}
}

// pause waits for d or wake, and is false if ctx ended instead.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (s *Store) tick(ctx context.Context) (survey, error) {
	var found survey
	// The sync also bounds how long unsynced batches stay so.
	err := s.Commit(&Batch{Sync: true, task: func(w *builder) { found = w.survey() }})
	if err != nil {
		return survey{}, err // the committer may still be writing found
	}
	s.backend.noteDurable(s.synced.Load())
	if found.garbage.bytes > 0 {
		s.backend.reclaim(found.garbage)
	}
	err = s.raiseFloors(found.floors)
	for end := time.Now().Add(janitorTick / 2); err == nil && found.tasks && ctx.Err() == nil && time.Now().Before(end); {
		err = s.Commit(&Batch{task: func(w *builder) { found.tasks = w.doTasks() }})
	}
	if err != nil {
		return survey{}, err
	}
	return found, nil
}

func (w *builder) survey() survey {
	for _, st := range w.states.byID {
		if st.idleTicks++; st.idleTicks >= idleTicks {
			w.states.evict(st)
		}
	}
	c := &w.cleanup
	found := survey{tasks: w.hasTasks(), forgetAt: min(w.ids.forgetAt[durable], w.ids.forgetAt[transient])}
	for _, l := range c.staleFloors {
		l.floorStale = false
		if !l.queue.dropped && l.floor < l.next {
			found.floors = append(found.floors, floorSearch{l, l.floor, l.next})
		}
	}
	c.staleFloors = nil
	if c.garbage.bytes >= reclaimBytes {
		found.garbage, c.garbage = c.garbage, garbage{}
	}
	found.pending = found.tasks || len(found.floors) > 0 || len(w.states.byID) > 0
	return found
}

func (w *builder) hasTasks() bool {
	return len(w.cleanup.sweeps) > 0 || len(w.states.sparse) > 0 ||
		min(w.ids.forgetAt[durable], w.ids.forgetAt[transient]) <= w.store.clock()
}

// doTasks does a bounded amount of work, and says whether more is left.
func (w *builder) doTasks() bool {
	w.sweepSome()
	n := min(len(w.states.sparse), taskChunks)
	for _, chunk := range w.states.sparse[:n] {
		w.rewriteChunk(chunk.id, chunk.space)
	}
	w.states.sparse = w.states.sparse[n:]
	for sp := range spaces {
		w.forgetIDs(sp, w.store.clock())
	}
	return w.hasTasks()
}

// raiseFloors looks for the first chunk of each lane whose chunks were deleted out of
// order. That walks over deleted keys, so the janitor does it and not the committer.
func (s *Store) raiseFloors(searches []floorSearch) error {
	if len(searches) == 0 {
		return nil
	}
	for i := range searches {
		search := &searches[i]
		first := search.next
		err := s.Scan(search.lane.queue, search.lane.number, search.floor, search.next, func(m *Stored) bool {
			first = m.Seq - uint64(m.Index)
			return false
		})
		if err != nil {
			return err
		}
		search.floor = first
	}
	return s.Commit(&Batch{task: func(w *builder) {
		for _, search := range searches {
			if l := search.lane; search.floor > l.floor {
				l.floor = search.floor
				w.touch(l.queue)
			}
		}
	}})
}
