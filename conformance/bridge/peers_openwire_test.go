//go:build peers

package bridge

import (
	"flag"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"testing"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/openwire/wire"
)

var xaKills = flag.Int("xa-kills", 10, "kills in the test from Cairn to ActiveMQ by XA")

func startActiveMQ(t *testing.T) process {
	b, err := peers.StartActiveMQ(t.Context(), peers.Options{Dir: t.TempDir(), Port: *peerPort})
	return adopt(t, b, err)
}

func TestActiveMQOverOpenWire(t *testing.T) {
	active := startActiveMQ(t)
	far := active.broker.OpenWireAddr
	for name, test := range openWireCases {
		t.Run(name, func(t *testing.T) { test(start(t, queue("in", touchy)), far, name) })
	}
	for name, when := range map[string]moment{"killed-prepared": beforeIt, "killed-committed": afterIt} {
		t.Run(name, func(t *testing.T) {
			n := start(t, queue("in", touchy))
			path := leaveInDoubt(n, far, name, wire.CommitTwoPhase, when)
			active.killAndRestart()
			path.mend()
			wantAllOnce(n, far, name)
		})
	}
	t.Run("its STOMP clients can ack what has crossed", func(t *testing.T) {
		n := start(t, cairn.Config{})
		sent, target := bytesMessages("a", "b"), endAt("tcp", far, "/queue/mixed")
		n.put("there", n.end("local", "/queue/in"), target, nil)
		wantWarning(n, "there", "target.new-message-ids")
		target["new-message-ids"] = true
		n.put("there", n.end("local", "/queue/in"), target, nil)
		n.dialJMS(n.stomp).post(jmsQueue("in"), sent...)
		n.put("back", active.end("stomp", "/queue/mixed"), n.end("local", "/queue/out"), nil)
		n.awaitForwarded("back", 2)
		n.call("DELETE", "/api/bridges/back", nil)
		n.dialJMS(far).wantOnly("mixed")
		if d := n.take("out", 1)[0]; d.Headers["x-original-message-id"] != string(sent[0].ID.AppendJMS(nil)) {
			t.Errorf("got %+v", d)
		}
	})
	t.Run("a message beyond its frame size stays at the source", func(t *testing.T) {
		n, large := start(t, queue("in", nil)), strings.Repeat("x", 100_000)
		n.must(peers.EditActiveMQ(t.Context(), active.broker, far, far+"?wireFormat.maxFrameSize=100000"))
		n.dialJMS(n.stomp).post(jmsQueue("in"), bytesMessages(large[:90_000], large, "c")...)
		n.put("b", n.end("local", "/queue/in"), endAt("tcp", far, "/queue/large"), nil)
		wantStop(n, "b", 1, "maxFrameSize")
		n.wantOnly("in", large, "c")
	})
	t.Run("a full queue gets no part of a batch", func(t *testing.T) {
		n, bodies := start(t, queue("in", touchy)), numbers(60)
		n.must(peers.EditActiveMQ(t.Context(), active.broker, "<policyEntries>",
			`<policyEntries><policyEntry queue="full" memoryLimit="32kb"><pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>`))
		n.send("in", bodies...)
		n.put("b", n.end("local", "/queue/in"), endAt("tcp", far, "/queue/full"), object{"transaction-timeout": "2s"})
		n.awaitError("b", "transaction-timeout")
		n.put("back", endAt("tcp", far, "/queue/full"), n.end("local", "/queue/out"), nil)
		n.awaitForwarded("b", len(bodies))
		n.awaitForwarded("back", len(bodies))
		n.wantOnly("out", bodies...)
	})
}

func TestKillsOfEitherEndWithActiveMQAsTheTarget(t *testing.T) {
	source, active := serve(t, build(t)), startActiveMQ(t)
	x := crossing{source: source, target: active, network: newRelay(t, active.broker.OpenWireAddr), qos: "exactly-once", faults: *xaKills, onlyKills: true}
	source.declare("in", nil)
	x.send = func(bodies ...string) { source.send("in", bodies...) }
	x.fill()
	x.disturb(source.node, endAt("local", "", "/queue/in"), endAt("tcp", x.network.addr, "/queue/out"))
	for left := *messageCount; left > 0; { // patience is for each step
		left = source.awaitDepth("in", func(d depth) bool { return d.Messages < left || d.Messages == 0 }).Messages
	}
	c := source.dialJMS(active.broker.OpenWireAddr)
	c.wantPrepared(0)
	c.post(jmsQueue("out"), bytesMessages("end")...)
	var arrived []int
	for m := range c.drain("out") {
		n, err := strconv.Atoi(string(m.Content))
		if err != nil {
			break
		}
		arrived = append(arrived, n)
	}
	x.judge(arrived)
	source.dialJMS(active.broker.OpenWireAddr).wantOnly("ActiveMQ.DLQ")
	if b := source.awaitState("b", "running"); b.QoS != x.qos {
		t.Errorf("the bridge ran at %s", b.QoS)
	}
}

// drain yields a queue's messages for ever, and acks them as it goes. Outside a transaction
// ActiveMQ would sync each ack.
func (c *jmsClient) drain(queue string) iter.Seq[*wire.Message] {
	const prefetch = 1000
	return func(yield func(*wire.Message) bool) {
		consumer := wire.ConsumerID{Connection: c.id, Session: 1, Value: 1}
		c.ask(&wire.ConsumerInfo{Consumer: consumer, Destination: jmsQueue(queue), Prefetch: prefetch})
		for n := 1; ; n++ {
			for len(c.dispatches) == 0 {
				c.read()
			}
			m := &c.dispatches[0].Message
			if c.dispatches = c.dispatches[1:]; !yield(m) {
				return
			}
			if n%(prefetch/2) == 0 {
				tx := wire.TransactionID{Kind: wire.TypeLocalTransaction, Value: int64(n), Connection: c.id}
				c.ask(&wire.TransactionInfo{ConnectionID: c.id, Transaction: tx, Operation: wire.Begin})
				c.ask(&wire.MessageAck{Destination: jmsQueue(queue), Transaction: tx, Consumer: consumer, Kind: wire.AckConsumed, Last: m.ID, Count: prefetch / 2})
				c.ask(&wire.TransactionInfo{ConnectionID: c.id, Transaction: tx, Operation: wire.CommitOnePhase})
			}
		}
	}
}

func TestFailoversAtEitherEndKeepExactlyOnceOverOpenWire(t *testing.T) {
	binary := build(t)
	for _, host := range []string{"source", "target"} {
		t.Run(fmt.Sprint("at the ", host), func(t *testing.T) {
			crossBetween(serveCluster(t, binary), serveCluster(t, binary), "exactly-once", "tcp", host)
		})
	}
}
