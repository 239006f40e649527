package conformance_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

// selectorCase names the messages, by body, that a selector matches.
type selectorCase struct{ selector, matches string }

// checkSelectors gives each selector a queue of these messages, and checks that
// it takes its matches and leaves the rest.
func checkSelectors(w *world, messages []message, cases []selectorCase) {
	w.Helper()
	q, receiver := w.Queue("q", table{"x-jms-priorities": false}), w.Receiver()
	for _, c := range cases {
		matches := strings.Fields(c.matches)
		var rest []string
		for _, m := range messages {
			if !slices.Contains(matches, m.Body) {
				rest = append(rest, m.Body)
			}
		}
		w.Log(c.selector)
		w.Publish(q, messages...)
		w.Publish(q, message{Body: "end", Headers: table{"marker": "yes"}})
		s := receiver.Subscribe(q, options{Ack: client.Auto, Selector: "(" + c.selector + ") OR marker = 'yes'"})
		s.ExpectAll(append(matches, "end")...)
		s.Cancel()
		s = receiver.Subscribe(q, options{Ack: client.Auto})
		s.ExpectAll(rest...)
		s.Cancel()
	}
}

func TestSelectorsSpeakJMSsSQL(t *testing.T) {
	messages := []message{
		{Body: "a", Typed: table{"n": 3, "rate": 0.5, "city": "Oslo", "vip": true, "order-id": "50%"}},
		{Body: "b", Typed: table{"n": 8, "rate": 2.5, "city": "O'Fallon", "vip": false, "order-id": "500"}},
		{Body: "c"},
	}
	suite.Pairs.Run(t, func(w *world) {
		checkSelectors(w, messages, []selectorCase{
			{"n > 5", "b"},
			{"NOT (n > 5)", "a"}, // unknown stays unknown
			{"n * 2 - rate = 5.5", "a"},
			{"n BETWEEN 3 AND 8 AND NOT vip", "b"},
			{"city IN ('Bergen', 'O''Fallon') OR n IS NULL", "b c"},
			{"city NOT LIKE 'O_lo%'", "b"},
			{`"order-id" LIKE '50!%' ESCAPE '!'`, "a"},
		})
	})
}

func TestSelectorsSeeTheJMSHeaders(t *testing.T) {
	messages := []message{
		{Body: "a", Mode: client.Persistent, Priority: 8, CorrelationID: "c1", Type: "order"},
		{Body: "b", Mode: client.Transient},
	}
	suite.Pairs.Run(t, func(w *world) {
		checkSelectors(w, messages, []selectorCase{
			{"JMSPriority = 4", "b"},
			{"JMSCorrelationID = 'c1' AND JMSType = 'order' AND JMSPriority > 7", "a"},
			{"JMSDeliveryMode = 'PERSISTENT'", "a"},
			{"JMSDeliveryMode = 'NON_PERSISTENT'", "b"},
			{"JMSMessageID LIKE 'ID:%' AND JMSTimestamp > 1700000000000 AND JMSXDeliveryCount = 1", "a b"},
		})
	})
}

func TestASelectorSeesDestinationExpiryAndReplyAddress(t *testing.T) {
	messages := []message{{Body: "a", TTL: age, ReplyTo: client.Queue("replies")}, {Body: "b"}}
	suite.Each.Run(t, func(w *world) {
		checkSelectors(w, messages, []selectorCase{
			{"JMSExpiration = 0", "b"},
			{"JMSReplyTo LIKE '%replies'", "a"},
			{"JMSDestination = '/queue/" + w.Name("q") + "'", "a b"},
		})
	})
}

func TestASelectorSeesTheGroupAndTheDeliveryTime(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		w.Needs(w.From, client.BrokerTimestamp)
		q, due := w.Queue("q", nil), time.Now().Add(moment).UnixMilli()
		w.Publish(q,
			message{Body: "republished", Headers: table{"x-original-delay": momentMS}},
			message{Body: "grouped", Headers: table{"JMSXGroupID": "g"}},
			delayed("by a delay", momentMS),
			message{Body: "at a time", Headers: table{"x-deliver-at": due}})
		w.Interlude()
		for _, c := range []selectorCase{
			{"JMSXGroupID = 'g'", "grouped"},
			{"JMSDeliveryTime = JMSTimestamp AND JMSXGroupID IS NULL", "republished"},
			{`JMSDeliveryTime = JMSTimestamp + 100 AND "x-original-delay" = 100`, "by a delay"},
			{fmt.Sprint("JMSDeliveryTime = ", due), "at a time"},
		} {
			w.Consume(q, options{Selector: c.selector, Prefetch: 1}).Expect(c.matches)
		}
	})
}

func TestASelectorOnTheDeliveryCountMatchesOnceTheMessageHasFailed(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", retrying(w, nil))
		w.Send(q, "1", "2", "3")
		retries := w.Consume(q, options{Selector: "JMSRedelivered AND JMSXDeliveryCount = 2"})
		firsts := w.Consume(q, options{Selector: "JMSXDeliveryCount = 1"})
		firsts.Requeue(firsts.ExpectAll("1", "2", "3")[1])
		retries.ExpectCount("2", 2)
	})
}

