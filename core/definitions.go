package core

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

// Definitions is what an operator has configured. It is applied at each start:
// what it names is created if it is missing, and its policies and queue
// settings hold for this run only. An empty Vhost is the default one.
type Definitions struct {
	Vhosts    []string
	Exchanges []ExchangeDefinition
	Queues    []QueueDefinition
	Bindings  []BindingDefinition
	Policies  []Policy
}

// ExchangeDefinition is a configured exchange.
type ExchangeDefinition struct {
	Vhost string
	ExchangeSpec
}

// QueueDefinition is a configured queue. Its Settings also apply if a client
// has declared the queue; only that client's arguments beat them.
type QueueDefinition struct {
	Vhost, Name         string
	Durable, AutoDelete bool
	Settings            props.Table
}

// BindingDefinition is a configured binding.
type BindingDefinition struct {
	Vhost string
	BindingSpec
}

// Policy gives settings to the queues or exchanges whose names match Pattern.
// Of several that match, only the one of the highest Priority applies.
type Policy struct {
	Vhost, Name, Pattern string
	ApplyTo              string // "queues", "classic_queues", "quorum_queues", "exchanges", or "all" if empty
	Priority             int
	Definition           props.Table
}

type policyTarget uint8

const (
	policyClassic policyTarget = 1 << iota
	policyQuorum
	policyExchanges
	policyQueues = policyClassic | policyQuorum
)

// policyTarget goes by the declaration alone, since a policy may set the type.
func (def *queueDefinition) policyTarget() policyTarget {
	if kind, _ := def.Args.Get("x-queue-type"); kind.Equal(props.String("quorum")) {
		return policyQuorum
	}
	return policyClassic
}

type policy struct {
	Policy
	pattern *regexp.Regexp
	targets policyTarget
}

func compilePolicy(p Policy) (policy, error) {
	targets, ok := map[string]policyTarget{
		"": policyQueues | policyExchanges, "all": policyQueues | policyExchanges,
		"queues": policyQueues, "classic_queues": policyClassic, "quorum_queues": policyQuorum, "exchanges": policyExchanges,
	}[p.ApplyTo]
	if !ok {
		return policy{}, fmt.Errorf("apply-to is %q, and must be queues, classic_queues, quorum_queues, exchanges or all", p.ApplyTo)
	}
	pattern, err := regexp.Compile(p.Pattern)
	if err != nil {
		return policy{}, fmt.Errorf("pattern: %w", err)
	}
	return policy{p, pattern, targets}, settings.ValidatePolicy(p.Definition)
}

// matchPolicy needs mu.
func (v *vhost) matchPolicy(name string, target policyTarget) *Policy {
	for i := range v.policies {
		if p := &v.policies[i]; p.targets&target != 0 && p.pattern.MatchString(name) {
			return &p.Policy
		}
	}
	return nil
}

func (v *vhost) policyFor(name string, target policyTarget) props.Table {
	if p := v.matchPolicy(name, target); p != nil {
		return p.Definition
	}
	return nil
}

// Validate says what is wrong with a policy, apart from its vhost.
func (p Policy) Validate() error {
	_, err := compilePolicy(p)
	return err
}

// SetPolicies replaces all policies, and applies them to the queues and
// exchanges that exist. After an error nothing has changed.
func (b *Broker) SetPolicies(policies []Policy) error {
	byVhost := map[*vhost][]policy{}
	for _, p := range policies {
		v, err := b.definedVhost(p.Vhost)
		var compiled policy
		if err == nil {
			compiled, err = compilePolicy(p)
		}
		if err != nil {
			return fmt.Errorf("policy %q: %w", p.Name, err)
		}
		byVhost[v] = append(byVhost[v], compiled)
	}
	for _, v := range b.allVhosts() {
		v.setPolicies(byVhost[v])
	}
	for _, q := range b.allQueues() {
		q.weighDelayed()
	}
	return b.store.Commit(&persist.Batch{})
}

