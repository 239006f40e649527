package amqp

import (
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/cairnmq/cairn/amqp/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol"
)

// closeOkTimeout is how long a client has to answer connection.close.
const closeOkTimeout = 2 * time.Second

// connection is one client's state on the reader goroutine.
type connection struct {
	*handler
	conn   *protocol.Conn
	client *core.Client
	out    output // the writer goroutine's, but for frameMax, which is fixed

	traits      traits
	channelMax  int
	idleTimeout time.Duration // 0 without heartbeats

	channels    map[uint16]*channel
	recent      *channel   // the last one addressed, which saves the lookup
	unconfirmed []*channel // channels that may owe a confirm
	halfSent    int64      // the memory of messages whose body is still arriving
	hold        hold
	scratch     []byte // for encoding replies
}

// serve handles the client's frames until the connection ends.
func (c *connection) serve() {
	c.channels = map[uint16]*channel{}
	c.conn.Log().Debug("AMQP connection opened", "user", c.client.User(), "vhost", c.client.Vhost())
	c.finish(c.readLoop())
}

// readLoop does everything in one socket read as a batch.
func (c *connection) readLoop() error {
	for {
		if err := c.checkAlarm(); err != nil {
			return err
		}
		if err := c.handleBuffered(); err != nil {
			return err
		}
		c.confirmAll()
		if err := c.client.Flush(); err != nil {
			return err
		}
		if err := c.awaitInput(); err != nil {
			return err
		}
	}
}

// inboundFrameMax allows for clients that leave a frame's overhead out of
// frame_max, as RabbitMQ does.
func (c *connection) inboundFrameMax() int { return c.out.frameMax + wire.FrameOverhead }

func (c *connection) handleBuffered() error {
	limit := c.inboundFrameMax()
	for {
		f, n, err := wire.ParseFrame(c.conn.Buffered(), limit)
		if err != nil {
			return exceptionOf(err, 0)
		}
		if n == 0 {
			return nil
		}
		c.conn.Discard(n)
		if err := c.handleFrame(f); err != nil {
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
	if _, err := wire.ParseMethod(f.Payload); err != nil {
		return exceptionOf(err, id)
	}
	switch id {
	case wire.IDConnectionClose:
		if c.hold.active() {
			c.hold.closeWanted = true
			return nil
		}
		return errClientClosed
	case wire.IDConnectionUpdateSecret:
		// A password does not expire, so there is nothing to renew.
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
	c.channels[f.Channel] = &channel{c: c, id: f.Channel, session: c.client.NewSession()}
	c.channels[f.Channel].describe()
	c.reply(f.Channel, &wire.ChannelOpenOk{})
	return nil
}

// reply answers once the client's earlier work is durable.
func (c *connection) reply(channel uint16, m wire.Method) {
	c.scratch = wire.AppendMethod(c.scratch[:0], channel, m)
	c.client.Reply(c.scratch)
}

// finish says the last word that suits why the connection ends.
func (c *connection) finish(err error) {
	c.confirmAll()
	if errors.Is(err, errClientClosed) {
		c.client.Leave()
	}
	c.client.Release()
	if errors.Is(err, protocol.ErrShutdown) {
		err = errShutdown
	} else if forced, ok := errors.AsType[protocol.ForcedError](err); ok {
		err = raise(wire.ConnectionForced, "%s", forced.Reason)
	}
	c.logEnd(err)
	if errors.Is(err, errClientClosed) {
		c.reply(0, &wire.ConnectionCloseOk{})
	} else if e, ok := errors.AsType[*exception](err); ok {
		c.reply(0, e.connectionClose())
		if c.client.Flush() == nil {
			c.awaitCloseOk(c.inboundFrameMax())
		}
	}
}

func (c *connection) logEnd(err error) {
	log := c.conn.Log().With(slog.String("user", c.client.User()), slog.Any("reason", err))
	switch {
	case errors.Is(err, errClientClosed), errors.Is(err, errShutdown):
		log.Debug("AMQP connection closed")
	case errors.Is(err, io.EOF):
		log.Info("AMQP client left without closing its connection")
	default:
		log.Warn("AMQP connection failed")
	}
}

// awaitCloseOk discards input until the client has seen connection.close, the
// input cannot be followed, or the time is up.
func (c *connection) awaitCloseOk(frameMax int) {
	deadline := time.Now().Add(closeOkTimeout)
	for {
		f, n, err := wire.ParseFrame(c.conn.Buffered(), frameMax)
		if err != nil {
			return
		}
		c.conn.Discard(n)
		if f.Type == wire.FrameMethod && f.Channel == 0 {
			if id := wire.MethodOf(f.Payload); id == wire.IDConnectionCloseOk || id == wire.IDConnectionClose {
				return
			}
		}
		if n > 0 {
			continue
		}
		left := time.Until(deadline)
		if left <= 0 {
			return
		}
		c.conn.SetIdleTimeout(left)
		if c.conn.Fill() != nil {
			return
		}
	}
}
