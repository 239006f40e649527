package stream

import (
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist/offsets"
)

// screenSteps bounds one screening to about a millisecond.
const screenSteps = 4 << 10

// tail is the readers at a stream's end. One that has had everything sleeps. New
// messages are screened, so that one costs nothing for the selectors that it does not match.
type tail struct {
	followers int       // the readers for whose sake new messages enter the cache
	plain     []*Reader // the sleepers without a selector

	selective       selector.Set[*Reader] // the active readers that have one
	selectiveAsleep int
	// screened is an offset below which no sleeper has a match that it has not had.
	screened uint64
	matches  []*Reader
}

// follower is a reader's part of that.
type follower struct {
	follows bool // it has reached the end, and has needed no Read since
	asleep  bool
	index   int    // in tail.plain
	sleptAt uint64 // the first offset that it has not looked at
}

func (s *Stream) setFollows(r *Reader, follows bool) {
	if follows && !r.follows {
		s.tail.followers++
	} else if r.follows && !follows {
		s.tail.followers--
	}
	r.follows = follows
}

func (s *Stream) sleep(r *Reader, at uint64) {
	t := &s.tail
	s.setFollows(r, true)
	if r.asleep, r.sleptAt = true, at; r.spec.Selector != nil {
		t.selectiveAsleep++
	} else {
		r.index, t.plain = len(t.plain), append(t.plain, r)
	}
}

// rouse ends a reader's sleep, if it sleeps.
func (s *Stream) rouse(r *Reader) {
	if !r.asleep {
		return
	}
	t := &s.tail
	s.passScreened(r)
	if r.asleep = false; r.spec.Selector != nil {
		t.selectiveAsleep--
		return
	}
	last := len(t.plain) - 1
	t.plain[r.index], t.plain[last].index = t.plain[last], r.index
	t.plain[last], t.plain = nil, t.plain[:last]
}

// passScreened brings a sleeper's position up to date.
func (s *Stream) passScreened(r *Reader) {
	if r.asleep && r.spec.Selector != nil && r.sleptAt < s.tail.screened {
		s.pass(r.position, offsets.Span{From: r.sleptAt, To: s.tail.screened})
		r.sleptAt = s.tail.screened
	}
}

func (s *Stream) wake(r *Reader) {
	if r.asleep {
		s.rouse(r)
		r.spec.Wake()
	}
}

func (s *Stream) wakeFollowers() {
	t := &s.tail
	if t.screened == s.end {
		return
	}
	for len(t.plain) > 0 {
		s.wake(t.plain[0])
	}
	if t.selectiveAsleep > 0 && len(s.positions) > 0 {
		s.saveSoon()
	}
	for steps := screenSteps; t.selectiveAsleep > 0 && t.screened < s.end; {
		if steps <= 0 {
			return
		}
		steps -= s.screen()
	}
	t.screened = s.end
}

// screen wakes the sleepers that the next message matches, and says what that has cost.
func (s *Stream) screen() (effort int) {
	t := &s.tail
	page := s.cache.use(t.screened)
	if page == nil { // it has left the cache, so each looks for itself
		for r := range s.readers {
			s.wake(r)
		}
		return len(s.readers)
	}
	items := page.from(t.screened)
	if len(items) == 0 {
		t.screened = page.To
		return 1
	}
	t.screened = items[0].offset
	s.subject.Load(items[0].get(), 0, false)
	t.matches, effort = t.selective.AppendMatches(t.matches[:0], &s.subject)
	s.subject.Clear()
	for _, r := range t.matches {
		s.wake(r)
	}
	clear(t.matches)
	t.screened++
	return 1 + effort
}
