package persist

import (
	"context"
	"sync"
	"time"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// Deleted data stays on disk until it is compacted, which the database does only under
// pressure from writes. The janitor asks for it once reclaimBytes have been deleted.
const (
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

// reclaimer compacts in the background. It rests after each compaction, so that it
// spends at most a tenth of the time on them, and joins the requests that come meanwhile.
type reclaimer struct {
	db      *engine.DB
	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup

	mu      sync.Mutex
	waiting garbage
	running bool
}

func newReclaimer(db *engine.DB) *reclaimer {
	r := &reclaimer{db: db}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

func (r *reclaimer) add(g garbage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting.merge(g); !r.running {
		r.running = true
		r.working.Go(r.run)
	}
}

func (r *reclaimer) stop() {
	r.cancel()
	r.working.Wait()
}

func (r *reclaimer) run() {
	defer r.db.FailOnPanic()
	for g, ok := r.take(); ok; g, ok = r.take() {
		start := time.Now()
		r.compact(g)
		pause(r.ctx, max(reclaimPause, 9*time.Since(start)), nil)
	}
}

func (r *reclaimer) take() (g garbage, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, r.waiting = r.waiting, garbage{}
	r.running = g != garbage{} && r.ctx.Err() == nil
	return g, r.running
}

func (r *reclaimer) compact(g garbage) {
	if r.db.LiveBytes() < reclaimBytes {
		return
	}
	for sp := range spaces {
		if g.has[sp] {
			r.compactQueues(sp, g.low[sp], g.high[sp])
		}
		if g.shared[sp] {
			r.compactQueues(sp, layout.SharedOwner, layout.SharedOwner)
		}
	}
}

func (r *reclaimer) compactQueues(sp space, low, high uint64) {
	err := r.db.Compact(r.ctx, layout.QueueKey(nil, sp.Prefix(), low), engine.PrefixEnd(layout.QueueKey(nil, sp.Prefix(), high)))
	if err != nil && r.ctx.Err() == nil {
		r.db.Folder().Log.Warn("cannot reclaim disk space", "error", err)
	}
}
