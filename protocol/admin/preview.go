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
func (s *service) addPreviews() {
	add := func(pattern string, needs role, p func(*call) (effect.List, error)) {
		s.handle(strings.Replace(pattern, " /api/", " /api/preview/", 1), needs, func(c *call) error {
			effects, err := p(c)
			if err != nil {
				return err
			}
			return c.answer(previewJSON(effects))
		}, onlyPreviews)
	}
	add("PUT /api/queues/{vhost}/{queue}", management, (*call).previewPutQueue)
	add("DELETE /api/queues/{vhost}/{queue}", management, (*call).previewDeleteQueue)
	add("DELETE /api/queues/{vhost}/{queue}/messages", management, (*call).previewDeleteMessages)
	add("POST /api/queues/{vhost}/{queue}/replay", management, (*call).previewReplay)
	add("POST /api/queues/{vhost}/{queue}/deliver-now", management, (*call).previewDeliverNow)
	add("DELETE /api/queues/{vhost}/{queue}/readers/{reader}", management, (*call).previewDeleteReader)
	add("PUT /api/exchanges/{vhost}/{exchange}", management, (*call).previewPutExchange)
	add("DELETE /api/exchanges/{vhost}/{exchange}", management, (*call).previewDeleteExchange)
	add("PUT /api/policies/{vhost}/{policy}", policymaker, (*call).previewPutPolicy)
	add("DELETE /api/policies/{vhost}/{policy}", policymaker, (*call).previewDeletePolicy)
	add("DELETE /api/vhosts/{vhost}", administrator, (*call).previewDeleteVhost)
	add("DELETE /api/users/{user}", administrator, (*call).previewDeleteUser)
	add("DELETE /api/permissions/{vhost}/{user}", administrator, (*call).previewDeletePermission)
	add("DELETE /api/connections/{connection}", management, (*call).previewCloseConnection)
	add("PUT /api/bridges/{name}", administrator, (*call).previewPutBridge)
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

func (c *call) previewDeleteReader() (l effect.List, err error) {
	q, err := c.findQueue(c.path("queue"))
	if err != nil {
		return nil, err
	}
	for _, r := range cmp.Or(q.Stream, &core.StreamStats{}).Readers {
		if r.Name == c.path("reader") {
			l.Note("It has %s left to read. The stream keeps them all.", effect.Count(r.Lag, "message"))
			l.Note("Its next consumer will start at the offset that it asks for, and so may skip or repeat messages.")
			return l, nil
		}
	}
	return nil, notFound("%q has no reader %q", q.Name, c.path("reader"))
}

func (c *call) previewDeleteExchange() (effect.List, error) {
	x, missing := c.findExchange(c.path("exchange"))
	return c.foresee(missing, func(client *core.Client) (effect.List, error) { return client.PreviewDeleteExchange(x.Name) })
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
	l.Others(len(c.connections()), "connection", "be closed")
	l.Others(c.countPolicies(func(p *catalog.Policy) bool { return p.Author == c.path("user") && c.selects("vhost", p.Vhost) }),
		"policy", "stop applying, since this user is the author")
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
	l.Count(effect.Change, int64(unackedOf(k)), "unacked message", "count as failed deliveries, and follow the redelivery policy")
	for _, q := range c.broker.Queues(k.Vhost, "") {
		if held := depthOf(&q.QueueStats).Messages; q.Owner == k.Name && held > 0 {
			l.Count(effect.Lose, held, "message", "be deleted with its exclusive queue '"+q.Name+"'")
		}
	}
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
