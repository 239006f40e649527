package core

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core/internal/death"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/persist"
)

// UndeliveredQueue takes the messages that ask to be preserved and have
// nowhere else to go.
const UndeliveredQueue = "$sys.undelivered"

var preserveHeaders = [...]string{"JMS_TIBCO_PRESERVE_UNDELIVERED", "x-preserve-undelivered"}

// move is a taken entry that leaves its lane for somewhere else, or for good.
// Its removal and its arrival elsewhere are in one batch.
type move struct {
	queued
	msg       *Message // nil until it has been read, if it is only in the store
	errorName string
	fallback  string // an error queue, for a queue that has nowhere to send it
	retryAt   int64  // if set it is not dead, and goes to the shelf until then
	reason    DropReason
	inTx      bool // it must be in the same batch as the rest of its transaction
}

func (mv *move) hasDestination() bool {
	s := mv.queue.settings()
	return mv.reason != DropPurged &&
		(mv.retryAt != 0 || s.HasDeadLetter || s.ErrorQueue != "" || mv.fallback != "" || mv.entry.preserve)
}

// makeMoves reads the messages that u's moves need and sends them on. To bound
// its memory the unit is submitted in parts, of which the first has all that
// belongs to transactions.
func (u *unit) makeMoves() {
	if slices.ContainsFunc(u.moves, func(mv move) bool { return mv.inTx }) {
		slices.SortStableFunc(u.moves, func(a, b move) int { return cmp.Compare(flagIf(b.inTx, 1), flagIf(a.inTx, 1)) })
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
	var wanted []*entry
	for ; n < len(moves) && moves[n].queue == q && size < maxPageBytes; n++ {
		size += int64(moves[n].entry.ref.Size) + int64(moves[n].entry.headSize)
		if moves[n].msg == nil && moves[n].hasDestination() {
			wanted = append(wanted, moves[n].entry)
		}
	}
	d := decoder{queue: q}
	messages, err := d.fetch(wanted)
	if err != nil {
		return nil
	}
	for i := range moves[:n] {
		if mv := &moves[i]; len(wanted) > 0 && wanted[0] == mv.entry {
			mv.msg, wanted, messages = messages[0], wanted[1:], messages[1:]
			if mv.msg == nil && !q.deleted.Load() {
				q.lost(mv.entry)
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
		case mv.msg == nil || !mv.hasDestination():
		case mv.retryAt != 0:
			u.enqueue(q, mv.msg, now, &placement{shelf: persist.Delayed, due: mv.retryAt, failures: mv.entry.failures, again: true})
		default:
			u.bury(mv, now)
		}
		u.batch.Sync = u.batch.Sync || mv.entry.ref.Durable
		mv.msg = nil
	}
	q.lock()
	defer q.unlock()
	if !q.deleted.Load() {
		for i := range moves[:n] {
			q.remove(u, moves[i].entry)
		}
	}
	return n
}

// bury sends an undeliverable, expired or overflowed message to the first place
// that takes it.
func (u *unit) bury(mv *move, now int64) {
	q, s := mv.queue, mv.queue.settings()
	// Retry queues made of a TTL and a dead-letter exchange must keep working
	// beside an error queue.
	exchangeFirst := mv.reason == DropExpired || mv.reason == DropOverflow
	dead := mv.deadCopy(now)
	if s.HasDeadLetter && (exchangeFirst || s.ErrorQueue == "") && u.deadLetter(q, dead, now) {
		return
	}
	u.sendToErrorQueue(q, dead, mv.fallback, now)
}

// sendToErrorQueue discards a dead message of q if there is no such queue for it.
func (u *unit) sendToErrorQueue(q *queue, dead *Message, fallback string, now int64) {
	name := cmp.Or(q.settings().ErrorQueue, fallback)
	if name == "" && (dead.preserve || q.settings().KeepsDeadLetters) {
		name = UndeliveredQueue
	}
	if name == "" || name == q.name {
		return
	}
	dead.readdress("", name)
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
func (u *unit) admit(q *queue, m *Message, now int64, how placement) bool {
	how.reserved = refusesWhenFull(q.settings())
	if how.reserved && !q.reserve(m, 0) {
		return false
	}
	u.enqueue(q, m, now, &how)
	return true
}

// deadCopy gives the message with its death in its history, and no expiry.
func (mv *move) deadCopy(now int64) *Message {
	dead := *mv.msg
	dead.Props = death.Record(dead.Props, death.Event{
		Reason:      deathReason(mv.reason),
		Queue:       mv.queue.name,
		Exchange:    dead.Exchange,
		RoutingKeys: dead.shownKeys(),
		Time:        now / 1000,
		Error:       mv.errorName,
		Trusted:     dead.failedIn != "",
		Bridged:     dead.bridged,
	})
	dead.Expires, dead.neverExpires, dead.failedIn = 0, false, mv.queue.name
	return &dead
}

func deathReason(reason DropReason) death.Reason {
	switch reason {
	case DropExpired:
		return death.Expired
	case DropOverflow:
		return death.MaxLen
	case DropDeliveryLimit:
		return death.DeliveryLimit
	default:
		return death.Rejected
	}
}

// isTrue reads a flag that may have come as text.
func isTrue(v props.Value) bool {
	if b, ok := v.Bool(); ok {
		return b
	}
	text, _ := v.Str()
	return strings.EqualFold(text, "true")
}
