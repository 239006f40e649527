package openwire

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol/jms"
)

// consumer is one ConsumerInfo. It has a source for each queue that it names, and one
// for all its topics. The methods that a client's command calls do nothing on nil,
// since failover: repeats commands for consumers that it has closed.
type consumer struct {
	connection *connection
	id         wire.ConsumerID
	browses    bool
	sources    []*source

	prefetch     int
	receivedUpTo uint64 // the last tag that the application is known to have
	hasPulled    bool
	pullTimeout  int64  // of the last pull, in milliseconds: 0 is for ever, and less is no wait
	stopTimeout  func() // nil unless a pull has had a timer

	carried        map[uint64]bool // see carried.go; it may have tags that are settled
	pruneCarriedAt int
	suppressed     *suppressed   // see suppressed.go; nil if there are none
	lastAcked      ackedRange    // see holdsAll
	lastRange      [1]core.Range // spares an allocation for each ack
}

// source is a consumer's part in one of core's queues, and the sink of that.
type source struct {
	owner       *consumer
	core        *core.Consumer
	destination wire.Destination // the first, of several topics
	isTopic     bool
	forwarder   wire.Forwarder
	// exhausted says that it had nothing for the last pull, or that its browse has ended.
	exhausted atomic.Bool
}

func (c *connection) subscribe(info *wire.ConsumerInfo) error {
	id := info.Consumer
	if c.consumers.get(id.Session, id.Value) != nil {
		return nil // failover: repeats what it had no answer to
	}
	places, err := placesOf(info.Destination)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(places, isAdvisory) {
		return c.watchTemporaries(id, places)
	}
	if err := c.checkConsumer(info, places); err != nil {
		return err
	}
	id.Connection = bytes.Clone(id.Connection.Cut(maxIDLength))
	k := &consumer{connection: c, id: id, browses: info.Browser, prefetch: max(int(info.Prefetch), 0)}
	var topics []place
	for _, p := range places {
		switch {
		case err != nil:
		case p.kind == wire.TypeTopic:
			topics = append(topics, p)
		case p.kind == wire.TypeTempTopic:
			err = c.addTopics(k, info, []place{p})
		default:
			err = c.addQueue(k, info, p)
		}
	}
	if err == nil && len(topics) > 0 {
		err = c.addTopics(k, info, topics)
	}
	if err != nil {
		k.leave()
		return err
	}
	c.consumers.add(id.Session, id.Value, k)
	c.starting = k
	return nil
}

// checkConsumer refuses what ActiveMQ would act on, and Cairn has nothing for.
func (c *connection) checkConsumer(info *wire.ConsumerInfo, places []place) error {
	hasTopic, durable := slices.ContainsFunc(places, place.isTopic), info.SubscriptionName != nil
	switch {
	case info.Network:
		return errNetwork
	case hasTopic && info.Retroactive:
		return fault.New(fault.NotImplemented, "a topic keeps no past messages for a retroactive consumer: use a durable subscription")
	case hasTopic && info.Browser:
		return fault.New(fault.InvalidName, "a topic keeps no messages to browse")
	case durable && slices.ContainsFunc(places, func(p place) bool { return p.kind != wire.TypeTopic }):
		return fault.New(fault.InvalidName, "only a topic that is not temporary can have a durable subscription")
	case durable && c.client.ClientID() == "":
		return fault.New(fault.WrongState, "a durable subscription needs a client id")
	case len(info.SubscriptionName) > maxIDLength:
		return fault.New(fault.Invalid, "a subscription's name has at most %d bytes", maxIDLength)
	}
	return nil
}

func (c *connection) addQueue(k *consumer, info *wire.ConsumerInfo, p place) error {
	d := c.resolve(p)
	if d.Exchange != "" {
		return fault.New(fault.InvalidName, "%.300q is an exchange, which keeps no messages: consume a queue that is bound to it", p.name)
	}
	wildcard := jms.IsWildcard(c.client, d, true)
	if !wildcard {
		if err := jms.Ensure(c.client, &d); err != nil {
			return err
		}
	}
	selector := info.Selector.String()
	if info.NoLocal {
		selector = withoutOwn(selector, c.id.String())
	}
	return c.addSource(k, info, p, core.ConsumerSpec{Queue: d.Key, Wildcard: wildcard, Selector: selector, Sole: info.Exclusive})
}

var likeEscaper = strings.NewReplacer("'", "''", "!", "!!", "%", "!%", "_", "!_")

// withoutOwn narrows a selector to the messages of other connections, which on a queue
// stay for other consumers. A message's id begins with its connection's.
func withoutOwn(selector, connectionID string) string {
	others := fmt.Sprintf("JMSMessageID NOT LIKE '%s:%%' ESCAPE '!'", likeEscaper.Replace(connectionID))
	if strings.TrimSpace(selector) == "" {
		return others
	}
	return fmt.Sprintf("(%s) AND %s", selector, others)
}

