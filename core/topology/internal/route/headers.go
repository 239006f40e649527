package route

import (
	"cmp"
	"slices"

	"github.com/cairnmq/cairn/core/props"
)

// headersIndex finds bindings from the message's headers. Each distinct
// condition (a name with a value) is stored once, and lists the bindings worth
// checking when it is met: an "any" binding is listed under each of its
// conditions, an "all" binding only under the least crowded one.
type headersIndex[T comparable] struct {
	fields        map[string]*field[T]
	bindings      map[T]*headersBinding[T]
	unconditional set[T]
	fieldsMade    uint64
}

// field is the conditions on one header name.
type field[T comparable] struct {
	name       string
	rank       uint64 // orders fields by age
	conditions map[valueKey]*condition[T]
}

type condition[T comparable] struct {
	field  *field[T]
	key    valueKey
	users  int // bindings that have it, listed here or not
	listed set[*headersBinding[T]]
}

type headersBinding[T comparable] struct {
	target     T
	any        bool
	conditions []*condition[T]
}

// hit is one header of a message, as the conditions that it meets.
type hit[T comparable] struct {
	rank uint64
	met  [2]*condition[T] // by presence and by value; either may be nil
}

func newHeadersIndex[T comparable]() *headersIndex[T] {
	return &headersIndex[T]{fields: map[string]*field[T]{}, bindings: map[T]*headersBinding[T]{}}
}

func (h *headersIndex[T]) Add(_ string, args props.Table, target T) {
	if h.bindings[target] != nil {
		return
	}
	mode, _ := modeOf(args) // ValidateBinding has refused a bad one
	b := &headersBinding[T]{target: target, any: mode.any}
	for name, v := range args.Canonical().All() {
		if mode.isCondition(name) {
			b.conditions = append(b.conditions, h.acquire(string(name), v))
		}
	}
	h.bindings[target] = b
	switch {
	case b.any:
		for _, c := range b.conditions {
			c.listed.add(b)
		}
	case len(b.conditions) == 0:
		h.unconditional.add(target)
	default:
		slices.MinFunc(b.conditions, func(c, d *condition[T]) int { return c.users - d.users }).listed.add(b)
	}
}

func (h *headersIndex[T]) acquire(name string, v props.Value) *condition[T] {
	f := h.fields[name]
	if f == nil {
		h.fieldsMade++
		f = &field[T]{name: name, rank: h.fieldsMade, conditions: map[valueKey]*condition[T]{}}
		h.fields[name] = f
	}
	class, bits, data := keyParts(v)
	key := valueKey{class, bits, string(data)}
	c := f.conditions[key]
	if c == nil {
		c = &condition[T]{field: f, key: key}
		f.conditions[key] = c
	}
	c.users++
	return c
}

func (h *headersIndex[T]) Remove(_ string, _ props.Table, target T) {
	b := h.bindings[target]
	if b == nil {
		return
	}
	delete(h.bindings, target)
	h.unconditional.remove(target)
	for _, c := range b.conditions {
		c.listed.remove(b)
		if c.users--; c.users == 0 {
			delete(c.field.conditions, c.key)
		}
		if len(c.field.conditions) == 0 {
			delete(h.fields, c.field.name)
		}
	}
}

func (h *headersIndex[T]) Match(dst []T, _ string, headers props.Table) []T {
	dst = append(dst, h.unconditional.items...)
	var buffer [scanLimit]hit[T]
	hits := h.hitsOf(buffer[:0], headers)
	for _, header := range hits {
		for _, c := range header.met {
			if c == nil {
				continue
			}
			for _, b := range c.listed.items {
				if b.matchesAt(c, hits) {
					dst = append(dst, b.target)
				}
			}
		}
	}
	return dst
}

// hitsOf gives the first header of each bound name, sorted by rank.
func (h *headersIndex[T]) hitsOf(hits []hit[T], headers props.Table) []hit[T] {
	for name, v := range headers.All() {
		f := h.fields[string(name)]
		if f == nil {
			continue
		}
		found := hit[T]{rank: f.rank, met: [2]*condition[T]{f.conditions[presence]}}
		if class, bits, data := keyParts(v); class != props.TypeVoid {
			found.met[1] = f.conditions[valueKey{class, bits, string(data)}]
		}
		hits = append(hits, found)
	}
	slices.SortStableFunc(hits, func(a, b hit[T]) int { return cmp.Compare(a.rank, b.rank) })
	return slices.CompactFunc(hits, func(a, b hit[T]) bool { return a.rank == b.rank })
}

// matchesAt reports whether b, found under the met condition at, matches. An
// "any" binding matches only at the first of its conditions that is met, so
// that it is reported once.
func (b *headersBinding[T]) matchesAt(at *condition[T], hits []hit[T]) bool {
	for _, c := range b.conditions {
		met := c == at || c.isMet(hits)
		if b.any && met {
			return c == at
		}
		if !b.any && !met {
			return false
		}
	}
	return true
}

func (c *condition[T]) isMet(hits []hit[T]) bool {
	i, ok := slices.BinarySearchFunc(hits, c.field.rank, func(h hit[T], rank uint64) int { return cmp.Compare(h.rank, rank) })
	return ok && (hits[i].met[0] == c || hits[i].met[1] == c)
}
