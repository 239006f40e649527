package v10

import (
	"math"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/cairnmq/cairn/core"
)

// numbering gives a session's deliveries their ids, and finds core's tags by them. Both
// rise by one, but ids may have no gap. A tag gets no id if its link ends before it has
// left, and an answer from the management node has an id and no tag. So it keeps runs in
// which the two go together, and most sessions have one.
type numbering struct {
	next    atomic.Uint64 // the next id, which here does not wrap around
	nextTag uint64        // the writer's: the tag that continues the last run, or 0

	mu      sync.Mutex // may be held while calling core
	runs    []run
	pruneAt int
}

// run is the ids from first to before end.
type run struct{ first, end, firstTag uint64 }

const openEnd = math.MaxUint64

// number gives the id of the delivery that is about to leave. Its tag is 0 if it has none.
func (n *numbering) number(tag uint64, s *core.Session) uint64 {
	id := n.next.Load()
	if tag != n.nextTag {
		n.breakRun(id, tag, s)
	}
	if n.nextTag = tag; tag != 0 {
		n.nextTag++
	}
	n.next.Store(id + 1)
	return id
}

func (n *numbering) breakRun(id, tag uint64, s *core.Session) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if last := len(n.runs) - 1; last >= 0 {
		n.runs[last].end = min(n.runs[last].end, id)
	}
	if len(n.runs) > n.pruneAt {
		n.runs = slices.DeleteFunc(n.runs, func(r run) bool {
			return s.CountUnsettled(core.Between(r.firstTag, r.firstTag+r.end-r.first-1)) == 0
		})
		n.pruneAt = 2*len(n.runs) + 16
	}
	if tag != 0 {
		n.runs = append(n.runs, run{id, openEnd, tag})
	}
}

// eachRange visits the tags of those deliveries from first to last that have left.
func (n *numbering) eachRange(first, last uint32, visit func(firstTag, lastTag uint64)) {
	next := n.next.Load()
	age := uint64(uint32(next) - first)
	if age > next {
		return
	}
	from := next - age
	end := min(from+uint64(last-first)+1, next)
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, r := range n.runs[sort.Search(len(n.runs), func(i int) bool { return n.runs[i].end > from }):] {
		lo, hi := max(from, r.first), min(end, r.end)
		if lo >= hi {
			return
		}
		visit(r.firstTag+lo-r.first, r.firstTag+hi-r.first-1)
	}
}
