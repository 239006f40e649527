package conformance_test

import (
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

// rejectOne takes the next message of q and rejects it without requeue.
func rejectOne(w *world, q client.Destination, body string) client.Delivery {
	w.Helper()
	s := w.Consume(q, options{Prefetch: 1, JMSHeaders: true})
	d := s.Expect(body)
	s.Reject(d)
	s.Close()
	return d
}

// ownIn reads this run's messages from a queue that other runs share.
func ownIn(w *world, queue string) *client.Subscription {
	w.Helper()
	return w.Consume(client.Queue(queue), options{Selector: "JMSType = '" + w.Name("own") + "'"})
}

func TestARejectedMessageWithNowhereToGoIsDiscarded(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		w.Needs(w.To, client.Discards)
		q := w.Queue("q", nil)
		w.Send(q, "bad", "good")
		rejectOne(w, q, "bad")
		w.Interlude()
		w.Holds(q, "good")
	})
}

func TestAnErrorQueueGetsTheMessageWholeWithoutItsExpiry(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, nil)
		w.Publish(work, message{Body: "job", Mode: client.Persistent, TTL: age, Priority: 7, CorrelationID: "c", Headers: table{"customer": "acme"}})
		before := rejectOne(w, work, "job")
		w.Interlude()
		d := w.Holds(errors, "job")[0]
		w.Equal("id, priority, correlation id, persistence",
			[]any{d.ID, d.Priority, d.CorrelationID, d.Persistent}, []any{before.ID, 7, "c", true})
		diedOnce(w, d, work, "rejected")
		w.HasHeaders(d, headers{"customer": "acme", "x-error": "rejected", "expiration": ""})
		w.Equal("the expiration property", d.AMQP.Expiration, "")
		if w.To == client.STOMP {
			w.HasHeaders(d, headers{"expires": "0"})
		}
		w.Holds(work)
	})
}

func TestARejectPrefersTheErrorQueueAndExpiryOrOverflowTheDeadLetterExchange(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		work, errors := withErrorQueue(w, deadLetterTo(dead, table{"x-max-length": 1}))
		w.Publish(work, message{Body: "expired", TTL: time.Millisecond})
		w.Holds(dead, "expired")
		w.Send(work, "overflowed", "rejected")
		rejectOne(w, work, "rejected")
		w.Holds(dead, "overflowed")
		w.Holds(errors, "rejected")
	})
}

func TestWithNoDeadLetterExchangeExpiryAndOverflowUseTheErrorQueue(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-max-length": 1})
		w.Publish(work, message{Body: "expired", TTL: time.Millisecond})
		diedOnce(w, w.Holds(errors, "expired")[0], work, "expired")
		w.Send(work, "overflowed", "kept")
		diedOnce(w, w.Holds(errors, "overflowed")[0], work, "maxlen")
	})
}

func TestADeadLetterKeepsItsRoutingKeyUnlessTheQueueNamesOne(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		x := exchange(w, "dlx", "direct", nil)
		q := w.Queue("q", table{"x-dead-letter-exchange": x})
		dead := boundQueue(w, "dead", x, q.Name(), nil)
		w.Send(q, "job")
		w.Interlude()
		rejectOne(w, q, "job")
		diedOnce(w, w.Holds(dead, "job")[0], q, "rejected")
	})
}

func TestADeadLetterNamesItsErrorOrElseItsReasonAndLosesItsExpiry(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q := w.Queue("q", deadLetterTo(dead, table{"x-max-deliveries": 1}))
		w.Publish(q, message{Body: "named", TTL: age}, message{Body: "unnamed", TTL: age})
		s := w.Consume(q, options{JMSHeaders: true})
		before := s.ExpectAll("named", "unnamed")
		s.Fail(before[0], "Timeout")
		s.Requeue(before[1])
		for i, d := range w.Consume(dead, options{JMSHeaders: true, Selector: "JMSExpiration = 0"}).ExpectAll("named", "unnamed") {
			w.Equal("the id", d.ID, before[i].ID)
			w.HasHeaders(d, headers{"x-error": []string{"Timeout", "delivery_limit"}[i]})
		}
	})
}

func TestErrorQueueTrueMeansTheStandardErrorQueue(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", table{"x-error-queue": true})
		s := ownIn(w, "JMSAtLeastOnce_ErrorQueue")
		w.Publish(q, message{Body: "job", Type: w.Name("own")})
		rejectOne(w, q, "job")
		s.Ack(s.Expect("job"))
	})
}

func TestAnErrorQueueIsCreatedWithTheDeclarationAndAgainIfDeleted(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, nil)
		w.Equal("messages in the new error queue", ready(w, errors), 0)
		_, err := w.Channel().QueueDelete(errors.Name(), false, false, false)
		w.Must(err)
		w.Send(work, "job")
		rejectOne(w, work, "job")
		w.Interlude()
		w.Holds(errors, "job")
	})
}

