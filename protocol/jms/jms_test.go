package jms

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

const accepted = 1_700_000_000_123

var testID = core.MessageID{Epoch: 7, Serial: 9}

func build(in *Inbound, lines ...string) (core.Publishing, error) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		in.Add([]byte(name), []byte(value))
	}
	var p core.Publishing
	err := in.Build(&p, []byte("body"))
	return p, err
}

// firstDelivery is what core makes of p on a queue with no settings.
func firstDelivery(t *testing.T, p core.Publishing) *core.Delivery {
	t.Helper()
	v := parsed(t, p.Props)
	return &core.Delivery{Count: 1, Message: &core.Message{
		ID: testID, Timestamp: accepted, RoutingKey: "q", Props: p.Props, Body: p.Body,
		Expires: p.Expires, SentAt: p.SentAt, Encoding: p.Encoding, Strict: p.Strict,
		Persistent: v.DeliveryMode == modePersistent, Priority: v.Priority, HasPriority: v.Has(props.HasPriority),
	}}
}

func fromStomp(t *testing.T, lines ...string) *core.Delivery {
	t.Helper()
	p, err := build(new(Inbound), lines...)
	if err != nil {
		t.Fatal(err)
	}
	return firstDelivery(t, p)
}

func fromAMQP(t *testing.T, v props.View) *core.Delivery {
	t.Helper()
	if v.Headers != nil {
		v.Flags |= props.HasHeaders
	}
	return firstDelivery(t, core.Publishing{Props: v.AppendTo(nil), Body: []byte("body")})
}

func parsed(t *testing.T, b props.Block) (v props.View) {
	t.Helper()
	if err := v.Parse(b); err != nil {
		t.Fatal(err)
	}
	if err := v.Headers.Validate(100); err != nil {
		t.Fatal(err)
	}
	return v
}

func toAMQP(t *testing.T, d *core.Delivery, jmsHeaders bool) props.View {
	t.Helper()
	return parsed(t, AMQPProps(new([]byte), d, jmsHeaders))
}

func plainHeader(dst, name, value []byte) []byte {
	return append(append(append(append(dst, name...), ':'), value...), '\n')
}

// toStomp fails if a name appears twice.
func toStomp(t *testing.T, d *core.Delivery, activeMQ bool) map[string]string {
	t.Helper()
	o := Outbound{AppendHeader: plainHeader, ActiveMQ: activeMQ}
	headers := map[string]string{}
	for line := range strings.Lines(string(o.Append(nil, d, &Receiver{}))) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		if _, twice := headers[name]; twice {
			t.Errorf("the header %q appears twice", name)
		}
		headers[name] = value
	}
	return headers
}

// wantStomp checks lines of "name:value", and of "!name" for an absent header.
func wantStomp(t *testing.T, d *core.Delivery, lines ...string) {
	t.Helper()
	got := toStomp(t, d, false)
	for _, line := range lines {
		name, want, _ := strings.Cut(line, ":")
		absent := strings.HasPrefix(name, "!")
		if value, ok := got[strings.TrimPrefix(name, "!")]; ok == absent || value != want {
			t.Errorf("want %.80s, in %.80q", line, got)
		}
	}
}

func wantHeader(t *testing.T, v props.View, name string, want props.Value) {
	t.Helper()
	if got, ok := v.Headers.Get(name); !ok || got.Type() != want.Type() || !got.Equal(want) {
		t.Errorf("header %s is %s of type %s, want %s of type %s", name, got, got.Type(), want, want.Type())
	}
}

func TestAPlainMessageHasExactlyTheJMSHeaders(t *testing.T) {
	want := map[string]string{
		"destination": "/queue/q", "message-id": testID.String(), "timestamp": "1700000000123", "expires": "0",
		"priority": "4", "persistent": "true", "redelivered": "false", "JMSXDeliveryCount": "1", "content-length": "4",
	}
	if got := toStomp(t, fromStomp(t), false); !maps.Equal(got, want) {
		t.Errorf("from STOMP: got %v", got)
	}
	want["persistent"] = "false"
	if got := toStomp(t, fromAMQP(t, props.View{}), false); !maps.Equal(got, want) {
		t.Errorf("from AMQP: got %v", got)
	}
}

