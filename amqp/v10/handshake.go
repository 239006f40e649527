package v10

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/filter"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol"
)

const (
	// handshakeFrameMax is the largest frame taken before the open has been answered.
	handshakeFrameMax = protocol.MaxLoginBytes
	// inboundFrameMax is the largest after that, and outboundFrameMax the largest sent.
	inboundFrameMax  = 128 << 10
	outboundFrameMax = 1 << 20
	// shortestIdleTimeout is the least that a client may ask to hear from the broker within.
	shortestIdleTimeout = 50 * time.Millisecond
	// rabbitMQVersion is the release whose extensions are served. Its libraries switch
	// features on by that.
	rabbitMQVersion = "4.2.0"
)

// The capabilities of a connection.
const (
	capSoleConnection  = "sole-connection-for-container"
	capAnonymousRelay  = "ANONYMOUS-RELAY"
	capDelayedDelivery = "DELAYED_DELIVERY"
	capSharedSubs      = "SHARED-SUBS"
	capLinkPair        = "LINK_PAIR_V1_0"
)

// Handshake implements protocol.Adapter. It ends with the broker's open.
func (c *connection) Handshake() error {
	if err := c.login(); err != nil {
		return err
	}
	c.stage = awaitingOpen
	open, err := expect[*wire.Open](c)
	if err != nil {
		return err
	}
	terms, err := c.agree(open)
	if err != nil {
		return err
	}
	if c.client, err = c.driver.Open(terms); err != nil {
		return err
	}
	if open.ContainerID != "" {
		if err := c.client.SetClientID(open.ContainerID, slices.Contains(open.DesiredCapabilities, capSoleConnection)); err != nil {
			return err
		}
	}
	c.stage, c.out.client, c.out.maxHeldBytes = opened, c.client, 2*c.largestMessage()
	c.client.ReplyNow(c.conn.Frames(c.openFrame()))
	return nil
}

func (c *connection) agree(open *wire.Open) (terms protocol.Terms, err error) {
	frameMax, silence := open.MaxFrameSize.Or(math.MaxUint32), time.Duration(open.IdleTimeout)*time.Millisecond
	if frameMax < wire.MinFrameSize {
		return terms, refuse(wire.InvalidField, "max-frame-size is %d, and must be at least %d", frameMax, wire.MinFrameSize)
	}
	if silence != 0 && silence < shortestIdleTimeout {
		return terms, refuse(wire.InvalidField, "idle-time-out is %v, and must be at least %v", silence, shortestIdleTimeout)
	}
	c.out.frameMax = int(min(frameMax, outboundFrameMax))
	c.isQpidJMS = open.Properties.Get("product").Text() == "QpidJMS"
	c.settlesWhatWasSeen = c.isQpidJMS && !strings.HasPrefix(open.Properties.Get("version").Text(), "0.")
	terms = protocol.Terms{
		Vhost: core.DefaultVhost,
		Endpoint: core.Endpoint{
			Protocol: "AMQP 1-0", HeartbeatSeconds: int(silence / time.Second), FrameMax: c.out.frameMax, ChannelMax: c.limits.MaxChannels,
		},
		Heartbeat: []byte(wire.EmptyFrame), HeartbeatEvery: silence / 2, IdleTimeout: c.options.IdleTimeout,
	}
	if vhost, ok := strings.CutPrefix(open.Hostname, "vhost:"); ok {
		terms.Vhost = vhost
	}
	if open.Properties.Validate(c.limits.MaxNesting) == nil {
		terms.Endpoint.Properties, _ = content.Table(open.Properties) // operators can do without what does not fit
	}
	return terms, nil
}

// openFrame is the broker's open. Before the connection is opened, it says that a close follows.
func (c *connection) openFrame() []byte {
	var properties wire.Builder
	for _, p := range [][2]string{
		{"product", "Cairn"}, {"version", rabbitMQVersion}, {"cairn-version", c.options.Version},
		{"platform", "Go/" + runtime.GOOS}, {"node", c.options.Node}, {"cluster_name", "cairn"},
	} {
		properties.Add(wire.Symbol(p[0]), wire.String(p[1]))
	}
	if c.stage != opened {
		properties.Add(wire.Symbol("amqp:connection-establishment-failed"), wire.Bool(true))
	}
	return wire.AppendFrame(nil, 0, &wire.Open{
		ContainerID: c.driver.Broker().ID(), MaxFrameSize: wire.Some[uint32](inboundFrameMax),
		ChannelMax: wire.Some(uint16(c.limits.MaxChannels - 1)), IdleTimeout: uint32(c.options.IdleTimeout.Milliseconds() / 2),
		OfferedCapabilities: append([]string{capSoleConnection, capAnonymousRelay, capDelayedDelivery, capSharedSubs, capLinkPair}, filter.Capabilities...),
		Properties:          properties.Map(),
	})
}

// ask sends a frame and waits for its answer.
func ask[P wire.Performative](c *connection, question wire.Performative) (answer P, err error) {
	if err := c.driver.WriteNow(wire.AppendFrame(nil, 0, question)); err != nil {
		return answer, err
	}
	return expect[P](c)
}

// expect reads a frame of the handshake. What it gives is valid until the next read.
func expect[P wire.Performative](c *connection) (wanted P, err error) {
	for {
		f, n, err := wire.ParseFrame(c.conn.Buffered(), handshakeFrameMax)
		if c.conn.Discard(n); err == nil && n == 0 {
			err = c.driver.ReadMore()
		}
		if err != nil {
			return wanted, err
		}
		if len(f.Body) == 0 {
			continue
		}
		p, _, err := wire.ParsePerformative(f.Body)
		wanted, ok := p.(P)
		if err == nil && !ok {
			err = refuse(wire.IllegalState, "%s came out of turn, before the connection was open", f.Descriptor())
		}
		return wanted, err
	}
}

// Farewell implements protocol.Adapter. Before the AMQP layer there is no frame for it.
func (c *connection) Farewell(cause error) (f protocol.Farewell) {
	switch {
	case c.stage == loggingIn:
		return f
	case errors.Is(cause, protocol.ErrClientClosed):
		return protocol.Farewell{Frames: wire.AppendFrame(nil, 0, &wire.Close{})}
	case c.stage == awaitingOpen:
		f.Frames = c.openFrame()
	}
	if !errors.Is(cause, protocol.ErrIdle) {
		f.Answered = answersClose
	}
	f.Frames = wire.AppendFrame(f.Frames, 0, &wire.Close{Error: c.word(cause)})
	return f
}

// answersClose is done at the client's close, or at input that cannot be followed.
func answersClose(input []byte) (n int, done bool) {
	f, n, err := wire.ParseFrame(input, inboundFrameMax)
	return n, err != nil || f.Descriptor() == wire.DescClose
}
