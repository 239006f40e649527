package topology

import (
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/topology/internal/route"
)

// Router finds the destinations of a message. It belongs to one goroutine, which
// reuses it to spare allocations.
type Router[D Destination] struct {
	// ByContent says that the last result depends on more than exchange and key.
	ByContent bool

	found   distinct[D]
	visits  distinct[*Exchange[D]]
	rules   []*rule[D]
	matches []*Binding[D]
	subject message.Subject
}

// Destinations gives the result of the last Route, which is good until the next.
func (r *Router[D]) Destinations() []D { return r.found.items }

// Route gives the message's exchange, or nil if there is no such exchange.
func (r *Router[D]) Route(g *Graph[D], m *message.Message, headers props.Table, from From) *Exchange[D] {
	r.found.reset()
	r.ByContent = false
	first := g.exchanges[m.Exchange]
	r.visit(first)
	for i := 0; i < len(r.visits.items); i++ {
		x, matched := r.visits.items[i], false
		if x.IsHash() { // the keys of CC and BCC play no part
			matched = r.followHash(x.hashed, m, headers, from)
		} else {
			for key := range m.RoutingKeys() {
				matched = r.follow(x, m, key, headers, from) || matched
			}
		}
		if !matched && x.Alternate != "" {
			r.visit(g.exchanges[x.Alternate])
		}
	}
	r.visits.reset()
	return first
}

func (r *Router[D]) visit(x *Exchange[D]) {
	if x != nil {
		r.visits.add(x)
	}
}

// follow adds where one exchange sends one key, and says whether that is anywhere.
func (r *Router[D]) follow(x *Exchange[D], m *message.Message, key string, headers props.Table, from From) (matched bool) {
	if x.Name == "" {
		var none D
		d := x.graph.find(key)
		if d != none {
			r.found.add(d)
		}
		return d != none
	}
	r.ByContent = r.ByContent || x.kind == route.Headers
	r.rules = x.index.Match(r.rules[:0], key, headers)
	for _, rule := range r.rules {
		if matched = r.take(rule.plain, from) || matched; rule.selective == nil {
			continue
		}
		r.ByContent = true
		r.subject.Load(m, 0, false)
		r.matches, _ = rule.selective.AppendMatches(r.matches[:0], &r.subject)
		r.subject.Clear()
		matched = r.take(r.matches, from) || matched
		clear(r.matches)
	}
	clear(r.rules)
	return matched
}

func (r *Router[D]) take(bindings []*Binding[D], from From) (taken bool) {
	for _, b := range bindings {
		if b.skips(from) {
			continue
		}
		if taken = true; b.to.exchange != nil {
			r.visits.add(b.to.exchange)
		} else {
			r.found.add(b.to.destination)
		}
	}
	return taken
}

// fewItems is how many items are searched for a repeat without a map.
const fewItems = 16

// distinct is a list without repeats.
type distinct[T comparable] struct {
	items []T
	known map[T]struct{} // the items, once they are many
}

func (s *distinct[T]) reset() {
	if clear(s.items); len(s.items) >= fewItems {
		clear(s.known)
	}
	s.items = s.items[:0]
}

func (s *distinct[T]) add(item T) {
	if len(s.items) < fewItems {
		if !slices.Contains(s.items, item) {
			s.items = append(s.items, item)
		}
		return
	}
	if len(s.known) == 0 {
		if s.known == nil {
			s.known = map[T]struct{}{}
		}
		for _, known := range s.items {
			s.known[known] = struct{}{}
		}
	}
	if _, repeat := s.known[item]; !repeat {
		s.known[item] = struct{}{}
		s.items = append(s.items, item)
	}
}
