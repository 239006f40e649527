package wire

import (
	"cmp"
	"iter"
)

// Sections is a message cut at its sections, each whole with its descriptor, or nil.
type Sections struct {
	Header, DeliveryAnnotations, MessageAnnotations Value
	Properties, ApplicationProperties               Value
	// Body is one amqp-value, or any number of data or of amqp-sequence sections.
	Body   []byte
	Footer Value
}

// Parse replaces s with a message. It checks the order of the sections and the type of
// each, and does not look inside them.
func (s *Sections) Parse(message []byte) error {
	tail, err := s.ParseHead(message)
	var previous Descriptor
	for rest := tail; err == nil && len(rest) > 0; {
		var section Value
		if section, previous, rest, err = cutSection(rest, previous); previous == DescFooter {
			s.Footer = section
		} else {
			s.Body = tail[:len(tail)-len(rest)]
		}
	}
	return err
}

// ParseHead is Parse for the sections before the body. It gives the rest, which may be
// incomplete.
func (s *Sections) ParseHead(message []byte) (tail []byte, err error) {
	*s = Sections{}
	var previous Descriptor
	for tail = message; len(tail) > 0; {
		if d, _ := Value(tail).Descriptor(); d >= DescData && d <= DescFooter {
			break
		}
		var section Value
		if section, previous, tail, err = cutSection(tail, previous); err != nil {
			return nil, err
		}
		switch previous {
		case DescHeader:
			s.Header = section
		case DescDeliveryAnnotations:
			s.DeliveryAnnotations = section
		case DescMessageAnnotations:
			s.MessageAnnotations = section
		case DescProperties:
			s.Properties = section
		default:
			s.ApplicationProperties = section
		}
	}
	return tail, nil
}

func cutSection(b []byte, previous Descriptor) (section Value, d Descriptor, rest []byte, err error) {
	section, rest, ok := Cut(b)
	if !ok {
		return nil, 0, nil, malformed("a section of the message is cut short, or of no known type")
	}
	d, content := section.Descriptor()
	return section, d, rest, checkSection(d, content, previous)
}

// sectionTypes has, from the header on, what each section holds. An amqp-value holds anything.
var sectionTypes = [...]Type{TypeList, TypeMap, TypeMap, TypeList, TypeMap, TypeBinary, TypeList, TypeInvalid, TypeMap}

func checkSection(d Descriptor, content Value, previous Descriptor) error {
	if d < DescHeader || d > DescFooter {
		return malformed("a message holds %s, which is no section", d)
	}
	repeats := d == previous && (d == DescData || d == DescSequence)
	if !repeats && (d <= previous || previous >= DescData && d != DescFooter) {
		return malformed("a message has %s after %s", d, previous)
	}
	if want := sectionTypes[d-DescHeader]; d != DescValue && content.Type() != want && !content.IsNull() {
		return malformed("the section %s holds a %s", d, content.Type())
	}
	return nil
}

// Content gives what a section or any other described value holds.
func (v Value) Content() Value {
	_, content := v.Descriptor()
	return content
}

// EachSection yields the descriptor and the content of each section in b.
func EachSection(b []byte) iter.Seq2[Descriptor, Value] {
	return func(yield func(Descriptor, Value) bool) {
		for section, rest, ok := Cut(b); ok && yield(section.Descriptor()); {
			section, rest, ok = Cut(rest)
		}
	}
}

// AppendSection appends a section that holds content.
func AppendSection(dst []byte, d Descriptor, content Value) []byte {
	return content.AppendTo(d.appendTo(dst))
}

// AppendDataPrefix appends a data section up to its bytes, which the caller is to append.
func AppendDataPrefix(dst []byte, size int) []byte {
	return appendSize(DescData.appendTo(dst), codeBinary8, size)
}

// AppendTextPrefix does that for an amqp-value section with a string.
func AppendTextPrefix(dst []byte, size int) []byte {
	return appendSize(DescValue.appendTo(dst), codeString8, size)
}

// Header is the section that tells brokers how to treat a message.
type Header struct {
	Durable       bool
	Priority      Optional[uint8]
	TTL           Optional[uint32] // in milliseconds
	FirstAcquirer bool
	DeliveryCount uint32 // of failed deliveries
}

func (h *Header) fields(f *fields) {
	f.flag(&h.Durable)
	optional(f, TypeUbyte, &h.Priority)
	optional(f, TypeUint, &h.TTL)
	f.flag(&h.FirstAcquirer)
	plain(f, TypeUint, &h.DeliveryCount)
}

// Parse replaces h with a section. An absent one has the defaults.
func (h *Header) Parse(section Value) error {
	if _, ok := h.parseUsual(section); ok {
		return nil
	}
	if *h = (Header{}); section.Content().IsNull() {
		return nil
	}
	var f fields
	f.beginRead(section, DescHeader)
	h.fields(&f)
	return f.err
}

// Cut is Parse for the header that a message may begin with. It gives the rest.
func (h *Header) Cut(message []byte) (rest []byte, err error) {
	if rest, ok := h.parseUsual(message); ok {
		return rest, nil
	}
	if d, _ := Value(message).Descriptor(); d != DescHeader {
		*h = Header{}
		return message, nil
	}
	section, _, rest, err := cutSection(message, 0)
	return rest, cmp.Or(err, h.Parse(section))
}

// Append appends the section.
func (h *Header) Append(dst []byte) []byte {
	var f fields
	f.beginWrite(dst, DescHeader)
	h.fields(&f)
	return f.written()
}

// Properties is the section of standard properties. A text that is nil is absent.
type Properties struct {
	MessageID                        Value // a ulong, a uuid, a binary or a string
	UserID, To, Subject, ReplyTo     []byte
	CorrelationID                    Value
	ContentType, ContentEncoding     []byte
	AbsoluteExpiryTime, CreationTime Optional[int64] // in epoch milliseconds
	GroupID                          []byte
	GroupSequence                    Optional[uint32]
	ReplyToGroupID                   []byte
}

func (p *Properties) fields(f *fields) {
	f.value(&p.MessageID)
	f.bytes(codeBinary8, &p.UserID)
	f.bytes(codeString8, &p.To)
	f.bytes(codeString8, &p.Subject)
	f.bytes(codeString8, &p.ReplyTo)
	f.value(&p.CorrelationID)
	f.bytes(codeSymbol8, &p.ContentType)
	f.bytes(codeSymbol8, &p.ContentEncoding)
	f.timestamp(&p.AbsoluteExpiryTime)
	f.timestamp(&p.CreationTime)
	f.bytes(codeString8, &p.GroupID)
	optional(f, TypeUint, &p.GroupSequence)
	f.bytes(codeString8, &p.ReplyToGroupID)
}

// Parse replaces p with a section. An absent one has no properties.
func (p *Properties) Parse(section Value) error {
	if *p = (Properties{}); len(section) == 0 || section.Content().IsNull() {
		return nil
	}
	var f fields
	f.beginRead(section, DescProperties)
	p.fields(&f)
	return f.err
}

// Append appends the section.
func (p *Properties) Append(dst []byte) []byte {
	var f fields
	f.beginWrite(dst, DescProperties)
	p.fields(&f)
	return f.written()
}