func TestStompFieldsReachBothProtocols(t *testing.T) {
	lines := []string{
		"content-type:text/plain", "content-encoding:gzip", "correlation-id:c", "reply-to:/queue/r", "amqp-message-id:m",
		"type:t", "app-id:a", "user-id:u", "priority:7", "timestamp:1600000000999", "expiration:500", "persistent:false", "own:v",
	}
	d := fromStomp(t, lines...)
	wantStomp(t, d, append(lines, "!x-types")...)
	v := toAMQP(t, d, false)
	got := fmt.Sprintf("%s %d %d %d", [][]byte{v.ContentType, v.ContentEncoding, v.CorrelationID, v.ReplyTo, v.MessageID, v.Type, v.AppID, v.UserID, v.Expiration},
		v.Priority, v.Timestamp, v.DeliveryMode)
	if want := "[text/plain gzip c r m t a u 500] 7 1600000000 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if want := props.Table(nil).Append("own", props.String("v")); !slices.Equal(v.Headers, want) {
		t.Errorf("headers are %s", props.Nested(v.Headers))
	}
}

func TestTimesAreScaledBetweenProtocols(t *testing.T) {
	wantStomp(t, fromAMQP(t, props.View{Flags: props.HasTimestamp, Timestamp: 12}), "timestamp:12000")
	if v := toAMQP(t, fromStomp(t, "expires:1700000005123"), false); v.Timestamp != accepted/1000 || string(v.Expiration) != "5000" {
		t.Errorf("got timestamp %d, expiration %q", v.Timestamp, v.Expiration)
	}
	if v := toAMQP(t, fromAMQP(t, props.View{}), true); v.Has(props.HasTimestamp) {
		t.Error("a timestamp was added to an AMQP message")
	}
}

func TestOnlyAnExplicitDeliveryModeBeatsTheQueue(t *testing.T) {
	var in Inbound
	if p, _ := build(&in, "persistent:TRUE"); p.ModeImplied || parsed(t, p.Props).DeliveryMode != modePersistent {
		t.Errorf("got %+v", p)
	}
	p, _ := build(&in)
	d := firstDelivery(t, p)
	d.Message.Persistent, d.Message.HasPriority, d.Message.Priority = false, true, 8
	if v := toAMQP(t, d, false); !p.ModeImplied || v.DeliveryMode != modeTransient || v.Priority != 8 {
		t.Errorf("got %+v", v)
	}
}

func TestReplyToIsSpelledForTheReceiver(t *testing.T) {
	for stomp, amqp := range map[string]string{
		"/queue/r": "r", "/amq/queue/a%2Fb": "a/b", "/reply-queue/a%2F": "a%2F", "r": "r", "/topic/t": "/topic/t",
	} {
		d := fromStomp(t, "reply-to:"+stomp)
		wantStomp(t, d, "reply-to:"+stomp)
		if got := toAMQP(t, d, false).ReplyTo; string(got) != amqp {
			t.Errorf("%s is %q in AMQP, want %q", stomp, got, amqp)
		}
	}
	for amqp, stomp := range map[string]string{"r": "/reply-queue/r", "/queue/z": "/queue/z", "/a/b": "/reply-queue//a/b"} {
		wantStomp(t, fromAMQP(t, props.View{Flags: props.HasReplyTo, ReplyTo: []byte(amqp)}), "reply-to:"+stomp)
	}
	name := strings.Repeat("q", 255)
	if got := toAMQP(t, fromStomp(t, "reply-to:/queue/"+name), false).ReplyTo; string(got) != name {
		t.Errorf("the longest queue name is %q in AMQP", got)
	}
}

func TestAValueTooLongForAMQPMovesToAHeader(t *testing.T) {
	long := strings.Repeat("x", 300)
	for i, p := range textProperties {
		d := fromStomp(t, p.overflow+":stale", p.header+":"+long)
		v := toAMQP(t, d, false)
		if v.Has(p.flag) {
			t.Errorf("%s is still a property", p.header)
		}
		wantHeader(t, v, p.overflow, props.String(long))
		if i == userID {
			wantStomp(t, d, "!user-id")
		} else {
			wantStomp(t, d, p.header+":"+long, "!"+p.overflow)
		}
	}
}

