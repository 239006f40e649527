package wire

// Message is a JMS message. Times are epoch milliseconds.
type Message struct {
	Header
	Kind Type // of its body: from TypePlainMessage to TypeBlobMessage; 0 in a dispatch without one

	Producer                         ProducerID
	Destination, OriginalDestination Destination
	Transaction                      TransactionID
	ID                               MessageID
	Group                            Text
	GroupSequence                    int32
	CorrelationID                    Text
	Persistent                       bool
	Expiration                       int64 // 0 is never
	Priority                         uint8
	ReplyTo                          Destination
	Timestamp                        int64
	JMSType                          Text

	Content []byte // see body.go

	Properties        Map
	Data              Command // of an advisory
	Compressed        bool
	RedeliveryCounter int32
	UserID            Text
	BrokerIn          int64
	BrokerOut         int64
	FirstInGroup      bool

	// Where Content begins and ends in its frame, as distances from the frame's end.
	contentFrom, contentTo int
}

// Type implements Command.
func (m *Message) Type() Type { return m.Kind }

func (m *Message) fields(c *codec) {
	m.beforeContent(c)
	from := len(c.buf)
	if c.bytes(&m.Content); c.reads {
		m.contentFrom, m.contentTo = from, len(c.buf)
	}
	m.afterContent(c)
}

func (m *Message) beforeContent(c *codec) {
	switch {
	case c.byFields:
	case c.reads:
		if rest := m.cutBefore(c.buf); rest != nil {
			c.buf = rest
			return
		}
	case m.isUsual():
		c.buf = m.appendBefore(c.buf)
		return
	}
	m.Header.fields(c)
	m.Producer.code(c)
	m.Destination.code(c)
	m.Transaction.code(c)
	m.OriginalDestination.code(c)
	m.ID.code(c)
	new(TransactionID).code(c) // its original transaction
	c.text(&m.Group)
	c.int32(&m.GroupSequence)
	c.text(&m.CorrelationID)
	c.bool(&m.Persistent)
	c.int64(&m.Expiration)
	c.byte(&m.Priority)
	m.ReplyTo.code(c)
	c.int64(&m.Timestamp)
	c.text(&m.JMSType)
}

func (m *Message) afterContent(c *codec) {
	switch c.bytes((*[]byte)(&m.Properties)); {
	case c.byFields:
	case c.reads:
		if rest := m.cutTail(c.buf); rest != nil {
			c.buf = rest
			return
		}
	case m.isUsual():
		c.buf = appendTail(c.buf, m.Compressed, m.RedeliveryCounter, m.BrokerIn, m.BrokerOut, m.FirstInGroup)
		return
	}
	c.command(&m.Data)
	new(ConsumerID).code(c) // the one that it is for
	c.bool(&m.Compressed)
	c.int32(&m.RedeliveryCounter)
	c.brokerPath()
	c.int64(new(int64)) // arrival
	c.text(&m.UserID)
	c.present(false) // it came over a bridge
	c.present(false) // it may be dropped
	c.brokerPath()
	c.int64(&m.BrokerIn)
	c.int64(&m.BrokerOut)
	c.bool(&m.FirstInGroup)
	if m.Kind == TypeBlobMessage {
		c.text(new(Text)) // its URL
		c.text(new(Text)) // its MIME type
		c.present(false)  // the broker deletes it
	}
}

// Split copies the frame that m has just been decoded from into two parts, in one
// allocation: its head, which is all but its content, and that content. Heads are
// stored, so their form must never change: the frame from its type on, in which the
// content is only the byte that says whether it is null.
func (m *Message) Split(frame []byte) (head, content []byte) {
	before, after := frame[PrefixSize:len(frame)-m.contentFrom+1], frame[len(frame)-m.contentTo:]
	size := len(before) + len(after)
	memory := make([]byte, size+len(m.Content))
	copy(memory, before)
	copy(memory[len(before):], after)
	copy(memory[size:], m.Content)
	return memory[:size:size], memory[size:]
}

// Join undoes Split. Without the content it gives the other fields.
func (m *Message) Join(head, content []byte) error {
	c := codec{buf: head, reads: true}
	*m = Message{}
	c.byte((*uint8)(&m.Kind))
	if m.beforeContent(&c); c.present(false) {
		if m.Content = content; content == nil {
			m.Content = []byte{}
		}
	}
	m.afterContent(&c)
	return c.finish()
}

// MessageDispatch is a delivery. Without a Message it ends a browse, or a pull that
// found nothing.
type MessageDispatch struct {
	Header
	Consumer          ConsumerID
	Destination       Destination
	Message           Message
	RedeliveryCounter int32
}

// Type implements Command.
func (*MessageDispatch) Type() Type { return TypeMessageDispatch }

func (d *MessageDispatch) fields(c *codec) {
	if d.beforeMessage(c) {
		d.Message.fields(c)
	}
	c.int32(&d.RedeliveryCounter)
}

func (d *MessageDispatch) beforeMessage(c *codec) (hasMessage bool) {
	d.Header.fields(c)
	d.Consumer.code(c)
	d.Destination.code(c)
	return c.object(&d.Message.Kind, TypePlainMessage, TypeBlobMessage)
}

// AppendAround is Append for a dispatch with a message, without an allocation. It leaves
// out the bytes of the content, which belong at gap, so that a large one need not be copied.
func (d *MessageDispatch) AppendAround(dst []byte) (buf []byte, gap int) {
	c, m := codec{buf: append(dst, 0, 0, 0, 0, byte(TypeMessageDispatch))}, &d.Message
	d.beforeMessage(&c)
	if m.beforeContent(&c); c.present(m.Content != nil) {
		c.int32(new(int32(len(m.Content))))
	}
	gap = len(c.buf)
	m.afterContent(&c)
	c.int32(&d.RedeliveryCounter)
	return endFrame(c.buf, len(dst), len(m.Content)), gap
}