// addTopics subscribes to topics of one exchange.
func (c *connection) addTopics(k *consumer, info *wire.ConsumerInfo, topics []place) error {
	first := topics[0].literal()
	wanted := core.SubscriptionSpec{Exchange: first.Exchange, Key: first.BindingKey(), Selector: info.Selector.String(), NoLocal: info.NoLocal}
	for _, p := range topics[1:] {
		wanted.MoreKeys = append(wanted.MoreKeys, p.literal().BindingKey())
	}
	durable := info.SubscriptionName != nil
	if durable {
		name := core.NamedSubscription(c.client.ClientID(), info.SubscriptionName.String())
		if status, err := c.client.InspectQueue(name); err == nil && status.Consumers > 0 {
			return errSubscriptionInUse(info.SubscriptionName.String())
		}
		wanted.Queue, wanted.OnChange = core.QueueSpec{Name: name, Durable: true}, core.StartAfresh
		wanted.Name = core.SubscriptionName{ClientID: c.client.ClientID(), Name: info.SubscriptionName.String()}
	} else if info.MaxPending > 0 {
		wanted.Queue.Args = props.Table(nil).Append("x-max-length", props.Int32(info.MaxPending)).Append("x-overflow", props.String("drop-head"))
	}
	queue, err := c.client.EnsureSubscription(wanted)
	if err != nil {
		return err
	}
	if err = c.addSource(k, info, topics[0], core.ConsumerSpec{Queue: queue, Exclusive: durable}); err != nil && !durable {
		_ = c.client.DeleteSubscription(queue, true) // or else it ends with the connection
	}
	return err
}

func errSubscriptionInUse(name string) error {
	return fault.New(fault.InUse, "the durable subscription %q has a consumer: close that first", name)
}

func (c *connection) addSource(k *consumer, info *wire.ConsumerInfo, p place, spec core.ConsumerSpec) (err error) {
	s := &source{owner: k, destination: p.onWire(), isTopic: p.isTopic()}
	s.forwarder = wire.NewForwarder(k.id, s.destination)
	spec.Name = fmt.Sprintf("%s:%d:%d", k.id.Connection, k.id.Session, k.id.Value)
	spec.Prefetch, spec.GrantsCredit, spec.Priority = k.prefetch, true, int(int8(info.Priority))
	spec.Browse, spec.BrowseUnsettled = info.Browser, true
	spec.RetriesItself, spec.TxAckFreesSlot, spec.FallbackErrorQueue = true, true, deadLetterQueue
	spec.Encoding, spec.Sink, spec.Bridge = message.OpenWire, s, c.bridgeName()
	if s.core, err = c.session.Subscribe(spec); err == nil {
		k.sources = append(k.sources, s)
	}
	return err
}

func (c *connection) unsubscribe(name string) error {
	switch err := c.client.DeleteSubscription(core.NamedSubscription(c.client.ClientID(), name), true); fault.KindOf(err) {
	case fault.NotFound:
		return fault.New(fault.NotFound, "the client id %q has no durable subscription %.300q", c.client.ClientID(), name)
	case fault.InUse:
		return fault.New(fault.InUse, "the durable subscription %.300q cannot be deleted: %v", name, err)
	default:
		return err
	}
}

func (k *consumer) start() {
	k.setCredit()
	for _, s := range k.sources {
		s.core.Start()
	}
}

// setCredit leaves the flow to the prefetch, or if that is 0, to pulls.
func (k *consumer) setCredit() {
	var credit int64
	if k.prefetch > 0 {
		credit = math.MaxInt64
	}
	for _, s := range k.sources {
		s.core.SetCredit(credit)
	}
}

func (k *consumer) setPrefetch(n int) {
	if n = max(n, 0); k == nil || n == k.prefetch {
		return
	}
	k.endPull()
	k.prefetch = n
	for _, s := range k.sources {
		s.core.SetPrefetch(n)
	}
	k.setCredit()
}

// pull asks for one message. If none comes in time, a drain has the client told so.
func (k *consumer) pull(timeout int64) {
	if k == nil || k.prefetch > 0 {
		return
	}
	k.endPull()
	k.hasPulled, k.pullTimeout = true, timeout
	for _, s := range k.sources {
		if !k.browses {
			s.exhausted.Store(false)
		}
		s.core.SetCredit(1)
	}
	switch {
	case k.browses: // the answer is its next message, or its end
	case timeout < 0:
		k.drain()
	case timeout > 0 && timeout < math.MaxInt64/int64(time.Millisecond):
		k.stopTimeout = k.connection.driver.PostAfter(time.Duration(timeout)*time.Millisecond, k.drain)
	}
}

func (k *consumer) endPull() {
	if k.stopTimeout != nil {
		k.stopTimeout()
	}
}

func (k *consumer) drain() {
	for _, s := range k.sources {
		s.core.Drain()
	}
}

// prepareToLeave takes the client's word for what its application has seen.
func (k *consumer) prepareToLeave(lastDelivered int64) {
	k.endPull()
	k.giveUpUnlessTransacted()
	k.takeSuppressed() // any others go back to their queue
	tag, ours := k.connection.out.tagOf(lastDelivered)
	for _, s := range k.sources {
		if ours || lastDelivered == wire.NoneDelivered {
			s.core.SeenUpTo(tag)
		}
	}
}

func (k *consumer) leave() {
	for _, s := range k.sources {
		s.core.Leave()
	}
}
