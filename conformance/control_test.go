package conformance_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func TestTheFailVerbIsConfirmedOnceItIsDurable(t *testing.T) {
	suite.AMQP.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-stop-on": "Invalid"})
		w.Send(work, "job")
		ch := w.Channel()
		w.Must(ch.Confirm(false))
		verb := amqp.Publishing{Headers: table{"delivery-tag": int32(get(w, ch, work).DeliveryTag), "error": "Invalid"}}
		confirm, err := ch.PublishWithDeferredConfirm("cairn.control", "fail", true, false, verb)
		w.Must(err)
		w.Equal("confirmed", confirm.Wait(), true)
		w.Interlude()
		w.Holds(errors, "job")
		w.Holds(work)
	})
}

func TestAControlVerbThatCannotBeDoneIsRefusedWithTheReason(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		for _, c := range []struct {
			verb    string
			headers table
			mention string
		}{
			{"explode", nil, "explode"},
			{"fail", table{"error": "Invalid"}, "delivery-tag"},
			{"fail", table{"delivery-tag": 42, "error": "Invalid"}, "42"},
			{"recover", table{"x-subscription": "nobody"}, "nobody"},
		} {
			if c.verb == "fail" && w.From == client.AMQP10 { // its clients never see the broker's tags
				c.mention = "a failing outcome"
			}
			w.Refusal(w.Sender().TryPublish(client.Exchange("cairn.control", c.verb), message{Headers: c.headers}), c.mention)
		}
	})
}

func TestARollbackDoesNotUndoAControlVerb(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "job")
		s := w.Consume(q, options{})
		d := s.Expect("job")
		s.Begin()
		w.Must(useVerb(w, s, d))
		s.ExpectCount("job", 2)
		s.Rollback()
		w.NothingMore(s, q)
	})
}

func TestAnAlarmDoesNotBlockControlVerbsOrAcks(t *testing.T) {
	suite.Each.Private().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "job")
		w.Reconfigure(`disk-free-limit = "2000GiB"`) // more than the disk has
		w.Equal("the alarm", w.Metric("cairn_alarm"), 1.0)
		s := w.Consume(q, options{})
		w.Must(useVerb(w, s, s.Expect("job")))
		s.Ack(s.ExpectCount("job", 2))
		w.Reconfigure("")
		w.Holds(q)
	})
}

// useVerb fails a delivery by the control verb that the protocol has need of.
func useVerb(w *world, s *client.Subscription, d client.Delivery) error {
	if w.To == client.AMQP {
		return s.TryFail(d, "Timeout")
	}
	return s.TryRecover()
}
