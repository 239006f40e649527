package stomp

import (
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp/wire"
)

// During an alarm the whole connection is one ordering scope: see
// protocol.Driver.Defer.
const onlyScope protocol.Scope = 0

// headerOverhead is about what a deferred frame's header takes beyond its text.
const headerOverhead = 64

// mustDefer says whether f is a SEND, or comes after one. A control verb is no
// publish: it may be what frees the disk. DISCONNECT ends the connection, which
// the driver puts off by itself.
func (c *connection) mustDefer(f *wire.Frame) bool {
	if c.driver.Deferring(onlyScope) {
		return f.Command != wire.Disconnect
	}
	if f.Command != wire.Send {
		return false
	}
	text, _ := f.Get("destination")
	t, err := c.target(text)
	return err == nil && !t.control
}

func (c *connection) deferFrame(f *wire.Frame) {
	own := f.Clone()
	c.driver.Defer(onlyScope, own.Size()+headerOverhead*(1+len(own.Headers)), func() error { return c.handle(own) })
	if f.Command == wire.Unsubscribe {
		// A client drops what arrives for a subscription that it has asked to end.
		id, _, _ := c.subscriptionID(f) // an error is reported in the frame's turn
		c.subscriptions[id].stopIfAutoAck()
	}
}

// SetBlocked implements protocol.Adapter. STOMP has no frame for it, but queues
// may have been deleted while the deferred SENDs waited.
func (c *connection) SetBlocked(string) { c.targets.expire() }

// StopAutoAck implements protocol.Adapter.
func (c *connection) StopAutoAck() {
	for _, s := range c.subscriptions {
		s.stopIfAutoAck()
	}
}

func (s *subscription) stopIfAutoAck() {
	if s != nil && s.autoAck && s.consumer != nil {
		s.consumer.Cancel()
	}
}
