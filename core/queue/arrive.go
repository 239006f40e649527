package queue

import (
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/persist"
)

// maxReturnedEntries is how many entries a window may hold when the memory is
// spent. Up to it, a message that returns is offered by itself, and the store is
// not searched for it.
const maxReturnedEntries = 32 << 10

// NewEntry prepares a message for Arrive. It needs no queue, so each publisher's own
// goroutine can do this part.
func NewEntry(m *message.Message, lane uint8, at int64) *Entry {
	e := new(Entry)
	e.At, e.Expires, e.Group, e.HeadSize, e.Preserve = at, m.Expires, m.Group(), uint32(m.HeadSize()), m.Preserved()
	e.Ref.Size, e.Ref.Lane = uint32(len(m.Body)), lane
	return e
}

// Arrive adds a message and its new entry to the end of a lane. Put is the completed
// write that stored it, or nil for a memory-only message.
func (q *Queue) Arrive(m *message.Message, e *Entry, put *persist.Put) {
	l := q.lane(e.Ref.Lane)
	if put == nil {
		l.lastRank++
		e.Ref.Seq, e.rank = l.end, l.lastRank
	} else {
		e.Ref, e.rank, e.Failures, e.seen = put.Ref, storedRank, put.Failures, put.Failures > 0
		l.end = put.Ref.Seq + 1
		q.expiry.note(put.Expires)
	}
	if q.lastValues.header != "" {
		q.meetMemoryOnly(e, m)
	}
	q.held.Add(+1, e.Ref.Size)
	plain := &q.feeds.plain
	awaited := l.ready == 0 && plain.listed > 0
	cost := costOf(m)
	roomInInbox := q.feeds.selective() && (q.memory.fits(cost, true) || l.inbox.isEmpty())
	if !q.feeds.selective() {
		q.indexes.unmatched++
	}
	q.countReady(l, e, +1)
	if q.admit(l, e, awaited || q.memory.fits(cost, plain.consumers > 0), roomInInbox); e.windows == 0 {
		q.leaveOnDisk(l, e.Ref.Seq)
		return
	}
	l.table(e).add(e)
	q.memory.load(e, m)
	if q.settings.MessageTTL == 0 || e.Expires == e.At {
		q.expiry.giveLastChance(e)
	}
}

// admit offers a message that has become ready to the plain feed, and to the
// others by way of the inbox.
func (q *Queue) admit(l *lane, e *Entry, room, roomInInbox bool) {
	t := &q.feeds
	q.offer(t.plain.window(l), e, room)
	q.wakeOne(&t.plain)
	if t.selective() {
		q.offer(&l.inbox, e, roomInInbox)
	}
	if t.heads != nil {
		q.offer(t.heads.window(l), e, room)
	}
}

// makeReady puts a taken or waiting entry back in its old place.
func (q *Queue) makeReady(l *lane, e *Entry) {
	if e.replaced {
		q.dropReplaced(e)
		return
	}
	e.state = Ready
	q.countReady(l, e, +1)
	q.markBack(e)
	// The expiry index has passed over it if it was out when it was due.
	if q.expired(e) {
		q.drop(l, e, DropExpired)
		return
	}
	room := q.memory.halfFree() || q.ready.Count-q.onDisk <= maxReturnedEntries
	q.admit(l, e, room, room)
	q.evictIfUnused(l, e)
}

// PutBack undoes Take for a message that is to stay.
func (q *Queue) PutBack(e *Entry) {
	q.memory.unload(e)
	q.makeReady(q.lane(e.Ref.Lane), e)
}

// Remove takes a taken entry out of the queue. If it is Stored, the owner removes
// it from the store, and calls Removed once that write has completed.
func (q *Queue) Remove(e *Entry) {
	q.held.Add(-1, e.Ref.Size)
	q.markBack(e)
	if q.memory.release(e); e.Stored() {
		e.state = removing
	} else {
		q.forget(q.lane(e.Ref.Lane), e)
	}
}

// Removed says that the store no longer has a message that was given to Remove.
// Until then its entry stays, so that no read takes the message for a ready one.
func (q *Queue) Removed(e *Entry) {
	if e.written = true; q.reads.running { // the read may have seen the message before it went
		q.reads.deferred = append(q.reads.deferred, e)
	} else {
		q.forget(q.lane(e.Ref.Lane), e)
	}
}

// RecoverTaken is for a stored message that a prepared transaction holds through
// a restart. It is then unsettled, as if it had been delivered.
func (q *Queue) RecoverTaken(facts Facts) *Entry {
	l := q.lane(facts.Ref.Lane)
	e := q.enter(l, &Entry{Facts: facts, rank: storedRank, seen: true}, 0)
	q.take(l, e)
	q.unacked++
	q.markOut(e, q.takesTurns())
	return e
}
