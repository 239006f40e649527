package bridge

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
)

// origin gives a delivery's exchange and key, and then those in its headers.
func origin(d amqp.Delivery) string {
	return fmt.Sprintf("%s %s, was %v %v", d.Exchange, d.RoutingKey, d.Headers["x-original-exchange"], d.Headers["x-original-routing-key"])
}

func (n node) wantOrigins(queue string, want ...string) {
	n.Helper()
	for i, d := range n.take(queue, len(want)) {
		if origin(d) != want[i] {
			n.Errorf("message %d of %s has %q; want %q", i, queue, origin(d), want[i])
		}
	}
}

func (n node) declareTopicExchange(name string) {
	n.Helper()
	ch, hangUp := n.channel()
	defer hangUp()
	n.must(ch.ExchangeDeclare(name, "topic", true, false, false, false, nil))
}

// awkwardKey has the characters that a STOMP destination escapes.
const awkwardKey = "order.a/b,c %2F:é"

func TestQueueToQueueKeepsExchangeAndKey(t *testing.T) {
	source, target := start(t, cairn.Config{}), start(t, cairn.Config{})
	source.declareTopicExchange("ev/1") // which the target lacks
	for _, qos := range []string{"exactly-once", "duplicate-okay", "at-most-once"} {
		for _, from := range ways {
			for _, to := range ways {
				name, host, out := qos+from+to, source, target
				if to == "local" {
					if host = target; from == "local" {
						host, out = source, source
					}
				}
				source.bind(name, "ev/1", name+".#")
				source.bind(name, "amq.topic", name+".#")
				source.publish("ev/1", name+"."+awkwardKey, persistent("a")...)
				source.publish("amq.topic", name+"."+awkwardKey, persistent("b")...)
				source.send(name, "c")
				host.put(name, source.end(from, "/queue/"+name), out.end(to, "/queue/out."+name), object{"qos": qos})
				host.awaitForwarded(name, 3)
				out.wantOrigins("out."+name, "ev/1 "+name+"."+awkwardKey+", was <nil> <nil>",
					"amq.topic "+name+"."+awkwardKey+", was <nil> <nil>", " out."+name+", was <nil> <nil>")
			}
		}
	}
}

// retryLoop declares a queue "wait" whose messages expire into "work" by their
// own key.
func retryLoop(n node, ttl int) {
	n.declareTopicExchange("retry")
	n.declareTopicExchange("orders")
	n.declare("wait", amqp.Table{"x-message-ttl": ttl, "x-dead-letter-exchange": "orders"})
	ch, hangUp := n.channel()
	defer hangUp()
	n.must(ch.QueueBind("wait", "#", "retry", false, nil))
	n.bind("work", "orders", "order.*")
}

func deadLettersFindTheirWay(n, source node) {
	retryLoop(source, lifetime)
	retryLoop(n, 1)
	source.publish("retry", "order.paid", persistent(numbers(10)...)...)
	n.put("b", source.end("amqp", "/queue/wait"), n.end("local", "/queue/wait"), okay)
	n.want("work", numbers(10)...)
}

func TestBridgedMessagesOfATTLQueueReturnToTheWorkQueue(t *testing.T) {
	deadLettersFindTheirWay(start(t, cairn.Config{}), start(t, cairn.Config{}))
}

func TestHeadersHoldAnExchangeAndKeyThatChange(t *testing.T) {
	eachWay(t, func(t *testing.T, way string) {
		n := start(t, cairn.Config{})
		n.bind("mid", "amq.direct", "mid")
		n.bind("out", "amq.direct", "out")
		n.put("first", n.end(way, "/topic/news.*"), n.end(way, "/exchange/amq.direct/mid"), nil)
		n.put("second", n.end(way, "/queue/mid"), n.end(way, "/exchange/amq.direct/out"), nil)
		n.awaitState("first", "running")
		n.publish("amq.topic", "news.a", amqp.Publishing{Headers: amqp.Table{"x-original-exchange": "own", "x-original-routing-key": "own"}})
		d := n.take("out", 1)[0]
		if origin(d) != "amq.direct out, was amq.topic news.a" || d.Headers["x-sender-x-original-exchange"] != "own" {
			t.Errorf("got %s with %v", origin(d), d.Headers)
		}
	})
}

func keepingKeys(end object) object {
	end["keep-key"] = true
	return end
}

