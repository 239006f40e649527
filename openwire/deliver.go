package openwire

import (
	"math"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol"
)

const (
	// inlineContent is the largest content that is copied into its frame.
	inlineContent = 16 << 10
	// tagSpan is more deliveries than a connection ever has.
	tagSpan = 1 << 48
)

// output is the writer goroutine's side of a connection.
type output struct {
	conn *protocol.Conn
	// A delivery's BrokerSequence is its tag plus this, which is random and never changes.
	// So one from an earlier connection is not taken for one of this.
	firstSequence int64
	dispatch      wire.MessageDispatch
}

// tagOf may be called by the reader too.
func (o *output) tagOf(brokerSequence int64) (tag uint64, ours bool) {
	if brokerSequence <= o.firstSequence || brokerSequence-o.firstSequence >= tagSpan {
		return 0, false
	}
	return uint64(brokerSequence - o.firstSequence), true
}

func (o *output) write(command wire.Command) error {
	return o.conn.Filled(wire.Append(o.conn.Space(), command))
}

// Deliver implements core.Sink.
func (s *source) Deliver(d *core.Delivery) error {
	if o := s.owner.connection.out; s.mayForward(d) {
		stored := d.Message
		if buf, ok := s.forwarder.Append(o.conn.Space(), stored.Props, stored.Body, &wire.BrokerFields{
			BrokerSequence: o.firstSequence + int64(d.Tag), Expiration: stored.Expires, BrokerIn: stored.Timestamp, BrokerOut: d.At,
			Priority: stored.Priority, Persistent: stored.Persistent, FirstInGroup: d.FirstInGroup,
		}); ok {
			return o.conn.Filled(buf)
		}
	}
	return s.encode(d)
}

// mayForward says whether encode would change only the wire.BrokerFields of a message that
// was sent to s.destination.
func (s *source) mayForward(d *core.Delivery) bool {
	stored := d.Message
	if stored.Encoding != message.OpenWire || d.Redelivered || d.Count != 1 || len(stored.Body) > inlineContent || stored.Move() != 0 {
		return false
	}
	added, hidden := stored.EditedHeaders()
	return len(added)+len(hidden) == 0 && (!s.isTopic || stored.RoutingKey == string(s.destination.Name))
}

// encode writes any delivery.
func (s *source) encode(d *core.Delivery) error {
	o, stored := s.owner.connection.out, d.Message
	defer func() { o.dispatch = wire.MessageDispatch{} }() // an idle connection pins no message
	m := &o.dispatch.Message
	if stored.Encoding == message.OpenWire {
		restore(m, stored)
	} else {
		convert(m, stored)
	}
	s.address(m, stored, d.Queue)
	m.ID.BrokerSequence = o.firstSequence + int64(d.Tag)
	m.Expiration, m.Persistent, m.FirstInGroup = stored.Expires, stored.Persistent, d.FirstInGroup
	m.BrokerIn, m.BrokerOut = stored.Timestamp, d.At
	s.count(m, d)
	o.dispatch.Consumer, o.dispatch.Destination, o.dispatch.RedeliveryCounter = s.owner.id, m.Destination, m.RedeliveryCounter

	buf, gap := o.dispatch.AppendAround(o.conn.Space())
	if len(m.Content) <= inlineContent {
		return o.conn.Filled(slices.Insert(buf, gap, m.Content...))
	}
	rest := slices.Clone(buf[gap:])
	if err := o.conn.Filled(buf[:gap]); err != nil {
		return err
	}
	if err := o.conn.WriteBody(m.Content); err != nil {
		return err
	}
	return o.conn.WriteBody(rest)
}

// address gives a message the queue that it comes from, or its topic. A client finds
// repeats by destination, so the copies in two queues must differ in that.
func (s *source) address(m *wire.Message, stored *core.Message, matched string) {
	sent := m.Destination
	switch {
	case matched != "": // by a wildcard
		m.Destination = place{wire.TypeQueue, matched}.onWire()
	case !s.isTopic || stored.Exchange != message.TopicExchange:
		m.Destination = s.destination
	case sent.Kind != wire.TypeTopic || string(sent.Name) != stored.RoutingKey:
		m.Destination = place{wire.TypeTopic, stored.RoutingKey}.onWire()
	}
	if sent.Kind != 0 && (sent.Kind != m.Destination.Kind || !slices.Equal(sent.Name, m.Destination.Name)) {
		m.OriginalDestination = sent
	}
}

// brokerRetries is the property by which a client knows that the broker sees to a
// message's redelivery. Without it, the client gives up unseen on one that has come often.
const brokerRetries = "redeliveryDelay"

// count sets the one field behind JMSRedelivered and JMSXDeliveryCount.
func (s *source) count(m *wire.Message, d *core.Delivery) {
	if m.RedeliveryCounter = int32(min(d.Count-1, math.MaxInt32)); !d.Redelivered && d.Count == 1 {
		return
	}
	m.RedeliveryCounter = max(m.RedeliveryCounter, 1)
	if _, has := m.Properties.Get(brokerRetries); !has && !d.ToBridge && (d.Count == 1 || d.HasDeliveryLimit()) {
		m.Properties = copyOf(m.Properties).Append(wire.Text(brokerRetries), wire.Int64(0))
	}
}

// Drained implements core.DrainSink.
func (s *source) Drained(unused int64) error {
	if unused == 0 {
		return nil
	}
	return s.exhaust()
}

// exhaust ends a pull or a browse, once no source has more.
func (s *source) exhaust() error {
	k := s.owner
	if s.exhausted.Store(true); slices.ContainsFunc(k.sources, func(other *source) bool { return !other.exhausted.Load() }) {
		return nil
	}
	return k.connection.out.write(&wire.MessageDispatch{Consumer: k.id, Destination: s.destination})
}

// End implements core.Sink. The client closes a consumer that has lost its queue, and
// tells its application's ExceptionListener.
func (s *source) End(why core.EndReason) error {
	k := s.owner
	if why == core.BrowseDone || k.browses {
		return s.exhaust()
	}
	c := k.connection
	if err := c.out.write(&wire.ConsumerControl{Destination: s.destination, Consumer: k.id, Close: true}); err != nil {
		return err
	}
	gone := fault.New(fault.NotFound, "the queue of %q has been deleted, which has closed its consumer", s.destination.Name)
	return c.out.write(&wire.ConnectionError{Exception: exceptionOf(gone), ConnectionID: c.id})
}
