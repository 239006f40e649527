package v091

import (
	"bytes"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol"
)

// During an alarm each channel is an ordering scope: see protocol.Driver.Defer.

// mustDefer says whether f begins a publish, or comes after one on its channel. A
// control verb is no publish: it may be what frees the disk.
func (c *connection) mustDefer(f wire.Frame) bool {
	if c.driver.Deferring(protocol.Scope(f.Channel)) {
		return true
	}
	if ch := c.channels[f.Channel]; ch == nil || ch.closing || f.Type != wire.FrameMethod || wire.MethodOf(f.Payload) != wire.IDBasicPublish {
		return false
	}
	var m wire.PublishView
	return m.Parse(f.Payload) == nil && string(m.Exchange) != core.ControlExchange
}

func (c *connection) deferFrame(f wire.Frame) {
	f.Payload = bytes.Clone(f.Payload)
	c.driver.Defer(protocol.Scope(f.Channel), len(f.Payload), func() error { return c.handleFrame(f) })
	if f.Type != wire.FrameMethod {
		return
	}
	// A client drops what arrives for a consumer that it has asked to end.
	m, _ := wire.ParseMethod(f.Payload) // an error is reported in the frame's turn
	switch ch := c.channels[f.Channel]; m := m.(type) {
	case *wire.BasicCancel:
		ch.consumers[m.ConsumerTag].stopIfNoAck()
	case *wire.ChannelClose:
		ch.stopNoAck()
	}
}

// SetBlocked implements protocol.Adapter.
func (c *connection) SetBlocked(reason string) {
	var m wire.Method = &wire.ConnectionBlocked{Reason: reason}
	if reason == "" {
		m = &wire.ConnectionUnblocked{}
	}
	if c.traits.blockedNotify {
		c.client.ReplyNow(&methodReply{&c.out, 0, m})
	}
}

// StopAutoAck implements protocol.Adapter.
func (c *connection) StopAutoAck() {
	for _, ch := range c.channels {
		ch.stopNoAck()
	}
}

func (ch *channel) stopNoAck() {
	for _, k := range ch.consumers {
		k.stopIfNoAck()
	}
}

func (k *consumer) stopIfNoAck() {
	if k != nil && k.noAck {
		k.Cancel()
	}
}
