package protocol

import (
	"strings"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/auth/oidc"
)

// MaxLoginBytes bounds a frame before the login. It has room for the largest token.
const MaxLoginBytes = oidc.MaxTokenBytes + 4<<10

// LoginMethod is how a client proves who it is.
type LoginMethod uint8

// The methods.
const (
	ByPassword    LoginMethod = iota
	ByCertificate             // as the common name of its verified TLS certificate
	Anonymously               // as guest, where that is allowed
)

// Credentials are what a client logs in with.
type Credentials struct {
	Method         LoginMethod
	Name, Password string // for ByPassword; a token in Password counts whatever the Method
}

// ParsePlain reads the response of SASL's PLAIN mechanism: an identity to act
// as, which is ignored, the name and the password, with NULs between them.
func ParsePlain(response string) (c Credentials, ok bool) {
	parts := strings.Split(response, "\x00")
	if len(parts) != 3 {
		return c, false
	}
	return Credentials{Name: parts[1], Password: parts[2]}, true
}

// Login checks who the client is. It fails with ErrShutdown, or with a refusal
// that does not say whether the user exists.
func (d *Driver) Login(c Credentials) (err error) {
	users, peer := d.broker.Auth(), d.conn.Peer()
	if users.TakesAsToken(c.Password) { // it needs no name
		c.Method = ByPassword
	}
	switch c.Method {
	case ByPassword:
		d.user, err = users.Login(d.ctx, c.Name, c.Password, d.origin())
	case ByCertificate:
		d.user, err = users.LoginExternal(d.ctx, peer.CertName, d.origin())
	case Anonymously:
		d.user, err = users.LoginAnonymous(d.ctx, d.origin())
	}
	if err != nil && d.ctx.Err() != nil {
		return ErrShutdown
	}
	return err
}

func (d *Driver) origin() auth.Origin {
	from := d.conn.Peer().Origin()
	from.Protocol = d.name
	return from
}

// AwaitOpen gives a client that has logged in this long to reach Open, in place of the
// login deadline.
func (d *Driver) AwaitOpen(within time.Duration) {
	d.conn.loggedIn()
	d.conn.requireLogin(within)
}

// User is the ID of the user of Login.
func (d *Driver) User() string { return d.user.ID() }

// Terms are what a handshake has agreed on.
type Terms struct {
	Vhost string
	// Endpoint describes the connection to operators. The driver adds what the
	// transport knows.
	Endpoint core.Endpoint
	// Welcome is the frames that tell the client that it is in.
	Welcome []byte

	// Heartbeat is sent whenever nothing else has been for almost HeartbeatEvery,
	// unless that is 0.
	Heartbeat      []byte
	HeartbeatEvery time.Duration
	// IdleTimeout is the longest that the client may be silent, or 0 for ever.
	IdleTimeout time.Duration
}

// Open admits the user of Login to a vhost, lists the connection for operators,
// and replaces the login deadline with heartbeats. The driver closes the client.
func (d *Driver) Open(t Terms) (*core.Client, error) {
	client, err := d.broker.ConnectFrom(d.user, t.Vhost, d.origin())
	if err != nil {
		return nil, err
	}
	c := d.conn
	e := t.Endpoint
	e.Peer, e.Local, e.TLS, e.Transport = c.peer.Addr, c.nc.LocalAddr().String(), c.peer.TLS, c
	if err := client.Announce(e); err != nil {
		client.Close()
		return nil, err
	}
	d.client = client
	client.ReplyNow(c.Frames(t.Welcome))

	heartbeat := c.Frames(t.Heartbeat)
	c.loggedIn()
	c.SetIdleTimeout(t.IdleTimeout)
	c.keepAlive(t.HeartbeatEvery, func() { client.ReplyNow(heartbeat) })
	c.Log().Debug(d.name+" connection opened", "user", client.User(), "vhost", client.Vhost(), "protocol", e.Protocol)
	return client, nil
}
