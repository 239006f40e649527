// Package route indexes an exchange's bindings, so that routing a message
// costs what it matches and not what is bound. It is not offered as Go API.
//
// An Index has no lock. Its owner keeps Add and Remove apart from all other
// calls; Match changes nothing, so any number may run at once.
package route

import (
	"slices"

	"github.com/cairnmq/cairn/core/props"
)

// Kind is an exchange type.
type Kind uint8

// The exchange types.
const (
	Direct Kind = iota
	Fanout
	Topic
	Headers
	Hash // it has no Index: see topology's hashTable
)

var kindNames = []string{"direct", "fanout", "topic", "headers", "x-consistent-hash"}

// ParseKind reads an exchange type's name.
func ParseKind(name string) (Kind, bool) {
	i := slices.Index(kindNames, name)
	return Kind(max(i, 0)), i >= 0
}

func (k Kind) String() string { return kindNames[k] }

// Index holds one exchange's bindings. A target stands for one binding, so it
// is in the index under one key and arguments at a time.
type Index[T comparable] interface {
	// Add binds target. It keeps no reference to args.
	Add(key string, args props.Table, target T)
	// Remove undoes the Add with the same arguments, if there was one.
	Remove(key string, args props.Table, target T)
	// Match appends each matching target once. The order depends only on the
	// message and on the calls to Add and Remove so far.
	Match(dst []T, key string, headers props.Table) []T
}

// New makes an empty Index.
func New[T comparable](k Kind) Index[T] {
	switch k {
	case Fanout:
		return &fanoutIndex[T]{}
	case Topic:
		return &topicIndex[T]{exact: directIndex[T]{}}
	case Headers:
		return newHeadersIndex[T]()
	default:
		return directIndex[T]{}
	}
}

type directIndex[T comparable] map[string]*set[T]

func (d directIndex[T]) Add(key string, _ props.Table, target T) {
	if d[key] == nil {
		d[key] = &set[T]{}
	}
	d[key].add(target)
}

func (d directIndex[T]) Remove(key string, _ props.Table, target T) {
	if s := d[key]; s != nil {
		if s.remove(target); len(s.items) == 0 {
			delete(d, key)
		}
	}
}

func (d directIndex[T]) Match(dst []T, key string, _ props.Table) []T {
	if s := d[key]; s != nil {
		return append(dst, s.items...)
	}
	return dst
}

type fanoutIndex[T comparable] struct{ targets set[T] }

func (f *fanoutIndex[T]) Add(_ string, _ props.Table, target T)    { f.targets.add(target) }
func (f *fanoutIndex[T]) Remove(_ string, _ props.Table, target T) { f.targets.remove(target) }

func (f *fanoutIndex[T]) Match(dst []T, _ string, _ props.Table) []T {
	return append(dst, f.targets.items...)
}
