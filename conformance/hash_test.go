package conformance_test

import (
	"slices"
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

const hashType = "x-consistent-hash"

// takeAll gives the bodies that a queue has ready, and removes them.
func takeAll(w *world, q client.Destination) (bodies []string) {
	w.Helper()
	ch := w.Channel()
	for {
		d, found, err := ch.Get(q.Name(), false)
		if w.Must(err); !found {
			return bodies
		}
		w.Must(d.Ack(false))
		bodies = append(bodies, string(d.Body))
	}
}

func TestAHashExchangeKeepsEachValueWithOneQueueWhoeverSendsIt(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		inner := exchange(w, "inner", "fanout", nil)
		a, b := w.Queue("a", nil), boundQueue(w, "b", inner, "", nil)
		byKey, byHeader := exchange(w, "key", hashType, nil), exchange(w, "header", hashType, table{"hash-header": "n"})
		byProperty := exchange(w, "property", hashType, table{"hash-property": "correlation_id"})
		for _, x := range []string{byKey, byHeader, byProperty} {
			w.Must(w.Channel().QueueBind(a.Name(), "1", x, false, nil))
			w.Must(w.Channel().ExchangeBind(inner, "1", x, false, nil))
		}
		values := numbered(1, 30)
		var byHeaders, byProperties []message
		for _, n := range values {
			byHeaders = append(byHeaders, message{Body: n, Headers: table{"n": n}})
			byProperties = append(byProperties, message{Body: n, CorrelationID: n})
		}
		typed := w.Connect(client.AMQP)
		for i, n := range values {
			typed.Publish(client.Exchange(byHeader, ""), message{Body: n, Headers: table{"n": i + 1}})
		}
		inA, inB := takeAll(w, a), takeAll(w, b)
		if len(inA) == 0 || len(inB) == 0 || len(inA)+len(inB) != len(values) {
			w.Fatalf("the queues have %v and %v", inA, inB)
		}
		w.Interlude()
		for _, n := range values {
			w.Send(client.Exchange(byKey, n), n)
		}
		w.Publish(client.Exchange(byHeader, "same"), byHeaders...)
		w.Publish(client.Exchange(byProperty, "same"), byProperties...)
		for q, want := range map[client.Destination][]string{a: inA, b: inB} {
			w.Holds(q, slices.Repeat(want, 3)...)
		}
	})
}

func TestAHashExchangeGivesAMessageToOneOfTheBindingsThatTakeIt(t *testing.T) {
	suite.AMQP.Run(t, func(w *world) {
		spare := exchange(w, "spare", "fanout", nil)
		x := exchange(w, "x", hashType, table{"alternate-exchange": spare})
		rest, to := boundQueue(w, "rest", spare, "", nil), client.Exchange(x, "same")
		heavy := boundQueue(w, "heavy", x, "1000000000000", table{"x-selector": "size = 1"})
		light := boundQueue(w, "light", x, "1", table{"x-selector": "size < 3"})
		for size, body := range []string{"light", "heavy", "light", "rest"} {
			w.Publish(to, message{Body: body, Headers: table{"size": size, "CC": []any{"a", "b"}}})
			w.Publish(to, message{Body: body, Headers: table{"size": size}})
		}
		w.Holds(heavy, "heavy", "heavy")
		w.Holds(light, "light", "light", "light", "light")
		w.Holds(rest, "rest", "rest")
	})
}

func TestAHashExchangeRefusesWhatRabbitMQsPluginDoes(t *testing.T) {
	suite.AMQP.Run(t, func(w *world) {
		for words, args := range map[string]table{
			"mutually exclusive":           {"hash-header": "a", "hash-property": "message_id"},
			"Unsupported property: app_id": {"hash-property": "app_id"},
			"must be a string":             {"hash-header": 5},
		} {
			w.Refused(w.Channel().ExchangeDeclare(w.Name("bad"), hashType, true, false, false, false, args), client.Precondition, words)
		}
		x, q := exchange(w, "x", hashType, nil), w.Queue("q", nil)
		for key, words := range map[string]string{"0": "greater than 0", "-1": "greater than 0", "": "an integer", "1.5": "an integer", "1_0": "an integer"} {
			w.Refused(w.Channel().QueueBind(q.Name(), key, x, false, nil), client.Precondition, "The binding key must be "+words)
		}
	})
}

func TestAConfiguredHashExchangeCannotChangeWhatItHashes(t *testing.T) {
	config := func(header string) string {
		return `
[[exchange]]
name = "parts"
type = "x-consistent-hash"
arguments = { hash-header = "` + header + `" }
[[queue]]
name = "part"
[[binding]]
source = "parts"
destination = "part"
routing-key = "1"`
	}
	suite.AMQP.Private().WithConfig(config("a")).Run(t, func(w *world) {
		w.Send(client.Exchange("parts", ""), "without the header")
		if err := w.TryReconfigure(config("b")); err == nil {
			w.Error("the broker has started with another hash-header")
		}
		w.Reconfigure(config("a"))
		w.Holds(client.Queue("part"), "without the header")
	})
}
