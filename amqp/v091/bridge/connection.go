// Package bridge is a bridge's end in an AMQP 0-9-1 broker. It is not offered as
// Go API.
//
// It speaks the protocol through package wire, which passes a message's
// properties on as bytes. A client library decodes them, and so cannot tell
// priority 0 from none, or carry a header type that it does not know.
//
// A connection has a reader goroutine, and one that sends heartbeats. Frames are
// built by the end's caller.
package bridge

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/props"
)

const (
	heartbeatSeconds = 10
	closeTimeout     = 2 * time.Second
	readBuffer       = 128 << 10
	// largestFrame is read whatever frame_max is: a message's headers cannot be
	// split over frames, and RabbitMQ sends large ones all the same.
	largestFrame = 64 << 20

	// workChannel is transacted, and carries the messages. On setupChannel go the
	// methods that the broker may refuse, which closes their channel.
	workChannel  = 1
	setupChannel = 2

	rabbitMQ = "RabbitMQ"
)

// Connector implements corebridge.Connector.
type Connector struct{}

// connection is what the two ends share. Cancelling ctx closes it.
type connection struct {
	ctx         corebridge.ConnContext
	socket      net.Conn
	reader      *wire.Reader
	frameMax    int
	readTimeout time.Duration // how long the broker may be silent
	server      props.Table   // its properties
	product     string
	cairnID     string

	buf     []byte           // frames that have not been written
	replies chan wire.Method // to call
	commits chan struct{}    // one for each commit-ok
}

func connect(ctx corebridge.ConnContext, a corebridge.Address, name string) (*connection, error) {
	socket, err := a.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &connection{ctx: ctx, socket: socket, replies: make(chan wire.Method, 1), commits: make(chan struct{}, corebridge.MaxOverlap+1)}
	c.reader = wire.NewReader(bufio.NewReaderSize(readerFunc(c.readSocket), readBuffer), largestFrame)
	if err := c.logIn(a, name); err != nil {
		return nil, a.LoginError(err)
	}
	c.product, c.cairnID = cmp.Or(c.property("product"), "this AMQP broker"), c.property(core.IDProperty)
	return c, nil
}

func (c *connection) property(name string) string {
	value, _ := c.server.Get(name)
	text, _ := value.Str()
	return text
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }

func (c *connection) readSocket(b []byte) (int, error) {
	if c.readTimeout > 0 {
		_ = c.socket.SetReadDeadline(time.Now().Add(c.readTimeout))
	}
	return c.socket.Read(b)
}

func (c *connection) logIn(a corebridge.Address, name string) error {
	user, password := a.User, a.Password()
	if user == "" {
		user, password = "guest", "guest"
	}
	start, err := handshakeStep[*wire.ConnectionStart](c, []byte(wire.ProtocolHeader))
	if err != nil {
		return err
	}
	c.server = start.ServerProperties
	capabilities := props.Table(nil).Append("consumer_cancel_notify", props.Bool(true)).Append("authentication_failure_close", props.Bool(true))
	tune, err := handshakeStep[*wire.ConnectionTune](c, wire.AppendMethod(nil, 0, &wire.ConnectionStartOk{
		Mechanism: "PLAIN", Response: "\x00" + user + "\x00" + password, Locale: "en_US",
		ClientProperties: props.Table(nil).Append("product", props.String("Cairn bridge")).
			Append("connection_name", props.String("bridge "+name)).Append("capabilities", props.Nested(capabilities)),
	}))
	if err != nil {
		return err
	}
	agreed := wire.ConnectionTuneOk{
		ChannelMax: setupChannel, Heartbeat: min(cmp.Or(tune.Heartbeat, heartbeatSeconds), heartbeatSeconds),
		FrameMax: max(min(cmp.Or(tune.FrameMax, largestFrame), largestFrame), wire.MinFrameMax),
	}
	frames := wire.AppendMethod(wire.AppendMethod(nil, 0, &agreed), 0, &wire.ConnectionOpen{VirtualHost: a.Vhost})
	if _, err := handshakeStep[*wire.ConnectionOpenOk](c, frames); err != nil {
		return err
	}
	interval := time.Duration(agreed.Heartbeat) * time.Second
	c.frameMax, c.readTimeout = int(agreed.FrameMax), 3*interval
	go c.sendHeartbeats(interval / 2)
	return nil
}

