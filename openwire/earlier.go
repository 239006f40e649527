package openwire

import (
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/openwire/wire"
)

// A failover: client empties its buffer when the connection is lost. But a rollback just after
// that puts the transaction's messages back, and makes the client forget that it has had them.
// It then has two copies of each: the earlier connection's, and this one's. It may fail on the
// first until it gives up, often because Cairn refuses those commits, and then succeed with the
// second. So an earlier copy's failure counts against no delivery, and a message that one copy
// has settled cannot be committed with the other.

// namesEarlierCopy says whether either end of an ack is a delivery of an earlier connection.
func (c *connection) namesEarlierCopy(a *wire.MessageAck) bool {
	_, firstIsOurs := c.out.tagOf(a.First.BrokerSequence)
	_, lastIsOurs := c.out.tagOf(a.Last.BrokerSequence)
	return !lastIsOurs || !firstIsOurs && !a.First.IsNull()
}

// failEarlierCopy takes a poison ack or a report of a retry that names one.
func (k *consumer) failEarlierCopy(a *wire.MessageAck) {
	if a.Kind != wire.AckPoison {
		return
	}
	// The client has dropped the ack's messages. It has no other copy of those that it has kept from
	// the application, or has handed over from this connection, so these have to come again.
	first, _ := k.connection.out.tagOf(a.First.BrokerSequence)
	last, _ := k.connection.out.tagOf(a.Last.BrokerSequence)
	tags := slices.AppendSeq(k.openTags(0, max(first, last)), maps.Keys(k.carried))
	if s := k.takeSuppressed(); s != nil {
		tags = slices.AppendSeq(tags, maps.Keys(s.tags))
	}
	slices.Sort(tags)
	for _, tag := range tags {
		k.settleTag(tag, core.Released, "")
	}
}

// ackedRange is the start and the count of an XA branch's ack.
type ackedRange struct {
	first uint64
	count int
}

// holdsAll says whether a transaction's ack finds as many deliveries as the client has counted.
func (k *consumer) holdsAll(a *wire.MessageAck, first, last uint64) bool {
	if !k.connection.replay.reconnected {
		return true // the client has one copy of each
	}
	open := k.openTags(first, last)
	held := len(open)
	if first == k.lastAcked.first && !slices.Contains(open, first) {
		held += k.lastAcked.count // until an XA branch is finished, each ack repeats the one before
	}
	if k.lastAcked = (ackedRange{}); held < int(a.Count) {
		return false
	}
	if a.Transaction.Kind == wire.TypeXATransaction && !k.connection.namesEarlierCopy(a) {
		k.lastAcked = ackedRange{first, int(a.Count)}
	}
	return true
}
