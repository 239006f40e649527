package bridge

import (
	"bytes"
	"net"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	amqpwire "github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol/admin/api"
	"github.com/cairnmq/cairn/stomp/wire"
)

// A bridge carries a message whole, or stops at it and says why.

const (
	activeMQServer = "ActiveMQ/5.17.2"
	rabbitMQServer = "RabbitMQ/4.2.5"
)

var okay = object{"qos": "duplicate-okay"}

// wantFailure is for a bridge that must not start.
func wantFailure(n node, name, part string) {
	n.Helper()
	b := n.await(name, func(b api.Bridge) bool { return b.State == "failed" || b.State == "running" })
	if b.State != "failed" || b.QoS != "" || !strings.Contains(b.Error, part) {
		n.Fatalf("want a failure about %q: %+v", part, b)
	}
}

// wantStop is for a bridge that must forward some messages, and fail at the next.
func wantStop(n node, name string, forwarded uint64, part string) {
	n.Helper()
	b := n.await(name, func(b api.Bridge) bool { return b.State == "failed" || b.Forwarded > forwarded })
	if b.Forwarded != forwarded || !strings.Contains(b.Error, part) {
		n.Fatalf("want a failure about %q after %d messages: %+v", part, forwarded, b)
	}
}

func wantWarning(n node, name, part string) {
	n.Helper()
	n.awaitState(name, "running")
	if row := poll(n, "/api/bridges/"+name, func(struct{ Warning string }) bool { return true }); !strings.Contains(row.Warning, part) {
		n.Errorf("the warning is %q; want one about %q", row.Warning, part)
	}
}

func TestAnActiveMQMessageWithoutItsBodyStopsTheBridge(t *testing.T) {
	n := start(t, cairn.Config{})
	active := (&stompMock{server: activeMQServer, backlog: []*wire.Frame{
		message("a\xed\xa0\xbd\xed\xb8\x80\xc0\x80"), message("", "content-length", "0"), message(""), message("behind"),
	}}).start(t)
	source := active.end("/queue/in")
	n.put("b", source, n.end("local", "/queue/out"), nil)
	wantStop(n, "b", 2, "Map, Object or Stream")
	n.wantOnly("out", "a😀\x00", "")
	if acks := active.received(wire.Ack); len(acks) != 2 {
		t.Errorf("%d messages were acked", len(acks))
	}
	source["text-and-bytes-only"] = true
	n.put("vouched", source, n.end("local", "/queue/all"), nil)
	n.awaitForwarded("vouched", 4)
	if got := n.take("all", 4); got[2].MessageId != "ID:2" || len(got[2].Body) != 0 {
		t.Errorf("the empty message is %+v", got[2])
	}
}

func TestArtemisIsRefused(t *testing.T) {
	n := start(t, queue("in", nil))
	n.send("in", "a")
	artemis := (&stompMock{server: "ActiveMQ-Artemis/2.44.0 ActiveMQ Artemis Messaging Engine", backlog: []*wire.Frame{message("b")}}).start(t)
	n.put("to", n.end("local", "/queue/in"), artemis.end("/queue/q"), okay)
	wantFailure(n, "to", "Artemis over STOMP")
	n.put("from", artemis.end("/queue/q"), n.end("local", "/queue/in"), okay)
	wantFailure(n, "from", "Artemis over STOMP")
	n.wantOnly("in", "a")
}

func TestActiveMQHasNoExchanges(t *testing.T) {
	n := start(t, cairn.Config{})
	n.put("b", n.end("local", "/queue/in"), (&stompMock{server: activeMQServer}).start(t).end("/amq/queue/q"), okay)
	wantFailure(n, "b", "the name of a new queue")
}

func TestARabbitMQStreamIsRefusedOverSTOMP(t *testing.T) {
	n := start(t, cairn.Config{})
	n.put("stomp", (&stompMock{server: rabbitMQServer, stream: true}).start(t).end("/amq/queue/s"), n.end("local", "/queue/out"), okay)
	wantFailure(n, "stomp", "is a stream")
}

