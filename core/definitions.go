package core

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/quota"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/core/topology"
)

// Definitions is what an operator has configured. It is applied at each start and reload:
// what it names is created if it is missing, and its policies and queue
// settings hold until the next one. An empty Vhost is the default one.
type Definitions struct {
	Vhosts    []string
	Exchanges []ExchangeDefinition
	Queues    []QueueDefinition
	Bindings  []BindingDefinition
	Policies  []Policy
	// DefaultQueueTypes has "classic" or "quorum", by vhost.
	DefaultQueueTypes map[string]string
	TracedVhosts      map[string]bool
	Quotas            map[string]quota.Quota // by vhost; package catalog puts them into effect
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

// TryDefinitions says what Define would refuse under limits, and changes nothing.
func (b *Broker) TryDefinitions(d Definitions, limits Limits) error {
	trial, err := b.Rehearsal()
	if err != nil {
		return err
	}
	trial.SetLimits(limits)
	trial.formatOf = b
	return cmp.Or(trial.Define(d), trial.Close())
}

// Define replaces the configured queue settings and all policies, and declares what is
// missing. It deletes nothing. An error leaves it half done, so a broker that is serving
// needs TryDefinitions first.
func (b *Broker) Define(d Definitions) error {
	for _, name := range d.Vhosts {
		b.ensureVhost(name)
	}
	b.SetDefaultQueueTypes(d.DefaultQueueTypes)
	b.SetTracedVhosts(d.TracedVhosts)
	if err := b.configureQueues(d.Queues); err != nil {
		return err
	}
	if err := b.SetPolicies(d.Policies); err != nil { // which works out every queue's settings
		return err
	}
	for i, x := range d.Exchanges {
		if err := b.asBroker(x.Vhost, func(c *Client) error { return c.defineExchange(x.ExchangeSpec) }); err != nil {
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

func (b *Broker) configureQueues(queues []QueueDefinition) error {
	byVhost := map[*vhost]map[string]props.Table{}
	for i, q := range queues {
		v, err := b.definedVhost(q.Vhost)
		if err == nil {
			err = cmp.Or(settings.ValidateConfigured(q.Name, v.name, q.Settings), b.checkSettingsFormat(q.Settings))
		}
		if err != nil {
			return &DefinitionError{"queue", i, fmt.Errorf("queue %q: %w", q.Name, err)}
		}
		if byVhost[v] == nil {
			byVhost[v] = map[string]props.Table{}
		}
		byVhost[v][q.Name] = append(props.Table{}, q.Settings...)
	}
	for _, v := range b.allVhosts() {
		v.mu.Lock()
		v.configured = byVhost[v]
		v.mu.Unlock()
	}
	return nil
}

func (c *Client) defineExchange(spec ExchangeSpec) error {
	if err := c.DeclareExchange(spec); err != nil {
		return err
	}
	return c.vhost.exchange(cleanName(spec.Name)).CheckSameHash(spec)
}

func (c *Client) defineQueue(def QueueDefinition) error {
	q, err := c.declareQueue(QueueSpec{Name: def.Name, Durable: def.Durable, AutoDelete: def.AutoDelete}, false)
	if err != nil {
		return err
	}
	if isStream := q.stream != nil; settings.NamesType(def.Settings) && settings.DeclaresStream(def.Settings) != isStream {
		return errors.New("it exists with another queue-type, and a stream and a queue cannot become each other: delete it first, or use another name")
	}
	return cmp.Or(topology.SameFlag("durable", q, def.Durable, q.def.Durable), topology.SameFlag("auto_delete", q, def.AutoDelete, q.def.AutoDelete))
}
