package message

import "github.com/cairnmq/cairn/core/props"

// Field gives the header of a name, or void. Without such a header, the JMS and STOMP names
// of three properties give those, since to a sender they may look like any other header.
func (m *Message) Field(name string) props.Value {
	v := m.View()
	if value, found := v.Headers.Get(name); found {
		return value
	}
	return v.Property(name)
}

// Property is Field without the headers.
func (v *View) Property(name string) props.Value {
	var (
		flag   props.Flags
		text   []byte
		ifLong string // the header that holds a text too long for the property
	)
	switch name {
	case "JMSCorrelationID", "correlation-id":
		flag, text, ifLong = props.HasCorrelationID, v.CorrelationID, "x-correlation-id"
	case "JMSType", "type":
		flag, text, ifLong = props.HasType, v.Type, "x-type"
	case "message-id", "amqp-message-id":
		flag, text, ifLong = props.HasMessageID, v.MessageID, "x-message-id"
	default:
		return props.Void()
	}
	if v.Has(flag) {
		return props.Text(text)
	}
	value, _ := v.Headers.Get(ifLong)
	return value
}
