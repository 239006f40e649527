package bridge

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/openwire/wire"
)

// openWireCases run between a new Cairn and another broker, which may be shared. Each
// has a name of its own for the queues and topics there.
var openWireCases = map[string]func(n node, far, name string){
	"whole":    messagesCrossWhole,
	"others":   otherProtocolsCrossToo,
	"selector": selectorLeavesTheRest,
	"topic":    topicsAreKept,
	"back":     aMessageCanGoBack,
	"window":   aTopicOutlastsItsWindow,

	"prepare-answer": lostAt(wire.Prepare, afterIt),
	"commit":         lostAt(wire.CommitTwoPhase, beforeIt),
	"commit-answer":  lostAt(wire.CommitTwoPhase, afterIt),
	"deleted":        deletedInDoubt,
	"made-again":     deletedInDoubtAndMadeAgain,
	"redirected":     redirectedInDoubt,
	"unreachable":    redirectedFromAnUnreachableTarget,
	"foreign":        otherBranchesAreLeftAlone,
}

func TestOpenWire(t *testing.T) {
	t.Parallel()
	far := start(t, cairn.Config{})
	for name, test := range openWireCases {
		t.Run(name, func(t *testing.T) { test(start(t, queue("in", touchy)), far.stomp, name) })
	}
}

func everyKind() []*wire.Message {
	var compressed bytes.Buffer
	w := zlib.NewWriter(&compressed)
	_, _ = w.Write(wire.AppendTextContent(nil, wire.NewText("packed")))
	_ = w.Close()
	letter := wire.Value{Tag: wire.TagChar, Bits: 'x'}
	messages := []*wire.Message{
		{Kind: wire.TypeTextMessage, Content: wire.AppendTextContent(nil, wire.NewText("😀\x00"))},
		{Kind: wire.TypeTextMessage},
		{Kind: wire.TypeTextMessage, Content: compressed.Bytes(), Compressed: true},
		{Kind: wire.TypeBytesMessage, Content: []byte{0, 0xFF}},
		{Kind: wire.TypeMapMessage, Content: wire.Map(nil).Append(wire.Text("letter"), letter)},
		{Kind: wire.TypeStreamMessage, Content: wire.Stream(nil).Append(letter).Append(wire.Int64(7))},
		{Kind: wire.TypeObjectMessage, Content: []byte("\xac\xed\x00\x05t\x00\x01a")},
		{Kind: wire.TypePlainMessage},
	}
	now := time.Now().UnixMilli()
	for i, m := range messages {
		m.Persistent, m.Priority, m.Timestamp, m.Expiration = true, uint8(len(messages)-1-i), now-int64(i), now+lifetime
		m.CorrelationID, m.JMSType, m.ReplyTo, m.Group, m.GroupSequence = wire.Text("c"), wire.Text("order"), jmsTopic("replies"), wire.Text("g"), int32(i+1)
		m.Properties = wire.Map(nil).Append(wire.Text("short"), wire.Value{Tag: wire.TagShort, Bits: 3}).Append(wire.Text("text"), wire.String(wire.Text("7")))
	}
	return messages
}

// describe gives what an application can see of a message, less the bridge's path.
func describe(m *wire.Message) string {
	var properties []string
	for name, value := range m.Properties.All() {
		if string(name) != "x-bridge-path" {
			properties = append(properties, fmt.Sprint(name, value))
		}
	}
	slices.Sort(properties)
	return fmt.Sprintf("%s %d %q %v", m.ID.AppendJMS(nil), m.Kind, m.Content, []any{
		m.Content == nil, m.Compressed, m.Persistent, m.Priority, m.Timestamp, m.Expiration, m.RedeliveryCounter,
		m.CorrelationID, m.JMSType, m.ReplyTo, m.Group, m.GroupSequence, properties,
	})
}

