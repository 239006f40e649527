package v10

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/protocol"
)

func withUsers(users ...auth.UserSpec) func(*testBroker) {
	return func(b *testBroker) { check(b.options.Auth.Replace(append(users, auth.Guest()))) }
}

func plain(name, password string) *wire.SASLInit {
	return &wire.SASLInit{Mechanism: "PLAIN", Response: []byte("\x00" + name + "\x00" + password)}
}

// dialAs connects as if from peer, by a pipe: a write ends when the broker has read it.
func (b *testBroker) dialAs(peer protocol.Peer) *client {
	near, far := net.Pipe()
	go b.server.ServeConn(far, peer, b.handler)
	return clientOn(b.t, near)
}

// closedWith waits for the broker to end the connection, and answers.
func (c *client) closedWith(want wire.Condition) {
	c.t.Helper()
	hasCondition(c.t, await[*wire.Close](c).Error, want)
	_ = c.conn.Close()
}

func TestEachMechanismLogsInOnlyThoseThatItShould(t *testing.T) {
	b := startBroker(t, withUsers(auth.UserSpec{Name: "alice", Password: "secret", AllVhosts: true}))
	remote, certified := protocol.Peer{Addr: "192.0.2.1:1"}, protocol.Peer{Addr: "192.0.2.1:1", CertName: "alice"}
	anonymous, external := &wire.SASLInit{Mechanism: "ANONYMOUS"}, &wire.SASLInit{Mechanism: "EXTERNAL"}
	for name, c := range map[string]struct {
		from   protocol.Peer
		choice *wire.SASLInit
		want   wire.SASLCode
	}{
		"a password":           {remote, plain("alice", "secret"), wire.SASLOK},
		"a wrong one":          {remote, plain("alice", "guess"), wire.SASLAuth},
		"a garbled one":        {remote, &wire.SASLInit{Mechanism: "PLAIN", Response: []byte("alice")}, wire.SASLAuth},
		"guest from loopback":  {loopback, anonymous, wire.SASLOK},
		"guest from elsewhere": {remote, anonymous, wire.SASLAuth},
		"a certificate":        {certified, external, wire.SASLOK},
		"none":                 {loopback, external, wire.SASLAuth},
		"some other mechanism": {loopback, &wire.SASLInit{Mechanism: "GSSAPI"}, wire.SASLAuth},
	} {
		client := b.dialAs(c.from)
		same(t, name, client.login(c.choice), c.want)
		_ = client.conn.Close()
	}
}

func TestPlainWithoutAResponseIsChallenged(t *testing.T) {
	c := startBroker(t).dial()
	c.greet(wire.HeaderSASL, wire.HeaderSASL)
	await[*wire.SASLMechanisms](c)
	c.write(&wire.SASLInit{Mechanism: "PLAIN"})
	await[*wire.SASLChallenge](c)
	c.write(&wire.SASLResponse{Response: plain("guest", "guest").Response})
	same(t, "the outcome", await[*wire.SASLOutcome](c).Code, wire.SASLOK)
}

func TestOnlyGuestMaySkipSASL(t *testing.T) {
	b := startBroker(t)
	b.dial().open(&wire.Open{})
	same(t, "the user", b.core.Connections()[0].User, "guest")
	stranger := b.dialAs(protocol.Peer{Addr: "192.0.2.1:1"})
	stranger.greet(wire.HeaderAMQP, wire.HeaderSASL)
	same(t, "what follows", must(io.ReadAll(stranger.conn)), []byte{})
}

func TestTheOpenNamesTheProductAndFitsTheSmallestFrame(t *testing.T) {
	properties := startBroker(t).dial().open(&wire.Open{MaxFrameSize: wire.Some[uint32](wire.MinFrameSize)}).Properties
	same(t, "properties", []string{properties.Get("product").Text(), properties.Get("version").Text(), properties.Get("cairn-version").Text()},
		[]string{"Cairn", "4.2.0", "1.2.3"})
}

func TestTheHostnameMayNameAVhost(t *testing.T) {
	b := startBroker(t)
	check(b.core.CreateVhost("tenant"))
	b.dial().start(&wire.Open{Hostname: "vhost:tenant"}).fill("q", "a")
	same(t, "its queues", len(b.core.Queues("tenant", "q")), 1)
	same(t, "the default one's", len(b.core.Queues(core.DefaultVhost, "q")), 0)
}

