package core

import (
	"cmp"
	"strings"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
)

// selectorArguments are the names under which a consumer or a binding gives
// its selector.
var selectorArguments = [...]string{"x-selector", "x-filter-jms-selector"}

// SelectorArgument gives the selector among a consumer's or a binding's
// arguments, or "".
func SelectorArgument(args props.Table) (string, error) {
	for _, name := range selectorArguments {
		if v, ok := args.Get(name); ok {
			text, isText := v.Str()
			if !isText {
				return "", fault.New(fault.Precondition, "invalid arg '%s': a selector is a string, not a %s", name, v.Type())
			}
			return text, nil
		}
	}
	return "", nil
}

// compileSelector gives nil for a blank selector, which JMS takes for none.
func compileSelector(text string, l Limits) (*selector.Selector, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	return selector.Compile(text, selector.Limits{MaxLength: l.MaxSelector, MaxDepth: l.MaxNesting})
}

// subject shows a message to a selector. It is reused, to spare allocations.
type subject struct {
	message *Message
	count   uint32 // JMSXDeliveryCount
	seen    bool
	view    props.View
	text    []byte
}

func (s *subject) matches(sel *selector.Selector, m *Message, failures uint32, seen bool) bool {
	if sel == nil {
		return true
	}
	s.message, s.count, s.seen, s.view, s.text = m, failures+1, seen, m.view(), s.text[:0]
	matched := sel.Match(s)
	s.message, s.view = nil, props.View{}
	return matched
}

var (
	persistentText    = []byte("PERSISTENT")
	nonPersistentText = []byte("NON_PERSISTENT")
)

// Lookup resolves a JMS name, or else a property.
func (s *subject) Lookup(name string) selector.Value {
	if strings.HasPrefix(name, "JMS") {
		if v, ok := s.jmsField(name); ok {
			return v
		}
	}
	v, ok := s.view.Headers.Get(name)
	if !ok {
		return selector.Value{}
	}
	return selector.Of(v, s.message.Text && !s.message.isStrict(name))
}

func (s *subject) jmsField(name string) (selector.Value, bool) {
	m, v, start := s.message, &s.view, len(s.text)
	switch name {
	case "JMSMessageID":
		s.text = m.ID.Append(s.text)
		return selector.String(s.text[start:]), true
	case "JMSDestination":
		s.text = m.AppendDestination(s.text)
		return selector.String(s.text[start:]), true
	case "JMSTimestamp":
		return selector.Int(m.Timestamp), true
	case "JMSDeliveryTime":
		return selector.Int(cmp.Or(m.deliverAt, m.Timestamp)), true
	case "JMSExpiration":
		return selector.Int(m.Expires), true
	case "JMSPriority":
		return selector.Int(int64(m.JMSPriority())), true
	case "JMSRedelivered":
		return selector.Bool(s.seen), true
	case "JMSXDeliveryCount":
		return selector.Int(int64(s.count)), true
	case "JMSDeliveryMode":
		if m.Persistent {
			return selector.String(persistentText), true
		}
		return selector.String(nonPersistentText), true
	case "JMSCorrelationID":
		return s.property(props.HasCorrelationID, v.CorrelationID, "x-correlation-id")
	case "JMSReplyTo":
		return s.property(props.HasReplyTo, v.ReplyTo, "x-reply-to")
	case "JMSType":
		return s.property(props.HasType, v.Type, "x-type")
	}
	return selector.Value{}, false
}

// property gives a short property, or the header that holds it when it is too
// long to be one.
func (s *subject) property(flag props.Flags, value []byte, header string) (selector.Value, bool) {
	if s.view.Has(flag) {
		return selector.String(value), true
	}
	if v, ok := s.view.Headers.Get(header); ok {
		return selector.Of(v, false), true
	}
	return selector.Value{}, false
}
