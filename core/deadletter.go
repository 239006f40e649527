package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

// UndeliveredQueue takes the messages that ask to be preserved and have
// nowhere else to go.
const UndeliveredQueue = "$sys.undelivered"

// movePageBytes is how much of the messages that it moves a unit reads at once.
const movePageBytes = 1 << 20

// move is a taken entry that leaves its lane for somewhere else, or for good.
// Its removal and its arrival elsewhere are in one batch.
type move struct {
	queued
	msg       *Message // nil until it has been read, if it is only in the store
	errorName string
	fallback  string // an error queue, for a queue that has nowhere to send it
	retryAt   int64  // if set it is not dead, and goes to the shelf until then
	reason    DropReason
	mayReturn bool // if the fallback is its own queue, it goes to the end of that
	inTx      bool // it must be in the same batch as the rest of its transaction
}

func (mv *move) hasDestination() bool {
	return mv.retryAt != 0 || mv.fallback != "" || queue.KeepsDropped(mv.queue.settings(), mv.entry)
}

// makeMoves reads the messages that u's moves need and sends them on. To bound
// its memory the unit is submitted in parts, of which the first has all that
// belongs to transactions.
func (u *unit) makeMoves() {
	if slices.ContainsFunc(u.moves, func(mv move) bool { return mv.inTx }) {
		others := slices.DeleteFunc(slices.Clone(u.moves), func(mv move) bool { return mv.inTx })
		u.moves = append(slices.DeleteFunc(u.moves, func(mv move) bool { return !mv.inTx }), others...)
	}
	// mayEndPart is false until the first move, which a rollback's outcome goes with.
	mayEndPart := false
	for moves := u.moves; len(moves) > 0; {
		page := readMoves(moves)
		if len(page) == 0 {
			break // the store has failed
		}
		moves = moves[len(page):]
		for len(page) > 0 {
			if mayEndPart && !page[0].inTx && u.batch.Weight() > maxUnitBytes {
				u.submitPart()
			}
			page, mayEndPart = page[u.moveSome(page):], true
		}
	}
	clear(u.moves)
	u.moves = u.moves[:0]
}

// readMoves gives the first page of moves, which are all of one queue, with the
// messages that they need. It gives none if the store has failed.
func readMoves(moves []move) []move {
	q, n, size := moves[0].queue, 0, int64(0)
	var wanted []*queue.Entry
	for ; n < len(moves) && moves[n].queue == q && size < movePageBytes; n++ {
		size += moves[n].entry.Size()
		if moves[n].msg == nil && (moves[n].hasDestination() || q.traced()) {
			wanted = append(wanted, moves[n].entry)
		}
	}
	messages, err := queue.ReadMessages(q.storage(), wanted)
	if err != nil {
		return nil
	}
	for i := range moves[:n] {
		if mv := &moves[i]; len(wanted) > 0 && wanted[0] == mv.entry {
			mv.msg, wanted, messages = messages[0], wanted[1:], messages[1:]
			if mv.msg == nil && !q.deleted.Load() {
				q.broker.store.Fail(fmt.Errorf("message %d of queue %q is missing", mv.entry.Ref.Seq, q.name))
				return nil
			}
		}
	}
	return moves[:n]
}

// moveSome makes moves of one queue until the batch is large, and says how many.
func (u *unit) moveSome(moves []move) (n int) {
	q, now := moves[0].queue, u.broker.clock.Now()
	for ; n < len(moves) && (n == 0 || moves[n].inTx || u.batch.Weight() <= maxUnitBytes); n++ {
		mv := &moves[n]
		switch {
		case mv.msg == nil:
		case !mv.hasDestination():
			u.traceDrop(q, mv.msg, mv.reason.String(), mv.errorName)
		case mv.retryAt != 0:
			u.enqueue(q, mv.msg, now, &placement{shelf: persist.Delayed, due: mv.retryAt, failures: mv.entry.Failures, again: true})
		default:
			u.sendDead(mv, now)
		}
		mv.msg = nil
	}
	q.updateLive(func() {
		for i := range moves[:n] {
			u.remove(q, moves[i].entry, false)
		}
	})
	return n
}

// sendDead sends an undeliverable, expired or overflowed message to the first place
// that takes it.
func (u *unit) sendDead(mv *move, now int64) {
	u.moving(origin{queue: mv.queue, reason: mv.reason.String(), errorName: mv.errorName}, mv.msg, func() { u.routeDead(mv, now) })
}

// triesExchange says whether a dead message goes to the dead-letter exchange first. Retry queues
// made of a TTL and such an exchange must keep working beside an error queue.
func (mv *move) triesExchange(s *settings.Queue) bool {
	return s.HasDeadLetter && (mv.reason == queue.DropExpired || mv.reason == queue.DropOverflow || s.ErrorQueue == "")
}

func (u *unit) routeDead(mv *move, now int64) {
	q, s := mv.queue, mv.queue.settings()
	dead := u.broker.moved(q.remarked(mv.msg).Dead(q.name, deathReason(mv.reason), mv.errorName, now))
	if mv.triesExchange(s) && u.deadLetter(q, dead, now) {
		return
	}
	if mv.mayReturn && s.ErrorQueue == "" && mv.fallback == q.name {
		u.enqueue(q, dead, now, &placement{})
		return
	}
	u.sendToErrorQueue(q, dead, mv.fallback, now)
}

// moved gives m a new MoveID, unless the store could not keep it: a bridge would then
// know the message by one id before a failover, and by another after it.
func (b *Broker) moved(m *Message) *Message {
	if b.Format() < persist.Format2 {
		return m
	}
	return m.Moved()
}

// errorQueueFor gives "" if a dead message has no error queue to go to.
func (q *queueHost) errorQueueFor(s *settings.Queue, dead *Message, fallback string) string {
	name := cmp.Or(s.ErrorQueue, fallback)
	if name == "" && (dead.Preserved() || s.KeepsDeadLetters) {
		name = UndeliveredQueue
	}
	if name == q.name {
		return ""
	}
	return name
}

// sendToErrorQueue discards a dead message of q if there is no such queue for it.
func (u *unit) sendToErrorQueue(q *queueHost, dead *Message, fallback string, now int64) {
	name := q.errorQueueFor(q.settings(), dead, fallback)
	if name == "" {
		return
	}
	dead = dead.Readdressed("", name)
	if !u.moveToQueue(q.vhost, name, dead, now) {
		u.enqueue(q, dead, now, &placement{shelf: persist.Stuck, due: forErrorQueue, again: true})
	}
}

// moveToQueue puts a dead message in an error queue, which it creates if need
// be. It is false if that queue cannot take it.
func (u *unit) moveToQueue(v *vhost, name string, dead *Message, now int64) bool {
	target, err := v.errorQueue(name)
	return err == nil && u.admit(target, dead, now, placement{})
}

// admit enqueues one of the broker's own moves, unless the queue is full.
func (u *unit) admit(q *queueHost, m *Message, now int64, how placement) bool {
	if refusesWhenFull(q.settings()) {
		answer := q.findRoom(m, false)
		if how.reserved = answer == admittedWithRoom; answer == refusedAsFull {
			return false
		}
	}
	u.enqueue(q, m, now, &how)
	return true
}

func deathReason(reason DropReason) message.DeathReason {
	switch reason {
	case queue.DropExpired:
		return message.Expired
	case queue.DropOverflow:
		return message.Overflowed
	case queue.DropDeliveryLimit:
		return message.DeliveryLimit
	default:
		return message.Rejected
	}
}
