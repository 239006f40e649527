package selector

import "slices"

// Set finds the items whose selectors match a message. A selector with a key costs
// nothing for the messages that lack it. The zero value is empty.
type Set[T comparable] struct {
	unkeyed []member[T]
	byShape map[string]*keyedMembers[T]
}

type member[T comparable] struct {
	selector *Selector
	item     T
}

type keyedMembers[T comparable] struct {
	shape  *Shape
	byHash map[uint64][]member[T]
}

// Add enters an item. Key is the selector's.
func (s *Set[T]) Add(sel *Selector, key Key, item T) {
	if key.Shape == nil {
		s.unkeyed = append(s.unkeyed, member[T]{sel, item})
		return
	}
	keyed := s.byShape[key.Shape.text]
	if keyed == nil {
		if s.byShape == nil {
			s.byShape = map[string]*keyedMembers[T]{}
		}
		keyed = &keyedMembers[T]{key.Shape, map[uint64][]member[T]{}}
		s.byShape[key.Shape.text] = keyed
	}
	for _, hash := range key.Hashes {
		keyed.byHash[hash] = append(keyed.byHash[hash], member[T]{sel, item})
	}
}

// Remove undoes an Add.
func (s *Set[T]) Remove(key Key, item T) {
	isItem := func(m member[T]) bool { return m.item == item }
	if key.Shape == nil {
		s.unkeyed = slices.DeleteFunc(s.unkeyed, isItem)
		return
	}
	keyed := s.byShape[key.Shape.text]
	for _, hash := range key.Hashes {
		if keyed.byHash[hash] = slices.DeleteFunc(keyed.byHash[hash], isItem); len(keyed.byHash[hash]) == 0 {
			delete(keyed.byHash, hash)
		}
	}
	if len(keyed.byHash) == 0 {
		delete(s.byShape, key.Shape.text)
	}
}

// Empty says whether the set has no item.
func (s *Set[T]) Empty() bool { return len(s.unkeyed)+len(s.byShape) == 0 }

// HasShape says whether an item's key has that shape.
func (s *Set[T]) HasShape(shape *Shape) bool { return s.byShape[shape.String()] != nil }

// AppendMatches appends the items that match, some perhaps twice. Effort grows by
// about one for each short selector that it tries. Any number of calls may run at
// once.
func (s *Set[T]) AppendMatches(matches []T, src Source) (_ []T, effort int) {
	try := func(members []member[T]) {
		for _, m := range members {
			if effort += 1 + len(m.selector.text)/64; m.selector.Match(src) {
				matches = append(matches, m.item)
			}
		}
	}
	try(s.unkeyed)
	var room [16]uint64
	for _, keyed := range s.byShape {
		for _, hash := range keyed.shape.AppendHashes(room[:0], src) {
			try(keyed.byHash[hash])
		}
	}
	return matches, effort + len(s.byShape)
}
