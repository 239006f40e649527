package openwire

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/openwire/wire"
	stompwire "github.com/cairnmq/cairn/stomp/wire"
)

func compressed(content []byte) []byte {
	var b bytes.Buffer
	w := zlib.NewWriter(&b)
	_, _ = w.Write(content)
	_ = w.Close()
	return b.Bytes()
}

func TestABadSendIsRefusedByNameAndFailsItsTransaction(t *testing.T) {
	b := startBroker(t, core.Limits{MaxBody: 1000, MaxHeaders: 1000, MaxNesting: 3})
	c := b.connect()
	nested := wire.Int32(1)
	for range 4 {
		nested = wire.Value{Tag: wire.TagMap, Data: wire.Map(nil).Append(wire.Text("n"), nested)}
	}
	for _, bad := range []struct {
		class, text string
		spoil       func(*wire.Message)
	}{
		{"ResourceAllocationException", "max-body", func(m *wire.Message) { m.Kind, m.Content = wire.TypeBytesMessage, make([]byte, 1001) }},
		{"ResourceAllocationException", "a frame of", func(m *wire.Message) { m.Content = make([]byte, 2*frameOverhead) }},
		{"ResourceAllocationException", "uncompressed", func(m *wire.Message) { m.Compressed, m.Content = true, compressed(make([]byte, 1001)) }},
		{"MessageFormatException", "uncompressed", func(m *wire.Message) { m.Compressed = true }},
		{"MessageFormatException", "body", func(m *wire.Message) { m.Content = m.Content[:5] }},
		{"MessageFormatException", "max-nesting", func(m *wire.Message) { m.Kind, m.Content = wire.TypeMapMessage, nested.Data }},
		{"MessageFormatException", "255", func(m *wire.Message) { m.Properties = m.Properties.Append(make([]byte, 256), wire.Bool(true)) }},
		{"MessageFormatException", "BlobMessage", func(m *wire.Message) { m.Kind = wire.TypeBlobMessage }},
		{"InvalidDestinationException", "no name", func(m *wire.Message) { m.Destination = wire.Destination{} }},
	} {
		m := c.message(queue("q"), "bad")
		bad.spoil(m)
		c.fails(m, bad.class, bad.text)

		m.ResponseRequired = false
		c.write(m)
		if e := next[*wire.ConnectionError](c).Exception; !strings.Contains(e.Message.String(), bad.text) {
			t.Errorf("the listener is told %q, want %q", e.Message, bad.text)
		}

		m.Transaction = c.begin()
		c.sendIn(m.Transaction, "q", "good")
		c.write(m)
		c.fails(step(m.Transaction, wire.CommitOnePhase), "TransactionRolledBackException", bad.text)
	}
	c.send("q", "last")
	b.holds("q", "last ready 0")
}

func TestInAnAlarmNoAckOrCommitPassesItsSessionsSend(t *testing.T) {
	b := startBroker(t, core.Limits{})
	c := b.connect()
	c.send("in", "own", "other")
	c.consume(1, queue("in"), 1)
	own := c.receive("own", 0)
	c.ok(&wire.ConsumerInfo{Consumer: wire.ConsumerID{Connection: c.id, Session: 2}, Destination: queue("in"), Prefetch: 1})
	other := c.receive("other", 0)
	result := c.message(queue("out"), "result")
	c.ok(&wire.ProducerInfo{Producer: result.Producer, Destination: result.Destination, WindowSize: 1})

	b.setAlarm(true)
	c.write(result)
	tx := c.begin()
	c.write(ack(wire.AckConsumed, tx, own))
	committed := c.ask(step(tx, wire.CommitOnePhase))
	c.ok(ack(wire.AckConsumed, none, other))
	c.nothingMore()
	b.holds("in", "own unacked 0")
	b.holds("out")

	b.setAlarm(false)
	if size := next[*wire.ProducerAck](c).Size; size != int32(windowOverhead+len(result.Content)) || committed().Kind != wire.TypeResponse {
		t.Errorf("the window gets %d bytes back, or the commit has failed", size)
	}
	b.holds("in")
	b.holds("out", "result ready 0")
}

