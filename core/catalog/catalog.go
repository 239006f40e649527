// Package catalog joins the users, permissions, policies and quotas that are
// configured with those that are made at run time, and keeps the second kind in the
// store. It is not offered as Go API.
//
// The configuration wins. What it defines cannot be changed at run time, and it
// hides a run-time user, permission or policy of the same name for as long as it
// has that name. A Catalog is safe for concurrent use.
package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/quota"
	"github.com/cairnmq/cairn/persist"
)

// Catalog is the only writer of its broker's users and policies.
type Catalog struct {
	log    *slog.Logger
	broker *core.Broker
	// requireFormat is the real broker's, in a rehearsal too.
	requireFormat func(persist.Format, string) error
	fallback      *Fallback // nil if there is none

	mu                   sync.Mutex
	configuredVhosts     []string
	configuredQueueTypes map[string]string        // by vhost
	configuredQuotas     map[string]quota.Quota   // by vhost
	configuredUsers      map[string]auth.UserSpec // while it is empty, guest exists
	configuredPolicies   []core.Policy
	users                map[string]userRecord
	policies             map[string]core.Policy // by PolicyID.key
	vhosts               map[string]vhostRecord
	globals              map[string]json.RawMessage
}

// Open opens a broker with the configured users and opts, and adds what its
// store holds. Stored policies apply before any queue acts.
func Open(opts core.Options, users []auth.UserSpec) (*core.Broker, *Catalog, error) {
	return OpenWithFallback(opts, users, nil)
}

// Fallback stands in for definitions that contradict what the store holds.
type Fallback struct {
	// Earlier has the newest first. The first that fits is used, or else the last.
	Earlier []core.Definitions
	Used    func(d core.Definitions, cause error)
}

// OpenWithFallback is Open, for definitions that no broker has accepted yet.
func OpenWithFallback(opts core.Options, users []auth.UserSpec, fallback *Fallback) (*core.Broker, *Catalog, error) {
	c := &Catalog{log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)), fallback: fallback}
	if err := c.setConfigured(users, opts.Definitions.Policies); err != nil {
		return nil, nil, err
	}
	opts.Auth, opts.Amend = auth.NewRegistry(c.log), c.load
	b, err := core.Open(opts)
	if err != nil {
		return nil, nil, err
	}
	return b, c, nil
}

func (c *Catalog) load(b *core.Broker, d *core.Definitions) (err error) {
	c.broker, c.requireFormat = b, b.RequireFormat
	if c.users, err = documents[userRecord](b, core.DocumentUser); err != nil {
		return err
	}
	if c.policies, err = documents[core.Policy](b, core.DocumentPolicy); err != nil {
		return err
	}
	if c.vhosts, err = documents[vhostRecord](b, core.DocumentVhost); err != nil {
		return err
	}
	if c.globals, err = documents[json.RawMessage](b, core.DocumentGlobal); err != nil {
		return err
	}
	if c.fallback != nil {
		if err := c.fallBackIfRefused(d); err != nil {
			return err
		}
	}
	if err := c.checkPolicies(c.configuredPolicies); err != nil {
		return err
	}
	c.warnOfHidden()
	*d = c.adopt(*d)
	b.SetQuotas(c.quotas())
	return b.Auth().Replace(c.userSpecs())
}

func (c *Catalog) fallBackIfRefused(d *core.Definitions) error {
	cause := c.try(*d, c.broker.Limits())
	if cause == nil {
		return nil
	}
	for _, *d = range c.fallback.Earlier {
		if c.try(*d, c.broker.Limits()) == nil {
			break
		}
	}
	c.fallback.Used(*d, cause)
	return c.setConfigured(slices.Collect(maps.Values(c.configuredUsers)), d.Policies)
}

// adopt notes d's vhosts as configured, and gives d with what was made at run time.
func (c *Catalog) adopt(d core.Definitions) core.Definitions {
	c.configuredVhosts, c.configuredQueueTypes, c.configuredQuotas = d.Vhosts, d.DefaultQueueTypes, d.Quotas
	d.DefaultQueueTypes, d.TracedVhosts = c.defaultQueueTypes(), c.tracedVhosts()
	d.Policies = c.policiesIn(func(vhost string) bool { return c.broker.HasVhost(vhost) || slices.Contains(d.Vhosts, vhost) })
	return d
}

// try says what the broker would refuse of d, and changes nothing.
func (c *Catalog) try(d core.Definitions, limits core.Limits) error {
	d.DefaultQueueTypes = c.queueTypesUnder(d.DefaultQueueTypes)
	return cmp.Or(c.checkPolicies(d.Policies), c.broker.TryDefinitions(d, limits))
}

type document interface {
	userRecord | vhostRecord | core.Policy | json.RawMessage
}

func documents[T document](b *core.Broker, kind core.DocumentKind) (map[string]T, error) {
	stored, err := b.Documents(kind)
	if err != nil {
		return nil, err
	}
	decoded := make(map[string]T, len(stored))
	for name, data := range stored {
		var value T
		if err := json.Unmarshal(data, &value); err != nil {
			return nil, fmt.Errorf("the stored definition %q: %w", name, err)
		}
		decoded[name] = value
	}
	return decoded, nil
}

