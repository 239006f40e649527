package v091

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol"
)

// What connection.tune proposes.
const (
	defaultFrameMax  = 128 << 10
	defaultHeartbeat = 60 // seconds
)

// handshakeFrameMax is the largest frame taken before connection.open-ok.
const handshakeFrameMax = protocol.MaxLoginBytes

// legacyProtocolHeader is how AMQP 0-9 clients introduce themselves.
const legacyProtocolHeader = "AMQP\x01\x01\x00\x09"

// Handshake implements protocol.Adapter. It ends with connection.open-ok.
func (c *connection) Handshake() error {
	if err := c.readProtocolHeader(); err != nil {
		return err
	}
	properties, err := c.start()
	if err != nil {
		return err
	}
	heartbeat, err := c.tune()
	if err != nil {
		return err
	}
	return c.open(properties, heartbeat)
}

func (c *connection) readProtocolHeader() error {
	const size = len(wire.ProtocolHeader)
	for len(c.conn.Buffered()) < size {
		if err := c.driver.ReadMore(); err != nil {
			return err
		}
	}
	header := string(c.conn.Buffered()[:size])
	c.conn.Discard(size)
	if header == wire.ProtocolHeader || header == legacyProtocolHeader {
		return nil
	}
	if err := c.driver.WriteNow([]byte(wire.ProtocolHeader)); err != nil {
		return err
	}
	return fmt.Errorf("the client began with %q, but this port speaks AMQP 0-9-1 only", header)
}

// start logs the client in, and gives its description of itself.
func (c *connection) start() (props.Table, error) {
	ok, err := ask[*wire.ConnectionStartOk](c, &wire.ConnectionStart{
		VersionMinor: 9, ServerProperties: serverProperties(c.driver.Broker(), c.brokerVersion),
		Mechanisms: mechanismsFor(c.conn.Peer()), Locales: "en_US",
	})
	if err != nil {
		return nil, err
	}
	c.traits = traitsOf(ok.ClientProperties)
	properties := slices.Clone(ok.ClientProperties)
	if properties.Validate(c.limits.MaxNesting) != nil {
		properties = nil
	}
	err = c.login(ok.Mechanism, ok.Response)
	if e, ok := errors.AsType[*exception](err); ok && e.code == wire.AccessRefused && !c.traits.authFailureClose {
		// Such a client takes the closed socket as the refusal.
		return nil, errors.New(e.text)
	}
	return properties, err
}

// tune agrees on the limits, and gives the heartbeat interval.
func (c *connection) tune() (time.Duration, error) {
	ok, err := ask[*wire.ConnectionTuneOk](c, &wire.ConnectionTune{
		ChannelMax: uint16(c.limits.MaxChannels), FrameMax: defaultFrameMax, Heartbeat: defaultHeartbeat,
	})
	if err != nil {
		return 0, err
	}
	// Properties cannot be split, so a client may ask for a frame that holds
	// the largest that the broker takes.
	ceiling := int64(max(defaultFrameMax, c.limits.MaxHeaders+wire.MinFrameMax))
	frameMax := int64(ok.FrameMax)
	switch {
	case frameMax == 0:
		frameMax = ceiling
	case frameMax < wire.MinFrameMax:
		return 0, exceptionOf(raise(wire.NotAllowed,
			"negotiated frame_max = %d is lower than the minimum allowed value (%d)", frameMax, wire.MinFrameMax), ok.ID())
	case frameMax > ceiling:
		return 0, exceptionOf(raise(wire.NotAllowed,
			"negotiated frame_max = %d is higher than the maximum allowed value (%d), which follows max-headers", frameMax, ceiling), ok.ID())
	}
	c.out.frameMax = int(frameMax)
	c.channelMax = c.limits.MaxChannels
	if ok.ChannelMax != 0 {
		c.channelMax = min(int(ok.ChannelMax), c.channelMax)
	}
	return time.Duration(ok.Heartbeat) * time.Second, nil
}

func (c *connection) open(properties props.Table, heartbeat time.Duration) error {
	m, err := expect[*wire.ConnectionOpen](c)
	if err != nil {
		return err
	}
	c.client, err = c.driver.Open(protocol.Terms{
		Vhost: m.VirtualHost,
		Endpoint: core.Endpoint{
			Protocol: "AMQP 0-9-1", Properties: properties,
			HeartbeatSeconds: int(heartbeat / time.Second), FrameMax: c.out.frameMax, ChannelMax: c.channelMax,
		},
		Welcome:        wire.AppendMethod(nil, 0, &wire.ConnectionOpenOk{}),
		Heartbeat:      wire.AppendHeartbeat(nil),
		HeartbeatEvery: heartbeat,
		IdleTimeout:    heartbeat * 5 / 2, // clients beat late, so over two intervals
	})
	if err != nil {
		return exceptionOf(asNotAllowed(err), m.ID())
	}
	return nil
}

// ask sends a method and waits for its answer.
func ask[M wire.Method](c *connection, question wire.Method) (answer M, err error) {
	if err := c.driver.WriteNow(wire.AppendMethod(nil, 0, question)); err != nil {
		return answer, err
	}
	return expect[M](c)
}

func expect[M wire.Method](c *connection) (wanted M, err error) {
	m, err := c.readHandshakeMethod()
	if err != nil {
		return wanted, err
	}
	switch m := m.(type) {
	case *wire.ConnectionClose:
		return wanted, protocol.ErrClientClosed
	case M:
		return m, nil
	}
	return wanted, exceptionOf(raise(wire.CommandInvalid, "expected '%s', got '%s'", wanted.ID(), m.ID()), m.ID())
}

func (c *connection) readHandshakeMethod() (wire.Method, error) {
	for {
		f, n, err := wire.ParseFrame(c.conn.Buffered(), handshakeFrameMax)
		c.conn.Discard(n)
		switch {
		case err != nil:
			return nil, exceptionOf(err, 0)
		case n == 0:
			if err := c.driver.ReadMore(); err != nil {
				return nil, err
			}
		case f.Type == wire.FrameHeartbeat:
		case f.Type != wire.FrameMethod || f.Channel != 0:
			return nil, raise(wire.UnexpectedFrame,
				"a frame of type %d on channel %d came before the connection was open", f.Type, f.Channel)
		default:
			m, err := wire.ParseMethod(f.Payload)
			if err != nil {
				return nil, exceptionOf(err, wire.MethodOf(f.Payload))
			}
			return m, nil
		}
	}
}
