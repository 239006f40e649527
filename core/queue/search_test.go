package queue

import (
	"fmt"
	"testing"
)

// The inbox and the plain feed both ask for a message that has returned, and one read
// serves both.
func TestReturnsBesideSelectorsReadNoMoreOfTheBacklog(t *testing.T) {
	const prefetch, rounds = 10, 50
	o := newOwner(t, smallBudget, nil)
	o.fill(backlog/4, func(int) draft { return draft{size: 1000} })
	o.subscribe("n < 0", ConsumerSpec{})
	k := o.subscribe("", ConsumerSpec{Prefetch: prefetch})
	o.readsAtMost(2*prefetch*rounds, "the returns", func() {
		for range rounds {
			o.settleAll(k, Failed)
		}
	})
	if used := o.shared.Used(); used > smallBudget || len(k.got) != prefetch*(rounds+1) {
		t.Fatalf("%d bytes are in use after %d deliveries", used, len(k.got))
	}
}

// joinAtOnce starts a consumer for each selector in one round, so that they share
// their scans. It gives the effort of each read that follows.
func (o *owner) joinAtOnce(count int, text func(i int) string) (clients []*client, efforts []int) {
	o.round(func() {
		for i := range count {
			clients = append(clients, newClient())
			o.join(clients[i], ConsumerSpec{Selector: o.compile(text(i))})
		}
	})
	for read := o.q.NextRead(); read != nil; read = o.q.NextRead() {
		r := reader{store: o.store}
		o.must(read.run(&r))
		efforts = append(efforts, r.effort)
		o.round(func() { o.must(o.q.Finish(read)) })
	}
	return clients, efforts
}

func TestASharedScanTriesFewSelectorsOnEachMessage(t *testing.T) {
	const consumers, messages = 500, 5000
	o := newOwner(t, largeBudget, nil)
	o.fill(messages, plain)
	o.restart()
	clients, efforts := o.joinAtOnce(consumers, func(i int) string {
		return fmt.Sprintf("n BETWEEN %d AND %d OR n = %[1]d", 10*i, 10*i+1) // the first matches twice
	})
	for i, k := range clients {
		o.expect(k, 10*i, 10*i+1)
	}
	total := 0
	for _, effort := range efforts {
		total += effort
	}
	if total == 0 || total > 5*messages {
		t.Fatalf("an effort of %d for %d messages", total, messages)
	}
}

func TestAScanForSelectorsThatMustAllBeTriedIsCutIntoReads(t *testing.T) {
	const consumers = 500
	const messages = readStepEffort/consumers + consumers
	o := newOwner(t, largeBudget, nil)
	o.fill(messages, plain)
	o.restart()
	clients, efforts := o.joinAtOnce(consumers, func(i int) string { return fmt.Sprintf("n + %d = %d", i, messages-1) })
	for i, k := range clients {
		o.expect(k, messages-1-i)
	}
	for _, effort := range efforts {
		if effort > readStepEffort+consumers {
			t.Fatalf("one read had an effort of %d", effort)
		}
	}
}
