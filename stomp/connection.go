package stomp

import (
	"errors"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

// connection is one client. Its maps are made on first use, since most
// connections need few of them.
type connection struct {
	broker   *core.Broker
	conn     *protocol.Conn
	activeMQ bool

	// Set by the handshake.
	version  wire.Version
	clientID string
	patience time.Duration // the longest silence, or 0
	client   *core.Client
	session  *core.Session

	parser     wire.Parser
	inbound    jms.Inbound
	publishing core.Publishing
	scratch    []byte // a RECEIPT
	out        *outlet

	targets       targetCache
	subscriptions map[string]*subscription
	transactions  map[string]*core.Tx
	temporaries   map[string]*temporary
	starting      *core.Consumer // to start once its SUBSCRIBE has been answered

	alarmed bool // as of the last read
	held    heldFrames
}

// serve runs the connection, and leaves its last frame as a reply.
func (c *connection) serve() {
	err := c.readFrames()
	if errors.Is(err, errDisconnect) {
		c.client.Leave()
	}
	c.client.Release()
	if farewell := c.farewell(err); farewell != nil {
		c.client.Reply(farewell)
	}
}

// readFrames handles frames a socket read at a time, until one ends the
// connection.
func (c *connection) readFrames() error {
	for {
		if err := c.handleBuffered(); err != nil {
			return err
		}
		if err := c.client.Flush(); err != nil {
			return hangUp{err}
		}
		if err := c.await(); err != nil {
			return err
		}
	}
}

func (c *connection) handleBuffered() error {
	c.targets.expire()
	if err := c.checkAlarm(); err != nil {
		return err
	}
	for !c.held.closed() {
		f, err := c.nextFrame()
		if f == nil {
			return err
		}
		if c.alarmed {
			err = c.handleDuringAlarm(f)
		} else {
			err = c.handle(f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// nextFrame gives nil if no whole frame is buffered. A frame is valid until the
// next call or Fill.
func (c *connection) nextFrame() (*wire.Frame, error) {
	f, n, err := c.parser.Next(c.conn.Buffered())
	c.conn.Discard(n)
	return f, err
}

// await waits for more input, or for held frames to be free to go.
func (c *connection) await() error {
	if len(c.held.frames) > 0 {
		return c.awaitDuringAlarm()
	}
	return readError(c.conn.Fill())
}

// handle acts on f and answers its receipt. Core keeps replies in order, and
// back until the work before them is durable.
func (c *connection) handle(f *wire.Frame) error {
	if err := c.act(f); err != nil {
		return inFrame(err, f)
	}
	if receipt, ok := f.Get("receipt"); ok {
		c.scratch = appendReceipt(c.scratch[:0], c.version, receipt)
		c.client.Reply(c.scratch)
		if cap(c.scratch) > keptScratch {
			c.scratch = nil
		}
	}
	c.startConsumer()
	return nil
}

func (c *connection) startConsumer() {
	if c.starting != nil {
		c.starting.Start()
		c.starting = nil
	}
}

func appendReceipt(dst []byte, v wire.Version, id []byte) []byte {
	dst = wire.AppendValue(append(dst, "RECEIPT\nreceipt-id:"...), v, id)
	return append(dst, "\n\n\x00"...)
}

func (c *connection) act(f *wire.Frame) error {
	switch f.Command {
	case wire.Send:
		return c.send(f)
	case wire.Ack:
		return c.ack(f)
	case wire.Nack:
		return c.nack(f)
	case wire.Begin:
		return c.begin(f)
	case wire.Commit:
		return c.commit(f)
	case wire.Abort:
		return c.abort(f)
	case wire.Subscribe:
		return c.subscribe(f)
	case wire.Unsubscribe:
		return c.unsubscribe(f)
	case wire.Disconnect:
		return errDisconnect
	case wire.Connect, wire.Stomp:
		return refuse(codeMalformed, "this connection has already logged in: send %s only once", f.Command)
	default:
		return refuse(codeMalformed, "%s is a frame that only a server sends", f.Command)
	}
}
