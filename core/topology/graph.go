// Package topology is a vhost's exchanges and bindings, and the routing of a message
// through them to its destinations. It knows no client and no permission. It is not
// offered as Go API.
//
// A Graph has no lock. Its owner keeps changes apart from all other calls, and any
// number of Routers may read it at once. A change adds its records to the batch that
// it is given, and the owner submits that.
package topology

import (
	"fmt"
	"iter"
	"maps"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/persist"
)

// Destination is where routing ends: something that keeps messages, such as a queue.
// Its zero value stands for none.
type Destination interface {
	comparable
	Name() string
	// Durable says whether it survives a restart.
	Durable() bool
}

// Graph is the exchanges and bindings of one vhost.
type Graph[D Destination] struct {
	vhost     string
	find      func(name string) D
	exchanges map[string]*Exchange[D]
	inbound   map[target[D]]map[*Binding[D]]struct{}
	bindings  int
}

// New makes a graph with the built-in exchanges. Find gives the destination of a
// name, or none.
func New[D Destination](vhost string, find func(name string) D) *Graph[D] {
	g := &Graph[D]{vhost: vhost, find: find, exchanges: map[string]*Exchange[D]{}, inbound: map[target[D]]map[*Binding[D]]struct{}{}}
	for _, spec := range builtIn {
		spec.Durable = true
		x, _ := g.NewExchange(spec) // their types are valid
		g.exchanges[spec.Name] = x
	}
	return g
}

// Exchange gives nil if there is none of that name.
func (g *Graph[D]) Exchange(name string) *Exchange[D] { return g.exchanges[name] }

// Exchanges gives them in no order.
func (g *Graph[D]) Exchanges() iter.Seq[*Exchange[D]] { return maps.Values(g.exchanges) }

// Size counts the exchanges that are not built in, and the bindings.
func (g *Graph[D]) Size() (exchanges, bindings int) {
	return len(g.exchanges) - len(builtIn), g.bindings
}

func (g *Graph[D]) describe(kind, name string) string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", kind, name, g.vhost)
}

// ErrNoExchange says that an exchange is missing.
func (g *Graph[D]) ErrNoExchange(name string) error {
	return fault.New(fault.NotFound, "no %s", g.describe("exchange", name))
}

// AddExchange enters an exchange that NewExchange has made.
func (g *Graph[D]) AddExchange(batch *persist.Batch, x *Exchange[D]) {
	if g.exchanges[x.Name] = x; x.Durable {
		batch.SetMeta(x.recordKey(), x.record())
	}
}

// RemoveExchange also removes the bindings from it and to it.
func (g *Graph[D]) RemoveExchange(batch *persist.Batch, x *Exchange[D]) {
	if g.exchanges[x.Name] != x {
		return
	}
	delete(g.exchanges, x.Name)
	for b := range x.Bindings() {
		g.Unbind(batch, b)
	}
	for b := range g.inbound[target[D]{exchange: x}] {
		g.Unbind(batch, b)
	}
	if x.Durable {
		batch.DeleteMeta(x.recordKey())
	}
}

// BindingsTo gives the bindings that lead straight to d. They may be removed on the way.
func (g *Graph[D]) BindingsTo(d D) iter.Seq[*Binding[D]] {
	return maps.Keys(g.inbound[target[D]{destination: d}])
}
