package conformance_test

import (
	"strconv"
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

var isStream = client.Table{"x-queue-type": "stream"}

func TestEveryProtocolWritesAndFollowsAStream(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		events, sender := w.Queue("events", isStream), w.Sender()
		sender.Send(events, "before")
		first, second := w.Receiver().Subscribe(events, client.Options{}), w.Receiver().Subscribe(events, client.Options{})
		sender.Send(events, "1", "2")
		for _, reader := range []*client.Subscription{first, second} {
			for i, d := range reader.ExpectAll("1", "2") {
				if got := d.Headers["x-stream-offset"]; got != strconv.Itoa(i+1) && reader.Protocol() != client.AMQP10 { // which has it as an annotation
					w.Errorf("message %s has the offset %q", d.Body, got)
				}
				reader.Ack(d)
			}
		}
	})
}

func TestANamedReaderResumesAfterItsLastCommit(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		events, out := w.Queue("events", isStream), w.Queue("out", nil)
		w.Sender().Send(events, "1", "2", "3")
		named := client.Options{Transacted: true, Extra: client.Table{"x-stream-consumer": "worker", "x-stream-offset": "first"}}
		worker := w.Receiver().Subscribe(events, named)
		for i, d := range worker.ExpectAll("1", "2", "3")[:2] {
			worker.Begin()
			worker.Send(out, "of "+d.Body)
			if worker.Ack(d); i == 0 {
				worker.Commit()
			}
		}
		worker.Die()
		w.Interlude()
		w.Receiver().Subscribe(events, named).ExpectAll("2", "3")
		w.Holds(out, "of 1")
	})
}
