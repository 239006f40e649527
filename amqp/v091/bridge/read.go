package bridge

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

// content is what follows a basic.deliver or a basic.return.
type content struct {
	props props.Block
	body  []byte
}

// handler takes what the broker sends unasked on the work channel: a delivery,
// a return, a cancel or the channel's close, and the answer to a get. An error ends the connection.
type handler func(wire.Method, content) error

// read runs until the connection ends.
func (c *connection) read(handle handler) {
	for c.ctx.Err() == nil {
		if err := c.readMethod(handle); err != nil {
			c.ctx.Cancel(err)
		}
	}
}

func (c *connection) readMethod(handle handler) error {
	f, err := c.nextFrame()
	if err != nil {
		return lost(err)
	}
	if f.Type != wire.FrameMethod {
		return lost(errors.New("the broker sent content without a method"))
	}
	method, err := wire.ParseMethod(f.Payload)
	if err != nil {
		return lost(err)
	}
	switch m := method.(type) {
	case *wire.ConnectionClose:
		return lost(errors.New(m.ReplyText))
	case *wire.ConnectionBlocked, *wire.ConnectionUnblocked, *wire.ChannelFlow:
		return nil // the transaction-timeout covers a broker that takes nothing
	case *wire.TxCommitOk:
		return offer(c.commits, struct{}{})
	case *wire.BasicDeliver, *wire.BasicGetOk, *wire.BasicReturn:
		message, err := c.readContent()
		if err != nil {
			return lost(err)
		}
		if f.Channel != workChannel {
			return nil // the close of its channel requeues it
		}
		return handle(method, message)
	case *wire.BasicCancel, *wire.BasicGetEmpty, *wire.ChannelClose:
		if f.Channel == workChannel {
			return handle(method, content{})
		}
	}
	return offer(c.replies, method)
}

// offer never waits: there is room for every answer that has been asked for.
func offer[T any](answers chan T, answer T) error {
	select {
	case answers <- answer:
		return nil
	default:
		return lost(errors.New("the broker sent an answer that was not asked for"))
	}
}

func lost(cause error) error { return fmt.Errorf("the connection was lost: %w", cause) }

// nextFrame skips heartbeats.
func (c *connection) nextFrame() (wire.Frame, error) {
	for {
		if f, err := c.reader.Next(); err != nil || f.Type != wire.FrameHeartbeat {
			return f, err
		}
	}
}

var errContentCutShort = errors.New("a message's frames are incomplete")

func (c *connection) readContent() (content, error) {
	f, err := c.nextFrame()
	if err != nil {
		return content{}, err
	}
	header, err := wire.ParseHeader(f.Payload)
	if err != nil || f.Type != wire.FrameHeader {
		return content{}, errContentCutShort
	}
	if header.BodySize > core.BodyCeiling {
		return content{}, fmt.Errorf("a message has %d bytes, and a bridge carries at most %d", header.BodySize, core.BodyCeiling)
	}
	message := content{bytes.Clone(header.Props), make([]byte, 0, header.BodySize)}
	for missing := int(header.BodySize); missing > 0; missing -= len(f.Payload) {
		if f, err = c.nextFrame(); err != nil {
			return content{}, err
		}
		if f.Type != wire.FrameBody || len(f.Payload) > missing {
			return content{}, errContentCutShort
		}
		message.body = append(message.body, f.Payload...)
	}
	return message, nil
}
