package openwire

import (
	"bytes"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/openwire/wire"
)

// A failover: client suppresses a delivery that it has had before, with a poison ack. After a
// lost ack that is right, and the repeat is undeliverable. But the client also suppresses a
// message that a transaction received just as the connection was lost, which no commit has
// taken. Nothing says whether a session is transacted, so after a reconnection a suppressed
// delivery stays unsettled until its consumer's next ack shows which of the two it is.

// suppressedDuplicate begins the cause of such a poison ack.
const suppressedDuplicate = "Suppressing duplicate delivery"

// suppressed is a consumer's suppressed deliveries that are still unsettled.
type suppressed struct {
	tags      map[uint64]bool
	cause     string
	stopTimer func()
}

func isSuppression(a *wire.MessageAck) bool {
	return a.Kind == wire.AckPoison && bytes.HasPrefix(a.Cause.Message, []byte(suppressedDuplicate))
}

// suppress takes such a poison ack.
func (k *consumer) suppress(a *wire.MessageAck) {
	c := k.connection
	switch tag, ours := c.out.tagOf(a.Last.BrokerSequence); {
	case !c.replay.reconnected:
		k.settleNow(a, core.GivenUp)
	case ours && k.holds(tag): // an earlier connection's says nothing of this one's, which the client may accept
		k.keepSuppressed(tag, causeOf(a.Cause))
	}
	if k.hasPulled {
		k.pull(k.pullTimeout) // the client still waits, and does not ask again
	}
}

func (k *consumer) keepSuppressed(tag uint64, cause string) {
	if k.suppressed == nil {
		// The next ack may be long in coming. A transaction's start is not.
		stop := k.connection.driver.PostAfter(replayTime, k.giveUpUnlessTransacted)
		k.suppressed = &suppressed{map[uint64]bool{}, cause, stop}
	}
	s := k.suppressed
	if s.tags[tag] = true; len(s.tags)%1024 == 0 { // a consumer timeout may have taken some back
		maps.DeleteFunc(s.tags, func(tag uint64, _ bool) bool { return !k.holds(tag) })
	}
	k.settleTag(tag, core.Received, "")
}

// resolveSuppressed comes before an ack that consumes.
func (k *consumer) resolveSuppressed(a *wire.MessageAck) {
	oldest := &a.First
	if oldest.IsNull() {
		oldest = &a.Last
	}
	switch _, ours := k.connection.out.tagOf(oldest.BrokerSequence); {
	case a.Transaction.Kind == 0:
		k.settleSuppressed(core.GivenUp)
	case !ours: // the transaction has messages from the lost connection
		for tag := range k.takeSuppressed().tags {
			k.carry(tag)
		}
	case a.Kind == wire.AckIndividual: // it says nothing of the transaction's other messages
	case k.sharesQueue(): // another consumer's transaction may have them
		k.settleSuppressed(core.Released)
	default:
		k.settleSuppressed(core.GivenUp)
	}
}

func (k *consumer) giveUpUnlessTransacted() {
	if k.suppressed != nil && !k.connection.hasTransacted {
		k.settleSuppressed(core.GivenUp)
	}
}

func (k *consumer) takeSuppressed() *suppressed {
	s := k.suppressed
	if k.suppressed = nil; s != nil {
		s.stopTimer()
	}
	return s
}

func (k *consumer) settleSuppressed(outcome core.Outcome) {
	s := k.takeSuppressed()
	for _, tag := range slices.Sorted(maps.Keys(s.tags)) {
		k.settleTag(tag, outcome, s.cause)
	}
}

func (k *consumer) settleTag(tag uint64, outcome core.Outcome, cause string) {
	_ = k.connection.session.Settle(core.Between(tag, tag), outcome, cause, nil) // no such range is refused
}

// sharesQueue says whether another consumer of the connection reads one of k's queues.
func (k *consumer) sharesQueue() bool {
	for other := range k.connection.consumers.all() {
		for _, s := range other.sources {
			same := func(own *source) bool { return !own.isTopic && bytes.Equal(own.destination.Name, s.destination.Name) }
			if other != k && !s.isTopic && !other.browses && slices.ContainsFunc(k.sources, same) {
				return true
			}
		}
	}
	return false
}
