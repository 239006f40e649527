package route

import "slices"

// scanLimit is the length up to which scanning a slice beats a map.
const scanLimit = 16

// set is a slice to read and a map to change: add and remove take constant
// time. Removal moves the last item into the gap. The zero value is empty.
type set[T comparable] struct {
	items []T
	at    map[T]int // nil until items outgrows scanLimit
}

func (s *set[T]) find(item T) int {
	if s.at == nil {
		return slices.Index(s.items, item)
	}
	if i, ok := s.at[item]; ok {
		return i
	}
	return -1
}

func (s *set[T]) add(item T) {
	if s.find(item) >= 0 {
		return
	}
	s.items = append(s.items, item)
	switch {
	case s.at != nil:
		s.at[item] = len(s.items) - 1
	case len(s.items) > scanLimit:
		s.at = make(map[T]int, len(s.items))
		for i, held := range s.items {
			s.at[held] = i
		}
	}
}

func (s *set[T]) remove(item T) {
	i := s.find(item)
	if i < 0 {
		return
	}
	last := len(s.items) - 1
	s.items[i] = s.items[last]
	if s.at != nil {
		s.at[s.items[i]] = i
		delete(s.at, item)
	}
	s.items = slices.Delete(s.items, last, last+1)
	if last == 0 {
		*s = set[T]{}
	}
}