func TestOnlyAMessageThatAsksIsPreservedInSysUndelivered(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		w.Needs(w.To, client.Discards)
		q, own := w.Queue("q", nil), w.Name("own")
		w.Publish(q,
			message{Body: "plain", Type: own},
			message{Body: "declined", Type: own, Headers: table{"x-preserve-undelivered": false}},
			message{Body: "tibco", Type: own, Headers: table{"JMS_TIBCO_PRESERVE_UNDELIVERED": true}},
			message{Body: "cairn", Type: own, Headers: table{"x-preserve-undelivered": true}})
		s := w.Consume(q, options{})
		for _, d := range s.ExpectAll("plain", "declined", "tibco", "cairn") {
			s.Reject(d)
		}
		w.Interlude()
		s = ownIn(w, "$sys.undelivered")
		d := s.ExpectAll("tibco", "cairn")
		diedOnce(w, d[0], q, "rejected")
		s.Ack(d...)
	})
}

func TestADeadLetterExchangeComesBeforeSysUndelivered(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		w.Needs(w.To, client.Discards)
		dead := w.Queue("dead", nil)
		routed, plain := w.Queue("routed", deadLetterTo(dead, nil)), w.Queue("plain", nil)
		for _, q := range []client.Destination{routed, plain} {
			w.Publish(q, message{Body: q.Name(), Type: w.Name("own"), Headers: table{"x-preserve-undelivered": true}})
			rejectOne(w, q, q.Name())
		}
		w.Holds(dead, routed.Name())
		s := ownIn(w, "$sys.undelivered")
		s.Ack(s.Expect(plain.Name()))
	})
}

func TestAMessageThatTheErrorQueueCannotTakeIsKeptUntilItCan(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		w.Send(w.Queue("errors", table{"x-max-length": 1, "x-overflow": "reject-publish"}), "filler")
		work, errors := withErrorQueue(w, table{"x-default-ttl": ageMS})
		out := w.Queue("out", nil)
		w.Send(work, "job")
		s := w.Consume(work, options{})
		s.Begin()
		s.Reject(s.Expect("job"))
		s.Send(out, "report")
		s.Commit()
		s.Die()
		w.Interlude()
		w.Holds(out, "report")
		w.Holds(work)
		reader := w.Consume(errors, options{Selector: "JMSExpiration = 0"})
		reader.Ack(reader.ExpectAll("filler", "job")...)
		w.NothingMore(reader, errors)
	})
}

func TestACycleWithARejectInItNeverDropsTheMessage(t *testing.T) {
	const rounds = 200
	suite.Each.Run(t, func(w *world) {
		wait := w.Queue("wait", deadLetterTo(client.Queue(w.Name("work")), table{"x-message-ttl": 0}))
		work := w.Queue("work", deadLetterTo(wait, nil))
		w.Send(work, "job")
		s := w.Consume(work, options{})
		for range rounds {
			s.Reject(s.Expect("job"))
		}
		d := s.Expect("job")
		w.Equal("x-death", d.Deaths(), []client.Death{
			{Reason: "expired", Queue: wait.Name(), Count: rounds}, {Reason: "rejected", Queue: work.Name(), Count: rounds},
		})
		w.HasHeaders(d, headers{"x-first-death-queue": work.Name(), "x-last-death-queue": wait.Name()})
	})
}

func TestACycleOfExpiryAloneEnds(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		// Each lap leaves a copy in "laps".
		x := exchange(w, "x", "fanout", nil)
		second := w.Queue("second", table{"x-message-ttl": 1, "x-dead-letter-exchange": x})
		first := w.Queue("first", deadLetterTo(second, table{"x-message-ttl": 1}))
		w.Must(w.Channel().QueueBind(first.Name(), "", x, false, nil))
		laps := w.Consume(boundQueue(w, "laps", x, "", nil), options{})
		w.Send(first, "m")
		laps.Expect("m")
		elapse(w, moment) // time for dozens more
		w.NothingMore(laps, client.Queue(w.Name("laps")))
	})
}

func TestASendersDeathHeadersAndDeliveryCountAreNotBelieved(t *testing.T) {
	suite.FromAMQP.Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q := w.Queue("q", deadLetterTo(dead, table{"x-max-deliveries": 2}))
		s := w.Consume(q, options{})
		for _, death := range []any{
			[]any{table{"queue": q.Name(), "reason": "rejected", "count": int64(5)}},
			[]any{table{"queue": q.Name(), "reason": "rejected"}},
			"not a list",
		} {
			w.Publish(q, message{Body: "job", Headers: table{"x-death": death, "x-delivery-count": 7, "x-first-death-queue": "old"}})
			s.Requeue(s.ExpectCount("job", 1))
			s.Reject(s.ExpectCount("job", 2))
			diedOnce(w, w.Holds(dead, "job")[0], q, "rejected")
		}
	})
}

func TestADeadLetterRepublishedOverStompStartsAfresh(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		work, errors := withErrorQueue(w, nil)
		w.Send(work, "job")
		rejectOne(w, work, "job")
		copied := table{}
		for name, value := range w.Holds(errors, "job")[0].Headers {
			copied[name] = value
		}
		delete(copied, "destination")
		w.Publish(work, message{Body: "job", Headers: copied})
		w.Equal("delivery count", rejectOne(w, work, "job").Count, 1)
		diedOnce(w, w.Holds(errors, "job")[0], work, "rejected")
	})
}