// save stores a document and then puts it in its map. Nil deletes it.
func save[T document](b *core.Broker, kind core.DocumentKind, in map[string]T, name string, value *T) error {
	var data []byte
	if value != nil {
		data, _ = json.Marshal(value) // a document always encodes
	}
	if err := b.SaveDocument(kind, name, data); err != nil {
		return err
	}
	if delete(in, name); value != nil {
		in[name] = *value
	}
	return nil
}

func (c *Catalog) setConfigured(users []auth.UserSpec, policies []core.Policy) error {
	if err := auth.Check(users...); err != nil {
		return err
	}
	policies = slices.Clone(policies)
	for i := range policies {
		p := &policies[i]
		if p.Vhost = cmp.Or(p.Vhost, core.DefaultVhost); p.Validate() != nil {
			return fmt.Errorf("policy %q: %w", p.Name, p.Validate())
		}
	}
	c.configuredPolicies, c.configuredUsers = policies, make(map[string]auth.UserSpec, len(users))
	for _, u := range users {
		c.configuredUsers[u.Name] = u
	}
	return nil
}

// Reconfigure replaces the configured users and policies, and keeps those that
// were made at run time. If they are at fault it changes nothing.
func (c *Catalog) Reconfigure(users []auth.UserSpec, policies []core.Policy) error {
	return c.Change(func(ch *Change) error {
		if err := c.checkPolicies(policies); err != nil {
			return err
		}
		if err := c.setConfigured(users, policies); err != nil {
			return err
		}
		c.warnOfHidden()
		ch.usersChanged, ch.policiesChanged = true, true
		return nil
	})
}

// Redefine is Reconfigure for all of the definitions, with the limits that they are to meet.
func (c *Catalog) Redefine(users []auth.UserSpec, d core.Definitions, limits core.Limits) error {
	return c.Change(func(ch *Change) error {
		if err := c.try(d, limits); err != nil {
			return err
		}
		if err := c.setConfigured(users, d.Policies); err != nil {
			return err
		}
		c.warnOfHidden()
		ch.usersChanged = true
		c.broker.SetLimits(limits)
		return c.broker.Define(c.adopt(d))
	})
}

func (c *Catalog) warnOfHidden() {
	for name := range c.configuredUsers {
		if c.users[name].Account != nil {
			c.log.Warn("a configured user hides one that was made at run time", "user", name)
		}
	}
	for _, p := range c.configuredPolicies {
		if _, hidden := c.policies[idOf(&p).key()]; hidden {
			c.log.Warn("a configured policy hides one that was made at run time", "vhost", p.Vhost, "policy", p.Name)
		}
	}
}

// Change is a series of edits. Each is checked and stored by itself, and one
// that is refused leaves the others alone.
type Change struct {
	c *Catalog

	usersChanged, vhostsChanged, policiesChanged bool
}

// Change runs edit, and then puts all that it stored into effect together, even
// if it failed. Connections that have lost their rights are closed.
func (c *Catalog) Change(edit func(*Change) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	ch := &Change{c: c}
	err := edit(ch)
	if ch.usersChanged || ch.vhostsChanged {
		c.broker.SetQuotas(c.quotas())
	}
	if ch.vhostsChanged {
		c.broker.SetTracedVhosts(c.tracedVhosts())
	}
	if ch.usersChanged {
		err = cmp.Or(c.broker.Auth().Replace(c.userSpecs()), err)
		c.broker.EnforcePermissions()
	}
	// A policy reaches as far as its author's permissions do.
	if ch.policiesChanged || ch.usersChanged && c.hasAuthoredPolicies() {
		c.warnOfShutOutAuthors()
		err = cmp.Or(c.broker.SetPolicies(c.policiesIn(c.broker.HasVhost)), err)
	}
	return err
}

// Rehearse runs try on a copy of the catalog and of its broker's topology, in
// memory, and then discards them.
func (c *Catalog) Rehearse(try func(*core.Broker, *Catalog) error) error {
	b, err := c.broker.Rehearsal()
	if err != nil {
		return err
	}
	c.mu.Lock()
	trial := &Catalog{
		log: slog.New(slog.DiscardHandler), broker: b, requireFormat: c.requireFormat,
		configuredVhosts: c.configuredVhosts, configuredQueueTypes: c.configuredQueueTypes,
		configuredUsers: c.configuredUsers, configuredPolicies: c.configuredPolicies, configuredQuotas: c.configuredQuotas,
		users: maps.Clone(c.users), policies: maps.Clone(c.policies), vhosts: maps.Clone(c.vhosts), globals: maps.Clone(c.globals),
	}
	c.mu.Unlock()
	return cmp.Or(try(b, trial), b.Close())
}

// requireFormat2 refuses what an older node of the cluster would ignore, or could
// not start on.
func (c *Catalog) requireFormat2(feature string) error {
	return c.requireFormat(persist.Format2, feature)
}

func refuse(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

func errConfigured(format string, args ...any) error {
	return refuse(format+" is defined in the configuration: change it there", args...)
}
