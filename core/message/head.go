package message

import (
	"bytes"
	"encoding/binary"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

// The flags that start a stored head, which is all of a message but its body.
const (
	headPersistent = 1 << iota
	headHasMode
	headHasPriority
	headSTOMP
	headPreserve
	headHasRare // the fields that most messages leave empty follow
	headHasDeliverAt
	headNeverExpires
	headHasCopies
	headBridged

	// These need storage format 2. See InFormat1.
	headHasFormat
	headHasEdits
	headHasFailedAs
	headHasMove
	headTextImplied
	headInherited
	headHasRecurrence
)

func flagIf(set bool, flag uint64) uint64 {
	if set {
		return flag
	}
	return 0
}

// InFormat1 gives the message as storage format 1 can hold it, which is with its
// annotated properties written into the sender's. Its Encoding must be a block.
func (m *Message) InFormat1() *Message {
	if m = m.AsBlock(); m.annotations().failedAs != nil || m.Move() != 0 || m.TextImplied {
		m = new(*m)
		notes := m.annotate()
		notes.failedAs, notes.move, m.TextImplied = nil, 0, false
	}
	return m
}

// AppendHead implements persist.Message.
func (m *Message) AppendHead(b []byte) []byte {
	notes := m.annotations()
	rare := m.Expires != 0 || m.SentAt != 0 || m.group != 0 || m.Strict != "" || notes.failedIn != ""
	flags := flagIf(m.Persistent, headPersistent) | flagIf(m.hasMode, headHasMode) | flagIf(m.HasPriority, headHasPriority) |
		flagIf(m.Encoding == STOMP, headSTOMP) | flagIf(m.preserve, headPreserve) | flagIf(rare, headHasRare) |
		flagIf(m.neverExpires, headNeverExpires) | flagIf(m.bridged, headBridged) | flagIf(!m.Encoding.IsBlock(), headHasFormat) |
		flagIf(m.TextImplied, headTextImplied) | flagIf(m.inherited, headInherited)
	if m.notes != nil {
		flags |= flagIf(notes.deliverAt != 0, headHasDeliverAt) | flagIf(notes.copies != "", headHasCopies) |
			flagIf(notes.editsProperties(), headHasEdits) | flagIf(notes.failedAs != nil, headHasFailedAs) | flagIf(notes.move != 0, headHasMove) |
			flagIf(notes.recurrence != nil, headHasRecurrence)
	}
	b = codec.Uint(binary.BigEndian.AppendUint64(codec.Uint(b, flags), m.ID.Epoch), m.ID.Serial)
	b = codec.Uint(codec.Uint(b, uint64(m.Timestamp)), uint64(m.Priority))
	b = codec.Bytes(codec.Bytes(b, m.Exchange), m.RoutingKey)
	if rare {
		b = codec.Uint(codec.Int(codec.Int(b, m.Expires), m.SentAt), m.group)
		b = codec.Bytes(codec.Bytes(b, m.Strict), notes.failedIn)
	}
	if flags&headHasDeliverAt != 0 {
		b = codec.Int(b, notes.deliverAt)
	}
	if flags&headHasCopies != 0 {
		b = codec.Bytes(b, string(notes.copies))
	}
	if flags&headHasFormat != 0 {
		b = binary.BigEndian.AppendUint64(codec.Uint(b, uint64(m.Encoding)), m.assigned)
	}
	if flags&headHasEdits != 0 {
		b = codec.Bytes(codec.Bytes(b, notes.added), notes.hidden)
		b = codec.Uint(codec.Uint(codec.Uint(b, uint64(notes.set)), uint64(notes.cleared)), uint64(notes.mode))
	}
	if a := notes.failedAs; a != nil {
		b = codec.Bytes(codec.Bytes(codec.Bytes(b, a.exchange), a.routingKey), string(a.copies))
	}
	if flags&headHasMove != 0 {
		b = binary.BigEndian.AppendUint64(b, uint64(notes.move))
	}
	if notes.recurrence != nil {
		b = notes.recurrence.append(b)
	}
	return append(b, m.Props...)
}

// Payload implements persist.Message.
func (m *Message) Payload() []byte { return m.Body }

// ParseHead fills m from a stored head. Props then points into head, and there is
// no body. Strings that m holds already are reused if they are equal.
func (m *Message) ParseHead(head []byte) error {
	r := codec.NewReader(head)
	flags := r.Uint()
	has := func(flag uint64) bool { return flags&flag != 0 }
	m.Persistent, m.hasMode, m.HasPriority = has(headPersistent), has(headHasMode), has(headHasPriority)
	m.preserve, m.neverExpires, m.bridged = has(headPreserve), has(headNeverExpires), has(headBridged)
	m.TextImplied, m.inherited, m.assigned = has(headTextImplied), has(headInherited), 0
	m.ID = ID{r.Fixed64(), r.Uint()}
	m.Timestamp, m.Priority = int64(r.Uint()), uint8(r.Uint())
	setText(&m.Exchange, r.Bytes())
	setText(&m.RoutingKey, r.Bytes())
	var notes annotations
	if has(headHasRare) {
		m.Expires, m.SentAt, m.group = r.Int(), r.Int(), r.Uint()
		setText(&m.Strict, r.Bytes())
		notes.failedIn = r.Text()
	} else {
		m.Expires, m.SentAt, m.group, m.Strict = 0, 0, 0, ""
	}
	if has(headHasDeliverAt) {
		notes.deliverAt = r.Int()
	}
	if has(headHasCopies) {
		notes.copies = copyKeys(r.Bytes())
	}
	if m.Encoding = Encoding(flagIf(has(headSTOMP), uint64(STOMP))); has(headHasFormat) {
		if m.Encoding, m.assigned = Encoding(r.Uint()), r.Fixed64(); !m.Encoding.known() || m.Encoding.IsBlock() {
			r.Reject()
		}
	}
	if has(headHasEdits) {
		e := edits{bytes.Clone(r.Bytes()), bytes.Clone(r.Bytes()), props.Flags(r.Uint()), props.Flags(r.Uint()), uint8(r.Uint())}
		if e.editsProperties() {
			notes.edits = e
		}
	}
	if has(headHasFailedAs) {
		notes.failedAs = &address{r.Text(), r.Text(), copyKeys(r.Bytes())}
	}
	if has(headHasMove) {
		notes.move = MoveID(r.Fixed64())
	}
	if has(headHasRecurrence) {
		notes.recurrence = parseRecurrence(&r)
	}
	m.notes = nil
	if notes.failedIn != "" || notes.deliverAt != 0 || notes.copies != "" || notes.editsProperties() || notes.failedAs != nil || notes.move != 0 || notes.recurrence != nil {
		m.notes = new(notes)
	}
	m.Props, m.Body = r.Rest(), nil
	return r.Err()
}

func setText(s *string, b []byte) {
	if *s != string(b) {
		*s = string(b)
	}
}

// WithBody gives a copy of a parsed head in memory of its own, with a copy of body.
// From is where the store has that body.
func (m *Message) WithBody(body []byte, from persist.BodyRef) *Message {
	c := *m
	data := make([]byte, len(m.Props)+len(body))
	n := copy(data, m.Props)
	copy(data[n:], body)
	c.Props, c.Body, c.bodyRef = data[:n:n], data[n:], from
	return &c
}
