package selector

import (
	"cmp"
	"math/rand/v2"
)

// interval is the numbers from low to high, both included.
type interval struct{ low, high float64 }

func (a interval) compare(b interval) int {
	return cmp.Or(cmp.Compare(a.low, b.low), cmp.Compare(a.high, b.high))
}

// intervalTree finds the members whose intervals hold a number. It is a treap: a
// search tree by interval, kept shallow by being a heap by random priority as well.
// Nil is the empty tree, and a method that changes a tree gives its new root.
type intervalTree[T comparable] struct {
	interval
	members     members[T] // all that have this interval
	highest     float64    // the greatest high here and below
	priority    uint32
	left, right *intervalTree[T]
}

func (t *intervalTree[T]) add(at interval, m member[T]) *intervalTree[T] {
	if t == nil {
		return &intervalTree[T]{interval: at, members: members[T]{m}, highest: at.high, priority: rand.Uint32()}
	}
	switch order := at.compare(t.interval); {
	case order == 0:
		t.members = append(t.members, m)
	case order < 0:
		if t.left = t.left.add(at, m); t.left.priority > t.priority {
			top := t.left
			t.left = top.right
			top.right, t = t.refresh(), top
		}
	default:
		if t.right = t.right.add(at, m); t.right.priority > t.priority {
			top := t.right
			t.right = top.left
			top.left, t = t.refresh(), top
		}
	}
	return t.refresh()
}

func (t *intervalTree[T]) remove(at interval, item T) *intervalTree[T] {
	if t == nil {
		return nil
	}
	switch order := at.compare(t.interval); {
	case order < 0:
		t.left = t.left.remove(at, item)
	case order > 0:
		t.right = t.right.remove(at, item)
	default:
		if t.members = t.members.without(item); len(t.members) == 0 {
			return t.left.join(t.right)
		}
	}
	return t.refresh()
}

// join needs all of t's intervals to come before those of later.
func (t *intervalTree[T]) join(later *intervalTree[T]) *intervalTree[T] {
	switch {
	case t == nil || later == nil:
		return cmp.Or(t, later)
	case t.priority > later.priority:
		t.right = t.right.join(later)
		return t.refresh()
	default:
		later.left = t.join(later.left)
		return later.refresh()
	}
}

// refresh follows a change of t's children.
func (t *intervalTree[T]) refresh() *intervalTree[T] {
	t.highest = t.high
	for _, child := range [...]*intervalTree[T]{t.left, t.right} {
		if child != nil {
			t.highest = max(t.highest, child.highest)
		}
	}
	return t
}

// appendMatches tries the members whose intervals hold n. None holds NaN.
func (t *intervalTree[T]) appendMatches(matches []T, n float64, src Source, effort *int) []T {
	for ; t != nil && n <= t.highest; t = t.right {
		if matches = t.left.appendMatches(matches, n, src, effort); n < t.low {
			break
		}
		if n <= t.high {
			matches = t.members.appendMatches(matches, src, effort)
		}
	}
	return matches
}
