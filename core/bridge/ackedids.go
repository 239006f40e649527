package bridge

import (
	"slices"
	"sync"
)

// maxForgetAtOnce keeps a bridge.forget well within a Cairn's limit.
const maxForgetAtOnce = 16 << 10

// ackedIDs tracks the ids of messages that have been acked at the source, until
// the target has forgotten them. The target must keep an id while the source
// could deliver its message again. It outlives connections.
type ackedIDs struct {
	mu         sync.Mutex
	notDurable []string // acked on this connection, but perhaps not durably
	done       []string // the source will never deliver these again
	grown      signal
}

// add notes a source's answer to Ack.
func (a *ackedIDs) add(messages []Message, notDurable int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := range messages {
		a.notDurable = append(a.notDurable, messages[i].storedAs)
	}
	sure := max(len(a.notDurable)-notDurable, 0)
	for _, id := range a.notDurable[:sure] {
		if id != "" {
			a.done = append(a.done, id)
		}
	}
	if a.notDurable = slices.Delete(a.notDurable, 0, sure); len(a.done) > 0 {
		a.grown.raise()
	}
}

// sourceLost leaves with the target the ids whose messages may come again.
func (a *ackedIDs) sourceLost() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.notDurable = nil
}

// take gives ids to forget.
func (a *ackedIDs) take() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	n := min(len(a.done), maxForgetAtOnce)
	taken := a.done[:n:n]
	if a.done = a.done[n:]; len(a.done) > 0 {
		a.grown.raise()
	}
	return taken
}

// putBack returns ids that the target may not have forgotten.
func (a *ackedIDs) putBack(ids []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.done = append(a.done, ids...); len(a.done) > 0 {
		a.grown.raise()
	}
}

// unforgotten gives the ids that take has yet to give.
func (a *ackedIDs) unforgotten() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.done)
}
