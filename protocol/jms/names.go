// Package jms maps a message's JMS fields to what each protocol calls them, in
// both directions. It is not offered as Go API.
//
// The properties of STOMP's and AMQP 0-9-1's messages are a property block, with a
// few facts beside it. Inbound builds that from a STOMP sender's headers, Outbound
// turns it into a STOMP receiver's headers, and AMQPProps completes it for a 0-9-1
// receiver. OpenWire and AMQP 1.0 have encodings of their own, and share Send and BodyOf.
// What only one protocol needs is converted when the message leaves, so a
// message that stays within its protocol arrives as it was sent.
//
// An Inbound belongs to a connection's reader goroutine, and an Outbound to its
// writer goroutine. Both reuse their memory from message to message.
package jms

import (
	"bytes"
	"strconv"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

const (
	headerTypes    = "x-types"
	headerBodyKind = "x-jms-body"
	senderPrefix   = "x-sender-"

	modeTransient  = 1
	modePersistent = 2

	// numberFlags are the properties that a View holds without borrowing.
	numberFlags = props.HasDeliveryMode | props.HasPriority | props.HasTimestamp

	// Scratch memory that one large message grew past these sizes is let go.
	keptBytes   = 16 << 10
	keptHeaders = 64
)

// textProperty is an AMQP short-string property that STOMP spells as a header.
type textProperty struct {
	header   string // its name in STOMP
	overflow string // the header that holds a value too long for the property
	flag     props.Flags
}

const (
	contentType = iota
	contentEncoding
	correlationID
	replyTo
	senderMessageID
	messageType
	appID
	userID
	textPropertyCount
)

var textProperties = [textPropertyCount]textProperty{
	contentType:     {"content-type", "x-content-type", props.HasContentType},
	contentEncoding: {"content-encoding", "x-content-encoding", props.HasContentEncoding},
	correlationID:   {"correlation-id", "x-correlation-id", props.HasCorrelationID},
	replyTo:         {"reply-to", "x-reply-to", props.HasReplyTo},
	senderMessageID: {"amqp-message-id", "x-message-id", props.HasMessageID},
	messageType:     {"type", "x-type", props.HasType},
	appID:           {"app-id", "x-app-id", props.HasAppID},
	userID:          {"user-id", "x-user-id", props.HasUserID},
}

// textFields gives v's fields in the order of textProperties.
func textFields(v *props.View) [textPropertyCount]*[]byte {
	return [...]*[]byte{
		contentType: &v.ContentType, contentEncoding: &v.ContentEncoding, correlationID: &v.CorrelationID,
		replyTo: &v.ReplyTo, senderMessageID: &v.MessageID, messageType: &v.Type, appID: &v.AppID, userID: &v.UserID,
	}
}

// brokerOwned says whether a STOMP receiver takes a header of this name for the
// broker's word. A sender's property of such a name arrives as x-sender-NAME.
func brokerOwned(name []byte) bool {
	switch string(name) {
	case "message-id", "destination", "subscription", "ack", "redelivered", "content-length",
		"priority", "timestamp", "expires", "persistent", "user-id", headerTypes,
		"JMSXDeliveryCount", "x-delivery-count", "JMSMessageID", "JMSDestination", "JMSTimestamp", "JMSRedelivered":
		return true
	}
	return false
}

// nameSet remembers the header names of one message. It compares them one by
// one while they are few, which allocates nothing.
type nameSet struct {
	few  [][]byte
	many map[string]struct{}
}

func (s *nameSet) reset() {
	clear(s.few)
	s.few, s.many = s.few[:0], nil
}

// add says whether name is new. It borrows name until reset.
func (s *nameSet) add(name []byte) bool {
	const scanned = 32
	for _, seen := range s.few {
		if bytes.Equal(seen, name) {
			return false
		}
	}
	if len(s.few) < scanned {
		s.few = append(s.few, name)
		return true
	}
	if _, seen := s.many[string(name)]; seen {
		return false
	}
	if s.many == nil {
		s.many = map[string]struct{}{}
	}
	s.many[string(name)] = struct{}{}
	return true
}

// emptied gives s with no elements, keeping its memory up to a capacity.
func emptied[S ~[]E, E any](s S, keep int) S {
	if cap(s) > keep {
		return nil
	}
	return s[:0]
}

// ParseBool reads a header's true or false, in any case.
func ParseBool(name string, text []byte) (bool, error) {
	switch word := bytes.TrimSpace(text); {
	case string(word) == "false":
		return false, nil
	case bytes.EqualFold(word, []byte("true")):
		return true, nil
	case bytes.EqualFold(word, []byte("false")):
		return false, nil
	}
	return false, badHeader(name, text, "true or false")
}

func parseInt(text []byte, bits int) (int64, bool) {
	n, err := strconv.ParseInt(string(bytes.TrimSpace(text)), 10, bits)
	return n, err == nil
}

func badHeader(name string, text []byte, want string) error {
	return fault.New(fault.InvalidMessage, "invalid header %q: %.80q is not %s", name, text, want)
}
