package admin

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/core/quota"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// RabbitMQ keeps vhost limits, operator policies and shovels as parameters. Here a
// parameter is only another way to read and write one of those.

// limitsParameter is the name of a vhost's only parameter of limits.
const limitsParameter = "limits"

// policyValue is an operator policy as a parameter's value.
type policyValue struct {
	Pattern    string    `json:"pattern"`
	ApplyTo    string    `json:"apply-to"`
	Priority   int       `json:"priority"`
	Definition api.Table `json:"definition"`
}

func parameterOf[T api.Limits | policyValue | json.RawMessage](vhost, component, name string, value T) api.Parameter {
	raw, _ := json.Marshal(value) // the API's types always encode
	return api.Parameter{Vhost: vhost, Component: component, Name: name, Value: raw}
}

// parameters gives those that the path selects.
func (c *call) parameters() []api.Parameter {
	list := []api.Parameter{}
	for _, l := range c.vhostLimits() {
		list = append(list, parameterOf(l.Vhost, api.ComponentLimits, limitsParameter, l.Value))
	}
	for _, p := range c.opts.Catalog.Policies() {
		if p.Operator {
			value := policyValue{p.Pattern, cmp.Or(p.ApplyTo, "all"), p.Priority, settingsJSON(settings.Typed(p.Definition))}
			list = append(list, parameterOf(p.Vhost, api.ComponentOperatorPolicy, p.Name, value))
		}
	}
	for _, b := range c.opts.Bridges.Shovels() {
		list = append(list, parameterOf(b.Shovel.Vhost, api.ComponentShovel, b.Shovel.Name, b.Shovel.Value))
	}
	return keep(list, func(p api.Parameter) bool {
		return c.inScope(p.Vhost) && c.selects("component", p.Component) && c.selects("name", p.Name)
	})
}

func (c *call) listParameters() error {
	return answerList(c, c.parameters(), func(p *api.Parameter) (string, string) { return p.Vhost, p.Name })
}

func (c *call) errNoParameter() error {
	return notFound("there is no %s parameter %q in vhost %q", c.path("component"), c.path("name"), c.path("vhost"))
}

func (c *call) getParameter() error {
	return answerOne(c, c.parameters(), func(api.Parameter) bool { return true }, c.errNoParameter())
}

func (c *call) putParameter() error {
	var p api.Parameter
	if err := c.readWith(&p, "value"); err != nil {
		return err
	}
	p.Vhost, p.Component, p.Name = c.path("vhost"), c.path("component"), c.path("name")
	if p.Component == api.ComponentShovel {
		return c.putShovel(&p)
	}
	created := len(c.parameters()) == 0
	return c.edit(func(ch *catalog.Change) (bool, error) { return created, c.storeParameter(ch, &p) })
}

// storeParameter is for all but shovels.
func (s *service) storeParameter(ch *catalog.Change, p *api.Parameter) error {
	switch p.Component {
	case api.ComponentLimits:
		var limits api.Limits
		if p.Name != limitsParameter {
			return badRequest("a vhost's limits are the parameter named %q", limitsParameter)
		} else if err := decode(p.Value, &limits); err != nil {
			return err
		}
		return ch.ReplaceVhostQuota(p.Vhost, quotaOf(limits))
	case api.ComponentOperatorPolicy:
		var spec api.Policy
		if err := decodeWith(p.Value, &spec, "pattern", "definition"); err != nil {
			return err
		}
		policy, err := s.policyOf(&spec)
		if err != nil {
			return err
		}
		policy.Vhost, policy.Name, policy.Author, policy.Operator = p.Vhost, p.Name, "", true
		_, err = ch.PutPolicy(policy)
		return err
	case "federation-upstream", "federation-upstream-set":
		return badRequest("there is no federation, so the messages that it carries would not arrive: make a bridge in its place")
	}
	return badRequest("there is no component %.64q: parameters are of %s, %s or %s",
		p.Component, api.ComponentShovel, api.ComponentOperatorPolicy, api.ComponentLimits)
}

func (c *call) deleteParameter() error {
	switch component := c.path("component"); {
	case len(c.parameters()) == 0:
		return c.errNoParameter()
	case component == api.ComponentShovel:
		return c.deleteShovel()
	case component == api.ComponentLimits:
		return c.editQuota(catalog.QuotaEdit{Remove: quota.OfVhosts})
	}
	return c.edit(func(ch *catalog.Change) (bool, error) {
		return false, ch.DeletePolicy(catalog.PolicyID{Vhost: c.path("vhost"), Name: c.path("name"), Operator: true})
	})
}

func (s *service) globalParameters() []api.GlobalParameter {
	list, values := []api.GlobalParameter{}, s.opts.Catalog.GlobalParameters()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, api.GlobalParameter{Name: name, Value: values[name]})
	}
	return list
}

func (c *call) listGlobalParameters() error {
	return answerList(c, c.globalParameters(), func(p *api.GlobalParameter) (string, string) { return "", p.Name })
}

func (c *call) getGlobalParameter() error {
	name := c.path("name")
	return answerOne(c, c.globalParameters(), func(p api.GlobalParameter) bool { return p.Name == name },
		notFound("there is no global parameter %q", name))
}

func (c *call) putGlobalParameter() error {
	var p api.GlobalParameter
	if err := c.readWith(&p, "value"); err != nil {
		return err
	}
	return c.edit(func(ch *catalog.Change) (bool, error) { return ch.PutGlobalParameter(c.path("name"), p.Value) })
}

func (c *call) deleteGlobalParameter() error {
	return c.edit(func(ch *catalog.Change) (bool, error) { return false, ch.DeleteGlobalParameter(c.path("name")) })
}

func (s *service) clusterName() string { return cmp.Or(s.opts.Catalog.ClusterName(), s.node) }

func (c *call) getClusterName() error { return c.answer(api.Name{Name: c.clusterName()}) }

func (c *call) putClusterName() error {
	var body api.Name
	if err := c.readWith(&body, "name"); err != nil {
		return err
	}
	return c.edit(func(ch *catalog.Change) (bool, error) {
		value, _ := json.Marshal(body.Name) // any string can be written
		_, err := ch.PutGlobalParameter(catalog.ClusterName, value)
		return false, err
	})
}
