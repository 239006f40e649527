//go:build peers

package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The estate is what a company has on its RabbitMQ: the same queues in each vhost,
// and in the first one a shovel's too.
var vhosts = []string{"shop", "eu/billing", "staging"}

const (
	appUser = "app"
	// retryTime is how long orders.retry goes on expiring into orders, from its filling.
	retryTime = 20 * time.Second
)

type queue struct {
	name       string
	args       amqp.Table
	autoDelete bool
	key        string // by which the exchange "events" fills it
	share      int    // of a vhost's messages, in percent
}

func typed(kind string, more amqp.Table) amqp.Table {
	args := amqp.Table{"x-queue-type": kind}
	for name, value := range more {
		args[name] = value
	}
	return args
}

var queues = []queue{
	{name: "orders", key: "order.*", share: 20, args: typed("classic", amqp.Table{"x-dead-letter-exchange": "retry"})},
	{name: "orders.retry", share: 2, args: typed("classic", amqp.Table{"x-dead-letter-exchange": "events", "x-message-ttl": retryTime.Milliseconds()})},
	{name: "payments", key: "payment.*", share: 14, args: typed("quorum", amqp.Table{"x-dead-letter-exchange": "retry", "x-delivery-limit": 10})},
	{name: "payments.retry", share: 2, args: typed("quorum", amqp.Table{"x-dead-letter-exchange": "events", "x-message-ttl": 3_600_000})},
	{name: "emails", key: "email.*", share: 10, args: typed("classic", nil)},
	{name: "emails_error", share: 2, args: typed("classic", nil)},
	{name: "invoices", key: "invoice.*", share: 8, args: typed("quorum", nil)},
	{name: "urgent", key: "urgent.*", share: 5, args: typed("classic", amqp.Table{"x-max-priority": 5})},
	{name: "recent", key: "recent.*", share: 5, args: typed("classic", amqp.Table{"x-max-length": 1_000_000})},
	{name: "sessions", key: "session.*", share: 5, args: typed("quorum", amqp.Table{"x-single-active-consumer": true})},
	{name: "scratch", key: "scratch.*", share: 2, args: typed("classic", nil), autoDelete: true},
	{name: "audit", key: "audit.*", share: 15, args: typed("stream", amqp.Table{"x-max-age": "7D"})},
	{name: "clicks", key: "click.*", share: 10, args: typed("stream", amqp.Table{"x-max-length-bytes": 1 << 30})},
}

func (q *queue) isStream() bool { return q.args["x-queue-type"] == "stream" }

func (q *queue) backlog() int { return (*messageCount*q.share/100 + len(vhosts) - 1) / len(vhosts) }

func queueNamed(name string) *queue {
	return &queues[slices.IndexFunc(queues, func(q queue) bool { return q.name == name })]
}

// declare is what the applications do as they start.
func (b broker) declare(ch *amqp.Channel) {
	for _, exchange := range []string{"events", "retry"} {
		b.must(ch.ExchangeDeclare(exchange, "topic", true, false, false, false, nil))
	}
	for _, q := range queues {
		_, err := ch.QueueDeclare(q.name, true, q.autoDelete, false, false, q.args)
		if b.must(err); q.key != "" {
			b.must(ch.QueueBind(q.name, q.key, "events", false, nil))
		}
	}
	b.must(ch.QueueBind("orders.retry", "order.*", "retry", false, nil))
	b.must(ch.QueueBind("payments.retry", "payment.*", "retry", false, nil))
}

// eachVhost works in all of them at once.
func (b broker) eachVhost(do func(vhost string)) {
	var working sync.WaitGroup
	for _, vhost := range vhosts {
		working.Go(func() { do(vhost) })
	}
	if working.Wait(); b.Failed() {
		b.FailNow()
	}
}