func TestFromRabbitMQOverSTOMP(t *testing.T) {
	n := start(t, cairn.Config{})
	rabbit := (&stompMock{server: rabbitMQServer, backlog: []*wire.Frame{
		message("a", "destination", "/topic/a%2Fb%C3%A9", "expires", "3600", "timestamp", "1700000000", "transaction", "T-1"),
	}}).start(t)
	n.put("b", rabbit.end("/queue/in"), n.end("local", "/queue/out"), okay)
	wantWarning(n, "b", "use an amqp:// URL")
	d := n.take("out", 1)[0]
	if d.RoutingKey != "a/bé" || d.Timestamp.Unix() != 1_700_000_000 || d.Headers["x-sender-expires"] != "3600" || d.Headers["transaction"] != "T-1" {
		t.Errorf("got %+v", d)
	}
}

// shaping has headers that a SEND to /queue/ takes for the queue's settings.
func shaping() amqp.Publishing {
	return amqp.Publishing{Body: []byte("first"), Headers: amqp.Table{
		"x-message-ttl": "1", "x-max-length": "1", "durable": "false", "auto-delete": "true", "exclusive": "true",
	}}
}

func TestHeadersDoNotShapeACairnsQueue(t *testing.T) {
	n := start(t, queue("in", nil))
	n.publish("", "in", shaping())
	n.put("b", n.end("local", "/queue/in"), n.end("stomp", "/queue/out"), nil)
	n.awaitForwarded("b", 1)
	n.declare("out", nil) // which is refused if it has other flags or arguments
	if d := n.take("out", 1)[0]; d.Headers["x-message-ttl"] != "1" || d.Headers["exclusive"] != "true" {
		t.Errorf("the headers are %v", d.Headers)
	}
}

func TestHeadersMeanNothingToAnotherSTOMPBroker(t *testing.T) {
	for server, reserved := range map[string][]string{
		rabbitMQServer: {"x-message-ttl", "x-queue-type", "x-dead-letter-exchange", "durable", "exclusive", "persistent", "expiration", "CC", "BCC", "x-delay"},
		activeMQServer: {"JMSExpiration", "JMSDeliveryMode", "transformation", "amq-msg-type", "expires", "AMQ_SCHEDULED_CRON", "AMQ_SCHEDULED_REPEAT", "type"},
	} {
		n, peer, headers := start(t, cairn.Config{}), (&stompMock{server: server}).start(t), props.Table(nil)
		for _, name := range reserved {
			headers = headers.Append(name, props.String("data"))
		}
		source := amqpMock{properties: props.View{Flags: props.HasHeaders | props.HasReplyTo, Headers: headers, ReplyTo: []byte("/temp-queue/t")}}
		n.put("b", source.end(t, "/queue/in"), peer.end("/queue/out"), object{"qos": "at-most-once"})
		n.awaitForwarded("b", 1)
		send, carried := peer.received(wire.Send)[0], 0
		for _, h := range send.Headers {
			if string(h.Value) == "data" && (bytes.HasPrefix(h.Name, []byte("x-sender-")) || bytes.HasPrefix(h.Name, []byte("x-original-"))) {
				carried++
			}
		}
		if carried != len(reserved) || send.Text("reply-to") != "" || server == rabbitMQServer && send.Text("persistent") != "" {
			t.Errorf("%s was sent %s", server, wire.AppendFrame(nil, wire.V12, send))
		}
	}
}

func TestAnotherBrokersHeadersDoNotDelayOrDropAtTheTarget(t *testing.T) {
	n := start(t, cairn.Config{})
	headers := []string{"destination", "/queue/in", "x-delay", "3600000", "x-dedup-id", "same", "_AMQ_DUPL_ID", "other", "BCC", "boss@example.com"}
	peer := (&stompMock{server: activeMQServer, backlog: []*wire.Frame{message("a", headers...), message("b", headers...)}}).start(t)
	n.put("b", peer.end("/queue/in"), n.end("local", "/queue/out"), nil)
	n.awaitForwarded("b", 2)
	if h := n.take("out", 2)[1].Headers; h["x-original-delay"] != "3600000" || h["x-original-dedup-id"] != "same" ||
		h["x-sender-_AMQ_DUPL_ID"] != "other" || h["BCC"] != "boss@example.com" {
		t.Errorf("the headers are %v", h)
	}
}

