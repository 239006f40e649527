package death

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cairnmq/cairn/core/props"
)

// record gives a block with e in its history, as a dead letter's view shows it.
func record(b props.Block, e Event) props.Block {
	var view props.View
	_ = view.Parse(b)
	added := Headers(&view, e)
	for name := range added.All() {
		view.Headers = view.Headers.Without(string(name))
	}
	view.Flags, view.Headers = view.Flags&^props.HasExpiration|props.HasHeaders, append(view.Headers, added...)
	return view.AppendTo(nil)
}

func cycle(b props.Block) []string {
	var view props.View
	_ = view.Parse(b)
	return Cycle(view.Headers)
}

func withHeaders(headers props.Table) props.Block {
	view := props.View{Flags: props.HasHeaders, Headers: headers}
	return view.AppendTo(nil)
}

func parse(t *testing.T, b props.Block) (view props.View) {
	t.Helper()
	if err := view.Parse(b); err != nil {
		t.Fatal(err)
	}
	if err := view.Headers.Validate(props.MaxDepth); err != nil {
		t.Fatal(err)
	}
	return view
}

func text(t props.Table, name string) string {
	if v, ok := t.Get(name); ok {
		return v.String()
	}
	return "absent"
}

// story gives a block's history, and its first and last deaths.
func story(t *testing.T, b props.Block) string {
	t.Helper()
	headers := parse(t, b).Headers
	var parts []string
	history, _ := headers.Get("x-death")
	for item := range history.Items() {
		entry, _ := item.Table()
		parts = append(parts, fmt.Sprintf("%s %s x%s", text(entry, "queue"), text(entry, "reason"), text(entry, "count")))
	}
	return fmt.Sprintf("%s; first %s; last %s",
		strings.Join(parts, ", "), text(headers, "x-first-death-queue"), text(headers, "x-last-death-queue"))
}

func after(events ...Event) props.Block {
	b := props.Block{0, 0}
	for i, e := range events {
		e.Trusted = i > 0
		b = record(b, e)
	}
	return b
}

func TestFirstDeathHasRabbitMQHeadersAndKeepsTheRest(t *testing.T) {
	str := props.String
	own := props.Table(nil).Append("n", props.Int8(1)).Append("CC", props.Array(str("cc")))
	sent := props.View{Flags: props.HasHeaders | props.HasExpiration | props.HasType, Headers: own, Expiration: []byte("50"), Type: []byte("t")}
	in := sent.AppendTo(nil)
	got := record(in, Event{Reason: Expired, Queue: "q", Exchange: "x", RoutingKeys: []string{"k", "cc"}, Time: 9})

	entry := props.Table(nil).Append("count", props.Int64(1)).Append("reason", str("expired")).Append("queue", str("q")).
		Append("time", props.Timestamp(9)).Append("exchange", str("x")).Append("routing-keys", props.Array(str("k"), str("cc"))).
		Append("original-expiration", str("50"))
	headers := slices.Clone(own).Append("x-death", props.Array(props.Nested(entry)))
	for _, prefix := range []string{"x-first-death-", "x-last-death-"} {
		headers = headers.Append(prefix+"reason", str("expired")).Append(prefix+"queue", str("q")).Append(prefix+"exchange", str("x"))
	}
	want := props.View{Flags: props.HasHeaders | props.HasType, Headers: headers.Append("x-error", str("expired")), Type: []byte("t")}
	if !bytes.Equal(got, want.AppendTo(nil)) {
		t.Errorf("got %q", got)
	}
	if !bytes.Equal(in, sent.AppendTo(nil)) {
		t.Error("the input was changed")
	}
}

func TestRetryLoopIsCountedAndDoesNotGrow(t *testing.T) {
	round := []Event{{Reason: Rejected, Queue: "work"}, {Reason: Expired, Queue: "wait"}}
	b := after(slices.Repeat(round, 200)...)
	if got := story(t, b); got != "wait expired x200, work rejected x200; first work; last wait" {
		t.Error(got)
	}
	if len(b) != len(after(round...)) {
		t.Errorf("the block grew to %d bytes", len(b))
	}
	b = record(b, Event{Reason: MaxLen, Queue: "work", Trusted: true})
	if got := story(t, b); got != "work maxlen x1, wait expired x200, work rejected x200; first work; last work" {
		t.Error(got)
	}
}

func TestSendersHistoryIsNotContinued(t *testing.T) {
	republished := after(Event{Queue: "old"}, Event{Queue: "q"}, Event{Queue: "q"})
	if got := story(t, record(republished, Event{Queue: "q"})); got != "q rejected x1; first q; last q" {
		t.Error(got)
	}
}

func TestMalformedHistoryIsSurvived(t *testing.T) {
	entry := props.Table(nil).Append("queue", props.String("q")).Append("reason", props.String("rejected"))
	for _, history := range []props.Value{
		props.Void(), props.String("x"), props.Nested(entry), props.Array(), props.Array(props.Int8(1), props.Nested(nil)),
		props.Array(props.Nested(entry)),
		props.Array(props.Nested(entry.With("count", props.String("many")))),
		props.Array(props.Nested(entry.With("count", props.Int64(math.MaxInt64)))),
	} {
		whole := withHeaders(props.Table(nil).Append("x-death", history))
		for size := range len(whole) + 1 {
			for _, trusted := range []bool{false, true} {
				if slices.Contains(cycle(whole[:size]), "q") {
					t.Errorf("%v is taken for a cycle", history)
				}
				got := story(t, record(whole[:size], Event{Queue: "q", Trusted: trusted}))
				if !strings.HasPrefix(got, "q rejected x") || strings.Contains(got, "x-") {
					t.Errorf("after %v: %s", history, got)
				}
			}
		}
	}
}

func TestErrorHeaderTellsOnlyOfTheLatestDeath(t *testing.T) {
	for want, e := range map[string]Event{
		"expired":        {Reason: Expired},
		"delivery_limit": {Reason: DeliveryLimit},
		"Timeout":        {Error: "Timeout"},
	} {
		if got := text(parse(t, after(Event{Error: "stale"}, e)).Headers, "x-error"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	long := strings.Repeat("€", MaxErrorBytes)
	got := text(parse(t, after(Event{Error: long})).Headers, "x-error")
	if len(got) != MaxErrorBytes/3*3 || !utf8.ValidString(got) {
		t.Errorf("a long error became %q", got)
	}
}

func TestOnlyCyclesWithoutAConsumerAreFound(t *testing.T) {
	expired := func(queue string) Event { return Event{Reason: Expired, Queue: queue} }
	for name, c := range map[string]struct {
		events []Event
		want   bool
	}{
		"a new queue":             {[]Event{expired("b")}, false},
		"straight back":           {[]Event{{Reason: MaxLen, Queue: "a"}}, true},
		"two TTL queues":          {[]Event{expired("a"), expired("b")}, true},
		"rejected at the target":  {[]Event{{Reason: Rejected, Queue: "a"}, expired("b")}, false},
		"rejected on the way":     {[]Event{expired("a"), {Reason: Rejected, Queue: "b"}, expired("c")}, false},
		"used up its deliveries":  {[]Event{{Reason: DeliveryLimit, Queue: "a"}, expired("b")}, false},
		"rejected before a cycle": {[]Event{{Reason: Rejected, Queue: "a"}, expired("b"), expired("a"), expired("b")}, true},
	} {
		if got := slices.Contains(cycle(after(c.events...)), "a"); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
