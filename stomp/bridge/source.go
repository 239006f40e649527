package bridge

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

const subscriptionID = "bridge"

type source struct {
	*connection
	sub     *corebridge.Subscription
	inbound jms.Inbound // the reader's
}

// Source implements corebridge.Connector.
func (Connector) Source(ctx corebridge.ConnContext, sub *corebridge.Subscription) (corebridge.Source, error) {
	c, err := connect(ctx, sub.Address, sub.Bridge)
	if err != nil {
		return nil, err
	}
	if err := c.checkSupported(sub.Destination); err != nil {
		return nil, err
	}
	if corebridge.HasStreams(c.product, c.release) && sub.Destination.IsQueue() {
		if err := refuseStream(ctx, sub); err != nil {
			return nil, err
		}
	}
	if sub.Selector != "" && c.cairnID == "" && c.product != activeMQ {
		return nil, corebridge.NoSelectors(c.product)
	}
	s := &source{connection: c, sub: sub, inbound: jms.Inbound{ActiveMQ: c.product == activeMQ}}
	if sub.Name != "" && s.durableHeaders() == nil {
		return nil, corebridge.NoDurableSubscriptions(c.product)
	}
	go c.read(s.receive, plainError)
	if sub.Destination.IsQueue() {
		return s, nil
	}
	return s, s.subscribe() // STOMP makes a subscription in no other way
}

var errNotAStream = errors.New("the queue is not a stream")

// refuseStream subscribes to a RabbitMQ queue at a stream offset, which any other
// queue refuses before it delivers anything. A refusal ends the connection, so
// this takes one of its own.
func refuseStream(parent corebridge.ConnContext, sub *corebridge.Subscription) error {
	ctx := corebridge.NewConnContext(parent)
	c, err := connect(ctx, sub.Address, "")
	if err != nil {
		ctx.Cancel(err)
		return err
	}
	defer c.Close()
	go c.read(ignore, func(f *wire.Frame) error {
		if f.Text("message") == "precondition_failed" || f.Text("message") == "not_found" && sub.Destination.Kind == corebridge.Queue {
			return errNotAStream
		}
		return plainError(f)
	})
	switch err := c.call(wire.Subscribe, "id", subscriptionID, "destination", "/amq/queue/"+strings.ReplaceAll(sub.Destination.Key, "/", "%2F"),
		"ack", "client", "prefetch-count", "1", "x-stream-offset", "next"); {
	case err == nil:
		return corebridge.NoStreams(sub.Destination.Key)
	case errors.Is(err, errNotAStream):
		return nil
	default:
		return err
	}
}

// Unsubscribe implements corebridge.Connector.
func (Connector) Unsubscribe(ctx corebridge.ConnContext, sub *corebridge.Subscription) error {
	c, err := connect(ctx, sub.Address, sub.Bridge)
	if err != nil {
		return err
	}
	defer c.Close()
	go c.read(ignore, plainError)
	s := &source{connection: c, sub: sub}
	if c.product == rabbitMQ { // which deletes only what is subscribed to
		if err := s.subscribe(); err != nil {
			return err
		}
	}
	return c.call(wire.Unsubscribe, append(s.durableHeaders(), "id", subscriptionID)...)
}

// durableHeaders gives nil for a broker whose dialect is unknown.
func (s *source) durableHeaders() []string {
	switch {
	case s.product == activeMQ:
		return []string{"activemq.subscriptionName", s.sub.NameOfBinding()}
	case s.product == rabbitMQ || s.cairnID != "":
		return []string{"durable", "true", "auto-delete", "false", "x-queue-name", s.sub.QueueName()}
	}
	return nil
}

func (s *source) Traits() corebridge.Traits {
	switch {
	case s.cairnID != "":
		return corebridge.Traits{CairnID: s.cairnID, Best: corebridge.ExactlyOnce}
	case s.product == activeMQ:
		return corebridge.Traits{Best: corebridge.ExactlyOnce, Warning: "over STOMP, the source ActiveMQ gives every property as text, and leaves out JMSXGroupID and JMSXGroupSeq: use a tcp:// URL"}
	case s.product == rabbitMQ:
		return corebridge.Traits{
			Best:    corebridge.DuplicateOkay,
			Why:     "over STOMP, the source RabbitMQ does not say when an ack is durable: use an amqp:// URL, a quorum queue and source.unique-ids",
			Warning: "over STOMP, the source RabbitMQ leaves out float, boolean, array and table headers, x-death among them, and gives the others as text: use an amqp:// URL",
		}
	}
	return corebridge.Traits{Best: corebridge.DuplicateOkay, Why: fmt.Sprintf("the source is %s, which is not known to keep a message's identity and make its acks durable", s.product)}
}

func (s *source) Start() error {
	if s.sub.Destination.IsQueue() {
		return s.subscribe()
	}
	return nil
}

func (s *source) subscribe() error {
	window := strconv.Itoa(s.sub.Window)
	headers := []string{
		"id", subscriptionID, "destination", s.sub.Destination.Text, "ack", s.ackMode(),
		"prefetch-count", window, "activemq.prefetchSize", window,
	}
	if s.cairnID != "" {
		headers = append(headers, core.BridgeHeader, s.sub.Bridge)
	}
	if s.sub.Selector != "" {
		headers = append(headers, "selector", s.sub.Selector)
	}
	if s.sub.Name != "" {
		headers = slices.Concat(headers, s.durableHeaders())
	}
	return s.call(wire.Subscribe, headers...)
}

// ackMode is cumulative at a Cairn, where one ACK is known to cover all earlier
// deliveries, and in STOMP 1.0, which has no other mode.
func (s *source) ackMode() string {
	if s.cairnID != "" || s.version == wire.V10 {
		return "client"
	}
	return "client-individual"
}

func (s *source) receive(f *wire.Frame) error {
	m := corebridge.Message{Identity: f.Text("message-id"), Receipt: f.Text("message-id")}
	if s.version >= wire.V12 {
		m.Receipt = f.Text("ack")
	}
	if m.Message, m.Unreadable = s.convert(f); m.Unreadable != nil {
		m.Message, m.Unreadable = &core.Message{}, fmt.Errorf("%.200s: %w", m.Identity, m.Unreadable)
	}
	s.sub.Inbox.Put(m)
	return nil
}

// Ack uses a transaction, because ActiveMQ syncs a topic's acks only in one.
func (s *source) Ack(messages []corebridge.Message) (notDurable int, err error) {
	if s.cairnID != "" && len(messages) > 1 {
		messages = messages[len(messages)-1:]
	}
	tx := s.beginTransaction()
	for i := range messages {
		if s.version >= wire.V12 {
			s.begin(wire.Ack, "id", messages[i].Receipt, "transaction", tx)
		} else {
			s.begin(wire.Ack, "message-id", messages[i].Receipt, "subscription", subscriptionID, "transaction", tx)
		}
		s.end(nil)
	}
	return 0, s.call(wire.Commit, "transaction", tx)
}
