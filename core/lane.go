package core

import (
	"cmp"
	"math"
	"slices"

	"github.com/cairnmq/cairn/persist"
)

// position orders the messages of a lane. The store numbers the messages that
// it holds. A loose message, a transient one that is only in memory, stands
// before the next stored one, in order of arrival.
type position struct {
	seq, tie uint64
}

const storedTie = math.MaxUint64

func (p position) compare(o position) int {
	if p.seq != o.seq {
		return cmp.Compare(p.seq, o.seq)
	}
	return cmp.Compare(p.tie, o.tie)
}

func (p position) before(o position) bool { return p.compare(o) < 0 }

func (p position) next() position {
	if p.tie == storedTie {
		return position{p.seq + 1, 0}
	}
	return position{p.seq, p.tie + 1}
}

type entryState uint8

const (
	stateReady   entryState = iota
	stateTaken              // delivered, or on its way back or out
	stateWaiting            // for its redelivery delay
	stateGone
)

// entry is a message's place in one queue. Ref, tie, at, expires, group and
// preserve do not change. The queue's lock guards the rest.
type entry struct {
	ref      persist.Ref
	tie      uint64
	msg      *Message // nil while it is only in the store
	at       int64    // when it entered the queue
	expires  int64
	group    uint64
	failures uint32
	headSize uint32 // of its properties, about
	state    entryState
	seen     bool // a consumer may have seen it
	fresh    bool // its lifetime is zero, and this is its one chance
	preserve bool // as its message says
	holding  bool // it holds back its group
}

func (e *entry) position() position { return position{e.ref.Seq, e.tie} }

func (e *entry) loose() bool { return e.tie != storedTie }

// below says whether no stored message from seq on comes before e, or is e.
func (e *entry) below(seq uint64) bool { return e.ref.Seq < seq || e.ref.Seq == seq && e.loose() }

// lane is the messages of one priority.
//
// Every message below the frontier has an entry, so there the entries are the
// whole truth. From the frontier on, the store is, and only messages that a
// selector, a group or a deadline has picked out have entries. A removed one
// keeps its entry until no read can show it any more.
type lane struct {
	number  uint8
	entries []*entry // by position; delivered ones stay, so a requeue moves nothing
	first   int      // no entry before this index is ready
	gone    int      // how many entries are stateGone

	frontier  uint64
	end       uint64 // after the last stored message that is visible
	seenBelow uint64 // stored messages below it were here during a crash
	lastTie   uint64
	ready     int64 // those without an entry included
	onDisk    int64 // messages without an entry

	cursors  []*cursor
	diskHead diskHead

	wantPage   bool
	wantBodies *entry // the first of the ready entries whose messages are needed
}

// search gives the index of the first entry at or after p.
func (l *lane) search(p position) (int, bool) {
	return slices.BinarySearchFunc(l.entries, p, func(e *entry, p position) int { return e.position().compare(p) })
}

func (l *lane) find(seq uint64) *entry {
	if i, found := l.search(position{seq, storedTie}); found {
		return l.entries[i]
	}
	return nil
}

// head gives the first ready message. It gives nil if there is none, or if
// that has to be read first, which it then asks for.
func (l *lane) head() *entry {
	for l.first < len(l.entries) && l.entries[l.first].state != stateReady {
		l.first++
	}
	if l.first < len(l.entries) && l.entries[l.first].below(l.frontier) {
		return l.entries[l.first]
	}
	l.wantPage = l.wantPage || l.onDisk > 0
	return nil
}

// needBodies asks for the messages of the ready entries from e on.
func (l *lane) needBodies(e *entry) {
	if l.wantBodies == nil || e.position().before(l.wantBodies.position()) {
		l.wantBodies = e
	}
}

// rewind makes every consumer look again from p on.
func (l *lane) rewind(p position) {
	if l.first > 0 && !l.entries[l.first-1].position().before(p) {
		l.first, _ = l.search(p)
	}
	for _, c := range l.cursors {
		if p.before(c.at) {
			c.at = p
		}
	}
}

// insert merges sorted entries that the lane does not have.
func (l *lane) insert(fresh []*entry) {
	if len(fresh) == 0 {
		return
	}
	l.rewind(fresh[0].position())
	old := len(l.entries) - 1
	l.entries = append(l.entries, fresh...)
	for to, from := len(l.entries)-1, len(fresh)-1; from >= 0; to-- {
		if old >= 0 && fresh[from].position().before(l.entries[old].position()) {
			l.entries[to] = l.entries[old]
			old--
		} else {
			l.entries[to] = fresh[from]
			from--
		}
	}
}

// advanceFrontier records that every message below seq has an entry.
func (l *lane) advanceFrontier(seq uint64) {
	if l.onDisk == 0 {
		seq = l.end
	}
	if seq > l.frontier {
		l.rewind(position{l.frontier, 0})
		l.frontier = seq
	}
}

// trim forgets entries that are gone, and says how many. No read of the store
// may be under way.
func (l *lane) trim() int {
	before := len(l.entries)
	n := 0
	for n < before && l.entries[n].state == stateGone {
		n++
	}
	clear(l.entries[:n])
	l.entries, l.first, l.gone = l.entries[n:], max(0, l.first-n), l.gone-n
	if l.gone > 32 && l.gone > len(l.entries)/2 {
		l.entries = slices.Clone(slices.DeleteFunc(l.entries, func(e *entry) bool { return e.state == stateGone }))
		l.first, l.gone = 0, 0
	}
	if len(l.entries) == 0 {
		l.entries = nil
	}
	return before - len(l.entries)
}

// floor is a sequence below which the store has nothing that is still queued.
func (l *lane) floor() uint64 {
	if len(l.entries) > 0 {
		return min(l.entries[0].ref.Seq, l.frontier)
	}
	return l.frontier
}
