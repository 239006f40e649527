package admin

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

const productName = "Cairn"

func (c *call) exportDefinitions() error {
	d := &api.Definitions{
		ProductName: productName, ProductVersion: c.opts.Version, RabbitMQVersion: rabbitMQVersion, RabbitVersion: rabbitMQVersion,
		Parameters: c.parameters(), Policies: []api.Policy{}, Exchanges: []api.ExchangeSpec{}, Queues: []api.QueueSpec{}, Bindings: []api.Binding{},
	}
	for _, vhost := range c.vhosts() {
		c.exportTopology(d, vhost)
	}
	if c.path("vhost") == "" {
		c.exportAccess(d)
		d.GlobalParameters = c.globalParameters()
	} else {
		d.Metadata = new(c.exportedMetadata(c.path("vhost")))
	}
	for _, p := range c.opts.Catalog.Policies() {
		if c.inScope(p.Vhost) && !p.Operator {
			p.Definition = settings.Typed(p.Definition) // RabbitMQ takes no "15s"
			d.Policies = append(d.Policies, policyJSON(&p.Policy))
		}
	}
	return c.answer(d)
}

func (s *service) exportedMetadata(vhost string) api.VhostSettings {
	m := s.vhostMetadata(vhost)
	exported := api.VhostSettings{Description: &m.Description, Tags: m.Tags, DefaultQueueType: m.DefaultQueueType}
	if m.Protected {
		exported.Protected = &m.Protected
	}
	return exported
}

func (c *call) exportAccess(d *api.Definitions) {
	for _, vhost := range c.vhosts() {
		metadata := c.exportedMetadata(vhost)
		d.Vhosts = append(d.Vhosts, api.VhostSpec{Name: vhost, VhostSettings: metadata, Metadata: metadata})
	}
	for _, u := range c.opts.Catalog.Users() {
		hash := u.Hash()
		spec := api.UserSpec{Name: u.Name, PasswordHash: &hash, HashingAlgorithm: auth.AlgorithmOf(hash), Tags: append(api.Tags{}, u.Tags...)}
		if spec.HashingAlgorithm == auth.Argon2id {
			spec.CairnPasswordHash, spec.PasswordHash, spec.HashingAlgorithm = hash, new(""), ""
		}
		if u.LoopbackOnly {
			spec.LoopbackOnly = new(true)
		}
		d.Users = append(d.Users, api.ExportedUser{UserSpec: spec, Limits: limitsJSON(u.Quota)})
	}
	d.Permissions = c.permissions()
	for i := range d.Permissions {
		d.Permissions[i].Configured = false
	}
	d.TopicPermissions = c.topicPermissions()
	for i := range d.TopicPermissions {
		d.TopicPermissions[i].Configured = false
	}
}

// exportTopology leaves out what is built in, and what belongs to a connection.
func (s *service) exportTopology(d *api.Definitions, vhost string) {
	exchanges := keep(s.broker.Exchanges(vhost), func(x core.ExchangeInfo) bool { return !x.BuiltIn && !x.Temporary })
	slices.SortFunc(exchanges, func(a, b core.ExchangeInfo) int { return strings.Compare(a.Name, b.Name) })
	for _, x := range exchanges {
		d.Exchanges = append(d.Exchanges, exchangeJSON(&x).ExchangeSpec)
	}

	queues := keep(s.broker.Queues(vhost, ""), func(q core.QueueInfo) bool { return !q.Exclusive })
	slices.SortFunc(queues, func(a, b core.QueueInfo) int { return strings.Compare(a.Name, b.Name) })
	exported, defaultType := map[string]bool{}, s.opts.Catalog.DefaultQueueType(vhost)
	for _, q := range queues {
		exported[q.Name] = true
		d.Queues = append(d.Queues, exportedQueue(&q, defaultType))
	}

	bindings := keep(s.broker.Bindings(vhost), func(b core.BindingDefinition) bool { return b.ToExchange || exported[b.Destination] })
	slices.SortFunc(bindings, compareBindings)
	for _, b := range bindings {
		out := bindingJSON(&b)
		out.PropertiesKey = ""
		d.Bindings = append(d.Bindings, out)
	}
}

// exportedQueue spells out what a declaration through this API would not imply:
// the settings of the queue's entry in the configuration, the defaults that it has
// from STOMP, and a type other than its vhost's default.
func exportedQueue(q *core.QueueInfo, defaultType string) api.QueueSpec {
	layers := settings.Layers{Args: q.Args, Configured: q.Configured, IsErrorQueue: q.IsErrorQueue}
	layers.Policy = cmp.Or(q.Policy, &core.Policy{}).Definition
	plain, spec := settings.Resolve(q.Name, layers), queueSpec(q)
	for name, value := range tableJSON(settings.Typed(q.Configured)) {
		if spec.Arguments[name] == nil {
			spec.Arguments[name] = value
		}
	}
	if defaultType != catalog.Classic && spec.Arguments["x-queue-type"] == nil {
		spec.Arguments["x-queue-type"] = json.RawMessage(`"classic"`)
	}
	if q.Settings.JMSPriorities && !plain.JMSPriorities {
		spec.Arguments["x-jms-priorities"] = json.RawMessage("true")
	}
	if !q.Settings.RejectOnDiscard && plain.RejectOnDiscard {
		spec.Arguments["x-reject-on-discard"] = json.RawMessage("false")
	}
	return spec
}
