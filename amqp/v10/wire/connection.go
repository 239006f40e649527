package wire

// Open begins a connection.
type Open struct {
	performative
	ContainerID, Hostname                    string
	MaxFrameSize                             Optional[uint32]
	ChannelMax                               Optional[uint16]
	IdleTimeout                              uint32 // in milliseconds, or 0 for none
	OutgoingLocales, IncomingLocales         []string
	OfferedCapabilities, DesiredCapabilities []string
	Properties                               Value
}

func (*Open) descriptor() Descriptor { return DescOpen }

func (o *Open) fields(f *fields) {
	f.name(&o.ContainerID)
	f.text(codeString8, &o.Hostname)
	optional(f, TypeUint, &o.MaxFrameSize)
	optional(f, TypeUshort, &o.ChannelMax)
	plain(f, TypeUint, &o.IdleTimeout)
	f.symbols(&o.OutgoingLocales)
	f.symbols(&o.IncomingLocales)
	f.symbols(&o.OfferedCapabilities)
	f.symbols(&o.DesiredCapabilities)
	f.mapValue(&o.Properties)
}

// Close ends a connection.
type Close struct {
	performative
	Error *Error
}

func (*Close) descriptor() Descriptor { return DescClose }
func (c *Close) fields(f *fields)     { nested(f, &c.Error) }

// Begin begins a session. Its windows count transfer frames.
type Begin struct {
	performative
	RemoteChannel                                  Optional[uint16] // set in an answer
	NextOutgoingID, IncomingWindow, OutgoingWindow uint32
	HandleMax                                      Optional[uint32]
	OfferedCapabilities, DesiredCapabilities       []string
	Properties                                     Value
}

func (*Begin) descriptor() Descriptor { return DescBegin }

func (b *Begin) fields(f *fields) {
	optional(f, TypeUshort, &b.RemoteChannel)
	required(f, TypeUint, &b.NextOutgoingID)
	required(f, TypeUint, &b.IncomingWindow)
	required(f, TypeUint, &b.OutgoingWindow)
	optional(f, TypeUint, &b.HandleMax)
	f.symbols(&b.OfferedCapabilities)
	f.symbols(&b.DesiredCapabilities)
	f.mapValue(&b.Properties)
}

// End ends a session.
type End struct {
	performative
	Error *Error
}

func (*End) descriptor() Descriptor { return DescEnd }
func (e *End) fields(f *fields)     { nested(f, &e.Error) }
