package topology

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/topology/internal/route"
)

const (
	// ArgAlternate names the exchange that gets what another cannot route.
	ArgAlternate = "alternate-exchange"
	// ControlExchange has no bindings. What is published to it is a verb for the broker.
	ControlExchange = "cairn.control"

	// Any exchange delays a message that asks for it, so this type is only
	// another spelling of the one that argDelayedType names.
	typeDelayed    = "x-delayed-message"
	argDelayedType = "x-delayed-type"
)

// Arguments are those that mean something to an exchange.
var Arguments = []string{ArgAlternate, argDelayedType, argHashHeader, argHashProperty}

// ExchangeSpec declares an exchange.
type ExchangeSpec struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
	Args                          props.Table
}

var builtIn = []ExchangeSpec{
	{Name: "", Type: "direct"},
	{Name: "amq.direct", Type: "direct"},
	{Name: "amq.fanout", Type: "fanout"},
	{Name: message.TopicExchange, Type: "topic"},
	{Name: "amq.headers", Type: "headers"},
	{Name: "amq.match", Type: "headers"},
	{Name: "amq.rabbitmq.trace", Type: "topic", Internal: true},
	{Name: ControlExchange, Type: "direct"},
}

// Exchange routes by its bindings. Its spec does not change, and may be read at any time.
type Exchange[D Destination] struct {
	ExchangeSpec
	Alternate string // the exchange for what it cannot route, or ""
	Policy    string // the name of the one that applies, or ""

	graph    *Graph[D]
	kind     route.Kind
	bindings map[bindingID[D]]*Binding[D]
	rules    map[ruleID]*rule[D]
	index    route.Index[*rule[D]]
	hashed   *hashTable[D] // in place of rules and index, if it is a consistent-hash exchange
}

// NewExchange checks a declaration, and makes an exchange that is not yet in the graph.
func (g *Graph[D]) NewExchange(spec ExchangeSpec) (*Exchange[D], error) {
	typeName := spec.Type
	if typeName == typeDelayed {
		value, _ := spec.Args.Get(argDelayedType)
		if typeName, _ = value.Str(); typeName == "" {
			return nil, fault.New(fault.Invalid, "an exchange of type %s needs the argument '%s', naming how it routes", typeDelayed, argDelayedType)
		}
	}
	kind, ok := route.ParseKind(typeName)
	if !ok {
		return nil, fault.New(fault.Invalid, "unknown exchange type '%s'", typeName)
	}
	spec.Args = slices.Clone(spec.Args)
	x := &Exchange[D]{ExchangeSpec: spec, graph: g, kind: kind}
	if kind != route.Hash {
		x.index = route.New[*rule[D]](kind)
		return x, nil
	}
	source, err := parseHashSource(spec.Args)
	if err != nil {
		return nil, err
	}
	x.hashed = &hashTable[D]{source: source}
	return x, nil
}

func (x *Exchange[D]) String() string { return x.graph.describe("exchange", x.Name) }

// IsTopic says whether its binding keys are patterns.
func (x *Exchange[D]) IsTopic() bool { return x.kind == route.Topic }

// IsBuiltIn says whether every vhost has it.
func (x *Exchange[D]) IsBuiltIn() bool {
	return slices.ContainsFunc(builtIn, func(s ExchangeSpec) bool { return s.Name == x.Name })
}

// InUse says whether a binding starts from it.
func (x *Exchange[D]) InUse() bool { return len(x.bindings) > 0 }

// Bindings gives those that start from it, in no order.
func (x *Exchange[D]) Bindings() iter.Seq[*Binding[D]] { return maps.Values(x.bindings) }

// CheckRedeclare refuses a declaration that differs from the exchange's own.
func (x *Exchange[D]) CheckRedeclare(spec ExchangeSpec) error {
	if spec.Type != x.Type {
		return fault.New(fault.Conflict, "inequivalent arg 'type' for %s: received '%s' but current is '%s'", x, spec.Type, x.Type)
	}
	if err := cmp.Or(
		SameFlag("durable", x, spec.Durable, x.Durable),
		SameFlag("auto_delete", x, spec.AutoDelete, x.AutoDelete),
		SameFlag("internal", x, spec.Internal, x.Internal),
	); err != nil {
		return err
	}
	if spec.Type == typeDelayed {
		return x.checkSameArguments(spec, ArgAlternate, argDelayedType)
	}
	return x.checkSameArguments(spec, ArgAlternate)
}

func (x *Exchange[D]) checkSameArguments(spec ExchangeSpec, names ...string) error {
	for _, name := range names {
		received, current := describeArgument(spec.Args, name), describeArgument(x.Args, name)
		if received != current {
			return fault.New(fault.Conflict, "inequivalent arg '%s' for %s: received %s but current is %s", name, x, received, current)
		}
	}
	return nil
}

// SameFlag refuses a second declaration, of an exchange or a queue, in which a flag differs.
func SameFlag(name string, of fmt.Stringer, received, current bool) error {
	if received == current {
		return nil
	}
	return fault.New(fault.Conflict, "inequivalent arg '%s' for %s: received '%t' but current is '%t'", name, of, received, current)
}

func describeArgument(args props.Table, name string) string {
	if value, ok := args.Get(name); ok {
		return fmt.Sprintf("the value '%s' of type '%s'", value, value.Type())
	}
	return "none"
}
