package wire

// These are the three performatives that come with every message. Each has a Parse and
// an Append method of its own, which allocate nothing.

// Transfer carries a message, or a part of one.
type Transfer struct {
	performative
	Handle uint32
	// A delivery's first frame must have the next three.
	DeliveryID                 Optional[uint32]
	DeliveryTag                []byte
	MessageFormat              Optional[uint32]
	Settled, More              bool
	ReceiverSettleMode         Optional[ReceiverSettleMode]
	State                      State
	Resume, Aborted, Batchable bool
}

func (*Transfer) descriptor() Descriptor { return DescTransfer }

func (t *Transfer) fields(f *fields) {
	required(f, TypeUint, &t.Handle)
	optional(f, TypeUint, &t.DeliveryID)
	f.bytes(codeBinary8, &t.DeliveryTag)
	optional(f, TypeUint, &t.MessageFormat)
	f.flag(&t.Settled)
	f.flag(&t.More)
	optional(f, TypeUbyte, &t.ReceiverSettleMode)
	f.state(&t.State)
	f.flag(&t.Resume)
	f.flag(&t.Aborted)
	f.flag(&t.Batchable)
}

// Parse replaces t with a frame's body, and gives the part of the message that it carries.
func (t *Transfer) Parse(body []byte) (payload []byte, err error) {
	*t = Transfer{}
	if payload, ok := t.parseUsual(body); ok {
		return payload, nil
	}
	v, payload, _ := Cut(body)
	var f fields
	f.beginRead(v, DescTransfer)
	t.fields(&f)
	return payload, f.err
}

// Append appends a frame up to its payload, of that size, which the caller is to append.
func (t *Transfer) Append(dst []byte, channel uint16, payloadSize int) []byte {
	if t.DeliveryID.Set && t.DeliveryTag != nil && len(t.DeliveryTag) <= maxTag && t.MessageFormat.Set && !t.ReceiverSettleMode.Set &&
		t.State.Kind == NoState && t.State.TxnID == nil && !t.Resume && !t.Aborted && !t.Batchable {
		return endFrame(t.appendUsual(beginFrame(dst, FrameAMQP, channel)), len(dst), payloadSize)
	}
	var f fields
	f.beginWrite(beginFrame(dst, FrameAMQP, channel), DescTransfer)
	t.fields(&f)
	return endFrame(f.written(), len(dst), payloadSize)
}

// MaxTransferOverhead bounds what Transfer.Append appends, if the tag and the id of a
// transaction have up to 32 bytes each and the state has nothing else.
const MaxTransferOverhead = 128

const maxTag = 32

// Disposition gives a range of deliveries a state, or settles them.
type Disposition struct {
	performative
	Role Role
	// First and Last are delivery ids, both included. They may wrap around.
	First, Last uint32
	Settled     bool
	State       State
	Batchable   bool
}

func (*Disposition) descriptor() Descriptor { return DescDisposition }

func (d *Disposition) fields(f *fields) {
	f.role(&d.Role)
	required(f, TypeUint, &d.First)
	last := Optional[uint32]{d.Last, d.Last != d.First}
	if optional(f, TypeUint, &last); !f.writing {
		d.Last = last.Or(d.First)
	}
	f.flag(&d.Settled)
	f.state(&d.State)
	f.flag(&d.Batchable)
}

// Parse replaces d with a frame's body.
func (d *Disposition) Parse(body []byte) error {
	if *d = (Disposition{}); d.parseUsual(body) {
		return nil
	}
	v, _, _ := Cut(body)
	var f fields
	f.beginRead(v, DescDisposition)
	d.fields(&f)
	return f.err
}

// Append appends a frame.
func (d *Disposition) Append(dst []byte, channel uint16) []byte {
	var f fields
	f.beginWrite(beginFrame(dst, FrameAMQP, channel), DescDisposition)
	d.fields(&f)
	return endFrame(f.written(), len(dst), 0)
}

// Flow tells a session's windows and, with a Handle, a link's credit.
type Flow struct {
	performative
	NextIncomingID                                 Optional[uint32]
	IncomingWindow, NextOutgoingID, OutgoingWindow uint32
	Handle, DeliveryCount, LinkCredit, Available   Optional[uint32]
	Drain, Echo                                    bool
	Properties                                     Value
}

func (*Flow) descriptor() Descriptor { return DescFlow }

func (w *Flow) fields(f *fields) {
	optional(f, TypeUint, &w.NextIncomingID)
	required(f, TypeUint, &w.IncomingWindow)
	required(f, TypeUint, &w.NextOutgoingID)
	required(f, TypeUint, &w.OutgoingWindow)
	optional(f, TypeUint, &w.Handle)
	optional(f, TypeUint, &w.DeliveryCount)
	optional(f, TypeUint, &w.LinkCredit)
	optional(f, TypeUint, &w.Available)
	f.flag(&w.Drain)
	f.flag(&w.Echo)
	f.mapValue(&w.Properties)
}

// Parse replaces w with a frame's body.
func (w *Flow) Parse(body []byte) error {
	*w = Flow{}
	v, _, _ := Cut(body)
	var f fields
	f.beginRead(v, DescFlow)
	w.fields(&f)
	return f.err
}

// Append appends a frame.
func (w *Flow) Append(dst []byte, channel uint16) []byte {
	var f fields
	f.beginWrite(beginFrame(dst, FrameAMQP, channel), DescFlow)
	w.fields(&f)
	return endFrame(f.written(), len(dst), 0)
}
