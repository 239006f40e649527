package bridge

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"
)

// QoS is a level of service. A higher one promises more, and 0 is none.
type QoS uint8

// The levels.
const (
	AtMostOnce QoS = iota + 1
	DuplicateOkay
	ExactlyOnce
)

var qosNames = [...]string{AtMostOnce: "at-most-once", DuplicateOkay: "duplicate-okay", ExactlyOnce: "exactly-once"}

func (q QoS) String() string { return qosNames[q] }

// Kind is the form of a destination.
type Kind uint8

// The forms.
const (
	Queue         Kind = iota // created if it is missing
	ExistingQueue             // never created
	Topic                     // as a target, it may have no subscriber
	Exchange                  // as a target, it must route each message
)

// Destination is a place in a broker, as an exchange and a routing or binding
// key. The key of a queue is its name.
type Destination struct {
	Text          string // as the user wrote it
	Kind          Kind
	Exchange, Key string
}

// IsQueue says whether a source reads d itself, and not through a subscription.
func (d Destination) IsQueue() bool { return d.Kind == Queue || d.Kind == ExistingQueue }

// End is a source or a target.
type End struct {
	Address     Address
	Destination Destination
}

// MaxBatchSize keeps a bridge's window within what AMQP's prefetch can count.
const MaxBatchSize = 10_000

// Spec is a bridge's settings, checked and with their defaults filled in.
type Spec struct {
	Name             string
	Source, Target   End
	QoS              QoS
	MayDegrade       bool
	UniqueIDs        bool
	TextAndBytesOnly bool
	KeepKey          bool
	NewMessageIDs    bool
	Migration, Poll  bool
	Selector         string
	Durable, Async   bool

	BatchSize                       int
	BatchInterval                   time.Duration // 0 is none
	TransactionTimeout, IdleMaximum time.Duration
	Reconnect                       Backoff

	Started bool
	Order   int
	Notes   string
}

// Backoff is a delay that grows by a step.
type Backoff struct{ Minimum, Increase, Maximum time.Duration }

// after gives the delay that follows last, or the first if that is 0.
func (b Backoff) after(last time.Duration) time.Duration {
	if last == 0 {
		return b.Minimum
	}
	return last + min(b.Increase, b.Maximum-last)
}

// window is how many messages the source may leave unacked. Four batches fill
// the pipeline; small ones need more, to share the brokers' syncs.
func (s *Spec) window() int {
	if !s.Async {
		return s.BatchSize
	}
	return max(4*s.BatchSize, 256)
}

// Digest gives a short name for a list of texts. Stored ids and subscriptions
// are found by it, so it must never change.
func Digest(parts ...string) string { return longDigest(parts...)[:16] }

func longDigest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
