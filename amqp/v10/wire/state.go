package wire

// StateKind is what has become of a delivery.
type StateKind uint8

// The kinds. All but the first two are outcomes.
const (
	NoState StateKind = iota
	Received
	Accepted
	Rejected
	Released
	Modified
	Declared
)

var stateDescriptors = [...]Descriptor{
	NoState: DescUnknown, Received: DescReceived, Accepted: DescAccepted, Rejected: DescRejected,
	Released: DescReleased, Modified: DescModified, Declared: DescDeclared,
}

// String gives the name by which Source.Outcomes lists an outcome.
func (k StateKind) String() string { return stateDescriptors[k].String() }

// State is any delivery state. The zero State is null.
type State struct {
	Kind StateKind
	// These two belong to Modified, with Annotations.
	DeliveryFailed, UndeliverableHere bool
	// These two belong to Received.
	SectionNumber uint32
	SectionOffset uint64
	// TxnID is the transaction that is Declared. With any other Kind, NoState included, it
	// makes the state a transactional one.
	TxnID       []byte
	Error       *Error // of Rejected
	Annotations Value
}

func (s *State) fields(f *fields) {
	switch s.Kind {
	case Received:
		required(f, TypeUint, &s.SectionNumber)
		required(f, TypeUlong, &s.SectionOffset)
	case Rejected:
		nested(f, &s.Error)
	case Modified:
		f.flag(&s.DeliveryFailed)
		f.flag(&s.UndeliverableHere)
		f.mapValue(&s.Annotations)
	case Declared:
		f.bytes(codeBinary8, &s.TxnID)
	}
}

func (f *fields) state(s *State) {
	switch {
	case !f.writing:
		if v := f.next(); v != nil {
			f.fail(s.parse(v))
		}
	case s.TxnID != nil && s.Kind != Declared:
		var outer fields
		outer.beginWrite(f.buf, DescTransactionalState)
		outer.bytes(codeBinary8, &s.TxnID)
		outer.putBareState(s)
		f.put(outer.written())
	default:
		f.putBareState(s)
	}
}

// putBareState leaves out the transaction that s is part of.
func (f *fields) putBareState(s *State) {
	if s.Kind == NoState {
		f.putNull()
		return
	}
	var inner fields
	inner.beginWrite(f.buf, stateDescriptors[s.Kind])
	s.fields(&inner)
	f.put(inner.written())
}

// maxTxnID is the specification's bound.
const maxTxnID = 32

func (s *State) parse(v Value) error {
	d, _ := v.Descriptor()
	if d == DescTransactionalState {
		var outer fields
		outer.beginRead(v, d)
		outer.bytes(codeBinary8, &s.TxnID)
		if outer.require(s.TxnID != nil); len(s.TxnID) > maxTxnID {
			return malformed("a transaction's id has at most %d bytes, and this one has %d", maxTxnID, len(s.TxnID))
		}
		if v = outer.next(); v == nil {
			return outer.err
		}
		d, _ = v.Descriptor()
	}
	for s.Kind = Received; stateDescriptors[s.Kind] != d; s.Kind++ {
		if s.Kind == Declared {
			return malformed("%s is no delivery state", d)
		}
	}
	var f fields
	f.beginRead(v, d)
	s.fields(&f)
	return f.err
}
