package openwire

import (
	"cmp"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"strings"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol"
)

const (
	// vhostSeparator stands between a user and a vhost in a login.
	vhostSeparator = "@@"
	shortestBeat   = 30 * time.Millisecond
	longestSilence = 24 * time.Hour
)

var (
	keepAlive = wire.Append(nil, &wire.KeepAliveInfo{})
	probe     = wire.Append(nil, &wire.KeepAliveInfo{Header: wire.Header{ResponseRequired: true}})
)

// Handshake implements protocol.Adapter. It agrees on the wire format, and then waits for
// the ConnectionInfo, which a Java client sends at the first use of its connection.
func (c *connection) Handshake() error {
	c.maxFrame = maxLoginFrame
	if err := c.agreeFormat(); err != nil {
		return err
	}
	for {
		command, err := c.awaitCommand(func() error { return c.driver.ReadMoreOrProbe(probe) })
		if err != nil {
			return err
		}
		switch command := command.(type) {
		case *wire.ConnectionInfo:
			return inCommand(c.open(command), command)
		case *wire.KeepAliveInfo:
			c.driver.PostponeLogin()
			err = c.driver.WriteNow(keepAlive)
		case *wire.ConnectionControl: // failover: begins with one
		case *wire.ShutdownInfo:
			return protocol.ErrClientClosed
		case *wire.BrokerInfo:
			return errNetwork
		default:
			return inCommand(fault.New(fault.AccessRefused, "a command of type %d came before the login", command.Type()), command)
		}
		if err != nil {
			return err
		}
	}
}

var errNetwork = fault.New(fault.NotImplemented, "this broker joins no network of brokers: use a bridge")

func (c *connection) awaitCommand(readMore func() error) (wire.Command, error) {
	for {
		input := c.conn.Buffered()
		size := wire.FrameSize(input)
		if size > c.maxFrame {
			return nil, &wire.Error{Reason: fmt.Sprintf("it has %d bytes, and one before the login may have %d", size, c.maxFrame)}
		}
		if size > 0 && size <= int64(len(input)) {
			c.conn.Discard(int(size))
			return c.decoder.Decode(input[:size])
		}
		if err := readMore(); err != nil {
			return nil, err
		}
	}
}

// agreeFormat takes the client's version and its longest silence as they are, within bounds.
func (c *connection) agreeFormat() error {
	command, err := c.awaitCommand(c.driver.ReadMore)
	if err != nil {
		return err
	}
	offer, ok := command.(*wire.WireFormatInfo)
	if !ok {
		return &wire.Error{Reason: "the first one is not a WireFormatInfo"}
	}
	option := func(name string) int64 {
		v, _ := offer.Options.Get(name)
		n, _ := fromWire(v).WholeNumber()
		return min(max(n, 0), longestSilence.Milliseconds())
	}
	silence := option(wire.OptionMaxInactivity)
	c.version, c.maxSilence = min(offer.Version, wire.NewestVersion), time.Duration(silence)*time.Millisecond
	frames := wire.Append(nil, wire.LooseFormat(wire.NewestVersion, silence, min(silence, option(wire.OptionInitialDelay))))
	if c.version < wire.OldestVersion {
		return cmp.Or(c.driver.WriteNow(frames), fault.New(fault.NotImplemented,
			"OpenWire version %d is older than this broker's %d to %d: use a client of ActiveMQ 5.9 or later", c.version, wire.OldestVersion, wire.NewestVersion))
	}
	// Until the login says which resource manager the client has, it is like no other.
	return c.driver.WriteNow(c.appendBrokerInfo(frames, rand.Text()))
}

func (c *connection) appendBrokerInfo(frames []byte, id string) []byte {
	return wire.Append(frames, &wire.BrokerInfo{BrokerID: wire.NewText(id), Name: wire.NewText(strings.TrimSuffix("Cairn/"+c.brokerVersion, "/"))})
}

// login prefers a name and password, then a client certificate.
func (c *connection) login(info *wire.ConnectionInfo) (identity string, vhost string, err error) {
	name, vhost, _ := strings.Cut(info.User.String(), vhostSeparator)
	credentials := protocol.Credentials{Name: name, Password: info.Password.String()}
	switch {
	case name != "":
	case c.conn.Peer().CertName != "":
		credentials.Method = protocol.ByCertificate
	default:
		credentials.Method = protocol.Anonymously
	}
	if err := c.driver.Login(credentials); err != nil {
		return "", "", loginError{err}
	}
	vhost = cmp.Or(vhost, core.DefaultVhost)
	// Xids are per vhost, and a branch is one user's. So a transaction manager must not
	// join the branches of connections that differ in either.
	return fmt.Sprintf("%s/%q/%q", c.broker.ID(), vhost, c.driver.User()), vhost, nil
}

func (c *connection) open(info *wire.ConnectionInfo) (err error) {
	if len(info.ConnectionID) == 0 || len(info.ConnectionID) > maxIDLength {
		return fault.New(fault.Invalid, "a connection's id has 1 to %d bytes", maxIDLength)
	}
	identity, vhost, err := c.login(info)
	if err != nil {
		return err
	}
	c.id, c.identity, c.faultTolerant = wire.NewText(info.ConnectionID.String()), identity, info.FaultTolerant || info.Reconnect
	terms := protocol.Terms{
		Vhost: vhost,
		Endpoint: core.Endpoint{
			Protocol: fmt.Sprint("OpenWire ", c.version), HeartbeatSeconds: int(c.maxSilence / time.Second),
			Properties: props.Table(nil).Append("connection_name", props.String(info.ClientID.Cut(maxIDLength).String())),
		},
		Welcome:   c.appendBrokerInfo(nil, identity),
		Heartbeat: keepAlive,
	}
	if c.maxSilence > 0 {
		terms.HeartbeatEvery, terms.IdleTimeout = max(c.maxSilence/2, shortestBeat), c.maxSilence+max(c.maxSilence, time.Second)
	}
	if c.client, err = c.driver.Open(terms); err != nil {
		return loginError{err}
	}
	if err := c.client.TakeOver(string(c.id)); err != nil {
		return err
	}
	limits := c.broker.Limits()
	c.limits, c.maxFrame = &limits, limits.MaxBody+int64(limits.MaxHeaders)+frameOverhead
	c.out = &output{conn: c.conn, firstSequence: tagSpan + mathrand.Int64N(1<<62)}
	c.replay.begin(info.Reconnect)
	if err := c.begin(info); err != nil {
		return err
	}
	c.respond(info.Head(), nil)
	return nil
}

// begin gives the client its id and its session.
func (c *connection) begin(info *wire.ConnectionInfo) error {
	if len(info.ClientID) > maxIDLength {
		return fault.New(fault.ClientIDInUse, "a client id has at most %d bytes", maxIDLength)
	}
	if err := c.client.SetClientID(info.ClientID.String(), len(info.ClientID) > 0); err != nil {
		return err
	}
	c.session = c.client.NewSession()
	return nil
}

// reopen logs in a client that has cleaned its connection up to use it again, as a
// resource adapter does.
func (c *connection) reopen(info *wire.ConnectionInfo) error {
	if c.session != nil {
		return nil // failover: repeats a login that it had no answer to
	}
	identity, _, err := c.login(info)
	if err != nil {
		return err
	}
	if identity != c.identity {
		return loginError{fault.New(fault.AccessRefused, "a connection keeps its first user and vhost: open a new one")}
	}
	if err := c.client.RenewToken(info.Password.String()); err != nil {
		return loginError{err}
	}
	c.client.Reconnect()
	return c.begin(info)
}
