package stream

import (
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

// cutInterval is the least time between two cuts, in ms. A limit on bytes also spares a
// message for that long, so that a reader which follows the tail gets all of a burst.
const cutInterval = 1000

// maxSkew is how far, in ms, a message's time may be ahead of the clock. One from further
// ahead is not spared, or it would hold off the limit on bytes until the clock had caught up.
const maxSkew = 60_000

// retention is what a stream knows of its oldest message.
type retention struct {
	firstAt    int64 // when it entered the stream
	cutAt      int64 // the last cut
	unfinished bool  // a cut is to go on, and to find firstAt
}

func (s *Stream) excess() int64 {
	if limit := s.settings.MaxLengthBytes; limit != settings.None && s.held.Count > 1 {
		return max(0, s.held.Bytes-limit)
	}
	return 0
}

// cutAt is when the next cut is due.
func (s *Stream) cutAt() int64 {
	r, at := &s.retention, int64(never)
	switch {
	case r.unfinished:
		return s.now
	case s.held.Count == 0:
		return never
	case s.excess() > 0 && r.firstAt > s.now+maxSkew:
		at = s.now
	case s.excess() > 0:
		at = r.firstAt + cutInterval + 1
	}
	if age := s.settings.MaxAge; age > 0 {
		at = min(at, r.firstAt+age+1)
	}
	if r.cutAt > s.now { // the clock has been set back
		return at
	}
	return max(at, r.cutAt+cutInterval)
}

// Cut gives the messages that retention is to remove now, if any. Trimmed must follow.
func (s *Stream) Cut() (cut persist.Cut, due bool) {
	cut = persist.Cut{From: s.first, To: s.end, Excess: s.excess(), SparedFrom: s.now - cutInterval, SparedTo: s.now + maxSkew}
	if age := s.settings.MaxAge; age > 0 {
		cut.ExpiredBefore = s.now - age
	}
	return cut, s.cutAt() <= s.now
}

// Trimmed says what the store has removed of a cut.
func (s *Stream) Trimmed(cut persist.Cut, t persist.Trimmed) {
	s.first = t.First
	s.held.Count -= t.Expired + t.Overflowed
	s.held.Bytes -= t.Bytes
	r := &s.retention
	switch r.cutAt, r.unfinished = s.now, t.More; {
	case t.More:
	case t.First == cut.To: // any message that it has now came during the cut
		r.firstAt = s.now
	default:
		r.firstAt = t.FirstAt
	}
}
