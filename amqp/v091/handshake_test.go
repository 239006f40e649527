package v091

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol"
)

func TestServerIntroducesItselfWithNineCapabilities(t *testing.T) {
	c := startBroker(t).dial()
	start := c.greet()
	if product, version := textField(start.ServerProperties, "product"), textField(start.ServerProperties, "version"); product != "Cairn" || version != "1.2.3" {
		t.Errorf("the server is %q %q", product, version)
	}
	value, _ := start.ServerProperties.Get("capabilities")
	capabilities, _ := value.Table()
	for name := range strings.FieldsSeq(`publisher_confirms exchange_exchange_bindings basic.nack consumer_cancel_notify
		connection.blocked consumer_priorities authentication_failure_close per_consumer_qos direct_reply_to`) {
		if v, _ := capabilities.Get(name); !v.Equal(props.Bool(true)) {
			t.Errorf("the capability %s is missing", name)
		}
	}
	c.sendOn(0, &c.startOk)
	if got, want := *next[*wire.ConnectionTune](c, 0), (wire.ConnectionTune{ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60}); got != want {
		t.Errorf("tune is %+v, want %+v", got, want)
	}
}

func TestAnotherProtocolIsToldWhichOneIsSpoken(t *testing.T) {
	b := startBroker(t)
	for _, header := range []string{"AMQP\x00\x01\x00\x00", "AMQP\x01\x01\x08\x00", "GET / HTTP/1.1\r\n\r\n"} {
		c := b.dial()
		c.write([]byte(header))
		if got := must(io.ReadAll(c.conn)); string(got) != wire.ProtocolHeader {
			t.Errorf("%q was answered with %q", header, got)
		}
	}
	c := b.dial()
	c.write([]byte(legacyProtocolHeader))
	next[*wire.ConnectionStart](c, 0)
}

func TestLoginMechanisms(t *testing.T) {
	b := startBroker(t)
	local, remote := loopback, protocol.Peer{Addr: "192.0.2.1:1"}
	certified := protocol.Peer{Addr: "192.0.2.1:1", TLS: true, CertName: "alice"}
	amqplain := func(password string) string {
		return string(table("LOGIN", props.String("alice")).Append("PASSWORD", props.String(password)))
	}
	for name, tc := range map[string]struct {
		peer                protocol.Peer
		mechanism, response string
		refusal             wire.Code
	}{
		"PLAIN":                          {remote, "PLAIN", "\x00alice\x00secret", 0},
		"PLAIN with a wrong password":    {remote, "PLAIN", "\x00alice\x00wrong", wire.AccessRefused},
		"PLAIN as guest from afar":       {remote, "PLAIN", "\x00guest\x00guest", wire.AccessRefused},
		"PLAIN without separators":       {local, "PLAIN", "guest", wire.SyntaxError},
		"AMQPLAIN":                       {remote, "AMQPLAIN", amqplain("secret"), 0},
		"AMQPLAIN with a wrong password": {remote, "AMQPLAIN", amqplain("wrong"), wire.AccessRefused},
		"AMQPLAIN without a table":       {local, "AMQPLAIN", "guest", wire.SyntaxError},
		"ANONYMOUS":                      {local, "ANONYMOUS", "", 0},
		"ANONYMOUS from afar":            {remote, "ANONYMOUS", "", wire.AccessRefused},
		"EXTERNAL":                       {certified, "EXTERNAL", "", 0},
		"EXTERNAL without a certificate": {local, "EXTERNAL", "alice", wire.AccessRefused},
		"an unknown mechanism":           {local, "GSSAPI", "", wire.CommandInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel() // refusals are slowed
			c := b.dialAs(tc.peer)
			c.t = t
			if offered := strings.Contains(c.greet().Mechanisms, "EXTERNAL"); offered != (tc.peer.CertName != "") {
				t.Errorf("EXTERNAL is offered: %t", offered)
			}
			c.startOk.Mechanism, c.startOk.Response = tc.mechanism, tc.response
			c.sendOn(0, &c.startOk)
			switch tc.refusal {
			case 0:
				next[*wire.ConnectionTune](c, 0)
			case wire.AccessRefused:
				c.wantConnectionError(tc.refusal, "Login was refused using authentication mechanism "+tc.mechanism+". ")
			default:
				c.wantConnectionError(tc.refusal, "")
			}
		})
	}
}