func TestASenderCannotSetReadOnlyFields(t *testing.T) {
	d := fromStomp(t, "message-id:mine", "redelivered:true", "JMSXDeliveryCount:9", "subscription:s", "ack:1", "x-sender-ack:2")
	wantStomp(t, d, "message-id:"+testID.String(), "amqp-message-id:mine", "redelivered:false", "x-sender-redelivered:true",
		"JMSXDeliveryCount:1", "x-sender-JMSXDeliveryCount:9", "!subscription", "x-sender-subscription:s", "!ack", "x-sender-ack:1")
	wantStomp(t, fromStomp(t, "message-id:a", "amqp-message-id:b"), "amqp-message-id:b", "x-sender-message-id:a")

	var headers props.Table
	for _, name := range []string{"destination", "content-length", "type", "user-id", "twice", "twice", ""} {
		headers = headers.Append(name, props.String("forged"))
	}
	wantStomp(t, fromAMQP(t, props.View{Flags: props.HasType, Type: []byte("t"), Headers: headers}),
		"destination:/queue/q", "x-sender-destination:forged", "content-length:4", "type:t", "x-sender-type:forged",
		"!user-id", "twice:forged", "!x-sender-twice", "!")
}

func TestTheFirstOfManyRepeatedHeadersCounts(t *testing.T) {
	var lines []string
	for i := range 200 {
		lines = append(lines, fmt.Sprintf("h%d:%d", i%100, i))
	}
	d := fromStomp(t, append(lines, "priority:1", "priority:x")...)
	wantStomp(t, d, "h0:0", "h99:99", "priority:1")
	count := 0
	for range toAMQP(t, d, false).Headers.All() {
		count++
	}
	if count != 100 {
		t.Errorf("AMQP got %d headers", count)
	}
}

func TestTypesSurviveARoundTripThroughStomp(t *testing.T) {
	sent := props.Table(nil).Append("vip", props.Bool(true)).Append("b", props.Int8(-1)).Append("s", props.Int16(128)).
		Append("i", props.Int32(5)).Append("a,b=%", props.Int64(1<<40)).Append("f", props.Float32(0.1)).
		Append("rate", props.Float64(2)).Append("at", props.Timestamp(9)).Append("raw", props.Bytes([]byte("xy"))).
		Append("none", props.Void()).Append("text", props.String("7")).
		Append("x-death", props.Array(props.Nested(props.Table(nil).Append("count", props.Int64(2)).Append("queue", props.String("work")))))
	d := fromAMQP(t, props.View{Headers: sent})
	wantStomp(t, d, "vip:true", "f:0.1", `x-death:[{"count":2,"queue":"work"}]`)
	headers := toStomp(t, d, false)
	lines := []string{"x-types:" + headers["x-types"]}
	for name := range sent.All() {
		lines = append(lines, string(name)+":"+headers[string(name)])
	}
	back := toAMQP(t, fromStomp(t, lines...), false)
	for name, value := range sent.All() {
		wantHeader(t, back, string(name), value)
	}
}

func TestADeclaredStringIsStrict(t *testing.T) {
	d := fromStomp(t, "n:7", "m:8", "x-types: n = string , absent=int")
	if d.Message.Strict != "n" {
		t.Errorf("strict names are %q", d.Message.Strict)
	}
	wantStomp(t, d, "n:7", "x-types:n=string")
}

func TestABadHeaderIsRefusedByName(t *testing.T) {
	var in Inbound
	for _, lines := range [][]string{
		{"priority:high"}, {"timestamp:-1"}, {"expires:soon"}, {"persistent:yes"}, {"x-jms-body:xml"},
		{"x-types:n"}, {"x-types:n=number"}, {"n:128", "x-types:n=byte"}, {"n:{", "x-types:n=json"},
		{"expiration:" + strings.Repeat("1", 256)}, {strings.Repeat("n", 256) + ":v"},
	} {
		name, _, _ := strings.Cut(lines[0], ":")
		_, err := build(&in, lines...)
		if fault.KindOf(err) != fault.InvalidMessage || !strings.Contains(err.Error(), name[:min(len(name), 80)]) {
			t.Errorf("%.40q: got %v", lines, err)
		}
	}
	if p, err := build(&in); err != nil || parsed(t, p.Props).Flags != props.HasDeliveryMode {
		t.Errorf("a refused message left something behind: %+v, %v", p, err)
	}
}

func TestActiveMQSpellingsSetTheFields(t *testing.T) {
	wantStomp(t, fromStomp(t, "JMSPriority:8", "JMSCorrelationID:c", "JMSType:alias", "type:t", "JMSDeliveryMode:1"),
		"priority:8", "correlation-id:c", "type:t", "persistent:false", "JMSType:alias")
	wantStomp(t, fromStomp(t, "transformation:jms-map-json"), "x-jms-body:map", "transformation:jms-map-json")
	wantStomp(t, fromStomp(t, "amq-msg-type:bytes"), "x-jms-body:bytes")
	wantStomp(t, fromStomp(t, "amq-msg-type:bytes", "x-jms-body:stream"), "x-jms-body:stream")
	wantStomp(t, fromStomp(t, "transformation:other"), "!x-jms-body")
}

