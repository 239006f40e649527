package upgrade

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/peers"
)

// The contents are what fill has the release store, and what every later version
// must find. They do not depend on the time: deadlines and duplicate ids are in the
// fixture of conformance/crash, which is opened with a clock of its own.

var (
	orders, twin = client.Queue("orders"), client.Queue("twin")
	held, failed = client.Queue("held"), client.Queue("failed")

	// These are stored in a pack for both queues, and in one of its own.
	sharedBody, largeBody = strings.Repeat("shared ", 300), strings.Repeat("large ", 11_000)

	richMessage = client.Message{
		Body: "rich", Priority: 9, CorrelationID: "c", Type: "order", ContentType: "text/plain",
		Headers: client.Table{"JMSXGroupID": "g"}, Typed: client.Table{"n": int64(7)},
	}
	definitions = []struct{ path, put, shows string }{
		{"vhosts/other", `{}`, `"other"`},
		{"users/ann", `{"password": "secret", "tags": "monitoring"}`, `"monitoring"`},
		{"permissions/other/ann", `{"configure": "^a", "write": "^b", "read": "^c"}`, `"^b"`},
		{"policies/other/short", `{"pattern": "^short", "definition": {"max-length": 77}}`, `77`},
		{"bridges/idle", `{"source": {"destination": "/queue/from"}, "target": {"destination": "/queue/to"}, "started": false}`, `"/queue/to"`},
		{"exchanges/%2F/events", `{"type": "topic"}`, `"topic"`},
	}
)

func xa(c *client.Client, verb, xid string) error {
	return c.TryPublish(client.Exchange("cairn.control", "xa."+verb), client.Message{Headers: client.Table{"xid": xid}})
}

func fill(t *testing.T, b broker) {
	for _, d := range definitions {
		b.request(t, http.MethodPut, d.path, d.put)
	}
	c := b.connect(t, client.STOMP)
	check(t, errors.Join(c.TryDeclare("twin", nil), c.TryDeclare("held", nil), c.TryDeclare("later", nil),
		c.TryDeclare("orders", client.Table{"x-error-queue": "failed"})))
	for _, queue := range []string{"orders", "twin"} {
		b.request(t, http.MethodPost, "bindings/%2F/e/events/q/"+queue, `{"routing_key": "a.#", "arguments": {"x-selector": "n IS NULL"}}`)
	}
	c.Send(orders, "acked", "rejected", "failed once")
	s := c.Subscribe(orders, client.Options{})
	taken := s.ExpectAll("acked", "rejected", "failed once")
	s.Ack(taken[0])
	s.Reject(taken[1])
	s.Cancel() // which fails the last

	c.Send(orders, largeBody)
	c.Send(client.Exchange("events", "a.b"), sharedBody)
	c.Publish(orders, richMessage)
	c.Publish(client.Queue("later"), client.Message{Body: "delayed", Headers: client.Table{"x-delay": time.Hour.Milliseconds()}})
	c.Send(held, "input")
	c.Begin()
	c.Send(twin, "prepared")
	c.Ack(c.Subscribe(held, client.Options{}).Next())
	check(t, xa(c, "prepare", "in doubt"))
	c.Commit()
	c.Close()
	sender := b.connect(t, client.AMQP)
	sender.Publish(twin, client.Message{Body: "by AMQP", SenderID: "own id", Headers: client.Table{"n": int32(5)}})
	sender.Close()
}

// wantContents uses them up.
func wantContents(t *testing.T, b broker) {
	t.Helper()
	for _, d := range definitions {
		if got := b.request(t, http.MethodGet, d.path, ""); !strings.Contains(got, d.shows) {
			t.Errorf("%s is %s", d.path, got)
		}
	}
	ann := b.endpoint()
	ann.User, ann.Password, ann.Vhost = "ann", "secret", "other"
	_, err := client.Dial(t, client.AMQP, ann)
	check(t, err)

	c := b.connect(t, client.STOMP)
	holds := func(queue client.Destination, bodies ...string) []client.Delivery {
		t.Helper()
		c.Publish(queue, client.Message{Body: "end", Priority: client.Lowest})
		return c.Subscribe(queue, client.Options{}).ExpectAll(append(bodies, "end")...)
	}
	c.Send(client.Exchange("events", "a.c"), "routed")
	c.Publish(client.Exchange("events", "a.c"), client.Message{Body: "not selected", Headers: client.Table{"n": 1}})
	got := holds(orders, "rich", "failed once", largeBody, sharedBody, "routed")
	if d := got[0]; fmt.Sprintln(d.Priority, d.CorrelationID, d.Type, d.ContentType, d.Headers["JMSXGroupID"], d.Headers["n"], d.Headers["x-types"]) != "9 c order text/plain g 7 n=long\n" {
		t.Errorf("the message with properties comes as %v", d.Headers)
	}
	if d := got[1]; d.Count != 2 || !d.Redelivered {
		t.Errorf("the message that has failed once comes as %v", d.Headers)
	}
	holds(failed, "rejected")
	holds(held)
	check(t, xa(c, "commit", "in doubt"))
	if d := holds(twin, sharedBody, "by AMQP", "routed", "prepared")[1]; d.SenderID != "own id" || d.Headers["x-types"] != "n=int" {
		t.Errorf("the message that AMQP has sent comes as %v", d.Headers)
	}
	type page struct {
		Messages []struct{ Payload string }
	}
	later, err := peers.Get[page](t.Context(), b.http, "/api/queues/%2F/later/messages")
	if check(t, err); fmt.Sprint(later.Messages) != "[{delayed}]" {
		t.Errorf("the queue with a delayed message has %v", later.Messages)
	}
}
