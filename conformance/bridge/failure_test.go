package bridge

import (
	"strings"
	"testing"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// touchy would lose or delay a message that a bridge's retries counted against.
var touchy = cairn.Settings{"max-deliveries": "1", "redelivery-delay": "1h"}

func TestAnUnroutableMessageStaysAtTheSource(t *testing.T) {
	eachWay(t, func(t *testing.T, way string) {
		n := start(t, queue("in", touchy))
		n.send("in", numbers(50)...)
		n.put("b", n.end(way, "/queue/in"), n.end(way, "/exchange/amq.direct/k"), nil)
		n.awaitFailures("b", 3)
		if b := n.awaitError("b", "no queue takes messages for /exchange/amq.direct/k"); b.Forwarded != 0 || n.depth("in") != 50 {
			t.Fatalf("%d at the source, and %+v", n.depth("in"), b)
		}
		n.bind("out", "amq.direct", "k")
		n.awaitForwarded("b", 50)
		n.wantOnly("out", numbers(50)...)
		n.await("b", func(b api.Bridge) bool { return b.Error == "" && b.State == "running" })
	})
}

func TestAFullTargetKeepsOrderAtEveryLevel(t *testing.T) {
	eachWay(t, func(t *testing.T, way string) {
		n := start(t, cairn.Config{})
		for _, qos := range []string{"exactly-once", "duplicate-okay", "at-most-once"} {
			n.declare("in."+qos, nil)
			n.declare(qos, object{"x-max-length": 7, "x-overflow": "reject-publish"}) // less than a batch
			n.send("in."+qos, numbers(30)...)
			n.put(qos, n.end("local", "/queue/in."+qos), n.end(way, "/queue/"+qos), object{"qos": qos})
			n.awaitDepth(qos, func(d depth) bool { return d.Messages == 7 })
			n.awaitError(qos, "is full")
			n.want(qos, numbers(30)...)
			n.awaitForwarded(qos, 30)
			n.wantOnly(qos)
		}
	})
}

func TestWhatIsAheadOfARefusedMessageGetsThrough(t *testing.T) {
	source, target := start(t, queue("in", nil)), start(t, cairn.Config{Limits: cairn.Limits{MaxBody: 100}})
	large := strings.Repeat("x", 101)
	source.send("in", "a", "b", large, "c")
	source.put("b", source.end("local", "/queue/in"), target.end("amqp", "/queue/out"), nil)
	source.awaitForwarded("b", 2)
	source.awaitError("b", "larger than configured max size")
	source.call("POST", "/api/bridges/b/stop", nil)
	target.wantOnly("out", "a", "b")
	source.wantOnly("in", large, "c")
}

// The originals fill the target, which must not refuse their repeats for that.
func TestALostCommitAnswerRepeatsNothing(t *testing.T) {
	for _, way := range ways[1:] {
		source, target := start(t, queue("in", touchy)), start(t, queue("out", cairn.Settings{"max-length": "3", "overflow": "reject-publish"}))
		network := newRelay(t, target.addr(way))
		source.put("b", source.end("local", "/queue/in"), endAt(way, network.addr, "/queue/out"), object{"batch-size": 3, "batch-interval": "1h"})
		source.awaitState("b", "running")
		network.change(func() { network.deaf = true })
		source.send("in", "a", "b", "c")
		target.awaitDepth("out", func(d depth) bool { return d.Messages == 3 })
		network.cut(true)
		source.awaitForwarded("b", 3)
		target.want("out", "a", "b", "c")
		target.wantOnly("out")
	}
}

func TestAStopReturnsAHalfFullBatch(t *testing.T) {
	eachWay(t, func(t *testing.T, way string) {
		n := start(t, queue("in", touchy))
		n.declare("out", nil)
		n.send("in", "a", "b")
		n.put("b", n.end(way, "/queue/in"), n.end(way, "/queue/out"), object{"batch-size": 4, "batch-interval": "1h", "qos": "duplicate-okay"})
		n.awaitDepth("in", func(d depth) bool { return d.Unacked == 2 })
		n.call("POST", "/api/bridges/b/stop", nil)
		n.awaitDepth("in", func(d depth) bool { return d == depth{Messages: 2} })
		n.wantOnly("out")
		n.call("POST", "/api/bridges/b/start", nil)
		n.send("in", "c", "d")
		n.awaitForwarded("b", 4)
		n.wantOnly("out", "a", "b", "c", "d")
	})
}

func TestTwoBrokersMayEachHaveABridgeOfOneName(t *testing.T) {
	target := start(t, cairn.Config{})
	sources := []node{start(t, queue("in", nil)), start(t, queue("in", nil))}
	for _, n := range sources {
		n.put("orders", n.end("local", "/queue/in"), target.end("amqp", "/queue/out"), nil)
		n.awaitState("orders", "running")
	}
	for _, n := range sources {
		n.send("in", "a")
		n.awaitForwarded("orders", 1)
		if failures := n.metric(`cairn_bridge_failures_total{bridge="orders"}`); failures != 0 {
			t.Errorf("one bridge has fenced the other %d times", failures)
		}
	}
	target.wantOnly("out", "a", "a")
}

func TestADeletedQueueIsMadeAgain(t *testing.T) {
	eachWay(t, func(t *testing.T, way string) {
		n := start(t, queue("out", nil))
		n.put("b", n.end(way, "/queue/in"), n.end(way, "/queue/out"), nil)
		n.awaitState("b", "running")
		n.call("DELETE", "/api/queues/%2F/in", nil)
		n.awaitFailures("b", 1)
		n.awaitState("b", "running")
		n.call("DELETE", "/api/queues/%2F/out", nil)
		n.send("in", "a")
		n.awaitForwarded("b", 1)
		n.wantOnly("out", "a")
	})
}
