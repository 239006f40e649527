package conformance_test

import (
	"strings"
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

// usedUpNone checks the count of a message that other consumers may have left unsettled.
func usedUpNone(w *world, d client.Delivery) {
	w.Helper()
	if d.Redelivered && !w.To.Has(client.CountAfterLeaving) {
		w.HasCount(d, 2)
	} else {
		w.HasCount(d, 1)
	}
}

func TestWorkersThatLeaveInGoodOrderUseUpNoDeliveries(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-max-deliveries": 3, "x-redelivery-delay": ageMS})
		jobs := numbered(1, 20)
		w.Send(work, jobs...)
		for i := range jobs {
			s := w.Consume(work, options{NoDefaultOutcome: true})
			first := s.ExpectAll(jobs[i:]...)[0]
			usedUpNone(w, first)
			w.Equal("redelivered", first.Redelivered, i > 0)
			if s.Ack(first); i%2 == 0 {
				s.Cancel()
			}
			if s.Close(); i == 10 {
				w.Interlude()
			}
		}
		w.Holds(work)
		w.Holds(errors)
	})
}

func TestAWorkerThatLeavesWithoutSettlingAnythingFailsOnlyItsOldestDelivery(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-max-deliveries": 2})
		w.Send(work, "poison", "good")
		for count := 1; count <= 2; count++ {
			s := w.Consume(work, options{NoDefaultOutcome: true})
			s.ExpectCount("poison", count)
			usedUpNone(w, s.Expect("good"))
			s.Close()
		}
		s := w.Consume(work, options{NoDefaultOutcome: true})
		s.ExpectCount("poison", 3) // once more, alone
		s.Close()
		w.Holds(errors, "poison")
		usedUpNone(w, w.Holds(work, "good")[0])
	})
}

func TestAMessageThatCannotBeEncodedRunsOutOfDeliveries(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-max-deliveries": 3})
		sender := w.Connect(client.STOMP)
		sender.Send(work, "before")
		sender.Publish(work, client.Message{Body: "wide", Headers: table{"wide": strings.Repeat("h", 140_000)}})
		sender.Send(work, numbered(1, 5)...)
		for range 3 {
			deliveries, _ := w.Channel().Consume(work.Name(), "", false, false, false, false, nil) // the close may come first
			for d := range deliveries {
				w.Equal("the body", string(d.Body), "before")
			}
		}
		dead := w.Connect(client.STOMP).Subscribe(errors, options{}).Expect("wide")
		w.Equal("x-error names frame_max", strings.Contains(dead.Headers["x-error"], "frame_max"), true)
		for _, d := range w.Holds(work, append([]string{"before"}, numbered(1, 5)...)...) {
			// It was a 0-9-1 consumer that left, and JMS has only the count to say that it may have seen these.
			if d.Redelivered && !w.To.Has(client.CountAfterRestart) {
				w.HasCount(d, 2)
			} else {
				w.HasCount(d, 1)
			}
		}
	})
}
