package openwire

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/openwire/wire"
)

// A client subscribes to two advisory topics to learn of temporary destinations, and
// refuses to send to one that it has not heard of. No other advisory topic exists.
const (
	advisoryPrefix    = "ActiveMQ.Advisory."
	tempQueueAdvisory = advisoryPrefix + "TempQueue"
	tempTopicAdvisory = advisoryPrefix + "TempTopic"
)

func isAdvisory(p place) bool {
	return p.kind == wire.TypeTopic && strings.HasPrefix(p.name, advisoryPrefix)
}

// watchTemporaries serves the client's own advisory consumer, whose acks mean nothing.
func (c *connection) watchTemporaries(id wire.ConsumerID, places []place) error {
	both := len(places) == 2 && slices.Contains(places, place{wire.TypeTopic, tempQueueAdvisory}) && slices.Contains(places, place{wire.TypeTopic, tempTopicAdvisory})
	if a := c.advisories; !both || a != nil && (a.Session != id.Session || a.Value != id.Value) {
		return fault.New(fault.NotFound, "this broker has no advisory topics for applications: use its HTTP API or its metrics")
	}
	id.Connection = bytes.Clone(id.Connection.Cut(maxIDLength))
	c.advisories = &id
	conn, producer := c.conn, wire.ProducerID{Connection: wire.NewText("ID:advisories-" + c.id.String())}
	var sequence atomic.Int64
	c.client.WatchTemporaries(func(t core.Temporary, exists bool) core.Reply {
		topic, subject := place{wire.TypeTopic, tempQueueAdvisory}, place{wire.TypeTempQueue, t.ID}
		if t.Topic {
			topic.name, subject.kind = tempTopicAdvisory, wire.TypeTempTopic
		}
		return conn.Frames(wire.Append(nil, &wire.MessageDispatch{Consumer: id, Destination: topic.onWire(), Message: wire.Message{
			Kind: wire.TypePlainMessage, Producer: producer, Destination: topic.onWire(), JMSType: wire.Text("Advisory"),
			ID:   wire.MessageID{Producer: producer, Sequence: sequence.Add(1)},
			Data: &wire.DestinationInfo{Destination: subject.onWire(), Remove: !exists},
		}}))
	})
	return c.client.Flush() // the notices may be many, so the next command waits until they are read
}
