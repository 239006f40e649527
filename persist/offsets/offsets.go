// Package offsets is sets of a stream's offsets. It is not offered as Go API.
package offsets

import (
	"math"
	"slices"
	"sort"

	"github.com/cairnmq/cairn/persist/codec"
)

// Span is the offsets with From <= offset < To.
type Span struct{ From, To uint64 }

// One is the span of a single offset.
func One(offset uint64) Span { return Span{offset, offset + 1} }

// Set is spans in ascending order, with a gap between each two. So it is small
// however many offsets it has, if it has few gaps.
type Set []Span

// Add adds a span, which may be empty or overlap others.
func (s *Set) Add(span Span) {
	if span.From >= span.To {
		return
	}
	set := *s
	first := sort.Search(len(set), func(i int) bool { return set[i].To >= span.From })
	end := first
	for ; end < len(set) && set[end].From <= span.To; end++ {
		span = Span{min(span.From, set[end].From), max(span.To, set[end].To)}
	}
	if end == first+1 {
		set[first] = span
	} else {
		*s = slices.Replace(set, first, end, span)
	}
}

// Remove takes one offset out.
func (s *Set) Remove(offset uint64) {
	set := *s
	i := sort.Search(len(set), func(i int) bool { return set[i].To > offset })
	if i == len(set) || set[i].From > offset {
		return
	}
	rest := slices.DeleteFunc([]Span{{set[i].From, offset}, {offset + 1, set[i].To}}, func(part Span) bool { return part.From == part.To })
	*s = slices.Replace(set, i, i+1, rest...)
}

// FirstGap gives the lowest offsets that the set lacks.
func (s Set) FirstGap() Span {
	gap := Span{0, math.MaxUint64}
	if len(s) > 0 && s[0].From == 0 {
		gap.From, s = s[0].To, s[1:]
	}
	if len(s) > 0 {
		gap.To = s[0].From
	}
	return gap
}

// Lacks counts the offsets of a span that are not in the set.
func (s Set) Lacks(span Span) uint64 {
	n := span.To - span.From
	for _, has := range s {
		if from, to := max(has.From, span.From), min(has.To, span.To); from < to {
			n -= to - from
		}
	}
	return n
}

// Append encodes the set.
func (s Set) Append(b []byte) []byte {
	b = codec.Uint(b, uint64(len(s)))
	var at uint64
	for _, span := range s {
		b, at = codec.Uint(codec.Uint(b, span.From-at), span.To-span.From), span.To
	}
	return b
}

// Parse reads what Append wrote.
func Parse(r *codec.Reader) (s Set) {
	var at uint64
	for range r.Count() {
		from := at + r.Uint()
		to := from + r.Uint()
		if from < at || to <= from {
			r.Reject()
		}
		s.Add(Span{from, to})
		at = to
	}
	return s
}
