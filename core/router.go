package core

import (
	"slices"

	"github.com/cairnmq/cairn/core/internal/route"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
)

// fewQueues is how many queues are searched for a repeat without a map.
const fewQueues = 16

// router finds the queues for a message. It is reused, to spare allocations.
type router struct {
	queues []*queueHost
	// byContent says that the result depends on more than exchange and key.
	byContent bool

	chosen  map[*queueHost]struct{} // the queues, once they are many
	visits  []*exchange
	matched []*binding
	subject message.Subject
}

// route fills r.queues, and gives the message's exchange, or nil if there is no
// such exchange. From is the publisher, if it is a client.
func (r *router) route(v *vhost, m *Message, headers props.Table, from *Client) *exchange {
	clear(r.queues)
	clear(r.chosen)
	r.queues, r.byContent = r.queues[:0], false
	v.mu.RLock()
	defer v.mu.RUnlock()
	first := v.exchanges[m.Exchange]
	if first == nil {
		return nil
	}
	r.visits = append(r.visits[:0], first)
	for i := 0; i < len(r.visits); i++ {
		x := r.visits[i]
		matched := false
		for key := range m.RoutingKeys() {
			matched = r.follow(v, x, m, key, headers, from) || matched
		}
		if !matched && x.alternate != "" {
			r.visit(v.exchanges[x.alternate])
		}
	}
	return first
}

// follow adds the destinations of one exchange for one key, and says whether
// there were any.
func (r *router) follow(v *vhost, x *exchange, m *Message, key string, headers props.Table, from *Client) bool {
	if x.spec.Name == "" {
		q := v.queues[key]
		if q != nil {
			r.add(q)
		}
		return q != nil
	}
	r.byContent = r.byContent || x.kind == route.Headers
	r.matched = x.index.Match(r.matched[:0], key, headers)
	found := false
	for _, b := range r.matched {
		r.byContent = r.byContent || b.selector != nil
		if b.notFrom != nil && b.notFrom == from || !r.subject.Matches(b.selector, m, 0, false) {
			continue
		}
		if found = true; b.queue != nil {
			r.add(b.queue)
		} else {
			r.visit(b.exchange)
		}
	}
	clear(r.matched)
	return found
}

func (r *router) visit(x *exchange) {
	if x != nil && !slices.Contains(r.visits, x) {
		r.visits = append(r.visits, x)
	}
}

func (r *router) add(q *queueHost) {
	if len(r.queues) < fewQueues {
		if !slices.Contains(r.queues, q) {
			r.queues = append(r.queues, q)
		}
		return
	}
	if len(r.chosen) == 0 {
		if r.chosen == nil {
			r.chosen = map[*queueHost]struct{}{}
		}
		for _, known := range r.queues {
			r.chosen[known] = struct{}{}
		}
	}
	if _, known := r.chosen[q]; !known {
		r.chosen[q] = struct{}{}
		r.queues = append(r.queues, q)
	}
}