// handshakeStep writes frames and reads the answer, before the reader has started.
func handshakeStep[M wire.Method](c *connection, frames []byte) (answer M, err error) {
	if _, err := c.socket.Write(frames); err != nil {
		return answer, err
	}
	f, err := c.nextFrame()
	if err != nil {
		return answer, err
	}
	method, err := wire.ParseMethod(f.Payload)
	if err != nil {
		return answer, err
	}
	if closed, ok := method.(*wire.ConnectionClose); ok {
		return answer, errors.New(closed.ReplyText)
	}
	answer, ok := method.(M)
	if !ok {
		return answer, fmt.Errorf("the broker sent %s out of turn", method.ID())
	}
	return answer, nil
}

// sendHeartbeats needs no lock: a Write is whole, and every other one is of
// whole frames.
func (c *connection) sendHeartbeats(every time.Duration) {
	for tick := time.Tick(every); ; {
		select {
		case <-tick:
			_, _ = c.socket.Write(wire.AppendHeartbeat(nil)) // the reader reports a broken socket
		case <-c.ctx.Done():
			return
		}
	}
}

// write sends the buffer with one more method.
func (c *connection) write(channel uint16, method wire.Method) error {
	c.buf = wire.AppendMethod(c.buf, channel, method)
	return c.ctx.Flush(c.socket, &c.buf)
}

// channelError is the broker's reason for closing a channel.
type channelError struct{ *wire.ChannelClose }

func (e channelError) Error() string { return e.ReplyText }

func hasCode(err error, code wire.Code) bool {
	e, ok := errors.AsType[channelError](err)
	return ok && e.ReplyCode == code
}

// call sends methods one by one, each once the last has been answered.
func (c *connection) call(channel uint16, methods ...wire.Method) error {
	for _, method := range methods {
		if _, err := c.ask(channel, method); err != nil {
			return err
		}
	}
	return nil
}

// ask sends a method, and gives the answer.
func (c *connection) ask(channel uint16, method wire.Method) (wire.Method, error) {
	if err := c.write(channel, method); err != nil {
		return nil, err
	}
	select {
	case reply := <-c.replies:
		if closed, ok := reply.(*wire.ChannelClose); ok {
			return nil, cmp.Or[error](c.write(channel, &wire.ChannelCloseOk{}), channelError{closed})
		}
		return reply, nil
	case <-c.ctx.Done():
		return nil, c.ctx.Cause()
	}
}

// try runs methods that the broker may refuse, on a channel of their own.
func (c *connection) try(methods ...wire.Method) error {
	if err := c.call(setupChannel, &wire.ChannelOpen{}); err != nil {
		return err
	}
	return c.call(setupChannel, append(methods, &wire.ChannelClose{ReplyCode: wire.ReplySuccess})...)
}

// findQueue uses a queue as it is, or else creates it if it may.
func (c *connection) findQueue(name string, create bool, args props.Table) error {
	err := c.try(&wire.QueueDeclare{Queue: name, Passive: true})
	if create && hasCode(err, wire.NotFound) {
		return c.declare(name, args)
	}
	return err
}

func (c *connection) declare(queue string, args props.Table) error {
	return c.try(&wire.QueueDeclare{Queue: queue, Durable: true, Arguments: args})
}

func (c *connection) openWorkChannel() error {
	return c.call(workChannel, &wire.ChannelOpen{}, &wire.TxSelect{})
}

// startCommit writes the buffer and a commit, and does not wait for the answer.
func (c *connection) startCommit() error { return c.write(workChannel, &wire.TxCommit{}) }

// awaitCommit waits for the oldest commit. One that was answered before the
// connection ended has succeeded.
func (c *connection) awaitCommit() error {
	select {
	case <-c.commits:
		return nil
	case <-c.ctx.Done():
	}
	select {
	case <-c.commits:
		return nil
	default:
		return c.ctx.Cause()
	}
}

// Close waits for the broker to have requeued what was unacked.
func (c *connection) Close() {
	defer time.AfterFunc(closeTimeout, func() { c.ctx.Cancel(net.ErrClosed) }).Stop()
	if c.ctx.Err() == nil {
		c.buf = c.buf[:0]
		_ = c.call(0, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
	}
	c.ctx.Cancel(net.ErrClosed)
}
