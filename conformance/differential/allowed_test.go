//go:build differential

package differential

import (
	"slices"
	"strings"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
)

// This file holds every difference that the comparison lets pass, each under
// its heading in docs/differences.md. The others on that page are not provoked.

// redeliveriesGainHeaders drops the headers that count deliveries.
func redeliveriesGainHeaders(headers props.Table) props.Table {
	return headers.Without("JMSXDeliveryCount", "x-delivery-count")
}

// deadLettersGainHeaders drops the header that names the error.
func deadLettersGainHeaders(headers props.Table) props.Table {
	return headers.Without("x-error")
}

// commitFails stands in a transcript for all that follows a refused commit.
const commitFails = "  the commit fails with 406\n"

// failedCommitAppliesNothing recognises a commit that a full queue refused.
// RabbitMQ keeps part of it, so the comparison ends with the error.
func failedCommitAppliesNothing(m wire.Method) bool {
	closed, ok := m.(*wire.ChannelClose)
	return ok && closed.Cause == wire.IDTxCommit && closed.ReplyCode == wire.PreconditionFailed &&
		!strings.Contains(closed.ReplyText, "not transactional")
}

// commitToDeletedQueueIsAccepted recognises, in two entries of a transcript, a
// commit of a message whose queue has gone since it was published. RabbitMQ
// closes the connection, so the comparison ends there. In Cairn a full queue
// may still refuse another of its messages.
func commitToDeletedQueueIsAccepted(rabbit, cairn string) bool {
	return strings.Contains(rabbit, `"RESOURCE_ERROR - failed to deliver message" Cause=tx.commit`) &&
		(strings.Contains(cairn, "< tx.commit-ok") || strings.HasSuffix(cairn, commitFails))
}

// returnsTakeEffectTogether recognises a step that RabbitMQ does in pieces, where
// that can show: first a commit's publishes and then each of its verdicts, and
// the deliveries of one consumer after those of another. Cairn does it as one,
// so that every message is in its old place before any is delivered again. Such
// a step is not sent.
func (s *state) returnsTakeEffectTogether(st step) bool {
	ch := s.channels[st.place]
	if ch == nil {
		return false
	}
	failures, inPieces := ch.failures(st.method), false
	switch st.method.(type) {
	case *wire.TxCommit:
		failures, inPieces = ch.tx.failures, ch.tx.publishes+ch.tx.verdicts > 1
	case *wire.BasicNack:
		if ch.transacted {
			return false
		}
	}
	return slices.ContainsFunc(failures, func(f failure) bool {
		return s.orderShows(f) && (inPieces || slices.ContainsFunc(failures, func(other failure) bool {
			return other.queue == f.queue && other.consumerTag != f.consumerTag
		}))
	})
}

func (s *state) orderShows(f failure) bool {
	q := s.queue(f.queue)
	if q == nil {
		return false
	}
	if !f.requeue {
		return deadLetters(q.declared)
	}
	return q.consumers > 0 || limited(q.declared)
}

// getsNeverCountAgainstPrefetch recognises a global basic.qos on a channel that
// holds the answer to a basic.get. RabbitMQ counts that against the new limit,
// and goes on counting it after its ack. Such a step is not sent.
func (s *state) getsNeverCountAgainstPrefetch(st step) bool {
	qos, ok := st.method.(*wire.BasicQos)
	ch := s.channels[st.place]
	return ok && qos.Global && qos.PrefetchCount > 0 && ch != nil &&
		slices.ContainsFunc(slices.Concat(ch.held, ch.heldInTx), func(tag uint64) bool { return ch.origins[tag].consumerTag == "" })
}