// fill makes the estate, and gives the function that deletes it.
func (b broker) fill() (remove func()) {
	b.call("PUT", object{"password": appUser, "tags": ""}, "users", appUser)
	for _, vhost := range vhosts {
		b.call("PUT", object{}, "vhosts", vhost)
		for _, user := range []string{"guest", appUser} {
			b.call("PUT", object{"configure": ".*", "write": ".*", "read": ".*"}, "permissions", vhost, user)
		}
		b.call("PUT", object{"exchange": "events", "write": `^(?!secret\.)`, "read": `^\w+\.\*$`}, "topic-permissions", vhost, appUser)
		b.call("PUT", object{
			"pattern": `^(?!amq\.)(emails|invoices).*(?<!_error)$`, "apply-to": "queues",
			"definition": object{"dead-letter-exchange": "", "dead-letter-routing-key": "emails_error"},
		}, "policies", vhost, "errors")
	}
	b.eachVhost(func(vhost string) {
		ch, hangUp := b.channel(appUser, vhost)
		defer hangUp()
		b.declare(ch)
		b.must(ch.Confirm(false))
		b.fail(ch, "emails", "emails_error")
		b.fail(ch, "payments", "payments.retry")
		for i := range queues {
			if q := &queues[i]; q.key != "" {
				b.send(ch, "events", q.key, q.name, q.backlog())
			}
		}
	})
	b.call("PUT", object{"durable": true}, "queues", vhosts[0], "outbox")
	b.call("PUT", shovel(vhosts[0], "outbox", "recent"), "parameters", "shovel", vhosts[0], "outbox")
	b.eachVhost(func(vhost string) {
		ch, hangUp := b.channel(appUser, vhost)
		defer hangUp()
		b.must(ch.Confirm(false))
		b.send(ch, "retry", "order.*", "orders.retry", queueNamed("orders.retry").backlog())
	})
	return func() {
		for _, vhost := range vhosts {
			b.call("DELETE", nil, "vhosts", vhost)
		}
	}
}

// send gives each message an id that starts with its series, and one of two keys.
func (b broker) send(ch *amqp.Channel, exchange, pattern, series string, count int) {
	var confirms []*amqp.DeferredConfirmation
	for n := range count {
		m := amqp.Publishing{
			MessageId: fmt.Sprint(series, " ", n), CorrelationId: strconv.Itoa(n), ContentType: "application/json", Type: series, UserId: appUser,
			Timestamp: time.Unix(1_700_000_000+int64(n), 0), DeliveryMode: amqp.Persistent, Body: fmt.Appendf(nil, `{"n": %d, "pad": %0200d}`, n, 0),
			Headers: amqp.Table{"attempt": int32(n % 3), "price": 1.5, "rush": n%2 == 0},
		}
		switch series {
		case "urgent":
			m.Priority = uint8(n % 6)
		case "orders.retry":
			m.Expiration = strconv.FormatInt(1+retryTime.Milliseconds()*int64(n)/int64(count), 10)
		}
		confirm, err := ch.PublishWithDeferredConfirm(exchange, pattern[:len(pattern)-1]+[]string{"new", "paid"}[n%2], false, false, m)
		b.must(err)
		confirms = append(confirms, confirm)
	}
	if slices.ContainsFunc(confirms, func(c *amqp.DeferredConfirmation) bool { return !c.Wait() }) {
		b.Fatalf("%s has refused a message of %s", b.Name, series)
	}
}

// fail fills a queue with messages that a worker has rejected from an empty one.
func (b broker) fail(ch *amqp.Channel, from, to string) {
	count := queueNamed(to).backlog()
	b.send(ch, "events", queueNamed(from).key, to, count)
	for range count {
		b.must(b.next(ch, from).Reject(false))
	}
	b.eventually(to+" is full", func() bool { return b.ready(ch, to) == count })
}

func (b broker) next(ch *amqp.Channel, queue string) (d amqp.Delivery) {
	b.Helper()
	b.eventually(queue+" has a message", func() (ok bool) {
		var err error
		d, ok, err = ch.Get(queue, false)
		b.must(err)
		return ok
	})
	return d
}

