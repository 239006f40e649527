package core

import (
	"strconv"
	"testing"

	"github.com/cairnmq/cairn/core/queue"
)

func (r *rig) purge(name, selector string, want int64) {
	r.t.Helper()
	purged, err := r.client.PurgeMatching(name, selector)
	r.must(err)
	r.count("purged", purged, want)
}

// fillDelayed is fill with message n due after n+1 ms.
func (r *rig) fillDelayed(queueName string, count int) {
	r.t.Helper()
	messages := make([]*Publishing, count)
	for n := range messages {
		messages[n] = persistent(queueName, strconv.Itoa(n), tableOf("n", n, "x-delay", n+1))
	}
	r.put(messages...)
}

func TestPurgeMatchingDropsTheMatchesInEveryStateButUnacked(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", tableOf("x-redelivery-delay", 500, "x-error-queue", "errors"))
		r.fill("q", 8)
		s, got := r.take(ConsumerSpec{Queue: "q", Selector: "n = 1 OR n = 3"})
		r.must(s.Settle(One(got[1].Tag), Failed, "", nil))
		r.put(transient("q", "transient", tableOf("odd", true)),
			persistent("q", "dropped", tableOf("odd", true, "x-delay", 100)), persistent("q", "delayed", tableOf("x-delay", 100)))
		r.purge("q", "odd", 5)
		r.count("counted", int64(r.stats("q").Dropped[queue.DropPurged]), 5)
		r.losePower()
		r.pass(1000)
		r.drain("q", "0", "1", "2", "4", "6", "delayed")
		r.drain("errors")
	})
}

func TestPurgeMatchingGoesThroughManyPages(t *testing.T) {
	const backlog = 16<<10 + 100
	r := newRig(t, Options{MemoryBudget: 1})
	r.declare("q", nil)
	r.fill("q", backlog)
	r.purge("q", "n > 0 AND n <> 16400", backlog-2)
	r.restart()
	r.drain("q", "0", "16400")
}

func TestNoDelayedMessageEscapesAPurgeByFallingDueDuringIt(t *testing.T) {
	const ready, delayed = 12_000, 2000
	r := newRig(t, Options{MemoryBudget: 1})
	r.declare("q", nil)
	r.fill("q", ready)
	r.fillDelayed("q", delayed)
	// The purge reads the clock as it goes, and each reading now moves it on.
	r.clock.setDrift(1)
	r.purge("q", "", ready+delayed)
	r.clock.setDrift(0)
	r.pass(hourMS)
	r.drain("q")
}
