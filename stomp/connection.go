package stomp

import (
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

// connection is one client's protocol.Adapter. Its maps are made on first use,
// since most connections need few of them.
type connection struct {
	driver        *protocol.Driver
	broker        *core.Broker
	conn          *protocol.Conn
	brokerVersion string
	activeMQ      bool

	// Set by the handshake.
	version wire.Version
	client  *core.Client
	session *core.Session

	parser     wire.Parser
	inbound    jms.Inbound
	publishing core.Publishing
	out        *output

	targets       targetCache
	subscriptions map[string]*subscription
	transactions  map[string]*core.Tx
	temporaries   map[string]*temporary
	starting      *core.Consumer // to start once its SUBSCRIBE has been answered
}

// HandleInput implements protocol.Adapter.
func (c *connection) HandleInput() error {
	c.targets.expire()
	alarmed := c.driver.Alarmed()
	for {
		f, err := c.nextFrame()
		if f == nil {
			return err
		}
		if alarmed && c.mustDefer(f) {
			c.deferFrame(f)
		} else if err := c.handle(f); err != nil {
			return err
		}
	}
}

// EndBatch implements protocol.Adapter. Every RECEIPT is a frame's own.
func (*connection) EndBatch() {}

// nextFrame gives nil if no whole frame is buffered. A frame is valid until the
// next call, or the next read from the socket.
func (c *connection) nextFrame() (*wire.Frame, error) {
	f, n, err := c.parser.Next(c.conn.Buffered())
	c.conn.Discard(n)
	return f, err
}

// handle acts on f and answers its receipt. Core keeps replies in order, and
// back until the work before them is durable.
func (c *connection) handle(f *wire.Frame) error {
	if err := c.act(f); err != nil {
		return inFrame(err, f)
	}
	if receipt, ok := f.Get("receipt"); ok {
		c.client.Reply(c.output().receipt(receipt))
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
		return protocol.ErrClientClosed
	case wire.Connect, wire.Stomp:
		return refuse(codeMalformed, "this connection has already logged in: send %s only once", f.Command)
	default:
		return refuse(codeMalformed, "%s is a frame that only a server sends", f.Command)
	}
}
