package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/core/topology"
	"github.com/cairnmq/cairn/persist"
)

// A dead letter goes to its exchange's queues as a publish does: one stored body,
// and a copy of the headers for each queue, in the batch that removes it.
//
// A publish whose copies are too heavy for one batch is refused. A dead letter
// cannot be, so that batch moves it to its own queue's stuck shelf instead, and
// the queue's worker writes the copies from there in several batches. Each copy
// has a duplicate id, so a crash in between repeats none.

const (
	// maxDeadCopyBytes bounds the copies of dead letters in one batch.
	maxDeadCopyBytes = 32 << 20
	// fanOutPartBytes is the same for a batch of the worker's.
	fanOutPartBytes = 4 << 20
	// fanOutMemory is how long a broker may be down in the middle of a fan-out
	// without repeating a copy.
	fanOutMemory = 7 * 24 * time.Hour
)

// The stuck shelf is ordered by these in place of a time.
const (
	forErrorQueue = 0 // the message waits for room there
	forExchange   = 1 // its copies are being written
)

// deadLetter republishes a dead message of q to q's dead-letter exchange, and
// says whether any queue takes it.
func (u *unit) deadLetter(q *queueHost, dead *Message, now int64) bool {
	letter := letterOf(q.settings(), dead)
	targets := q.vhost.deadLetterTargets(letter)
	if weight := copiesWeight(letter, targets); u.deadCopies+weight <= maxDeadCopyBytes {
		u.deadCopies += weight
		return u.copyTo(targets, letter, now, placement{})
	}
	u.enqueue(q, letter, now, &placement{shelf: persist.Stuck, due: forExchange, again: true})
	return true
}

// letterOf addresses a dead message to a queue's dead-letter exchange.
func letterOf(s *settings.Queue, dead *Message) *Message {
	if s.HasDeadLetterKey {
		return dead.Readdressed(s.DeadLetterExchange, s.DeadLetterKey)
	}
	return dead.ToExchange(s.DeadLetterExchange)
}

// copiesWeight is what a message's copies add to it, where its size is counted once already.
func copiesWeight(m *Message, targets []*queueHost) int64 {
	return int64(max(0, len(targets)-1)) * int64(m.HeadSize()+copyWeight)
}

func (v *vhost) deadLetterTargets(letter *Message) []*queueHost {
	var r router
	v.route(&r, letter, letter.View().Headers, topology.From{})
	cycle := letter.DeathCycle()
	return slices.DeleteFunc(r.Destinations(), func(q *queueHost) bool { return slices.Contains(cycle, q.name) })
}

// copyTo says whether any of the queues had room.
func (u *unit) copyTo(targets []*queueHost, letter *Message, now int64, how placement) (taken bool) {
	how.route = routeOf(targets)
	for _, target := range targets {
		if u.admit(target, letter, now, how) {
			taken = true
		} else {
			target.countDrop(queue.DropQueueFull, 1)
			u.traceRefusal(target, letter, queue.DropQueueFull)
		}
	}
	return taken
}

// fanOut writes the copies of a page of the dead letters on the stuck shelf, and
// says how many letters those were. The caller holds workMu.
func (q *queueHost) fanOut(now int64) (done int) {
	page, _ := q.readShelf(persist.Stuck, persist.ShelfKey{Due: forExchange, Serial: q.shelves.fannedOut}, forExchange, nil)
	u := q.broker.newUnit(nil)
	for _, item := range page {
		if q.broker.stopping.Load() {
			break
		}
		letter, taken := item.msg, false
		how := placement{id: fmt.Sprint("\x00dead-", item.key.Serial), idWindow: fanOutMemory.Milliseconds()}
		perPart := max(1, fanOutPartBytes/(letter.HeadSize()+copyWeight))
		for part := range slices.Chunk(q.vhost.deadLetterTargets(letter), perPart) {
			if u.weight() > maxUnitBytes {
				u.submitAndWait()
				u = q.broker.newUnit(nil)
			}
			u.origin = origin{queue: q, reason: reasonStuck}
			taken = u.copyTo(part, letter, now, how) || taken
		}
		if !taken {
			u.moving(origin{queue: q, reason: reasonStuck}, letter, func() { u.sendToErrorQueue(q, letter, "", now) })
		}
		q.unshelve(u, persist.Stuck, []shelved{item})
		q.shelves.fannedOut, done = item.key.Serial, done+1
	}
	u.submitAndWait()
	return done
}
