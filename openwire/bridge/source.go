package bridge

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/openwire"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol/jms"
)

type source struct {
	*connection
	sub         *corebridge.Subscription
	limits      core.Limits
	destination wire.Destination

	unackedMu sync.Mutex
	unacked   []receipt // oldest first
}

// receipt is what an ack says of a delivery.
type receipt struct {
	id          wire.MessageID
	destination wire.Destination
}

// Source implements corebridge.Connector.
func (k Connector) Source(ctx corebridge.ConnContext, sub *corebridge.Subscription) (_ corebridge.Source, err error) {
	s := &source{sub: sub, limits: k.Limits}
	if s.destination, err = sourceDestination(sub.Destination); err != nil {
		return nil, err
	}
	if s.connection, err = connect(ctx, sub.Address, sub.Bridge, s.receive); err != nil {
		return nil, err
	}
	if sub.Destination.IsQueue() {
		return s, nil
	}
	return s, s.subscribe() // OpenWire makes a subscription in no other way
}

// Unsubscribe implements corebridge.Connector.
func (Connector) Unsubscribe(ctx corebridge.ConnContext, sub *corebridge.Subscription) error {
	c, err := connect(ctx, sub.Address, sub.Bridge, ignore)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.call(&wire.RemoveSubscriptionInfo{ConnectionID: c.id, Name: wire.NewText(sub.NameOfBinding()), ClientID: wire.NewText(sub.Bridge)})
	return err
}

func (s *source) Traits() corebridge.Traits {
	return corebridge.Traits{CairnID: s.cairn(), Best: corebridge.ExactlyOnce}
}

func (s *source) Start() error {
	if s.sub.Destination.IsQueue() {
		return s.subscribe()
	}
	return nil
}

func (s *source) consumer() wire.ConsumerID {
	return wire.ConsumerID{Connection: s.id, Session: session, Value: 1}
}

func (s *source) subscribe() error {
	info := &wire.ConsumerInfo{Consumer: s.consumer(), Destination: s.destination, Prefetch: int32(s.sub.Window), DispatchAsync: true}
	if s.sub.Selector != "" {
		if info.Selector = wire.NewText(s.sub.Selector); len(info.Selector) > wire.MaxText {
			return corebridge.Unsupported("over OpenWire, a selector has at most %d bytes", wire.MaxText)
		}
	}
	if s.sub.Name != "" {
		info.ClientID, info.SubscriptionName = wire.NewText(s.sub.Bridge), wire.NewText(s.sub.NameOfBinding())
	}
	_, err := s.call(info)
	return err
}

func (s *source) receive(command wire.Command) {
	d, ok := command.(*wire.MessageDispatch)
	if !ok || d.Message.Kind == 0 {
		return
	}
	m := corebridge.Message{Identity: s.identity(&d.Message)}
	if m.Message, m.Unreadable = s.convert(&d.Message); m.Unreadable != nil {
		m.Message, m.Unreadable = &core.Message{}, fmt.Errorf("%.200s: %w", d.Message.ID.AppendJMS(nil), m.Unreadable)
	}
	// These are copies, so that the frame can go once its message is committed.
	r := receipt{d.Message.ID, wire.Destination{Kind: d.Destination.Kind, Name: bytes.Clone(d.Destination.Name)}}
	r.id.Text, r.id.Producer.Connection = bytes.Clone(r.id.Text), bytes.Clone(r.id.Producer.Connection)
	s.unackedMu.Lock()
	s.unacked = append(s.unacked, r)
	s.unackedMu.Unlock()
	s.sub.Inbox.Put(m)
}

// identity has more than the message's id, which its copies share. One that comes back from
// a dead-letter queue has arrived at another time, and one send may reach several topics.
// Targets hold identities across an upgrade, so their form must not change.
func (s *source) identity(m *wire.Message) string {
	producer := &m.ID.Producer
	id := fmt.Sprintf("%s:%d:%d:%d@%d", []byte(producer.Connection), producer.Session, producer.Value, m.ID.Sequence, m.BrokerIn)
	if m.ID.Text != nil {
		id += "=" + string(m.ID.Text)
	}
	if !s.sub.Destination.IsQueue() {
		id += "/" + string(m.Destination.Name)
	}
	return id
}

func (s *source) convert(delivered *wire.Message) (*core.Message, error) {
	m, err := openwire.Received(delivered, &s.limits)
	if err != nil {
		return nil, err
	}
	if m.Timestamp, m.RoutingKey = time.Now().UnixMilli(), s.sub.Destination.Key; !s.sub.Destination.IsQueue() {
		m.Exchange, m.RoutingKey = jms.TopicExchange, delivered.Destination.Name.String()
	}
	if s.sub.Migration {
		m = withDeath(m, delivered)
	}
	if !s.sub.AsStored {
		m = m.AsBlock()
	}
	return m, nil
}

// Ack uses a transaction, because ActiveMQ syncs acks only in one.
func (s *source) Ack(messages []corebridge.Message) (notDurable int, err error) {
	tx := s.newTransaction()
	commands := []wire.Command{s.step(wire.Begin, tx)}
	if n := len(messages); n > 0 {
		first, last := s.takeUnacked(n)
		commands = append(commands, &wire.MessageAck{
			Destination: last.destination, Transaction: tx, Consumer: s.consumer(), Kind: wire.AckConsumed, First: first.id, Last: last.id, Count: int32(n),
		})
	}
	_, err = s.call(append(commands, s.step(wire.CommitOnePhase, tx))...)
	return 0, err
}

func (s *source) takeUnacked(n int) (first, last receipt) {
	s.unackedMu.Lock()
	defer s.unackedMu.Unlock()
	first, last, s.unacked = s.unacked[0], s.unacked[n-1], s.unacked[n:]
	return first, last
}
