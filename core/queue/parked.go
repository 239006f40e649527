package queue

import (
	"container/heap"
	"iter"
	"maps"
)

// parked is the messages of one group that a feed's window has passed over,
// because the group was not open to the consumer that reached them.
type parked struct {
	window
	group *group
	home  *parking

	// While its group is open it is in a heap: its owner's, or home.unowned.
	heap  *parkedHeap
	index int
	at    Position // not after its first message
}

// parking is what has been parked from one window.
type parking struct {
	byGroup map[uint64]*parked
	unowned parkedHeap
}

func (p *parking) all() iter.Seq[*parked] {
	if p == nil {
		return func(func(*parked) bool) {}
	}
	return maps.Values(p.byGroup)
}

// park moves the head of a feed's window under its group.
func (q *Queue) park(w *window, e *Entry) {
	if w.parking == nil {
		w.parking = &parking{byGroup: map[uint64]*parked{}}
		q.groups.everParked = true
	}
	g, p := q.groups.byID[e.Group], w.parking.byGroup[e.Group]
	if p == nil {
		p = &parked{window: window{lane: w.lane, feed: w.feed}, group: g, home: w.parking, at: e.position()}
		p.parked, w.parking.byGroup[g.id], g.parked = p, p, append(g.parked, p)
		g.noteParked()
	}
	// An entry is small, and spares a search. A body is kept only if there is
	// plenty of room, or if a consumer is about to take it.
	owner := q.groups.ownerOf(g)
	soon := g.holds == 0 && owner != nil && owner.place != unlisted && q.memory.fitsPage()
	if !soon && !q.memory.halfFree() {
		q.memory.unload(e)
	}
	q.offer(&p.window, e, soon || q.memory.fits(0, true))
	w.pop()
	if e.position().Before(p.at) {
		if p.at = e.position(); p.heap != nil {
			heap.Fix(p.heap, p.index)
		}
	}
	q.evictIfUnused(w.lane, e)
	q.schedule(p)
}

// unpark forgets a parked group that has no message left.
func (q *Queue) unpark(p *parked) {
	p.moveTo(nil)
	g := p.group
	delete(p.home.byGroup, g.id)
	g.parked = without(g.parked, p)
	g.noteParked()
	q.groups.dropIfUnused(g)
}

// unparkAll forgets the parked groups of a feed that has no use for them.
func (q *Queue) unparkAll(f *feed) {
	for w := range f.allWindows() {
		if w.parked != nil {
			q.discard(w)
			q.unpark(w.parked)
		}
	}
}

// reschedule follows a change of a group's owner, or of whether it is held back.
func (q *Queue) reschedule(g *group) {
	for _, p := range g.parked {
		q.schedule(p)
	}
}

// schedule shows p to the consumers that may take from it now, and wakes one.
func (q *Queue) schedule(p *parked) {
	switch owner := q.groups.ownerOf(p.group); {
	case p.group.holds > 0 || owner != nil && owner.feed != p.feed:
		p.moveTo(nil)
	case owner == nil:
		p.moveTo(&p.home.unowned)
		q.wakeOne(p.feed)
	default:
		p.moveTo(owner.parkedIn(p.lane))
		if owner.place == idle {
			q.wake(owner)
		}
	}
}

func (p *parked) moveTo(h *parkedHeap) {
	if p.heap == h {
		return
	}
	if p.heap != nil {
		heap.Remove(p.heap, p.index)
	}
	if p.heap = h; h != nil {
		heap.Push(h, p)
	}
}

// firstParked gives the parked group in h whose next message is the earliest, or nil.
func (q *Queue) firstParked(h *parkedHeap) *parked {
	for len(*h) > 0 {
		p := (*h)[0]
		switch _, at := p.head(); at {
		case p.at:
			return p
		case nowhere:
			q.unpark(p)
		default:
			p.at = at
			heap.Fix(h, 0)
		}
	}
	return nil
}

type parkedHeap []*parked

func (h parkedHeap) Len() int           { return len(h) }
func (h parkedHeap) Less(i, j int) bool { return h[i].at.Before(h[j].at) }

func (h parkedHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *parkedHeap) Push(x any) {
	p := x.(*parked)
	p.index, *h = len(*h), append(*h, p)
}

func (h *parkedHeap) Pop() any { return popLast(h) }

// popLast is the Pop of a heap whose callers look at its top instead of the result.
func popLast[S ~[]E, E any](s *S) any {
	last := len(*s) - 1
	clear((*s)[last:])
	*s = (*s)[:last]
	return nil
}
