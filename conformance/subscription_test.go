package conformance_test

import (
	"strings"
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

// durableStyles are the ways that a STOMP client asks for a durable subscription.
var durableStyles = []string{
	"id:s durable:true auto-delete:false",
	"id:s durable:true auto-delete:false x-queue-name:$named",
	"id:s activemq.subscriptionName:active",
	"id:s durable-subscription-name:artemis",
}

// durably plays a script once for each style, which stands in it as STYLE.
func durably(w *world, script string) {
	w.Helper()
	for _, style := range durableStyles {
		w.StompWith(headers{"client-id": w.Name("app")}).Run(strings.ReplaceAll(script, "STYLE", style))
	}
}

func TestADurableSubscriptionKeepsMessagesWhileItsClientIsAway(t *testing.T) {
	suite.ToSTOMP.WithRestarts().Run(t, func(w *world) {
		topic := client.Topic(w.Name("t"))
		durably(w, `
			>> SUBSCRIBE destination:/topic/$t STYLE
			>> UNSUBSCRIBE id:s
			>> DISCONNECT`)
		w.Send(topic, "before")
		w.Interlude()
		w.Send(topic, "after")
		durably(w, `
			>> SUBSCRIBE destination:/topic/$t STYLE
			<  MESSAGE destination:/topic/$t | before
			<  MESSAGE | after
			>> UNSUBSCRIBE destination:/topic/$t STYLE`)
	})
}

func TestAnyJMSProtocolResumesADurableSubscription(t *testing.T) {
	suite.ToJMS.WithRestarts().Run(t, func(w *world) {
		topic, durable := client.Topic(w.Name("t")), options{Durable: "n", Selector: "JMSType IS NULL"}
		maker := w.To
		if w.From.Has(client.JMSSubscriptions) {
			maker = w.From
		}
		s := w.Identify(maker, "app").Subscribe(topic, durable)
		w.Send(topic, "acked", "unacked")
		s.Ack(s.ExpectAll("acked", "unacked")[0])
		s.Cancel()
		s.Close()
		w.Publish(topic, message{Body: "unselected", Type: "other"}, message{Body: "before"})
		w.Interlude()
		w.Send(topic, "after")
		s = w.Identify(w.To, "app").Subscribe(topic, durable)
		s.Ack(s.ExpectAll("unacked", "before", "after")...)
		w.NothingMore(s, topic)
	})
}

func TestUnsubscribeWithItsHeadersDeletesADurableSubscription(t *testing.T) {
	for name, leave := range map[string]string{"subscribed": "", "away": ">> UNSUBSCRIBE id:s"} {
		t.Run(name, func(t *testing.T) {
			suite.STOMP.WithRestarts().Run(t, func(w *world) {
				durably(w, `
					>> SUBSCRIBE destination:/topic/$t ack:client STYLE
					>> SEND destination:/topic/$t | before the end
					`+leave+`
					>> UNSUBSCRIBE destination:/topic/$t STYLE
					>> DISCONNECT`)
				w.Interlude()
				w.Send(client.Topic(w.Name("t")), "after the end")
				durably(w, `
					>> SUBSCRIBE destination:/topic/$t STYLE
					>> SEND destination:/topic/$t | anew
					<  MESSAGE | anew
					>> UNSUBSCRIBE destination:/topic/$t STYLE`)
			})
		})
	}
}

func TestAnOrdinarySubscriptionKeepsNothing(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		topic := client.Topic(w.Name("t"))
		s := w.Consume(topic, options{})
		w.Send(topic, "unacked")
		s.Expect("unacked")
		s.Die()
		w.Send(topic, "missed")
		w.Holds(topic)
	})
}

func TestDurableSubscriptionsOfDifferentClientsAreApart(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		const subscribe = `>> SUBSCRIBE id:s destination:/topic/$t activemq.subscriptionName:same`
		first := w.StompWith(headers{"client-id": w.Name("first")}).Run(subscribe)
		second := w.StompWith(headers{"client-id": w.Name("second")}).Run(subscribe)
		w.Send(client.Topic(w.Name("t")), "1", "2")
		first.Run("< MESSAGE | 1\n< MESSAGE | 2")
		second.Run("< MESSAGE | 1\n< MESSAGE | 2")
	})
}

func TestConnectionsThatShareASubscriptionShareItsMessages(t *testing.T) {
	suite.ToSTOMP.Run(t, func(w *world) {
		topic := client.Topic(w.Name("t"))
		shared := options{Prefetch: 1, Extra: table{"durable": true, "auto-delete": false, "x-queue-name": w.Name("shared")}}
		first := w.Consume(topic, shared)
		w.Send(topic, "1", "2", "3")
		first.Expect("1")
		second := w.Consume(topic, shared)
		held := second.Expect("2")
		first.Die()
		second.Ack(held)
		second.Ack(second.Expect("1"))
		second.Ack(second.Expect("3"))
		w.NothingMore(second, topic)
	})
}