func TestStompSeesAndAcksTheSendersIDAndItsReplyIsText(t *testing.T) {
	b := startBroker(t, core.Limits{})
	java, text := b.connect(), b.dial("")
	request := java.message(queue("q"), "")
	body := wire.Map(nil).Append(wire.Text("n"), wire.Int32(7)).Append(wire.NewText("é"), wire.String(wire.NewText("\x00😀")))
	request.Kind, request.Compressed, request.Content = wire.TypeMapMessage, true, compressed(body)
	request.ReplyTo, request.Timestamp, request.Properties = topic("replies"), 1234, wire.Map(nil).Append(wire.Text("p"), wire.Int64(1))
	java.consume(1, request.ReplyTo, 1)
	java.ok(request)

	id := strings.ReplaceAll(string(request.ID.AppendJMS(nil)), ":", `\c`)
	in := stompwire.NewReader(text.in)
	talk := func(frames string) *stompwire.Frame {
		_, err := io.WriteString(text.nc, frames)
		f, readErr := in.Read()
		must(t, errors.Join(err, readErr))
		return f
	}
	talk("CONNECT\naccept-version:1.1\n\n\x00")
	in.Version = stompwire.V11
	f := talk("SUBSCRIBE\nid:s\ndestination:/queue/q\nack:client\nselector:JMSTimestamp = 1234 AND JMSMessageID = '" + id + "'\n\n\x00")
	for name, want := range map[string]string{
		"message-id": string(request.ID.AppendJMS(nil)), "timestamp": "1234", "reply-to": "/topic/replies", "x-jms-body": "map", "p": "1", "x-types": "p=long",
	} {
		if f.Text(name) != want {
			t.Errorf("%s is %q, want %q", name, f.Text(name), want)
		}
	}
	if want := `{"n":7,"é":"\u0000😀"}`; string(f.Body) != want {
		t.Errorf("the body is %s, want %s", f.Body, want)
	}
	if f = talk("SEND\ndestination:/topic/replies\ncorrelation-id:" + id + "\n\n😀\x00ACK\nsubscription:s\nreceipt:r\nmessage-id:" + id + "\n\n\x00"); f.Command != stompwire.Receipt {
		t.Fatalf("got %s: %s", f.Command, f.Body)
	}
	b.holds("q")
	if reply := java.receive("😀", 0).Message; reply.Kind != wire.TypeTextMessage || !bytes.Equal(reply.CorrelationID, request.ID.AppendJMS(nil)) {
		t.Errorf("the reply is %+v", reply)
	}
}

func TestALoginIsRefusedWithItsCause(t *testing.T) {
	b := startBroker(t, core.Limits{})
	for user, cause := range map[string]string{"nobody": "", "guest@@nowhere": "nowhere"} {
		c := b.dial("ID:c")
		c.write(wire.LooseFormat(wire.OldestVersion, 0, 0))
		c.fails(&wire.ConnectionInfo{ConnectionID: c.id, User: wire.Text(user), Password: wire.Text("guest")}, "SecurityException", cause)
		must(t, c.nc.Close())
	}
	c := b.dial("ID:c")
	c.write(wire.LooseFormat(wire.OldestVersion-1, 0, 0))
	next[*wire.WireFormatInfo](c)
	if e := next[*wire.ConnectionError](c).Exception; !strings.Contains(e.Message.String(), "version 9") {
		t.Errorf("an old client is told %q", e.Message)
	}
}

func TestAListNamedCCOrBCCIsAnOrdinaryProperty(t *testing.T) {
	b := startBroker(t, core.Limits{})
	b.declare("audit")
	c := b.connect()
	m, recipients := c.message(queue("q"), "mail"), wire.Value{Tag: wire.TagList, Data: wire.Stream(nil).Append(wire.String(wire.Text("audit")))}
	m.Properties = m.Properties.Append(wire.Text("CC"), recipients).Append(wire.Text("BCC"), recipients)
	c.ok(m)
	c.consume(1, queue("q"), 1)
	if got := c.receive("mail", 0).Message.Properties; !bytes.Equal(got, m.Properties) {
		t.Errorf("the properties are %q, want %q", got, m.Properties)
	}
	b.holds("audit")
}
