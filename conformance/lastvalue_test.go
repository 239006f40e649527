package conformance_test

import (
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

// quotes gives messages whose symbol is the first letter of their body.
func quotes(bodies ...string) (messages []message) {
	for _, body := range bodies {
		messages = append(messages, message{Body: body, Headers: table{"symbol": body[:1]}})
	}
	return messages
}

func TestANewMessageReplacesTheReadyOneWithItsValue(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", table{"x-last-value-key": "symbol"})
		w.Publish(q, quotes("a1", "b1", "c1", "a2")...)
		w.Send(q, "no symbol", "no symbol")
		w.Connect(client.AMQP).Publish(q, message{Body: "7 as a number", Headers: table{"symbol": 7}})
		w.Interlude()
		w.Publish(q, quotes("b2", "7 as text")...)
		w.Holds(q, "c1", "a2", "no symbol", "no symbol", "b2", "7 as text")
	})
}

func TestACorrelationIDCanBeTheLastValueKey(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", table{"x-last-value-key": "JMSCorrelationID"})
		w.Publish(q, message{Body: "a1", CorrelationID: "a"}, message{Body: "b1", CorrelationID: "b"}, message{Body: "a2", CorrelationID: "a"})
		w.Holds(q, "b1", "a2")
	})
}

func TestAMessageThatAPreparedTransactionHoldsIsReplacedOnlyIfItComesBack(t *testing.T) {
	suite.AMQP.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", table{"x-last-value-key": "symbol"})
		w.Publish(q, quotes("a1")...)
		s := w.Consume(q, options{})
		d := s.Expect("a1")
		beginBranch(w, s.Client, "takes")
		s.Ack(d)
		w.Must(s.TryPrepare())
		s.Close()
		w.Publish(q, quotes("a2", "b1")...)
		prepareSends(w, "sends", q, quotes("b2")...)
		w.Interlude()
		w.Equal("the ready messages", ready(w, q), 2)
		w.Must(xa(w, w.Sender(), "rollback", "takes"))
		w.Must(xa(w, w.Sender(), "commit", "sends"))
		w.Holds(q, "a2", "b2")
	})
}

func TestAPolicyMakesALiveQueueKeepLastValuesAndCountsTheReplaced(t *testing.T) {
	suite.STOMP.Private().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Publish(q, quotes("a1", "b1", "a2")...)
		w.Reload("[[policy]]\nname = 'latest'\npattern = 'q'\ndefinition = { last-value-key = 'symbol' }")
		w.Publish(q, quotes("b2")...)
		w.Equal("the ready messages", ready(w, q), 2)
		w.Equal("the drops", w.Metric("cairn_dropped_total", `reason="replaced"`), 2.0)
		w.Reload("")
		w.Publish(q, quotes("a3")...)
		w.Holds(q, "a2", "b2", "a3")
	})
}
