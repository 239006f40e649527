package wire

// Role is which end of a link sends a frame.
type Role bool

// The roles.
const (
	Sender   Role = false
	Receiver Role = true
)

// SenderSettleMode says whether a link's messages are settled as they are sent.
type SenderSettleMode uint8

// The modes. The zero one is the default, and so these are not the numbers on the wire.
const (
	SendMixed SenderSettleMode = iota
	SendUnsettled
	SendSettled
)

// ReceiverSettleMode says whether a receiver settles first, or only after the sender.
type ReceiverSettleMode uint8

// The modes.
const (
	SettleFirst ReceiverSettleMode = iota
	SettleSecond
)

// Attach begins a link. An answer refuses it with a nil Source or Target, and a Detach.
type Attach struct {
	performative
	Name               string
	Handle             uint32
	Role               Role
	SenderSettleMode   SenderSettleMode
	ReceiverSettleMode ReceiverSettleMode
	Source             *Source
	// At most one of Target and Coordinator is set.
	Target                                   *Target
	Coordinator                              *Coordinator
	Unsettled                                Value
	IncompleteUnsettled                      bool
	InitialDeliveryCount                     uint32 // a Sender's
	MaxMessageSize                           uint64 // 0 is any
	OfferedCapabilities, DesiredCapabilities []string
	Properties                               Value
}

func (*Attach) descriptor() Descriptor { return DescAttach }

func (a *Attach) fields(f *fields) {
	f.name(&a.Name)
	required(f, TypeUint, &a.Handle)
	f.role(&a.Role)
	a.settleModes(f)
	nested(f, &a.Source)
	if d, _ := Value(f.buf).Descriptor(); a.Coordinator != nil || !f.writing && d == DescCoordinator {
		nested(f, &a.Coordinator)
	} else {
		nested(f, &a.Target)
	}
	f.mapValue(&a.Unsettled)
	f.flag(&a.IncompleteUnsettled)
	if count, _ := f.unsigned(TypeUint, uint64(a.InitialDeliveryCount), a.Role == Sender); !f.writing {
		a.InitialDeliveryCount = uint32(count)
	}
	plain(f, TypeUlong, &a.MaxMessageSize)
	f.symbols(&a.OfferedCapabilities)
	f.symbols(&a.DesiredCapabilities)
	f.mapValue(&a.Properties)
}

func (a *Attach) settleModes(f *fields) {
	const modes, mixed = 3, 2 // on the wire: unsettled, settled, mixed
	sender, receiver := Some((a.SenderSettleMode+mixed)%modes), Some(a.ReceiverSettleMode)
	optional(f, TypeUbyte, &sender)
	optional(f, TypeUbyte, &receiver)
	if f.writing {
		return
	}
	if sender.Value >= modes || receiver.Value > SettleSecond {
		f.fail(malformed("an attach has a settle mode that does not exist"))
	}
	a.SenderSettleMode, a.ReceiverSettleMode = (sender.Or(mixed)+1)%modes, receiver.Value
}

// Detach ends a link for now or, with Closed, for good.
type Detach struct {
	performative
	Handle uint32
	Closed bool
	Error  *Error
}

func (*Detach) descriptor() Descriptor { return DescDetach }

func (d *Detach) fields(f *fields) {
	required(f, TypeUint, &d.Handle)
	f.flag(&d.Closed)
	nested(f, &d.Error)
}

// Durability is how much of a terminus outlasts its broker.
type Durability uint32

// The choices.
const (
	DurableNone Durability = iota
	DurableConfiguration
	DurableUnsettledState
)

// The values of Terminus.ExpiryPolicy, whose default is the second, and of
// Source.DistributionMode.
const (
	ExpireWithLink       = "link-detach"
	ExpireWithSession    = "session-end"
	ExpireWithConnection = "connection-close"
	ExpireNever          = "never"

	DistributeMove = "move"
	DistributeCopy = "copy"
)

// Terminus is what a Source and a Target both have.
type Terminus struct {
	Address               string // "" is null
	Durable               Durability
	ExpiryPolicy          string
	Timeout               uint32 // in seconds
	Dynamic               bool   // the other end is to create the node, and name it
	DynamicNodeProperties Value
	Capabilities          []string
}

// leadingFields are all but the capabilities, which come last in both.
func (t *Terminus) leadingFields(f *fields) {
	f.text(codeString8, &t.Address)
	plain(f, TypeUint, &t.Durable)
	f.text(codeSymbol8, &t.ExpiryPolicy)
	plain(f, TypeUint, &t.Timeout)
	f.flag(&t.Dynamic)
	f.mapValue(&t.DynamicNodeProperties)
}

// Source is where a link's messages come from.
type Source struct {
	Terminus
	DistributionMode string
	Filter           Value // a map from symbols to described values
	DefaultOutcome   State
	Outcomes         []string
}

func (*Source) descriptor() Descriptor { return DescSource }

func (s *Source) fields(f *fields) {
	s.leadingFields(f)
	f.text(codeSymbol8, &s.DistributionMode)
	f.mapValue(&s.Filter)
	f.state(&s.DefaultOutcome)
	f.symbols(&s.Outcomes)
	f.symbols(&s.Capabilities)
}

// Target is where they go.
type Target struct{ Terminus }

func (*Target) descriptor() Descriptor { return DescTarget }

func (t *Target) fields(f *fields) {
	t.leadingFields(f)
	f.symbols(&t.Capabilities)
}
