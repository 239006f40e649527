// Package death writes and reads the headers that tell a dead letter's
// history, in the form that RabbitMQ 4 gives them. It holds no state, and is
// not offered as Go API.
package death

import (
	"math"
	"strings"

	"github.com/cairnmq/cairn/core/props"
)

// MaxErrorBytes is where the text of x-error is cut.
const MaxErrorBytes = 512

const (
	historyHeader = "x-death"
	errorHeader   = "x-error"
)

// summary names the three headers that repeat one death as plain strings.
type summary struct{ reason, queue, exchange string }

var (
	first = summary{"x-first-death-reason", "x-first-death-queue", "x-first-death-exchange"}
	last  = summary{"x-last-death-reason", "x-last-death-queue", "x-last-death-exchange"}
)

// Reason is why a message left its queue.
type Reason uint8

// The reasons.
const (
	Rejected Reason = iota
	Expired
	MaxLen
	DeliveryLimit
)

func (r Reason) String() string {
	return [...]string{"rejected", "expired", "maxlen", "delivery_limit"}[r]
}

// Event is one death.
type Event struct {
	Reason          Reason
	Queue, Exchange string   // where it died, and what it had been published to
	RoutingKeys     []string // the routing key, then those of CC; never BCC's
	Time            int64    // seconds since the Unix epoch
	Error           string   // the error that the consumer named, if any

	// Trusted says that this broker wrote the message's death headers. Without
	// it they are a sender's, and the history starts afresh.
	Trusted bool
	// Bridged says that they may be another broker's. That history goes on, so
	// that a retry loop keeps its count, if a consumer caused this death or the
	// one before. Cycle reads no further than such a death, and so never takes
	// a queue of the other broker for the one of that name here.
	Bridged bool
}

// Headers gives the headers that put e in a message's history, in place of any of
// the same names. The history is newest first, with one counted entry for each
// queue and reason.
func Headers(view *props.View, e Event) props.Table {
	past, _ := view.Headers.Get(historyHeader)
	if !e.continues(past) {
		past = props.Value{}
	}
	history, continued := e.addTo(past, view)
	headers := props.Table(nil).Append(historyHeader, history)
	if !continued {
		headers = first.appendTo(headers, &e)
	}
	return last.appendTo(headers, &e).Append(errorHeader, props.String(e.errorText()))
}

// continues says whether e adds to the history that the message has.
func (e *Event) continues(past props.Value) bool {
	if e.Trusted || !e.Bridged {
		return e.Trusted
	}
	for newest := range past.Items() {
		entry, _ := newest.Table()
		return e.Reason == Rejected || e.Reason == DeliveryLimit || byConsumer(entry)
	}
	return false
}

func byConsumer(entry props.Table) bool {
	return holds(entry, "reason", Rejected.String()) || holds(entry, "reason", DeliveryLimit.String())
}

// addTo puts e at the head of the past history, and reports whether there was
// one. A repeated death only raises its entry's count, as in RabbitMQ.
func (e *Event) addTo(past props.Value, view *props.View) (history props.Value, continued bool) {
	entries := []props.Value{{}}
	var head props.Table
	for item := range past.Items() {
		entry, ok := item.Table()
		if !ok {
			continue
		}
		continued = true
		if head == nil && holds(entry, "queue", e.Queue) && holds(entry, "reason", e.Reason.String()) {
			head = countedAgain(entry)
		} else {
			entries = append(entries, item)
		}
	}
	if head == nil {
		head = e.newEntry(view)
	}
	entries[0] = props.Nested(head)
	return props.Array(entries...), continued
}

func (e *Event) newEntry(view *props.View) props.Table {
	keys := make([]props.Value, len(e.RoutingKeys))
	for i, key := range e.RoutingKeys {
		keys[i] = props.String(key)
	}
	entry := props.Table(nil).
		Append("count", props.Int64(1)).
		Append("reason", props.String(e.Reason.String())).
		Append("queue", props.String(e.Queue)).
		Append("time", props.Timestamp(e.Time)).
		Append("exchange", props.String(e.Exchange)).
		Append("routing-keys", props.Array(keys...))
	if view.Has(props.HasExpiration) {
		entry = entry.Append("original-expiration", props.Text(view.Expiration))
	}
	return entry
}

func countedAgain(entry props.Table) props.Table {
	held, _ := entry.Get("count")
	n, _ := held.Int()
	n = min(max(n, 1), math.MaxInt64-1)
	return entry.AppendWithout(props.Table(nil).Append("count", props.Int64(n+1)), "count")
}

func (s summary) appendTo(headers props.Table, e *Event) props.Table {
	return headers.
		Append(s.reason, props.String(e.Reason.String())).
		Append(s.queue, props.String(e.Queue)).
		Append(s.exchange, props.String(e.Exchange))
}

func (e *Event) errorText() string {
	switch {
	case len(e.Error) > MaxErrorBytes:
		return strings.ToValidUTF8(e.Error[:MaxErrorBytes], "")
	case e.Error == "":
		return e.Reason.String()
	}
	return e.Error
}

// Cycle gives the queues that a dead letter must not enter, because it
// would close a cycle that no consumer took part in, and go round for ever. A
// reject or a delivery limit shows that a consumer did.
func Cycle(headers props.Table) (queues []string) {
	for item := range history(headers).Items() {
		entry, _ := item.Table()
		if byConsumer(entry) {
			break
		}
		queues = append(queues, field(entry, "queue"))
	}
	return queues
}

// LastQueue gives the queue that a dead letter last died in, or "".
func LastQueue(headers props.Table) string {
	for item := range history(headers).Items() {
		entry, _ := item.Table()
		return field(entry, "queue")
	}
	return ""
}

// LastAddress gives the exchange and routing keys that a dead letter had
// in the queue that it last died in.
func LastAddress(headers props.Table) (exchange string, keys []string) {
	for item := range history(headers).Items() {
		entry, _ := item.Table()
		listed, _ := entry.Get("routing-keys")
		for key := range listed.Items() {
			keys = append(keys, key.String())
		}
		return field(entry, "exchange"), keys
	}
	return "", nil
}

func history(headers props.Table) props.Value {
	value, _ := headers.Get(historyHeader)
	return value
}

func field(entry props.Table, name string) string {
	v, _ := entry.Get(name)
	s, _ := v.Str()
	return s
}

func holds(entry props.Table, name, text string) bool {
	v, _ := entry.Get(name)
	raw, ok := v.Raw()
	return ok && string(raw) == text
}
