package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/internal/route"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/persist"
)

const (
	argAlternate = "alternate-exchange"
	// Any exchange delays a message that asks for it, so this type is only
	// another spelling of the one that argDelayedType names.
	typeDelayed    = "x-delayed-message"
	argDelayedType = "x-delayed-type"
)

var systemExchanges = []ExchangeSpec{
	{Name: "", Type: "direct"},
	{Name: "amq.direct", Type: "direct"},
	{Name: "amq.fanout", Type: "fanout"},
	{Name: message.TopicExchange, Type: "topic"},
	{Name: "amq.headers", Type: "headers"},
	{Name: "amq.match", Type: "headers"},
	{Name: "amq.rabbitmq.trace", Type: "topic", Internal: true},
	{Name: ControlExchange, Type: "direct"},
}

// ExchangeSpec declares an exchange.
type ExchangeSpec struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
	Args                          props.Table
}

// exchange is guarded by vhost.mu, except for spec and kind, which do not
// change.
type exchange struct {
	vhost *vhost
	spec  ExchangeSpec
	kind  route.Kind

	index     route.Index[*binding]
	bindings  map[bindingKey]*binding // from it
	inbound   map[*binding]struct{}   // to it
	alternate string                  // empty if it has none
	policy    *Policy                 // the one that applies, or nil
}

func (x *exchange) String() string { return x.vhost.describe("exchange", x.spec.Name) }

func (v *vhost) errNoExchange(name string) error {
	return fault.New(fault.NotFound, "no %s", v.describe("exchange", name))
}

var errDefaultExchange = fault.New(fault.AccessRefused, "operation not permitted on the default exchange")

func (v *vhost) newExchange(spec ExchangeSpec) (*exchange, error) {
	typeName := spec.Type
	if typeName == typeDelayed {
		value, _ := spec.Args.Get(argDelayedType)
		if typeName, _ = value.Str(); typeName == "" {
			return nil, fault.New(fault.Precondition, "an exchange of type %s needs the argument '%s', naming how it routes", typeDelayed, argDelayedType)
		}
	}
	kind, ok := route.ParseKind(typeName)
	if !ok {
		return nil, fault.New(fault.Precondition, "unknown exchange type '%s'", typeName)
	}
	spec.Args = slices.Clone(spec.Args)
	return &exchange{vhost: v, spec: spec, kind: kind, index: route.New[*binding](kind)}, nil
}

// resolve finds the policy and the alternate exchange: an argument beats a policy. As in
// RabbitMQ, the default exchange cannot be one.
func (x *exchange) resolve() {
	x.policy = x.vhost.policyFor(x.policySubject())
	if value, ok := x.spec.Args.Get(argAlternate); ok {
		x.alternate, _ = value.Str()
	} else if x.spec.Name != "" {
		x.alternate = x.policy.alternate()
	}
}

func (c *Client) checkExchange(p auth.Permission, name string) error {
	return c.access.Check(p, "exchange", cmp.Or(name, defaultExchangeAlias))
}

func sameFlag(name string, of fmt.Stringer, received, current bool) error {
	if received == current {
		return nil
	}
	return fault.New(fault.Precondition, "inequivalent arg '%s' for %s: received '%t' but current is '%t'", name, of, received, current)
}