func TestActiveMQDialectMarksTextByLeavingOutItsLength(t *testing.T) {
	for _, tt := range []struct {
		lines      []string
		body       string
		wantLength bool
	}{
		{nil, "body", false},
		{[]string{"content-length:4"}, "body", true},
		{[]string{"content-length:4", "amq-msg-type:text"}, "body", false},
		{[]string{"content-length:4", "amq-msg-type:text"}, "bo\x00y", true},
	} {
		p, _ := build(&Inbound{ActiveMQ: true}, tt.lines...)
		p.Body = []byte(tt.body)
		got := toStomp(t, firstDelivery(t, p), true)
		if _, ok := got["content-length"]; ok != tt.wantLength || got["persistent"] != "false" {
			t.Errorf("%q, %q: got %v", tt.lines, tt.body, got)
		}
	}
}

func TestAMQPGetsBrokerHeadersOnRedeliveryOrOnRequest(t *testing.T) {
	d := fromAMQP(t, props.View{Headers: props.Table(nil).Append("x-delivery-count", props.Int32(40)).Append("own", props.Int8(1))})
	if got := AMQPProps(new([]byte), d, false); &got[0] != &d.Message.Props[0] {
		t.Error("a first delivery does not carry the sender's own block")
	}
	v := toAMQP(t, d, true)
	wantHeader(t, v, "JMSMessageID", props.String(testID.String()))
	wantHeader(t, v, "JMSTimestamp", props.Int64(accepted))
	wantHeader(t, v, "JMSDestination", props.String("/queue/q"))
	wantHeader(t, v, "JMSXDeliveryCount", props.Int64(1))
	wantHeader(t, v, "x-delivery-count", props.Int64(0))

	d.Count, d.Redelivered = 3, true
	v = toAMQP(t, d, false)
	wantHeader(t, v, "JMSXDeliveryCount", props.Int64(3))
	wantHeader(t, v, "x-delivery-count", props.Int64(2))
	wantHeader(t, v, "own", props.Int8(1))
	if _, ok := v.Headers.Get("JMSMessageID"); ok {
		t.Error("JMSMessageID was added without x-jms-headers")
	}
}

func TestDestinations(t *testing.T) {
	for text, want := range map[string]Destination{
		"/queue/a/b": {Queue, "", "a/b"}, "q": {Queue, "", "q"}, "/queue/a%2Fb%20": {Queue, "", "a/b%20"},
		"/amq/queue/q": {ExistingQueue, "", "q"}, "/reply-queue/a%2F": {ReplyQueue, "", "a%2F"},
		"/topic/a.b": {Topic, TopicExchange, "a.b"}, "/exchange/x": {Exchange, "x", ""},
		"/exchange/x%2Fy/k/l": {Exchange, "x/y", "k/l"}, "/temp-topic/t": {TempTopic, "", "/temp-topic/t"},
	} {
		if got, err := ParseDestination(text); got != want || err != nil {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "/queue/", "/foo/x", "/exchange//k", "/topic/" + strings.Repeat("t", 256)} {
		if _, err := ParseDestination(text); fault.KindOf(err) != fault.InvalidName {
			t.Errorf("%q: got %v", text, err)
		}
	}
	if got := SplitDestinations("/queue/a,b, /topic/c,"); !slices.Equal(got, []string{"/queue/a,b", " /topic/c,"}) {
		t.Errorf("got %q", got)
	}
	if got := (Destination{Kind: Topic, Key: "a>.*.>"}).BindingKey(); got != "a>.*.#" {
		t.Errorf("got %q", got)
	}
}

func TestAMessageCostsOneAllocation(t *testing.T) {
	var (
		in      Inbound
		p       core.Publishing
		line    []byte
		scratch []byte
	)
	out := Outbound{AppendHeader: plainHeader}
	d, to := fromStomp(t, "own:v", "type:t"), &Receiver{}
	headers := [][]byte{[]byte("priority"), []byte("5"), []byte("own"), []byte("v"), []byte("type"), []byte("t")}
	allocations := testing.AllocsPerRun(100, func() {
		for h := range slices.Chunk(headers, 2) {
			in.Add(h[0], h[1])
		}
		if err := in.Build(&p, headers[0]); err != nil {
			t.Fatal(err)
		}
		line = out.Append(line[:0], d, to)
		AMQPProps(&scratch, d, true)
	})
	if allocations != 1 {
		t.Errorf("got %v allocations", allocations)
	}
}
