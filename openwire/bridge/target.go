package bridge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/openwire"
	"github.com/cairnmq/cairn/openwire/wire"
)

// originalMessageID is the property for the first JMSMessageID of a message that gets a new one.
const originalMessageID = "x-original-message-id"

type target struct {
	*connection
	route       *corebridge.Route
	destination wire.Destination // null if the bridge keeps keys
	sent        int64
	commits     chan *answer
}

// Target implements corebridge.Connector.
func (Connector) Target(ctx corebridge.ConnContext, route *corebridge.Route) (_ corebridge.Target, err error) {
	t := &target{route: route, commits: make(chan *answer, corebridge.MaxOverlap)}
	if !route.KeepKey || route.Destination.Kind != corebridge.Topic {
		if t.destination, err = targetDestination(route.Destination); err != nil {
			return nil, err
		}
	}
	if t.connection, err = connect(ctx, route.Address, route.ClientID, ignore); err != nil {
		return nil, err
	}
	_, err = t.call(&wire.ProducerInfo{Producer: t.producer(), Destination: t.destination})
	return t, err
}

func (t *target) producer() wire.ProducerID {
	return wire.ProducerID{Connection: t.id, Session: session, Value: 1}
}

// Traits has no CairnID: OpenWire has no bridge verbs, so a Cairn is a target like ActiveMQ.
func (t *target) Traits() corebridge.Traits {
	traits := corebridge.Traits{Best: corebridge.ExactlyOnce, TakesTextCC: true}
	if t.cairn() == "" && !t.route.NewMessageIDs {
		traits.Warning = "ActiveMQ ignores a STOMP client's ack of a message that keeps its JMS sender's id: if the target has STOMP consumers, set target.new-message-ids"
	}
	return traits
}

func (t *target) Check(stored *core.Message) error {
	if t.route.KeepKey {
		if err := CheckName(stored.RoutingKey); err != nil {
			return fmt.Errorf("its routing key is no topic: %w", err)
		}
	}
	// Only a large message is measured. No conversion makes one a hundred times as large.
	if t.frameLimit == 0 || stored.Size() < t.frameLimit/100 {
		return nil
	}
	const transactionID = 256
	if size := int64(len(wire.Append(nil, t.outgoing(stored))) + transactionID); size > t.frameLimit {
		return fmt.Errorf("it has about %d bytes, and the broker's wireFormat.maxFrameSize is %d", size, t.frameLimit)
	}
	return nil
}

// outgoing numbers a message as this producer's. ActiveMQ takes a producer and number that
// it has seen for a repeat, as they would be in a message that once came from it. So a JMS
// sender's id travels as the text of the id, which is what consumers see.
func (t *target) outgoing(stored *core.Message) *wire.Message {
	m := openwire.ToSend(stored)
	t.sent++
	id := wire.MessageID{Producer: t.producer(), Sequence: t.sent}
	if stored.Encoding == message.OpenWire && !m.ID.IsNull() {
		if old := m.ID.AppendJMS(nil); !t.route.NewMessageIDs {
			id.Text = wire.FromUTF8(old)
		} else if _, has := m.Properties.Get(originalMessageID); !has {
			m.Properties = slices.Clone(m.Properties).Append(wire.Text(originalMessageID), wire.String(old))
		}
	}
	if m.ID, m.Producer, m.Destination = id, id.Producer, t.destination; t.route.KeepKey {
		m.Destination = named(t.route.Destination, stored.RoutingKey)
	}
	return &m
}

// fill begins a transaction, and waits until the broker has taken each message in it.
// ActiveMQ would commit the others if it refused one, or while one waits for room.
func (t *target) fill(tx wire.TransactionID, batch []core.Message) error {
	a := newAnswer(1 + len(batch))
	t.add(t.step(wire.Begin, tx), a)
	for i := range batch {
		m := t.outgoing(&batch[i])
		m.Transaction = tx
		t.add(m, a)
	}
	if err := t.flush(); err != nil {
		return err
	}
	_, err := t.await(a)
	return asRefusal(err)
}

func asRefusal(err error) error {
	if e, ok := errors.AsType[*exception](err); ok {
		return &corebridge.Refusal{Reason: e.Error()}
	}
	return err
}

func (t *target) Send(batch []core.Message, _ []string) error {
	tx := t.newTransaction()
	if err := t.fill(tx, batch); err != nil {
		return err
	}
	a, err := t.write(t.step(wire.CommitOnePhase, tx))
	if err == nil {
		t.commits <- a
	}
	return err
}

func (t *target) Await() error {
	_, err := t.await(<-t.commits)
	return asRefusal(err)
}
