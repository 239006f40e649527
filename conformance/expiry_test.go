package conformance_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func TestAMessageExpiresOnTimeBehindALiveOne(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q, start := w.Queue("q", deadLetterTo(dead, nil)), time.Now()
		w.Publish(q, message{Body: "head"}, message{Body: "brief", TTL: moment}, message{Body: "lasting", TTL: age})
		w.Interlude()
		d := w.Holds(dead, "brief")[0]
		w.NotBefore(d, start, moment)
		diedOnce(w, d, q, "expired")
		w.Holds(q, "head", "lasting")
	})
}

func TestAnExpiredMessageIsNeverDelivered(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Publish(q, message{Body: "brief", TTL: moment}, message{Body: "lasting"})
		w.Interlude()
		elapse(w, moment)
		w.Holds(q, "lasting")
	})
}

func TestTheDeadlineIsAbsoluteOnceAccepted(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q, start := w.Queue("q", nil), time.Now()
		w.Publish(q, message{Body: "m", TTL: age})
		end := time.Now()
		w.Interlude()
		d := w.Connect(client.STOMP).Subscribe(q, options{}).Expect("m")
		between(w, "expires", millis(w, d.Headers["expires"]), start.Add(age), end.Add(age))
	})
}

func TestStompsExpiresIsAnInstantAndZeroIsNever(t *testing.T) {
	suite.STOMP.WithRestarts().Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q, start := w.Queue("q", deadLetterTo(dead, nil)), time.Now()
		until := func(body string, ms int64) message { return message{Body: body, Headers: table{"expires": ms}} }
		far := start.Add(age).UnixMilli()
		w.Publish(q, until("never", 0), until("past", 1), until("soon", start.Add(moment).UnixMilli()), until("far", far))
		w.Interlude()
		w.NotBefore(w.Holds(dead, "past", "soon")[1], start, moment)
		w.HasHeaders(w.Holds(q, "never", "far")[1], headers{"expires": strconv.FormatInt(far, 10)})
	})
}

func TestAMessageThatSaysItNeverExpiresBeatsTheQueuesDefault(t *testing.T) {
	suite.FromSTOMP.Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q := w.Queue("q", deadLetterTo(dead, table{"x-default-ttl": 1}))
		w.Publish(q, message{Body: "never", Headers: table{"expires": 0}},
			message{Body: "never, later", Headers: table{"expires": 0, "x-delay": 1}}, message{Body: "unstated"})
		w.Holds(dead, "unstated")
		elapse(w, moment)
		w.Consume(q, options{}).ExpectAll("never", "never, later")
	})
}

func TestOfTheQueuesTTLAndTheMessagesTheLowerWins(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		short := w.Queue("short", deadLetterTo(dead, table{"x-message-ttl": momentMS}))
		long := w.Queue("long", deadLetterTo(dead, table{"x-message-ttl": ageMS}))
		start := time.Now()
		w.Publish(short, message{Body: "by the queue", TTL: age})
		w.Interlude()
		w.NotBefore(w.Holds(dead, "by the queue")[0], start, moment)
		w.Publish(long, message{Body: "stays"}, message{Body: "by the message", TTL: time.Millisecond})
		w.Holds(dead, "by the message")
		w.Holds(long, "stays")
	})
}

func TestATTLOfZeroDeliversOnlyToAWaitingConsumer(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q := w.Queue("q", deadLetterTo(dead, table{"x-message-ttl": 0}))
		w.Send(q, "nobody waits")
		w.Holds(dead, "nobody waits")
		s := w.Consume(q, options{})
		w.Send(q, "somebody waits")
		s.Expect("somebody waits")
	})
}

func TestAMessageThatExpiresWhileHeldIsNotDeliveredAgain(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q := w.Queue("q", retrying(w, deadLetterTo(dead, nil)))
		s := w.Consume(q, options{})
		const ttl = 10 * moment // long enough to reach a waiting consumer on a busy machine
		w.Publish(q, message{Body: "held", TTL: ttl})
		held := s.Expect("held")
		elapse(w, ttl)
		s.Requeue(held)
		diedOnce(w, w.Holds(dead, "held")[0], q, "expired")
		w.NothingMore(s, q)
	})
}

func TestAnUnusedQueueExpiresAndOneInUseDoesNot(t *testing.T) {
	const unusedFor = 5 * moment
	suite.Each.Run(t, func(w *world) {
		used, settings := client.Queue(w.Name("used")), table{"x-expires": unusedFor.Milliseconds()}
		subscribe := func() (*client.Subscription, error) {
			c := w.Receiver()
			if w.To == client.AMQP {
				w.Must(c.TryDeclare(used.Name(), settings))
			}
			return c.TrySubscribe(used, options{Extra: settings})
		}
		s, err := subscribe()
		for tries := 0; err != nil && tries < 5; tries++ { // on a busy machine it may expire first
			s, err = subscribe()
		}
		w.Must(err)
		w.Queue("unused", settings)
		// Asking after a queue counts as a use, so each look waits longer than the last.
		for wait := unusedFor + moment; err == nil && wait < 10*unusedFor; wait *= 2 {
			elapse(w, wait)
			_, err = w.Channel().QueueDeclarePassive(w.Name("unused"), false, false, false, false, nil)
		}
		w.Refused(err, client.NotFound)
		w.NothingMore(s, used)
	})
}
