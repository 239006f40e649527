package stomp

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/props"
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

// handshake reads CONNECT and logs the client in. CONNECTED is left as the
// client's first reply.
func (c *connection) handshake(ctx context.Context, brokerVersion string) error {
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
	user, err := c.login(ctx, f)
	if err != nil {
		return err
	}
	vhost := strings.TrimSpace(f.Text("host"))
	if !c.broker.HasVhost(vhost) {
		vhost = core.DefaultVhost
	}
	if c.client, err = c.broker.Connect(user, vhost); err != nil {
		return err
	}
	c.clientID = f.Text("client-id")
	c.open(agreed)
	c.client.Reply(wire.AppendFrame(nil, c.version, wire.NewFrame(wire.Connected, nil,
		"version", c.version.String(),
		"server", strings.TrimSuffix("Cairn/"+brokerVersion, "/"),
		"session", "session-"+rand.Text(),
		"x-vhost", vhost,
		core.IDProperty, c.broker.ID(),
		core.BridgeOrigins, "true",
		"heart-beat", fmt.Sprintf("%d,%d", agreed.send.Milliseconds(), agreed.expect.Milliseconds()))))
	c.conn.KeepAlive(agreed.send, func() { c.client.Send(heartBeat) })
	return nil
}

func (c *connection) readConnect() (*wire.Frame, error) {
	c.parser.Limits = wire.Limits{MaxHeaderBytes: maxLoginBytes, MaxHeaderCount: 256, MaxBody: maxLoginBytes}
	for {
		f, err := c.nextFrame()
		switch {
		case err != nil:
			return nil, err
		case f == nil:
			if err := c.conn.Fill(); err != nil {
				return nil, readError(err)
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

// patience is how long a client may be silent: twice what it promised, and
// enough more than a short interval to cover a pause in either program.
func (b beats) patience() time.Duration {
	if b.expect == 0 {
		return 0
	}
	return b.expect + max(b.expect, 500*time.Millisecond)
}

// login prefers a name and passcode, then a client certificate.
func (c *connection) login(ctx context.Context, f *wire.Frame) (*auth.User, error) {
	users, peer := c.broker.Auth(), c.conn.Peer()
	switch name := f.Text("login"); {
	case name != "":
		return users.Login(ctx, name, f.Text("passcode"), peer.Origin())
	case peer.CertName != "":
		return users.LoginExternal(ctx, peer.CertName, peer.Origin())
	}
	return users.LoginAnonymous(ctx, peer.Origin())
}

// open readies a connection whose client has logged in.
func (c *connection) open(agreed beats) {
	limits := c.broker.Limits()
	c.parser.Version = c.version
	c.parser.Limits = wire.Limits{
		MaxHeaderBytes: limits.MaxHeaders, MaxHeaderCount: maxHeaderCount, MaxBody: limits.MaxBody,
		HeaderBytesName: "max-headers", BodyName: "max-body",
	}
	endpoint := core.Endpoint{Protocol: "STOMP " + c.version.String(), HeartbeatSeconds: int(agreed.expect / time.Second)}
	if c.conn.Framed() {
		endpoint.Protocol = "Web " + endpoint.Protocol
	}
	if c.clientID != "" {
		endpoint.Properties = endpoint.Properties.Append("connection_name", props.String(c.clientID))
	}
	c.conn.Announce(c.client, endpoint)
	c.session = c.client.NewSession()
	c.inbound.ActiveMQ = c.activeMQ
	c.patience = agreed.patience()
	c.conn.LoggedIn()
	c.conn.SetIdleTimeout(c.patience)
	c.conn.Log().Debug("STOMP client connected", "user", c.client.User(), "vhost", c.client.Vhost(), "version", c.version)
}
