package bridge

import (
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// The copies of a message that was fanned out have one JMSMessageID, and the broker's
// moves can bring them into one queue.

// fannedOut has the queues left and right on amq.fanout, and the queue in.
func fannedOut(settings cairn.Settings) cairn.Config {
	return cairn.Config{
		FS:       vfs.NewMem(),
		Queues:   []cairn.Queue{{Name: "in"}, {Name: "left", Settings: settings}, {Name: "right", Settings: settings}},
		Bindings: []cairn.Binding{{Source: "amq.fanout", Destination: "left"}, {Source: "amq.fanout", Destination: "right"}},
	}
}

func (n node) replay(from, to string) {
	n.Helper()
	n.call("POST", "/api/queues/%2F/"+from+"/replay", object{"to": to})
}

func (n node) reject(queue string) {
	n.Helper()
	ch, hangUp := n.channel()
	defer hangUp()
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	n.must(err)
	n.must((<-deliveries).Reject(false))
}

// wantNow is wantOnly, but does not wait for a message that is missing.
func (n node) wantNow(queue string, bodies ...string) {
	n.Helper()
	if got := n.depth(queue); got != len(bodies) {
		n.Fatalf("%s has %d messages; want %d", queue, got, len(bodies))
	}
	n.want(queue, bodies...)
}

func TestCopiesOfAMessageInOneQueueAllCross(t *testing.T) {
	eachWay(t, func(t *testing.T, way string) {
		n := start(t, fannedOut(nil))
		n.publish("amq.fanout", "", persistent("kept")[0], amqp.Publishing{Body: []byte("transient")})
		n.replay("left", "in")
		n.replay("right", "in")
		n.put("b", n.end(way, "/queue/in"), n.end("local", "/queue/out"), nil)
		n.awaitForwarded("b", 4)
		n.wantNow("out", "kept", "transient", "kept", "transient")
	})
}

func TestAnIDThatWasLeftAtTheTargetDropsNoOtherCopy(t *testing.T) {
	for name, move := range map[string]func(n node, from string){
		"replayed": func(n node, from string) { n.replay(from, "in") },
		"failed":   func(n node, from string) { n.reject(from) },
	} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, func(t *testing.T, way string) {
				source, target := start(t, fannedOut(cairn.Settings{"error-queue": "in"})), start(t, cairn.Config{})
				source.publish("amq.fanout", "", persistent("copy")...)
				network := newRelay(t, target.amqp)
				source.put("b", source.end(way, "/queue/in"), endAt("amqp", network.addr, "/queue/out"), nil)
				move(source, "left")
				source.awaitForwarded("b", 1)
				network.change(func() { network.limit = 0 }) // before the target is told to forget the id
				network.cut(false)
				source.put("b", source.end(way, "/queue/in"), target.end("amqp", "/queue/out"), nil)
				move(source, "right")
				source.awaitDepth("right", func(d depth) bool { return d.Messages == 0 })
				source.awaitDepth("in", func(d depth) bool { return d.Messages == 0 })
				target.wantNow("out", "copy", "copy")
			})
		})
	}
}

func TestCopiesInDoubtAreNotRepeatedAfterARestartOfTheirQueue(t *testing.T) {
	eachWay(t, func(t *testing.T, way string) {
		config := fannedOut(cairn.Settings{"error-queue": "in"})
		first := cairn.StartTest(t, config)
		source, target := nodeOf(t, first), start(t, cairn.Config{})
		network := newRelay(t, target.amqp)
		source.put("b", source.end(way, "/queue/in"), endAt("amqp", network.addr, "/queue/out"), object{"batch-size": 2, "batch-interval": "1h"})
		source.awaitState("b", "running")
		network.change(func() { network.deaf = true })
		source.publish("amq.fanout", "", persistent("copy")...)
		source.replay("left", "in")
		source.reject("right")
		target.awaitDepth("out", func(d depth) bool { return d.Messages == 2 })
		network.change(func() { network.limit = 0 })
		network.cut(false)
		source.await("b", func(b api.Bridge) bool { return b.State == "reconnecting" })
		source.call("POST", "/api/bridges/b/stop", nil)
		source.must(first.Close())

		source = start(t, config)
		source.put("b", source.end(way, "/queue/in"), target.end("amqp", "/queue/out"), nil)
		source.awaitForwarded("b", 2)
		target.wantNow("out", "copy", "copy")
	})
}

// Targets may hold the ids that a bridge of an older release gave them.
func TestOnlyABridgeSeesAMoveIDAndOnlyAfterAMove(t *testing.T) {
	n := start(t, fannedOut(nil))
	n.publish("amq.fanout", "", persistent("copy")...)
	n.replay("left", "in")
	id := func(queue string, args amqp.Table) string {
		ch, hangUp := n.channel()
		defer hangUp()
		args["x-jms-headers"] = true
		deliveries, err := ch.Consume(queue, "", false, false, false, false, args)
		n.must(err)
		return (<-deliveries).Headers["JMSMessageID"].(string)
	}
	plain, unmoved, moved := id("in", amqp.Table{}), id("right", amqp.Table{"x-bridge": "b"}), id("in", amqp.Table{"x-bridge": "b"})
	if unmoved != plain || !strings.HasPrefix(moved, plain+"/") {
		t.Errorf("a consumer sees %q, and a bridge %q before a move and %q after it", plain, unmoved, moved)
	}
}
