package queue

// gap is the sequences from <= seq < to.
type gap struct{ from, to uint64 }

func (g gap) empty() bool { return g.from >= g.to }

// window is the ready messages of one lane that somebody wants: a feed, a parked
// group of a feed, or the lane's inbox. Each such message is among its entries or
// in its gap. The entries may also have some that have since been taken, which are
// dropped as they are met.
type window struct {
	lane    *lane
	feed    *feed // nil for the inbox
	entries entrySet
	gap     gap
	// compactAt is the size at which the taken entries are next weeded out.
	compactAt int

	requested, wantsBodies bool
	waiters                []*Consumer // for its read
	// readTo is how far the read that is under way may close the gap. A message that
	// joins the gap meanwhile lowers it, since the read may have passed that one.
	readTo uint64

	parking *parking // of a feed's own window, once it has parked a message
	parked  *parked  // if it is a parked group's
}

// widen puts a stored message in the gap.
func (w *window) widen(seq uint64) {
	if w.readTo = min(w.readTo, seq); w.gap.empty() {
		w.gap = gap{seq, seq + 1}
	} else {
		w.gap = gap{min(w.gap.from, seq), max(w.gap.to, seq+1)}
	}
}

func (w *window) isEmpty() bool { return w.entries.size == 0 && w.gap.empty() }

func (w *window) add(e *Entry) {
	if w.entries.put(e) != e {
		e.windows++
	}
}

// offer makes a ready message one of w's. It is held in memory if there is room,
// and if it would not have to wait behind the gap anyway.
func (q *Queue) offer(w *window, e *Entry, room bool) {
	if w.lane.ready == 1 {
		w.gap = gap{} // there is no other message that it could hold
	}
	if e.Stored() && (!room || !w.gap.empty() && e.Ref.Seq >= w.gap.from) {
		w.widen(e.Ref.Seq)
		return
	}
	w.dropTaken()
	if w.add(e); w.entries.size > w.compactAt {
		q.compact(w)
	}
}

// compact keeps a window that nobody reads from filling with the entries that
// other feeds have taken.
func (q *Queue) compact(w *window) {
	const smallest = 64
	if w.entries.size > smallest {
		w.entries.removeIf(func(e *Entry) bool {
			if e.state != Ready {
				e.windows--
			}
			return e.state != Ready
		})
	}
	w.compactAt = max(smallest, 2*w.entries.size)
}

// head gives w's first message and its position. If the gap comes first it gives
// no entry, and the position at which that starts. If w is empty, the position
// is nowhere.
func (w *window) head() (*Entry, Position) {
	w.dropTaken()
	switch e := w.entries.first(); {
	case e != nil && (w.gap.empty() || e.position().Before(storedAt(w.gap.from))):
		return e, e.position()
	case !w.gap.empty():
		return nil, storedAt(w.gap.from)
	}
	return nil, nowhere
}

// dropTaken lets go of the first entries, as far as they are no longer ready.
func (w *window) dropTaken() {
	for e := w.entries.first(); e != nil && e.state != Ready; e = w.entries.first() {
		w.pop()
	}
}

// pop takes the first entry out. If that is ready, the caller evicts it unless
// another window holds it.
func (w *window) pop() {
	w.entries.first().windows--
	w.entries.popFirst()
}

// spill moves all of w's stored entries to its gap.
func (q *Queue) spill(w *window) {
	w.entries.removeIf(func(e *Entry) bool {
		if e.state == Ready && !e.Stored() {
			return false
		}
		if e.windows--; e.state == Ready {
			w.widen(e.Ref.Seq)
			q.evictIfUnused(w.lane, e)
		}
		return true
	})
}

// discard empties a window that is no longer wanted.
func (q *Queue) discard(w *window) {
	for e := w.entries.first(); e != nil; e = w.entries.first() {
		w.pop()
		q.evictIfUnused(w.lane, e)
	}
	w.gap = gap{}
}

// evictIfUnused leaves a ready message to the store alone, if no window holds it.
func (q *Queue) evictIfUnused(l *lane, e *Entry) {
	if e.windows > 0 || e.state != Ready || !e.Stored() {
		return
	}
	q.memory.unload(e)
	if q.reads.running {
		// The read may have seen the message before its last failure was stored.
		q.reads.deferred = append(q.reads.deferred, e)
		return
	}
	q.forget(l, e)
	q.leaveOnDisk(l, e.Ref.Seq)
}

func (q *Queue) leaveOnDisk(l *lane, seq uint64) {
	l.disk.add(seq)
	q.onDisk++
}

func (q *Queue) forget(l *lane, e *Entry) {
	e.state = forgotten
	l.table(e).forgotten++
	if e.Ref.Seq >= l.disk.from {
		l.disk.changes++ // a Probe may have taken this message for the first
	}
}
