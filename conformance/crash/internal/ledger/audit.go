package ledger

import (
	"fmt"
	"slices"
)

// Kind is a way to break a promise.
type Kind string

// The kinds of violation.
const (
	Lost          Kind = "lost"
	Unexpected    Kind = "unexpected"
	Doubled       Kind = "doubled"
	Reordered     Kind = "reordered"
	HalfApplied   Kind = "half-applied"
	Early         Kind = "early"
	Unflagged     Kind = "not flagged as redelivered"
	Miscounted    Kind = "miscounted"
	Changed       Kind = "changed"
	Misidentified Kind = "misidentified"
	Unprocessed   Kind = "given up unprocessed"
	PushedOut     Kind = "pushed out"
)

// Violation is one broken promise.
type Violation struct {
	Kind   Kind
	Copy   Copy
	Detail string
}

func (v Violation) String() string { return fmt.Sprintf("%s: %s %s", v.Kind, v.Copy, v.Detail) }

// Report records a violation that a client has found by itself.
func (l *Ledger) Report(kind Kind, c Copy, detail string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.report(kind, c, detail)
}

func (l *Ledger) report(kind Kind, c Copy, detail string) {
	l.violations = append(l.violations, Violation{kind, c, detail})
}

// Audit takes all that the queues hold, each queue's in order, while no client
// is at work. Each must have been recorded by Delivered. It gives every
// violation in the history so far.
func (l *Ledger) Audit(held []Copy) []Violation {
	l.mu.Lock()
	defer l.mu.Unlock()
	present := map[*record]int{}
	for _, c := range held {
		for _, r := range l.byCopy[c] {
			present[r]++
		}
	}
	found, now := slices.Clone(l.violations), l.now()
	for _, r := range l.records {
		kind, detail := r.check(present[r])
		if kind == "" && present[r] == 0 && !r.hasExpired(now) && (!r.Transient || r.sentIn == l.life) {
			kind, detail = r.checkMissing()
		}
		if kind != "" && r.forwardsTo != "" {
			detail += " (counting " + r.forwardsTo + " too)"
		}
		if kind != "" {
			found = append(found, Violation{kind, r.copy(), detail})
		}
	}
	return append(found, l.checkOrder(held)...)
}

// applied says that all of the operation must have happened. A transaction's
// sends are invisible until it is durable, so one delivery of them proves it.
func (op *Op) applied() bool {
	return op.outcome == confirmed || op.outcome == requested && op.atomic && op.evident
}

// mayHaveRemoved says that the operation's acks or deletion may have happened.
func (op *Op) mayHaveRemoved() bool {
	return op.applied() || op.outcome == requested && (!op.leavesTrace || op.evident) && !op.refuted
}

func (op *Op) isConfirmed() bool { return op.outcome == confirmed }

// check looks for too much of a message.
func (r *record) check(present int) (Kind, string) {
	acks := slices.DeleteFunc(slices.Clone(r.ackedBy), func(op *Op) bool { return !op.applied() })
	switch {
	case present > 1:
		return Doubled, fmt.Sprintf("is there %d times", present)
	case len(acks) > 1:
		return Doubled, fmt.Sprintf("was consumed by both %s and %s", acks[0].source, acks[1].source)
	case present == 0:
		return "", ""
	case slices.ContainsFunc(r.droppedBy, (*Op).isConfirmed):
		return Unexpected, "is back after its queue was deleted"
	case len(acks) == 0:
		return "", ""
	case acks[0].isConfirmed():
		return Doubled, "is back after its ack was confirmed to " + acks[0].source
	}
	return HalfApplied, "is still there, though the sends of " + acks[0].source + " that went with its ack happened"
}

// checkMissing looks for an excuse for a message that is not there.
func (r *record) checkMissing() (Kind, string) {
	seen := r.home.life != 0 || r.away.life != 0
	switch {
	case !seen && !slices.ContainsFunc(r.sentBy, (*Op).applied),
		slices.ContainsFunc(r.ackedBy, (*Op).mayHaveRemoved), slices.ContainsFunc(r.droppedBy, (*Op).mayHaveRemoved):
		return "", ""
	case slices.ContainsFunc(r.ackedBy, (*Op).asked):
		return HalfApplied, "is gone, and the sends that went with its ack did not happen"
	case len(r.droppedBy) > 0:
		return HalfApplied, "is gone, and the deletion of its queue did not happen"
	case slices.ContainsFunc(r.sentBy, (*Op).isConfirmed):
		return Lost, "was confirmed"
	case seen:
		return Lost, "was delivered and never acked"
	}
	return HalfApplied, "is missing, though other sends of its transaction happened"
}

func (l *Ledger) checkOrder(held []Copy) (found []Violation) {
	type stream struct {
		source, queue string
		priority      int
	}
	latest := map[stream]*record{}
	for _, c := range held {
		if l.byCopy[c] == nil {
			continue
		}
		r := l.byCopy[c][0]
		if r.Unordered || c.Queue != r.queue {
			continue
		}
		s := stream{r.sentBy[0].source, c.Queue, r.Priority}
		if before := latest[s]; before != nil && before.number > r.number {
			found = append(found, Violation{Reordered, c, "is behind " + before.ID + ", which was sent later"})
		}
		latest[s] = r
	}
	return found
}

// Totals says how much a history has put to the test, in copies.
type Totals struct {
	Confirmed  int // its send was confirmed
	Unanswered int // its send was cut off
	Moved      int // it was consumed by a transaction that also sent
	Repeated   int // it was sent again under its duplicate id
	Forwarded  int // it was seen to have expired or failed into another queue
	Deleted    int // it went with its queue
	Relayed    int // it was acked behind a send that had no confirm
	FannedOut  int // it was seen in one of several queues that it was forwarded to
}

// AddTo adds the history so far to t.
func (l *Ledger) AddTo(t *Totals) {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := func(n *int, is bool) {
		if is {
			*n++
		}
	}
	for _, r := range l.records {
		count(&t.Confirmed, r.sentBy[0].isConfirmed())
		count(&t.Unanswered, r.sentBy[0].outcome == requested)
		count(&t.Moved, slices.ContainsFunc(r.ackedBy, func(op *Op) bool { return op.applied() && op.leavesTrace }))
		count(&t.Repeated, len(r.sentBy) > 1)
		count(&t.Forwarded, r.away.life != 0)
		count(&t.Relayed, slices.ContainsFunc(r.ackedBy, func(op *Op) bool { return op.ordered }))
		count(&t.FannedOut, r.away.life != 0 && len(l.forwards[r.queue].Queues) > 1)
		count(&t.Deleted, slices.ContainsFunc(r.droppedBy, (*Op).isConfirmed))
	}
}
