//go:build differential

package differential

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
)

const (
	frameMax = 8192 // the least that RabbitMQ accepts
	// patience only ends a run that hangs.
	patience = 30 * time.Second
)

// event is a method from the broker, with its content if it has any.
type event struct {
	channel uint16
	method  wire.Method
	message *message
}

type message struct {
	props props.Block
	body  []byte
}

// conn is a connection that is read only while an answer is awaited. Its first
// error sticks, and makes later calls do nothing.
type conn struct {
	socket net.Conn
	reader *wire.Reader
	out    []byte
	err    error
}

func dial(addr, vhost string) *conn {
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		return &conn{err: err}
	}
	c := &conn{socket: socket, reader: wire.NewReader(socket, frameMax), out: []byte(wire.ProtocolHeader)}
	capabilities := props.Table{}.Append("consumer_cancel_notify", props.Bool(true))
	c.expect(wire.IDConnectionStart)
	c.send(0, &wire.ConnectionStartOk{
		ClientProperties: props.Table{}.Append("capabilities", props.Nested(capabilities)),
		Mechanism:        "PLAIN", Response: "\x00guest\x00guest", Locale: "en_US",
	})
	c.expect(wire.IDConnectionTune)
	c.send(0, &wire.ConnectionTuneOk{ChannelMax: 100, FrameMax: frameMax})
	c.send(0, &wire.ConnectionOpen{VirtualHost: vhost})
	c.expect(wire.IDConnectionOpenOk)
	c.send(probeChannel, &wire.ChannelOpen{})
	c.expect(wire.IDChannelOpenOk)
	return c
}

// send queues a method. It is written when the next answer is awaited.
func (c *conn) send(channel uint16, m wire.Method) { c.out = wire.AppendMethod(c.out, channel, m) }

func (c *conn) expect(id wire.MethodID) {
	if e := c.next(); c.err == nil && e.method.ID() != id {
		c.err = fmt.Errorf("got %s, want %s", describeMethod(e.method), id)
	}
}

func (c *conn) flush() {
	if c.err == nil {
		c.err = c.socket.SetDeadline(time.Now().Add(patience))
	}
	if c.err == nil && len(c.out) > 0 {
		_, c.err = c.socket.Write(c.out)
	}
	c.out = c.out[:0]
}

func (c *conn) frame() (f wire.Frame) {
	if c.err == nil {
		f, c.err = c.reader.Next()
	}
	return f
}

func (c *conn) next() event {
	c.flush()
	f := c.frame()
	e := event{channel: f.Channel}
	if c.err == nil {
		e.method, c.err = wire.ParseMethod(f.Payload)
	}
	switch e.method.(type) {
	case *wire.BasicDeliver, *wire.BasicGetOk, *wire.BasicReturn:
		e.message = c.content()
	}
	return e
}

func (c *conn) content() *message {
	f := c.frame()
	var header wire.Header
	if c.err == nil {
		header, c.err = wire.ParseHeader(f.Payload)
	}
	m := &message{props: slices.Clone(header.Props)}
	for c.err == nil && uint64(len(m.body)) < header.BodySize {
		m.body = append(m.body, c.frame().Payload...)
	}
	return m
}

func (c *conn) close() {
	if c.socket != nil {
		_ = c.socket.Close()
	}
}
