package v10

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"sync/atomic"

	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol"
)

// outgoingWindow tells clients that only their own window holds the broker back.
const outgoingWindow = math.MaxInt32

// output writes a connection's frames, on the writer goroutine.
type output struct {
	conn     *protocol.Conn
	frameMax int
	encoder  content.Encoder
	tag      [8]byte
	// heldResponses counts the management node's answers that the sessions hold.
	heldResponses int
	// heldBytes is the size of all that they hold. From maxHeldBytes on, the client is offered
	// no more on any session, or else each of them could keep a large body in memory.
	heldBytes, maxHeldBytes int64
	client                  *core.Client
}

// sessionOutput is the writer's side of a session. When the client's window is used up, it
// holds the deliveries that the writer has taken already, and has core offer no more.
type sessionOutput struct {
	*output
	channel      uint16
	core         *core.Session
	nextTransfer uint32 // the number of the next transfer frame
	held         []*departure

	// The reader uses these too.
	ids          numbering
	nextIncoming atomic.Uint32 // see session.nextIncoming
	window       atomic.Uint64 // the number of the frame that the client expects, and how many from there
	waiting      atomic.Bool   // for the window to change
}

// departure is a message that is leaving, or what is left of it.
type departure struct {
	link       *linkOutput
	tag        uint64 // 0 if it is not core's
	head, body []byte
	begun      bool
	size       int64           // of the whole message
	postponed  *core.Postponed // if it is held, and settled as it is sent
}

// setWindow is the reader's. It says whether the writer is to be sent a resumeReply.
func (o *sessionOutput) setWindow(expected, frames uint32) (resume bool) {
	o.window.Store(uint64(expected)<<32 | uint64(frames))
	return o.waiting.Load() && o.waiting.Swap(false)
}

func (o *sessionOutput) hasRoom() bool {
	window := o.window.Load()
	return o.nextTransfer-uint32(window>>32) < uint32(window)
}

// send writes a message, or holds what does not fit the window. D is nil if it is not core's.
func (o *sessionOutput) send(m *departure, d *core.Delivery) error {
	m.size = int64(len(m.head) + len(m.body))
	if len(o.held) == 0 {
		if whole, err := o.writeFrames(m); whole || err != nil {
			return err
		}
		o.core.Pause(true)
	}
	held := &departure{link: m.link, tag: m.tag, head: bytes.Clone(m.head), body: m.body, begun: m.begun, size: m.size}
	if d != nil && m.link.settled {
		held.postponed = d.Postpone()
	}
	o.held = append(o.held, held)
	o.count(held, +1)
	return o.resume()
}

// count notes that a message is now held, with +1, or no longer, with -1.
func (o *sessionOutput) count(held *departure, change int) {
	if held.link.held += change; held.tag == 0 {
		o.heldResponses += change
	}
	wasFull := o.heldBytes >= o.maxHeldBytes
	if o.heldBytes += int64(change) * held.size; wasFull != (o.heldBytes >= o.maxHeldBytes) {
		o.client.Pause(!wasFull)
	}
}

// resume writes what is held, as far as the window goes.
func (o *sessionOutput) resume() error {
	if len(o.held) == 0 {
		return nil
	}
	for len(o.held) > 0 {
		o.waiting.Store(true) // before the window is looked at, so that no change is missed
		m := o.held[0]
		if whole, err := o.writeFrames(m); !whole || err != nil {
			return err
		}
		o.held[0], o.held = nil, o.held[1:]
		if m.postponed != nil {
			m.postponed.Written()
		}
		if o.count(m, -1); m.link.held == 0 && m.link.owesFlow {
			if err := m.link.writeFlow(); err != nil {
				return err
			}
		}
	}
	o.release()
	return nil
}

func (o *sessionOutput) release() {
	o.held = nil
	o.waiting.Store(false)
	o.core.Pause(false)
}

// drop forgets what is held for a link that has ended, or with nil for all.
func (o *sessionOutput) drop(l *linkOutput) {
	if len(o.held) == 0 {
		return
	}
	o.held = slices.DeleteFunc(o.held, func(m *departure) bool {
		chosen := l == nil || m.link == l
		if chosen {
			o.count(m, -1)
		}
		if chosen && m.postponed != nil {
			m.postponed.Return(core.Unseen, "")
		}
		return chosen
	})
	if len(o.held) == 0 {
		o.release()
	}
}

// writeFrames says whether it has come to the end of the message.
func (o *sessionOutput) writeFrames(m *departure) (whole bool, err error) {
	for o.hasRoom() {
		t := wire.Transfer{Handle: m.link.handle, Settled: m.link.settled}
		if !m.begun {
			id := o.ids.number(m.tag, o.core)
			t.DeliveryID, t.DeliveryTag, t.MessageFormat = wire.Some(uint32(id)), binary.BigEndian.AppendUint64(o.tag[:0], id), wire.Some[uint32](0)
			m.begun = true
			m.link.count.Add(1)
		}
		size := min(len(m.head)+len(m.body), o.frameMax-wire.MaxTransferOverhead)
		ofHead := min(size, len(m.head))
		t.More = size < len(m.head)+len(m.body)
		o.nextTransfer++
		if err = o.conn.Filled(append(t.Append(o.conn.Space(), o.channel, size), m.head[:ofHead]...)); err == nil {
			err = o.conn.WriteBody(m.body[:size-ofHead])
		}
		if m.head, m.body = m.head[ofHead:], m.body[size-ofHead:]; err != nil || !t.More {
			return err == nil, err
		}
	}
	return false, nil
}

// linkState is the part of a flow that is about a link, if it has a handle.
type linkState struct {
	handle        wire.Optional[uint32]
	count, credit uint32
	drain         bool
}

func (o *sessionOutput) writeFlow(l linkState) error {
	f := wire.Flow{
		NextIncomingID: wire.Some(o.nextIncoming.Load()), IncomingWindow: incomingWindow, NextOutgoingID: o.nextTransfer, OutgoingWindow: outgoingWindow,
	}
	if l.handle.Set {
		f.Handle, f.DeliveryCount, f.LinkCredit, f.Drain = l.handle, wire.Some(l.count), wire.Some(l.credit), l.drain
	}
	return o.conn.Filled(f.Append(o.conn.Space(), o.channel))
}
