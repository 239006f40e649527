package wire

import "encoding/binary"

// A message has some forty fields, and to visit each through a codec costs more than all
// else that the broker does with a small one. So these functions read and write the usual
// message by whole runs of fields. For any other they give up, and its methods take over.
// FuzzDecode holds the two ways equal.

var be = binary.BigEndian

// The sizes of runs of fields.
const (
	twoLongs     = 16
	deliverySize = 1 + 8 + 1 // persistent, expiration, priority
	tailSize     = 37        // all that follows the properties, if no object or text is among it
)

// noneThenID is no transaction and no original destination, then an id without a text.
const noneThenID = "\x00\x00\x01" + string(rune(TypeMessageID)) + "\x00"

// The functions that cut a field off b give a nil rest if it is not the usual one, or if b is nil.

func cutText(b []byte) (text Text, rest []byte) {
	if len(b) >= 3 && b[0] != 0 {
		if end := 3 + int(be.Uint16(b[1:])); end <= len(b) {
			return b[3:end:end], b[end:]
		}
	} else if len(b) > 0 && b[0] == 0 {
		return nil, b[1:]
	}
	return nil, nil
}

func cutBytes(b []byte) (data, rest []byte) {
	if len(b) >= 5 && b[0] != 0 {
		if size := be.Uint32(b[1:]); uint64(size) <= uint64(len(b)-5) {
			return b[5 : 5+size : 5+size], b[5+size:]
		}
	} else if len(b) > 0 && b[0] == 0 {
		return nil, b[1:]
	}
	return nil, nil
}

func (id *ProducerID) cut(b []byte) []byte {
	if len(b) < 2 || b[0] == 0 || Type(b[1]) != TypeProducerID {
		return nil
	}
	if id.Connection, b = cutText(b[2:]); len(b) < twoLongs {
		return nil
	}
	id.Value, id.Session = int64(be.Uint64(b)), int64(be.Uint64(b[8:]))
	return b[twoLongs:]
}

func (d *Destination) cut(b []byte) []byte {
	if len(b) > 0 && b[0] == 0 {
		return b[1:]
	}
	if len(b) < 2 || Type(b[1]) < TypeQueue || Type(b[1]) > TypeTempTopic {
		return nil
	}
	d.Kind = Type(b[1])
	d.Name, b = cutText(b[2:])
	return b
}

// cutBefore reads the fields before the content.
func (m *Message) cutBefore(b []byte) []byte {
	if len(b) < 5 {
		return nil
	}
	m.CommandID, m.ResponseRequired = int32(be.Uint32(b)), b[4] != 0
	if b = m.Destination.cut(m.Producer.cut(b[5:])); len(b) < len(noneThenID) || string(b[:len(noneThenID)]) != noneThenID {
		return nil
	}
	if b = m.ID.Producer.cut(b[len(noneThenID):]); len(b) <= twoLongs || b[twoLongs] != 0 { // the original transaction
		return nil
	}
	m.ID.Sequence, m.ID.BrokerSequence = int64(be.Uint64(b)), int64(be.Uint64(b[8:]))
	if m.Group, b = cutText(b[twoLongs+1:]); len(b) < 4 {
		return nil
	}
	m.GroupSequence = int32(be.Uint32(b))
	if m.CorrelationID, b = cutText(b[4:]); len(b) < deliverySize {
		return nil
	}
	m.Persistent, m.Expiration, m.Priority = b[0] != 0, int64(be.Uint64(b[1:])), b[9]
	if b = m.ReplyTo.cut(b[deliverySize:]); len(b) < 8 {
		return nil
	}
	m.Timestamp = int64(be.Uint64(b))
	m.JMSType, b = cutText(b[8:])
	return b
}

// cut reads a whole message.
func (m *Message) cut(b []byte) []byte {
	b = m.cutBefore(b)
	m.contentFrom = len(b)
	m.Content, b = cutBytes(b)
	m.contentTo = len(b)
	m.Properties, b = cutBytes(b)
	return m.cutTail(b)
}

