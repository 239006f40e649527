package queue

import (
	"iter"
	"slices"
	"time"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

// An index finds the stored messages that have a key or a group, without a read of
// the others. It is made when a consumer first has such a selector, or a parked
// group first needs a search. It is extended by reading the store, so a message
// that is consumed promptly never enters it. Removals do not touch it: a lookup
// passes over what is gone, and an index that is mostly gone is made again. It does
// not survive a restart.

const (
	// maxIndexes bounds a queue's indexes for selectors. Further shapes are scanned for.
	maxIndexes = 8
	// indexLifetime is how long an index outlasts the last feed of its shape.
	indexLifetime = 10 * time.Minute

	indexStepMessages = 4096 // what one read adds, and so one write
	maxRecentPostings = 1024 // those that are kept in memory before they are written
	lookupPostings    = 1024 // what one lookup takes for each hash
	commonPostings    = 64   // from so many, a hash has an entry in indexLane.goneBelow

	// An index is extended unasked once this many messages have matched no feed,
	// or once it is this far behind, so that a new consumer has little to wait for.
	extendAfterUnmatched = 256
	extendAfterAny       = 16 << 10
)

// index belongs to the read that is running, if there is one, except for usedAt and
// its lanes' memoryOnly and extendTo.
type index struct {
	id     uint32
	shape  *selector.Shape // nil for the index of groups
	usedAt int64
	lanes  []*indexLane      // by the lanes' slots
	recent []persist.Posting // not yet written
	posted int64             // written
}

type indexLane struct {
	covered    uint64 // every stored message below it has been entered
	extendTo   uint64 // how far it is to be extended unasked
	memoryOnly memoryIndex
	// goneBelow has, for some hashes, a sequence below which all their messages have
	// been removed. Each new consumer of a common key would pass them all again.
	goneBelow map[uint64]uint64
}

func (ix *index) lane(l *lane) *indexLane {
	for len(ix.lanes) <= l.slot {
		ix.lanes = append(ix.lanes, &indexLane{goneBelow: map[uint64]uint64{}})
	}
	return ix.lanes[l.slot]
}

// indexTable is a queue's indexes.
type indexTable struct {
	all       []*index
	lastID    uint32
	unmatched int // messages since the indexes were last extended unasked
}

func (t *indexTable) find(shape *selector.Shape) *index {
	for _, ix := range t.all {
		if ix.shape.String() == shape.String() {
			return ix
		}
	}
	return nil
}

// forShape finds or makes an index, and is nil if there are too many.
func (t *indexTable) forShape(shape *selector.Shape, now int64) *index {
	ix := t.find(shape)
	if ix == nil {
		if shape != nil && len(t.all) >= maxIndexes {
			return nil
		}
		t.lastID++
		ix = &index{id: t.lastID, shape: shape}
		t.all = append(t.all, ix)
	}
	ix.usedAt = now
	return ix
}

// indexFor gives the index that serves a window, if any, and what to look up in it.
func (q *Queue) indexFor(w *window) (*index, []uint64) {
	switch {
	case w.parked != nil:
		return q.indexes.forShape(nil, q.now), []uint64{w.parked.group.id}
	case w.feed != nil && w.feed.key.Shape != nil:
		return q.indexes.forShape(w.feed.key.Shape, q.now), w.feed.key.Hashes
	}
	return nil, nil
}

func (q *Queue) isIndexed(w *window) bool {
	return w.parked != nil || w.feed != nil && w.feed.key.Shape != nil && q.indexes.find(w.feed.key.Shape) != nil
}

// isObsolete says whether an index has outlived its use, or most of its messages.
func (q *Queue) isObsolete(ix *index) bool {
	if q.feeds.matcher.HasShape(ix.shape) {
		ix.usedAt = q.now
	}
	live := q.ready.Count + q.unacked + q.waiting.Count
	return q.now-ix.usedAt > indexLifetime.Milliseconds() || ix.posted > 8*live+16*maxRecentPostings || ix.posted > 0 && live == 0
}

// indexesNeedWork also decides how far each index is to be extended.
func (q *Queue) indexesNeedWork() (needed bool) {
	t := &q.indexes
	if len(t.all) == 0 || q.reads.running {
		return false
	}
	for _, ix := range t.all {
		needed = q.isObsolete(ix) || needed
		for _, l := range q.lanes {
			il := ix.lane(l)
			if il.covered = max(il.covered, q.floor(l)); l.memoryOnly.size == 0 {
				il.memoryOnly = memoryIndex{}
			}
			if ix.shape != nil && (t.unmatched >= extendAfterUnmatched || l.end-il.covered >= extendAfterAny) {
				il.extendTo = l.end
			}
			needed = needed || il.covered < il.extendTo
		}
	}
	t.unmatched %= extendAfterUnmatched
	return needed
}

// readForIndexes drops an obsolete index, or extends one that is behind.
func (q *Queue) readForIndexes() *Read {
	for _, ix := range q.indexes.all {
		if q.isObsolete(ix) {
			q.indexes.all = without(q.indexes.all, ix)
			if q.feeds.matcher.HasShape(ix.shape) {
				q.indexes.forShape(ix.shape, q.now)
			}
			return q.newRead(func(r *reader) error {
				if ix.posted > 0 {
					r.store.DropIndex(ix.id, ix.posted)
				}
				return nil
			}, func() {})
		}
		for _, l := range q.lanes {
			if il := ix.lane(l); il.covered < il.extendTo {
				lookup := q.newLookup(ix, l, nil)
				return q.newRead(lookup.extend, func() {})
			}
		}
	}
	return nil
}

// lookup is a read's use of an index in one lane.
type lookup struct {
	index  *index
	part   *indexLane
	lane   laneBounds
	floor  uint64 // see Queue.floor
	hashes []uint64
}

func (q *Queue) newLookup(ix *index, l *lane, hashes []uint64) lookup {
	il, floor := ix.lane(l), q.floor(l)
	il.covered = max(il.covered, floor)
	return lookup{ix, il, l.bounds(), floor, hashes}
}

// extend enters the next stored messages.
func (lk lookup) extend(parent *reader) error {
	ix, r, reached := lk.index, reader{store: parent.store}, lk.lane.end
	var hashes []uint64
	err := r.store.Scan(lk.lane.number, lk.part.covered, reached, func(m *persist.Stored) bool {
		if !r.parse(m, lk.lane) {
			return false
		}
		if hashes = hashes[:0]; ix.shape != nil {
			r.subject.Load(r.head, 0, false)
			hashes = ix.shape.AppendHashes(hashes, &r.subject)
		} else if group := r.head.Group(); group != 0 {
			hashes = append(hashes, group)
		}
		for _, hash := range hashes {
			ix.recent = append(ix.recent, persist.Posting{Lane: lk.lane.number, Hash: hash, Seq: m.Seq})
		}
		if r.count < indexStepMessages && r.looked < 4*readStepBytes {
			return true
		}
		reached = m.Seq + 1
		return false
	})
	if lk.part.covered = reached; err != nil || len(ix.recent) < maxRecentPostings {
		return err
	}
	postings := ix.recent
	ix.recent, ix.posted = nil, ix.posted+int64(len(postings))
	return r.store.Post(ix.id, postings)
}

// fill reads a page for a search, and extends the index once if that ends too soon.
func (lk lookup) fill(r *reader, p *page) error {
	g := p.searches[0].gap
	if err := lk.read(r, p, g); err != nil || len(p.found) > 0 || p.reached < lk.part.covered || p.reached >= g.to {
		return err
	}
	if err := lk.extend(r); err != nil {
		return err
	}
	return lk.read(r, p, gap{p.reached, g.to})
}

// read looks for the messages of a gap, as far as the index covers it.
func (lk lookup) read(r *reader, p *page, g gap) error {
	if p.reached = max(g.from, min(g.to, lk.part.covered)); p.reached == g.from {
		return nil
	}
	var seqs, common []uint64
	for i := 0; i < len(lk.hashes) && lk.index.posted > 0; i++ {
		hash, room := lk.hashes[i], lookupPostings
		start := max(lk.floor, lk.part.goneBelow[hash])
		err := r.store.Lookup(lk.index.id, persist.Posting{Lane: lk.lane.number, Hash: hash, Seq: max(start, g.from)}, func(seq uint64) bool {
			if room--; room < 0 {
				p.reached = min(p.reached, seq)
			}
			seqs = append(seqs, seq)
			return seq < p.reached
		})
		if err != nil {
			return err
		}
		if g.from <= start && (start > lk.floor || lookupPostings-room >= commonPostings) {
			common = append(common, hash) // and this lookup has skipped none of its messages
		}
	}
	for _, posting := range lk.index.recent {
		if _, wanted := slices.BinarySearch(lk.hashes, posting.Hash); wanted && posting.Lane == lk.lane.number {
			seqs = append(seqs, posting.Seq)
		}
	}
	r.postings += len(seqs)
	seqs = slices.DeleteFunc(seqs, func(seq uint64) bool { return seq < g.from || seq >= p.reached })
	slices.Sort(seqs)
	firstLeft := p.reached
	err := scanSeqs(r.store, lk.lane.number, slices.Compact(seqs), func(_ int, m *persist.Stored) bool {
		firstLeft = min(firstLeft, m.Seq)
		return p.visit(r, m)
	})
	for _, hash := range common {
		lk.part.goneBelow[hash] = max(lk.part.goneBelow[hash], firstLeft)
	}
	return err
}

// memoryIndex does for a lane's memory-only messages what an index does for the
// stored ones.
type memoryIndex struct {
	byHash map[uint64][]*Entry
	size   int
	next   Position // the messages before it have been entered
}

// find gives the entries that may have one of the key's values.
func (mi *memoryIndex) find(l *lane, key selector.Key, subject *message.Subject) iter.Seq[*Entry] {
	if mi.size > 2*l.memoryOnly.size || mi.byHash == nil {
		*mi = memoryIndex{byHash: map[uint64][]*Entry{}}
	}
	var hashes []uint64
	for e := range l.memoryOnly.from(mi.next) {
		if mi.next = (Position{e.Ref.Seq, e.rank + 1}); e.state == forgotten {
			continue
		}
		subject.Load(e.msg, 0, false)
		hashes = key.Shape.AppendHashes(hashes[:0], subject)
		for _, hash := range hashes {
			mi.byHash[hash] = append(mi.byHash[hash], e)
		}
		mi.size++
	}
	subject.Clear()
	var found []*Entry
	for _, hash := range key.Hashes {
		found = append(found, mi.byHash[hash]...)
	}
	return slices.Values(found)
}
