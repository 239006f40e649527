package conformance_test

import (
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func TestMaxDeliveriesCountsTheFirstDeliveryToo(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-max-deliveries": 3})
		w.Send(work, "job")
		s := w.Consume(work, options{})
		s.Requeue(s.ExpectCount("job", 1))
		s.ExpectCount("job", 2)
		s.Die()
		w.Interlude()
		s = w.Consume(work, options{})
		s.Requeue(s.ExpectCount("job", 3))
		w.NothingMore(s, work)
		diedOnce(w, w.Holds(errors, "job")[0], work, "delivery_limit")
	})
}

func TestADeliveryLimitOfNAllowsOneDeliveryMore(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q := w.Queue("q", deadLetterTo(dead, table{"x-delivery-limit": 2}))
		w.Send(q, "job")
		s := w.Consume(q, options{})
		for count := 1; count <= 3; count++ {
			s.Requeue(s.ExpectCount("job", count))
		}
		w.NothingMore(s, q)
		diedOnce(w, w.Holds(dead, "job")[0], q, "delivery_limit")
	})
}

func TestAFetchedMessageIsDeadLetteredAtItsLastRequeue(t *testing.T) {
	suite.AMQP.Run(t, func(w *world) {
		dead, ch := w.Queue("dead", nil), w.Channel()
		q := w.Queue("q", deadLetterTo(dead, table{"x-delivery-limit": 2}))
		w.Send(q, "job")
		for _, want := range []any{nil, int64(1), int64(2)} {
			d := get(w, ch, q)
			w.Equal("x-delivery-count", d.Headers["x-delivery-count"], want)
			w.Must(d.Reject(true))
		}
		w.Holds(dead, "job")
	})
}

func TestWithNoLimitAMessageKeepsComingBack(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		work, errors := withErrorQueue(w, nil)
		w.Send(work, "job")
		s := w.Consume(work, options{})
		for count := 1; count <= 25; count++ {
			s.Requeue(s.ExpectCount("job", count))
		}
		w.Holds(errors)
	})
}

func TestEveryKindOfFailedDeliveryIsCounted(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "job")
		s := w.Consume(q, options{Transacted: true})
		s.Requeue(s.ExpectCount("job", 1))
		s.Fail(s.ExpectCount("job", 2), "Timeout")
		s.ExpectCount("job", 3)
		s.Recover()
		s.Begin()
		s.Ack(s.ExpectCount("job", 4))
		s.Rollback()
		s.ExpectCount("job", 5)
		s.Die()
		w.Consume(q, options{}).ExpectCount("job", 6)
	})
}

func TestCreditComesBackOnceWhenAMessageIsUsedUp(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-max-deliveries": 2})
		w.Send(work, numbered(1, 5)...)
		s := w.Consume(work, options{Prefetch: 1})
		for _, body := range []string{"1", "2"} {
			s.Requeue(s.ExpectCount(body, 1))
			s.Requeue(s.ExpectCount(body, 2))
		}
		s.Expect("3")
		w.Holds(work, "4", "5")
		w.Holds(errors, "1", "2")
	})
}

func TestAFailedMessageReturnsAfterItsDelay(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", table{"x-redelivery-delay": 2 * momentMS})
		w.Send(q, "job")
		s := w.Consume(q, options{})
		d, start := s.Expect("job"), time.Now()
		s.Cancel()
		if w.To == client.AMQP { // a STOMP UNSUBSCRIBE has failed it already
			s.Requeue(d)
		}
		w.Interlude()
		w.NotBefore(w.Consume(q, options{}).ExpectCount("job", 2), start, 2*moment)
	})
}

func TestOtherMessagesFlowWhileOneWaitsForRedelivery(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", retrying(w, table{"x-redelivery-delay": ageMS}))
		w.Send(q, "waits", "flows")
		s := w.Consume(q, options{Prefetch: 1})
		s.Requeue(s.Expect("waits"))
		s.Ack(s.Expect("flows"))
		s.Close()
		w.Interlude()
		w.Holds(q)
	})
}

