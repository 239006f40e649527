package core

import (
	"sync"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/persist"
)

// The types of package queue that the figures have.
type (
	// DropReason is why a message left a queue without an ack, or was not let in.
	DropReason = queue.DropReason
	// Flow counts the messages that have passed through queues.
	Flow = queue.Flow
)

// DropReasons is how many reasons there are.
const DropReasons = queue.DropReasons

// Latency is a histogram of how long commits took to reach the disk.
type Latency = persist.Latency

// LatencyBounds are the upper ends of its buckets.
var LatencyBounds = persist.LatencyBounds

// Stats is the broker's state now. Counters start at zero with the process.
type Stats struct {
	Flow                                // deleted queues included
	Connections, Consumers              int
	MemoryUsed, MemoryBudget, DiskBytes int64
	InFlightBytes, InFlightLimit        int64 // see Limits.MaxInFlightBytes
	DiskFree, DiskFreeLimit             int64 // DiskFree is -1 if it is not known
	CommitLatency                       Latency
	Prepared                            int
	Commits, Transactions, Rollbacks    uint64
	Unroutable                          uint64
	Dropped                             [DropReasons]uint64 // deleted queues included
	Alarm                               string
	Queues                              []QueueStats
}

// QueueStats is one queue's state now.
type QueueStats struct {
	Vhost, Name string
	Ready       int64
	Unacked     int64
	Delayed     int64 // waiting for a delivery time or a redelivery delay
	Retrying    int64 // those of the delayed ones that wait in their places for a redelivery
	Stuck       int64 // undeliverable, and waiting for room in the error queue
	Consumers   int
	ReadyBytes  int64 // of the bodies
	Memory      int64
	// OldestAt is when the oldest ready or unacked message entered the queue, in
	// epoch milliseconds, or 0 if there is none.
	OldestAt int64
	Stream   *StreamStats // nil for a queue

	Flow
	Dropped          [DropReasons]uint64
	FailuresSinceAck uint64
	Rates            Rates
}

// Messages counts those in every state.
func (s *QueueStats) Messages() int64 { return s.Ready + s.Unacked + s.Delayed + s.Stuck }

type totals struct {
	transactions, rollbacks, unroutable atomic.Uint64

	mu      sync.Mutex
	retired Flow // of deleted queues
	shown   Flow // the last sum, which a deletion during the next must not lower
}

func (t *totals) retire(f Flow) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retired.Add(f)
}

// flow adds the queues' counts to those of the deleted ones.
func (t *totals) flow(queues func() Flow) Flow {
	t.mu.Lock()
	sum := t.retired
	t.mu.Unlock()
	sum.Add(queues())
	t.mu.Lock()
	defer t.mu.Unlock()
	was := t.shown
	t.shown = Flow{
		Published: max(was.Published, sum.Published), Delivered: max(was.Delivered, sum.Delivered),
		Acked: max(was.Acked, sum.Acked), Redelivered: max(was.Redelivered, sum.Redelivered),
	}
	return t.shown
}

// Stats collects the current figures.
func (b *Broker) Stats() Stats {
	s := Stats{
		Connections:   b.connections.size(),
		DiskFree:      -1,
		DiskFreeLimit: b.diskFreeLimit,
		CommitLatency: b.store.Latency(),
		MemoryUsed:    b.queues.Used(),
		InFlightBytes: b.inFlight.size(),
		InFlightLimit: b.limits.Load().MaxInFlightBytes,
		MemoryBudget:  b.queues.Budget,
		Commits:       b.store.Commits(),
		Transactions:  b.totals.transactions.Load(),
		Rollbacks:     b.totals.rollbacks.Load(),
		Unroutable:    b.totals.unroutable.Load(),
	}
	if b.tasks.enter() {
		s.DiskBytes = b.store.DiskBytes()
		if free, known := b.store.FreeBytes(); known {
			s.DiskFree = free
		}
		b.tasks.leave()
	}
	s.Alarm, _ = b.Alarm()
	for reason := range s.Dropped {
		s.Dropped[reason] = b.queues.Dropped[reason].Load()
	}
	for _, v := range b.allVhosts() {
		s.Prepared += v.xa.Count()
	}
	s.Flow = b.totals.flow(func() (sum Flow) {
		for _, q := range b.allQueues() {
			qs := q.statsWithAge()
			sum.Add(qs.Flow)
			s.Consumers += qs.Consumers
			s.Queues = append(s.Queues, qs)
		}
		return sum
	})
	return s
}

func (q *queueHost) stats() (stats QueueStats) {
	q.locked(func() {
		stats = q.counts()
		stats.Rates = q.sampler.rates(sampleOf(&stats, q.broker.clock.Now()))
	})
	return stats
}

// counts needs mu.
func (q *queueHost) counts() QueueStats {
	s := q.stateStats()
	return QueueStats{
		Vhost: q.vhost.name, Name: q.name,
		Ready: s.Ready.Count, Unacked: s.Unacked, Delayed: q.shelves.delayed.Count + s.Waiting, Stuck: q.shelves.stuck.Count,
		Consumers: s.Consumers, ReadyBytes: s.Ready.Bytes, Memory: s.Memory, Flow: s.Flow, Dropped: s.Dropped,
		Retrying: s.Waiting, FailuresSinceAck: s.FailuresSinceAck,
	}
}

// statsWithAge may read the store, once for each new head of a lane that is only
// there.
func (q *queueHost) statsWithAge() QueueStats {
	s := q.stats()
	if s.Stream = q.streamStats(); s.Stream != nil {
		q.locked(func() { s.OldestAt = q.stream.Stats().OldestAt })
		return s
	}
	if s.Ready+s.Unacked == 0 {
		return s
	}
	oldest, probes := int64(never), []*queue.Probe(nil)
	q.locked(func() { oldest, probes = q.state.Oldest() })
	if len(probes) > 0 && q.broker.tasks.enter() {
		defer q.broker.tasks.leave()
		for _, p := range probes {
			if at, err := p.Run(q.storage()); err == nil { // an error has failed the store
				oldest = min(oldest, at)
				q.locked(func() { q.state.Probed(p) })
			}
		}
	}
	if oldest != never {
		s.OldestAt = oldest
	}
	return s
}