func TestKeepKey(t *testing.T) {
	eachWay(t, func(t *testing.T, way string) {
		n := start(t, cairn.Config{})
		n.declareTopicExchange("ev")
		n.declareTopicExchange("copy")
		n.bind("out", "copy", "#")
		n.bind("heard", "amq.topic", "#")
		n.put("b", n.end(way, "/exchange/ev/#"), keepingKeys(n.end(way, "/exchange/copy")), nil)
		n.put("topic", n.end(way, "/exchange/ev/#"), keepingKeys(n.end(way, "/topic/#")), nil)
		n.awaitState("b", "running")
		n.awaitState("topic", "running")
		n.publish("ev", awkwardKey, persistent("a")...)
		n.publish("ev", "", persistent("b")...)
		n.wantOrigins("out", "copy "+awkwardKey+", was ev "+awkwardKey, "copy , was ev ")
		n.wantOrigins("heard", "amq.topic "+awkwardKey+", was ev "+awkwardKey, "amq.topic , was ev ")
		if row := n.call("GET", "/api/bridges/b", nil); !strings.Contains(row, `"keep-key":true`) {
			t.Errorf("the API does not show the key: %s", row)
		}
		status, answer := n.request("PUT", "/api/bridges/q", object{"source": n.end(way, "/queue/a"), "target": keepingKeys(n.end(way, "/queue/b"))})
		if status != http.StatusBadRequest || !strings.Contains(answer, "is for an exchange or a topic") {
			t.Errorf("keep-key to a queue: %d %s", status, answer)
		}
	})
}

func TestExchangesThatKeepKeysBothWaysShowEachMessageOnce(t *testing.T) {
	a, b := start(t, cairn.Config{}), start(t, cairn.Config{})
	for _, n := range []node{a, b} {
		n.declareTopicExchange("ev")
		n.bind("heard", "ev", "#")
	}
	a.put("across", a.end("local", "/exchange/ev/#"), keepingKeys(b.end("amqp", "/exchange/ev")), nil)
	b.put("across", b.end("local", "/exchange/ev/#"), keepingKeys(a.end("stomp", "/exchange/ev")), nil)
	for i, from := range []node{a, b, a} { // each goes behind any echo of the last
		key := fmt.Sprint("order.", i)
		from.publish("ev", key, persistent(key)...)
		a.wantOrigins("heard", "ev "+key+", was <nil> <nil>")
		b.wantOrigins("heard", "ev "+key+", was <nil> <nil>")
	}
}

func TestAnOlderCairnIsNotGivenAMessageWhoseKeyItWouldLose(t *testing.T) {
	for _, way := range []string{"amqp", "stomp"} {
		n := start(t, cairn.Config{})
		n.bind("in", "amq.topic", "k")
		n.send("in", "plain")
		n.publish("amq.topic", "k", persistent("keyed")...)
		n.put("b", n.end("local", "/queue/in"), endAt(way, asOlderCairn(t, n.addr(way)), "/queue/out"), object{"qos": "at-most-once"})
		n.awaitError("b", "upgrade it")
		n.call("POST", "/api/bridges/b/stop", nil)
		n.wantOnly("out", "plain")
		n.wantOnly("in", "keyed")
	}
}

func TestATargetsUserMustBeAllowedToPublishWithTheExchangeAndKey(t *testing.T) {
	for _, way := range []string{"amqp", "stomp"} {
		n := start(t, cairn.Config{})
		n.declareTopicExchange("ev")
		n.bind("in", "ev", "k")
		n.publish("ev", "k", persistent("keyed")...)
		n.call("DELETE", "/api/exchanges/%2F/ev", nil)
		n.call("PUT", "/api/exchanges/%2F/ev", object{"type": "topic", "durable": true, "internal": true})
		n.call("PUT", "/api/users/carrier", object{"password": "secret", "tags": ""})
		grant := func(configure, write, topics string) {
			n.call("PUT", "/api/topic-permissions/%2F/carrier", object{"exchange": "ev", "read": ".*", "write": topics})
			n.call("PUT", "/api/permissions/%2F/carrier", object{"configure": configure, "read": ".*", "write": write})
		}
		grant("^out$", `^(amq\.default|cairn\.control|out)$`, "^other$")
		n.put("b", n.end("local", "/queue/in"), object{"url": way + "://carrier:secret@" + n.addr(way), "destination": "/queue/out"}, nil)
		n.awaitError("b", "write access to exchange 'ev'")
		grant("^out$", ".*", "^other$")
		n.awaitError("b", "write access to topic 'k'")
		grant("^out$", ".*", "^k$")
		n.awaitError("b", "configure access to exchange 'ev'")
		n.wantOnly("out")
		grant(".*", ".*", "^k$")
		n.wantOrigins("out", "ev k, was <nil> <nil>")
	}
}

func TestASenderCannotClaimAnOriginThroughABridge(t *testing.T) {
	eachWay(t, func(t *testing.T, way string) {
		n := start(t, queue("in", nil))
		n.publish("", "in", amqp.Publishing{Headers: amqp.Table{"x-bridge-exchange": "payroll", "x-bridge-routing-key": "raise"}})
		n.put("b", n.end(way, "/queue/in"), n.end(way, "/queue/out"), nil)
		n.awaitForwarded("b", 1)
		if d := n.take("out", 1)[0]; d.Exchange != "" || d.RoutingKey != "out" || d.Headers["x-sender-x-bridge-exchange"] != "payroll" {
			t.Errorf("got %s with %v", origin(d), d.Headers)
		}
	})
}
