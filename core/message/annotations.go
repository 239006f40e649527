package message

import "github.com/cairnmq/cairn/core/props"

// annotations is what the broker knows of few messages.
type annotations struct {
	edits
	deliverAt int64 // the JMSDeliveryTime that its sender asked for, or 0
	copies    copyKeys
	failedIn  string // the last queue that the broker moved it out of
	// failedAs is the address that it had there. Storage format 1 has none.
	failedAs *address
	move     MoveID // storage format 1 has none

	recurrence *recurrence // of a schedule, which needs storage format 2
}

type address struct {
	exchange, routingKey string
	copies               copyKeys
}

// edits is how a message's View differs from the sender's properties.
type edits struct {
	added  props.Table // headers, which replace the sender's of those names
	hidden props.Table // the names of headers that are left out
	// set may have HasPriority and HasDeliveryMode, and cleared HasExpiration, HasUserID and HasMessageID.
	set, cleared props.Flags
	mode         uint8
}

var noAnnotations annotations

// annotations are not to be changed.
func (m *Message) annotations() *annotations {
	if m.notes == nil {
		return &noAnnotations
	}
	return m.notes
}

// annotate gives annotations to change, for a message that nobody shares yet.
func (m *Message) annotate() *annotations {
	m.notes = new(*m.annotations())
	return m.notes
}

func (e *edits) editsProperties() bool { return len(e.added)+len(e.hidden) > 0 || e.set|e.cleared != 0 }

func (e *edits) hide(header string) {
	e.added, e.hidden = e.added.Without(header), e.hidden.With(header, props.Void())
}

func (e *edits) setMode(persistent bool) {
	if e.set, e.mode = e.set|props.HasDeliveryMode, ModeTransient; persistent {
		e.mode = ModePersistent
	}
}

func (e *edits) apply(v *View, priority uint8) {
	if v.Flags = v.Flags&^e.cleared | e.set; e.cleared&props.HasExpiration != 0 {
		v.Expiration = nil
	}
	if e.cleared&props.HasMessageID != 0 {
		v.MessageID, v.SenderAssignsID = nil, false
	}
	if e.set&props.HasPriority != 0 {
		v.Priority = priority
	}
	if e.set&props.HasDeliveryMode != 0 {
		v.DeliveryMode = e.mode
	}
	if len(e.added)+len(e.hidden) > 0 {
		v.Flags, v.Headers = v.Flags|props.HasHeaders, overlay(v.Headers, e.hidden, e.added)
	}
}

// overlay gives a new table: base without the names in hidden or added, then added.
func overlay(base, hidden, added props.Table) props.Table {
	t := make(props.Table, 0, len(base)+len(added))
	for name, value := range base.All() {
		if _, gone := hidden.Get(string(name)); !gone {
			if _, replaced := added.Get(string(name)); !replaced {
				t = t.AppendEntry(name, value)
			}
		}
	}
	return append(t, added...)
}

// WithHeaders gives a copy with more headers, which replace any of those names.
func (m *Message) WithHeaders(headers props.Table) *Message {
	c := *m
	notes := c.annotate()
	notes.added = overlay(notes.added, nil, headers)
	return &c
}

// WithHeader is WithHeaders for a copy that many consumers are to get, and that is not
// stored. It writes the header into a block at once, so that none of them has to.
func (m *Message) WithHeader(name string, value props.Value) *Message {
	if !m.Encoding.IsBlock() || m.Edited() {
		return m.WithHeaders(props.Table(nil).Append(name, value))
	}
	c, v := *m, props.View{}
	_ = v.Parse(m.Props) // they were checked when it was accepted
	var room [256]byte
	added := v.Headers.AppendWithout(room[:0], name).Append(name, value)
	size := len(m.Props) + len(added) - len(v.Headers) + 4
	v.Flags, v.Headers = v.Flags|props.HasHeaders, added
	c.Props = v.AppendTo(make([]byte, 0, size))
	return &c
}

// Readdressed gives a copy with one new routing key in place of its own.
func (m *Message) Readdressed(exchange, key string) *Message {
	c := *m
	c.setAddress(address{exchange: exchange, routingKey: key})
	return &c
}

// ToExchange gives a copy for another exchange, with the routing keys that it has.
func (m *Message) ToExchange(exchange string) *Message {
	c := *m
	c.Exchange = exchange
	return &c
}

func (m *Message) setAddress(a address) {
	if m.Exchange, m.RoutingKey = a.exchange, a.routingKey; a.copies != m.annotations().copies {
		m.annotate().copies = a.copies
	}
}

// Bridged gives a copy that is marked as brought by a bridge, without the headers
// that were the bridge's word to this broker.
func (m *Message) Bridged(hide ...string) *Message {
	c := *m
	c.bridged = true
	for _, header := range hide {
		c.annotate().hide(header)
	}
	return &c
}
