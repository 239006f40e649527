package suite

import (
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
)

// Holds checks that a queue has exactly these messages ready, in this order,
// and takes them.
func (w *World) Holds(q client.Destination, bodies ...string) []client.Delivery {
	w.Helper()
	s := w.Consume(q, client.Options{JMSHeaders: true})
	deliveries := s.ExpectAll(bodies...)
	s.Ack(deliveries...)
	w.NothingMore(s, q)
	s.Close()
	return deliveries
}

// NothingMore proves that a subscription is owed nothing: a marker, sent now
// with the lowest priority, must be the next thing that it gets.
func (w *World) NothingMore(s *client.Subscription, to client.Destination) {
	w.Helper()
	const marker = "end marker"
	w.Publish(to, client.Message{Body: marker, Priority: client.Lowest})
	s.Ack(s.Expect(marker))
}

// Must ends the scenario on an error.
func (w *World) Must(err error) {
	w.Helper()
	client.SkipIfUnsupported(w.T, err)
	if err != nil {
		w.Fatal(err)
	}
}

// Needs skips the run if the protocol lacks a feature that the scenario relies on.
func (w *World) Needs(p client.Protocol, features ...client.Feature) {
	w.Helper()
	w.Must(p.Check(features...))
}

// Equal checks a value, and its type.
func (w *World) Equal(what string, got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

// HasCount checks that d is its message's count-th delivery.
func (w *World) HasCount(d client.Delivery, count int) {
	w.Helper()
	if !d.HasCount(count) {
		w.Errorf("%q came with delivery count %d, want %d", d.Body, d.Count, count)
	}
}

// HasHeaders checks some of a delivery's headers. An empty value means absent.
func (w *World) HasHeaders(d client.Delivery, want client.Headers) {
	w.Helper()
	for name, value := range want {
		if got := d.Headers[name]; got != value {
			w.Errorf("header %s is %q, want %q, in %v", name, got, value, d.Headers)
		}
	}
}

// NotBefore checks that a delivery came at least wait after start. No scenario
// puts an upper bound on time, so a busy machine fails none.
func (w *World) NotBefore(d client.Delivery, start time.Time, wait time.Duration) {
	w.Helper()
	// Brokers keep time in whole milliseconds.
	if took := d.Arrived.Sub(start); took < wait-time.Millisecond {
		w.Errorf("%q came after %v, want at least %v", d.Body, took, wait)
	}
}

// Refusal checks that the broker refused something, in a text with these words.
func (w *World) Refusal(err error, words ...string) client.Code {
	w.Helper()
	client.SkipIfUnsupported(w.T, err)
	refusal, ok := errors.AsType[*client.Refusal](client.AsRefusal(err))
	if !ok {
		w.Fatalf("got %v, want a refusal that mentions %q", err, words)
	}
	for _, word := range words {
		if !strings.Contains(refusal.Text, word) {
			w.Errorf("the refusal %q does not mention %q", refusal, word)
		}
	}
	return refusal.Code
}

// Refused is Refusal with a given code.
func (w *World) Refused(err error, code client.Code, words ...string) {
	w.Helper()
	if got := w.Refusal(err, words...); got != code {
		w.Errorf("refused with %q, want %s", err, code)
	}
}