func (v *vhost) setPolicies(policies []policy) {
	slices.SortStableFunc(policies, func(a, b policy) int { return cmp.Compare(b.Priority, a.Priority) })
	_ = v.change(func(batch *persist.Batch) error {
		v.policies = policies
		for _, x := range v.exchanges {
			x.resolve()
		}
		// Error queues first, before a policy that matches them can drop anything.
		queues := slices.Collect(maps.Values(v.queues))
		for _, q := range queues {
			if name := settings.Resolve(q.name, v.layers(&q.def)).ErrorQueue; name != "" {
				_, _ = v.ensureErrorQueue(batch, name) // tried again at each move
			}
		}
		for _, q := range queues {
			v.resolve(q)
		}
		return nil
	})
}

func (b *Broker) definedVhost(name string) (*vhost, error) {
	v := b.vhost(cmp.Or(name, DefaultVhost))
	if v == nil {
		return nil, fmt.Errorf("there is no vhost %q: add a [[vhost]] for it", name)
	}
	return v, nil
}

// asBroker does something in a vhost with every permission.
func (b *Broker) asBroker(vhostName string, do func(*Client) error) error {
	c, err := b.ConnectAsBroker(vhostName)
	if err != nil {
		return err
	}
	defer c.Close()
	return do(c)
}

// DefinitionError says which of the Definitions could not be declared.
type DefinitionError struct {
	Kind  string // queue, exchange or binding
	Index int    // in the list of that kind
	Err   error
}

func (e *DefinitionError) Error() string { return e.Err.Error() }
func (e *DefinitionError) Unwrap() error { return e.Err }

// define runs before any client or queue does.
func (b *Broker) define(d Definitions) error {
	for _, name := range d.Vhosts {
		b.ensureVhost(name)
	}
	for i, q := range d.Queues {
		if err := b.configureQueue(q); err != nil {
			return &DefinitionError{"queue", i, fmt.Errorf("queue %q: %w", q.Name, err)}
		}
	}
	if err := b.SetPolicies(d.Policies); err != nil {
		return err
	}
	for i, x := range d.Exchanges {
		if err := b.asBroker(x.Vhost, func(c *Client) error { return c.DeclareExchange(x.ExchangeSpec) }); err != nil {
			return &DefinitionError{"exchange", i, fmt.Errorf("exchange %q: %w", x.Name, err)}
		}
	}
	for i, q := range d.Queues {
		if err := b.asBroker(q.Vhost, func(c *Client) error { return c.defineQueue(q) }); err != nil {
			return &DefinitionError{"queue", i, fmt.Errorf("queue %q: %w", q.Name, err)}
		}
	}
	for i, bind := range d.Bindings {
		if err := b.asBroker(bind.Vhost, func(c *Client) error { return c.Bind(bind.BindingSpec) }); err != nil {
			return &DefinitionError{"binding", i, fmt.Errorf("binding from %q to %q: %w", bind.Source, bind.Destination, err)}
		}
	}
	return b.store.Err()
}

func (b *Broker) configureQueue(q QueueDefinition) error {
	v, err := b.definedVhost(q.Vhost)
	if err != nil {
		return err
	}
	if v.configured == nil {
		v.configured = map[string]props.Table{}
	}
	v.configured[q.Name] = append(props.Table{}, q.Settings...)
	return settings.ValidateConfigured(q.Name, v.name, q.Settings)
}

func (c *Client) defineQueue(def QueueDefinition) error {
	q, err := c.declareQueue(QueueSpec{Name: def.Name, Durable: def.Durable, AutoDelete: def.AutoDelete}, false)
	if err != nil {
		return err
	}
	return cmp.Or(sameFlag("durable", q, def.Durable, q.def.Durable), sameFlag("auto_delete", q, def.AutoDelete, q.def.AutoDelete))
}
