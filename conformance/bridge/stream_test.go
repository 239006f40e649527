//go:build peers

package bridge

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

var stream = amqp.Table{"x-queue-type": "stream"}

func (n node) awaitOffset(name string, next int64) {
	n.Helper()
	n.await(name, func(b api.Bridge) bool { return b.NextOffset != nil && *b.NextOffset == next })
}

// streamIsReadOnce has n bridge from a stream of the source.
func streamIsReadOnce(n, source node) {
	from, to := source.end("amqp", "/amq/queue/log"), n.end("local", "/queue/in")
	source.declare("log", stream)
	source.send("log", numbers(600)...)
	n.put("b", from, to, nil)
	if n.awaitOffset("b", 600); n.awaitState("b", "running").QoS != "exactly-once" {
		n.Error("it does not run at exactly-once")
	}
	if first := n.take("in", 1)[0]; first.Headers["x-original-stream-offset"] != int64(0) || first.Headers["x-stream-offset"] != nil {
		n.Errorf("the first message has the headers %v", first.Headers)
	}
	n.wantOnly("in", numbers(600)[1:]...)

	n.call("POST", "/api/bridges/b/stop", nil)
	source.send("log", "while", "stopped")
	n.put("b", from, to, object{"batch-size": 1, "async": false})
	n.awaitOffset("b", 602)
	n.wantOnly("in", "while", "stopped")

	// Another stream of the same name is read from its start, though it is longer.
	n.call("POST", "/api/bridges/b/stop", nil)
	source.call("DELETE", "/api/queues/%2F/log", nil)
	source.declare("log", stream)
	source.send("log", numbers(700)...)
	n.put("b", from, to, nil)
	n.awaitOffset("b", 700)
	n.wantOnly("in", numbers(700)...)

	n.call("DELETE", "/api/bridges/b", nil)
	n.put("b", from, to, nil)
	n.awaitOffset("b", 700)
	n.wantOnly("in", numbers(700)...)
}
