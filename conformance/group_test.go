package conformance_test

import (
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/suite"
)

// grouped gives messages whose group is the first letter of their body.
func grouped(bodies ...string) []message {
	var messages []message
	for _, body := range bodies {
		messages = append(messages, message{Body: body, Headers: table{"JMSXGroupID": body[:1]}})
	}
	return messages
}

func TestAGroupStaysWithItsConsumerUntilThatOneLeaves(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		owner := w.Consume(q, options{})
		w.Publish(q, grouped("a1")...)
		first := owner.Expect("a1")
		w.HasHeaders(first, headers{"JMSXGroupID": "a"})
		owner.Ack(first)
		other := w.Sender().Subscribe(q, options{})
		w.Publish(q, grouped("a2", "a3", "a4", "a5")...)
		owner.Ack(owner.ExpectAll("a2", "a3", "a4", "a5")[:2]...)
		owner.Close()
		w.Publish(q, grouped("a6")...)
		other.ExpectAll("a4", "a5", "a6")
	})
}

func TestAGroupWaitsForItsBusyConsumerWhileOtherMessagesFlow(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Publish(q, grouped("a1", "a2", "a3")...)
		w.Send(q, "ungrouped")
		w.Interlude()
		owner := w.Consume(q, options{Prefetch: 1})
		first := owner.Expect("a1")
		w.Consume(q, options{}).Expect("ungrouped")
		owner.Ack(first)
		owner.Ack(owner.Expect("a2"))
		owner.Expect("a3")
	})
}

func TestAGroupKeepsItsOrderWithinAPriority(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q, messages := w.Queue("q", table{"x-jms-priorities": true}), grouped("a1", "a2", "a3", "a4")
		messages[1].Priority, messages[3].Priority = 9, 9
		w.Publish(q, messages...)
		w.Interlude()
		w.Holds(q, "a2", "a4", "a1", "a3")
	})
}

func TestWithARedeliveryDelayAGroupHasOneUnsettledDelivery(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", retrying(w, table{"x-redelivery-delay": momentMS}))
		w.Publish(q, grouped("a1", "a2")...)
		w.Send(q, "ungrouped")
		s := w.Consume(q, options{})
		s.Requeue(s.ExpectAll("a1", "ungrouped")[0])
		s.Ack(s.ExpectCount("a1", 2))
		s.Expect("a2")
	})
}

func TestAWaitingMessageHoldsBackOnlyItsGroup(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", retrying(w, table{"x-redelivery-delay": ageMS}))
		w.Publish(q, grouped("a1", "a2")...)
		s := w.Consume(q, options{})
		s.Requeue(s.Expect("a1"))
		s.Close()
		w.Interlude()
		w.Publish(q, grouped("b1", "a3", "b2")...)
		s = w.Consume(q, options{})
		s.Ack(s.Expect("b1"))
		s.Ack(s.Expect("b2"))
		w.NothingMore(s, q)
	})
}

func TestAGroupMovesOnWhenItsMessageGoesToTheErrorQueue(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-redelivery-delay": 1, "x-max-deliveries": 2})
		w.Publish(work, grouped("a1", "a2")...)
		s := w.Consume(work, options{})
		s.Requeue(s.ExpectCount("a1", 1))
		s.Requeue(s.ExpectCount("a1", 2))
		s.ExpectCount("a2", 1)
		w.Holds(errors, "a1")
	})
}