func TestABadOpenIsAnsweredAndClosed(t *testing.T) {
	b := startBroker(t)
	for open, want := range map[*wire.Open]wire.Condition{
		{Hostname: "vhost:missing"}: wire.UnauthorizedAccess, {MaxFrameSize: wire.Some[uint32](511)}: wire.InvalidField, {IdleTimeout: 1}: wire.InvalidField,
	} {
		c := b.dial()
		c.open(open)
		c.closedWith(want)
	}
}

func TestTheBrokerKeepsAConnectionAliveAndEndsASilentOne(t *testing.T) {
	c := startBroker(t).dial()
	c.open(&wire.Open{IdleTimeout: 50})
	same(t, "the frame's body", c.readFrame().Body, []byte{})

	c = startBroker(t, func(b *testBroker) { b.adapter.IdleTimeout = 40 * time.Millisecond }).dial()
	same(t, "idle-time-out", c.open(&wire.Open{}).IdleTimeout, 20)
	c.closedWith(wire.ResourceLimitExceeded)
}

func TestAClientThatHasLoggedInMayWaitBeforeItsOpen(t *testing.T) {
	b := startBroker(t)
	server := protocol.NewServer(protocol.Options{LoginTimeout: 300 * time.Millisecond})
	defer server.Shutdown()
	dial := func() *client {
		near, far := net.Pipe()
		go server.ServeConn(far, loopback, b.handler)
		return clientOn(t, near)
	}
	patient := dial()
	patient.login(&wire.SASLInit{Mechanism: "ANONYMOUS"})
	_, _ = io.ReadAll(dial().conn) // the login deadline has passed for a later client
	same(t, "a warning of a close", patient.open(&wire.Open{}).Properties.Get("amqp:connection-establishment-failed"), nil)
	patient.close()
}

func TestAnOperatorsCloseIsToldWithItsReason(t *testing.T) {
	b := startBroker(t)
	c := b.connect()
	b.core.Connections()[0].Transport.ForceClose("maintenance")
	same(t, "the error", await[*wire.Close](c).Error, &wire.Error{Condition: wire.ConnectionForced, Description: `Connection forced: "maintenance"`})
	c.write(&wire.Close{})
}

func TestBrokenFramesEndTheConnectionAndLoseNothing(t *testing.T) {
	b := startBroker(t, func(b *testBroker) { b.options.Limits.MaxChannels = 2 })
	b.connect().fill("q", "kept")
	for input, want := range map[string]wire.Condition{
		"\xff\xff\xff\xff\x02\x00\x00\x00":                     wire.FramingError,
		"\x00\x00\x00\x09\x02\x00\x00\x00\xff":                 wire.DecodeError,
		"\x00\x00\x00\x0c\x02\x00\x00\x00\x00\x53\x14\x45":     wire.DecodeError,
		string(wire.AppendFrame(nil, 0, &wire.SASLResponse{})): wire.FramingError,
		string(wire.AppendFrame(nil, 0, &wire.Open{})):         wire.IllegalState,
		string(wire.AppendFrame(nil, 0, &wire.Begin{})):        wire.IllegalState,
		string(wire.AppendFrame(nil, 2, &wire.Begin{})):        wire.FramingError,
		string(wire.AppendFrame(nil, 1, &wire.End{})):          wire.IllegalState,
	} {
		c := b.connect()
		same(t, "the message", bodies(c.take(c.link(receiving("q")), 1)), "kept")
		c.writeRaw([]byte(input))
		c.closedWith(want)
	}
}

func TestAWrongHandleEndsOnlyItsSession(t *testing.T) {
	c := startBroker(t).connect()
	c.fill("q", "kept")
	for want, p := range map[wire.Condition]wire.Performative{
		wire.UnattachedHandle: &wire.Detach{Handle: 9}, wire.HandleInUse: sending("q"), wire.IllegalState: &wire.Transfer{},
	} {
		c.begin(1, 100)
		same(t, "the message", bodies(c.take(c.link(receiving("q")), 1)), "kept")
		c.write(p)
		hasCondition(t, await[*wire.End](c).Error, want)
		c.write(sending("ignored"))
		c.write(&wire.End{})
	}
}
