package persist

import (
	"testing"
	"time"
)

const commitTakes = 300 * time.Microsecond

// crowd drives a commitDelay by a clock of its own.
type crowd struct {
	commitDelay
	now     time.Time
	waiting []submission
}

// promptCrowd has just answered n callers that have shown themselves prompt.
func promptCrowd(n int) (*crowd, []Caller) {
	c, callers := &crowd{now: time.Unix(1, 0)}, make([]Caller, n)
	for range 2 {
		for i := range callers {
			c.submit(&callers[i])
		}
		c.commit()
	}
	return c, callers
}

func (c *crowd) submit(caller *Caller) {
	c.waiting = append(c.waiting, submission{batch: &Batch{Caller: caller}, prompt: c.arrive(caller, c.now)})
}

func (c *crowd) commit() {
	c.start()
	c.now = c.now.Add(commitTakes)
	c.answer(c.waiting, c.now, commitTakes)
	c.waiting = nil
}

func (c *crowd) want(t *testing.T, missing int, when string) {
	t.Helper()
	if c.missing != missing {
		t.Fatalf("%s the commit waits for %d callers, want %d", when, c.missing, missing)
	}
}

func TestACommitWaitsForThePromptCallersOfTheLast(t *testing.T) {
	c, callers := promptCrowd(3)
	for i := range callers {
		c.want(t, len(callers)-i, "while they return")
		c.submit(&callers[i])
	}
	c.want(t, 0, "when all are back")
}

func TestNoCommitWaitsWithTheBatchOfACallerThatIsNotPrompt(t *testing.T) {
	c, _ := promptCrowd(3)
	c.submit(&Caller{})
	c.want(t, 0, "with a new caller")

	c, callers := promptCrowd(3)
	c.submit(&callers[0])
	c.submit(&callers[0])
	c.want(t, 0, "with a caller that does not wait for its answers")

	c, callers = promptCrowd(3)
	c.submit(&callers[0])
	c.start()
	c.arrive(&Caller{}, c.now)
	c.answer(c.waiting, c.now, commitTakes)
	c.want(t, 0, "with a new caller that came during the last sync")
}

func TestAWaitInVainEndsAndIsTriedLessAndLess(t *testing.T) {
	c, callers := promptCrowd(2)
	var waits int
	for range 1000 {
		c.submit(&callers[0])
		if c.missing > 0 {
			waits++
			c.expire(c.now.Add(commitTakes))
			c.want(t, 1, "before the deadline")
			c.now = c.now.Add(2 * commitTakes)
			c.expire(c.now)
			c.want(t, 0, "at the deadline")
		}
		c.submit(&callers[1])
		c.commit()
	}
	if waits < 5 || waits > 15 {
		t.Errorf("%d of 1000 commits waited in vain, want about 10", waits)
	}
}

func TestCallersThatLeaveHoldUpNoCommit(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	var stays Caller
	r.update(func() { r.delay.missing, r.delay.deadline = 5, time.Now().Add(promptWithin) })
	r.must(r.Commit(onePut(q, "nobody's", 10, true)))
	for range 3 {
		b := onePut(q, "a caller's", 10, true)
		b.Caller = &stays
		r.must(r.Commit(b))
	}
	if got := r.names(q); len(got) != 4 {
		t.Errorf("stored %v, want 4 messages", got)
	}
}
