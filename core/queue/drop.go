package queue

import (
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/settings"
)

// maxDrops bounds the dropped messages that wait for the owner to take them.
const maxDrops = 2048

// Drop is a message that has expired or overflowed. The owner moves it to where
// such messages go, and calls Remove.
type Drop struct {
	Entry   *Entry
	Message *message.Message // nil if it is only in the store
	Reason  DropReason
}

// TakeDrops gives the messages that have been dropped since the last call.
func (q *Queue) TakeDrops() []Drop {
	drops := q.drops
	q.drops = nil
	return drops
}

// KeepsDropped says whether a queue with these settings has somewhere to send a
// message that it drops.
func KeepsDropped(s *settings.Queue, e *Entry) bool {
	return s.HasDeadLetter || s.ErrorQueue != "" || e.Preserve
}

// dropSoon is drop, unless the owner is too far behind.
func (q *Queue) dropSoon(l *lane, e *Entry, reason DropReason) bool {
	if len(q.drops) >= maxDrops {
		return false
	}
	q.drop(l, e, reason)
	return true
}

// drop takes a ready or waiting entry out for one of the queue's own reasons.
func (q *Queue) drop(l *lane, e *Entry, reason DropReason) {
	q.take(l, e)
	q.CountDrop(reason, 1)
	if q.markBack(e); !e.Stored() && !KeepsDropped(q.settings, e) {
		q.Remove(e)
		return
	}
	q.drops = append(q.drops, Drop{e, e.msg, reason})
}

// first gives the lane's first ready message. It gives nil if there is none, or if
// that has to be read first, which it then asks for.
func (q *Queue) first(l *lane) *Entry {
	if l.ready == 0 {
		return nil
	}
	w := q.headWindow(l)
	e, at := w.head()
	if e == nil && at != nowhere {
		q.reads.request(w, false)
	}
	return e
}
