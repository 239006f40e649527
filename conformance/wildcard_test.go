package conformance_test

import (
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func TestAWildcardConsumesQueuesOldAndNewAndNamesThem(t *testing.T) {
	suite.ToJMS.Run(t, func(w *world) {
		old, other := w.Queue("w.old", nil), w.Queue("w.old.deeper", nil)
		w.Send(other, "passed over")
		w.Send(old, "first")
		s := w.Consume(client.Queue(w.Name("w.*")), options{})
		first := s.Expect("first")
		fed := w.Queue("w.fed", nil)
		w.Must(w.Channel().QueueBind(fed.Name(), w.Name("t"), "amq.topic", false, nil))
		w.Send(client.Topic(w.Name("t")), "second")
		second := s.Expect("second")
		w.Equal("the routes", []string{first.Exchange, first.RoutingKey, second.Exchange, second.RoutingKey}, []string{"", old.Name(), "", fed.Name()})
		s.Begin()
		s.Ack(first, second)
		s.Commit()
		s.Close()
		w.Holds(old)
		w.Holds(fed)
		w.Holds(other, "passed over")
	})
}

func TestAWildcardWithASmallPrefetchMissesNothingBesideARival(t *testing.T) {
	suite.EachJMS.Run(t, func(w *world) {
		const queues, each = 8, 5
		s, want := w.Consume(client.Queue(w.Name("w.*")), options{Prefetch: 2}), map[string]bool{}
		for _, label := range numbered(1, queues) {
			q := w.Queue("w."+label, nil)
			for _, n := range numbered(1, each) {
				want[label+"/"+n] = true
				w.Send(q, label+"/"+n)
			}
		}
		// It empties a queue that is waiting for its turn.
		rival := w.Consume(client.Queue(w.Name("w.2")), options{})
		rival.Ack(rival.ExpectAll("2/1", "2/2", "2/3", "2/4", "2/5")...)
		for range (queues - 1) * each {
			d := s.Next()
			w.Equal("whether "+d.Body+" is still to come", want[d.Body], true)
			delete(want, d.Body)
			s.Ack(d)
		}
	})
}

func TestAQueueWithAWildcardInItsNameStaysReachable(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		literal, sibling := w.Queue("w.*", nil), w.Queue("w.a", nil)
		w.Send(literal, "literal")
		w.Holds(literal, "literal")
		s := w.Consume(literal, options{})
		if w.Send(sibling, "sibling"); w.To.IsJMS() {
			s.Expect("sibling")
		} else {
			w.Holds(sibling, "sibling")
		}
	})
}

func TestAWildcardTakesOnlyFromQueuesThatItsUserMayRead(t *testing.T) {
	suite.EachJMS.WithConfig(users).Run(t, func(w *world) {
		mine, theirs := w.Queue("w.a-mine", nil), w.Queue("w.theirs", nil)
		w.Send(theirs, "secret")
		pattern := client.Queue(w.Name("w.>"))
		_, err := as(w, "no-read").TrySubscribe(pattern, options{})
		w.Refusal(err, "read")
		s := as(w, "tenant").Subscribe(pattern, options{})
		later := w.Queue("w.later", nil)
		w.Send(later, "secret")
		w.NothingMore(s, mine)
		w.Holds(theirs, "secret")
		w.Holds(later, "secret")
	})
}
