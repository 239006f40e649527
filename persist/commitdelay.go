package persist

import "time"

const (
	// promptWithin is how soon after an answer a caller must be back to count as
	// prompt, and so the longest that anybody waits for it.
	promptWithin = 2 * time.Millisecond
	maxBackoff   = 1024 // commits
)

// Caller is somebody who waits for batches to complete. The zero value is ready,
// and the store's lock guards it.
type Caller struct {
	open     int // its incomplete batches
	answered time.Time
	round    uint64 // the delay that expects it
}

// commitDelay holds a commit back for a moment, so that more callers share its sync.
//
// Take ten clients that each send a message, wait for its confirm, and send the next at
// once. Left alone they fall into two groups, each of which arrives during the other's
// sync and so waits for two. Here the next commit waits for the prompt callers that the
// last one answered, for about twice as long as that one took.
//
// It does not wait if it holds the batch of a caller that is not prompt, who would gain
// nothing. After a wait in vain it backs off: ever more commits go without a delay.
type commitDelay struct {
	round    uint64 // counts the delays
	missing  int    // the callers still to wait for
	deadline time.Time
	urgent   bool // a caller that is not prompt waits for the next commit

	skip, backoff int // commits still to go without a delay, and how many after the next vain wait
}

// arrive notes a caller's batch, and says whether that is prompt.
func (d *commitDelay) arrive(c *Caller, now time.Time) (prompt bool) {
	prompt = c.open == 0 && now.Sub(c.answered) < promptWithin
	c.open++
	switch {
	case !prompt:
		d.missing, d.urgent = 0, true
	case d.missing == 0:
	case now.After(d.deadline):
		d.missing = 0
	case c.round == d.round:
		if d.missing--; d.missing == 0 {
			d.backoff -= (d.backoff + 7) / 8
		}
	}
	return prompt
}

// start ends the delay, because a commit starts.
func (d *commitDelay) start() { d.missing, d.urgent = 0, false }

// answer starts the delay that follows a commit.
func (d *commitDelay) answer(submissions []submission, now time.Time, took time.Duration) {
	d.round++
	expected := 0
	for _, sub := range submissions {
		if c := sub.batch.Caller; c != nil {
			c.open--
			if c.answered = now; sub.prompt && c.open == 0 {
				c.round = d.round
				expected++
			}
		}
	}
	d.missing, d.deadline = expected, now.Add(min(2*took, promptWithin))
	if d.urgent || d.skip > 0 {
		d.missing, d.skip = 0, max(0, d.skip-1)
	}
}

// expire ends a delay that is past its deadline, with batches waiting.
func (d *commitDelay) expire(now time.Time) {
	if d.missing > 0 && !now.Before(d.deadline) {
		d.backoff = min(2*d.backoff+1, maxBackoff)
		d.missing, d.skip = 0, d.backoff
	}
}
