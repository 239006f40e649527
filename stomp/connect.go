package stomp

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp/wire"
)

const (
	supportedVersions = "1.0,1.1,1.2"
	shortestBeat      = 100 * time.Millisecond
	longestBeat       = 24 * time.Hour
)

var heartBeat = []byte{'\n'}

// beats is what a connection agreed on. Zero is none.
type beats struct{ send, expect time.Duration }

// Handshake implements protocol.Adapter. It answers CONNECT with CONNECTED.
func (c *connection) Handshake() error {
	f, err := c.readConnect()
	if err != nil {
		return err
	}
	if c.version, err = agreeVersion(f); err != nil {
		return err
	}
	if c.version == wire.V10 {
		for i := range f.Headers {
			f.Headers[i].Value = wire.TrimSpace(f.Headers[i].Value)
		}
	}
	agreed, err := agreeBeats(f, c.version)
	if err != nil {
		return err
	}
	if err := c.driver.Login(credentialsOf(f, c.conn.Peer())); err != nil {
		return err
	}
	return c.open(f, agreed)
}

func (c *connection) readConnect() (*wire.Frame, error) {
	c.parser.Limits = wire.Limits{MaxHeaderBytes: maxLoginBytes, MaxHeaderCount: 256, MaxBody: maxLoginBytes}
	for {
		f, err := c.nextFrame()
		switch {
		case err != nil:
			return nil, err
		case f == nil:
			if err := c.driver.ReadMore(); err != nil {
				return nil, err
			}
		case f.Command == wire.Connect || f.Command == wire.Stomp:
			return f, nil
		default:
			return nil, inFrame(refuse(codeAccessRefused, "%s came before the login: send CONNECT first", f.Command), f)
		}
	}
}

// agreeVersion picks the highest version that both sides have.
func agreeVersion(f *wire.Frame) (wire.Version, error) {
	offer, ok := f.Get("accept-version")
	if !ok {
		return wire.V10, nil
	}
	best, found := wire.V10, false
	for text := range strings.SplitSeq(string(offer), ",") {
		if v, ok := wire.ParseVersion(strings.TrimSpace(text)); ok {
			best, found = max(best, v), true
		}
	}
	if !found {
		return best, refuse(codeVersion, "accept-version %.80q names no version that this broker has: offer one of %s", offer, supportedVersions)
	}
	return best, nil
}

// agreeBeats takes the client's intervals as they are, within bounds.
func agreeBeats(f *wire.Frame, v wire.Version) (beats, error) {
	text, ok := f.Get("heart-beat")
	if !ok || v == wire.V10 {
		return beats{}, nil
	}
	first, second, _ := strings.Cut(string(text), ",")
	sends, sendsOK := beatInterval(first)
	wants, wantsOK := beatInterval(second)
	if !sendsOK || !wantsOK {
		return beats{}, refuse(codeMalformed, "heart-beat %.80q is not two numbers of milliseconds, such as 10000,10000", text)
	}
	return beats{send: wants, expect: sends}, nil
}

func beatInterval(text string) (time.Duration, bool) {
	ms, ok := wire.ParseUint([]byte(text))
	if ms == 0 {
		return 0, ok
	}
	return max(time.Duration(min(ms, longestBeat.Milliseconds()))*time.Millisecond, shortestBeat), true
}

// idleTimeout is how long a client may be silent: twice what it promised, and
// enough more than a short interval to cover a pause in either program.
func (b beats) idleTimeout() time.Duration {
	if b.expect == 0 {
		return 0
	}
	return b.expect + max(b.expect, 500*time.Millisecond)
}

// credentialsOf prefers a name and passcode, then a client certificate.
func credentialsOf(connect *wire.Frame, peer protocol.Peer) protocol.Credentials {
	c := protocol.Credentials{Name: connect.Text("login"), Password: connect.Text("passcode")}
	switch {
	case c.Name != "":
	case peer.CertName != "":
		c.Method = protocol.ByCertificate
	default:
		c.Method = protocol.Anonymously
	}
	return c
}

// open readies a connection whose client has logged in.
func (c *connection) open(connect *wire.Frame, agreed beats) (err error) {
	vhost := strings.TrimSpace(connect.Text("host"))
	if !c.broker.HasVhost(vhost) {
		vhost = core.DefaultVhost // clients of ActiveMQ put a host name there
	}
	terms := protocol.Terms{
		Vhost:          vhost,
		Endpoint:       core.Endpoint{Protocol: "STOMP " + c.version.String(), HeartbeatSeconds: int(agreed.expect / time.Second)},
		Welcome:        c.connected(connect, vhost, agreed),
		Heartbeat:      heartBeat,
		HeartbeatEvery: agreed.send,
		IdleTimeout:    agreed.idleTimeout(),
	}
	if c.conn.Framed() {
		terms.Endpoint.Protocol = "Web " + terms.Endpoint.Protocol
	}
	clientID := connect.Text("client-id")
	if clientID != "" {
		terms.Endpoint.Properties = props.Table(nil).Append("connection_name", props.String(clientID))
	}
	if c.client, err = c.driver.Open(terms); err != nil {
		return err
	}
	limits := c.broker.Limits()
	c.parser.Version = c.version
	c.parser.Limits = wire.Limits{
		MaxHeaderBytes: limits.MaxHeaders, MaxHeaderCount: maxHeaderCount, MaxBody: limits.MaxBody,
		HeaderBytesName: "max-headers", BodyName: "max-body",
	}
	c.session = c.client.NewSession()
	_ = c.client.SetClientID(clientID, false) // the first, and shareable, so never refused
	c.inbound.ActiveMQ = c.activeMQ
	return nil
}

// connected encodes the answer to connect.
func (c *connection) connected(connect *wire.Frame, vhost string, agreed beats) []byte {
	headers := []string{
		"version", c.version.String(),
		"server", strings.TrimSuffix("Cairn/"+c.brokerVersion, "/"),
		"session", "session-" + rand.Text(),
		"x-vhost", vhost,
		core.IDProperty, c.broker.ID(),
		core.BridgeOrigins, "true",
		"heart-beat", fmt.Sprintf("%d,%d", agreed.send.Milliseconds(), agreed.expect.Milliseconds()),
	}
	// ActiveMQ echoes this, for clients that match an answer to every request.
	if id := cmp.Or(connect.Text("request-id"), connect.Text("receipt")); id != "" {
		headers = append(headers, "response-id", id, "receipt-id", id)
	}
	return endFrame(c.conn, wire.AppendFrame(nil, c.version, wire.NewFrame(wire.Connected, nil, headers...)))
}
