package core

import (
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/queue"
)

func TestShedTakesBackWhatAnIdleQueueKeepsAndLosesNothing(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	q := r.client.vhost.queue("q")
	r.fill("q", 10)
	memoryOnly := transient("q", "memory-only", nil)
	r.put(memoryOnly)
	s, got := r.take(ConsumerSpec{Queue: "q", Prefetch: 1})
	kept := r.stats("q").Memory

	q.shed()
	r.count("memory of a queue that has just delivered", r.stats("q").Memory, kept)
	q.shed()
	r.count("memory of an idle queue", r.stats("q").Memory, 2*queue.EntryCost+int64(len(memoryOnly.Props)+len(memoryOnly.Body))+queue.MessageCost)

	r.put(transient("q", "after", nil))
	for len(got) < 12 {
		r.must(s.Settle(One(got[len(got)-1].Tag), Accepted, "", nil))
		next := r.quiesce()
		r.count("deliveries after an ack", int64(len(next)), 1)
		got = append(got, next...)
	}
	r.same("the deliveries", bodies(got), append(counting(0, 10, 1), "memory-only", "after"))
	r.must(s.Settle(All(), Accepted, "", nil))
	r.settleQueues()
	r.count("memory at the end", r.broker.queues.Used(), 0)
}

func TestQueuesWithStalledConsumersAreShedWhenTheBudgetRunsLow(t *testing.T) {
	const budget = 1 << 20
	r := newRig(t, Options{MemoryBudget: budget})
	body, names := strings.Repeat("x", 10<<10), counting(0, 12, 1)
	for _, name := range names {
		r.declare(name, nil)
		r.take(ConsumerSpec{Queue: name, Prefetch: 1})
		for range 30 {
			r.put(persistent(name, body, nil))
		}
		r.pass(shedInterval)
		if used := r.broker.queues.Used(); used > budget+int64(len(names))*queue.TightPage {
			t.Fatalf("%d bytes are in use, with a budget of %d", used, budget)
		}
	}
	r.broker.tasks.close() // waits for the shedding
	if kept := r.stats("0").Memory; kept >= int64(len(body)) {
		t.Errorf("the queue that has been idle longest still keeps %d bytes", kept)
	}
}
