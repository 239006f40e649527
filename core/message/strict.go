package message

import (
	"iter"
	"strings"
)

// Message.Strict is stored, as names between commas. A name that holds a comma
// itself is written as an empty item and then the name with "%" and "," escaped,
// so that every other name stays as it is: "a" and "b,c" are "a,,b%2Cc".

var (
	strictEscaper   = strings.NewReplacer("%", "%25", ",", "%2C")
	strictUnescaper = strings.NewReplacer("%25", "%", "%2C", ",")
)

// JoinStrict gives the Strict of a message whose sender declared the named
// headers to be strings.
func JoinStrict(names []string) string {
	items := make([]string, len(names))
	for i, name := range names {
		if items[i] = name; strings.Contains(name, ",") {
			items[i] = "," + strictEscaper.Replace(name)
		}
	}
	return strings.Join(items, ",")
}

// StrictNames gives the headers that m's sender declared to be strings.
func (m *Message) StrictNames() iter.Seq[string] {
	return func(yield func(string) bool) {
		escaped := false
		for item := range strings.SplitSeq(m.Strict, ",") {
			if escaped {
				item = strictUnescaper.Replace(item)
			}
			if escaped = item == ""; !escaped && !yield(item) {
				return
			}
		}
	}
}

func (m *Message) isStrict(header string) bool {
	for name := range m.StrictNames() {
		if name == header {
			return true
		}
	}
	return false
}
