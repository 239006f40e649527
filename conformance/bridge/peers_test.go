//go:build peers

package bridge

import (
	"flag"
	"os/exec"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/peers"
)

var (
	peerFaults = flag.Int("peer-faults", 6, "kills and cuts in each kill test with RabbitMQ or ActiveMQ")
	peerPort   = flag.Int("port", 0, "first of six ports for RabbitMQ and ActiveMQ (default: free ones)")
)

var quorum = amqp.Table{"x-queue-type": "quorum"}

func (p process) in(t *testing.T) process {
	p.T = t
	return p
}

func withIDs(end object) object {
	end["unique-ids"] = true
	return end
}

func TestRabbitMQ(t *testing.T) {
	b, err := peers.StartRabbitMQ(t.Context(), peers.Options{Dir: t.TempDir(), Port: *peerPort})
	rabbit := adopt(t, b, err)
	for name, test := range map[string]func(n, rabbit node){
		"as a target it refuses or degrades":      rabbitTarget,
		"as a source it is asked what it can do":  rabbitSource,
		"a returned message stays":                rabbitReturns,
		"an absent target uses up no deliveries":  rabbitKeepsMessages,
		"a message without an id stops it":        rabbitLacksID,
		"a message that comes back stops it":      rabbitLoop,
		"STOMP reaches it too, but gives less":    rabbitOverSTOMP,
		"topics are kept over AMQP":               func(n, rabbit node) { peerTopic(n, rabbit, "amqp", okay) },
		"topics are kept over STOMP":              func(n, rabbit node) { peerTopic(n, rabbit, "stomp", okay) },
		"properties cross it in both directions":  rabbitProperties,
		"its TTL queue's messages keep their key": deadLettersFindTheirWay,
		"a stream is read from its start":         rabbitStream,
		"headers do not shape its queue":          rabbitShaping,
		"a deleted queue is made again":           rabbitDeletedQueue,
		"keys are kept in both directions":        rabbitKeepKey,
	} {
		t.Run(name, func(t *testing.T) { test(start(t, queue("in", nil)), rabbit.in(t).node) })
	}
	t.Run("kills from a stream", func(t *testing.T) {
		x := crossing{source: rabbit.in(t), target: serve(t, build(t)), network: newRelay(t, rabbit.amqp), qos: "exactly-once", faults: *peerFaults}
		x.source.declare("killed-log", stream)
		x.send = func(bodies ...string) { x.source.send("killed-log", bodies...) }
		x.fill()
		x.run(x.target.node, endAt("amqp", x.network.addr, "/amq/queue/killed-log"), endAt("local", "", "/queue/out"))
	})
	t.Run("kills", func(t *testing.T) {
		x := crossing{source: rabbit.in(t), target: serve(t, build(t)), network: newRelay(t, rabbit.amqp), qos: "exactly-once", faults: *peerFaults}
		x.source.declare("kills", quorum)
		x.send = func(bodies ...string) { x.source.send("kills", bodies...) }
		x.fill()
		x.run(x.target.node, withIDs(endAt("amqp", x.network.addr, "/queue/kills")), endAt("local", "", "/queue/out"))
	})
}

func rabbitTarget(n, rabbit node) {
	n.send("in", "a", "b")
	n.put("b", n.end("local", "/queue/in"), rabbit.end("amqp", "/queue/degraded"), nil)
	wantFailure(n, "b", "the target is RabbitMQ, which cannot remember")
	rabbit.wantOnly("degraded")
	n.put("b", n.end("local", "/queue/in"), rabbit.end("amqp", "/queue/degraded"), object{"qos-degradation-allowed": true})
	if b := n.awaitState("b", "running"); b.QoS != "duplicate-okay" || b.RequestedQoS != "exactly-once" || !strings.Contains(b.Degraded, "RabbitMQ") {
		n.Errorf("it does not say that it is degraded: %+v", b)
	}
	n.awaitForwarded("b", 2)
	rabbit.wantOnly("degraded", "a", "b")
}

func rabbitSource(n, rabbit node) {
	rabbit.declare("classic", amqp.Table{"x-message-ttl": 600000})
	rabbit.declare("shaped", amqp.Table{
		"x-queue-type": "quorum", "x-message-ttl": 600000, "x-dead-letter-exchange": "amq.direct", "x-single-active-consumer": true, "x-delivery-limit": 50,
	})
	out := n.end("local", "/queue/in")
	n.put("b", rabbit.end("amqp", "/queue/shaped"), out, nil)
	wantFailure(n, "b", "source.unique-ids")
	n.put("b", withIDs(rabbit.end("amqp", "/queue/classic")), out, nil)
	wantFailure(n, "b", "must be a quorum queue")
	n.put("b", rabbit.end("amqp", "/queue/classic"), out, object{"qos": "duplicate-okay", "selector": "a = 1"})
	wantFailure(n, "b", "RabbitMQ cannot apply a selector")
	n.put("b", withIDs(rabbit.end("amqp", "/queue/shaped")), out, nil)
	if b := n.awaitState("b", "running"); b.QoS != "exactly-once" {
		n.Errorf("from a quorum queue with arguments: %+v", b)
	}
	rabbit.send("shaped", "a")
	n.want("in", "a")
}