// DeclareExchange creates an exchange, or checks that it exists as described.
func (c *Client) DeclareExchange(spec ExchangeSpec) error {
	if spec.Name = cleanName(spec.Name); spec.Name == "" {
		return errDefaultExchange
	}
	if err := cmp.Or(c.checkExchange(auth.Configure, spec.Name), c.checkArguments(spec.Args), c.Wait()); err != nil {
		return err
	}
	defer c.awaitDefinitions()
	v := c.vhost
	return v.change(func(batch *persist.Batch) error {
		x, err := v.newExchange(spec)
		if err != nil {
			return err
		}
		if old := v.exchanges[spec.Name]; old != nil {
			return old.checkRedeclare(spec)
		}
		if err := checkNewName("exchange", spec.Name); err != nil {
			return err
		}
		if _, err := choosePolicy(v.policies, x.policySubject()); err != nil {
			return err
		}
		x.resolve()
		if value, named := spec.Args.Get(argAlternate); named {
			if value.Type() != props.TypeString {
				return fault.New(fault.Precondition, "invalid type '%s' for arg '%s' in %s", value.Type(), argAlternate, x)
			}
			if err := cmp.Or(c.checkExchange(auth.Read, spec.Name), checkForwarding(c.access, x.alternate)); err != nil {
				return err
			}
		}
		if limit := v.broker.limits.MaxQueues; len(v.exchanges)-len(systemExchanges) >= limit {
			return fault.New(fault.Precondition, "cannot declare %s: exchange limit (%d) is reached (max-queues)", x, limit)
		}
		v.exchanges[spec.Name] = x
		if spec.Durable {
			batch.SetMeta(exchangeKey(x), appendExchange(nil, &spec))
		}
		return nil
	})
}

func (x *exchange) checkRedeclare(spec ExchangeSpec) error {
	if spec.Type != x.spec.Type {
		return fault.New(fault.Precondition, "inequivalent arg 'type' for %s: received '%s' but current is '%s'", x, spec.Type, x.spec.Type)
	}
	if err := cmp.Or(
		sameFlag("durable", x, spec.Durable, x.spec.Durable),
		sameFlag("auto_delete", x, spec.AutoDelete, x.spec.AutoDelete),
		sameFlag("internal", x, spec.Internal, x.spec.Internal),
	); err != nil {
		return err
	}
	names := []string{argAlternate}
	if spec.Type == typeDelayed {
		names = append(names, argDelayedType)
	}
	for _, name := range names {
		received, current := describeArgument(spec.Args, name), describeArgument(x.spec.Args, name)
		if received != current {
			return fault.New(fault.Precondition, "inequivalent arg '%s' for %s: received %s but current is %s", name, x, received, current)
		}
	}
	return nil
}

func describeArgument(args props.Table, name string) string {
	if value, ok := args.Get(name); ok {
		return fmt.Sprintf("the value '%s' of type '%s'", value, value.Type())
	}
	return "none"
}

// InspectExchange is a passive declaration.
func (c *Client) InspectExchange(name string) error {
	if name = cleanName(name); name == "" {
		return errDefaultExchange
	}
	c.vhost.mu.RLock()
	defer c.vhost.mu.RUnlock()
	if c.vhost.exchanges[name] == nil {
		return c.vhost.errNoExchange(name)
	}
	return nil
}

// DeleteExchange deletes an exchange, if there is one, and its bindings.
func (c *Client) DeleteExchange(name string, ifUnused bool) error {
	v := c.vhost
	if name = cleanName(name); name == "" {
		return errDefaultExchange
	}
	if strings.HasPrefix(name, reservedPrefix) || name == ControlExchange {
		return fault.New(fault.AccessRefused, "deletion of system %s not allowed", v.describe("exchange", name))
	}
	if err := cmp.Or(c.checkExchange(auth.Configure, name), c.Wait()); err != nil {
		return err
	}
	defer c.awaitDefinitions()
	return v.change(func(batch *persist.Batch) error {
		x := v.exchanges[name]
		if x != nil && ifUnused && len(x.bindings) > 0 {
			return fault.New(fault.Precondition, "%s in use", x)
		}
		if x != nil {
			v.removeExchange(batch, x)
		}
		return nil
	})
}

// removeExchange needs mu.
func (v *vhost) removeExchange(batch *persist.Batch, x *exchange) {
	if v.exchanges[x.spec.Name] != x {
		return
	}
	delete(v.exchanges, x.spec.Name)
	for _, b := range x.bindings {
		v.unbind(batch, b)
	}
	for b := range x.inbound {
		v.unbind(batch, b)
	}
	if x.spec.Durable {
		batch.DeleteMeta(exchangeKey(x))
	}
}
