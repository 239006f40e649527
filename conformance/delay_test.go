package conformance_test

import (
	"slices"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func delayed(body string, ms int) message { return message{Body: body, Headers: table{"x-delay": ms}} }

func TestEachDelayHeaderHoldsAMessageBack(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		q, start := w.Queue("q", nil), time.Now()
		w.Publish(q,
			delayed("not in this test", ageMS),
			delayed("x-delay", momentMS),
			message{Body: "AMQ_SCHEDULED_DELAY", Headers: table{"AMQ_SCHEDULED_DELAY": momentMS}},
			message{Body: "x-deliver-at", Headers: table{"x-deliver-at": start.Add(moment).UnixMilli()}})
		w.Interlude()
		s := w.Consume(q, options{})
		var got []string
		for range 3 {
			d := s.Next()
			w.NotBefore(d, start, moment)
			if d.Body != "AMQ_SCHEDULED_DELAY" || w.From != w.To || w.To.Has(client.EditedProperties) {
				w.HasHeaders(d, headers{d.Body: ""}) // each body names its header
			}
			if d.Body == "x-deliver-at" {
				w.Equal("x-original-deliver-at", millis(w, d.Headers["x-original-deliver-at"]).UnixMilli(), start.Add(moment).UnixMilli())
			} else {
				w.HasHeaders(d, headers{"x-original-delay": "100"})
			}
			got = append(got, d.Body)
		}
		slices.Sort(got)
		w.Equal("the messages", got, []string{"AMQ_SCHEDULED_DELAY", "x-delay", "x-deliver-at"})
		w.NothingMore(s, q)
	})
}

func TestDelayedMessagesArriveByDueTimeNotBySendingOrder(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q, sender, start := w.Queue("q", nil), w.Sender(), time.Now()
		at := func(body string, after time.Duration) message {
			return message{Body: body, Headers: table{"x-deliver-at": start.Add(after).UnixMilli(), "x-dedup-id": body}}
		}
		sender.Begin()
		sender.Publish(q, delayed("late", ageMS), at("soon", moment), at("later", 2*moment), delayed("last", 3*momentMS))
		sender.Commit()
		w.Interlude()
		d := w.Holds(q, "soon", "later", "last")
		w.NotBefore(d[1], start, 2*moment)
		w.NotBefore(d[2], start, 3*moment)
	})
}

func TestADelayWorksThroughAnyExchange(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		plugin := exchange(w, "x", "x-delayed-message", table{"x-delayed-type": "direct"})
		q := boundQueue(w, "q", plugin, "k", nil)
		w.Must(w.Channel().QueueBind(q.Name(), w.Name("t"), "amq.topic", false, nil))
		w.Interlude()
		s := w.Consume(q, options{})
		w.Publish(client.Exchange(plugin, "other"), delayed("unrouted", 1))
		for _, to := range []client.Destination{client.Exchange(plugin, "k"), client.Topic(w.Name("t"))} {
			start := time.Now()
			w.Publish(to, delayed("m", momentMS))
			w.NotBefore(s.Expect("m"), start, moment)
		}
	})
}

func TestADelayedMessageIsRoutedWhenItIsPublished(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		x := exchange(w, "x", "fanout", nil)
		early := boundQueue(w, "early", x, "", nil)
		w.Publish(client.Exchange(x, ""), delayed("m", momentMS))
		w.Must(w.Channel().QueueUnbind(early.Name(), "", x, nil))
		late := boundQueue(w, "late", x, "", nil)
		w.Holds(early, "m")
		w.Holds(late)
	})
}

func TestADeadlineRunsFromAcceptanceEvenIfTheMessageIsDelayed(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q, m := w.Queue("q", deadLetterTo(dead, nil)), delayed("m", ageMS)
		m.TTL = moment
		w.Publish(q, m)
		w.Interlude()
		diedOnce(w, w.Holds(dead, "m")[0], q, "expired")
	})
}

func TestARepublishedMessageIsNotDelayedOrDroppedAgain(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Publish(q, message{Body: "m", Headers: table{"x-delay": 1, "x-dedup-id": "a"}})
		d := w.Holds(q, "m")[0]
		w.HasHeaders(d, headers{"x-delay": "", "x-original-delay": "1", "x-dedup-id": "", "x-original-dedup-id": "a"})
		w.Publish(q, message{Body: "again", Headers: table{"x-original-delay": ageMS, "x-original-dedup-id": "a"}})
		w.Holds(q, "again")
	})
}

func TestTheBrokersOwnMovesAreNotDeduplicated(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q := w.Queue("q", deadLetterTo(dead, nil))
		w.Publish(dead, once("sent there", "a"))
		w.Publish(q, once("moved there", "a"))
		s := w.Consume(q, options{})
		s.Reject(s.Expect("moved there"))
		w.Holds(dead, "sent there", "moved there")
	})
}

func once(body, id string) message { return message{Body: body, Headers: table{"x-dedup-id": id}} }

func TestADuplicateIsConfirmedAndDropped(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		q, other := w.Queue("q", nil), w.Queue("other", nil)
		w.Publish(q, once("a", "a"), once("a in the same batch", "a"), once("b", "b"))
		w.Holds(q, "a", "b")
		w.Interlude()
		w.Receiver().Publish(q, once("a after it was consumed", "a"),
			message{Body: "b by the alias", Headers: table{"_AMQ_DUPL_ID": "b"}}, once("c", "c"))
		w.Publish(other, once("a to another queue", "a"))
		w.Holds(q, "c")
		w.Holds(other, "a to another queue")
	})
}

func TestADuplicateIDIsForgottenAfterItsWindowHoweverLongTheDelay(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", table{"x-dedup-window": momentMS})
		w.Publish(q, message{Body: "late", Headers: table{"x-dedup-id": "a", "x-delay": ageMS}})
		w.Interlude()
		elapse(w, moment)
		w.Publish(q, once("anew", "a"))
		w.Holds(q, "anew")
	})
}

func TestADuplicateIDIsKeptOnlyByACommit(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q, sender := w.Queue("q", nil), w.Sender()
		sender.Begin()
		sender.Publish(q, once("rolled back", "a"))
		sender.Rollback()
		sender.Begin()
		sender.Publish(q, once("a", "a"), once("a twice", "a"))
		sender.Commit()
		sender.Begin()
		sender.Publish(q, once("never committed", "b"))
		w.Interlude()
		w.Publish(q, once("a again", "a"), once("b", "b"))
		w.Holds(q, "a", "b")
	})
}

func TestARefusedMessageDoesNotUseUpItsDuplicateID(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", table{"x-max-length": 1, "x-overflow": "reject-publish"})
		w.Send(q, "filler")
		refusedAsFull(w, w.Sender().TryPublish(q, once("first try", "a")), q)
		w.Holds(q, "filler")
		w.Publish(q, once("second try", "a"))
		w.Holds(q, "second try")
	})
}
