package core

import (
	"fmt"

	"github.com/cairnmq/cairn/core/queue"
)

const (
	// catchUpSteps bounds the work that a client does for a queue in order to see
	// current counts.
	catchUpSteps = 16
	readsPerStep = 8
	// shedInterval is the least time between two rounds of shedding, in ms.
	shedInterval = 1000
)

// work is the queue's worker: a goroutine that lasts while the queue needs the
// store for something, or has more to do than one advance takes.
func (q *queueHost) work() {
	for working := true; working; {
		func() {
			q.broker.workers <- struct{}{}
			defer func() { <-q.broker.workers }()
			q.step()
		}()
		q.locked(func() {
			working = q.hasWork && q.broker.store.Err() == nil && !q.broker.tasks.closed.Load()
			q.working = working
		})
	}
}

// catchUp does what the queue has left to its worker, so that a client which asks
// next sees the result.
func (q *queueHost) catchUp() {
	for range catchUpSteps {
		lagging := false
		q.updateLive(func() {
			q.advance()
			lagging = q.hasWork && (q.state.Lagging() || q.keying.hasBacklog() || q.shelves.delayed.nextDue() <= q.now)
		})
		if !lagging || q.broker.store.Err() != nil {
			return
		}
		q.step()
	}
}

// step does a bounded piece of each kind of work.
func (q *queueHost) step() {
	q.workMu.Lock()
	defer q.workMu.Unlock()
	q.keyBacklog()
	for range readsPerStep {
		if !q.read(q.state.NextRead) {
			break
		}
	}
	u := q.broker.newUnit(nil)
	if q.stream != nil {
		q.stepStream(u)
	}
	var releaseDelayed, retryStuck, unused bool
	q.updateLive(func() {
		for _, d := range q.state.TakeDrops() {
			u.moves = append(u.moves, move{queued: queued{q, d.Entry}, msg: d.Message, reason: d.Reason})
		}
		releaseDelayed, retryStuck, unused = q.shelves.delayed.nextDue() <= q.now, q.shelves.stuckDue() <= q.now, q.unusedAt() <= q.now
	})
	if releaseDelayed {
		q.releaseDelayed(u)
	}
	if retryStuck {
		q.retryStuck(u)
	}
	// Waiting keeps the next step from reading what this one takes off a shelf.
	u.submitAndWait()
	if unused {
		q.vhost.deleteIf(q, func() bool { return q.unusedAt() <= q.now })
	}
}

// read plans a read with the queue locked, runs it without the lock, and gives the
// queue the result. It is false if there was none to plan, or if it has failed. The
// caller holds workMu.
func (q *queueHost) read(plan func() *queue.Read) (done bool) {
	var r *queue.Read
	q.updateLive(func() { r = plan() })
	if r == nil || r.Run(q.storage()) != nil || q.broker.store.Err() != nil {
		return false
	}
	q.updateLive(func() {
		if err := q.state.Finish(r); err != nil {
			q.broker.store.Fail(fmt.Errorf("queue %q: %w", q.name, err))
		}
		done = true
	})
	return done
}

// shedSoon takes the memory budget back from queues that are not using it.
func (b *Broker) shedSoon(now int64) {
	if at := b.shedAt.Load(); now >= at && b.shedAt.CompareAndSwap(at, now+shedInterval) {
		b.spawn(func() {
			for _, q := range b.allQueues() {
				q.shed()
			}
		})
	}
}

func (q *queueHost) shed() {
	if q.stream != nil {
		q.updateLive(q.stream.Shed)
	} else {
		q.updateLive(q.state.Shed)
	}
}
