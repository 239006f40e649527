package client

import (
	"errors"
	"strconv"
)

// ErrEndOfBrowse is what a browser gets after its last message.
var ErrEndOfBrowse = errors.New("the browser has seen all")

// Subscription is one consumer, with the connection that it lives on.
type Subscription struct {
	*Client
	id   string
	from Destination
	mode AckMode
}

// Next waits for the next delivery.
func (s *Subscription) Next() Delivery {
	s.t.Helper()
	return s.await("a message")
}

func (s *Subscription) await(what string) Delivery {
	s.t.Helper()
	d, err := s.TryNext()
	s.must("waiting for "+what+" from "+string(s.from), err)
	return d
}

// Expect waits for the next delivery, which must have this body.
func (s *Subscription) Expect(body string) Delivery {
	s.t.Helper()
	d := s.await(brief(body))
	if d.Body != body {
		s.t.Fatalf("%s gave %s (delivery count %d), want %s", s.from, brief(d.Body), d.Count, brief(body))
	}
	return d
}

// ExpectAll waits for deliveries with these bodies, in this order.
func (s *Subscription) ExpectAll(bodies ...string) []Delivery {
	s.t.Helper()
	deliveries := make([]Delivery, len(bodies))
	for i, body := range bodies {
		deliveries[i] = s.Expect(body)
	}
	return deliveries
}

// ExpectCount is Expect for a message's count-th delivery.
func (s *Subscription) ExpectCount(body string, count int) Delivery {
	s.t.Helper()
	d := s.Expect(body)
	if !d.HasCount(count) || (count > 1 && !d.Redelivered) {
		s.t.Fatalf("%s came with delivery count %d and redelivered=%t, want delivery %d",
			brief(body), d.Count, d.Redelivered, count)
	}
	return d
}

// ExpectSilence checks that no delivery came before the answer to a round trip.
// It is for where no marker message can be sent; a marker is the stronger proof.
func (s *Subscription) ExpectSilence() {
	s.t.Helper()
	s.RoundTrip()
	d, err := s.driver.next(s.id, 0)
	if err == nil {
		s.t.Fatalf("%s gave %s, want nothing yet", s.from, brief(d.Body))
	}
	if !errors.Is(err, ErrTimeout) {
		s.must("checking for silence", err)
	}
}

// TryRecover asks for all unacknowledged messages again.
func (s *Subscription) TryRecover() error { return s.driver.recover(s.id) }

// Recover is TryRecover where it must be accepted.
func (s *Subscription) Recover() {
	s.t.Helper()
	s.must("recover", s.TryRecover())
}

// Cancel ends the subscription and keeps the connection.
func (s *Subscription) Cancel() {
	s.t.Helper()
	s.must("unsubscribe", s.driver.unsubscribe(s.id))
}

// brief quotes a body, cut short enough for a failure message.
func brief(body string) string {
	const most = 40
	if len(body) > most {
		return strconv.Quote(body[:most]) + "... (" + strconv.Itoa(len(body)) + " bytes)"
	}
	return strconv.Quote(body)
}
