package admin

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/core/effect"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/core/topology"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// addPreviews adds the routes that say what a request would do. They have a prefix and not a
// parameter, because an older node would ignore a parameter and make the change.
func (s *service) addPreviews(of resources) {
	add := func(pattern string, needs role, p func(*call) (effect.List, error)) {
		s.handle(strings.Replace(pattern, " /api/", " /api/preview/", 1), needs, func(c *call) error {
			effects, err := p(c)
			if err != nil {
				return err
			}
			return c.answer(previewJSON(effects))
		}, onlyPreviews)
	}
	versioned := func(r *resource, p func(*call) (effect.List, error)) func(*call) (effect.List, error) {
		return func(c *call) (effect.List, error) {
			if err := r.check(c); err != nil {
				return nil, err
			}
			return p(c)
		}
	}
	add("PUT /api/queues/{vhost}/{queue}", management, (*call).previewPutQueue)
	add("DELETE /api/queues/{vhost}/{queue}", management, (*call).previewDeleteQueue)
	add("DELETE /api/queues/{vhost}/{queue}/messages", management, (*call).previewDeleteMessages)
	add("POST /api/queues/{vhost}/{queue}/replay", management, (*call).previewReplay)
	add("POST /api/queues/{vhost}/{queue}/deliver-now", management, (*call).previewDeliverNow)
	add("DELETE /api/queues/{vhost}/{queue}/readers/{reader}", management, (*call).previewDeleteReader)
	add("PUT /api/exchanges/{vhost}/{exchange}", management, (*call).previewPutExchange)
	add("DELETE /api/exchanges/{vhost}/{exchange}", management, (*call).previewDeleteExchange)
	add("PUT /api/policies/{vhost}/{policy}", policymaker, versioned(of.policy, (*call).previewPutPolicy))
	add("DELETE /api/policies/{vhost}/{policy}", policymaker, (*call).previewDeletePolicy)
	add("DELETE /api/vhosts/{vhost}", administrator, (*call).previewDeleteVhost)
	add("DELETE /api/users/{user}", administrator, (*call).previewDeleteUser)
	add("DELETE /api/permissions/{vhost}/{user}", administrator, (*call).previewDeletePermission)
	add("DELETE /api/connections/{connection}", management, (*call).previewCloseConnection)
	add("PUT /api/bridges/{name}", administrator, versioned(of.bridge, (*call).previewPutBridge))
	add("DELETE /api/bridges/{name}", administrator, func(c *call) (effect.List, error) { return c.opts.Bridges.PreviewDelete(c.path("name")) })
	s.handle("POST /api/preview/xa/{xid}/commit", management, previewResolve(true), onlyPreviews)
	s.handle("POST /api/preview/xa/{xid}/rollback", management, previewResolve(false), onlyPreviews)
}

func previewJSON(effects effect.List) api.Preview {
	out := api.Preview{Effects: make([]api.Effect, len(effects))}
	for i, e := range effects {
		out.Effects[i] = api.Effect{Kind: string(e.Kind), Messages: e.Messages, Text: e.Text}
	}
	return out
}

// foresee asks core, in the path's vhost, unless the request has been refused already.
func (c *call) foresee(refusal error, ask func(*core.Client) (effect.List, error)) (l effect.List, err error) {
	if refusal != nil {
		return nil, refusal
	}
	err = c.as(c.path("vhost"), func(client *core.Client) error {
		l, err = ask(client)
		return err
	})
	return l, err
}

// ignoredArguments names those that would be stored and do nothing.
func ignoredArguments(args api.Table, known func(string) bool) (l effect.List) {
	for _, name := range slices.Sorted(maps.Keys(args)) {
		bare := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-"), settingPrefix)
		spellings := []string{settingPrefix + bare, bare}
		if i := slices.IndexFunc(spellings, known); i < 0 {
			l.Add(effect.Ignore, 0, "The argument '%s' is not one that the broker knows, and would do nothing.", name)
		} else if !known(name) {
			l.Add(effect.Ignore, 0, "The argument '%s' would do nothing: here it is spelled '%s'.", name, spellings[i])
		}
	}
	return l
}

func (c *call) previewPutQueue() (effect.List, error) {
	var spec api.QueueSpec
	err := c.read(&spec)
	return ignoredArguments(spec.Arguments, settings.IsArgument), err
}

func (c *call) previewPutExchange() (effect.List, error) {
	var spec api.ExchangeSpec
	err := c.read(&spec)
	return ignoredArguments(spec.Arguments, func(name string) bool { return slices.Contains(topology.Arguments, name) }), err
}

func (c *call) previewDeleteQueue() (effect.List, error) {
	return c.foresee(c.onlyParameters(), func(client *core.Client) (effect.List, error) { return client.PreviewDeleteQueue(c.path("queue")) })
}

func (c *call) previewDeleteMessages() (effect.List, error) {
	return c.foresee(c.onlyParameters("selector"), func(client *core.Client) (effect.List, error) {
		return client.PreviewPurge(c.r.Context(), c.path("queue"), c.query.Get("selector"))
	})
}

func (c *call) previewReplay() (effect.List, error) {
	var body api.Replay
	return c.foresee(cmp.Or(c.onlyParameters(), c.readOnly(&body)), func(client *core.Client) (effect.List, error) {
		return client.PreviewReplay(c.r.Context(), c.path("queue"), body.Selector, body.To)
	})
}

func (c *call) previewDeliverNow() (effect.List, error) {
	selector, err := c.dueSelector()
	return c.foresee(err, func(client *core.Client) (effect.List, error) {
		return client.PreviewDeliverNow(c.r.Context(), c.path("queue"), selector)
	})
}