func TestATypedPropertyComparesStrictly(t *testing.T) {
	messages := []message{{Body: "number", Typed: table{"n": 7}}, {Body: "string", Typed: table{"n": "7"}}}
	suite.Pairs.Run(t, func(w *world) {
		checkSelectors(w, messages, []selectorCase{{"n > 5", "number"}, {"n = '7'", "string"}})
	})
}

func TestAnUntypedStompHeaderComparesAsWhatItSpells(t *testing.T) {
	messages := []message{
		{Body: "a", Headers: table{"n": "7", "flag": "true"}},
		{Body: "b", Headers: table{"n": "7.5", "flag": "false"}},
		{Body: "c", Headers: table{"n": "abc", "flag": "maybe"}},
	}
	suite.FromSTOMP.Run(t, func(w *world) {
		checkSelectors(w, messages, []selectorCase{{"n > 5", "a b"}, {"n = '7'", "a"}, {"flag = TRUE", "a"}})
	})
}

func TestASelectorFindsAMatchAtAnyDepthAndLeavesTheRest(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q, wanted := w.Queue("q", nil), table{"n": 7}
		w.Send(q, numbered(1, 300)...)
		w.Publish(q, message{Body: "deep", Headers: wanted})
		w.Send(q, "301")
		w.Interlude()
		s := w.Consume(q, options{Selector: "n > 5", Prefetch: 1})
		s.Ack(s.Expect("deep"))
		w.Publish(q, message{Body: "later", Headers: wanted})
		s.Ack(s.Expect("later"))
		s.Close()
		w.Interlude()
		rest := w.Consume(q, options{})
		rest.ExpectAll(numbered(1, 301)...)
		w.NothingMore(rest, q)
	})
}

func TestASelectorGetsAMatchThatAnotherConsumerGivesBack(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q, red := w.Queue("q", nil), table{"colour": "red"}
		w.Publish(q, message{Body: "1", Headers: red}, message{Body: "2"}, message{Body: "3", Headers: red})
		holder := w.Consume(q, options{Prefetch: 1})
		holder.Expect("1")
		selective := w.Consume(q, options{Selector: "colour = 'red'"})
		selective.Expect("3")
		holder.Die()
		selective.ExpectCount("1", 2)
		w.Holds(q, "2")
	})
}

func TestASelectorCanPickOneMessageByItsID(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "1", "2", "3")
		s := w.Consume(q, options{JMSHeaders: true})
		id := s.ExpectAll("1", "2", "3")[1].ID
		s.Close()
		w.Consume(q, options{Selector: "JMSMessageID = '" + id + "'"}).Expect("2")
		w.Holds(q, "1", "3")
	})
}

func TestASelectorOnATopicPassesOnlyMatches(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		topic := client.Topic(w.Name("t"))
		s := w.Consume(topic, options{Selector: "n > 5"})
		w.Publish(topic, message{Body: "3", Headers: table{"n": 3}}, message{Body: "7", Headers: table{"n": 7}})
		s.Expect("7")
	})
}

func TestASelectorOnABindingNeverStoresTheRest(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		key := w.Name("t")
		q := boundQueue(w, "q", "amq.topic", key, table{"x-selector": "n > 5"})
		alias := boundQueue(w, "alias", "amq.topic", key, table{"x-filter-jms-selector": "n < 5"})
		w.Interlude()
		w.Publish(client.Topic(key), message{Body: "3", Headers: table{"n": 3}}, message{Body: "7", Headers: table{"n": 7}})
		w.Holds(q, "7")
		w.Holds(alias, "3")
	})
}

func TestAnAMQPConsumerMayUseTheSelectorAlias(t *testing.T) {
	suite.AMQP.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Publish(q, message{Body: "3", Headers: table{"n": 3}}, message{Body: "7", Headers: table{"n": 7}})
		w.Consume(q, options{Extra: table{"x-filter-jms-selector": "n > 5"}}).Expect("7")
	})
}

func TestABadSelectorIsRefusedWithItsPosition(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "kept")
		for _, from := range []client.Destination{q, client.Topic(w.Name("t"))} {
			_, err := w.Receiver().TrySubscribe(from, options{Selector: "colour = 'red' AND > 5"})
			w.Refused(err, client.Precondition, "selector", "position 20")
		}
		w.Holds(q, "kept")
	})
}

func TestASelectorIsBoundedInLengthAndNesting(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		for limit, selector := range map[string]string{
			"32768": "a = '" + strings.Repeat("x", 32<<10) + "'",
			"100":   strings.Repeat("(", 200) + "a = 1" + strings.Repeat(")", 200),
		} {
			_, err := w.Receiver().TrySubscribe(q, options{Selector: selector})
			w.Refused(err, client.Precondition, "selector", limit)
		}
	})
}
