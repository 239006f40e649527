package core

import (
	"bytes"
	"cmp"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/internal/route"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

// BindingSpec describes a binding from an exchange to a queue or an exchange.
type BindingSpec struct {
	Source, Destination string
	ToExchange          bool
	Key                 string
	Args                props.Table
	NoLocal             bool // it skips what this client publishes
}

// binding has a queue or an exchange as its destination. vhost.mu guards it.
type binding struct {
	source   *exchange
	queue    *queueHost
	exchange *exchange
	key      string
	args     props.Table // canonical
	selector *selector.Selector
	notFrom  *Client
	implied  bool // by the queue's name
}

// bindingKey tells the bindings of one exchange apart.
type bindingKey struct {
	queue     *queueHost
	exchange  *exchange
	key, args string
	implied   bool
}

func (b *binding) identity() bindingKey {
	return bindingKey{b.queue, b.exchange, b.key, string(b.args), b.implied}
}

func (b *binding) spec() BindingSpec {
	spec := BindingSpec{Source: b.source.spec.Name, ToExchange: b.queue == nil, Key: b.key, Args: b.args}
	if spec.ToExchange {
		spec.Destination = b.exchange.spec.Name
	} else {
		spec.Destination = b.queue.name
	}
	return spec
}

// stored says whether the binding survives a restart.
func (b *binding) stored() bool {
	return !b.implied && b.source.spec.Durable && (b.queue != nil && b.queue.stored || b.exchange != nil && b.exchange.spec.Durable)
}

// inbound is the set of bindings to b's destination.
func (b *binding) inbound() *map[*binding]struct{} {
	if b.queue != nil {
		return &b.queue.bindings
	}
	return &b.exchange.inbound
}

// newBinding finds a binding's ends. The caller holds mu.
func (v *vhost) newBinding(spec BindingSpec) (*binding, error) {
	b := &binding{source: v.exchanges[spec.Source], key: spec.Key, args: spec.Args.Canonical()}
	if b.source == nil {
		return nil, v.errNoExchange(spec.Source)
	}
	if spec.ToExchange {
		if b.exchange = v.exchanges[spec.Destination]; b.exchange == nil {
			return nil, v.errNoExchange(spec.Destination)
		}
	} else if b.queue = v.queues[spec.Destination]; b.queue == nil {
		return nil, v.errNoQueue(spec.Destination)
	}
	return b, nil
}

// compile checks a new binding's arguments.
func (b *binding) compile(limits Limits) error {
	text, err := SelectorArgument(b.args)
	if err != nil {
		return err
	}
	if b.selector, err = compileSelector(text, limits); err != nil {
		return err
	}
	return route.ValidateBinding(b.source.kind, b.args)
}

func (v *vhost) addBinding(b *binding) {
	x, inbound := b.source, b.inbound()
	if x.bindings == nil {
		x.bindings = map[bindingKey]*binding{}
	}
	if *inbound == nil {
		*inbound = map[*binding]struct{}{}
	}
	x.bindings[b.identity()], (*inbound)[b] = b, struct{}{}
	x.index.Add(b.key, b.args, b)
	v.bindings++
}

// unbind removes a binding, and its source if that is auto-delete and has no
// other.
func (v *vhost) unbind(batch *persist.Batch, b *binding) {
	x := b.source
	if x.bindings[b.identity()] != b {
		return
	}
	delete(x.bindings, b.identity())
	delete(*b.inbound(), b)
	x.index.Remove(b.key, b.args, b)
	v.bindings--
	if b.stored() {
		batch.DeleteMeta(bindingRecord(b))
	}
	if x.spec.AutoDelete && len(x.bindings) == 0 {
		v.removeExchange(batch, x)
	}
}

// editBinding checks what binding and unbinding have in common, and runs edit
// under the vhost's lock, with an error if an end is missing.
func (c *Client) editBinding(spec BindingSpec, joins bool, edit func(*persist.Batch, *binding, error) error) error {
	spec.Source, spec.Destination = cleanName(spec.Source), cleanName(spec.Destination)
	if spec.Source == "" || spec.ToExchange && spec.Destination == "" {
		return errDefaultExchange
	}
	if spec.Source == ControlExchange || spec.ToExchange && spec.Destination == ControlExchange {
		return fault.New(fault.AccessRefused, "exchange '%s' takes control verbs, and has no bindings", ControlExchange)
	}
	if len(spec.Key) > message.MaxName {
		return fault.New(fault.Precondition, "a binding key or topic has at most %d bytes, and this one has %d", message.MaxName, len(spec.Key))
	}
	mayWrite := c.checkQueue(auth.Write, spec.Destination)
	if spec.ToExchange {
		mayWrite = c.checkExchange(auth.Write, spec.Destination)
	}
	if mayWrite != nil && !joins {
		return mayWrite
	}
	if err := cmp.Or(c.checkExchange(auth.Read, spec.Source), c.checkArguments(spec.Args), c.Wait()); err != nil {
		return err
	}
	defer c.awaitDefinitions()
	return c.vhost.change(func(batch *persist.Batch) error {
		b, err := c.vhost.newBinding(spec)
		if x := c.vhost.exchanges[spec.Source]; x != nil && x.kind == route.Topic {
			if err := c.access.CheckTopic(auth.Read, spec.Source, spec.Key); err != nil {
				return err
			}
		}
		if mayWrite != nil { // it may still join what is there, and change nothing
			if err == nil && b.source.bindings[b.identity()] != nil {
				return nil
			}
			return mayWrite
		}
		return edit(batch, b, err)
	})
}

// Bind adds a binding, unless it exists.
func (c *Client) Bind(spec BindingSpec) error { return c.bind(spec, nil) }

// BindOnly is Bind for a durable subscription. It removes the destination's
// other bindings, and needs no write permission if the binding exists.
func (c *Client) BindOnly(spec BindingSpec) error {
	return c.bind(spec, func(_, _ *binding) bool { return true })
}

// BindTopic is BindOnly for a subscription that may have several topics. It
// removes only the bindings that differ from this one in their selector alone.
func (c *Client) BindTopic(spec BindingSpec) error {
	return c.bind(spec, func(b, other *binding) bool {
		return other.source == b.source && other.key == b.key &&
			bytes.Equal(other.args.Without(selectorArguments[:]...), b.args.Without(selectorArguments[:]...))
	})
}

func (c *Client) bind(spec BindingSpec, replaces func(b, other *binding) bool) error {
	v := c.vhost
	return c.editBinding(spec, replaces != nil, func(batch *persist.Batch, b *binding, err error) error {
		if err != nil {
			return err
		}
		if err := c.checkBindingOwner(b); err != nil {
			return err
		}
		if old := b.source.bindings[b.identity()]; old != nil {
			b = old
		} else if err := c.checkBindingTopics(b); err != nil {
			return err
		} else if err := v.createBinding(batch, b, spec.Args); err != nil {
			return err
		}
		if b.notFrom = nil; spec.NoLocal {
			b.notFrom = c
		}
		if replaces != nil {
			for other := range *b.inbound() {
				if other != b && !other.implied && replaces(b, other) {
					v.unbind(batch, other)
				}
			}
		}
		return nil
	})
}

// createBinding takes the arguments as they were sent, for its errors to quote.
func (v *vhost) createBinding(batch *persist.Batch, b *binding, sent props.Table) error {
	if limit := v.broker.limits.MaxQueues * bindingsPerQueue; v.bindings >= limit {
		return fault.New(fault.Precondition, "vhost '%s' has reached the limit of %d bindings (ten times max-queues)", v.name, limit)
	}
	if err := cmp.Or(route.ValidateBinding(b.source.kind, sent), b.compile(v.broker.limits)); err != nil {
		return err
	}
	v.addBinding(b)
	if b.stored() {
		batch.SetMeta(bindingRecord(b), nil)
	}
	return nil
}

// Unbind removes a binding, if there is one.
func (c *Client) Unbind(spec BindingSpec) error {
	return c.editBinding(spec, false, func(batch *persist.Batch, b *binding, missing error) error {
		if missing != nil || b.source.bindings[b.identity()] == nil {
			return nil
		}
		if err := c.checkBindingOwner(b); err != nil {
			return err
		}
		c.vhost.unbind(batch, b.source.bindings[b.identity()])
		return nil
	})
}

// checkBindingTopics keeps a user from reaching a topic exchange through another
// exchange, with keys that it may not publish there.
func (c *Client) checkBindingTopics(b *binding) error {
	if b.exchange == nil || b.exchange.kind != route.Topic {
		return nil
	}
	return c.access.CheckEveryTopic(b.exchange.spec.Name)
}

func (c *Client) checkBindingOwner(b *binding) error {
	if b.queue == nil {
		return nil
	}
	return c.checkOwner(b.queue)
}