func rabbitReturns(n, rabbit node) {
	n.send("in", numbers(25)...)
	n.put("b", n.end("local", "/queue/in"), rabbit.end("amqp", "/exchange/amq.direct/returned"), okay)
	if n.awaitError("b", "NO_ROUTE"); n.depth("in") != 25 {
		n.Fatal("returned messages have left the source")
	}
	n.call("POST", "/api/bridges/b/stop", nil)
	rabbit.bind("returned", "amq.direct", "returned")
	n.call("POST", "/api/bridges/b/start", nil)
	n.awaitForwarded("b", 25)
	rabbit.wantOnly("returned", numbers(25)...)
}

func rabbitKeepsMessages(n, rabbit node) {
	rabbit.declare("limited", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1})
	rabbit.send("limited", "a", "b")
	n.put("b", withIDs(rabbit.end("amqp", "/queue/limited")), n.end("local", "/exchange/amq.direct/k"), nil)
	n.awaitFailures("b", 5)
	n.bind("in", "amq.direct", "k")
	n.awaitForwarded("b", 2)
	n.wantOnly("in", "a", "b")
}

func rabbitLacksID(n, rabbit node) {
	rabbit.declare("nameless", quorum)
	messages := persistent("a", "b", "c")
	messages[1].MessageId = ""
	rabbit.publish("", "nameless", messages...)
	n.put("b", withIDs(rabbit.end("amqp", "/queue/nameless")), n.end("local", "/queue/in"), nil)
	if b := n.awaitError("b", "no message-id"); b.State != "failed" {
		n.Errorf("%+v", b)
	}
	n.wantOnly("in", "a")
	rabbit.want("nameless", "b", "c")
}

func rabbitLoop(n, rabbit node) {
	rabbit.declare("loop", nil)
	rabbit.send("loop", "a")
	n.put("here", rabbit.end("amqp", "/queue/loop"), n.end("local", "/queue/in"), okay)
	n.put("back", n.end("local", "/queue/in"), rabbit.end("amqp", "/queue/loop"), okay)
	n.awaitError("here", "has come back")
	rabbit.want("loop", "a")
}

func rabbitOverSTOMP(n, rabbit node) {
	in := n.end("local", "/queue/in")
	n.put("b", in, rabbit.end("stomp", "/exchange/amq.direct/k"), okay)
	wantFailure(n, "b", "no queue takes")
	n.put("b", rabbit.end("stomp", "/queue/text"), in, nil)
	wantFailure(n, "b", "use an amqp:// URL")
	n.put("b", in, rabbit.end("stomp", "/queue/text"), okay)
	n.put("back", rabbit.end("stomp", "/queue/text"), n.end("local", "/queue/out"), okay)
	n.send("in", numbers(600)...)
	n.awaitForwarded("back", 600)
	wantWarning(n, "back", "use an amqp:// URL")
	n.wantOnly("out", numbers(600)...)
}

func rabbitProperties(n, rabbit node) {
	n.put("b", n.end("local", "/queue/in"), rabbit.end("amqp", "/queue/typed"), okay)
	n.put("back", rabbit.end("amqp", "/queue/typed"), n.end("local", "/queue/out"), okay)
	n.publish("", "in", rich())
	n.awaitForwarded("back", 1)
	checkRich(n.T, n.take("out", 1)[0], true)
}

func rabbitStream(n, rabbit node) {
	streamIsReadOnce(n, rabbit)
	for _, destination := range []string{"/queue/log", "/amq/queue/log"} {
		n.put("b", rabbit.end("stomp", destination), n.end("local", "/queue/in"), okay)
		wantFailure(n, "b", "is a stream")
	}
}

func rabbitShaping(n, rabbit node) {
	n.publish("", "in", shaping(), rich())
	n.put("b", n.end("local", "/queue/in"), rabbit.end("stomp", "/queue/unshaped"), object{"qos": "at-most-once"})
	n.awaitForwarded("b", 2)
	rabbit.declare("unshaped", nil) // which is refused if it has other flags or arguments
	if got := rabbit.take("unshaped", 2); got[0].Headers["x-sender-x-message-ttl"] != "1" || !got[1].Timestamp.Equal(rich().Timestamp) {
		n.Errorf("got %+v", got)
	}
}

func rabbitDeletedQueue(n, rabbit node) {
	for _, way := range ways[1:] {
		name := "deleted-" + way
		n.put(way, n.end("local", "/queue/"+name), rabbit.end(way, "/queue/"+name), okay)
		n.awaitState(way, "running")
		n.send(name, "before")
		n.awaitForwarded(way, 1)
		rabbit.call("DELETE", "/api/queues/%2F/"+name, nil)
		n.send(name, numbers(25)...)
		n.awaitForwarded(way, 26)
		rabbit.declare(name, nil)
		rabbit.wantOnly(name, numbers(25)...)
	}
}

