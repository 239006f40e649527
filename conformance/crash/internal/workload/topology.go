package workload

import (
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/crash/internal/ledger"
	"github.com/cairnmq/cairn/conformance/internal/client"
)

// LongestWait bounds every delay of a message or a redelivery.
const LongestWait = 10 * time.Millisecond

// route is a destination, and the queues that it feeds.
type route struct {
	to     client.Destination
	queues []string
}

func direct(queue string) route { return route{client.Queue(queue), []string{queue}} }

var (
	toIn, toOut, toJobs, toBrief = direct("in"), direct("out"), direct("jobs"), direct("brief")

	fanOut    = route{client.Exchange("both", ""), []string{"left", "right"}}
	toScratch = route{client.Exchange("amq.fanout", ""), []string{scratch, "right"}}

	toNotices, toTasks = direct("notices"), direct("tasks")

	// subscribers each get all the dead letters of "notices".
	subscribers = numbered("subscriber-", 24)

	forwards = map[string]ledger.Forward{
		"jobs": forwardTo("failed"), "brief": forwardTo("expired"), "orders": forwardTo("parked"), "tasks": forwardTo("given-up"),
		"notices": {Queues: subscribers, Address: address("news", "notices")},
	}
)

func forwardTo(queue string) ledger.Forward {
	return ledger.Forward{Queues: []string{queue}, Address: address("", queue)}
}

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

// scratch is deleted and made again. It shares its bodies with a queue that stays.
const scratch = "scratch"

// dedupWindow is longer than any test, whatever it does to the clock.
const dedupWindow = int64(1000 * time.Hour / time.Millisecond)

type queue struct {
	name     string
	settings client.Table
}

// queues has each queue after those that forward to it.
var queues = append([]queue{
	{"in", client.Table{"x-dedup-window": dedupWindow}},
	{"left", client.Table{"x-dedup-window": dedupWindow}},
	{"right", client.Table{"x-dedup-window": dedupWindow}},
	{"out", client.Table{"x-max-priority": 3}},
	{"jobs", client.Table{"x-max-deliveries": 2, "x-redelivery-delay": 1, "x-error-queue": "failed", "x-stop-on": "Fatal"}},
	{"brief", client.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "expired", "x-max-length": 20}},
	{"notices", client.Table{"x-dead-letter-exchange": "news"}},
	{"orders", client.Table{"x-error-queue": "parked", "x-max-length": ordersLimit}},
	{"tasks", client.Table{"x-error-queue": "given-up", "x-max-deliveries": taskDeliveries}},
}, plainQueues(append([]string{scratch, "failed", "expired", "parked", "given-up"}, subscribers...))...)

func hasDeliveryLimit(name string) bool {
	return slices.ContainsFunc(queues, func(q queue) bool { return q.name == name && client.HasDeliveryLimit(q.settings) })
}

func plainQueues(names []string) (all []queue) {
	for _, name := range names {
		all = append(all, queue{name: name})
	}
	return all
}

// Declare makes the queues and bindings. It runs once, so they must last through
// the faults too.
func (w *Workload) Declare() error {
	conn, ch, err := w.openChannel()
	if err != nil {
		return err
	}
	defer conn.Abandon()
	for _, name := range []string{"both", "news"} {
		if err := ch.ExchangeDeclare(name, "fanout", true, false, false, false, nil); err != nil {
			return err
		}
	}
	for _, q := range queues {
		if _, err := ch.QueueDeclare(q.name, true, false, false, false, q.settings); err != nil {
			return err
		}
	}
	type binding struct{ queue, exchange, key string }
	bindings := []binding{{"left", "both", ""}, {"right", "both", ""}, {"right", "amq.fanout", ""}, {"orders", "amq.topic", "order.*"}}
	for _, name := range subscribers {
		bindings = append(bindings, binding{name, "news", ""})
	}
	for _, b := range bindings {
		if err := ch.QueueBind(b.queue, b.key, b.exchange, false, nil); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workload) openChannel() (*client.AMQPConn, *amqp.Channel, error) {
	conn, err := client.DialAMQP(w.broker.Endpoint())
	if err != nil {
		return nil, nil, err
	}
	ch, err := conn.Channel()
	if err != nil {
		conn.Abandon()
	}
	return conn, ch, err
}

func makeScratch(ch *amqp.Channel) error {
	if _, err := ch.QueueDeclare(scratch, true, false, false, false, nil); err != nil {
		return client.AsRefusal(err)
	}
	return client.AsRefusal(ch.QueueBind(scratch, "", "amq.fanout", false, nil))
}