func messagesCrossWhole(n node, far, name string) {
	c := n.dialJMS(far)
	for _, qos := range []string{"exactly-once", "duplicate-okay", "at-most-once"} {
		name, sent := name+"."+qos, everyKind()
		c.post(jmsQueue(name), sent...)
		n.put("here."+qos, endAt("tcp", far, "/queue/"+name), n.end("local", "/queue/"+name), object{"qos": qos, "batch-size": 3})
		n.put("back."+qos, n.end("local", "/queue/"+name), endAt("tcp", far, "/queue/"+name+".out"), object{"qos": qos, "batch-size": 3})
		n.awaitForwarded("back."+qos, len(sent))
		for i, m := range c.receive(name+".out", len(sent)) {
			if got, want := describe(m), describe(sent[i]); got != want {
				n.Errorf("at %s:\n got %s\nwant %s", qos, got, want)
			}
		}
		n.awaitForwarded("here."+qos, len(sent))
		for _, bridge := range []string{"here." + qos, "back." + qos} {
			if b := n.awaitState(bridge, "running"); b.QoS != qos {
				n.Errorf("%+v", b)
			}
			n.call("DELETE", "/api/bridges/"+bridge, nil)
		}
		c.wantOnly(name)
	}
	c.wantPrepared(0)
}

func otherProtocolsCrossToo(n node, far, name string) {
	n.publish("", "in", rich())
	n.put("there", n.end("local", "/queue/in"), endAt("tcp", far, "/queue/"+name), nil)
	n.put("back", endAt("tcp", far, "/queue/"+name), n.end("amqp", "/queue/out"), nil)
	n.awaitForwarded("back", 1)
	d, m := n.take("out", 1)[0], rich()
	if !bytes.Equal(d.Body, m.Body) || d.Priority != m.Priority || d.CorrelationId != m.CorrelationId || d.ContentType != m.ContentType ||
		d.Headers["amqp-message-id"] != m.MessageId || d.Expiration == "" || !d.Timestamp.Equal(m.Timestamp) {
		n.Errorf("got %+v", d)
	}
	for name, value := range m.Headers {
		if d.Headers[name] != value {
			n.Errorf("header %s is %#v; want %#v", name, d.Headers[name], value)
		}
	}
}

func selectorLeavesTheRest(n node, far, name string) {
	c := n.dialJMS(far)
	c.post(jmsQueue(name), bytesMessages("a", "b", "c", "d")...)
	n.put("b", endAt("tcp", far, "/queue/"+name), n.end("local", "/queue/in"), object{"selector": "n = 1 OR n = 3"})
	n.awaitForwarded("b", 2)
	n.call("POST", "/api/bridges/b/stop", nil)
	n.wantOnly("in", "b", "d")
	c.wantOnly(name, "a", "c")
}

func topicsAreKept(n node, far, name string) {
	c, source, target := n.dialJMS(far), endAt("tcp", far, "/topic/"+name+".>"), keepingKeys(endAt("tcp", far, "/topic/#"))
	n.put("b", source, n.end("local", "/queue/out"), object{"selector": "n < 2"})
	n.awaitState("b", "running")
	n.call("POST", "/api/bridges/b/stop", nil)
	c.post(jmsTopic(name+".eu.1"), bytesMessages("while", "away", "dropped")...)
	n.bind("in", "amq.direct", name+".us")
	n.publish("amq.direct", name+".us", amqp.Publishing{Body: []byte("bridged"), Headers: amqp.Table{"n": int32(0)}})
	n.put("there", n.end("local", "/queue/in"), target, nil)
	n.awaitForwarded("there", 1)
	n.call("POST", "/api/bridges/b/start", nil)
	n.awaitForwarded("b", 3)
	n.wantOnly("out", "while", "away", "bridged")

	n.call("DELETE", "/api/bridges/b", nil)
	c.post(jmsTopic(name+".eu"), bytesMessages("deleted")...)
	n.put("b", source, n.end("local", "/queue/out"), object{"selector": "n < 2"})
	n.awaitState("b", "running")
	c.post(jmsTopic(name+".eu"), bytesMessages("anew")...)
	n.want("out", "anew")
}

