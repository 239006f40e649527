package v091

import (
	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
)

// incoming assembles a message from basic.publish, a header and body frames.
type incoming struct {
	// publishing keeps its exchange and routing key between messages, so that
	// a run of equal ones shares the strings.
	publishing core.Publishing
	next       wire.FrameType // FrameHeader or FrameBody, or 0 between messages
	buf        []byte         // the properties, then the body so far
	propsSize  int
	total      int // what len(buf) will come to
}

func (in *incoming) wants() wire.FrameType { return max(in.next, wire.FrameMethod) }

func (ch *channel) handlePublish(payload []byte) error {
	var m wire.PublishView
	if err := m.Parse(payload); err != nil {
		return err
	}
	if m.Immediate {
		return raise(wire.NotImplemented, "immediate=true")
	}
	p := &ch.incoming.publishing
	if p.Exchange != string(m.Exchange) {
		p.Exchange = string(m.Exchange)
	}
	if p.RoutingKey != string(m.RoutingKey) {
		p.RoutingKey = string(m.RoutingKey)
	}
	p.Mandatory = m.Mandatory
	ch.incoming.next = wire.FrameHeader
	return nil
}

func (ch *channel) handleHeader(payload []byte) error {
	h, err := wire.ParseHeader(payload)
	if err != nil {
		return err
	}
	if h.Class != wire.ClassBasic {
		return raise(wire.UnexpectedFrame,
			"expected content header for class %d, got one for class %d instead", wire.ClassBasic, h.Class)
	}
	if limit := ch.c.limits.MaxBody; h.BodySize > uint64(limit) {
		return raise(wire.PreconditionFailed, "message size %d is larger than configured max size %d (max-body)", h.BodySize, limit)
	}
	in := &ch.incoming
	in.next, in.propsSize, in.total = wire.FrameBody, len(h.Props), len(h.Props)+int(h.BodySize)
	return ch.addContent(h.Props)
}

func (ch *channel) handleBody(payload []byte) error {
	if in := &ch.incoming; len(payload) > in.total-len(in.buf) {
		return raise(wire.FrameError,
			"the body is longer than the %d bytes that its content header declared", in.total-in.propsSize)
	}
	return ch.addContent(payload)
}

// addContent publishes the message if b completes it.
func (ch *channel) addContent(b []byte) error {
	in := &ch.incoming
	if len(b) > cap(in.buf)-len(in.buf) {
		if err := ch.growContent(len(in.buf) + len(b)); err != nil {
			return err
		}
	}
	in.buf = append(in.buf, b...)
	if len(in.buf) < in.total {
		return nil
	}
	p := &in.publishing
	p.Props, p.Body = in.buf[:in.propsSize:in.propsSize], in.buf[in.propsSize:]
	ch.dropContent()
	err := ch.submit(p)
	p.Props, p.Body = nil, nil
	return err
}

// growContent makes room for need bytes. It goes by the bytes that have arrived
// and not by the declared size, so a client that declares 128 MiB and sends nothing
// costs nothing. A message whose one body frame is already in the read buffer
// costs one allocation.
func (ch *channel) growContent(need int) error {
	const growth = 4
	c, in := ch.c, &ch.incoming
	size := min(in.total, max(growth*len(in.buf), need+ch.bodyAhead()))
	added := int64(size - cap(in.buf))
	// Halved, so that the largest configurable limits cannot overflow.
	if largest := c.limits.MaxBody + int64(c.limits.MaxHeaders); (c.halfSent+added)/2 > largest {
		return raise(wire.ResourceError,
			"partly sent messages take over %d bytes on this connection: finish one before starting more", 2*largest)
	}
	if err := c.driver.HoldPartial(added); err != nil {
		return err
	}
	c.halfSent += added
	in.buf = append(make([]byte, 0, size), in.buf...)
	return nil
}

// bodyAhead is the size of the next frame's payload, if that frame has arrived
// and continues this channel's message.
func (ch *channel) bodyAhead() int {
	f, _, _ := wire.ParseFrame(ch.c.conn.Buffered(), ch.c.inboundFrameMax())
	if f.Type != wire.FrameBody || f.Channel != ch.id {
		return 0
	}
	return len(f.Payload)
}

func (ch *channel) dropContent() {
	in := &ch.incoming
	ch.c.halfSent -= int64(cap(in.buf))
	ch.c.driver.ReleasePartial(int64(cap(in.buf)))
	in.buf, in.next = nil, 0
}