func TestADurableSubscriptionStoresOnlyWhatItsSelectorMatches(t *testing.T) {
	suite.ToSTOMP.WithRestarts().Run(t, func(w *world) {
		topic, durable := client.Topic(w.Name("t")), table{"durable": true, "auto-delete": false, "x-queue-name": w.Name("sub")}
		w.Consume(topic, options{Selector: "n > 5", Extra: durable}).Close()
		w.Interlude()
		w.Publish(topic, message{Body: "3", Headers: table{"n": 3}}, message{Body: "7", Headers: table{"n": 7}})
		w.Holds(client.Queue(w.Name("sub")), "7")
	})
}

func TestADurableSubscriptionThatChangesItsSelectorKeepsItsBacklog(t *testing.T) {
	suite.STOMP.WithRestarts().Run(t, func(w *world) {
		durably(w, `
			>> SUBSCRIBE destination:/topic/$t selector:"n > 5" STYLE
			>> DISCONNECT`)
		w.Publish(client.Topic(w.Name("t")), message{Body: "backlog", Headers: table{"n": 7}})
		w.Interlude()
		durably(w, `
			>> SUBSCRIBE destination:/topic/$t selector:"n < 5" ack:client STYLE
			>> DISCONNECT`)
		w.Publish(client.Topic(w.Name("t")), message{Body: "7", Headers: table{"n": 7}}, message{Body: "3", Headers: table{"n": 3}})
		durably(w, `
			>> SUBSCRIBE destination:/topic/$t selector:"n < 5" STYLE
			<  MESSAGE | backlog
			<  MESSAGE | 3`)
	})
}

func TestANamedSubscriptionThatChangesItsTopicKeepsItsBacklog(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		w.StompWith(headers{"client-id": w.Name("app")}).Run(`
			>> SUBSCRIBE id:s destination:/exchange/amq.direct/$first activemq.subscriptionName:n
			>> UNSUBSCRIBE id:s
			>> SEND destination:/exchange/amq.direct/$first | backlog
			>> SUBSCRIBE id:s destination:/topic/$second activemq.subscriptionName:n
			<  MESSAGE | backlog
			>> UNSUBSCRIBE id:s
			>> SUBSCRIBE id:s destination:/topic/$third activemq.subscriptionName:n
			>  SEND destination:/exchange/amq.direct/$first | first
			>  SEND destination:/topic/$second | second
			>  SEND destination:/topic/$third | third
			<  MESSAGE | third`)
	})
}

func TestASubscriptionWithAQueueNameGathersItsTopics(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		w.Stomp().Run(`
			>> SUBSCRIBE id:s destination:/topic/$first durable:true auto-delete:false x-queue-name:$q
			>> UNSUBSCRIBE id:s
			>> SUBSCRIBE id:s destination:/topic/$second durable:true auto-delete:false x-queue-name:$q
			>  SEND destination:/topic/$first | first
			>  SEND destination:/topic/$second | second
			<  MESSAGE | first
			<  MESSAGE | second`)
	})
}

func TestATopicSubscriptionHasARedeliveryPolicyOfItsOwn(t *testing.T) {
	suite.ToSTOMP.Run(t, func(w *world) {
		topic := client.Topic(w.Name("t"))
		failing := w.Consume(topic, options{Extra: table{"x-max-deliveries": 2, "x-error-queue": w.Name("errors")}})
		other := w.Consume(topic, options{})
		w.Send(topic, "event")
		failing.Requeue(failing.ExpectCount("event", 1))
		failing.Requeue(failing.ExpectCount("event", 2))
		w.Holds(client.Queue(w.Name("errors")), "event")
		other.ExpectCount("event", 1)
		w.NothingMore(other, topic)
	})
}

func TestNoLocalSkipsAConnectionsOwnMessages(t *testing.T) {
	suite.ToJMS.Run(t, func(w *world) {
		topic := client.Topic(w.Name("t"))
		s := w.Consume(topic, options{NoLocal: true})
		s.Send(topic, "own")
		w.Send(topic, "another's")
		s.Expect("another's")
	})
}

// browse checks what a browser is shown, up to the end of its list.
func browse(w *world, q client.Destination, selector string, bodies ...string) {
	w.Helper()
	s := w.Consume(q, options{Ack: client.Auto, Selector: selector, Browse: true})
	s.ExpectAll(bodies...)
	_, err := s.TryNext()
	w.Equal("what follows the last message", err, client.ErrEndOfBrowse)
	s.Close()
}

func TestBrowsingShowsMessagesInOrderAndChangesNothing(t *testing.T) {
	suite.ToJMS.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", table{"x-jms-priorities": true, "x-max-deliveries": 1})
		w.Publish(q, message{Body: "1"}, withPriority("urgent", 9), message{Body: "2", Type: "wanted"})
		w.Interlude()
		browse(w, q, "", "urgent", "1", "2")
		browse(w, q, "JMSType = 'wanted'", "2")
		for _, d := range w.Holds(q, "urgent", "1", "2") {
			w.HasCount(d, 1)
		}
		browse(w, q, "")
	})
}

func TestBrowsingReachesTheEndOfALongBacklog(t *testing.T) {
	suite.EachJMS.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, numbered(1, 1100)...) // more than the default prefetch
		browse(w, q, "", numbered(1, 1100)...)
	})
}
