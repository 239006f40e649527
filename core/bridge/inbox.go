package bridge

import (
	"slices"
	"sync"
	"sync/atomic"
)

// maxBatchBytes ends a batch early, so that large messages stay well within a
// target's limit on a transaction.
const maxBatchBytes = 8 << 20

// Inbox holds what a source has delivered and no batch has taken. The source's
// window bounds it.
type Inbox struct {
	mu       sync.Mutex
	messages []Message
	bytes    int
	filled   signal
	drained  signal
	unacked  atomic.Int64 // also those that batches have taken
}

// signal wakes one goroutine, and is remembered if that is not waiting.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func newInbox() *Inbox { return &Inbox{filled: newSignal(), drained: newSignal()} }

func (m *Message) size() int { return len(m.Props) + len(m.Body) }

// Put adds a delivery. It never waits.
func (in *Inbox) Put(m Message) {
	in.unacked.Add(1)
	in.mu.Lock()
	in.messages = append(in.messages, m)
	in.bytes += m.size()
	in.mu.Unlock()
	in.filled.raise()
}

// putBack returns messages to the front.
func (in *Inbox) putBack(messages []Message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.messages = slices.Concat(messages, in.messages)
	for i := range messages {
		in.bytes += messages[i].size()
	}
}

// waiting counts the messages, and says whether their bytes fill a batch.
func (in *Inbox) waiting() (count int, full bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.messages), in.bytes >= maxBatchBytes
}

// take removes a batch of at most limit messages.
func (in *Inbox) take(limit int) []Message {
	in.mu.Lock()
	defer in.mu.Unlock()
	n, bytes := 0, 0
	for ; n < min(limit, len(in.messages)) && bytes < maxBatchBytes; n++ {
		bytes += in.messages[n].size()
	}
	taken := slices.Clone(in.messages[:n])
	clear(in.messages[:n])
	in.messages, in.bytes = in.messages[n:], in.bytes-bytes
	in.drained.raise()
	return taken
}

// alreadyAcked gives the messages that the source no longer has. At at-most-once
// a message is acked first, and waits here if the target then refuses it.
func (in *Inbox) alreadyAcked() []Message {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.messages), func(m Message) bool { return !m.acked })
}
