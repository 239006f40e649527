package client

import (
	"encoding/json"
	"maps"
	"unicode/utf8"
)

// The JMS protocols have typed bodies. Here they are spelled as STOMP spells them: the
// kind in a header, and a map or a stream as JSON.

const bodyKindHeader = "x-jms-body"

// jmsParts gives the kind of a message's body, and its properties. Unless a header says
// otherwise, a body that is text makes a text message.
func jmsParts(m Message) (kind string, properties Table) {
	properties = Table{}
	maps.Copy(properties, m.Headers)
	maps.Copy(properties, m.Typed)
	kind, stated := properties[bodyKindHeader].(string)
	switch delete(properties, bodyKindHeader); {
	case stated:
		return kind, properties
	case utf8.ValidString(m.Body):
		return "text", properties
	}
	return "bytes", properties
}

// structure reads a map or a stream of texts and whole numbers.
func structure(body string) any {
	var value any
	if err := json.Unmarshal([]byte(body), &value); err != nil {
		panic(err) // a mistake in the scenario
	}
	return typed(value)
}

func typed(value any) any {
	switch v := value.(type) {
	case float64:
		return int64(v)
	case []any:
		for i := range v {
			v[i] = typed(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = typed(v[name])
		}
		return Table(v)
	}
	return value
}
