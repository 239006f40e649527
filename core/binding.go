package core

import (
	"cmp"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/core/topology"
	"github.com/cairnmq/cairn/persist"
)

// BindingSpec describes a binding from an exchange to a queue or an exchange.
type BindingSpec = topology.BindingSpec

type binding = topology.Binding[*queueHost]

// editBinding checks what binding and unbinding have in common, and runs edit under
// the vhost's lock. Edit gets a binding that is not in the graph, or else the error
// that an end is missing. If mayJoin is set, a client that may not write to the
// destination succeeds where the binding exists already, and changes nothing.
func (c *Client) editBinding(spec BindingSpec, mayJoin bool, edit func(*persist.Batch, *binding, error) error) error {
	spec.Source, spec.Destination = cleanName(spec.Source), cleanName(spec.Destination)
	if spec.Source == "" || spec.ToExchange && spec.Destination == "" {
		return errDefaultExchange
	}
	if spec.Source == ControlExchange || spec.ToExchange && spec.Destination == ControlExchange {
		return fault.New(fault.AccessRefused, "exchange '%s' takes control verbs, and has no bindings", ControlExchange)
	}
	if len(spec.Key) > message.MaxName {
		return fault.New(fault.InvalidName, "a binding key or topic has at most %d bytes, and this one has %d", message.MaxName, len(spec.Key))
	}
	writeRefused := c.probeDestination(spec)
	if writeRefused != nil && !mayJoin {
		return c.refused(spec.Destination, writeRefused)
	}
	if err := cmp.Or(c.checkExchange(auth.Read, spec.Source), c.checkArguments(spec.Args), c.Wait()); err != nil {
		return err
	}
	defer c.awaitDefinitions()
	graph := c.vhost.graph
	return c.vhost.change(func(batch *persist.Batch) error {
		if x := graph.Exchange(spec.Source); x != nil && x.IsTopic() {
			if err := c.access.CheckTopic(auth.Read, spec.Source, spec.Key); err != nil {
				return err
			}
		}
		if err := c.checkTopicOwner(spec.Source); err != nil {
			return err
		}
		b, err := graph.NewBinding(spec)
		switch {
		case writeRefused == nil:
			return edit(batch, b, err)
		case err == nil && b.Existing() != nil:
			return nil
		}
		return c.refused(spec.Destination, writeRefused)
	})
}

func (c *Client) probeDestination(spec BindingSpec) error {
	if spec.ToExchange {
		return c.access.Probe(auth.Write, "exchange", cmp.Or(spec.Destination, defaultExchangeAlias))
	}
	return c.access.Probe(auth.Write, "queue", spec.Destination)
}

// CheckBinding refuses a client that lacks the permissions to bind spec's two ends.
func (c *Client) CheckBinding(spec BindingSpec) error {
	return cmp.Or(c.refused(spec.Destination, c.probeDestination(spec)), c.checkExchange(auth.Read, spec.Source))
}

// Bind adds a binding, unless it exists.
func (c *Client) Bind(spec BindingSpec) error { return c.bind(spec, nil) }

// bind also removes those other bindings to the queue that replaces chooses, if that is set.
func (c *Client) bind(spec BindingSpec, replaces func(b, other *binding) bool) error {
	graph := c.vhost.graph
	return c.editBinding(spec, replaces != nil, func(batch *persist.Batch, b *binding, err error) error {
		if err != nil {
			return err
		}
		if err := c.checkBindingOwner(b); err != nil {
			return err
		}
		if old := b.Existing(); old != nil {
			b = old
		} else if err := c.checkNewBinding(b); err != nil {
			return err
		} else if err := graph.Bind(batch, b, spec.Args, c.broker.limits.Load().forSelectors()); err != nil {
			return err
		} else {
			c.recordBinding(audit.BindingAdd, b)
		}
		if b.SkipConnection(0); spec.NoLocal {
			b.SkipConnection(c.publisher.Connection)
		}
		if q, _ := b.To(); replaces != nil {
			for other := range graph.BindingsTo(q) {
				if other != b && !other.Implied() && replaces(b, other) {
					c.recordBinding(audit.BindingDelete, other)
					graph.Unbind(batch, other)
				}
			}
		}
		return nil
	})
}

func (c *Client) checkNewBinding(b *binding) error {
	// A user must not reach a topic exchange through another, with keys that it may not publish there.
	if _, x := b.To(); x != nil && x.IsTopic() {
		if err := c.access.CheckEveryTopic(x.Name); err != nil {
			return err
		}
	}
	if err := c.checkSelectorFormat(b.Spec().Args); err != nil {
		return err
	}
	limit := c.broker.limits.Load().MaxQueues * bindingsPerQueue
	if _, bindings := c.vhost.graph.Size(); bindings >= limit {
		return fault.New(fault.Limit, "vhost '%s' has reached the limit of %d bindings (ten times max-queues)", c.vhost.name, limit)
	}
	return nil
}

// checkSelectorFormat refuses a binding's selector that an older node could not compile.
// Bind refuses those that this one cannot.
func (c *Client) checkSelectorFormat(args props.Table) error {
	text, _ := selector.FromArguments(args)
	if sel, _ := selector.CompileOptional(text, c.broker.limits.Load().forSelectors()); sel != nil && sel.HasAMQPFilter() {
		return c.broker.RequireFormat(persist.Format2, "an AMQP filter on a subscription")
	}
	return nil
}

// Unbind removes a binding, if there is one.
func (c *Client) Unbind(spec BindingSpec) error {
	return c.editBinding(spec, false, func(batch *persist.Batch, b *binding, missing error) error {
		if missing != nil || b.Existing() == nil {
			return nil
		}
		if err := c.checkBindingOwner(b); err != nil {
			return err
		}
		c.recordBinding(audit.BindingDelete, b)
		c.vhost.graph.Unbind(batch, b.Existing())
		return nil
	})
}

func (c *Client) checkBindingOwner(b *binding) error {
	if q, _ := b.To(); q != nil {
		return c.checkOwner(q)
	}
	return nil
}
