package main

import (
	"bytes"
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// These messages have types that AMQP 0-9-1 and JSON lack.

func javaMap() wire.Message {
	char := wire.Value{Tag: wire.TagChar, Bits: 'c'}
	return wire.Message{
		Kind: wire.TypeMapMessage, Content: wire.Map(nil).Append(wire.Text("cents"), wire.Int32(1999)).Append(wire.Text("grade"), char),
		Properties: wire.Map(nil).Append(wire.Text("n"), wire.Int32(1)).Append(wire.Text("initial"), char),
		Priority:   7, Timestamp: 1_700_000_000_123, Expiration: 4_000_000_000_000, ReplyTo: javaQueue("replies"),
	}
}

func amqp10Map() *amqp.Message {
	return &amqp.Message{
		Header:      &amqp.MessageHeader{Durable: true, Priority: 7},
		Annotations: amqp.Annotations{"x-opt-jms-msg-type": int8(2), "x-opt-mine": amqp.UUID{1}},
		Properties: &amqp.MessageProperties{
			MessageID: "ID:scan-1", CorrelationID: uint64(5), Subject: new("scans"), AbsoluteExpiryTime: new(time.UnixMilli(4_000_000_000_000).UTC()),
		},
		ApplicationProperties: map[string]any{"n": uint64(2), "device": amqp.UUID{2}},
		Value:                 map[string]any{"cents": uint16(1999)},
		Footer:                amqp.Annotations{"x-opt-sum": "abc"},
	}
}

// sendMaps gives the JMSMessageID of the first.
func (b testBroker) sendMaps(queue string) string {
	id := b.javaClient("").send(queue, javaMap())
	b.amqp10Client("").send(queue, amqp10Map())
	return id
}

// wantMaps allows further properties, such as a bridge's or a dead letter's.
func (b testBroker) wantMaps(queue, id string) {
	b.t.Helper()
	got, want := b.javaClient("").receive(queue, wire.AckConsumed, wire.Exception{}), javaMap()
	if got.Kind != want.Kind || !bytes.Equal(got.Content, want.Content) || string(got.ID.AppendJMS(nil)) != id || got.Timestamp != want.Timestamp ||
		got.Priority != want.Priority || got.Expiration != want.Expiration || !reflect.DeepEqual(got.ReplyTo, want.ReplyTo) {
		b.t.Errorf("Java's message has become %+v", got)
	}
	for name, sent := range want.Properties.All() {
		if v, _ := got.Properties.Get(string(name)); !reflect.DeepEqual(v, sent) {
			b.t.Errorf("its property %s has become %+v", name, v)
		}
	}
	m, sent := b.amqp10Client("").receive(queue), amqp10Map()
	m.Properties.AbsoluteExpiryTime = new(m.Properties.AbsoluteExpiryTime.UTC())
	for what, pair := range map[string][2]any{
		"body": {m.Value, sent.Value}, "properties": {m.Properties, sent.Properties}, "footer": {m.Footer, sent.Footer},
		"priority": {m.Header.Priority, sent.Header.Priority}, "annotation": {m.Annotations["x-opt-mine"], sent.Annotations["x-opt-mine"]},
		"n": {m.ApplicationProperties["n"], uint64(2)}, "device": {m.ApplicationProperties["device"], amqp.UUID{2}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			b.t.Errorf("the AMQP 1.0 message's %s has become %#v", what, pair[0])
		}
	}
}

func TestJMSClientsAreListedWithTheirIDs(t *testing.T) {
	b := startBroker(t, cairn.Config{})
	java := b.javaClient("billing")
	java.call(&wire.ConsumerInfo{Consumer: wire.ConsumerID{Connection: java.id, Session: 1, Value: 1}, Destination: javaQueue("q"), Prefetch: 30, Selector: wire.Text("n = 1")})
	must(b.amqp10Client("scanner").session.NewReceiver(b.ctx, "q", &amqp.ReceiverOptions{Name: "scans"}))
	var listed []string
	for _, c := range must(peers.Get[[]api.Connection](b.ctx, b.HTTPAddr(), "/api/connections")) {
		listed = append(listed, fmt.Sprintf("%s|%s|%s|%d", c.Protocol, c.ClientID, c.ContainerID, c.Channels))
	}
	if slices.Sort(listed); !slices.Equal(listed, []string{"AMQP 1-0|scanner|scanner|1", "OpenWire 12|billing||1"}) {
		t.Errorf("the connections are %q", listed)
	}
	b.run("queues", "q").has("scans", string(java.id)+":1:1", "n = 1", " 30 ")
}

func TestJMSMessagesAreShownReadablyAndFoundByTheirSendersIDs(t *testing.T) {
	b := startBroker(t, cairn.Config{})
	id := b.sendMaps("q")
	b.javaClient("").send("q", wire.Message{Kind: wire.TypeTextMessage, Priority: 4, Content: wire.AppendTextContent(nil, wire.NewText("für Zoë 🧾"))})
	b.amqp10Client("").send("q", &amqp.Message{Properties: amqp10Map().Properties, Value: "the same id"})
	bodies := []string{`{"cents":1999,"grade":"c"}`, `{"cents":1999}`, "für Zoë 🧾", "the same id"}
	b.run("browse", "q").has(id, "ID:scan-1").has(bodies...)
	b.run("browse", "q", "--id", id).has(bodies[0], "header x-jms-body map", "sent 2023-11-1")

	for _, mode := range []string{"ack_requeue_true", "reject_requeue_true"} {
		answer, err := http.Post("http://guest:guest@"+b.HTTPAddr()+"/api/queues/%2F/q/get", "application/json", strings.NewReader(`{"count": 4, "ackmode": "`+mode+`"}`))
		if err != nil {
			t.Fatal(err)
		}
		var text bytes.Buffer
		must(text.ReadFrom(answer.Body))
		check(t, answer.Body.Close())
		for i, m := range must(decode[[4]api.Fetched](text.Bytes())) {
			if m.Payload.Payload != bodies[i] || i == 0 && *m.Properties.MessageID != id {
				t.Errorf("%s gave %s", mode, text.String())
			}
		}
	}

	b.awaitReady("q", 4)
	b.run("purge", "q", "--id", "ID:scan-1", "--dry-run").has("2 messages")
	b.run("purge", "q", "--id", parsed[api.Messages](b.run("browse", "q", "--json")).Messages[3].CairnID).has("1 message")
	b.run("purge", "q", "--selector", "n = 2 OR JMSTimestamp = 1700000000123").has("2 messages")
	b.run("receive", "q", patiently).is(bodies[2])
}

func TestAPoisonedMessageShowsItsCauseAndIsReplayedWhole(t *testing.T) {
	b := startBroker(t, cairn.Config{})
	java := b.javaClient("")
	id := java.send("q", javaMap())
	policy := "RedeliveryPolicy {destination = null, " + strings.Repeat("collisionAvoidanceFactor = 0.15, ", 20) + "preDispatchCheck = true}"
	java.receive("q", wire.AckPoison, wire.Exception{
		Class:   wire.Text("java.lang.Throwable"),
		Message: wire.Text("Delivery[7] exceeds redelivery policy limit:" + policy + ", cause:java.lang.IllegalStateException: no tax rate"),
	})
	b.awaitReady("ActiveMQ.DLQ", 1)
	b.run("browse", "ActiveMQ.DLQ").has(id, "IllegalStateException: no tax rate")
	b.run("replay", "ActiveMQ.DLQ", "--id", id).has("moved 1 message")
	if got, want := java.receive("q", wire.AckConsumed, wire.Exception{}), javaMap(); !bytes.Equal(got.Content, want.Content) || string(got.ID.AppendJMS(nil)) != id {
		t.Errorf("it has come back as %+v", got)
	}
}

func TestJMSMessagesKeepTheirTypesThroughAMoveABackupAndARestore(t *testing.T) {
	b, file, dir := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "moved"}}}), filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "data")
	id := b.sendMaps("q")
	b.run("replay", "q", "--to", "moved").has("moved 2 messages")
	b.run("backup", file)
	newShell(t).run("restore", file, "--data", dir)
	newShell(t).run("check", "--data", dir).has("is whole", "2 messages")
	startBroker(t, cairn.Config{DataDir: dir}).wantMaps("moved", id)
}