// cut reads a whole dispatch.
func (d *MessageDispatch) cut(b []byte) []byte {
	if len(b) < 7 || b[5] == 0 || Type(b[6]) != TypeConsumerID {
		return nil
	}
	d.CommandID, d.ResponseRequired = int32(be.Uint32(b)), b[4] != 0
	if d.Consumer.Connection, b = cutText(b[7:]); len(b) < twoLongs {
		return nil
	}
	d.Consumer.Session, d.Consumer.Value = int64(be.Uint64(b)), int64(be.Uint64(b[8:]))
	if b = d.Destination.cut(b[twoLongs:]); len(b) < 2 || b[0] == 0 || !Type(b[1]).IsMessage() {
		return nil
	}
	d.Message.Kind = Type(b[1])
	if b = d.Message.cut(b[2:]); len(b) < 4 {
		return nil
	}
	d.RedeliveryCounter = int32(be.Uint32(b))
	return b[4:]
}

// isUsualTail says whether the command, target consumer, path, user and cluster are null.
func isUsualTail(b []byte) bool { return len(b) >= tailSize && b[0]|b[1]|b[7]|b[16]|b[19] == 0 }

// cutTail reads the fields after the properties.
func (m *Message) cutTail(b []byte) []byte {
	if !isUsualTail(b) || m.Kind == TypeBlobMessage {
		return nil
	}
	m.Compressed, m.RedeliveryCounter = b[2] != 0, int32(be.Uint32(b[3:]))
	m.BrokerIn, m.BrokerOut, m.FirstInGroup = int64(be.Uint64(b[20:])), int64(be.Uint64(b[28:])), b[36] != 0
	return b[tailSize:]
}

func appendFlag(b []byte, is bool) []byte {
	if is {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendLong(b []byte, n int64) []byte { return be.AppendUint64(b, uint64(n)) }

func appendText(b []byte, t Text) []byte {
	if t == nil {
		return append(b, 0)
	}
	t = t.Cut(MaxText)
	return append(append(b, 1, byte(len(t)>>8), byte(len(t))), t...)
}

func (id *ProducerID) append(b []byte) []byte {
	return appendLong(appendLong(appendText(append(b, 1, byte(TypeProducerID)), id.Connection), id.Value), id.Session)
}

func (d *Destination) append(b []byte) []byte {
	if d.Kind == 0 {
		return append(b, 0)
	}
	return appendText(append(b, 1, byte(d.Kind)), d.Name)
}

// isUsual says whether appendBefore and appendTail can write m.
func (m *Message) isUsual() bool {
	return m.Producer.Connection != nil && m.ID.Producer.Connection != nil && m.Transaction.Kind == 0 &&
		m.Data == nil && m.UserID == nil && m.Kind != TypeBlobMessage
}

func (m *Message) appendBefore(b []byte) []byte {
	b = m.Destination.append(m.Producer.append(appendFlag(be.AppendUint32(b, uint32(m.CommandID)), m.ResponseRequired)))
	b = append(m.OriginalDestination.append(append(b, 0)), 1, byte(TypeMessageID))
	b = appendLong(appendLong(m.ID.Producer.append(appendText(b, m.ID.Text)), m.ID.Sequence), m.ID.BrokerSequence)
	b = appendText(be.AppendUint32(appendText(append(b, 0), m.Group), uint32(m.GroupSequence)), m.CorrelationID)
	b = append(appendLong(appendFlag(b, m.Persistent), m.Expiration), m.Priority)
	return appendText(appendLong(m.ReplyTo.append(b), m.Timestamp), m.JMSType)
}

func appendTail(b []byte, compressed bool, redeliveries int32, brokerIn, brokerOut int64, firstInGroup bool) []byte {
	b = be.AppendUint32(appendFlag(append(b, 0, 0), compressed), uint32(redeliveries))
	b = append(b, make([]byte, 13)...) // path, arrival, user, two flags, cluster
	return appendFlag(appendLong(appendLong(b, brokerIn), brokerOut), firstInGroup)
}
