package jms

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

// BodyKind is the kind of a JMS message's body, as the header x-jms-body names it.
type BodyKind string

// The kinds.
const (
	TextBody   BodyKind = "text"
	BytesBody  BodyKind = "bytes"
	MapBody    BodyKind = "map"
	StreamBody BodyKind = "stream"
	ObjectBody BodyKind = "object"
)

// HeaderBodyKind is that header.
const HeaderBodyKind = headerBodyKind

// Body is a message's body for a JMS client of another protocol.
type Body struct {
	Kind      BodyKind
	Bytes     []byte      // of text, which is UTF-8, of bytes and of an object
	Structure props.Value // a map's table, or a stream's array
}

// BodyOf gives the kind of body that the sender has named. Without a name it is text if
// the content type or the protocol's custom says so. A body that is not what its kind
// needs is text or bytes, so that nothing of it is lost.
func BodyOf(m *core.Message, v *props.View) Body {
	named, _ := v.Headers.Get(headerBodyKind)
	kind := BodyKind(strings.ToLower(strings.TrimSpace(named.String())))
	if kind == MapBody || kind == StreamBody {
		if structure, ok := m.Structure(); ok {
			return Body{Kind: kind, Structure: structure}
		}
	}
	body := m.PlainBody()
	switch kind {
	case MapBody, StreamBody:
		structure, ok := parseJSON(body, narrowestInteger)
		if wanted := structure.Type(); ok && utf8.Valid(body) && (kind == MapBody && wanted == props.TypeTable || kind == StreamBody && wanted == props.TypeArray) {
			return Body{Kind: kind, Structure: structure}
		}
		kind = TextBody
	case TextBody, BytesBody, ObjectBody:
	default:
		kind = impliedKind(m, string(v.ContentType))
	}
	if kind == TextBody && !utf8.Valid(body) || kind == ObjectBody && len(body) > 0 && !bytes.HasPrefix(body, []byte(serializedMagic)) {
		kind = BytesBody
	}
	return Body{Kind: kind, Bytes: body}
}

// serializedMagic begins Java's serialisation of an object.
const serializedMagic = "\xac\xed"

func impliedKind(m *core.Message, contentType string) BodyKind {
	media, _, _ := mime.ParseMediaType(contentType)
	switch {
	case media == "application/x-java-serialized-object":
		return ObjectBody
	case strings.HasPrefix(media, "text/"), media == "application/json", media == "application/xml",
		strings.HasSuffix(media, "+json"), strings.HasSuffix(media, "+xml"),
		m.TextImplied && media != "application/octet-stream":
		return TextBody
	}
	return BytesBody
}

// narrowestInteger gives an int where that holds n, because JMS reads an int as a long
// but not a long as an int.
func narrowestInteger(n int64) props.Value {
	if n == int64(int32(n)) {
		return props.Int32(int32(n))
	}
	return props.Int64(n)
}

// AppendJSON appends a map or stream body as STOMP and 0-9-1 get it. Bytes are base64, a
// whole float ends in ".0", and a float that JSON lacks is a string as Java writes it.
func AppendJSON(dst []byte, v props.Value) []byte {
	switch v.Type() {
	case props.TypeTable:
		table, _ := v.Table()
		dst = append(dst, '{')
		for name, item := range table.All() {
			dst = append(AppendJSON(append(AppendJSON(dst, props.Text(name)), ':'), item), ',')
		}
		return closeJSON(dst, '}')
	case props.TypeArray:
		dst = append(dst, '[')
		for item := range v.Items() {
			dst = append(AppendJSON(dst, item), ',')
		}
		return closeJSON(dst, ']')
	case props.TypeString:
		text, _ := json.Marshal(v.String()) // a string always can be
		return append(dst, text...)
	case props.TypeBytes:
		raw, _ := v.Raw()
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
	case props.TypeFloat32, props.TypeFloat64:
		return appendJSONFloat(dst, v)
	case props.TypeVoid:
		return append(dst, "null"...)
	default:
		return v.AppendText(dst)
	}
}

func closeJSON(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

func appendJSONFloat(dst []byte, v props.Value) []byte {
	switch f, _ := v.Float(); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	}
	start := len(dst)
	if dst = v.AppendText(dst); !slices.ContainsFunc(dst[start:], func(c byte) bool { return c == '.' || c == 'e' }) {
		dst = append(dst, ".0"...)
	}
	return dst
}