// failAndTime requeues the one message once for each wait, which it checks.
func failAndTime(w *world, settings table, waits ...time.Duration) {
	w.Helper()
	q := w.Queue("q", retrying(w, settings))
	w.Send(q, "job")
	s := w.Consume(q, options{})
	d := s.Expect("job")
	for i, wait := range waits {
		start := time.Now()
		s.Requeue(d)
		d = s.ExpectCount("job", i+2)
		w.NotBefore(d, start, wait)
	}
}

func TestTheRedeliveryDelayGrowsByItsMultiplier(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		failAndTime(w, table{"x-redelivery-delay": momentMS / 4, "x-redelivery-multiplier": 2.0}, moment/4, moment/2, moment)
	})
}

func TestTheRedeliveryDelayStopsGrowingAtItsMaximum(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		// Without the maximum, the last wait would be hours.
		settings := table{"x-redelivery-delay": 10, "x-redelivery-multiplier": 1000, "x-redelivery-max-delay": momentMS}
		failAndTime(w, settings, 10*time.Millisecond, moment, moment)
	})
}

func TestJitterKeepsTheDelayWithinItsFraction(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		failAndTime(w, table{"x-redelivery-delay": momentMS, "x-redelivery-jitter": 0.5}, moment/2, moment/2)
	})
}

func TestAnErrorInStopOnEndsRedeliveryAtOnce(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, retrying(w, table{"x-stop-on": "Invalid,Fraud"}))
		w.Send(work, "job")
		w.Interlude()
		s := w.Consume(work, options{})
		s.Fail(s.Expect("job"), "Timeout")
		s.Fail(s.ExpectCount("job", 2), "Fraud")
		w.NothingMore(s, work)
		w.HasHeaders(w.Holds(errors, "job")[0], headers{"x-error": "Fraud"})
	})
}

func TestStopOnMayBeAList(t *testing.T) {
	suite.FromAMQP.Run(t, func(w *world) {
		work, errors := withErrorQueue(w, retrying(w, table{"x-stop-on": []any{"Invalid", "Fraud"}}))
		w.Send(work, "job")
		s := w.Consume(work, options{})
		s.Fail(s.Expect("job"), "Fraud")
		w.Holds(errors, "job")
	})
}

func TestAPoisonMessageCannotTakeItsNeighboursWithIt(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-max-deliveries": 2})
		all := append([]string{"poison"}, numbered(1, 9)...)
		w.Send(work, all...)
		for range 2 {
			s := w.Consume(work, options{Prefetch: 10})
			s.ExpectAll(all...)
			s.Die()
		}
		w.Holds(errors)
		w.Interlude()

		// Each now gets one more delivery, alone.
		s := w.Consume(work, options{Prefetch: 10})
		s.Expect("poison")
		s.ExpectSilence()
		s.Die()
		s = w.Consume(work, options{Prefetch: 10})
		for _, body := range all[1:] {
			s.Ack(s.Expect(body))
		}
		w.NothingMore(s, work)
		w.Holds(errors, "poison")
	})
}

func TestALostConsumerThatHeldOneMessageUsesUpItsDelivery(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-max-deliveries": 1})
		w.Send(work, "poison", "next")
		s := w.Consume(work, options{Prefetch: 1})
		s.Expect("poison")
		s.Die()
		w.Interlude()
		w.Holds(errors, "poison")
		w.Holds(work, "next")
	})
}

func TestAQuorumQueueWithSomewhereToPutThemGivesUpAfterTwentyRedeliveries(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		limited := w.Queue("limited", deadLetterTo(dead, table{"x-queue-type": "quorum"}))
		unlimited := w.Queue("unlimited", table{"x-queue-type": "quorum"})
		for q, deliveries := range map[client.Destination]int{limited: 21, unlimited: 22} {
			w.Send(q, "job")
			s := w.Consume(q, options{})
			for count := 1; count <= deliveries; count++ {
				s.Requeue(s.ExpectCount("job", count))
			}
		}
		w.Holds(dead, "job")
	})
}