func aTopicOutlastsItsWindow(n node, far, name string) {
	for queue, durable := range map[string]bool{"kept": true, "passing": false} {
		n.put(queue, endAt("tcp", far, "/topic/"+name), n.end("local", "/queue/"+queue), object{"durable": durable, "async": false, "batch-size": 4})
		n.awaitState(queue, "running")
	}
	n.dialJMS(far).post(jmsTopic(name), bytesMessages(numbers(30)...)...)
	for _, queue := range []string{"kept", "passing"} {
		n.awaitForwarded(queue, 30)
		n.wantOnly(queue, numbers(30)...)
	}
}

// ActiveMQ would take a message with the producer and number that it had there for a repeat.
func aMessageCanGoBack(n node, far, name string) {
	c, sent := n.dialJMS(far), bytesMessages(numbers(30)...)
	c.post(jmsQueue(name), sent...)
	n.put("here", endAt("tcp", far, "/queue/"+name), n.end("local", "/queue/in"), nil)
	n.awaitForwarded("here", len(sent))
	n.call("DELETE", "/api/bridges/here", nil)
	n.put("back", n.end("local", "/queue/in"), endAt("tcp", far, "/queue/"+name), nil)
	n.awaitForwarded("back", len(sent))
	for i, m := range c.receive(name, len(sent)) {
		if got, want := describe(m), describe(sent[i]); got != want {
			n.Fatalf("got %s\nwant %s", got, want)
		}
	}
}

func TestOpenWireRefusesNamesThatMeanSomethingElse(t *testing.T) {
	t.Parallel()
	n := start(t, cairn.Config{})
	for destination, want := range map[string]string{
		"/queue/a.*": "wildcard", "/queue/a%2Cb": "comma", "/queue/a?consumer.exclusive=true": "question mark",
		"/amq/queue/a": "/queue/NAME or /topic/NAME", "/exchange/amq.direct/k": "/queue/NAME or /topic/NAME", "/topic/a.>.b": "wildcard",
	} {
		n.put("b", n.end("tcp", destination), n.end("local", "/queue/in"), nil)
		wantFailure(n, "b", want)
		n.put("b", n.end("local", "/queue/in"), n.end("tcp", destination), nil)
		wantFailure(n, "b", want)
	}
}

func TestAMessageThatThisBrokerCouldNotHoldStaysAtAnOpenWireSource(t *testing.T) {
	t.Parallel()
	n, far := start(t, cairn.Config{Limits: cairn.Limits{MaxBody: 100}}), start(t, cairn.Config{})
	var bomb bytes.Buffer
	w := zlib.NewWriter(&bomb)
	_, _ = w.Write(wire.AppendTextContent(nil, wire.NewText(strings.Repeat("x", 1000))))
	n.must(w.Close())
	messages := bytesMessages("a", bomb.String(), "c")
	messages[1].Kind, messages[1].Compressed = wire.TypeTextMessage, true
	far.dialJMS(far.stomp).post(jmsQueue("in"), messages...)
	n.put("b", far.end("tcp", "/queue/in"), n.end("local", "/queue/out"), nil)
	wantStop(n, "b", 1, "max-body")
	far.awaitDepth("in", func(d depth) bool { return d.Messages == 2 && d.Unacked == 0 })
}

func TestOpenWireRetriesUseUpNoDeliveriesAtACairn(t *testing.T) {
	t.Parallel()
	n := start(t, queue("in", touchy))
	n.send("in", numbers(20)...)
	n.declare("out", object{"x-max-length": 7, "x-overflow": "reject-publish"})
	n.put("b", n.end("tcp", "/queue/in"), n.end("tcp", "/queue/out"), nil)
	n.awaitFailures("b", 3)
	n.awaitError("b", "is full")
	n.want("out", numbers(20)...)
	n.awaitForwarded("b", 20)
	n.wantOnly("out")
}
