package core

import (
	"cmp"
	"strings"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/topology"
	"github.com/cairnmq/cairn/persist"
)

// ExchangeSpec declares an exchange.
type ExchangeSpec = topology.ExchangeSpec

type exchange = topology.Exchange[*queueHost]

var errDefaultExchange = fault.New(fault.AccessRefused, "operation not permitted on the default exchange")

// resolveExchange finds the policy and the alternate exchange: an argument beats a
// policy. As in RabbitMQ, the default exchange has no alternate. The caller holds mu.
func (v *vhost) resolveExchange(x *exchange) {
	policy := v.policyFor(exchangeSubject(x))
	if x.Policy = ""; policy != nil {
		x.Policy = policy.Name
	}
	if value, ok := x.Args.Get(topology.ArgAlternate); ok {
		x.Alternate, _ = value.Str()
	} else if x.Name != "" {
		x.Alternate = policy.alternate()
	}
}

// exchange gives nil if there is none of that name.
func (v *vhost) exchange(name string) *exchange {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.graph.Exchange(name)
}

func (c *Client) checkExchange(p auth.Permission, name string) error {
	return c.access.Check(p, "exchange", cmp.Or(name, defaultExchangeAlias))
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
		x, err := v.graph.NewExchange(spec)
		if err != nil {
			return err
		}
		if old := v.graph.Exchange(spec.Name); old != nil {
			return old.CheckRedeclare(spec)
		}
		if err := checkNewName("exchange", spec.Name); err != nil {
			return c.refused(spec.Name, err)
		}
		if _, err := choosePolicy(v.policies, exchangeSubject(x)); err != nil {
			return err
		}
		v.resolveExchange(x)
		if value, named := spec.Args.Get(topology.ArgAlternate); named {
			if value.Type() != props.TypeString {
				return fault.New(fault.Invalid, "invalid type '%s' for arg '%s' in %s", value.Type(), topology.ArgAlternate, x)
			}
			if err := cmp.Or(c.checkExchange(auth.Read, spec.Name), checkForwarding(c.access, x.Alternate)); err != nil {
				return err
			}
		}
		if err := v.addExchange(batch, x); err != nil {
			return err
		}
		c.record(audit.Topology, audit.ExchangeDeclare, x.Name, spec.Type, 0)
		return nil
	})
}

// addExchange needs mu.
func (v *vhost) addExchange(batch *persist.Batch, x *exchange) error {
	if exchanges, _ := v.graph.Size(); exchanges >= v.broker.limits.Load().MaxQueues {
		return fault.New(fault.Limit, "cannot declare %s: exchange limit (%d) is reached (max-queues)", x, v.broker.limits.Load().MaxQueues)
	}
	if x.IsHash() {
		if err := v.broker.RequireFormat(persist.Format2, "a consistent-hash exchange"); err != nil {
			return err
		}
	}
	v.graph.AddExchange(batch, x)
	return nil
}

// InspectExchange is a passive declaration.
func (c *Client) InspectExchange(name string) error {
	if name = cleanName(name); name == "" {
		return errDefaultExchange
	}
	if c.vhost.exchange(name) == nil {
		return c.vhost.graph.ErrNoExchange(name)
	}
	return nil
}

func (c *Client) checkMayDeleteExchange(name string) error {
	if name == "" {
		return errDefaultExchange
	}
	if strings.HasPrefix(name, reservedPrefix) || name == ControlExchange {
		return c.refused(name, fault.New(fault.AccessRefused, "deletion of system %s not allowed", c.vhost.describe("exchange", name)))
	}
	return c.checkExchange(auth.Configure, name)
}

// DeleteExchange deletes an exchange, if there is one, and its bindings.
func (c *Client) DeleteExchange(name string, ifUnused bool) error {
	v, name := c.vhost, cleanName(name)
	if err := cmp.Or(c.checkMayDeleteExchange(name), c.Wait()); err != nil {
		return err
	}
	defer c.awaitDefinitions()
	return v.change(func(batch *persist.Batch) error {
		x := v.graph.Exchange(name)
		if x != nil && ifUnused && x.InUse() {
			return fault.New(fault.InUse, "%s in use", x)
		}
		if x != nil {
			class := audit.ShortLived
			if x.Durable && x.InUse() {
				class = audit.Destruction
			}
			c.record(class, audit.ExchangeDelete, name, "", 0)
			v.graph.RemoveExchange(batch, x)
		}
		return nil
	})
}