func (c *call) previewDeleteReader() (effect.List, error) {
	return c.foresee(nil, func(client *core.Client) (effect.List, error) {
		return client.PreviewDeleteStreamReader(c.path("queue"), c.path("reader"))
	})
}

func (c *call) previewDeleteExchange() (effect.List, error) {
	x, missing := c.findExchange(c.path("exchange"))
	return c.foresee(cmp.Or(missing, c.onlyParameters()), func(client *core.Client) (effect.List, error) { return client.PreviewDeleteExchange(x.Name) })
}

// previewPolicies walks the queues after the catalog is unlocked.
func (c *call) previewPolicies(changed *core.Policy, after func(*catalog.Change) ([]core.Policy, error)) (effect.List, error) {
	var all []core.Policy
	err := c.opts.Catalog.Change(func(ch *catalog.Change) (err error) {
		if err = c.checkMayPutPolicy(ch, changed); err == nil {
			all, err = after(ch)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.broker.PreviewPolicies(all, changed)
}

func (c *call) previewPutPolicy() (effect.List, error) {
	p, err := c.readPolicy()
	if err != nil {
		return nil, err
	}
	return c.previewPolicies(&p, func(ch *catalog.Change) ([]core.Policy, error) { return ch.PoliciesWith(p) })
}

func (c *call) previewDeletePolicy() (effect.List, error) {
	if err := c.checkPolicymaker(); err != nil {
		return nil, err
	}
	id := c.policyID()
	return c.previewPolicies(&core.Policy{Vhost: id.Vhost, Name: id.Name}, func(ch *catalog.Change) ([]core.Policy, error) { return ch.PoliciesWithout(id) })
}

func (c *call) countPolicies(test func(*catalog.Policy) bool) int {
	return len(keep(c.opts.Catalog.Policies(), func(p catalog.Policy) bool { return test(&p) }))
}

func (c *call) previewDeleteVhost() (effect.List, error) {
	vhost := c.path("vhost")
	if err := c.opts.Catalog.Change(func(ch *catalog.Change) error { return ch.CheckDeleteVhost(vhost) }); err != nil {
		return nil, vhostRefusal(err)
	}
	l, err := c.broker.PreviewDeleteVhost(vhost)
	l.Others(c.countPolicies(func(p *catalog.Policy) bool { return p.Vhost == vhost }), "policy", "be deleted")
	l.Others(len(c.permissions()), "permission", "be revoked")
	for _, b := range c.opts.Bridges.Shovels() {
		if b.Shovel.Vhost == vhost {
			l.Note("The shovel '%s' will be deleted.", b.Shovel.Name)
		}
	}
	return l, err
}

// lostAccess is what follows when the path's user can no longer enter its vhost, or any.
func (c *call) lostAccess() (l effect.List) {
	connections := c.connections()
	l.Others(len(connections), "connection", "be closed")
	l = append(l, c.broker.PreviewClose(connections)...)
	var ending, others []core.Policy
	for _, p := range c.opts.Catalog.Policies() {
		if p.Author == c.path("user") && c.selects("vhost", p.Vhost) {
			ending = append(ending, p.Policy)
		} else {
			others = append(others, p.Policy)
		}
	}
	l.Others(len(ending), "policy", "stop applying, since this user is the author")
	const mostForeseen = 20
	for i := range ending[:min(len(ending), mostForeseen)] { // a weaker policy may take over
		effects, _ := c.broker.PreviewPolicies(others, &ending[i]) // they are in effect, and so valid
		l = append(l, keep(effects, func(e effect.Effect) bool { return e.Kind != effect.Change })...)
	}
	return l
}

func (c *call) previewDeleteUser() (effect.List, error) {
	err := c.opts.Catalog.Change(func(ch *catalog.Change) error { return ch.CheckDeleteUser(c.path("user")) })
	l := c.lostAccess()
	if l.Others(len(c.permissions()), "permission", "be revoked"); c.path("user") == c.user.Name() {
		l.Note("You are logged in as this user, and will be logged out.")
	}
	return l, err
}

func (c *call) previewDeletePermission() (effect.List, error) {
	if len(c.permissions()) == 0 {
		return nil, c.errNoPermission()
	}
	return c.lostAccess(), nil
}

func (c *call) previewCloseConnection() (l effect.List, err error) {
	k, err := c.findConnection()
	if err != nil {
		return nil, err
	}
	l = c.broker.PreviewClose([]core.ConnectionInfo{*k})
	l.Note("Its open transactions will roll back, and its exclusive queues will be deleted. The client may connect again.")
	return l, c.checkMayClose(k)
}

func (c *call) previewPutBridge() (effect.List, error) {
	definition, err := c.readBridge()
	if err != nil {
		return nil, err
	}
	return c.opts.Bridges.PreviewPut(c.path("name"), definition)
}

func previewResolve(commit bool) handler {
	return func(c *call) error {
		vhost, err := c.vhostOfXid(c.path("xid"))
		if err != nil {
			return err
		}
		return c.as(vhost, func(client *core.Client) error {
			effects, held, err := client.PreviewResolve(c.path("xid"), commit)
			if err != nil {
				return err
			}
			out := previewJSON(effects)
			for _, m := range held {
				out.Messages = append(out.Messages, api.HeldMessage{Sent: m.Sent, Queue: m.Queue, ID: m.ID, Will: m.Fate.Will})
			}
			return c.answer(out)
		})
	}
}