// describe gives what an application sees of a message, without times and without the
// headers that docs/differences.md lists as Cairn's.
func describe(d *amqp.Delivery) string {
	for _, name := range []string{"x-delivery-count", "JMSXDeliveryCount", "x-error", "x-original-stream-offset"} {
		delete(d.Headers, name)
	}
	deaths, _ := d.Headers["x-death"].([]any)
	for _, death := range deaths {
		delete(death.(amqp.Table), "time")
		delete(death.(amqp.Table), "original-expiration")
	}
	return fmt.Sprintln(d.MessageId, d.Exchange, d.RoutingKey, d.CorrelationId, d.ContentType, d.Type, d.UserId, d.Timestamp.Unix(),
		d.DeliveryMode, d.Priority, d.Expiration, d.Headers, string(d.Body))
}

// results is what the applications have got, by vhost and then by queue or action.
type results struct {
	mu      sync.Mutex
	got     map[string][]string
	repeats map[string]int
}

func (r *results) add(vhost, name string, got []string, repeats int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.got[vhost+" "+name], r.repeats[name] = got, r.repeats[name]+repeats
}

// runApplications works off the backlog, and then meets the policy, the retry loop, the
// topic permission and the shovel.
func (b broker) runApplications() *results {
	r := &results{got: map[string][]string{}, repeats: map[string]int{}}
	b.eachVhost(func(vhost string) {
		ch, hangUp := b.channel(appUser, vhost)
		defer hangUp()
		b.declare(ch)
		b.must(ch.Confirm(false))
		b.must(ch.Qos(1000, 0, false))
		b.eventually("the retries are over", func() bool { return b.ready(ch, "orders.retry") == 0 })
		for i := range queues {
			if q := &queues[i]; q.name != "orders.retry" {
				got, repeats := b.workOff(ch, q)
				r.add(vhost, q.name, got, repeats)
			}
		}
		var got []string
		for _, route := range [][2]string{{"invoices", "emails_error"}, {"payments", "payments.retry"}} {
			b.send(ch, "events", queueNamed(route[0]).key, "later", 1)
			b.must(b.next(ch, route[0]).Reject(false))
			got = append(got, describe(new(b.next(ch, route[1]))))
		}
		if vhost == vhosts[0] {
			b.must(ch.Publish("", "outbox", false, false, amqp.Publishing{Body: []byte("shovelled")}))
			got = append(got, string(b.next(ch, "recent").Body))
		}
		closed := ch.NotifyClose(make(chan *amqp.Error, 1))
		b.must(ch.Publish("events", "secret.plan", false, false, amqp.Publishing{}))
		select {
		case refusal := <-closed:
			r.add(vhost, "afterwards", append(got, strconv.Itoa(refusal.Code)), 0)
		case <-time.After(patience):
			b.Errorf("%s lets the user publish with any key", b.Name)
		}
	})
	return r
}

// workOff reads a queue up to a marker that it sends. It skips repeats by their ids, as
// a consumer of RabbitMQ must. Retried orders come when they expire, so they are sorted.
func (b broker) workOff(ch *amqp.Channel, q *queue) (got []string, repeats int) {
	const marker = "the end"
	var args amqp.Table
	if q.isStream() {
		args = amqp.Table{"x-stream-offset": "first"}
	}
	deliveries, err := ch.Consume(q.name, q.name, false, false, false, false, args)
	b.must(cmp.Or(err, ch.Publish("", q.name, false, false, amqp.Publishing{MessageId: marker})))
	var retried []string
	for seen := map[string]bool{}; ; {
		select {
		case d := <-deliveries:
			switch b.must(d.Ack(false)); {
			case d.MessageId == marker:
				b.must(ch.Cancel(q.name, false))
				return append(got, slices.Sorted(slices.Values(retried))...), repeats
			case seen[d.MessageId]:
				repeats++
			case d.Type == "orders.retry":
				retried = append(retried, describe(&d))
			default:
				got = append(got, describe(&d))
			}
			seen[d.MessageId] = true
		case <-time.After(patience):
			b.Fatalf("%s gave only %d messages of %s", b.Name, len(got), q.name)
		}
	}
}
