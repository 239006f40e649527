package conformance_test

import (
	"strings"
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func TestWorkersThatLeaveInGoodOrderUseUpNoDeliveries(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-max-deliveries": 3, "x-redelivery-delay": ageMS})
		jobs := numbered(1, 20)
		w.Send(work, jobs...)
		for i := range jobs {
			s := w.Consume(work, options{})
			first := s.ExpectAll(jobs[i:]...)[0]
			w.Equal("the delivery count", first.Count, 1)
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
			s := w.Consume(work, options{})
			s.ExpectCount("poison", count)
			s.ExpectCount("good", 1)
			s.Close()
		}
		s := w.Consume(work, options{})
		s.ExpectCount("poison", 3) // once more, alone
		s.Close()
		w.Holds(errors, "poison")
		w.Equal("the delivery count", w.Holds(work, "good")[0].Count, 1)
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
			w.Equal("the delivery count of "+d.Body, d.Count, 1)
		}
	})
}
