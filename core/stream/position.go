package stream

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/offsets"
)

// saveInterval is how long, in ms, the store may lack what a named reader has passed over.
// That costs only a second look after a crash.
const saveInterval = 5000

// Position is how far a reader has come.
type Position struct {
	name       string
	stored     *persist.Position // nil unless it is named
	readers    []*Reader         // the first is active
	redelivers bool

	// taken has the offsets that are acked, unsettled or passed over.
	taken offsets.Set
	// passed has those of the last kind that the store does not have yet.
	passed    offsets.Set
	unsettled int64
	returning int // between Settle and Return
	// Of the deliveries that have come back:
	failures  map[uint64]uint32
	seenBelow uint64
}

func (s *Stream) addPosition(name string, progress persist.Progress) *Position {
	p := &Position{name: name, taken: slices.Clone(progress.Done), seenBelow: progress.SeenBelow}
	if name != "" {
		p.stored, p.redelivers, s.positions[name] = persist.NewPosition(s.store, name, progress), true, p
	}
	return p
}

// Name is "" for a position that is not stored.
func (p *Position) Name() string { return p.name }

func (p *Position) take(offset uint64) {
	p.taken.Add(offsets.One(offset))
	p.unsettled++
}

func (p *Position) wake() {
	if len(p.readers) > 0 {
		p.readers[0].spec.Wake()
	}
}

// pass moves a position over messages that are not for it.
func (s *Stream) pass(p *Position, span offsets.Span) {
	if span.From >= span.To {
		return
	}
	if p.taken.Add(span); p.stored != nil {
		p.passed.Add(span)
		s.saveSoon()
	}
}

// passCut is pass for messages that retention has removed.
func (s *Stream) passCut(p *Position, span offsets.Span) {
	s.pass(p, span)
	maps.DeleteFunc(p.failures, func(offset uint64, _ uint32) bool { return offset < span.To })
}

func (s *Stream) saveSoon() { s.saveAt = min(s.saveAt, s.now+saveInterval) }

// Save adds to a batch what the named readers have passed over, if that is due.
func (s *Stream) Save(batch *persist.Batch) {
	if s.saveAt > s.now {
		return
	}
	for r := range s.readers {
		s.passScreened(r)
	}
	for _, p := range s.positions {
		p.savePassed(batch, s.end)
	}
	s.saveAt = never
}

func (p *Position) savePassed(batch *persist.Batch, below uint64) {
	for ; len(p.passed) > 0 && p.passed[0].From < below; p.passed = p.passed[1:] {
		batch.Advance(p.stored, p.passed[0], 0)
	}
}

// Settle ends a delivery, and adds to batch what the store is to know of that. If the
// message is to come again, the reader gets nothing more until Return. Undone says that a
// transaction has given it up, after which it comes again to any reader.
func (p *Position) Settle(offset uint64, outcome queue.Outcome, undone bool, batch *persist.Batch) (returns bool) {
	failed := outcome == queue.Failed || outcome == queue.FailedAmongMany
	if outcome != queue.Unseen && (!p.redelivers && !undone || !failed && outcome != queue.Released) {
		p.unsettled--
		if delete(p.failures, offset); p.stored != nil {
			p.savePassed(batch, offset)
			batch.Advance(p.stored, offsets.One(offset), 0)
		}
		return false
	}
	if failed {
		if p.failures == nil {
			p.failures = map[uint64]uint32{}
		}
		p.failures[offset]++
	}
	if outcome != queue.Unseen && offset >= p.seenBelow {
		if p.seenBelow = offset + 1; p.stored != nil {
			batch.Advance(p.stored, offsets.Span{}, p.seenBelow)
		}
	}
	p.returning++
	return true
}

// Return has a message delivered again, ahead of later ones.
func (p *Position) Return(offset uint64) {
	p.taken.Remove(offset)
	p.returning, p.unsettled = p.returning-1, p.unsettled-1
	p.wake()
}

// RecoverTaken is for a message that a prepared transaction holds through a restart. It
// gives nil if the position is lost.
func (s *Stream) RecoverTaken(name string, offset uint64) *Position {
	p := s.positions[name]
	if p != nil {
		p.take(offset)
	}
	return p
}

// HasPosition says whether a named one exists, and counts them all.
func (s *Stream) HasPosition(name string) (has bool, count int) {
	return s.positions[name] != nil, len(s.positions)
}

// DeletePosition forgets a named position that exists, unless it has a reader or an
// unsettled delivery. The batch must be submitted before a new one gets the name.
func (s *Stream) DeletePosition(name string, batch *persist.Batch) (deleted bool) {
	p := s.positions[name]
	if len(p.readers) > 0 || p.unsettled > 0 {
		return false
	}
	batch.DeletePosition(p.stored)
	delete(s.positions, name)
	return true
}

// PositionInfo describes a named position.
type PositionInfo struct {
	Name string
	// Next is the offset that its reader looks at next.
	Next uint64
	// Lag counts the stream's messages that it has neither acked nor passed over.
	Lag, Unacked int64
	Consumers    int // all but the first wait to take over
}

// Positions lists the named ones, by name.
func (s *Stream) Positions() []PositionInfo {
	list := make([]PositionInfo, 0, len(s.positions))
	for _, p := range s.positions {
		if len(p.readers) > 0 {
			s.passScreened(p.readers[0])
		}
		lag := int64(p.taken.Lacks(s.Offsets())) + p.unsettled
		list = append(list, PositionInfo{p.name, max(p.taken.FirstGap().From, s.first), lag, p.unsettled, len(p.readers)})
	}
	slices.SortFunc(list, func(a, b PositionInfo) int { return cmp.Compare(a.Name, b.Name) })
	return list
}
