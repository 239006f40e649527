package conformance_test

import (
	"maps"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

type (
	world   = suite.World
	message = client.Message
	options = client.Options
	table   = client.Table
	headers = client.Headers
)

// A scenario waits out a moment, and never sees the end of an age. Settings and
// headers take them as milliseconds.
const (
	momentMS = 100
	ageMS    = 3_600_000
	moment   = momentMS * time.Millisecond
	age      = ageMS * time.Millisecond
)

// numbered gives the bodies "from" up to and including "to".
func numbered(from, to int) []string {
	var bodies []string
	for n := from; n <= to; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

// asBytes gives bytes messages, whose size is that of their body in every protocol.
// OpenWire's text has its length before it.
func asBytes(bodies ...string) (messages []message) {
	for _, body := range bodies {
		messages = append(messages, message{Body: body, Headers: table{"x-jms-body": "bytes"}})
	}
	return messages
}

// deadLetterTo adds to settings a dead-letter route that ends in the queue q.
func deadLetterTo(q client.Destination, settings table) table {
	all := table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": q.Name()}
	maps.Copy(all, settings)
	return all
}

// retrying adds to settings a limit that no scenario reaches, if the receiving protocol
// can ask for redelivery only where there is one.
func retrying(w *world, settings table) table {
	if w.To.Has(client.Requeue) {
		return settings
	}
	all := table{"x-max-deliveries": 1000}
	maps.Copy(all, settings)
	return all
}

// withErrorQueue declares a queue with these settings and an error queue, which
// the broker is left to create.
func withErrorQueue(w *world, settings table) (work, errors client.Destination) {
	w.Helper()
	all := table{"x-error-queue": w.Name("errors")}
	maps.Copy(all, settings)
	return w.Queue("work", all), client.Queue(w.Name("errors"))
}

// exchange declares a durable exchange over AMQP.
func exchange(w *world, label, kind string, args table) string {
	w.Helper()
	name, ch := w.Name(label), w.Channel()
	w.Must(ch.ExchangeDeclare(name, kind, true, false, false, false, args))
	w.Cleanup(func() { _ = ch.ExchangeDelete(name, false, false) }) // a restart may have closed ch
	return name
}

// boundQueue declares a queue and binds it over AMQP.
func boundQueue(w *world, label, exchange, key string, args table) client.Destination {
	w.Helper()
	q := w.Queue(label, nil)
	w.Must(w.Channel().QueueBind(q.Name(), key, exchange, false, args))
	return q
}

// get fetches a message that must be ready, and leaves it unacknowledged.
func get(w *world, ch *amqp.Channel, q client.Destination) amqp.Delivery {
	w.Helper()
	d, found, err := ch.Get(q.Name(), false)
	w.Must(err)
	if !found {
		w.Fatalf("%s is empty", q)
	}
	return d
}

// ready asks over AMQP how many messages a queue has ready.
func ready(w *world, q client.Destination) int {
	w.Helper()
	status, err := w.Channel().QueueDeclarePassive(q.Name(), false, false, false, false, nil)
	w.Must(err)
	return status.Messages
}

// diedOnce checks that a dead letter records one death, in q and for this reason.
func diedOnce(w *world, d client.Delivery, q client.Destination, reason string) {
	w.Helper()
	w.Equal("x-death", d.Deaths(), []client.Death{{Reason: reason, Queue: q.Name(), Count: 1}})
	w.HasHeaders(d, headers{"x-first-death-reason": reason, "x-first-death-queue": q.Name()})
}

// elapse waits until more than d has passed by the broker's own clock, which it
// learns from a message that expires.
func elapse(w *world, d time.Duration) {
	w.Helper()
	bell := w.Queue("bell", nil)
	w.Publish(w.Queue("timer", deadLetterTo(bell, nil)), message{Body: "ring", TTL: d + 2*time.Millisecond})
	w.Holds(bell, "ring")
}
