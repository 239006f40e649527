package core

import (
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"
)

// A node opens a new broker each time that it leads, so the last one must go.
func TestAClosedBrokerIsFreedThoughItsQueuesHoldCachedBodies(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	body := strings.Repeat("x", 100_000) // enough for a pack of its own
	r.put(persistent("q", body, nil), persistent("q", body, nil))
	r.restart()
	r.take(ConsumerSpec{Queue: "q", Prefetch: 1})
	if kept := r.stats("q").Memory; kept < int64(len(body)) {
		t.Fatalf("the queue keeps %d bytes, and so no body", kept)
	}
	closed := weak.Make(r.broker)
	r.restart()
	for deadline := time.Now().Add(time.Minute); closed.Value() != nil; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the closed broker is still in memory")
		}
	}
}
