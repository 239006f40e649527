package topology

import (
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/core/topology/internal/route"
)

// rule is the bindings of an exchange that match the same messages, selectors apart.
// The exchange's index holds rules, so that a thousand subscribers of one topic are
// found once, and those whose selectors do not match need not be looked at.
type rule[D Destination] struct {
	plain     []*Binding[D]
	selective *selector.Set[*Binding[D]] // nil if there are none
	// room is where plain begins, since most rules have one binding.
	room [1]*Binding[D]
}

// ruleID is what an exchange of its type looks at in a binding.
type ruleID struct{ key, args string }

func (b *Binding[D]) ruleID() ruleID {
	switch b.source.kind {
	case route.Fanout:
		return ruleID{}
	case route.Headers:
		return ruleID{args: b.args}
	}
	return ruleID{key: b.key}
}

func (x *Exchange[D]) addToRule(b *Binding[D]) {
	id := b.ruleID()
	r := x.rules[id]
	if r == nil {
		r = &rule[D]{}
		r.plain, x.rules[id] = r.room[:0], r
		x.index.Add(id.key, props.Table(id.args), r)
	}
	if b.selector == nil {
		if b.position, r.plain = len(r.plain), append(r.plain, b); len(r.plain) > len(r.room) {
			clear(r.room[:])
		}
		return
	}
	if r.selective == nil {
		r.selective = new(selector.Set[*Binding[D]])
	}
	r.selective.Add(b.selector, b.selector.Key(message.IsFixed), b)
}

func (x *Exchange[D]) removeFromRule(b *Binding[D]) {
	id := b.ruleID()
	r := x.rules[id]
	if last := len(r.plain) - 1; b.selector != nil {
		if r.selective.Remove(b.selector.Key(message.IsFixed), b); r.selective.Empty() {
			r.selective = nil
		}
	} else {
		r.plain[b.position], r.plain[last].position = r.plain[last], b.position
		r.plain = slices.Delete(r.plain, last, last+1)
	}
	if len(r.plain) == 0 && r.selective == nil {
		delete(x.rules, id)
		x.index.Remove(id.key, props.Table(id.args), r)
	}
}