func TestAHeaderCalledExpirationEndsNothing(t *testing.T) {
	for _, from := range ways {
		for _, to := range ways {
			n := start(t, queue("in", nil))
			n.publish("", "in", amqp.Publishing{Headers: amqp.Table{"expiration": "3600000"}})
			n.put("b", n.end(from, "/queue/in"), n.end(to, "/queue/out"), nil)
			n.awaitForwarded("b", 1)
			if d := n.take("out", 1)[0]; d.Expiration != "" || d.Headers["expiration"] != "3600000" && d.Headers["x-sender-expiration"] != "3600000" {
				t.Errorf("%s to %s: the expiration is %q, and the headers are %v", from, to, d.Expiration, d.Headers)
			}
		}
	}
}

func TestASendersOwnJMSHeadersSurvive(t *testing.T) {
	eachWay(t, func(t *testing.T, way string) {
		n := start(t, queue("in", nil))
		n.publish("", "in", amqp.Publishing{Headers: amqp.Table{"JMSMessageID": "own"}})
		n.put("b", n.end(way, "/queue/in"), n.end("local", "/queue/out"), nil)
		n.awaitForwarded("b", 1)
		if h := n.take("out", 1)[0].Headers; h["JMSMessageID"] != "own" && h["x-sender-JMSMessageID"] != "own" {
			t.Errorf("the headers are %v", h)
		}
	})
}

func TestHeadersTooLargeForTheSourcesFramesStayThere(t *testing.T) {
	n := start(t, queue("in", cairn.Settings{"max-deliveries": "1"}))
	source := amqpMock{properties: props.View{Flags: props.HasHeaders, Headers: props.Table(nil).Append("h", props.Text(make([]byte, 200_000)))}}
	n.put("fill", source.end(t, "/queue/in"), n.end("local", "/queue/in"), okay)
	n.awaitForwarded("fill", 1)
	n.put("b", n.end("amqp", "/queue/in"), n.end("local", "/queue/out"), nil)
	n.await("b", func(b api.Bridge) bool { return strings.Contains(b.Error, "frame_max") || n.depth("in") == 0 })
	n.awaitFailures("b", 3)
	if n.call("POST", "/api/bridges/b/stop", nil); n.depth("in") != 1 {
		t.Error("the message has left the source")
	}
}

