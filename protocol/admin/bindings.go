package admin

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

const toQueue, toExchange = "queue", "exchange"

// propertiesKey is RabbitMQ's for a binding without arguments.
func propertiesKey(b *core.BindingSpec) string {
	key := strings.ReplaceAll(url.QueryEscape(b.Key), "~", "%7E")
	if len(b.Args) == 0 {
		return cmp.Or(key, "~")
	}
	digest := sha256.Sum256(b.Args.Canonical())
	return key + "~" + base64.RawURLEncoding.EncodeToString(digest[:12])
}

func bindingJSON(b *core.BindingDefinition) api.Binding {
	out := api.Binding{
		Source: b.Source, Vhost: b.Vhost, Destination: b.Destination, DestinationType: toQueue,
		RoutingKey: b.Key, Arguments: tableJSON(b.Args), PropertiesKey: propertiesKey(&b.BindingSpec),
	}
	if b.ToExchange {
		out.DestinationType = toExchange
	}
	return out
}

func compareBindings(a, b core.BindingDefinition) int {
	return cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(a.Destination, b.Destination),
		strings.Compare(a.Key, b.Key), slices.Compare(a.Args, b.Args))
}

// bindings gives the wanted ones, each queue's to the default exchange included.
func (c *call) bindings(wanted func(core.BindingDefinition) bool) (list []core.BindingDefinition) {
	for _, vhost := range c.vhosts() {
		all := c.broker.Bindings(vhost)
		for _, q := range c.broker.Queues(vhost, c.path("queue")) {
			all = append(all, core.BindingDefinition{Vhost: vhost, BindingSpec: core.BindingSpec{Destination: q.Name, Key: q.Name}})
		}
		list = append(list, keep(all, wanted)...)
	}
	slices.SortFunc(list, compareBindings)
	return list
}

func (c *call) answerBindings(wanted func(core.BindingDefinition) bool) error {
	var list []api.Binding
	for _, b := range c.bindings(wanted) {
		list = append(list, bindingJSON(&b))
	}
	return answerList(c, list, func(b *api.Binding) (string, string) { return b.Vhost, b.Source })
}

func (c *call) listBindings() error {
	return c.answerBindings(func(core.BindingDefinition) bool { return true })
}

func (c *call) listQueueBindings() error {
	q, err := c.findQueue(c.path("queue"))
	if err != nil {
		return err
	}
	return c.answerBindings(func(b core.BindingDefinition) bool { return !b.ToExchange && b.Destination == q.Name })
}

func (c *call) listBindingsFrom() error {
	x, err := c.findExchange(c.path("exchange"))
	if err != nil {
		return err
	}
	return c.answerBindings(func(b core.BindingDefinition) bool { return b.Source == x.Name })
}

func (c *call) listBindingsTo() error {
	x, err := c.findExchange(c.path("exchange"))
	if err != nil {
		return err
	}
	return c.answerBindings(func(b core.BindingDefinition) bool { return b.ToExchange && b.Destination == x.Name })
}

// ends gives the two ends that the path names.
func (c *call) ends() core.BindingSpec {
	spec := core.BindingSpec{Source: exchangeName(c.path("exchange")), Destination: c.path("queue")}
	if spec.Destination == "" {
		spec.Destination, spec.ToExchange = exchangeName(c.path("target")), true
	}
	return spec
}

func (c *call) joinsEnds(b core.BindingDefinition) bool {
	ends := c.ends()
	return b.Source == ends.Source && b.Destination == ends.Destination && b.ToExchange == ends.ToExchange
}

func (c *call) listBindingsBetween() error { return c.answerBindings(c.joinsEnds) }

// keyNamed gives the routing key that a properties_key names, if that is of a binding
// without arguments. Tools may leave out the second escaping, and for most keys it
// makes no difference. Where it does, as in "a+b" for "a b", the escaped reading wins.
func keyNamed(propertiesKey string) string {
	if propertiesKey == "~" {
		return ""
	}
	if key, err := url.QueryUnescape(propertiesKey); err == nil {
		return key
	}
	return propertiesKey
}

func (c *call) findBinding() (*core.BindingDefinition, error) {
	key, between := c.path("key"), c.bindings(c.joinsEnds)
	i := slices.IndexFunc(between, func(b core.BindingDefinition) bool { return propertiesKey(&b.BindingSpec) == key })
	if i < 0 {
		i = slices.IndexFunc(between, func(b core.BindingDefinition) bool { return len(b.Args) == 0 && b.Key == keyNamed(key) })
	}
	if i < 0 {
		return nil, notFound("no binding between these two has the properties_key %q", key)
	}
	return &between[i], nil
}

func (c *call) getBinding() error {
	b, err := c.findBinding()
	if err != nil {
		return err
	}
	return c.answer(c.columnsOf(bindingJSON(b)))
}

func (c *call) deleteBinding() error {
	b, err := c.findBinding()
	if err != nil {
		return err
	}
	return c.change(false, func(client *core.Client) error { return client.Unbind(b.BindingSpec) })
}

func checkRoutingKey(key string) error {
	if len(key) > props.MaxShortString {
		return badRequest("a routing key has at most %d bytes", props.MaxShortString)
	}
	return nil
}

// completeBinding gives spec the key and arguments of body.
func (s *service) completeBinding(spec *core.BindingSpec, body *api.Binding) (err error) {
	spec.Key = body.RoutingKey
	spec.Args, err = s.table("arguments", body.Arguments)
	return cmp.Or(err, checkRoutingKey(spec.Key))
}

func (c *call) postBinding() error {
	var body api.Binding
	if err := c.read(&body); err != nil {
		return err
	}
	spec := c.ends()
	if err := c.completeBinding(&spec, &body); err != nil {
		return err
	}
	return c.change(true, func(client *core.Client) error {
		if err := client.Bind(spec); err != nil {
			return err
		}
		c.w.Header().Set("Location", url.PathEscape(spec.Destination)+"/"+url.PathEscape(propertiesKey(&spec)))
		return nil
	})
}
