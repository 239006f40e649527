package stomp

import (
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/stomp/wire"
)

const activeMQDeadLetters = "ActiveMQ.DLQ"

// ensureQueue creates the queue of a /queue/ destination, shaped by f, unless
// it exists.
func (c *connection) ensureQueue(f *wire.Frame, name string) error {
	o := options{frame: f}
	spec := core.QueueSpec{
		Name:       name,
		Durable:    o.flag(true, "durable"),
		AutoDelete: o.flag(false, "auto-delete"),
		Exclusive:  o.flag(false, "exclusive"),
		Args:       o.queueSettings(),
	}
	if o.err != nil {
		return o.err
	}
	return c.client.EnsureDestination(spec)
}
