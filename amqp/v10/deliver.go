package v10

import (
	"math"
	"sync/atomic"

	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
)

// linkOutput is the writer's side of a link that a client receives on.
type linkOutput struct {
	// These are fixed.
	session *sessionOutput
	handle  uint32
	settled bool // its messages are, as they are sent
	maxSize uint64
	dialect content.Dialect

	held int // its messages in sessionOutput.held
	// owesFlow says that a flow waits behind those. It is to add unused to the count.
	owesFlow bool
	unused   int64
	failed   bool // it is about to be detached

	// The reader uses these too.
	count     atomic.Int64 // the link's delivery-count, which here does not wrap around
	creditEnd atomic.Int64 // what that is when the client's credit runs out
	drain     atomic.Bool
}

func (s *session) newLinkOutput(a *wire.Attach) *linkOutput {
	return &linkOutput{session: s.out, handle: a.Handle, settled: a.SenderSettleMode == wire.SendSettled, maxSize: a.MaxMessageSize}
}

// setCredit is the reader's. A flow counts its credit from the deliveries that the client
// has seen, so those on their way use some of it.
func (l *linkOutput) setCredit(f *wire.Flow) {
	count := l.count.Load()
	onTheirWay := int64(uint32(count) - f.DeliveryCount.Value)
	if onTheirWay > count { // the client counts more than there have been
		onTheirWay = 0
	}
	l.creditEnd.Store(count - onTheirWay + int64(f.LinkCredit.Value))
	l.drain.Store(f.Drain)
}

// tell sends the link's state after its deliveries so far, with the credit that a drain
// has left unused.
func (l *linkOutput) tell(unused int64) error {
	if l.owesFlow, l.unused = true, l.unused+unused; l.held > 0 {
		return nil
	}
	return l.writeFlow()
}

func (l *linkOutput) writeFlow() error {
	count := l.count.Add(l.unused)
	credit := min(max(l.creditEnd.Load()-count, 0), math.MaxUint32)
	l.owesFlow, l.unused = false, 0
	return l.session.writeFlow(linkState{handle: wire.Some(l.handle), count: uint32(count), credit: uint32(credit), drain: l.drain.Load()})
}

// Deliver implements core.Sink.
func (l *outbound) Deliver(d *core.Delivery) error {
	out := l.out
	m := departure{link: out, tag: d.Tag}
	m.head, m.body = out.session.encoder.Encode(d, out.dialect)
	size := uint64(len(m.head) + len(m.body))
	if !out.failed && (out.maxSize == 0 || size <= out.maxSize) {
		return out.session.send(&m, d)
	}
	l.withhold(d, size)
	return nil
}

// withhold ends a link that cannot take a message. That delivery fails, so that the message
// runs out of deliveries. Those that the writer has taken after it go back with the link.
func (l *outbound) withhold(d *core.Delivery, size uint64) {
	outcome, errorName, tag := core.Unseen, "", d.Tag
	if !l.out.failed {
		l.out.failed, outcome, errorName = true, core.Failed, string(wire.MessageSizeExceeded)
		cause := refuse(wire.MessageSizeExceeded, "the next message has %d bytes, and the link's max-message-size is %d", size, l.out.maxSize)
		l.detachSoon(cause, func() {
			_ = l.session.core.Settle(core.Between(tag, tag), core.Failed, errorName, nil) // such a range cannot be refused
		})
	}
	if l.out.settled {
		d.Postpone().Return(outcome, errorName)
	}
}

// Drained implements core.DrainSink.
func (l *outbound) Drained(unused int64) error { return l.out.tell(unused) }

// End implements core.Sink. A browser that has seen everything keeps its link, and its
// client finds the end by a drain.
func (l *outbound) End(why core.EndReason) error {
	if why == core.QueueDeleted {
		l.detachSoon(errQueueDeleted, func() {})
	}
	return nil
}
