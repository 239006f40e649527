package message

import (
	"iter"
	"slices"

	"github.com/cairnmq/cairn/core/props"
)

// The headers that give a message further routing keys.
const (
	headerCC  = "CC"
	headerBCC = "BCC"
)

// copyKeys is the routing keys of a message's CC and BCC headers. They are kept
// beside it because a dead letter is routed by them too, and BCC is removed on
// arrival. Each is a byte that is 1 for BCC, a byte of length, and the key.
type copyKeys string

func readCopyKeys(headers props.Table) copyKeys {
	var packed []byte
	for blind, name := range [...]string{headerCC, headerBCC} {
		value, _ := headers.Get(name)
		for item := range value.Items() {
			if key, ok := item.Str(); ok && len(key) <= MaxName {
				packed = append(append(packed, byte(blind), byte(len(key))), key...)
			}
		}
	}
	return copyKeys(packed)
}

// all gives each key, and whether it is of BCC.
func (k copyKeys) all() iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for rest := string(k); len(rest) >= 2; {
			end := min(2+int(rest[1]), len(rest))
			if !yield(rest[2:end], rest[0] == 1) {
				return
			}
			rest = rest[end:]
		}
	}
}

// shownKeys gives the routing keys that x-death lists: all but those of BCC. Of
// a key that is there twice the first is left out, as in RabbitMQ.
func (m *Message) shownKeys() []string {
	keys, hidden := []string{m.RoutingKey}, map[string]int{}
	for key, blind := range m.annotations().copies.all() {
		if keys = append(keys, key); blind {
			hidden[key]++
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool {
		hidden[key]--
		return hidden[key] >= 0
	})
}

// HasCopyKeys says whether CC or BCC gives the message further routing keys.
func (m *Message) HasCopyKeys() bool { return m.annotations().copies != "" }

// RoutingKeys gives the message's own key, and then those of CC and BCC.
func (m *Message) RoutingKeys() iter.Seq[string] {
	return func(yield func(string) bool) {
		if !yield(m.RoutingKey) {
			return
		}
		for key := range m.annotations().copies.all() {
			if !yield(key) {
				return
			}
		}
	}
}