func TestABridgeWithinABrokerKeepsAMessagesEncoding(t *testing.T) {
	between := func(from, to string) cairn.Bridge {
		return cairn.Bridge{Name: from, Source: cairn.BridgeSource{Destination: "/queue/" + from}, Target: cairn.BridgeTarget{Destination: "/queue/" + to}}
	}
	b := startBroker(t, cairn.Config{Bridges: []cairn.Bridge{between("a", "b"), between("b", "c")}, Queues: []cairn.Queue{{Name: "c"}}})
	id := b.sendMaps("a")
	b.awaitReady("c", 2)
	b.run("browse", "c", "--full").has("header x-bridge-path").lacks("x-bridge-message-id")
	b.wantMaps("c", id)
}

// An exactly-once bridge that took the sender's id for a message's identity would drop the last.
func TestABridgeCarriesJMSMessagesByEveryProtocolThoughTheirIDsRepeat(t *testing.T) {
	far := startBroker(t, cairn.Config{})
	ends := func(b testBroker) map[string]string {
		return map[string]string{"amqp": "amqp://guest:guest@" + b.AMQPAddr(), "stomp": "stomp://guest:guest@" + b.STOMPAddr()}
	}
	var config cairn.Config
	for way, url := range ends(far) {
		for _, name := range []string{"pull-" + way, "push-" + way} {
			bridge := cairn.Bridge{Name: name, QoS: "exactly-once"}
			bridge.Source.Destination, bridge.Target.Destination = "/queue/"+name, "/queue/"+name
			if bridge.Source.URL = url; name == "push-"+way {
				bridge.Source.URL, bridge.Target.URL = "", url
			}
			config.Bridges, config.Queues = append(config.Bridges, bridge), append(config.Queues, cairn.Queue{Name: name})
		}
	}
	near := startBroker(t, config)
	for _, bridge := range config.Bridges {
		from, to := far, near
		if bridge.Source.URL == "" {
			from, to = near, far
		}
		id := from.sendMaps(bridge.Name)
		from.amqp10Client("").send(bridge.Name, &amqp.Message{Properties: amqp10Map().Properties, Value: "the same id"})
		from.awaitReady(bridge.Name, 0)
		to.run("browse", bridge.Name, "--full").has(id, `{"cents":1999,"grade":"c"}`, `{"cents":1999}`, "the same id", "header x-jms-body map", "header n 2")
	}
}