// getProperties takes a message with package wire, which changes nothing.
func (n node) getProperties(queue string) (v props.View) {
	n.Helper()
	conn, err := new(net.Dialer).DialContext(n.Context(), "tcp", n.amqp)
	n.must(err)
	defer conn.Close()
	n.must(conn.SetDeadline(time.Now().Add(patience)))
	out := amqpwire.AppendMethod([]byte(amqpwire.ProtocolHeader), 0, &amqpwire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest"})
	out = amqpwire.AppendMethod(out, 0, &amqpwire.ConnectionTuneOk{FrameMax: 1 << 17})
	out = amqpwire.AppendMethod(out, 0, &amqpwire.ConnectionOpen{VirtualHost: "/"})
	out = amqpwire.AppendMethod(out, 1, &amqpwire.ChannelOpen{})
	_, err = conn.Write(amqpwire.AppendMethod(out, 1, &amqpwire.BasicGet{Queue: queue, NoAck: true}))
	n.must(err)
	for reader := amqpwire.NewReader(conn, 1<<17); ; {
		f, err := reader.Next()
		if n.must(err); f.Type == amqpwire.FrameHeader {
			header, err := amqpwire.ParseHeader(f.Payload)
			n.must(err)
			n.must(v.Parse(header.Props))
			return v
		}
	}
}

func TestAMQPCarriesPropertiesByteForByte(t *testing.T) {
	deep := props.Table(nil)
	for range 50 {
		deep = props.Table(nil).Append("in", props.Nested(deep))
	}
	sent := props.View{
		Flags:   props.HasHeaders | props.HasPriority | props.HasDeliveryMode | props.HasType | props.HasTimestamp, // the values are 0 or empty
		Headers: append(props.Table("\x04longL\x00\x00\x00\x00\x00\x00\x00\x07"), deep...), DeliveryMode: amqp.Persistent,
	}
	n := start(t, cairn.Config{})
	n.put("in", (&amqpMock{properties: sent}).end(t, "/queue/in"), n.end("amqp", "/queue/mid"), okay)
	n.put("on", n.end("amqp", "/queue/mid"), n.end("amqp", "/queue/out"), nil)
	n.awaitForwarded("on", 1)
	got := n.getProperties("out")
	if got.Headers = got.Headers.Without("x-bridge-path"); !bytes.Equal(got.AppendTo(nil), sent.AppendTo(nil)) {
		t.Errorf("got %q\nwant %q", got.AppendTo(nil), sent.AppendTo(nil))
	}
}

func TestAMessageThatTheTargetsProtocolCannotHoldStaysAtTheSource(t *testing.T) {
	for _, c := range []struct{ way, value, reason string }{
		{"stomp", "a\x00b", "control character"}, {"amqp", strings.Repeat("x", 200_000), "frame_max"},
	} {
		n := start(t, cairn.Config{})
		source := amqpMock{properties: props.View{Flags: props.HasHeaders, Headers: props.Table(nil).Append("h", props.String(c.value))}}
		n.put("fill", source.end(t, "/queue/in"), n.end("local", "/queue/in"), okay)
		n.awaitForwarded("fill", 1)
		n.put("b", n.end("local", "/queue/in"), n.end(c.way, "/queue/out"), object{"qos": "at-most-once"})
		if wantStop(n, "b", 0, c.reason); n.depth("in") != 1 {
			t.Errorf("over %s the message has left the source", c.way)
		}
	}
}

func TestAnEditKeepsTheBacklogOfASubscriptionAtActiveMQ(t *testing.T) {
	n, active := start(t, cairn.Config{}), (&stompMock{server: activeMQServer}).start(t)
	var names []string
	for _, selector := range []string{"a = 1", "a = 2", "a = 1"} {
		n.put("b", active.end("/topic/t"), n.end("local", "/queue/out"), object{"selector": selector})
		n.awaitState("b", "running")
		subscriptions := active.received(wire.Subscribe)
		names = append(names, subscriptions[len(subscriptions)-1].Text("activemq.subscriptionName"))
	}
	// ActiveMQ empties a subscription that is resumed with another selector.
	if names[1] == names[0] || names[2] != names[0] {
		t.Errorf("the subscriptions are %q", names)
	}
}

func TestTheAPICountsWhatADeleteWouldDestroy(t *testing.T) {
	n := start(t, cairn.Config{})
	n.put("b", n.end("local", "/topic/t"), n.end("local", "/exchange/amq.direct/nowhere"), nil)
	n.publish("amq.topic", "t", persistent(numbers(40)...)...)
	n.call("POST", "/api/bridges/b/stop", nil)
	if row := n.call("GET", "/api/bridges/b", nil); !strings.Contains(row, `"backlog":40`) {
		t.Errorf("the bridge is %s", row)
	}
}

// RabbitMQ declares a queue only at a connection's first SEND to it.
func TestEachBatchMakesSureOfARabbitMQQueue(t *testing.T) {
	n, rabbit := start(t, queue("in", nil)), (&stompMock{server: rabbitMQServer}).start(t)
	n.put("b", n.end("local", "/queue/in"), rabbit.end("/queue/out"), okay)
	for i, body := range numbers(3) {
		n.send("in", body)
		n.awaitForwarded("b", i+1)
	}
	if sends, connects := len(rabbit.received(wire.Send)), len(rabbit.received(wire.Connect)); sends != 3 || connects != 3 {
		t.Errorf("%d messages came on %d connections; want 3 on 3", sends, connects)
	}
}
