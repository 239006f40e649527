package wire

// AppendHead appends the head that Split would give, for a message that has no frame
// of its own, such as one in a dispatch.
func (m *Message) AppendHead(dst []byte) []byte {
	c := codec{buf: append(dst, byte(m.Kind))}
	m.beforeContent(&c)
	c.present(m.Content != nil)
	m.afterContent(&c)
	return c.buf
}
