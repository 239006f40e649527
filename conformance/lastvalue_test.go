package conformance_test

import (
	"fmt"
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

func TestABusyConsumerNeverSeesAnOlderValueAndEndsWithTheLast(t *testing.T) {
	const symbols, bursts, each = "abc", 20, 10
	suite.AMQP.Run(t, func(w *world) {
		q := w.Queue("q", table{"x-last-value-key": "symbol", "x-max-length": 2 * len(symbols), "x-overflow": "reject-publish"})
		s, sent := w.Consume(q, options{Prefetch: 2}), make(chan error, len(symbols))
		for _, symbol := range symbols {
			go func(c *client.Client) {
				var err error
				for n := 0; n < bursts*each && err == nil; n += each {
					var bodies []string
					for version := n + 1; version <= n+each; version++ {
						bodies = append(bodies, fmt.Sprintf("%c%04d", symbol, version))
					}
					err = c.TryPublish(q, quotes(bodies...)...)
				}
				sent <- err
			}(w.Sender())
		}
		seen := map[byte]string{}
		for n, finished := 0, 0; finished < len(symbols); n++ {
			d := s.Next()
			if d.Body < seen[d.Body[0]] {
				w.Fatalf("%s came after %s", d.Body, seen[d.Body[0]])
			}
			if seen[d.Body[0]] = d.Body; n%3 == 0 {
				s.Requeue(d)
			} else if s.Ack(d); d.Body[1:] == fmt.Sprintf("%04d", bursts*each) {
				finished++
			}
		}
		for range symbols {
			w.Must(<-sent)
		}
		w.NothingMore(s, q)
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
