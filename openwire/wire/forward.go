package wire

import "bytes"

// Forwarder dispatches stored messages to one consumer without decoding them: it copies
// the sender's bytes, and overwrites the few fields that are the broker's.
type Forwarder struct {
	start       []byte // of each frame, up to the message's type
	destination []byte // encoded
}

// NewForwarder is for the messages that were sent to the consumer's own destination.
func NewForwarder(consumer ConsumerID, destination Destination) Forwarder {
	d := MessageDispatch{Consumer: consumer, Destination: destination, Message: Message{Kind: TypePlainMessage}}
	c := codec{buf: []byte{0, 0, 0, 0, byte(TypeMessageDispatch)}}
	d.beforeMessage(&c)
	return Forwarder{start: c.buf[:len(c.buf)-1], destination: destination.append(nil)}
}

// BrokerFields are those fields of a Message, for a first delivery.
type BrokerFields struct {
	BrokerSequence, Expiration, BrokerIn, BrokerOut int64
	Priority                                        uint8
	Persistent, FirstInGroup                        bool
}

// Append appends the dispatch of the two parts of Message.Split. It is false, and appends
// nothing, unless the message is a usual one for f's destination.
func (f *Forwarder) Append(dst, head, content []byte, set *BrokerFields) ([]byte, bool) {
	const typeAndHeader = 6
	if len(head) < typeAndHeader || Type(head[0]) == TypeBlobMessage {
		return dst, false
	}
	b, ok := bytes.CutPrefix(skipProducer(head[typeAndHeader:]), f.destination)
	if !ok || len(b) < len(noneThenID) || string(b[:len(noneThenID)]) != noneThenID {
		return dst, false
	}
	// Each of these is what is left of the head from a field on.
	sequence := skip(skipProducer(b[len(noneThenID):]), 8)
	if len(sequence) <= 8 || sequence[8] != 0 { // the original transaction
		return dst, false
	}
	delivery := skipText(skip(skipText(sequence[9:]), 4))
	var replyTo Destination
	contentFlag := skipText(skip(replyTo.cut(skip(delivery, deliverySize)), 8))
	properties := skip(contentFlag, 1)
	tail := skipBytes(properties)
	if len(tail) != tailSize || !isUsualTail(tail) {
		return dst, false
	}

	frame := len(dst)
	dst = append(append(dst, f.start...), head[:len(head)-len(properties)]...)
	end := len(dst) + len(properties) // where the head would end
	clear(dst[end-len(head)+1:][:typeAndHeader-1])
	be.PutUint64(dst[end-len(sequence):], uint64(set.BrokerSequence))
	_ = append(appendLong(appendFlag(dst[:end-len(delivery)], set.Persistent), set.Expiration), set.Priority) // in place
	if contentFlag[0] != 0 {
		dst = append(be.AppendUint32(dst, uint32(len(content))), content...)
	}
	dst = append(dst, properties[:len(properties)-tailSize]...)
	dst = appendTail(dst, tail[2] != 0, 0, set.BrokerIn, set.BrokerOut, set.FirstInGroup)
	return endFrame(be.AppendUint32(dst, 0), frame, 0), true
}

// These give nil if b is too short, as the functions that cut a field do.

func skip(b []byte, n int) []byte {
	if n < 0 || n > len(b) {
		return nil
	}
	return b[n:]
}

func skipText(b []byte) []byte {
	if len(b) >= 3 && b[0] != 0 {
		return skip(b, 3+int(be.Uint16(b[1:])))
	} else if len(b) > 0 && b[0] == 0 {
		return b[1:]
	}
	return nil
}

func skipBytes(b []byte) []byte {
	_, rest := cutBytes(b)
	return rest
}

func skipProducer(b []byte) []byte {
	if len(b) < 3 || b[0] == 0 || Type(b[1]) != TypeProducerID || b[2] == 0 {
		return nil
	}
	return skip(skipText(b[2:]), twoLongs)
}
