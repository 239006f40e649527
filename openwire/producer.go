package openwire

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol/jms"
)

// windowOverhead is what a client counts against its window beside a message's content
// and properties.
const windowOverhead = 1024

// producer is one ProducerInfo.
type producer struct {
	id       wire.ProducerID
	windowed bool
	repeats  *core.Producer // of a failover: client, from its first send

	ids wire.IDFormatter

	// Its last destination, and what that means.
	last wire.Destination
	to   []jms.Destination
}

func (c *connection) newProducer(id *wire.ProducerID) *producer {
	return &producer{id: wire.ProducerID{Connection: c.id, Session: id.Session, Value: id.Value}}
}

// addProducer creates the producer's queue, and refuses it if it may not send there.
func (c *connection) addProducer(info *wire.ProducerInfo) error {
	id := &info.Producer
	if c.producers.get(id.Session, id.Value) != nil {
		return nil
	}
	if limit := c.limits.MaxConsumers; c.producers.count >= limit {
		return fault.New(fault.Limit, "this connection has the limit of %d producers (max-consumers): close some", limit)
	}
	// A temporary destination may be missing for now, while its client reconnects too.
	t, isTemporary := place{info.Destination.Kind, info.Destination.Name.String()}.temporary()
	if isTemporary && !c.replay.mayBeUnderWay() && !strings.Contains(t.ID, ",") && !c.client.HasTemporary(t) {
		return fault.New(fault.NotFound, "there is no temporary destination %.300q: it has been deleted, or has ended with its connection", t.ID)
	}
	p := c.newProducer(id)
	if p.windowed = info.WindowSize > 0; info.Destination.Kind != 0 {
		if err := c.aim(p, info.Destination); err != nil {
			return err
		}
	}
	for i := range p.to {
		if err := c.client.CheckPublish(p.to[i].Exchange, p.to[i].Key); err != nil && fault.KindOf(err) != fault.NotFound {
			return err
		}
		if err := jms.Ensure(c.client, &p.to[i]); err != nil {
			return err
		}
	}
	c.producers.add(id.Session, id.Value, p)
	return nil
}

func (p *producer) close() {
	if p.repeats != nil {
		p.repeats.Close()
	}
}

// aim sets p.to.
func (c *connection) aim(p *producer, d wire.Destination) error {
	if p.to != nil && d.Kind == p.last.Kind && bytes.Equal(d.Name, p.last.Name) {
		return nil
	}
	places, err := placesOf(d)
	if p.to = nil; err != nil {
		return err
	}
	for _, place := range places {
		p.to = append(p.to, c.resolve(place))
	}
	p.last = wire.Destination{Kind: d.Kind, Name: append(p.last.Name[:0], d.Name...)}
	return nil
}

func (c *connection) send(m *wire.Message, frame []byte) (err error) {
	p := c.producers.get(m.Producer.Session, m.Producer.Value)
	if p == nil { // failover: repeats the sends of closed producers too
		p = c.newProducer(&m.Producer)
		defer p.close()
	}
	if m.Transaction.Kind != 0 {
		t, err := c.transactionOf(&m.Transaction)
		if err != nil || t.tx == nil {
			return err
		}
		return c.publish(p, m, frame, t.tx)
	}
	if sender := &m.ID.Producer; !c.faultTolerant || sender.Session != p.id.Session || sender.Value != p.id.Value || !bytes.Equal(sender.Connection, c.id) {
		return c.publish(p, m, frame, nil)
	}
	if p.repeats == nil {
		if p.repeats, err = c.client.NewProducer(fmt.Sprintf("%s:%d:%d", []byte(c.id), p.id.Session, p.id.Value)); err != nil {
			return err
		}
	}
	return p.repeats.Send(m.ID.Sequence, func() error { return c.publish(p, m, frame, nil) })
}

func (c *connection) publish(p *producer, m *wire.Message, frame []byte, tx *core.Tx) error {
	if err := c.aim(p, m.Destination); err != nil {
		return err
	}
	if err := checkMessage(m, c.limits); err != nil {
		return err
	}
	c.publishing = core.Publishing{Encoding: message.OpenWire, Expires: max(m.Expiration, 0), SentAt: m.Timestamp, View: &c.view}
	readView(&c.view, m, p.ids.Append(c.view.MessageID[:0], &m.ID))
	c.publishing.InertHeaders = len(c.view.Headers) == len(bodyLabels[m.Kind].headers)
	c.publishing.Props, c.publishing.Body = m.Split(frame)
	err := jms.Send(c.session, &c.publishing, p.to, tx)
	c.publishing.Props, c.publishing.Body = nil, nil
	c.view.View = props.View{MessageID: c.view.MessageID} // an idle connection pins no message
	return err
}

// checkMessage refuses what could not be given to another protocol later.
func checkMessage(m *wire.Message, limits *core.Limits) error {
	if m.Kind == wire.TypeBlobMessage {
		return fault.New(fault.InvalidMessage, "this broker takes no BlobMessage: send a BytesMessage, or the URL as text")
	}
	if err := m.Properties.Validate(limits.MaxNesting); err != nil {
		return fault.New(fault.InvalidMessage, "invalid message properties: %v", err)
	}
	content, err := m.Uncompressed(limits.MaxBody)
	switch {
	case errors.Is(err, wire.ErrTooLarge):
		return fault.New(fault.Limit, "the message is larger than the limit of %d bytes once it is uncompressed (max-body)", limits.MaxBody)
	case err != nil:
	case m.Kind == wire.TypeTextMessage:
		_, err = wire.TextContent(content)
	case m.Kind == wire.TypeMapMessage:
		err = wire.Map(content).Validate(limits.MaxNesting)
	case m.Kind == wire.TypeStreamMessage:
		err = wire.Stream(content).Validate(limits.MaxNesting)
	}
	if err != nil {
		return fault.New(fault.InvalidMessage, "invalid message body: %v", err)
	}
	return nil
}

// finishSend answers a send of so many bytes, which has failed if err is set.
func (c *connection) finishSend(m *wire.Message, size int64, err error) {
	if m.ResponseRequired && err == nil {
		c.respond(&m.Header, nil)
		return
	}
	p := c.producers.get(m.Producer.Session, m.Producer.Value)
	if err != nil && p != nil && p.repeats != nil {
		p.repeats.Refuse(m.ID.Sequence)
	}
	if p != nil && p.windowed && !m.ResponseRequired {
		c.reply(&wire.ProducerAck{Producer: p.id, Size: int32(size + windowOverhead)})
	}
	if err != nil {
		c.respond(&m.Header, c.failInTransaction(&m.Header, &m.Transaction, err))
	}
}
