package persist

import (
	"context"
	"time"

	"github.com/cairnmq/cairn/persist/codec"
)

const (
	janitorTick = 500 * time.Millisecond
	// A chunk that nobody has touched for this many ticks is left alone by
	// its consumers, and is rewritten if it is sparse.
	idleTicks = 10
	// One task holds up the committer for about this much work.
	taskKeys   = 1024
	taskBytes  = 1 << 20
	taskChunks = 16
	// Deleted data stays on disk until it is compacted, which Pebble does
	// only under pressure from writes. The janitor asks for it once this
	// much has been deleted, and spends at most a tenth of the time on it.
	reclaimBytes = 16 << 20
	reclaimPause = 5 * time.Second
)

// garbage says where deletions have left space to reclaim.
type garbage struct {
	bytes     int64
	has       [spaces]bool
	low, high [spaces]uint64 // queue ids
	shared    [spaces]bool   // also among the records of no one queue
}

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

func (g *garbage) merge(other garbage) {
	for sp := range spaces {
		if g.shared[sp] = g.shared[sp] || other.shared[sp]; other.has[sp] {
			g.cover(sp, other.low[sp])
			g.cover(sp, other.high[sp])
		}
	}
}

func (g *garbage) append(b []byte) []byte {
	for sp := range spaces {
		b = codec.Bool(codec.Uint(codec.Uint(codec.Bool(b, g.has[sp]), g.low[sp]), g.high[sp]), g.shared[sp])
	}
	return b
}

func parseGarbage(b []byte) (g garbage) {
	r := codec.NewReader(b)
	for sp := range spaces {
		g.has[sp], g.low[sp], g.high[sp], g.shared[sp] = r.Bool(), r.Uint(), r.Uint(), r.Bool()
	}
	return g
}

func (g *garbage) cover(sp space, queue uint64) {
	if !g.has[sp] {
		g.has[sp], g.low[sp], g.high[sp] = true, queue, queue
	}
	g.low[sp], g.high[sp] = min(g.low[sp], queue), max(g.high[sp], queue)
}

// floorSearch is a lane whose floor may have fallen behind.
type floorSearch struct {
	lane        *lane
	floor, next uint64
}

// janitor does the store's background work. It sleeps while there is none.
type janitor struct {
	*Store
	witnessed  uint64
	reclaiming chan struct{} // closed when the next compaction may start
}

// survey is what the janitor learns from the committer at a tick.
type survey struct {
	floors   []floorSearch
	garbage  garbage
	tasks    bool  // there are some to do now
	pending  bool  // there will be work at a later tick
	forgetAt int64 // or then
}

func (s *Store) wakeJanitor() {
	select {
	case s.activity <- struct{}{}:
	default:
	}
}

func (s *Store) runJanitor(ctx context.Context) {
	defer s.failOnPanic()
	j := janitor{Store: s, reclaiming: make(chan struct{})}
	close(j.reclaiming)
	for pause(ctx, janitorTick, nil) {
		found, err := j.tick(ctx)
		if err != nil {
			return
		}
		if !found.pending {
			wait := min(found.forgetAt-s.opts.Now(), (24 * time.Hour).Milliseconds())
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

func (j *janitor) tick(ctx context.Context) (survey, error) {
	var found survey
	mayReclaim := false
	select {
	case <-j.reclaiming:
		mayReclaim = true
	default:
	}
	// The sync also bounds how long unsynced batches stay so.
	err := j.Commit(&Batch{Sync: true, task: func(w *builder) { found = w.survey(mayReclaim) }})
	if err != nil {
		return survey{}, err // the committer may still be writing found
	}
	if synced := j.synced.Load(); synced != j.witnessed && j.opts.Leadership == nil {
		if err := j.writeWitness(synced); err != nil {
			j.opts.Log.Warn("cannot write the store's witness file", "error", err)
		}
		j.witnessed = synced
	}
	if leadership := j.opts.Leadership; found.garbage.bytes > 0 && leadership != nil {
		leadership.append(found.garbage.append([]byte{entryReclaim}))
	} else if found.garbage.bytes > 0 {
		done := make(chan struct{})
		j.reclaiming = done
		j.janitors.Go(func() { j.reclaim(ctx, found.garbage, done) })
	}
	err = j.raiseFloors(found.floors)
	for end := time.Now().Add(janitorTick / 2); err == nil && found.tasks && ctx.Err() == nil && time.Now().Before(end); {
		err = j.Commit(&Batch{task: func(w *builder) { found.tasks = w.doTasks() }})
	}
	if err != nil {
		return survey{}, err
	}
	return found, nil
}

func (w *builder) survey(mayReclaim bool) survey {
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
	if mayReclaim && c.garbage.bytes >= reclaimBytes {
		found.garbage, c.garbage = c.garbage, garbage{}
	}
	found.pending = found.tasks || len(found.floors) > 0 || len(w.states.byID) > 0 || c.garbage.bytes >= reclaimBytes
	return found
}

func (w *builder) hasTasks() bool {
	return len(w.cleanup.sweeps) > 0 || len(w.states.sparse) > 0 ||
		min(w.ids.forgetAt[durable], w.ids.forgetAt[transient]) <= w.store.opts.Now()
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
		w.forgetIDs(sp, w.store.opts.Now())
	}
	return w.hasTasks()
}

// raiseFloors looks for each lane's first chunk here, where a walk over
// tombstones holds up nobody.
func (j *janitor) raiseFloors(searches []floorSearch) error {
	if len(searches) == 0 {
		return nil
	}
	for i := range searches {
		s := &searches[i]
		first := s.next
		err := j.Scan(s.lane.queue, s.lane.number, s.floor, s.next, func(m *Stored) bool {
			first = m.Seq - uint64(m.Index)
			return false
		})
		if err != nil {
			return err
		}
		s.floor = first
	}
	return j.Commit(&Batch{task: func(w *builder) {
		for _, s := range searches {
			if s.floor > s.lane.floor {
				s.lane.floor = s.floor
				w.touch(s.lane.queue)
			}
		}
	}})
}

// reclaim compacts the keys among which there is garbage, and then rests.
func (s *Store) reclaim(ctx context.Context, g garbage, done chan<- struct{}) {
	defer close(done)
	defer s.failOnPanic()
	start := time.Now()
	s.compactGarbage(ctx, g)
	pause(ctx, max(reclaimPause, 9*time.Since(start)), nil)
}

// liveBytes is the size of the files that a compaction could shrink.
func (s *Store) liveBytes() uint64 {
	m := s.db.Metrics()
	return uint64(m.Total().TablesSize) + m.BlobFiles.LiveSize
}

func (s *Store) compactGarbage(ctx context.Context, g garbage) {
	if s.liveBytes() < reclaimBytes {
		return
	}
	for sp := range spaces {
		if g.has[sp] {
			s.compact(ctx, sp, g.low[sp], g.high[sp])
		}
		if g.shared[sp] {
			s.compact(ctx, sp, sharedOwner, sharedOwner)
		}
	}
}

func (s *Store) compact(ctx context.Context, sp space, low, high uint64) {
	err := s.db.Compact(ctx, queueKey(nil, sp.prefix(), low), prefixEnd(queueKey(nil, sp.prefix(), high)), false)
	if err != nil && ctx.Err() == nil {
		s.opts.Log.Warn("cannot reclaim disk space", "error", err)
	}
}
