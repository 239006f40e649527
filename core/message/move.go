package message

import (
	"math/rand/v2"
	"strconv"
)

// MoveID names the broker's last move of a message from one queue to another, and is
// 0 if there was none. The copies of a message that was fanned out share its ID, and
// moves can bring them into one queue. There the MoveID tells them apart.
type MoveID uint64

// MoveSeparator stands between an ID and a MoveID in the id that a bridge is given.
const MoveSeparator = "/"

// AppendSuffix appends what follows the ID there, which for no move is nothing.
func (id MoveID) AppendSuffix(b []byte) []byte {
	if id == 0 {
		return b
	}
	return strconv.AppendUint(append(b, MoveSeparator...), uint64(id), 16)
}

// Move gives the message's MoveID.
func (m *Message) Move() MoveID { return m.annotations().move }

// AppendCopyID appends what tells the message from its other copies in a queue.
func (m *Message) AppendCopyID(b []byte) []byte { return m.Move().AppendSuffix(m.ID.Append(b)) }

// Moved gives a copy with a new MoveID.
func (m *Message) Moved() *Message {
	c := *m
	c.annotate().move = MoveID(max(rand.Uint64(), 1))
	return &c
}
