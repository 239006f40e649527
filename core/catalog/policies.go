package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/pattern"
	"github.com/cairnmq/cairn/core/settings"
)

// maxPolicies bounds the run-time policies of a vhost. Each is tried on every
// new queue, and a policymaker need not be an administrator.
const maxPolicies = 10_000

// Policy is a policy that is in effect.
type Policy struct {
	core.Policy
	Configured bool
}

// PolicyID names a policy. An operator policy may share its name with a plain one.
type PolicyID struct {
	Vhost, Name string
	Operator    bool
}

func idOf(p *core.Policy) PolicyID { return PolicyID{p.Vhost, p.Name, p.Operator} }

// key is its name in the store. A policy's name has no control character.
func (id PolicyID) key() string {
	if id.Operator {
		return id.Vhost + "\x00\x01" + id.Name
	}
	return id.Vhost + "\x00" + id.Name
}

func (c *Catalog) isConfiguredPolicy(id PolicyID) bool {
	return slices.ContainsFunc(c.configuredPolicies, func(p core.Policy) bool { return idOf(&p) == id })
}

// storedPolicy does not take a name that imitates an operator policy's key for that policy.
func (c *Catalog) storedPolicy(id PolicyID) (core.Policy, bool) {
	p, exists := c.policies[id.key()]
	return p, exists && idOf(&p) == id
}

// policiesIn gives the configured policies and then the others by name, which
// is the order that settles a tie of priorities.
func (c *Catalog) policiesIn(hasVhost func(string) bool) []core.Policy {
	return c.joinPolicies(c.policies, hasVhost)
}

func (c *Catalog) joinPolicies(stored map[string]core.Policy, hasVhost func(string) bool) []core.Policy {
	list := slices.Clone(c.configuredPolicies)
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if p := stored[key]; !c.isConfiguredPolicy(idOf(&p)) {
			list = append(list, p)
		}
	}
	return slices.DeleteFunc(list, func(p core.Policy) bool { return !hasVhost(p.Vhost) })
}

// Policies lists the policies and operator policies of all vhosts.
func (c *Catalog) Policies() (list []Policy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.policiesIn(c.broker.HasVhost) {
		list = append(list, Policy{p, c.isConfiguredPolicy(idOf(&p))})
	}
	return list
}

// checkPolicies is for those of the configuration.
func (c *Catalog) checkPolicies(policies []core.Policy) error {
	for _, p := range policies {
		p.Vhost = cmp.Or(p.Vhost, core.DefaultVhost)
		if err := c.broker.CheckPolicy(p); err != nil {
			return err
		}
	}
	return nil
}

func (c *Catalog) hasAuthoredPolicies() bool {
	for _, p := range c.policies {
		if p.Author != "" {
			return true
		}
	}
	return false
}

func (c *Catalog) warnOfShutOutAuthors() {
	for _, p := range c.policies {
		if p.Author == "" {
			continue
		}
		if u, _ := c.user(p.Author); grantOf(u.UserSpec, p.Vhost) == nil {
			c.log.Warn("a policy applies to nothing, since its author may not enter the vhost: an administrator can set it again",
				"vhost", p.Vhost, "policy", p.Name, "author", p.Author)
		}
	}
}

// CheckMayEditPolicy refuses to let a user who is no administrator replace or delete
// another's policy, which may reach further than that user's permissions. It lets
// one who may configure every name.
func (ch *Change) CheckMayEditPolicy(user, vhost, name string) error {
	p, exists := ch.c.storedPolicy(PolicyID{Vhost: vhost, Name: name})
	if !exists || p.Author == user || ch.c.broker.Auth().AccessOf(user, vhost).OnEveryName(auth.Configure) {
		return nil
	}
	return fault.New(fault.AccessRefused, "policy %q is not one of user %q: to change it takes an administrator, "+
		"or the permission to configure every name in vhost %q", name, user, vhost)
}

// checkPolicyFormat refuses a policy that an older node would apply too widely, or
// could not start on.
func (c *Catalog) checkPolicyFormat(p *core.Policy) error {
	switch {
	case p.Operator:
		return c.requireFormat2("an operator policy")
	case p.Author != "":
		return c.requireFormat2("a policy whose author is no administrator")
	case pattern.BeyondRE2(p.Pattern):
		return c.requireFormat2(pcreFeature)
	case settings.HasTuning(p.Definition):
		return c.requireFormat2("a policy with a key that tunes RabbitMQ")
	}
	return nil
}

// PutPolicy creates or replaces a policy.
func (ch *Change) PutPolicy(p core.Policy) (created bool, err error) {
	if created, err = ch.c.admitPolicy(&p); err != nil {
		return false, err
	}
	return created, ch.savePolicy(idOf(&p).key(), &p)
}

// admitPolicy checks a policy, and gives it the form in which it is stored.
func (c *Catalog) admitPolicy(p *core.Policy) (isNew bool, err error) {
	if err := cmp.Or(c.requireVhost(p.Vhost), checkName("policy", p.Name)); err != nil {
		return false, err
	}
	if c.isConfiguredPolicy(idOf(p)) {
		return false, errConfigured("policy %q", p.Name)
	}
	p.Definition = settings.NormalizePolicy(p.Definition)
	if err := cmp.Or(c.broker.CheckPolicy(*p), c.checkPolicyFormat(p)); err != nil {
		return false, err
	}
	_, exists := c.policies[idOf(p).key()]
	if !exists && c.countPolicies(p.Vhost) >= maxPolicies {
		return false, refuse("vhost %q has %d policies, which is the limit: delete some", p.Vhost, maxPolicies)
	}
	return !exists, nil
}

// PoliciesWith gives the policies that PutPolicy would leave in effect, and stores nothing.
func (ch *Change) PoliciesWith(p core.Policy) ([]core.Policy, error) {
	_, err := ch.c.admitPolicy(&p)
	stored := maps.Clone(ch.c.policies)
	stored[idOf(&p).key()] = p
	return ch.c.joinPolicies(stored, ch.c.broker.HasVhost), err
}

// PoliciesWithout is the same for DeletePolicy.
func (ch *Change) PoliciesWithout(id PolicyID) ([]core.Policy, error) {
	return slices.DeleteFunc(ch.c.policiesIn(ch.c.broker.HasVhost), func(p core.Policy) bool { return idOf(&p) == id }), ch.c.checkDeletablePolicy(id)
}

func (c *Catalog) countPolicies(vhost string) (n int) {
	for _, p := range c.policies {
		if p.Vhost == vhost {
			n++
		}
	}
	return n
}

// DeletePolicy deletes a policy.
func (ch *Change) DeletePolicy(id PolicyID) error {
	if err := ch.c.checkDeletablePolicy(id); err != nil {
		return err
	}
	return ch.savePolicy(id.key(), nil)
}

func (c *Catalog) checkDeletablePolicy(id PolicyID) error {
	if c.isConfiguredPolicy(id) {
		return errConfigured("policy %q", id.Name)
	}
	if _, exists := c.storedPolicy(id); !exists {
		return fault.New(fault.NotFound, "there is no policy %q in vhost %q", id.Name, id.Vhost)
	}
	return nil
}

func (ch *Change) savePolicy(key string, p *core.Policy) error {
	ch.policiesChanged = true
	return save(ch.c.broker, core.DocumentPolicy, ch.c.policies, key, p)
}
