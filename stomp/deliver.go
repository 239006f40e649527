package stomp

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

// inlineBody is the largest body that is simply appended to its headers.
const inlineBody = 4 << 10

// output is the writer goroutine's side of a connection.
type output struct {
	conn    *protocol.Conn
	version wire.Version
	headers jms.Outbound
}

// endFrame follows a frame's NUL with a newline, as RabbitMQ and ActiveMQ do.
// Clients have come to need it: go-stomp deadlocks on a backlog without it. A
// WebSocket message marks the end of its frame already.
func endFrame(conn *protocol.Conn, frame []byte) []byte {
	if conn.Framed() {
		return frame
	}
	return append(frame, '\n')
}

// write ends a frame that was appended to the connection's Space.
func (o *output) write(buf []byte) error {
	if err := o.conn.Filled(endFrame(o.conn, buf)); err != nil {
		return err
	}
	return o.conn.EndMessage()
}

// sink writes the frames of one subscription. It does not change once its
// consumer has started.
type sink struct {
	out       *output
	start     []byte // the command and the subscription header
	ackHeader bool
	receiver  jms.Receiver
}

// output is made at its first use, which keeps an idle connection small.
func (c *connection) output() *output {
	if c.out == nil {
		v := c.version
		c.out = &output{conn: c.conn, version: v, headers: jms.Outbound{
			ActiveMQ:     c.activeMQ,
			AppendHeader: func(dst, name, value []byte) []byte { return wire.AppendHeader(dst, v, name, value) },
		}}
	}
	return c.out
}

// newSink makes the sink of a subscription, which in STOMP 1.0 may have no id.
func (c *connection) newSink(id string, idGiven bool) *sink {
	k := &sink{out: c.output(), start: wire.AppendCommand(nil, wire.Message)}
	if idGiven {
		k.start = wire.AppendHeader(k.start, c.version, "subscription", id)
	}
	return k
}

// Deliver writes a MESSAGE.
func (k *sink) Deliver(d *core.Delivery) error {
	conn, body := k.out.conn, d.Message.Body
	buf := append(conn.Space(), k.start...)
	if k.ackHeader {
		buf = append(strconv.AppendUint(append(buf, "ack:"...), d.Tag, 10), '\n')
	}
	buf = k.out.headers.Append(buf, d, &k.receiver)
	if len(body) <= inlineBody {
		return k.out.write(wire.AppendBody(buf, body))
	}
	if err := conn.Filled(append(buf, '\n')); err != nil {
		return err
	}
	if err := conn.WriteBody(body); err != nil {
		return err
	}
	return k.out.write(append(conn.Space(), 0))
}

// End marks the end of a browse as ActiveMQ does. STOMP has no frame for a
// subscription that lost its queue, so that ends the connection.
func (k *sink) End(why core.EndReason) error {
	if why == core.BrowseDone {
		return k.out.write(k.appendBrowseEnd(k.out.conn.Space()))
	}
	text := fmt.Sprintf("the queue %q was deleted, which ended its subscription: connect and subscribe again", k.receiver.Queue)
	if err := k.out.write(appendError(k.out.conn.Space(), k.out.version, codeNotFound, text, nil)); err != nil {
		return err
	}
	return errors.New(text)
}

func (k *sink) appendBrowseEnd(buf []byte) []byte {
	destination := k.receiver.Destination
	if destination == nil {
		destination = (&core.Message{RoutingKey: k.receiver.Queue}).AppendDestination(nil)
	}
	buf = wire.AppendHeader(append(buf, k.start...), k.out.version, "destination", destination)
	return wire.AppendBody(append(buf, "message-id:0\nbrowser:end\ncontent-length:0\n"...), nil)
}

// receiptReply is the core.Reply to a frame that asked for a receipt.
type receiptReply struct {
	out *output
	id  []byte
	// room holds an id of the usual length, which spares an allocation.
	room [32]byte
}

func (o *output) receipt(id []byte) *receiptReply {
	r := &receiptReply{out: o}
	r.id = append(r.room[:0], id...)
	return r
}

func (r *receiptReply) Size() int { return len("RECEIPT\nreceipt-id:\n\n") + len(r.id) }

func (r *receiptReply) Write() error {
	return r.out.write(appendReceipt(r.out.conn.Space(), r.out.version, r.id))
}
