package openwire

import (
	"errors"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/openwire/wire"
)

// A transaction that has received messages can outlast its connection. The client waits
// until they come again, reports each, and keeps those from the application. They are
// carried over. Other messages may have come before or between them, so the range of an ack
// then says little. The ack is for all that were carried over, and for the others up to its
// last. If its count says otherwise, the broker cannot know which it means.

var (
	errUnclearAck = fault.New(fault.RolledBack, "after the reconnection it is not clear which messages it acknowledges, and they are delivered again")
	// errOutOfStep ends the connection, since a retry would name the same messages. The
	// client then drops what it has buffered, and gets it again in the broker's order.
	errOutOfStep = errors.New("the client has its messages in another order than the broker, and has to connect again")
)

// noteCarried looks at an AckDelivered, of which only such a report has no first message.
func (k *consumer) noteCarried(a *wire.MessageAck) {
	tag, ours := k.connection.out.tagOf(a.Last.BrokerSequence)
	if ours && k.connection.replay.reconnected && a.First.IsNull() && a.Count == 1 && k.holds(tag) {
		k.carry(tag)
	}
}

func (k *consumer) carry(tag uint64) {
	if k.carried == nil {
		k.carried = map[uint64]bool{}
	}
	if k.carried[tag] = true; len(k.carried) > k.pruneCarriedAt {
		k.pruneCarried()
	}
}

func (k *consumer) holds(tag uint64) bool {
	return k.connection.session.CountUnsettled(core.Between(tag, tag)) > 0
}

func (k *consumer) pruneCarried() {
	maps.DeleteFunc(k.carried, func(tag uint64, _ bool) bool { return !k.holds(tag) })
	k.pruneCarriedAt = 2*len(k.carried) + 16
}

// withCarried gives the deliveries of an ack of several, while some are carried over.
func (k *consumer) withCarried(last uint64, count int) ([]core.Range, error) {
	tags := slices.Collect(maps.Keys(k.carried))
	if !k.carried[last] { // or else the application has had nothing new
		for _, tag := range k.openTags(0, last) {
			if !k.carried[tag] {
				tags = append(tags, tag)
			}
		}
	}
	if len(tags) != count {
		k.connection.outOfStep = true
		return nil, errUnclearAck
	}
	slices.Sort(tags)
	ranges := make([]core.Range, len(tags))
	for i, tag := range tags {
		ranges[i] = core.One(tag)
	}
	return ranges, nil
}

// endIfOutOfStep follows the answer to an ack's transaction, or an ack without one.
func (c *connection) endIfOutOfStep(command wire.Command) error {
	if !c.outOfStep {
		return nil
	}
	switch command := command.(type) {
	case *wire.TransactionInfo:
		if command.Operation == wire.Begin || command.Operation == wire.End {
			return nil
		}
	case *wire.MessageAck:
		if command.Transaction.Kind != 0 {
			return nil
		}
	default:
		return nil
	}
	c.client.BeginShutdown() // no delivery is used up
	return errOutOfStep
}
