package v091

import (
	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
)

// methodSize stands for the size of any method that is a reply.
const methodSize = 32

// methodReply is a core.Reply of one method.
type methodReply struct {
	out     *output
	channel uint16
	method  wire.Method
}

func (r *methodReply) Size() int { return methodSize }

func (r *methodReply) Write() error {
	return r.out.conn.Filled(wire.AppendMethod(r.out.conn.Space(), r.channel, r.method))
}

// reply answers once the client's earlier work is durable.
func (c *connection) reply(channel uint16, m wire.Method) {
	c.client.Reply(&methodReply{&c.out, channel, m})
}

// confirmReply acks the publishes up to a number.
type confirmReply struct {
	out      *output
	channel  uint16
	multiple bool
	number   uint64
}

func (r *confirmReply) Size() int { return methodSize }

func (r *confirmReply) Write() error {
	return r.out.conn.Filled(wire.AppendAck(r.out.conn.Space(), r.channel, r.number, r.multiple))
}

// returnReply gives a publisher back a mandatory message that no queue matched.
type returnReply struct {
	out     *output
	channel uint16
	method  wire.BasicReturn
	block   props.Block
	body    []byte
}

func (r *returnReply) Size() int { return methodSize + len(r.block) + len(r.body) }

func (r *returnReply) Write() error {
	return r.out.content(wire.AppendMethod(r.out.conn.Space(), r.channel, &r.method), r.channel, r.block, r.body)
}
