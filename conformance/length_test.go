package conformance_test

import (
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

// refusedAsFull checks that the sender was told: by a nack, or an ERROR that names the queue.
func refusedAsFull(w *world, err error, q client.Destination) {
	w.Helper()
	if w.From == client.AMQP {
		w.Refused(err, client.Nacked)
	} else {
		w.Refusal(err, q.Name())
	}
}

func TestAFullQueueDropsItsOldestMessages(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q := w.Queue("q", deadLetterTo(dead, table{"x-max-length": 3}))
		w.Send(q, numbered(1, 4)...)
		w.Interlude()
		w.Send(q, "5")
		diedOnce(w, w.Holds(dead, "1", "2")[0], q, "maxlen")
		w.Holds(q, "3", "4", "5")
	})
}

func TestMaxLengthBytesCountsBodies(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", table{"x-max-length-bytes": 12})
		w.Publish(q, asBytes("aaaa", "bbbb", "cccc")...)
		w.Interlude()
		w.Publish(q, asBytes("ddddd")...)
		w.Holds(q, "cccc", "ddddd")
	})
}

func TestUnackedMessagesDoNotCountTowardsTheLength(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", table{"x-max-length": 1, "x-overflow": "reject-publish"})
		w.Send(q, "held")
		w.Consume(q, options{Prefetch: 1}).Expect("held")
		w.Send(q, "ready")
		w.Holds(q, "ready")
	})
}

func TestDelayedAndWaitingMessagesCountTowardsARejectPublishLimit(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", retrying(w, table{"x-max-length": 2, "x-overflow": "reject-publish", "x-redelivery-delay": ageMS}))
		w.Publish(q, delayed("delayed", ageMS), message{Body: "waiting"})
		s := w.Consume(q, options{})
		s.Requeue(s.Expect("waiting"))
		refusedAsFull(w, w.Sender().TrySend(q, "one too many"), q)
	})
}

func TestRejectPublishTellsTheSenderAndKeepsTheOldMessages(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", table{"x-max-length": 2, "x-overflow": "reject-publish"})
		w.Send(q, "1", "2")
		w.Interlude()
		refusedAsFull(w, w.Sender().TrySend(q, "3"), q)
		w.Holds(q, "1", "2")
	})
}

func TestRejectPublishDLXAlsoDeadLettersTheNewMessage(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q := w.Queue("q", deadLetterTo(dead, table{"x-max-length": 1, "x-overflow": "reject-publish-dlx"}))
		w.Send(q, "1")
		refusedAsFull(w, w.Sender().TrySend(q, "2"), q)
		diedOnce(w, w.Holds(dead, "2")[0], q, "maxlen")
		w.Holds(q, "1")
	})
}

func TestTransactedAndRejectOnDiscardQueuesRejectPublishesByDefault(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		for _, setting := range []string{"x-transacted", "x-reject-on-discard"} {
			q := w.Queue(setting, table{"x-max-length": 1, setting: true})
			w.Send(q, "1")
			refusedAsFull(w, w.Sender().TrySend(q, "2"), q)
			w.Holds(q, "1")
		}
	})
}

func TestWithoutRejectOnDiscardAFullQueueDiscardsSilently(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		full, roomy := w.Queue("full", table{"x-max-length": 1, "x-reject-on-discard": false}), w.Queue("roomy", nil)
		w.Send(full, "1")
		w.Interlude()
		w.Send(full, "2")
		sender := w.Sender()
		sender.Begin()
		sender.Send(full, "3")
		sender.Send(roomy, "3")
		sender.Commit()
		w.Holds(full, "1")
		w.Holds(roomy, "3")
	})
}

func TestACommitThatOverfillsAQueueFailsWhole(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		in, other := w.Queue("in", nil), w.Queue("other", nil)
		small := w.Queue("small", table{"x-max-length": 5, "x-overflow": "reject-publish"})
		w.Send(in, "input")
		worker := w.Consume(in, options{})
		worker.Begin()
		worker.Send(small, numbered(1, 3)...)
		worker.Commit()

		worker.Begin()
		worker.Ack(worker.Expect("input"))
		worker.Send(other, "side effect")
		worker.Send(small, numbered(4, 9)...)
		w.Refused(worker.TryCommit(), client.Precondition, small.Name())
		w.Interlude()
		w.Send(small, "room", "is left")
		w.Holds(small, "1", "2", "3", "room", "is left")
		w.Holds(other)
		w.Holds(in, "input")
	})
}

// slowSubscriber has one message unacked and room for one more.
func slowSubscriber(w *world, topic client.Destination, settings table) (*client.Subscription, client.Delivery) {
	w.Helper()
	settings["x-max-length"] = 1
	s := w.Connect(client.STOMP).Subscribe(topic, options{Prefetch: 1, Extra: settings})
	w.Send(topic, "held")
	return s, s.Expect("held")
}

func TestAFullTopicSubscriptionDiscardsSilentlyAndOthersGetTheirCopies(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		topic := client.Topic(w.Name("t"))
		slow, held := slowSubscriber(w, topic, table{})
		w.Send(topic, "waiting")
		quick, sender := w.Consume(topic, options{}), w.Sender()
		sender.Begin()
		sender.Send(topic, "one too many")
		sender.Commit()
		quick.Expect("one too many")
		slow.Ack(held)
		slow.Ack(slow.Expect("waiting"))
		w.NothingMore(slow, topic)
	})
}

func TestATopicSubscriptionMayAskThatADiscardFailTheCommit(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		topic := client.Topic(w.Name("t"))
		slow, held := slowSubscriber(w, topic, table{"x-reject-on-discard": true})
		w.Send(topic, "waiting")
		quick, sender := w.Consume(topic, options{}), w.Sender()
		sender.Begin()
		sender.Send(topic, "one too many")
		w.Refused(sender.TryCommit(), client.Precondition)
		slow.Ack(held)
		slow.Ack(slow.Expect("waiting"))
		w.NothingMore(quick, topic)
	})
}

func TestASendToSeveralDestinationsIsAtomic(t *testing.T) {
	suite.STOMP.WithRestarts().Run(t, func(w *world) {
		roomy := w.Queue("roomy", nil)
		small := w.Queue("small", table{"x-max-length": 1, "x-overflow": "reject-publish"})
		w.Send(roomy+","+small, "both")
		w.Refusal(w.Sender().TrySend(roomy+","+small, "neither"), small.Name())
		w.Interlude()
		w.Holds(roomy, "both")
		w.Holds(small, "both")
	})
}
