package content

import (
	"slices"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol/jms"
)

const (
	// unnamedBody is bytes whose sender has not said what they are.
	unnamedBody jms.BodyKind = ""
	// encodedBody is a value that other protocols have no form for. They get its
	// sections as they are, and encodedType as the message's type, as from RabbitMQ.
	encodedBody jms.BodyKind = "encoded"
)

const encodedType = "amqp-1.0"

// bodyKinds has the kinds by their numbers in x-opt-jms-msg-type. The first is a message
// without a body.
var bodyKinds = []jms.BodyKind{unnamedBody, jms.ObjectBody, jms.MapBody, jms.BytesBody, jms.StreamBody, jms.TextBody}

// bodyKind goes by the body's type, and by the annotation where that leaves it open.
func (h *head) bodyKind() jms.BodyKind {
	section, content := h.bodyStart.Descriptor()
	switch t := content.Type(); {
	case section == wire.DescFooter, t == wire.TypeBinary, t == wire.TypeNull:
	case t == wire.TypeString, t == wire.TypeSymbol:
		return jms.TextBody
	case t == wire.TypeMap:
		return jms.MapBody
	case t == wire.TypeList, t == wire.TypeArray:
		return jms.StreamBody
	default:
		return encodedBody
	}
	if n, ok := h.annotations().Get(annotationBodyKind).Int(); ok && n >= 0 && n < int64(len(bodyKinds)) {
		return bodyKinds[n]
	}
	return unnamedBody
}

// wholeBody gives the body's sections, without the footer.
func (h *head) wholeBody(body []byte) []byte {
	var s wire.Sections
	_ = s.Parse(slices.Concat(h.bodyStart, body)) // it was checked when it was accepted
	return s.Body
}

// Body implements message.Codec.
func (codec) Body(properties, body []byte) []byte {
	var h head
	_ = h.parse(properties) // they were checked when it was accepted
	section, content := h.bodyStart.Descriptor()
	if size, _ := content.DeclaredSize(); size == int64(len(body)) && content.Type() >= wire.TypeBinary && content.Type() <= wire.TypeSymbol {
		return body
	}
	kind, sections := h.bodyKind(), h.wholeBody(body)
	if structure, ok := structureOf(kind, sections); ok {
		return jms.AppendJSON(nil, structure)
	}
	if t := content.Type(); section != wire.DescFooter && (kind == encodedBody || t >= wire.TypeList) {
		return sections
	}
	var joined []byte
	for _, part := range wire.EachSection(sections) {
		joined = append(joined, part.Payload()...)
	}
	return joined
}

// Structure implements message.StructureCodec.
func (codec) Structure(properties, body []byte) (props.Value, bool) {
	var h head
	_ = h.parse(properties) // they were checked when it was accepted
	return structureOf(h.bodyKind(), h.wholeBody(body))
}

// structureOf converts a map or a stream, unless that would lose some of it.
func structureOf(kind jms.BodyKind, sections []byte) (props.Value, bool) {
	c, first := newConverter(sections), wire.Value(sections).Content()
	switch t := first.Type(); {
	case kind == jms.MapBody && (t == wire.TypeMap || t == wire.TypeNull):
		table := c.table(first)
		return props.Nested(table), !c.lossy
	case kind == jms.StreamBody && (t >= wire.TypeList || t == wire.TypeNull):
		var items props.List
		for _, list := range wire.EachSection(sections) {
			items = c.appendItems(items, list)
		}
		return items.Value(), !c.lossy
	}
	return props.Value{}, false
}
