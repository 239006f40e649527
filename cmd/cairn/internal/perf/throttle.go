package perf

import (
	"math"
	"sync"
)

const (
	// maxLead keeps a stream from turning into a backlog.
	maxLead   = 10_000
	unlimited = math.MaxUint64
)

// throttle hands out the right to publish, and knows when a run is complete.
type throttle struct {
	accepted  chan struct{} // closed once no more is granted and the broker has all of it
	delivered chan struct{} // closed once no more is granted and all of it has arrived

	mu                          sync.Mutex
	room                        sync.Cond
	limit, lead                 uint64
	granted, confirmed, arrived uint64
}

func newThrottle(limit, lead uint64) *throttle {
	g := &throttle{accepted: make(chan struct{}), delivered: make(chan struct{}), limit: limit, lead: lead}
	g.room.L = &g.mu
	return g
}

// take waits until the consumers are close enough, and grants up to n messages. Zero means stop.
func (g *throttle) take(n uint64) uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.granted < g.limit && g.granted-g.arrived >= g.lead {
		g.room.Wait()
	}
	n = min(n, g.limit-g.granted, g.lead-(g.granted-g.arrived))
	g.granted += n
	return n
}

// confirm notes that the broker has n more messages.
func (g *throttle) confirm(n uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.confirmed += n
	g.announce()
}

// arrive notes how many messages have arrived in all.
func (g *throttle) arrive(total uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.arrived = max(g.arrived, total)
	g.room.Broadcast()
	g.announce()
}

// shut grants no more.
func (g *throttle) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limit = g.granted
	g.room.Broadcast()
	g.announce()
}

func (g *throttle) announce() {
	if g.granted < g.limit {
		return
	}
	if g.confirmed >= g.granted {
		closeOnce(g.accepted)
	}
	if g.arrived >= g.granted {
		closeOnce(g.delivered)
	}
}

func closeOnce(c chan struct{}) {
	select {
	case <-c:
	default:
		close(c)
	}
}
