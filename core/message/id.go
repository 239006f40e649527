package message

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/cairnmq/cairn/core/props"
)

// ID is the broker's id of a message: its random number for one run, and a serial
// within it. It is the JMSMessageID, unless the sender has assigned that.
type ID struct{ Epoch, Serial uint64 }

const idPrefix = "ID:"

// Append appends the id as text.
func (id ID) Append(b []byte) []byte {
	var epoch [8]byte
	binary.BigEndian.PutUint64(epoch[:], id.Epoch)
	b = hex.AppendEncode(append(b, idPrefix...), epoch[:])
	return strconv.AppendUint(append(b, '-'), id.Serial, 10)
}

func (id ID) String() string { return string(id.Append(nil)) }

// ParseID reads what Append wrote, and ignores a MoveID after it.
func ParseID(text []byte) (ID, bool) {
	text, _, _ = bytes.Cut(text, []byte(MoveSeparator))
	text, hasPrefix := bytes.CutPrefix(text, []byte(idPrefix))
	epochText, serialText, _ := bytes.Cut(text, []byte("-"))
	if !hasPrefix || len(epochText) != 16 {
		return ID{}, false
	}
	epoch, epochErr := strconv.ParseUint(string(epochText), 16, 64)
	serial, serialErr := strconv.ParseUint(string(serialText), 10, 64)
	return ID{epoch, serial}, epochErr == nil && serialErr == nil
}

// HasAssignedID says whether the sender has given the message its JMSMessageID.
func (m *Message) HasAssignedID() bool { return m.assigned != 0 }

// AppendJMSMessageID appends the id that the sender has assigned, or else the broker's.
func (m *Message) AppendJMSMessageID(b []byte) []byte {
	if m.assigned == 0 {
		return m.ID.Append(b)
	}
	v := m.View()
	if v.Has(props.HasMessageID) {
		return append(b, v.MessageID...)
	}
	long, _ := v.Headers.Get("x-message-id")
	return long.AppendText(b)
}

// Key stands for the JMSMessageID among a session's deliveries.
func (m *Message) Key() ID {
	if m.assigned == 0 {
		return m.ID
	}
	return ID{Serial: m.assigned}
}

// AssignedKey gives the Key of a message whose sender has assigned this id. Its values
// are stored.
func AssignedKey(id []byte) ID { return ID{Serial: xxhash.Sum64(id) | 1} }
