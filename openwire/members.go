package openwire

import (
	"iter"
	"maps"
	"slices"
)

// members is a connection's consumers or producers, by their sessions and their own
// numbers. The zero value is empty.
type members[T comparable] struct {
	bySession map[int64]map[int64]T
	count     int
}

// get gives the zero value for one that is unknown.
func (m *members[T]) get(session, value int64) T { return m.bySession[session][value] }

func (m *members[T]) all() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, session := range m.bySession {
			for _, member := range session {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// add is for one that is unknown.
func (m *members[T]) add(session, value int64, member T) {
	if m.bySession == nil {
		m.bySession = map[int64]map[int64]T{}
	}
	if m.bySession[session] == nil {
		m.bySession[session] = map[int64]T{}
	}
	m.bySession[session][value] = member
	m.count++
}

// take removes one, and gives it if it was known.
func (m *members[T]) take(session, value int64) []T {
	member, known := m.bySession[session][value]
	if !known {
		return nil
	}
	if delete(m.bySession[session], value); len(m.bySession[session]) == 0 {
		delete(m.bySession, session)
	}
	m.count--
	return []T{member}
}

func (m *members[T]) takeSession(session int64) []T {
	taken := slices.Collect(maps.Values(m.bySession[session]))
	delete(m.bySession, session)
	m.count -= len(taken)
	return taken
}

func (m *members[T]) takeAll() (taken []T) {
	for session := range m.bySession {
		taken = append(taken, m.takeSession(session)...)
	}
	return taken
}
