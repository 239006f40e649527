//go:build differential

package differential

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
)

// transcript has one entry for each step: the step and all that it caused.
type transcript []string

// firstDifference is the index of the first entry that differs, or -1.
func firstDifference(rabbit, cairn transcript) int {
	for i := range max(len(rabbit), len(cairn)) {
		if commitToDeletedQueueIsAccepted(rabbit.at(i), cairn.at(i)) {
			break
		}
		if rabbit.at(i) != cairn.at(i) {
			return i
		}
	}
	return -1
}

func (t transcript) at(i int) string {
	if i < len(t) {
		return t[i]
	}
	return "(nothing more)\n"
}

type heard struct {
	place
	event
}

// rank orders what one channel hears. Answers, deliveries and cancel notices
// come from different processes in RabbitMQ, so each kind is in order only in
// itself. The exception is consume-ok, which precedes the deliveries.
func (h heard) rank() int {
	switch h.method.(type) {
	case *wire.BasicDeliver, *wire.BasicConsumeOk:
		return 1
	case *wire.BasicCancel:
		return 2
	}
	return 0
}

func (r *run) record(s step, countsChanged bool) {
	r.transcript = append(r.transcript, r.describe(s, countsChanged))
}

func (r *run) describe(s step, countsChanged bool) string {
	entry := fmt.Sprintf("%s > %s%s\n", s.place, describeMethod(s.method), describeMessage(s.message, false))
	slices.SortStableFunc(r.heard, func(a, b heard) int {
		order := cmp.Or(strings.Compare(a.String(), b.String()), a.rank()-b.rank())
		if order == 0 && a.method.ID() == wire.IDBasicCancel {
			return strings.Compare(r.names.replace(describeMethod(a.method)), r.names.replace(describeMethod(b.method)))
		}
		return order
	})
	if slices.ContainsFunc(r.heard, func(h heard) bool { return failedCommitAppliesNothing(h.method) }) {
		r.over = true
		return entry + commitFails
	}
	for _, h := range r.heard {
		entry += fmt.Sprintf("  %s < %s%s\n", h.place, describeMethod(h.method), describeMessage(h.message, redelivered(h.method)))
	}
	if countsChanged {
		entry += "  queues: " + r.counts + "\n"
	}
	return r.names.replace(entry)
}

func redelivered(m wire.Method) bool {
	switch m := m.(type) {
	case *wire.BasicDeliver:
		return m.Redelivered
	case *wire.BasicGetOk:
		return m.Redelivered
	}
	return false
}

// madeUpNames numbers the random names that a broker gives out.
type madeUpNames []string

var madeUpName = regexp.MustCompile(`amq\.(gen|ctag)-[\w-]{22}`)

func (n *madeUpNames) replace(text string) string {
	return madeUpName.ReplaceAllStringFunc(text, func(name string) string {
		if !slices.Contains(*n, name) {
			*n = append(*n, name)
		}
		kind, _, _ := strings.Cut(name, "-")
		return fmt.Sprintf("%s-%d", kind, slices.Index(*n, name)+1)
	})
}

var typedValue = regexp.MustCompile(`the value ('[^']*') of type '\w+'`)

// startOfText cuts a reply text where its explanation begins. That of a
// re-declare is kept, but for the types, which Cairn names more often.
func startOfText(text string) string {
	if strings.Contains(text, "inequivalent arg") {
		return typedValue.ReplaceAllString(text, "$1")
	}
	text, _, _ = strings.Cut(text, ": ")
	text, _, _ = strings.Cut(text, ". ")
	return text
}

func describeMethod(m wire.Method) string {
	return m.ID().String() + describeFields(reflect.ValueOf(m).Elem())
}

// describeFields lists the fields of a struct that are not zero.
func describeFields(v reflect.Value) (text string) {
	for field, value := range v.Fields() {
		if value.IsZero() {
			continue
		}
		text += " " + field.Name
		switch x := value.Interface().(type) {
		case bool:
		case props.Table:
			text += "=" + describeTable(x)
		case wire.Code:
			text += fmt.Sprintf("=%d", x)
		case []byte:
			text += fmt.Sprintf("=%q", x)
		case string:
			if field.Name == "ReplyText" {
				x = startOfText(x)
			}
			text += fmt.Sprintf("=%q", x)
		default:
			text += fmt.Sprintf("=%v", x)
		}
	}
	return text
}

func describeMessage(m *message, redelivered bool) string {
	if m == nil {
		return ""
	}
	var view props.View
	if err := view.Parse(m.props); err != nil {
		return " | " + err.Error()
	}
	headers, hasHeaders := view.Headers, view.Has(props.HasHeaders)
	if redelivered {
		headers = redeliveriesGainHeaders(headers)
		hasHeaders = len(headers) > 0
	}
	if _, dead := headers.Get("x-death"); dead {
		headers = deadLettersGainHeaders(headers)
	}
	text := fmt.Sprintf(" | %.4q %d bytes crc=%x", m.body, len(m.body), crc32.ChecksumIEEE(m.body))
	if view.Has(props.HasPriority) && view.Priority == 0 {
		text += " Priority=0"
	}
	view.Headers, view.Flags = nil, 0
	text += describeFields(reflect.ValueOf(view))
	if hasHeaders {
		text += " Headers=" + describeTable(headers)
	}
	return text
}

// describeTable sorts the entries, because a table is a map. RabbitMQ sends
// headers sorted by name, and Cairn in the publisher's order.
func describeTable(t props.Table) string {
	var entries []string
	for name, value := range t.All() {
		entries = append(entries, string(name)+":"+describeValue(value))
	}
	slices.Sort(entries)
	return "{" + strings.Join(entries, " ") + "}"
}

func describeValue(v props.Value) string {
	switch v.Type() {
	case props.TypeTable:
		t, _ := v.Table()
		return describeTable(t)
	case props.TypeArray:
		var items []string
		for item := range v.Items() {
			items = append(items, describeValue(item))
		}
		return "[" + strings.Join(items, " ") + "]"
	case props.TypeTimestamp: // only x-death has one, from the broker's clock
		return "T"
	}
	return fmt.Sprintf("%c(%s)", v.Type(), v)
}
