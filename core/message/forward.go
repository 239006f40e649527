package message

import "github.com/cairnmq/cairn/core/props"

// A bridge changes some of a message's properties. In a block it writes them. A message
// in any other encoding keeps the sender's bytes, and the changes are annotations.

// EditedTo gives a copy whose View has the headers and the delivery mode of want, a
// user id only if want has one, and m's priority. A header that stays as the sender
// wrote it is no edit, and so keeps its type.
func (m *Message) EditedTo(want *props.View) *Message {
	var sent View
	_ = m.Encoding.decode(m.Props, &sent) // they were checked when it was accepted
	e := edits{cleared: m.annotations().cleared | sent.Flags&^want.Flags&props.HasUserID}
	e.added, e.hidden = differences(sent.Headers, want.Headers)
	if want.Has(props.HasDeliveryMode) && want.DeliveryMode != sent.DeliveryMode {
		e.setMode(want.DeliveryMode == ModePersistent)
	}
	if m.HasPriority && (!sent.Has(props.HasPriority) || sent.Priority != m.Priority) {
		e.set |= props.HasPriority
	}
	c := *m
	c.annotate().edits = e
	return &c
}

// differences gives what overlay needs to make after of before.
func differences(before, after props.Table) (added, hidden props.Table) {
	had, has := byName(before), byName(after)
	for name, value := range after.All() {
		if old, found := had[string(name)]; value.Equal(has[string(name)]) && (!found || !old.Equal(value)) {
			added = added.AppendEntry(name, value)
		}
	}
	for name := range before.All() {
		if _, stays := has[string(name)]; !stays {
			hidden = hidden.AppendEntry(name, props.Void())
		}
	}
	return added, hidden
}

// byName has the first value of each name, as Table.Get finds it.
func byName(t props.Table) map[string]props.Value {
	values := map[string]props.Value{}
	for name, value := range t.All() {
		if _, found := values[string(name)]; !found {
			values[string(name)] = value
		}
	}
	return values
}

// Republish fills p with m, to be accepted as a new message that has m's edits.
func (m *Message) Republish(p *Publishing) {
	p.Exchange, p.RoutingKey, p.Encoding, p.Props, p.Body = m.Exchange, m.RoutingKey, m.Encoding, m.Props, m.Body
	p.Strict, p.Expires, p.SentAt, p.edited = m.Strict, m.Expires, m.SentAt, nil
	if p.TextImplied = m.TextImplied; m.Edited() {
		p.edited = m
	}
}
