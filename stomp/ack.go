package stomp

import (
	"bytes"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/stomp/wire"
)

// Whether an ACK or a NACK is cumulative follows from its subscription's mode,
// which core knows.

func (c *connection) ack(f *wire.Frame) error {
	tag, tx, err := c.deliveryNamedBy(f)
	if err != nil {
		return err
	}
	return c.session.Settle(core.One(tag), core.Accepted, "", tx)
}

func (c *connection) nack(f *wire.Frame) error {
	tag, tx, err := c.deliveryNamedBy(f)
	if err != nil {
		return err
	}
	o := options{frame: f}
	requeue := o.flag(!c.activeMQ, "requeue")
	errorName := o.text("error")
	o.fail(checkID("error", errorName))
	if o.err != nil {
		return o.err
	}
	return c.session.Settle(core.One(tag), core.FailedOrRejected(requeue), errorName, tx)
}

// deliveryNamedBy gives the delivery that an ACK or a NACK is about, and its transaction.
func (c *connection) deliveryNamedBy(f *wire.Frame) (tag uint64, tx *core.Tx, err error) {
	header := "id"
	if c.version < wire.V12 {
		header = "message-id"
	}
	id, ok := f.Get(header)
	if !ok {
		return 0, nil, missingHeader(f, header)
	}
	if tag, ok = c.deliveryTag(f, id); !ok {
		return 0, nil, refuse(codePrecondition,
			"this connection has no unacknowledged message with the %s %.80q: acknowledge each once, and not with ack:auto", header, id)
	}
	tx, err = c.transactionOf(f)
	return tag, tx, err
}

// deliveryTag takes a MESSAGE's ack header, or its message-id. Programs written
// for RabbitMQ, where the two are equal, give either in STOMP 1.2.
func (c *connection) deliveryTag(f *wire.Frame, id []byte) (uint64, bool) {
	if tag, ok := wire.ParseUint(id); ok {
		return uint64(tag), tag > 0 && c.version >= wire.V12
	}
	if c.version == wire.V10 {
		// STOMP 1.0 has no escapes, but some clients write them in every version.
		id = bytes.ReplaceAll(id, []byte(`\c`), []byte(":"))
	}
	var consumer *core.Consumer
	if name, ok := f.Get("subscription"); ok {
		if s := c.subscriptions[string(name)]; s != nil {
			consumer = s.consumer
		}
	}
	return c.session.TagOf(wire.TrimSpace(id), consumer)
}