func TestAClientWithoutTheCapabilityIsRefusedByClosingTheSocket(t *testing.T) {
	c := startBroker(t).dial()
	c.greet()
	c.sendOn(0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00wrong"})
	c.wantEnd()
}

func TestHandshakeRefusals(t *testing.T) {
	b := startBroker(t)
	tuneOk := func(frameMax uint32) []byte { return encode(0, &wire.ConnectionTuneOk{FrameMax: frameMax}) }
	for name, tc := range map[string]struct {
		input []byte
		code  wire.Code
		text  string
	}{
		"a small frame_max": {tuneOk(4095), wire.NotAllowed, "negotiated frame_max = 4095 is lower"},
		"a huge frame_max":  {tuneOk(1 << 30), wire.NotAllowed, "negotiated frame_max = 1073741824 is higher"},
		"an unknown vhost":  {append(tuneOk(0), encode(0, &wire.ConnectionOpen{VirtualHost: "nope"})...), wire.NotAllowed, "vhost nope not found"},
		"a skipped step":    {encode(0, &wire.ConnectionOpen{VirtualHost: "/"}), wire.CommandInvalid, "expected 'connection.tune-ok'"},
		"an early channel":  {encode(1, &wire.ChannelOpen{}), wire.UnexpectedFrame, ""},
		"a large frame":     {wire.AppendPrefix(nil, wire.FrameMethod, 0, handshakeFrameMax), wire.FrameError, "frame too large"},
	} {
		t.Run(name, func(t *testing.T) {
			c := b.dial()
			c.t = t
			c.greet()
			c.sendOn(0, &c.startOk)
			next[*wire.ConnectionTune](c, 0)
			c.write(tc.input)
			c.wantConnectionError(tc.code, tc.text)
		})
	}
}

func TestChannelMaxLimitsHowManyChannelsAreOpen(t *testing.T) {
	c := startBroker(t).connect(func(c *rawClient) { c.tuneOk.ChannelMax = 2 })
	c.openChannel(3000)
	c.call(&wire.ChannelClose{}, &wire.ChannelCloseOk{})
	c.openChannel(2)
	c.sendOn(3, &wire.ChannelOpen{})
	c.wantConnectionError(wire.NotAllowed, "number of channels opened (2) has reached the negotiated channel_max (2)")
}

func TestASilentClientGetsHeartbeatsAndIsThenDropped(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect(func(c *rawClient) { c.tuneOk.Heartbeat = 1 })
	beats := 0
	f, err := c.frames.Next()
	for ; err == nil && f.Type == wire.FrameHeartbeat; f, err = c.frames.Next() {
		beats++
	}
	if beats == 0 || !errors.Is(err, io.EOF) {
		t.Fatalf("%d heartbeats, then %+v, %v", beats, f, err)
	}
}

func TestAClientThatAnswersHeartbeatsStaysConnected(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect(func(c *rawClient) { c.tuneOk.Heartbeat = 1 })
	for range 5 { // for longer than a silent client lasts
		if f := c.frame(); f.Type != wire.FrameHeartbeat {
			t.Fatalf("got %+v", f)
		}
		c.write(wire.AppendHeartbeat(nil))
	}
}

func TestUpdateSecretAndCloseAreAnswered(t *testing.T) {
	c := startBroker(t).connect()
	c.sendOn(0, &wire.ConnectionUpdateSecret{NewSecret: "guest"}, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
	next[*wire.ConnectionUpdateSecretOk](c, 0)
	next[*wire.ConnectionCloseOk](c, 0)
	c.wantEnd()
}

func TestShutdownClosesConnectionsWith320(t *testing.T) {
	b := startBroker(t)
	open, greeted := b.connect(), b.dial()
	greeted.greet()
	go b.server.Shutdown()
	for _, c := range []*rawClient{open, greeted} {
		c.wantConnectionError(wire.ConnectionForced, "broker forced connection closure with reason 'shutdown'")
	}
}
