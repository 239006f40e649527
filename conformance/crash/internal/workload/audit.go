package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cairnmq/cairn/conformance/crash/internal/ledger"
	"github.com/cairnmq/cairn/conformance/internal/client"
)

const markerPrefix = "marker "

// Violations is the error of an audit that found broken promises.
type Violations []ledger.Violation

func (found Violations) Error() string {
	text := fmt.Sprint(len(found), " violations")
	const mostOfAKind = 4
	shown := map[ledger.Kind]int{}
	for _, v := range found {
		if shown[v.Kind]++; shown[v.Kind] <= mostOfAKind {
			text += "\n" + v.String()
		}
	}
	return text
}

// Audit resolves the prepared transactions, reads every queue, checks the ledger
// and empties the queues. No load may be running, and the broker's clock must be
// at the latest that it has been. Its error is Violations, or says why the
// broker could not be read.
func (w *Workload) Audit() (err error) {
	if err := w.resolveAll(); err != nil {
		return fmt.Errorf("resolving a prepared transaction: %w", err)
	}
	a, err := w.connectBy(client.STOMP, "auditor") // whose cumulative acks keep to one queue
	if err != nil {
		return err
	}
	defer a.abandon()
	defer func() {
		if err != nil {
			w.ConsumerLost("tasks")
		}
	}()
	r := reading{actor: a}
	if err := r.subscribeToAll(); err != nil {
		return err
	}
	// The broker's own moves may be under way behind a marker, and late is not lost.
	for pause, end := time.Millisecond, time.Now().Add(w.Grace); ; pause *= 2 {
		if err := r.readToMarkers(); err != nil {
			return err
		}
		found := w.Ledger.Audit(r.held)
		if len(found) == 0 {
			return r.ackAll()
		}
		if time.Now().After(end) || slices.ContainsFunc(found, isFinal) {
			return Violations(found)
		}
		time.Sleep(pause)
	}
}

func isFinal(v ledger.Violation) bool { return v.Kind != ledger.Lost && v.Kind != ledger.HalfApplied }

// reading holds all that the queues have, unacknowledged.
type reading struct {
	*actor
	sources []source
	held    []ledger.Copy
	ends    []client.Delivery
}

func (r *reading) subscribeToAll() error {
	conn, ch, err := r.w.openChannel()
	if err != nil {
		return err
	}
	defer conn.Abandon()
	if err := makeScratch(ch); err != nil {
		return err
	}
	for _, q := range queues {
		s, err := r.subscribe(q.name, client.Options{Prefetch: 60_000, Ack: client.Cumulative})
		if err != nil {
			return fmt.Errorf("%s: %w", q.name, err)
		}
		r.sources = append(r.sources, s)
	}
	return nil
}

// readToMarkers sends each queue a marker that is due after all that waits there,
// and has the lowest priority.
func (r *reading) readToMarkers() error {
	marker := client.Message{Body: markerPrefix + r.newID(), Priority: 1, Headers: client.Table{"x-delay": LongestWait.Milliseconds() + 2}}
	for _, s := range r.sources {
		if err := r.TryPublish(client.Queue(s.queue), marker); err != nil {
			return err
		}
	}
	r.ends = nil
	for _, s := range r.sources {
		for {
			d, c, err := s.receive()
			if err != nil {
				return fmt.Errorf("reading %s: %w", s.queue, err)
			}
			if err := r.keep(s, d, c); err != nil {
				return err
			}
			if d.Body == marker.Body {
				break
			}
		}
	}
	return nil
}

// keep holds a delivery, but acks a job or a task at once: one that is on its last chance
// goes only to a consumer that holds nothing else.
func (r *reading) keep(from source, d client.Delivery, c ledger.Copy) error {
	switch {
	case from.queue == "jobs" || from.queue == "tasks":
		op := r.w.Request(r.name)
		op.Ack(c)
		if err := r.TryAck(d); err != nil {
			return err
		}
		op.Confirmed()
	case strings.HasPrefix(d.Body, markerPrefix):
		r.ends = append(r.ends, d)
	default:
		r.held = append(r.held, c)
	}
	return nil
}

func (r *reading) ackAll() error {
	tx := r.w.Begin(r.name)
	for _, c := range r.held {
		tx.Ack(c)
	}
	if err := r.TryBegin(); err != nil {
		return err
	}
	for _, d := range r.ends {
		if err := r.TryAck(d); err != nil {
			return err
		}
	}
	return r.commit(tx)
}
