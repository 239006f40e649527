package selector

import "slices"

// Set finds the items whose selectors match a message. It files each selector under
// the values and the range of numbers that it demands, and runs it only on messages
// that have those. The zero value is empty.
type Set[T comparable] struct {
	unkeyed bucket[T]
	byShape map[string]*keyedBuckets[T]
	// keyShapes counts the items by the Shape of their Key. It lacks the shapes of
	// the sides of an OR, which byShape has.
	keyShapes map[string]int
}

type keyedBuckets[T comparable] struct {
	shape  *Shape
	byHash map[uint64]bucket[T]
}

// Add enters an item that is not in the set. Key is the selector's.
func (s *Set[T]) Add(sel *Selector, key Key, item T) {
	if s.byShape == nil {
		s.byShape, s.keyShapes = map[string]*keyedBuckets[T]{}, map[string]int{}
	}
	s.keyShapes[key.Shape.String()]++
	s.changeBuckets(key, func(b bucket[T], within numberRange) bucket[T] { return b.with(within, member[T]{sel, item}) })
}

// Remove undoes an Add.
func (s *Set[T]) Remove(key Key, item T) {
	shape := key.Shape.String()
	if s.keyShapes[shape]--; s.keyShapes[shape] == 0 {
		delete(s.keyShapes, shape)
	}
	s.changeBuckets(key, func(b bucket[T], within numberRange) bucket[T] { return b.without(within, item) })
}

// changeBuckets replaces each bucket that a key leads to, and keeps no empty one.
func (s *Set[T]) changeBuckets(key Key, change func(bucket[T], numberRange) bucket[T]) {
	if key.filings == nil {
		s.unkeyed = change(s.unkeyed, numberRange{})
	}
	for _, f := range key.filings {
		if f.shape == nil {
			s.unkeyed = change(s.unkeyed, f.within)
			continue
		}
		keyed := s.byShape[f.shape.text]
		if keyed == nil {
			keyed = &keyedBuckets[T]{f.shape, map[uint64]bucket[T]{}}
			s.byShape[f.shape.text] = keyed
		}
		for _, hash := range f.hashes {
			if keyed.byHash[hash] = change(keyed.byHash[hash], f.within); keyed.byHash[hash].empty() {
				delete(keyed.byHash, hash)
			}
		}
		if len(keyed.byHash) == 0 {
			delete(s.byShape, f.shape.text)
		}
	}
}

// Empty says whether the set has no item.
func (s *Set[T]) Empty() bool { return len(s.keyShapes) == 0 }

// HasShape says whether an item's key has that shape, which is never so for nil.
func (s *Set[T]) HasShape(shape *Shape) bool { return shape != nil && s.keyShapes[shape.text] > 0 }

// AppendMatches appends the items that match, some perhaps more than once. Effort
// grows by about one for each short selector that it tries. Any number of calls may
// run at once.
func (s *Set[T]) AppendMatches(matches []T, src Source) (_ []T, effort int) {
	matches = s.unkeyed.appendMatches(matches, src, &effort)
	var room [16]uint64
	for _, keyed := range s.byShape {
		for _, hash := range keyed.shape.AppendHashes(room[:0], src) {
			matches = keyed.byHash[hash].appendMatches(matches, src, &effort)
		}
	}
	return matches, effort + len(s.byShape)
}

// bucket is the members that share one hash of a key, or that have no key.
type bucket[T comparable] struct {
	unranged members[T]
	byName   map[string]*intervalTree[T] // by the name that their range is on
}

func (b bucket[T]) empty() bool { return len(b.unranged)+len(b.byName) == 0 }

func (b bucket[T]) with(within numberRange, m member[T]) bucket[T] {
	if within.name == "" {
		b.unranged = append(b.unranged, m)
		return b
	}
	if b.byName == nil {
		b.byName = map[string]*intervalTree[T]{}
	}
	b.byName[within.name] = b.byName[within.name].add(within.interval, m)
	return b
}

func (b bucket[T]) without(within numberRange, item T) bucket[T] {
	if within.name == "" {
		b.unranged = b.unranged.without(item)
	} else if tree := b.byName[within.name].remove(within.interval, item); tree != nil {
		b.byName[within.name] = tree
	} else {
		delete(b.byName, within.name)
	}
	return b
}

func (b bucket[T]) appendMatches(matches []T, src Source, effort *int) []T {
	matches = b.unranged.appendMatches(matches, src, effort)
	for name, tree := range b.byName {
		if n := src.Lookup(name).asNumber(); n.isNumber() {
			matches = tree.appendMatches(matches, n.float(), src, effort)
		}
	}
	*effort += len(b.byName)
	return matches
}

// Effort is about what it costs to try the selector: 1 for a short one.
func (s *Selector) Effort() int { return 1 + len(s.text)/64 }

type member[T comparable] struct {
	selector *Selector
	item     T
}

type members[T comparable] []member[T]

func (list members[T]) without(item T) members[T] {
	return slices.DeleteFunc(list, func(m member[T]) bool { return m.item == item })
}

func (list members[T]) appendMatches(matches []T, src Source, effort *int) []T {
	for _, m := range list {
		if *effort += m.selector.Effort(); m.selector.Match(src) {
			matches = append(matches, m.item)
		}
	}
	return matches
}
