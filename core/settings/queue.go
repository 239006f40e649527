// Package settings is the one vocabulary of queue settings, whether they come
// as AMQP arguments, STOMP headers, a configured queue or a policy. It owns
// their types, defaults and precedence, and holds no state. It is not offered
// as Go API.
//
// Every table uses the names that start with "x-", and every error is a
// *fault.Error of kind Precondition.
package settings

import (
	"math"
	"slices"
	"strings"
)

// None marks a setting that is off, where zero would be a value.
const None = -1

// DefaultErrorQueue is the queue that x-error-queue=true names.
const DefaultErrorQueue = "JMSAtLeastOnce_ErrorQueue"

// MaxDuration is the longest duration in milliseconds: ten years, as in RabbitMQ.
const MaxDuration = 315_360_000_000

// Overflow is what a full queue does with a new message.
type Overflow uint8

// The values of x-overflow.
const (
	DropHead         Overflow = iota // drop the oldest message to make room
	RejectPublish                    // discard the new message
	RejectPublishDLX                 // dead-letter the new message
)

var overflowNames = []string{"drop-head", "reject-publish", "reject-publish-dlx"}

func (o Overflow) String() string { return overflowNames[o] }

// Queue is the settings in effect on one queue. Durations are milliseconds.
type Queue struct {
	MessageTTL, Expires       int64 // or None
	MaxLength, MaxLengthBytes int64 // or None
	// A Stream's retention is MaxAge and MaxLengthBytes.
	Stream          bool
	MaxAge          int64 // 0 is none
	Overflow        Overflow
	RejectOnDiscard bool

	HasDeadLetter      bool
	DeadLetterExchange string
	HasDeadLetterKey   bool // only with HasDeadLetter
	DeadLetterKey      string
	// KeepsDeadLetters is RabbitMQ's at-least-once: one that no queue takes is not discarded.
	KeepsDeadLetters bool

	MaxPriority                                     uint8
	JMSPriorities, SingleActive, Quorum, Transacted bool
	GroupRebalance                                  bool
	LastValueKey                                    string // a header's name; "" is none

	MaxDeliveries        uint32 // the first included; 0 is no limit
	RedeliveryDelay      int64
	RedeliveryMultiplier float64
	RedeliveryMaxDelay   int64   // 0 is no limit
	RedeliveryJitter     float64 // a fraction of the delay, either way
	StopOn               []string
	ErrorQueue           string // "" is none
	ConsumerTimeout      int64  // 0 is none

	TraceWindow int64 // 0 keeps no events

	DedupWindow                             int64 // 0 remembers nothing
	DefaultTTL                              int64 // or None
	DefaultPriority                         int16 // or None
	HasDefaultPersistent, DefaultPersistent bool
}

// Backoff gives the milliseconds to wait after that many failed deliveries,
// counting from 1. The caller draws random from [0, 1).
func (q *Queue) Backoff(failures uint32, random float64) int64 {
	if q.RedeliveryDelay <= 0 {
		return 0
	}
	ceiling := float64(MaxDuration)
	if q.RedeliveryMaxDelay > 0 {
		ceiling = float64(q.RedeliveryMaxDelay)
	}
	growth := math.Pow(max(q.RedeliveryMultiplier, 1), float64(max(failures, 1)-1))
	delay := min(float64(q.RedeliveryDelay)*growth, ceiling)
	delay *= 1 + q.RedeliveryJitter*(2*random-1)
	return int64(math.Round(min(delay, ceiling)))
}

// StopsOn reports whether an error of that name ends redelivery at once. A Java
// exception, such as "com.shop.NoTaxRate: ZZ", also goes by the name of its class.
func (q *Queue) StopsOn(errorName string) bool {
	class, _, _ := strings.Cut(errorName, ": ")
	return slices.Contains(q.StopOn, errorName) || strings.Contains(class, ".") && slices.Contains(q.StopOn, class)
}
