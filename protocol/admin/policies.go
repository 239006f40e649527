package admin

import (
	"cmp"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func policyJSON(p *core.Policy) api.Policy {
	return api.Policy{
		Vhost: p.Vhost, Name: p.Name, Pattern: p.Pattern, ApplyTo: cmp.Or(p.ApplyTo, "all"), Priority: p.Priority,
		Definition: settingsJSON(p.Definition), Author: p.Author,
	}
}

// policyID names the path's policy. The same handlers serve operator policies.
func (c *call) policyID() catalog.PolicyID {
	return catalog.PolicyID{Vhost: c.path("vhost"), Name: c.path("policy"), Operator: strings.HasPrefix(c.r.URL.Path, "/api/operator-policies")}
}

func (c *call) policies() []api.Policy {
	list := []api.Policy{}
	for _, p := range c.opts.Catalog.Policies() {
		if c.inScope(p.Vhost) && p.Operator == c.policyID().Operator {
			out := policyJSON(&p.Policy)
			out.Configured = p.Configured
			list = append(list, out)
		}
	}
	return list
}

func (c *call) listPolicies() error {
	return answerList(c, c.policies(), func(p *api.Policy) (string, string) { return p.Vhost, p.Name })
}

func (c *call) getPolicy() error {
	name := c.path("policy")
	return answerOne(c, c.policies(), func(p api.Policy) bool { return p.Name == name },
		notFound("there is no policy %q in vhost %q", name, c.path("vhost")))
}

func (s *service) policyOf(p *api.Policy) (core.Policy, error) {
	prefixed := api.Table{}
	for name, value := range p.Definition {
		key := settingName(name)
		if prefixed[key] != nil {
			return core.Policy{}, badRequest("definition has %q twice, with and without its x-", key)
		}
		prefixed[key] = value
	}
	definition, err := s.table("definition", prefixed)
	return core.Policy{Vhost: p.Vhost, Name: p.Name, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: p.Priority, Definition: definition, Author: p.Author}, err
}

// checkPolicymaker keeps a user who only watches a vhost from setting its policies.
func (c *call) checkPolicymaker() error {
	if !c.is(administrator) && !c.user.MayEnter(c.path("vhost")) {
		return forbidden("user %q has no permissions in vhost %q", c.user.Name(), c.path("vhost"))
	}
	// A policy reaches as far as its author's permissions do, and a token's are known only while it is in use.
	if _, byToken := c.user.Expires(); byToken && !c.setsAnyPolicy() {
		return forbidden("user %q has logged in with a token: to change policies it needs the tag administrator, "+
			"or every permission on every name and routing key in vhost %q", c.user.Name(), c.path("vhost"))
	}
	return nil
}

// setsAnyPolicy says whether the user's policies need no author to limit them.
func (c *call) setsAnyPolicy() bool {
	return c.is(administrator) || c.user.TokenAllowsEverything(c.path("vhost"))
}

// readPolicy reads the policy of a PUT, and refuses what its user may not set.
func (c *call) readPolicy() (core.Policy, error) {
	var body api.Policy
	if err := cmp.Or(c.checkPolicymaker(), c.readWith(&body, "pattern", "definition")); err != nil {
		return core.Policy{}, err
	}
	if len(body.Definition) == 0 {
		return core.Policy{}, badRequest("definition is empty: give the policy at least one setting")
	}
	body.Vhost, body.Name, body.Author = c.path("vhost"), c.path("policy"), ""
	if !c.setsAnyPolicy() {
		body.Author = c.user.Name()
	}
	p, err := c.policyOf(&body)
	if err != nil {
		return p, err
	}
	p.Operator = c.policyID().Operator
	c.describePolicy(&body)
	return p, nil
}

func (c *call) checkMayPutPolicy(ch *catalog.Change, p *core.Policy) error {
	return cmp.Or(c.checkMayEditPolicy(ch), c.broker.CheckPolicyAuthor(*p))
}

func (c *call) putPolicy() error {
	p, err := c.readPolicy()
	if err != nil {
		return err
	}
	return c.edit(func(ch *catalog.Change) (bool, error) {
		if err := c.checkMayPutPolicy(ch, &p); err != nil {
			return false, err
		}
		return ch.PutPolicy(p)
	})
}

func (c *call) checkMayEditPolicy(ch *catalog.Change) error {
	if c.setsAnyPolicy() {
		return nil
	}
	return ch.CheckMayEditPolicy(c.user.Name(), c.path("vhost"), c.path("policy"))
}

func (c *call) deletePolicy() error {
	if err := c.checkPolicymaker(); err != nil {
		return err
	}
	return c.edit(func(ch *catalog.Change) (bool, error) {
		if err := c.checkMayEditPolicy(ch); err != nil {
			return false, err
		}
		return false, ch.DeletePolicy(c.policyID())
	})
}
