package stomp

import (
	"math"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

const defaultPrefetch = 1000

// subscription is one SUBSCRIBE.
type subscription struct {
	id          string
	destination jms.Destination
	queue       string
	durable     bool // it is a durable subscription to a topic or an exchange
	autoAck     bool
	sink        *sink
	consumer    *core.Consumer // nil for a listener on a temporary topic
}

// subscriptionID names the subscription that f is about. STOMP 1.0 may leave
// that to the destination.
func (c *connection) subscriptionID(f *wire.Frame) (id string, given bool, err error) {
	if id, ok := f.Get("id"); ok {
		return string(id), true, checkID("id", id)
	}
	if destination, ok := f.Get("destination"); ok && c.version == wire.V10 {
		return string(destination), false, checkID("destination", destination)
	}
	return "", false, missingHeader(f, "id")
}

func (c *connection) subscribe(f *wire.Frame) error {
	s, err := c.newSubscription(f)
	if err != nil {
		return err
	}
	spec, err := c.consumerSpec(f, s)
	if err != nil {
		return err
	}
	switch s.destination.Kind {
	case jms.Topic, jms.Exchange:
		err = c.subscribeToTopic(f, s, spec)
	case jms.TempQueue, jms.TempTopic:
		err = c.subscribeToTemporary(s, spec)
	default:
		err = c.subscribeToQueue(f, s, spec)
	}
	if err != nil {
		return err
	}
	if c.subscriptions == nil {
		c.subscriptions = map[string]*subscription{}
	}
	c.subscriptions[s.id] = s
	return nil
}

func (c *connection) newSubscription(f *wire.Frame) (*subscription, error) {
	text, ok := f.Get("destination")
	if !ok {
		return nil, missingHeader(f, "destination")
	}
	id, idGiven, err := c.subscriptionID(f)
	if err != nil {
		return nil, err
	}
	if c.subscriptions[id] != nil {
		return nil, refuse(codePrecondition, "the subscription id %q is in use on this connection: choose another, or UNSUBSCRIBE first", id)
	}
	if limit := c.broker.Limits().MaxConsumers; len(c.subscriptions) >= limit {
		return nil, refuse(codePrecondition, "this connection has the limit of %d subscriptions (max-consumers): UNSUBSCRIBE from some", limit)
	}
	if len(jms.SplitDestinations(string(text))) > 1 {
		return nil, refuse(codePrecondition, "only SEND takes a list of destinations: SUBSCRIBE to each by itself")
	}
	d, err := c.parseDestination(string(text), wire.Subscribe)
	if err != nil {
		return nil, err
	}
	if err := checkSubscribeHeaders(f, d); err != nil {
		return nil, err
	}
	s := &subscription{id: id, destination: d, sink: c.newSink(id, idGiven)}
	s.sink.receiver.Destination = ownSpelling(d, string(text))
	return s, nil
}

// ownSpelling gives the destination that a subscriber to a queue expects to see
// on its messages, or nil for the broker's spelling.
func ownSpelling(d jms.Destination, text string) []byte {
	if text = strings.TrimSpace(text); d.Kind.Temporary() || strings.HasPrefix(text, "/queue/") {
		return []byte(text)
	}
	return nil
}

func (c *connection) consumerSpec(f *wire.Frame, s *subscription) (core.ConsumerSpec, error) {
	o := options{frame: f}
	spec := core.ConsumerSpec{
		Name:           s.id,
		Ack:            ackMode(&o),
		Prefetch:       o.number(defaultPrefetch, 0, "prefetch-count", "activemq.prefetchSize"),
		Priority:       o.number(0, math.MinInt32, "x-priority", "activemq.priority"),
		Sole:           o.flag(false, "activemq.exclusive"),
		Browse:         o.flag(false, "browser", "activemq.browser"),
		Selector:       o.text("selector", "x-selector", "x-filter-jms-selector", "activemq.selector"),
		Bridge:         o.text(core.BridgeHeader),
		Stream:         o.streamOptions(),
		TxAckFreesSlot: true,
		Sink:           s.sink,
	}
	if mode := o.text("x-ack-mode"); mode != "" {
		// Either mode has the client acknowledge, so an absent ack is not auto.
		if o.text("ack") == "" {
			spec.Ack = core.AckIndividual
		}
		o.fail(spec.SetAckMode(mode))
	}
	if c.activeMQ {
		spec.FallbackErrorQueue = activeMQDeadLetters
	}
	s.autoAck = spec.Ack == core.AckAuto
	s.sink.ackHeader = !s.autoAck && c.version >= wire.V12
	s.sink.receiver.Browser = spec.Browse
	return spec, o.err
}

func ackMode(o *options) core.AckMode {
	mode := o.text("ack")
	switch mode {
	case "", "auto":
	case "client":
		return core.AckCumulative
	case "client-individual":
		return core.AckIndividual
	case "dups-ok":
		return core.AckDupsOK
	default:
		o.fail(refuse(codePrecondition, `invalid header "ack": %.80q is not one of auto, client, client-individual and dups-ok`, mode))
	}
	return core.AckAuto
}

func (c *connection) subscribeToQueue(f *wire.Frame, s *subscription, spec core.ConsumerSpec) error {
	if (&options{frame: f}).text(subscriptionNameHeaders...) != "" {
		return refuse(codePrecondition, "a queue keeps its messages without a durable subscription: drop the subscription's name, or subscribe to a /topic/")
	}
	spec.Wildcard = jms.IsWildcard(c.client, s.destination, c.activeMQ && spec.Bridge == "")
	if s.destination.Kind == jms.Queue && !spec.Wildcard {
		if err := c.ensureQueue(f, s.destination.Key); err != nil {
			return err
		}
	}
	return c.consume(s, s.destination.Key, spec)
}

// consume attaches s to a queue. Nothing is delivered until its consumer starts.
func (c *connection) consume(s *subscription, queue string, spec core.ConsumerSpec) (err error) {
	s.queue, s.sink.receiver.Queue, spec.Queue = queue, queue, queue
	s.consumer, err = c.session.Subscribe(spec)
	c.starting = s.consumer
	return err
}

func (c *connection) unsubscribe(f *wire.Frame) error {
	id, idGiven, idErr := c.subscriptionID(f)
	s := c.subscriptions[id]
	if idErr != nil {
		s = nil
	}
	durable, err := c.durableNamedBy(f, s)
	switch {
	case err != nil:
		return err
	case durable != "":
		return c.deleteDurable(durable)
	case idErr != nil:
		return idErr
	case s != nil:
		c.endSubscription(s)
		return nil
	case !idGiven:
		return c.endSubscriptionsTo(id)
	}
	return errNoSubscription(id)
}

// endSubscriptionsTo ends the subscriptions to a destination, as STOMP 1.0 allows
// even where they have ids.
func (c *connection) endSubscriptionsTo(text string) error {
	d, err := jms.ParseDestination(text)
	if err != nil {
		return err
	}
	before := len(c.subscriptions)
	c.endSubscriptions(func(s *subscription) bool { return s.destination == d })
	if len(c.subscriptions) == before {
		return errNoSubscription(text)
	}
	return nil
}

func (c *connection) endSubscriptions(chosen func(*subscription) bool) {
	for _, s := range c.subscriptions {
		if chosen(s) {
			c.endSubscription(s)
		}
	}
}

// endSubscription ends s and requeues what it has not acknowledged.
func (c *connection) endSubscription(s *subscription) {
	delete(c.subscriptions, s.id)
	c.targets.expire() // its queue may go with it
	if s.consumer != nil {
		s.consumer.Leave()
	}
	if s.destination.Kind.Temporary() {
		c.temporaries[s.destination.Key].leave(s)
	}
}

func errNoSubscription(id string) error {
	return refuse(codeNotFound, "this connection has no subscription %q: give the id of its SUBSCRIBE", id)
}
