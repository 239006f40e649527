//go:build interop && linux

package interop

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/peers"
)

// traffic is the program testdata/failover/Traffic.java, and what it has reported.
type traffic struct {
	t       *testing.T
	program *jvm
	ended   chan struct{}

	mu    sync.Mutex
	flows map[string]*flow
	sent  int
}

// flow counts, for each event, how often each number has had it.
type flow struct {
	sent, got, took, answered tally
	doubted                   [][]string // batches
}

type tally map[string]int

func (c tally) add(numbers ...string) {
	for _, number := range numbers {
		c[number]++
	}
}

func tallyBodies(deliveries []client.Delivery) tally {
	bodies := tally{}
	for _, d := range deliveries {
		bodies.add(d.Body)
	}
	return bodies
}

// forbid fails the test if any of the numbers is wrong.
func (c tally) forbid(t *testing.T, what string, wrong func(number string) bool) {
	t.Helper()
	found := slices.DeleteFunc(slices.Sorted(maps.Keys(c)), func(number string) bool { return !wrong(number) })
	if len(found) > 0 {
		t.Errorf("%s: %d, such as %v", what, len(found), found[:min(10, len(found))])
	}
}

func startTraffic(t *testing.T, program javaProgram, url string) *traffic {
	r := &traffic{t: t, program: program.start(t, t.TempDir(), "Traffic", url), ended: make(chan struct{}), flows: map[string]*flow{}}
	go func() {
		defer close(r.ended)
		for line := range r.program.lines {
			r.note(strings.Fields(line))
		}
	}()
	return r
}

func (r *traffic) note(words []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch f, numbers := r.flows[words[1]], words[2:]; words[0] {
	case "flow":
		r.flows[words[1]] = &flow{sent: tally{}, got: tally{}, took: tally{}, answered: tally{}}
	case "sent":
		f.sent.add(numbers...)
		r.sent += len(numbers)
	case "doubted":
		f.doubted = append(f.doubted, numbers)
	case "got":
		f.got.add(numbers...)
	case "took":
		f.took.add(numbers...)
	case "answered":
		f.answered.add(numbers...)
	}
}

// progress gives the count of confirmed sends, and of what has reached each consumer.
func (r *traffic) progress() (sent int, arrived map[string]int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	arrived = map[string]int{}
	for name, f := range r.flows {
		arrived[name] = len(f.got) + len(f.took)
		if name == "requests" {
			arrived["replies"] = len(f.answered)
		}
	}
	return r.sent, arrived
}

// awaitProgress waits for that many sends in all, and until every flow has moved on.
func (r *traffic) awaitProgress(want int) {
	r.t.Helper()
	_, before := r.progress()
	for deadline, last := time.Now().Add(stallLimit), 0; ; {
		sent, arrived := r.progress()
		stuck := slices.DeleteFunc(slices.Sorted(maps.Keys(arrived)), func(name string) bool { return arrived[name] >= before[name]+20 })
		switch {
		case len(stuck) == 0 && sent >= want:
			return
		case len(stuck) == 0 && sent > last:
			deadline, last = time.Now().Add(stallLimit), sent
		case time.Now().After(deadline):
			r.program.showThreads()
			r.t.Fatalf("after %d sends, these flows are stuck: %v", sent, stuck)
		}
		select {
		case <-r.ended:
			r.t.Fatalf("the program has ended: %v", r.program.wait())
		case <-time.After(pollInterval):
		}
	}
}

// disturb spreads the faults over at least that many messages, and then lets the flows finish.
func (r *traffic) disturb(messages int, faults []func()) {
	r.t.Helper()
	chooser := newKillChooser()
	for i, fault := range faults {
		r.awaitProgress(messages * (i + 1) / (len(faults) + 1))
		time.Sleep(time.Duration(chooser.Int64N(int64(50 * time.Millisecond))))
		fault()
	}
	r.awaitProgress(messages)
	succeed(r.t, r.program.input.Close())
	select {
	case <-r.ended:
		succeed(r.t, r.program.wait())
	case <-time.After(stallLimit):
		r.program.showThreads()
		r.t.Fatal("a flow does not reach its end")
	}
	r.t.Logf("%d confirmed sends through %d faults", r.sent, len(faults))
}

// audit compares what the program has reported with what b has stored.
func (r *traffic) audit(b *peers.Broker) {
	t := r.t
	dead := r.suppressed(b)
	for name, f := range r.flows {
		stored := tallyBodies(takeAll(t, b, name+".copies"))
		due := maps.Clone(f.sent)
		for _, batch := range f.doubted {
			if slices.ContainsFunc(batch, func(number string) bool { return stored[number] > 0 }) {
				due.add(batch...)
			}
		}
		forbid := func(c tally, what string, wrong func(string) bool) { c.forbid(t, name+": "+what, wrong) }
		forbid(due, "lost from the copies", func(n string) bool { return stored[n] == 0 })
		forbid(due, "never consumed", func(n string) bool { return f.got[n]+f.took[n] == 0 })
		forbid(stored, "stored twice", func(n string) bool { return stored[n] > 1 })
		forbid(stored, "stored although rolled back", func(n string) bool { return due[n] == 0 })
		forbid(f.took, "taken by two commits", func(n string) bool { return f.took[n] > 1 })
		if len(f.took) > 0 {
			forbid(dead[name], "moved to ActiveMQ.DLQ by a transacted consumer", func(string) bool { return true })
			forwarded := tallyBodies(takeAll(t, b, name+".forwarded"))
			forbid(due, "not forwarded once", func(n string) bool { return forwarded[n] != 1 })
			forbid(forwarded, "forwarded although never sent", func(n string) bool { return due[n] == 0 })
		}
		if left := takeAll(t, b, name); len(left) > 0 {
			t.Errorf("%s: %d messages are still queued, such as %s", name, len(left), left[0].Body)
		}
	}
}

// suppressed gives, by their queues, the messages that the client has refused as repeats,
// as it does when an ack was lost.
func (r *traffic) suppressed(b *peers.Broker) map[string]tally {
	t, byQueue := r.t, map[string]tally{}
	dead := takeAll(t, b, "ActiveMQ.DLQ")
	for _, d := range dead {
		if cause := fmt.Sprint(d.Headers["x-error"], d.Headers["dlqDeliveryFailureCause"]); !strings.Contains(cause, "Suppressing duplicate delivery") {
			t.Fatalf("ActiveMQ.DLQ has a message with the headers %v", d.Headers)
		}
		queue := d.Headers["x-first-death-queue"]
		if byQueue[queue] == nil {
			byQueue[queue] = tally{}
		}
		byQueue[queue].add(d.Body)
	}
	t.Logf("the client moved %d redeliveries to ActiveMQ.DLQ", len(dead))
	return byQueue
}
