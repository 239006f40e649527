package config

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/pattern"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/quota"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/internal/configfile"
)

var builtInExchanges = []string{"amq.direct", "amq.fanout", "amq.topic", "amq.headers", "amq.match"}

// names is the set of things of one kind, by vhost and name.
type names map[[2]string]bool

func (n names) add(vhost, name string, at configfile.Path) error {
	const longestName = 255
	key := [2]string{vhost, name}
	switch {
	case name == "":
		return at.Errorf("it has no name: give it one")
	case len(name) > longestName:
		return at.Key("name").Errorf("a name is at most %d bytes long", longestName)
	case n[key]:
		return at.Key("name").Errorf("%q is defined twice: remove one", name)
	}
	n[key] = true
	return nil
}

// oneOf checks a word, and gives the first of valid for an empty one.
func oneOf(at configfile.Path, key, word string, valid ...string) (string, error) {
	if word = cmp.Or(word, valid[0]); !slices.Contains(valid, word) {
		return "", at.Key(key).At(configfile.Unknown(key, word, valid))
	}
	return word, nil
}

// vhost checks the vhost key of the entry at.
func (c *Config) vhost(name string, at configfile.Path) (string, error) {
	if name = cmp.Or(name, core.DefaultVhost); name != core.DefaultVhost && !slices.ContainsFunc(c.Vhosts, func(v Vhost) bool { return v.Name == name }) {
		return "", at.Key("vhost").Errorf("there is no vhost %q: add a [[vhost]] of that name", name)
	}
	return name, nil
}

// topology turns a Config's entries into core's definitions.
type topology struct {
	config                              *Config
	defs                                core.Definitions
	vhosts, exchanges, queues, policies names
}

func (c *Config) definitions() (core.Definitions, error) {
	t := &topology{config: c, vhosts: names{}, exchanges: names{}, queues: names{}, policies: names{}}
	t.defs.DefaultQueueTypes, t.defs.Quotas = map[string]string{}, map[string]quota.Quota{}
	err := cmp.Or(
		each("vhost", c.Vhosts, t.addVhost),
		each("exchange", c.Exchanges, t.addExchange),
		each("queue", c.Queues, t.addQueue),
		each("binding", c.Bindings, t.addBinding),
		each("policy", c.Policies, t.addPolicy),
	)
	return t.defs, err
}

func each[T any](list configfile.Path, entries []T, add func(T, configfile.Path) error) error {
	for i, entry := range entries {
		if err := add(entry, list.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (t *topology) addVhost(v Vhost, at configfile.Path) error {
	t.defs.Vhosts = append(t.defs.Vhosts, v.Name)
	queueType, typeErr := oneOf(at, "default-queue-type", v.DefaultQueueType, "classic", "quorum")
	if v.DefaultQueueType != "" {
		t.defs.DefaultQueueTypes[v.Name] = queueType
	}
	if limits := quotaOf(map[quota.Limit]*int64{quota.MaxConnections: v.MaxConnections, quota.MaxQueues: v.MaxQueues, quota.MaxBytes: v.MaxBytes}); len(limits) > 0 {
		t.defs.Quotas[v.Name] = limits
	}
	return cmp.Or(t.vhosts.add("", v.Name, at), typeErr)
}

// quotaOf keeps the limits that are set.
func quotaOf(limits map[quota.Limit]*int64) quota.Quota {
	set := quota.Quota{}
	for limit, most := range limits {
		if most != nil {
			set[limit] = *most
		}
	}
	return set
}

func (t *topology) addExchange(e Exchange, at configfile.Path) error {
	vhost, vhostErr := t.config.vhost(e.Vhost, at)
	kind, kindErr := oneOf(at, "type", e.Type, "direct", "fanout", "topic", "headers", "x-consistent-hash", "x-delayed-message")
	args, argsErr := e.Arguments.table(at.Key("arguments"))
	t.defs.Exchanges = append(t.defs.Exchanges, core.ExchangeDefinition{Vhost: vhost, ExchangeSpec: core.ExchangeSpec{
		Name: e.Name, Type: kind, Durable: !e.Transient, AutoDelete: e.AutoDelete, Internal: e.Internal, Args: args,
	}})
	return cmp.Or(vhostErr, t.exchanges.add(vhost, e.Name, at), kindErr, argsErr)
}

func (t *topology) addQueue(q Queue, at configfile.Path) error {
	vhost, vhostErr := t.config.vhost(q.Vhost, at)
	table, settingsErr := q.Settings.forQueue(q.Name, vhost, at)
	t.defs.Queues = append(t.defs.Queues, core.QueueDefinition{
		Vhost: vhost, Name: q.Name, Durable: !q.Transient, AutoDelete: q.AutoDelete, Settings: table,
	})
	return cmp.Or(vhostErr, t.queues.add(vhost, q.Name, at), settingsErr)
}

func (t *topology) addBinding(b Binding, at configfile.Path) error {
	vhost, vhostErr := t.config.vhost(b.Vhost, at)
	kind, kindErr := oneOf(at, "destination-type", b.DestinationType, "queue", "exchange")
	args, argsErr := b.Arguments.table(at.Key("arguments"))
	var selectorErr error
	if b.Selector != "" {
		limits := t.config.Limits.forCore()
		_, selectorErr = selector.Compile(b.Selector, selector.Limits{MaxLength: limits.MaxSelector, MaxDepth: limits.MaxNesting})
		if other, given := b.Arguments["x-selector"]; given && other != b.Selector {
			selectorErr = errors.New("arguments has another x-selector: give one of the two")
		}
		args = args.With("x-selector", props.String(b.Selector))
	}
	t.defs.Bindings = append(t.defs.Bindings, core.BindingDefinition{Vhost: vhost, BindingSpec: core.BindingSpec{
		Source: b.Source, Destination: b.Destination, ToExchange: kind == "exchange", Key: b.RoutingKey, Args: args,
	}})
	return cmp.Or(vhostErr, kindErr, argsErr, at.Key("selector").At(selectorErr),
		t.require("exchange", vhost, b.Source, at.Key("source")),
		t.require(kind, vhost, b.Destination, at.Key("destination")))
}

// require checks that one end of a binding is defined.
func (t *topology) require(kind, vhost, name string, at configfile.Path) error {
	defined := t.queues[[2]string{vhost, name}]
	if kind == "exchange" {
		defined = t.exchanges[[2]string{vhost, name}] || slices.Contains(builtInExchanges, name)
	}
	switch {
	case name == "":
		return at.Errorf("it is missing: name the %s", kind)
	case !defined:
		return at.Errorf("there is no %s %q in vhost %q: define it with [[%[1]s]]", kind, name, vhost)
	}
	return nil
}

func (t *topology) addPolicy(p Policy, at configfile.Path) error {
	vhost, vhostErr := t.config.vhost(p.Vhost, at)
	applyTo, applyErr := oneOf(at, "apply-to", p.ApplyTo, "all", "queues", "classic_queues", "quorum_queues", "streams", "exchanges")
	_, patternErr := pattern.Compile(p.Pattern)
	if p.Pattern == "" {
		patternErr = errors.New(`it is missing: write a regular expression, or ".*" for every name`)
	}
	definition, definitionErr := p.Definition.forPolicy(at.Key("definition"))
	t.defs.Policies = append(t.defs.Policies, core.Policy{
		Vhost: vhost, Name: p.Name, Pattern: p.Pattern, ApplyTo: applyTo, Priority: p.Priority, Definition: definition,
	})
	return cmp.Or(vhostErr, t.policies.add(vhost, p.Name, at), applyErr, at.Key("pattern").At(patternErr), definitionErr)
}
