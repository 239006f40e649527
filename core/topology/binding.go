package topology

import (
	"bytes"

	"github.com/cespare/xxhash/v2"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/core/topology/internal/route"
	"github.com/cairnmq/cairn/persist"
)

// BindingSpec describes a binding from an exchange to a destination or an exchange.
type BindingSpec struct {
	Source, Destination string
	ToExchange          bool
	Key                 string
	Args                props.Table
	NoLocal             bool // it skips what the client that binds it publishes
}

// Publisher tells the clients of a broker apart. Zero is none.
type Publisher uint64

// From is who has published a message: a connection, and the client id that it holds
// uniquely, if any.
type From struct{ Connection, ClientID Publisher }

// ArgNoLocal makes a binding skip what is published under the client id that it names.
// Unlike BindingSpec.NoLocal it outlasts the connection.
const ArgNoLocal = "x-no-local-client-id"

// ClientPublisher stands for whoever holds a client id. It is no connection's number.
func ClientPublisher(clientID string) Publisher {
	return Publisher(xxhash.Sum64String(clientID) | 1<<63)
}

// target is what a binding leads to. One field is set.
type target[D Destination] struct {
	destination D
	exchange    *Exchange[D]
}

// Binding leads from an exchange to a destination or to another exchange.
type Binding[D Destination] struct {
	// Skips is the client whose messages it leaves out, if any.
	Skips Publisher

	bindingID[D]
	source   *Exchange[D]
	selector *selector.Selector
	position int // among its rule's plain bindings, or in its exchange's hashTable
}

// bindingID tells the bindings of one exchange apart.
type bindingID[D Destination] struct {
	to        target[D]
	key, args string // the arguments are in canonical order
	implied   bool
}

// NewBinding finds a binding's ends, and makes one that is not yet in the graph.
func (g *Graph[D]) NewBinding(spec BindingSpec) (*Binding[D], error) {
	b := &Binding[D]{source: g.exchanges[spec.Source], bindingID: bindingID[D]{key: spec.Key, args: string(spec.Args.Canonical())}}
	if b.source == nil {
		return nil, g.ErrNoExchange(spec.Source)
	}
	if spec.ToExchange {
		if b.to.exchange = g.exchanges[spec.Destination]; b.to.exchange == nil {
			return nil, g.ErrNoExchange(spec.Destination)
		}
	} else if b.to.destination = g.find(spec.Destination); b.to == (target[D]{}) {
		return nil, fault.New(fault.NotFound, "no %s", g.describe("queue", spec.Destination))
	}
	return b, nil
}

// Spec describes the binding.
func (b *Binding[D]) Spec() BindingSpec {
	spec := BindingSpec{Source: b.source.Name, ToExchange: b.to.exchange != nil, Key: b.key, Args: props.Table(b.args)}
	if spec.ToExchange {
		spec.Destination = b.to.exchange.Name
	} else {
		spec.Destination = b.to.destination.Name()
	}
	return spec
}

// To gives what it leads to, and the zero value for the other.
func (b *Binding[D]) To() (D, *Exchange[D]) { return b.to.destination, b.to.exchange }

// Implied says that it comes from its destination's name, and was not asked for.
func (b *Binding[D]) Implied() bool { return b.implied }

// Existing gives the binding in the graph that is the same as b, or nil.
func (b *Binding[D]) Existing() *Binding[D] { return b.source.bindings[b.bindingID] }

// Is says whether a spec for the binding's destination describes this one.
func (b *Binding[D]) Is(spec BindingSpec) bool {
	return b.source.Name == spec.Source && b.key == spec.Key && b.args == string(spec.Args.Canonical())
}

// SameTopic says whether two bindings to one destination differ at most in their selectors.
func (b *Binding[D]) SameTopic(other *Binding[D]) bool {
	return other.source == b.source && other.key == b.key &&
		bytes.Equal(selector.OtherArguments(props.Table(other.args)), selector.OtherArguments(props.Table(b.args)))
}

// durable says whether the binding survives a restart.
func (b *Binding[D]) durable() bool {
	switch {
	case b.implied || !b.source.Durable:
		return false
	case b.to.exchange != nil:
		return b.to.exchange.Durable
	}
	return b.to.destination.Durable()
}

// Bind checks the arguments of a binding that does not exist yet, and enters it. It
// takes them as they were sent, for its errors to quote.
func (g *Graph[D]) Bind(batch *persist.Batch, b *Binding[D], sent props.Table, limits selector.Limits) error {
	if err := route.ValidateBinding(b.source.kind, sent); err != nil {
		return err
	}
	if err := b.compile(limits); err != nil {
		return err
	}
	if g.enter(b); b.durable() {
		batch.SetMeta(b.recordKey(), nil)
	}
	return nil
}

// BindImplied subscribes d to a topic for as long as it exists. That is not stored.
func (g *Graph[D]) BindImplied(d D, topic string) {
	g.enter(&Binding[D]{source: g.exchanges[message.TopicExchange], bindingID: bindingID[D]{to: target[D]{destination: d}, key: topic, implied: true}})
}

func (b *Binding[D]) compile(limits selector.Limits) error {
	text, err := selector.FromArguments(props.Table(b.args))
	if err != nil {
		return err
	}
	if b.selector, err = selector.CompileOptional(text, limits); err != nil {
		return err
	}
	if b.source.IsHash() {
		_, err = parseWeight(b.key)
		return err
	}
	return route.ValidateBinding(b.source.kind, props.Table(b.args))
}

func (b *Binding[D]) skips(from From) bool {
	return b.Skips != 0 && (b.Skips == from.Connection || b.Skips == from.ClientID)
}

// SkipConnection sets whose messages the binding leaves out, unless it has ArgNoLocal.
func (b *Binding[D]) SkipConnection(connection Publisher) {
	b.Skips = connection
	if clientID, ok := props.Table(b.args).Get(ArgNoLocal); ok {
		b.Skips = ClientPublisher(clientID.String())
	}
}

func (g *Graph[D]) enter(b *Binding[D]) {
	x := b.source
	b.SkipConnection(0)
	if x.bindings == nil {
		x.bindings, x.rules = map[bindingID[D]]*Binding[D]{}, map[ruleID]*rule[D]{}
	}
	if g.inbound[b.to] == nil {
		g.inbound[b.to] = map[*Binding[D]]struct{}{}
	}
	x.bindings[b.bindingID], g.inbound[b.to][b] = b, struct{}{}
	if x.IsHash() {
		x.hashed.add(b)
	} else {
		x.addToRule(b)
	}
	g.bindings++
}

// Unbind removes a binding, and its source if that is auto-delete and has no other.
func (g *Graph[D]) Unbind(batch *persist.Batch, b *Binding[D]) {
	x := b.source
	if b.Existing() != b {
		return
	}
	delete(x.bindings, b.bindingID)
	if delete(g.inbound[b.to], b); len(g.inbound[b.to]) == 0 {
		delete(g.inbound, b.to)
	}
	if x.IsHash() {
		x.hashed.remove(b)
	} else {
		x.removeFromRule(b)
	}
	if g.bindings--; b.durable() {
		batch.DeleteMeta(b.recordKey())
	}
	if x.AutoDelete && !x.InUse() {
		g.RemoveExchange(batch, x)
	}
}
