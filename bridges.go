package cairn

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	amqplink "github.com/cairnmq/cairn/amqp/link"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/internal/configfile"
	"github.com/cairnmq/cairn/protocol/jms"
	stomplink "github.com/cairnmq/cairn/stomp/link"
)

// Bridge moves messages from a queue or topic to another, in this broker or
// others. A zero field has its default; docs/bridges.md describes them.
type Bridge struct {
	Name   string       `toml:"name"`
	Source BridgeSource `toml:"source"`
	Target BridgeTarget `toml:"target"`

	// QoS is "exactly-once", the default, "duplicate-okay" or "at-most-once".
	QoS string `toml:"qos"`
	// QoSDegradationAllowed runs the bridge at the best level that its ends can
	// give, where it would otherwise fail.
	QoSDegradationAllowed bool   `toml:"qos-degradation-allowed"`
	Selector              string `toml:"selector"`
	// NonDurable ends the subscription to a topic source with its connection.
	NonDurable bool `toml:"durable,not"`
	// Synchronous finishes each batch before it fetches the next.
	Synchronous bool `toml:"async,not"`

	BatchSize          int           `toml:"batch-size,positive"`
	BatchInterval      time.Duration `toml:"batch-interval"`
	TransactionTimeout time.Duration `toml:"transaction-timeout,positive"`
	IdleTimeMaximum    time.Duration `toml:"idle-time-maximum,positive"`

	ReconnectDelayMinimum  time.Duration  `toml:"reconnect-delay-minimum,positive"`
	ReconnectDelayIncrease *time.Duration `toml:"reconnect-delay-increase"`
	ReconnectDelayMaximum  time.Duration  `toml:"reconnect-delay-maximum,positive"`

	Stopped         bool   `toml:"started,not"`
	DeploymentOrder *int   `toml:"deployment-order"`
	Notes           string `toml:"notes"`
}

// BridgeSource is where a bridge takes messages from.
type BridgeSource struct {
	// URL is amqp://, amqps://, stomp:// or stomps://. Empty means this broker.
	URL string `toml:"url"`
	// Vhost is for this broker; a URL names its own.
	Vhost string `toml:"vhost"`
	// Destination is spelled as in STOMP, such as /queue/orders or /topic/news.
	Destination string `toml:"destination"`
	// UniqueIDs vouches that each message in a RabbitMQ has its own message-id.
	UniqueIDs bool `toml:"unique-ids"`
	// TextAndBytesOnly vouches that an ActiveMQ holds no Map, Object or Stream
	// message, so that one which arrives without a body is an empty one.
	TextAndBytesOnly bool `toml:"text-and-bytes-only"`
}

// BridgeTarget is where a bridge takes messages to. URL, Vhost and Destination
// are as in BridgeSource.
type BridgeTarget struct {
	URL         string `toml:"url"`
	Vhost       string `toml:"vhost"`
	Destination string `toml:"destination"`
	// KeepKey publishes to an exchange or topic with each message's own routing
	// key, in place of the destination's.
	KeepKey bool `toml:"keep-key"`
}

// openBridges loads the bridges, which do not connect yet.
func openBridges(broker *core.Broker, log *slog.Logger, configured []bridge.Spec) (*bridge.Manager, error) {
	return bridge.Open(bridge.Options{
		Broker: broker, Log: log, Parse: parseBridge,
		Connectors: map[bridge.Protocol]bridge.Connector{bridge.AMQP: amqplink.Connector{}, bridge.STOMP: stomplink.Connector{}},
	}, configured)
}

// parseBridge reads the body of PUT /api/bridges/NAME.
func parseBridge(name string, definition []byte) (bridge.Spec, error) {
	b := Bridge{Name: name}
	if err := configfile.DecodeJSON(definition, &b); err != nil {
		return bridge.Spec{}, err
	}
	if b.Name != name {
		return bridge.Spec{}, configfile.Path("name").Errorf("differs from the name in the route: leave it out")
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
		TextAndBytesOnly: b.Source.TextAndBytesOnly, KeepKey: b.Target.KeepKey,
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
