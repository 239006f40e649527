package conformance_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func TestAutoAckSettlesAMessageOnDelivery(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "1", "2")
		s := w.Consume(q, options{Ack: client.Auto})
		s.ExpectAll("1", "2")
		s.Die()
		w.Holds(q)
	})
}

func TestAnAutoAckConsumerThatIsKnownDeadTakesNothing(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Consume(q, options{Ack: client.Auto}).Die()
		w.Send(q, numbered(1, 100)...)
		w.Consume(q, options{Ack: client.Auto}).ExpectAll(numbered(1, 100)...)
	})
}

func TestAnIndividualAckSettlesOneMessage(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "1", "2", "3")
		s := w.Consume(q, options{})
		s.Ack(s.ExpectAll("1", "2", "3")[1])
		s.Close()
		w.Interlude()
		w.Holds(q, "1", "3")
	})
}

func TestACumulativeAckSettlesAllBeforeIt(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "1", "2", "3")
		s := w.Consume(q, options{Ack: client.Cumulative})
		s.Ack(s.ExpectAll("1", "2", "3")[1])
		s.Close()
		w.Interlude()
		w.Holds(q, "3")
	})
}

func TestACumulativeNackFailsAllBeforeIt(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", retrying(w, nil))
		w.Send(q, "1", "2", "3")
		s := w.Consume(q, options{Ack: client.Cumulative})
		s.Requeue(s.ExpectAll("1", "2", "3")[1])
		s.ExpectAll("1", "2")
		w.NothingMore(s, q)
	})
}

func TestACumulativeAckLeavesOtherStompSubscriptionsAlone(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		w.Stomp().Run(`
			>> SUBSCRIBE id:a destination:/queue/$a ack:client
			>> SUBSCRIBE id:b destination:/queue/$b ack:client
			>> SEND destination:/queue/$a | earlier
			<  MESSAGE subscription:a | earlier
			>> SEND destination:/queue/$b | later
			<  MESSAGE subscription:b ack:?later | later
			>> ACK id:$later
			>> DISCONNECT`)
		w.Holds(client.Queue(w.Name("a")), "earlier")
		w.Holds(client.Queue(w.Name("b")))
	})
}

func TestEveryDupsOKAckIsCumulative(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "1", "2", "3")
		s := w.Consume(q, options{Ack: client.DupsOK})
		s.Ack(s.ExpectAll("1", "2", "3")[1])
		s.Close()
		w.Holds(q, "3")
	})
}

func TestADupsOKAckWaitsForNoSyncSoACrashMayRepeatButNeverLose(t *testing.T) {
	suite.Each.Private().Run(t, func(w *world) {
		var q client.Destination
		w.CutPowerUnsynced(func() func() {
			q = w.Queue(rand.Text(), nil)
			w.Send(q, "acked", "unacked")
			s := w.Consume(q, options{Ack: client.DupsOK, Prefetch: 1})
			first := s.Expect("acked")
			return func() {
				s.AckUnanswered(first)
				s.Expect("unacked")
				// This is stored behind the ack, so it would wait for the ack's sync.
				if !w.SyncsAllWrites() {
					w.Publish(q, message{Body: "transient", Mode: client.Transient, TTL: age})
				}
			}
		})
		s := w.Consume(q, options{})
		d := s.Next()
		if d.Body == "acked" {
			w.Equal("the repeat is marked", d.Redelivered, true)
			d = s.Next()
		}
		w.Equal("the message", d.Body, "unacked")
	})
}

func TestRecoverRedeliversAllThatIsUnacked(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "1", "2", "3")
		s := w.Consume(q, options{})
		s.Ack(s.ExpectAll("1", "2", "3")[1])
		s.Recover()
		s.ExpectCount("1", 2)
		s.ExpectCount("3", 2)
		w.NothingMore(s, q)
	})
}

func TestStompsRecoverTouchesOneSubscriptionAndActsInsideATransaction(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		w.Stomp().Run(`
			>> SUBSCRIBE id:a destination:/queue/$a ack:client
			>> SUBSCRIBE id:b destination:/queue/$b ack:client
			>> SEND destination:/queue/$a,/queue/$b | job
			<  MESSAGE subscription:a | job
			<  MESSAGE subscription:b | job
			>  BEGIN transaction:t
			>> SEND destination:/exchange/cairn.control/recover x-subscription:a transaction:t
			<  MESSAGE subscription:a JMSXDeliveryCount:2 | job
			>> SEND destination:/queue/$b | end
			<  MESSAGE subscription:b | end`)
	})
}

func TestAnAckOfAnIDThatWasNeverGivenOutIsAnError(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		w.Needs(w.To, client.StrictAcks)
		q := w.Queue("q", nil)
		w.Send(q, "kept")
		s := w.Consume(q, options{})
		madeUp := s.Expect("kept")
		madeUp.AMQP.DeliveryTag, madeUp.Headers["ack"] = 99, "99"
		w.Refusal(s.TryAck(madeUp), "99")
		w.Holds(q, "kept")
	})
}

func TestUnsubscribeRequeuesAtOnceAndALateAckIsIgnored(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "job")
		s := w.Consume(q, options{})
		withdrawn := s.Expect("job")
		s.Cancel()
		s.Ack(withdrawn)
		w.Equal("redelivered", w.Holds(q, "job")[0].Redelivered, true)
	})
}

func TestAnAMQPCancelLeavesDeliveriesWithTheChannel(t *testing.T) {
	suite.AMQP.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "1", "2")
		s := w.Consume(q, options{})
		d := s.ExpectAll("1", "2")
		s.Cancel()
		w.Holds(q)
		s.Ack(d[0])
		s.Close()
		w.Holds(q, "2")
	})
}

func TestAConsumerTimeoutWithdrawsTheDeliveryAndKeepsTheConnection(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-consumer-timeout": momentMS, "x-max-deliveries": 2})
		prefetch := 1
		if !w.To.Has(client.PrefetchLimit) {
			prefetch = 2
		}
		s, start := w.Consume(work, options{Prefetch: prefetch}), time.Now()
		w.Send(work, "slow")
		first := s.ExpectCount("slow", 1)
		w.NotBefore(s.ExpectCount("slow", 2), start, moment)
		s.Ack(first) // late, and ignored
		w.NotBefore(w.Holds(errors, "slow")[0], start, 2*moment)
		s.RoundTrip()
	})
}

func TestAnUnknownAckModeIsRefusedByName(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		_, err := w.Receiver().TrySubscribe(w.Queue("q", nil), options{Extra: table{"x-ack-mode": "eventually"}})
		w.Refused(err, client.Precondition, "x-ack-mode", "eventually")
	})
}
