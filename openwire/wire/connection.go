package wire

// Magic is in every WireFormatInfo, after the frame's length and type.
const Magic = "ActiveMQ"

// WireFormatInfo is the first command of each end. It has no Header on the wire.
type WireFormatInfo struct { //nolint:revive // it is the protocol's name for it
	Header
	Version int32
	Options Map
}

// Type implements Command.
func (*WireFormatInfo) Type() Type { return TypeWireFormatInfo }

func (w *WireFormatInfo) fields(c *codec) {
	if !c.reads {
		c.buf = append(c.buf, Magic...)
	} else if string(c.take(len(Magic))) != Magic {
		c.fail("its WireFormatInfo does not begin with %q", Magic)
	}
	c.int32(&w.Version)
	c.bytes((*[]byte)(&w.Options))
}

// The options that say how long an end may be silent, and how long it waits before it
// starts to keep to that, in milliseconds. The smaller of the two ends' values applies.
const (
	OptionMaxInactivity = "MaxInactivityDuration"
	OptionInitialDelay  = "MaxInactivityDurationInitalDelay" // so it is spelled on the wire
)

// LooseFormat gives the WireFormatInfo of an end that speaks only what this package has.
func LooseFormat(version int32, maxInactivity, initialDelay int64) *WireFormatInfo {
	var options Map
	for _, off := range []string{"TightEncodingEnabled", "CacheEnabled", "StackTraceEnabled", "SizePrefixDisabled"} {
		options = options.Append(Text(off), Bool(false))
	}
	options = options.Append(Text("TcpNoDelayEnabled"), Bool(true)).
		Append(Text(OptionMaxInactivity), Int64(maxInactivity)).Append(Text(OptionInitialDelay), Int64(initialDelay))
	return &WireFormatInfo{Version: version, Options: options}
}

// BrokerInfo names the broker. Two XA resources are the same if their BrokerIDs are.
type BrokerInfo struct {
	Header
	BrokerID, URL, Name Text
}

// Type implements Command.
func (*BrokerInfo) Type() Type { return TypeBrokerInfo }

func (b *BrokerInfo) fields(c *codec) {
	var (
		flag   bool
		number int64
		text   Text
	)
	b.Header.fields(c)
	c.id(TypeBrokerID, &b.BrokerID)
	c.text(&b.URL)
	for peers := c.array(0); peers > 0 && c.err == nil; peers-- {
		c.command(new(Command))
	}
	c.text(&b.Name)
	for range 5 { // slave, master, fault tolerant, duplex, network
		c.bool(&flag)
	}
	c.int64(&number) // a connection's id
	c.text(&text)    // the URL for uploads
	c.text(&text)    // network properties
}

// ConnectionInfo logs a client in.
type ConnectionInfo struct {
	Header
	ConnectionID, ClientID, Password, User Text
	// FaultTolerant says that the client uses failover:, and Reconnect that it has had
	// another connection with this id.
	Manageable, FaultTolerant, Reconnect bool
}

// Type implements Command.
func (*ConnectionInfo) Type() Type { return TypeConnectionInfo }

func (i *ConnectionInfo) fields(c *codec) {
	i.Header.fields(c)
	c.id(TypeConnectionID, &i.ConnectionID)
	c.text(&i.ClientID)
	c.text(&i.Password)
	c.text(&i.User)
	c.brokerPath()
	c.present(false) // master connector
	c.bool(&i.Manageable)
	c.present(true) // client master
	c.bool(&i.FaultTolerant)
	c.bool(&i.Reconnect)
	c.text(new(Text)) // the client's address
}

// SessionInfo opens a session.
type SessionInfo struct {
	Header
	Session SessionID
}

// Type implements Command.
func (*SessionInfo) Type() Type { return TypeSessionInfo }

func (i *SessionInfo) fields(c *codec) {
	if i.Header.fields(c); c.objectOf(TypeSessionID, true) {
		i.Session.bare(c)
	}
}

