package v091

import (
	"errors"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/protocol"
)

// connection is one client's protocol.Adapter.
type connection struct {
	driver        *protocol.Driver
	conn          *protocol.Conn
	limits        *core.Limits
	brokerVersion string

	// Set by the handshake.
	client     *core.Client
	out        output // the writer goroutine's, but for frameMax, which is fixed
	traits     traits
	channelMax int

	channels    map[uint16]*channel
	recent      *channel   // the last one addressed, which saves the lookup
	unconfirmed []*channel // channels that may owe a confirm
	halfSent    int64      // the memory of messages whose body is still arriving
}

// inboundFrameMax allows for clients that leave a frame's overhead out of
// frame_max, as RabbitMQ does.
func (c *connection) inboundFrameMax() int { return c.out.frameMax + wire.FrameOverhead }

// HandleInput implements protocol.Adapter.
func (c *connection) HandleInput() error {
	limit, alarmed := c.inboundFrameMax(), c.driver.Alarmed()
	for {
		f, n, err := wire.ParseFrame(c.conn.Buffered(), limit)
		if err != nil {
			return exceptionOf(err, 0)
		}
		if n == 0 {
			return nil
		}
		c.conn.Discard(n)
		if alarmed && c.mustDefer(f) {
			c.deferFrame(f)
		} else if err := c.handleFrame(f); err != nil {
			return err
		}
	}
}

// handleFrame gives an error only if the connection must end.
func (c *connection) handleFrame(f wire.Frame) error {
	if f.Channel == 0 {
		return c.handleConnectionFrame(f)
	}
	if f.Type == wire.FrameHeartbeat {
		return raise(wire.UnexpectedFrame, "a heartbeat on channel %d: heartbeats belong on channel 0", f.Channel)
	}
	ch := c.recent
	if ch == nil || ch.id != f.Channel {
		if ch = c.channels[f.Channel]; ch == nil {
			return c.handleUnopened(f)
		}
		c.recent = ch
	}
	if ch.closing {
		ch.handleWhileClosing(f)
		return nil
	}
	if err := ch.handleFrame(f); err != nil {
		cause := wire.IDBasicPublish
		if f.Type == wire.FrameMethod {
			cause = wire.MethodOf(f.Payload)
		}
		return ch.fail(err, cause)
	}
	return nil
}

func (c *connection) handleConnectionFrame(f wire.Frame) error {
	if f.Type == wire.FrameHeartbeat {
		return nil
	}
	if f.Type != wire.FrameMethod {
		return raise(wire.UnexpectedFrame, "a content frame on channel 0: open a channel and publish there")
	}
	id := wire.MethodOf(f.Payload)
	m, err := wire.ParseMethod(f.Payload)
	if err != nil {
		return exceptionOf(err, id)
	}
	switch m := m.(type) {
	case *wire.ConnectionClose:
		return protocol.ErrClientClosed
	case *wire.ConnectionUpdateSecret:
		// The only refusal is to close, which a provider that is down must not cause.
		if err := c.client.RenewToken(m.NewSecret); err != nil && !errors.Is(err, core.ErrRenewalUnchecked) {
			return exceptionOf(raise(wire.NotAllowed, "%v", err), id)
		}
		c.reply(0, &wire.ConnectionUpdateSecretOk{})
		return nil
	}
	return exceptionOf(raise(wire.ChannelError, "unexpected method in connection state running"), id)
}

func (c *connection) handleUnopened(f wire.Frame) error {
	var id wire.MethodID
	if f.Type == wire.FrameMethod {
		id = wire.MethodOf(f.Payload)
		if _, err := wire.ParseMethod(f.Payload); err != nil {
			return exceptionOf(err, id)
		}
	}
	switch {
	case id == wire.IDChannelCloseOk: // both sides closed the channel at once
		return nil
	case id != wire.IDChannelOpen:
		return exceptionOf(raise(wire.ChannelError, "expected 'channel.open'"), id)
	case len(c.channels) >= c.channelMax:
		return exceptionOf(raise(wire.NotAllowed,
			"number of channels opened (%d) has reached the negotiated channel_max (%d), which max-channels bounds", len(c.channels), c.channelMax), id)
	}
	session, err := c.client.OpenChannel()
	if err != nil {
		return exceptionOf(asNotAllowed(err), id)
	}
	c.channels[f.Channel] = &channel{c: c, id: f.Channel, session: session}
	c.channels[f.Channel].describe()
	c.reply(f.Channel, &wire.ChannelOpenOk{})
	return nil
}

// Farewell implements protocol.Adapter. AMQP has no reply code for missed
// heartbeats: the socket just closes.
func (c *connection) Farewell(cause error) protocol.Farewell {
	e, _ := errors.AsType[*exception](cause)
	_, forced := errors.AsType[protocol.ForcedError](cause)
	switch {
	case errors.Is(cause, protocol.ErrClientClosed):
		return protocol.Farewell{Frames: wire.AppendMethod(nil, 0, &wire.ConnectionCloseOk{})}
	case errors.Is(cause, protocol.ErrShutdown):
		e = raise(wire.ConnectionForced, "broker forced connection closure with reason 'shutdown'")
	case forced, errors.Is(cause, protocol.ErrLoginTimeout):
		e = raise(wire.ConnectionForced, "%v", cause)
	case e == nil && fault.KindOf(cause) == fault.Limit:
		e = raise(wire.ResourceError, "%v", cause)
	case e == nil:
		return protocol.Farewell{}
	}
	return protocol.Farewell{Frames: wire.AppendMethod(nil, 0, e.connectionClose()), Answered: c.answersClose}
}

// answersClose is done at close-ok, at the client's own close, or at input that
// cannot be followed.
func (c *connection) answersClose(input []byte) (n int, done bool) {
	frameMax := handshakeFrameMax
	if c.client != nil {
		frameMax = c.inboundFrameMax()
	}
	f, n, err := wire.ParseFrame(input, frameMax)
	if f.Type != wire.FrameMethod || f.Channel != 0 {
		return n, err != nil
	}
	id := wire.MethodOf(f.Payload)
	return n, id == wire.IDConnectionCloseOk || id == wire.IDConnectionClose
}
