package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/internal/configfile"
	"github.com/cairnmq/cairn/protocol/jms"
)

// ParseBridge reads the body of PUT /api/bridges/NAME.
func ParseBridge(name string, definition []byte) (bridge.Spec, error) {
	b := Bridge{Name: name}
	if err := configfile.DecodeJSON(definition, &b); err != nil {
		return bridge.Spec{}, err
	}
	if b.Name != name {
		return bridge.Spec{}, configfile.Path("name").Errorf("differs from the name in the route: leave it out")
	}
	if b.Source.URLFile != "" || b.Target.URLFile != "" { // or the API's users could send the machine's files anywhere
		return bridge.Spec{}, errors.New("url-file is only for the configuration file: give the url")
	}
	return b.spec("")
}

func (c *Config) bridgeSpecs() (specs []bridge.Spec, err error) {
	for i := range c.Bridges {
		path := configfile.Path("bridge").Index(i)
		spec, err := c.Bridges[i].spec(path)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(specs, func(other bridge.Spec) bool { return other.Name == spec.Name }) {
			return nil, path.Key("name").Errorf("another bridge is called %q", spec.Name)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

// spec checks b, and fills in its defaults.
func (b *Bridge) spec(path configfile.Path) (s bridge.Spec, err error) {
	s = bridge.Spec{
		Name: b.Name, MayDegrade: b.QoSDegradationAllowed, UniqueIDs: b.Source.UniqueIDs, Selector: strings.TrimSpace(b.Selector),
		TextAndBytesOnly: b.Source.TextAndBytesOnly, KeepKey: b.Target.KeepKey, NewMessageIDs: b.Target.NewMessageIDs, Migration: b.Migration, Poll: b.Source.Poll,
		Durable: !b.NonDurable, Async: !b.Synchronous, BatchSize: cmp.Or(b.BatchSize, 10), BatchInterval: b.BatchInterval,
		TransactionTimeout: cmp.Or(b.TransactionTimeout, 30*time.Second), IdleMaximum: cmp.Or(b.IdleTimeMaximum, time.Minute),
		Reconnect: b.backoff(), Started: !b.Stopped, Order: *cmp.Or(b.DeploymentOrder, new(1000)), Notes: b.Notes,
	}
	if s.QoS, err = parseQoS(b.QoS); err != nil {
		return s, path.Key("qos").At(err)
	}
	if err := checkBridge(&s, path); err != nil {
		return s, err
	}
	if s.Source, err = (BridgeTarget{URL: b.Source.URL, Vhost: b.Source.Vhost, Destination: b.Source.Destination}).end(path.Key("source"), jms.Destination.BindingKey); err != nil {
		return s, err
	}
	if s.Target, err = b.Target.end(path.Key("target"), func(d jms.Destination) string { return d.Key }); err != nil {
		return s, err
	}
	from, to := s.Source, s.Target
	if s.KeepKey && to.Destination.IsQueue() {
		return s, path.Key("target").Key("keep-key").Errorf("is for an exchange or a topic: a Cairn's queue keeps the key without it")
	}
	if s.Migration && (!from.Destination.IsQueue() || !to.Destination.IsQueue() || to.Address.Protocol != bridge.Local) {
		return s, path.Key("migration").Errorf("is for a bridge from a queue to a queue of this broker")
	}
	if s.Poll && (from.Address.Protocol != bridge.AMQP || !from.Destination.IsQueue() || s.Selector != "" || s.QoS == bridge.ExactlyOnce) {
		return s, path.Key("source").Key("poll").Errorf("is for a queue at an amqp:// URL, with no selector, at duplicate-okay or at-most-once")
	}
	if s.NewMessageIDs && to.Address.Protocol != bridge.OpenWire {
		return s, path.Key("target").Key("new-message-ids").Errorf("is for a tcp:// or ssl:// URL")
	}
	if from.Address.Host == to.Address.Host && from.Address.Vhost == to.Address.Vhost &&
		from.Destination.Exchange == to.Destination.Exchange && from.Destination.Key == to.Destination.Key {
		return s, path.Key("target").Errorf("is the same as the source")
	}
	return s, nil
}

// backoff lets one bound that is given move the other's default.
func (b *Bridge) backoff() bridge.Backoff {
	const minimum, increase, maximum = 15 * time.Second, 5 * time.Second, time.Minute
	return bridge.Backoff{
		Minimum:  cmp.Or(b.ReconnectDelayMinimum, min(minimum, cmp.Or(b.ReconnectDelayMaximum, maximum))),
		Increase: *cmp.Or(b.ReconnectDelayIncrease, new(increase)),
		Maximum:  cmp.Or(b.ReconnectDelayMaximum, max(maximum, b.ReconnectDelayMinimum)),
	}
}

func parseQoS(text string) (bridge.QoS, error) {
	var names []string
	for qos := bridge.ExactlyOnce; qos >= bridge.AtMostOnce; qos-- {
		if text == "" || text == qos.String() {
			return qos, nil
		}
		names = append(names, qos.String())
	}
	return 0, configfile.Unknown("qos", text, names)
}

func checkBridge(s *bridge.Spec, path configfile.Path) error {
	const maxName = 128 // it is part of the names of queues
	switch {
	case s.Name == "" || len(s.Name) > maxName || !utf8.ValidString(s.Name) || strings.ContainsFunc(s.Name, unicode.IsControl):
		return path.Key("name").Errorf("a bridge needs a name of 1 to %d bytes, without control characters", maxName)
	case s.BatchSize < 1 || s.BatchSize > bridge.MaxBatchSize:
		return path.Key("batch-size").Errorf("must be from 1 to %d", bridge.MaxBatchSize)
	case min(s.BatchInterval, s.TransactionTimeout, s.IdleMaximum, s.Reconnect.Minimum, s.Reconnect.Increase) < 0:
		return path.Errorf("a duration is negative: use zero for the default")
	case s.Reconnect.Maximum < s.Reconnect.Minimum:
		return path.Key("reconnect-delay-maximum").Errorf("is below reconnect-delay-minimum")
	}
	_, err := selector.Compile(s.Selector, selector.Limits{})
	return path.Key("selector").At(err)
}

var bridgeKinds = map[jms.Kind]bridge.Kind{
	jms.Queue: bridge.Queue, jms.ExistingQueue: bridge.ExistingQueue, jms.Topic: bridge.Topic, jms.Exchange: bridge.Exchange,
}

func (t BridgeTarget) end(path configfile.Path, keyOf func(jms.Destination) string) (e bridge.End, err error) {
	switch {
	case t.URL == "":
		e.Address.Vhost = cmp.Or(t.Vhost, core.DefaultVhost)
	case t.Vhost != "":
		return e, path.Key("vhost").Errorf("is only for this broker: put the vhost at the end of the URL")
	default:
		if e.Address, err = bridge.ParseAddress(t.URL); err != nil {
			return e, path.Key("url").At(err)
		}
	}
	d, err := jms.ParseDestination(t.Destination)
	kind, allowed := bridgeKinds[d.Kind]
	if strings.Contains(t.Destination, "://") { // and so not to be quoted
		err = errors.New("is a URL, which goes in the key url")
	} else if t.Destination == "" || err == nil && (!allowed || d.Exchange == core.ControlExchange || len(jms.SplitDestinations(t.Destination)) > 1) {
		err = errors.New("must be one of /queue/NAME, /amq/queue/NAME, /topic/NAME and /exchange/NAME/KEY")
	}
	e.Destination = bridge.Destination{Text: strings.TrimSpace(t.Destination), Kind: kind, Exchange: d.Exchange, Key: keyOf(d)}
	return e, path.Key("destination").At(err)
}
