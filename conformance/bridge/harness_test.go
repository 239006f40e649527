package bridge

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// patience turns a hang into a failure.
const patience = 5 * time.Minute

type object = map[string]any

// node is a broker as its users see it.
type node struct {
	*testing.T
	amqp, stomp, http string
}

func (n node) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func start(t *testing.T, config cairn.Config) node {
	config.Logger = slog.New(slog.DiscardHandler)
	return nodeOf(t, cairn.StartTest(t, config))
}

func nodeOf(t *testing.T, b *cairn.Broker) node {
	return node{t, b.AMQPAddr(), b.STOMPAddr(), b.HTTPAddr()}
}

func queue(name string, settings cairn.Settings) cairn.Config {
	return cairn.Config{Queues: []cairn.Queue{{Name: name, Settings: settings}}}
}

// ways are how a bridge reaches an end.
var ways = []string{"local", "amqp", "stomp"}

func (n node) addr(way string) string {
	if way == "stomp" || way == "tcp" { // a Cairn's STOMP port takes OpenWire too
		return n.stomp
	}
	return n.amqp
}

func endAt(way, addr, destination string) object {
	if way == "local" {
		return object{"destination": destination}
	}
	return object{"url": way + "://guest:guest@" + addr, "destination": destination}
}

func (n node) end(way, destination string) object { return endAt(way, n.addr(way), destination) }

// eachWay runs a test with both of a bridge's ends reached in each way.
func eachWay(t *testing.T, test func(t *testing.T, way string)) {
	for _, way := range ways {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			test(t, way)
		})
	}
}

func (n node) request(method, path string, body any) (status int, answer string) {
	n.Helper()
	text, err := json.Marshal(body)
	n.must(err)
	r, err := http.NewRequestWithContext(n.Context(), method, "http://guest:guest@"+n.http+path, bytes.NewReader(text))
	n.must(err)
	r.Close = true
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	n.must(err)
	defer response.Body.Close()
	text, err = io.ReadAll(response.Body)
	n.must(err)
	return response.StatusCode, string(text)
}

func (n node) call(method, path string, body any) string {
	n.Helper()
	status, answer := n.request(method, path, body)
	if status >= 300 {
		n.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

// put makes a bridge that reconnects at once.
func (n node) put(name string, source, target, more object) {
	n.Helper()
	keys := object{"source": source, "target": target, "reconnect-delay-minimum": 20, "reconnect-delay-increase": "0s"}
	maps.Copy(keys, more)
	n.call("PUT", "/api/bridges/"+name, keys)
}

func poll[T any](n node, path string, done func(T) bool) (value T) {
	n.Helper()
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		status, answer := n.request("GET", path, nil)
		if value = *new(T); status == http.StatusOK && json.Unmarshal([]byte(answer), &value) == nil && done(value) {
			return value
		}
		if time.Since(began) > patience {
			n.Fatalf("%s is still %s", path, answer)
		}
	}
}

func (n node) await(name string, done func(api.Bridge) bool) api.Bridge {
	n.Helper()
	return poll(n, "/api/bridges/"+name, done)
}

func (n node) awaitState(name, state string) api.Bridge {
	n.Helper()
	b := n.await(name, func(b api.Bridge) bool { return b.State == state || b.State == "failed" })
	if b.State != state {
		n.Fatalf("the bridge has failed: %s", b.Error)
	}
	return b
}

func (n node) awaitError(name, part string) api.Bridge {
	n.Helper()
	return n.await(name, func(b api.Bridge) bool { return strings.Contains(b.Error, part) })
}

func (n node) awaitForwarded(name string, count int) {
	n.Helper()
	if b := n.await(name, func(b api.Bridge) bool { return int(b.Forwarded) >= count || b.State == "failed" }); int(b.Forwarded) != count {
		n.Fatalf("want %d forwarded: %+v", count, b)
	}
}

type depth struct {
	Messages int
	Unacked  int `json:"messages_unacknowledged"`
}

func (n node) awaitDepth(queue string, done func(depth) bool) depth {
	n.Helper()
	return poll(n, "/api/queues/%2F/"+url.PathEscape(queue), done)
}

func (n node) depth(queue string) int {
	n.Helper()
	return n.awaitDepth(queue, func(depth) bool { return true }).Messages
}

func (n node) channel() (ch *amqp.Channel, hangUp func()) {
	n.Helper()
	conn, err := amqp.Dial("amqp://guest:guest@" + n.amqp)
	n.must(err)
	hangUp = func() { _ = conn.Close() }
	n.Cleanup(hangUp)
	ch, err = conn.Channel()
	n.must(err)
	return ch, hangUp
}

func (n node) declare(queue string, args amqp.Table) {
	n.Helper()
	ch, hangUp := n.channel()
	defer hangUp()
	_, err := ch.QueueDeclare(queue, true, false, false, false, args)
	n.must(err)
}

func (n node) bind(queue, exchange, key string) {
	n.Helper()
	n.declare(queue, nil)
	ch, hangUp := n.channel()
	defer hangUp()
	n.must(ch.QueueBind(queue, key, exchange, false, nil))
}

func (n node) publish(exchange, key string, messages ...amqp.Publishing) {
	n.Helper()
	ch, hangUp := n.channel()
	defer hangUp()
	n.must(ch.Tx())
	for some := range slices.Chunk(messages, 1000) {
		for _, m := range some {
			n.must(ch.Publish(exchange, key, false, false, m))
		}
		n.must(ch.TxCommit())
	}
}

func persistent(bodies ...string) (messages []amqp.Publishing) {
	for _, body := range bodies {
		messages = append(messages, amqp.Publishing{Body: []byte(body), MessageId: body, DeliveryMode: amqp.Persistent})
	}
	return messages
}

func (n node) send(queue string, bodies ...string) {
	n.Helper()
	n.publish("", queue, persistent(bodies...)...)
}

func numbers(count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, strconv.Itoa(i))
	}
	return bodies
}

// take waits for messages, and removes them.
func (n node) take(queue string, count int) (got []amqp.Delivery) {
	n.Helper()
	ch, hangUp := n.channel()
	defer hangUp()
	for began := time.Now(); len(got) < count; {
		d, ok, err := ch.Get(queue, true)
		if n.must(err); ok {
			got = append(got, d)
		} else if time.Sleep(2 * time.Millisecond); time.Since(began) > patience {
			n.Fatalf("%s had only %d of %d messages", queue, len(got), count)
		}
	}
	return got
}

func (n node) want(queue string, bodies ...string) {
	n.Helper()
	for i, d := range n.take(queue, len(bodies)) {
		if string(d.Body) != bodies[i] {
			n.Fatalf("message %d of %s is %.40q; want %.40q", i, queue, d.Body, bodies[i])
		}
	}
}

// wantOnly checks too that the queue holds nothing else now.
func (n node) wantOnly(queue string, bodies ...string) {
	n.Helper()
	n.send(queue, "end")
	n.want(queue, append(slices.Clone(bodies), "end")...)
}

// metric gives a series' value, or -1 if there is none.
func (n node) metric(series string) int {
	n.Helper()
	_, rest, _ := strings.Cut(n.call("GET", "/metrics", nil), "\n"+series+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.Atoi(line)
	if err != nil {
		return -1
	}
	return value
}

func (n node) awaitFailures(name string, count int) {
	n.Helper()
	n.await(name, func(api.Bridge) bool { return n.metric(`cairn_bridge_failures_total{bridge="`+name+`"}`) >= count })
}
