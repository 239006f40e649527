package selector

import (
	"slices"
	"strings"
)

// Dialect is a family of AMQP 1.0 clients. They differ in how they are shown a message
// from another protocol, and so in what their filters see.
type Dialect uint8

// The dialects.
const (
	Plain Dialect = iota
	JMS
	RabbitMQ
)

// filterOpeners has, by Dialect, what an AMQP filter starts with inside a selector. It
// ends with "}". A brace is an error anywhere else outside quotes, so this is no JMS text.
var filterOpeners = [...]string{Plain: "amqp{", JMS: "amqp:jms{", RabbitMQ: "amqp:rabbitmq{"}

// FromAMQP checks an SQL filter of AMQP Filter Expressions 1.0, and gives a selector
// that means the same. An error is as for Compile.
func FromAMQP(sql string, d Dialect) (string, error) {
	tokens, err := tokenize(sql, true)
	if err != nil {
		return "", err
	}
	p := filterParser{&parser{text: sql, tokens: tokens, maxDepth: depthCeiling}, d}
	p.or()
	if p.expect(tokenEnd, "an operator or the end"); p.err != nil {
		return "", p.err
	}
	return filterOpeners[d] + sql + "}", nil
}

// Section is a part of an AMQP 1.0 message.
type Section uint8

// The sections that a filter can read.
const (
	Header Section = iota
	Properties
	ApplicationProperties
)

// Field is what a name in an AMQP filter stands for.
type Field struct {
	Dialect Dialect
	Section Section
	Name    string // such as "priority" or "group_id", or an application property's key
}

// fieldMark starts the name under which a Source is asked for a Field. No name in a JMS
// selector does, because it is not UTF-8.
const fieldMark = 0xff

func (f Field) lookupName() string {
	return string([]byte{fieldMark, byte(f.Dialect), byte(f.Section)}) + f.Name
}

// FieldNamed gives the Field that a Source is asked for, or false for a JMS name.
func FieldNamed(name string) (Field, bool) {
	if len(name) < 3 || name[0] != fieldMark {
		return Field{}, false
	}
	return Field{Dialect(name[1]), Section(name[2]), name[3:]}, true
}

var propertyNames = []string{
	"message_id", "user_id", "to", "subject", "reply_to", "correlation_id", "content_type", "content_encoding",
	"absolute_expiry_time", "creation_time", "group_id", "group_sequence", "reply_to_group_id",
}

// field resolves a name such as region, [order id] or p.subject.
func (p filterParser) field(t token) Field {
	f, qualifier := Field{p.dialect, ApplicationProperties, t.text}, "a"
	if dot := strings.IndexAny(t.text, ".["); dot >= 0 && t.text[dot] == '.' {
		qualifier, f.Name = t.text[:dot], t.text[dot+1:]
	}
	if f.Name[0] == '[' {
		f.Name = undoubleBrackets.Replace(f.Name[1 : len(f.Name)-1])
	}
	switch qualifier {
	case "a", "application_properties":
	case "p", "properties":
		if f.Section = Properties; !slices.Contains(propertyNames, f.Name) {
			p.fail(t.offset, "%v is no property: those are %s", t, strings.Join(propertyNames, ", "))
		}
	case "h", "header":
		if f.Section = Header; f.Name != "priority" {
			p.fail(t.offset, "%v cannot be read: of the header, only priority can", t)
		}
	default:
		p.fail(t.offset, "%v is not in the header (h), the properties (p) or the application properties (a): a name with a dot goes in [brackets]", t)
	}
	return f
}

var (
	doubleBrackets   = strings.NewReplacer("[", "[[", "]", "]]")
	undoubleBrackets = strings.NewReplacer("[[", "[", "]]", "]")
)

// DelimitedName spells any application property's key for an AMQP filter.
func DelimitedName(key string) string { return "[" + doubleBrackets.Replace(key) + "]" }
