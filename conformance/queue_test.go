package conformance_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func TestPersistentAndTransientMessagesKeepTheirOrder(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		q, bodies := w.Queue("q", nil), numbered(1, 60)
		var messages []message
		for i, body := range bodies {
			messages = append(messages, message{Body: body, Mode: []client.Mode{client.Persistent, client.Transient}[i%3%2]})
		}
		live := w.Consume(q, options{Ack: client.Cumulative})
		w.Publish(q, messages...)
		live.Ack(live.ExpectAll(bodies...)[len(bodies)-1])
		live.Close()

		w.Publish(q, messages...)
		w.Consume(q, options{}).ExpectAll(bodies...)
	})
}

func TestARequeuedMessageTakesItsOldPlace(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, numbered(1, 5)...)
		s := w.Consume(q, options{Prefetch: 3})
		d := s.ExpectAll("1", "2", "3")
		s.Begin()
		s.Ack(d[1])
		s.Requeue(d[2])
		s.Requeue(d[0])
		s.Commit()
		s.Close()
		w.Interlude()
		w.Holds(q, "1", "3", "4", "5")
	})
}

func TestARequeuedMessageComesBeforeTheRestOfTheBacklog(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", retrying(w, nil))
		w.Send(q, "1", "2")
		s := w.Consume(q, options{Prefetch: 1})
		s.Requeue(s.Expect("1"))
		again := s.Expect("1")
		w.Equal("redelivered", again.Redelivered, true)
		s.Ack(again)
		w.Equal("redelivered", s.Expect("2").Redelivered, false)
	})
}

func TestPrefetchBoundsWhatAConsumerHolds(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, numbered(1, 6)...)
		s := w.Consume(q, options{Prefetch: 2})
		s.Ack(s.ExpectAll("1", "2")[0])
		s.Expect("3")
		w.Holds(q, "4", "5", "6")
	})
}

func TestStompsPrefetchIsAThousandUnasked(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, numbered(1, 1001)...)
		w.Consume(q, options{}).ExpectAll(numbered(1, 1000)...)
		w.Holds(q, "1001")
	})
}

func TestCompetingConsumersShareAQueueWithoutRepeats(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		first := w.Consume(q, options{Prefetch: 3})
		second := w.Sender().Subscribe(q, options{Prefetch: 3})
		w.Send(q, numbered(1, 6)...)
		var got []string
		for range 3 {
			got = append(got, first.Next().Body, second.Next().Body)
		}
		slices.Sort(got)
		w.Equal("the messages", got, numbered(1, 6))
		w.Holds(q)
	})
}

func TestACancelledConsumerGetsNothingMore(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Consume(q, options{Ack: client.Auto}).Cancel()
		w.Send(q, "1", "2")
		w.Holds(q, "1", "2")
	})
}

func TestASingleActiveConsumerGetsEverythingUntilItLeaves(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", table{"x-single-active-consumer": true})
		w.Interlude()
		active := w.Consume(q, options{})
		standby := w.Sender().Subscribe(q, options{})
		w.Send(q, numbered(1, 4)...)
		active.Ack(active.ExpectAll(numbered(1, 4)...)[:3]...)
		active.Close()
		w.Send(q, "5")
		standby.ExpectAll("4", "5")
	})
}

func TestDeletingAQueueInUseLeavesItsNameFree(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "old")
		s := w.Consume(q, options{})
		s.Expect("old")
		_, err := w.Channel().QueueDelete(q.Name(), true, false, false)
		w.Refused(err, client.Precondition, "in use")
		_, err = w.Channel().QueueDelete(q.Name(), false, false, false)
		w.Must(err)
		w.Send(w.Queue("q", nil), "new")
		w.Holds(q, "new")
	})
}

func TestBodiesAreOpaqueBytes(t *testing.T) {
	bodies := []string{"", "\x00", "a\x00\nSEND\n\n\xff\xfe\xce", "žluťoučký", strings.Repeat("0123456789", 14_000)}
	suite.Crossings.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, bodies...)
		w.Interlude()
		w.Holds(q, bodies...)
	})
}
