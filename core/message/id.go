package message

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"
)

// ID is the JMSMessageID: the broker's random number for one run, and a
// serial within it.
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
