package conformance_test

import (
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func withPriority(body string, priority int) message { return message{Body: body, Priority: priority} }

func TestJMSPrioritiesOrderAQueue(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", table{"x-jms-priorities": true})
		w.Publish(q, withPriority("3", 3), message{Body: "absent"}, withPriority("4", 4), withPriority("9", 9),
			withPriority("5", 5), withPriority("200", 200), withPriority("9 again", 9))
		w.Interlude()
		w.Holds(q, "9", "200", "9 again", "5", "absent", "4", "3")
	})
}

func TestOnlyQueuesThatAMQP091DeclaresLackPrioritiesUnasked(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Interlude()
		w.Publish(q, withPriority("low", 2), withPriority("high", 8))
		if w.From != client.AMQP {
			w.Holds(q, "high", "low")
		} else {
			w.Holds(q, "low", "high")
		}
	})
}

func TestMaxPriorityCapsRanksAndPutsAbsentLast(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		w.Needs(w.From, client.UnstatedPriority)
		q := w.Queue("q", table{"x-max-priority": 5})
		w.Publish(q, message{Body: "absent"}, withPriority("2", 2), withPriority("5", 5), withPriority("9", 9))
		w.Interlude()
		w.Holds(q, "5", "9", "2", "absent")
	})
}

func TestAnUrgentMessageOvertakesARequeuedOne(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", retrying(w, table{"x-jms-priorities": true}))
		w.Send(q, "1", "2")
		s := w.Consume(q, options{Prefetch: 1})
		first := s.Expect("1")
		w.Publish(q, withPriority("urgent", 9))
		s.Requeue(first)
		s.Ack(s.Expect("urgent"))
		s.Ack(s.ExpectCount("1", 2))
		s.Expect("2")
	})
}

func TestASelectorTakesItsMatchesByPriority(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", table{"x-jms-priorities": true})
		w.Publish(q, withPriority("2", 2), withPriority("9", 9), withPriority("6", 6), withPriority("3", 3))
		w.Interlude()
		w.Consume(q, options{Selector: "JMSPriority BETWEEN 2 AND 8"}).ExpectAll("6", "3", "2")
		w.Holds(q, "9")
	})
}