// The values of RemoveInfo.LastDelivered that are no sequence number.
const (
	NoneDelivered    = -1
	UnknownDelivered = -2
)

// RemoveInfo closes a connection, a session, a consumer or a producer.
type RemoveInfo struct {
	Header
	Object         Type // from TypeConnectionID to TypeProducerID
	Connection     Text
	Session, Value int64 // as far as the object's id has them
	// LastDelivered is the BrokerSequence of the last message that the application saw.
	LastDelivered int64
}

// Type implements Command.
func (*RemoveInfo) Type() Type { return TypeRemoveInfo }

func (i *RemoveInfo) fields(c *codec) {
	if i.Header.fields(c); c.object(&i.Object, TypeConnectionID, TypeProducerID) {
		switch c.text(&i.Connection); i.Object {
		case TypeSessionID:
			c.int64(&i.Session)
		case TypeConsumerID:
			c.int64(&i.Session)
			c.int64(&i.Value)
		case TypeProducerID:
			c.int64(&i.Value)
			c.int64(&i.Session)
		}
	}
	c.int64(&i.LastDelivered)
}

// KeepAliveInfo is a heartbeat.
type KeepAliveInfo struct{ Header }

// Type implements Command.
func (*KeepAliveInfo) Type() Type { return TypeKeepAliveInfo }

// ShutdownInfo is the last command of an end that closes.
type ShutdownInfo struct{ Header }

// Type implements Command.
func (*ShutdownInfo) Type() Type { return TypeShutdownInfo }

// ConnectionError goes to the application's ExceptionListener.
type ConnectionError struct {
	Header
	Exception    Exception
	ConnectionID Text
}

// Type implements Command.
func (*ConnectionError) Type() Type { return TypeConnectionError }

func (e *ConnectionError) fields(c *codec) {
	e.Header.fields(c)
	e.Exception.code(c)
	c.id(TypeConnectionID, &e.ConnectionID)
}

// ConnectionControl is how ActiveMQ tells a client of other brokers. Its fields are skipped.
type ConnectionControl struct{ Header }

// Type implements Command.
func (*ConnectionControl) Type() Type { return TypeConnectionControl }

func (k *ConnectionControl) fields(c *codec) {
	k.Header.fields(c)
	for range 5 { // close, exit, fault tolerant, resume, suspend
		c.present(false)
	}
	c.text(new(Text))    // connected brokers
	c.text(new(Text))    // where to reconnect
	c.present(false)     // rebalance
	c.bytes(new([]byte)) // token
}

// Response answers a command.
type Response struct {
	Header
	Kind          Type // TypeResponse, or the type that has one of the fields below
	CorrelationID int32
	Exception     Exception       // of TypeExceptionResponse
	Transactions  []TransactionID // of TypeDataArrayResponse
	Integer       int32           // of TypeIntegerResponse
}

// Type implements Command.
func (r *Response) Type() Type { return r.Kind }

func (r *Response) fields(c *codec) {
	r.Header.fields(c)
	switch c.int32(&r.CorrelationID); r.Kind {
	case TypeExceptionResponse:
		r.Exception.code(c)
	case TypeIntegerResponse:
		c.int32(&r.Integer)
	case TypeDataArrayResponse:
		n := uint16(len(r.Transactions))
		if c.present(true) { // Java's client cannot take a null one
			c.uint16(&n)
		}
		for i := 0; i < int(n) && c.err == nil; i++ {
			if c.reads {
				r.Transactions = append(r.Transactions, TransactionID{})
			}
			r.Transactions[i].code(c)
		}
	}
}

// AppendResponse is Append of a plain Response, without an allocation.
func AppendResponse(dst []byte, correlationID int32) []byte {
	c := codec{buf: append(dst, 0, 0, 0, 0, byte(TypeResponse))}
	new(Header).fields(&c)
	c.int32(&correlationID)
	return endFrame(c.buf, len(dst), 0)
}