func rabbitKeepKey(n, rabbit node) {
	rabbit.declareTopicExchange("ev")
	n.bind("heard", "amq.topic", "#")
	n.bind("in", "amq.direct", awkwardKey)
	for _, way := range []string{"amqp", "stomp"} {
		n.put(way, rabbit.end(way, "/exchange/ev/#"), keepingKeys(n.end("local", "/topic/#")), okay)
		n.awaitState(way, "running")
	}
	n.put("b", n.end("local", "/queue/in"), keepingKeys(rabbit.end("amqp", "/exchange/ev")), okay)
	n.publish("amq.direct", awkwardKey, persistent("a")...)
	want := "amq.topic " + awkwardKey + ", was amq.direct " + awkwardKey
	n.wantOrigins("heard", want, want)
}

// peerTopic sends to the peer's topic by one bridge, and reads it by another.
func peerTopic(n, peer node, way string, keys object) {
	topic := peer.end(way, "/topic/news."+way)
	n.put("back", topic, n.end("local", "/queue/out"), keys)
	n.awaitState("back", "running")
	n.call("POST", "/api/bridges/back/stop", nil)
	n.put("b", n.end("local", "/queue/in"), topic, okay)
	n.send("in", "while", "away")
	n.awaitForwarded("b", 2)
	n.call("POST", "/api/bridges/back/start", nil)
	n.awaitForwarded("back", 2)
	n.call("DELETE", "/api/bridges/back", nil)
	n.send("in", "deleted")
	n.awaitForwarded("b", 3)
	n.put("back", topic, n.end("local", "/queue/out"), keys)
	n.awaitState("back", "running")
	n.send("in", "anew")
	n.want("out", "while", "away", "anew")
}

func TestActiveMQ(t *testing.T) {
	active := startActiveMQ(t)
	t.Run("topics are kept", func(t *testing.T) { peerTopic(start(t, queue("in", nil)), active.node, "stomp", nil) })
	t.Run("a Map, Object or Stream message stops it", func(t *testing.T) {
		n := start(t, cairn.Config{})
		java := exec.CommandContext(t.Context(), "java", "-cp", "/usr/share/activemq/lib/*", "testdata/SendKinds.java", "tcp://"+active.broker.OpenWireAddr)
		if output, err := java.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		for _, kind := range []string{"map", "object", "stream"} {
			n.put(kind, active.end("stomp", "/queue/"+kind), n.end("local", "/queue/"+kind), nil)
			wantStop(n, kind, 1, "Map, Object or Stream")
			n.wantOnly(kind, "text 😀\x00")
			n.call("POST", "/api/bridges/"+kind+"/start", nil)
			wantStop(n, kind, 1, "Map, Object or Stream") // so it is still there
		}
	})
	t.Run("an edit that is taken back finds the backlog", func(t *testing.T) {
		n, topic := start(t, queue("in", nil)), active.end("stomp", "/topic/edited")
		n.put("back", topic, n.end("local", "/queue/out"), nil)
		n.awaitState("back", "running")
		n.call("POST", "/api/bridges/back/stop", nil)
		n.put("b", n.end("local", "/queue/in"), topic, okay)
		n.send("in", "waiting")
		n.awaitForwarded("b", 1)
		n.put("back", topic, n.end("local", "/queue/out"), object{"selector": "a = 1"})
		n.awaitState("back", "running")
		n.put("back", topic, n.end("local", "/queue/out"), nil)
		n.want("out", "waiting")
	})
	t.Run("it applies a selector, and keeps priority and lifetime", func(t *testing.T) {
		n := start(t, queue("in", nil))
		n.put("b", n.end("local", "/queue/in"), active.end("stomp", "/queue/chosen"), nil)
		wantFailure(n, "b", "the target is ActiveMQ")
		n.put("b", n.end("local", "/queue/in"), active.end("stomp", "/queue/chosen"), okay)
		n.put("back", active.end("stomp", "/queue/chosen"), n.end("local", "/queue/out"), object{"selector": "text = 'a:b'"})
		n.publish("", "in", persistent("other")[0], rich())
		n.awaitForwarded("back", 1)
		checkRich(t, n.take("out", 1)[0], false)
	})
	t.Run("kills", func(t *testing.T) {
		x := crossing{source: active.in(t), target: serve(t, build(t)), network: newRelay(t, active.stomp), qos: "exactly-once", faults: *peerFaults}
		feeder, sent := start(t, cairn.Config{}), 0
		feeder.put("feed", feeder.end("local", "/queue/in"), active.end("stomp", "/queue/kills"), object{"qos": "duplicate-okay", "batch-size": 500, "transaction-timeout": "5m"})
		feeder.awaitState("feed", "running")
		x.send = func(bodies ...string) {
			feeder.send("in", bodies...)
			sent += len(bodies)
			feeder.awaitForwarded("feed", sent)
		}
		x.fill()
		x.run(x.target.node, endAt("stomp", x.network.addr, "/queue/kills"), endAt("local", "", "/queue/out"))
	})
}
