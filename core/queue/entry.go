package queue

import (
	"cmp"
	"math"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/trace"
	"github.com/cairnmq/cairn/persist"
)

// Position orders the messages of a lane. The store numbers the messages that it
// holds. A memory-only message, a transient one that has skipped the store, has
// the number of the next stored one and stands before it, by its Rank of arrival.
type Position struct {
	Seq, Rank uint64
}

const storedRank = math.MaxUint64

// nowhere is after every message.
var nowhere = Position{math.MaxUint64, storedRank}

func storedAt(seq uint64) Position { return Position{seq, storedRank} }

func (p Position) compare(o Position) int {
	if p.Seq != o.Seq {
		return cmp.Compare(p.Seq, o.Seq)
	}
	return cmp.Compare(p.Rank, o.Rank)
}

// Before says whether p comes first.
func (p Position) Before(o Position) bool { return p.Seq < o.Seq || p.Seq == o.Seq && p.Rank < o.Rank }

// State is where a message stands in its queue.
type State uint8

// The states.
const (
	Ready   State = iota
	Taken         // by a consumer, or on its way back or out
	Waiting       // for its redelivery delay
	// removing has left the queue, and a read of the store could still show it.
	removing
	// forgotten is an entry that no longer stands for its message, which has been
	// removed or is only in the store again.
	forgotten
)

// Facts is what a queue knows of a message without having it in memory. Times are
// epoch milliseconds.
type Facts struct {
	Ref      persist.Ref
	At       int64  // when it entered the queue
	Expires  int64  // its own deadline, or 0
	Group    uint64 // see message.Message.Group
	Failures uint32 // its failed deliveries
	HeadSize uint32 // about the bytes of its properties
	Preserve bool   // see message.Message.Preserved
}

// Entry is a message's place in one queue. Other packages only read its Facts,
// and only while they have taken it.
type Entry struct {
	Facts
	// IDs belongs to whoever has taken the entry, in a queue that is traced.
	IDs      *trace.IDs
	rank     uint64
	msg      *message.Message // nil while that is only in the store
	windows  int32            // how many hold it
	state    State
	seen     bool // a consumer may have seen it
	fresh    bool // its lifetime is zero, and this is its one chance
	replaced bool // a newer message has its last-value key, so it is not to be ready again
	// Whether its group counts it as out, and as holding the group back.
	out, holding bool
	written      bool // its removal from the store has completed
}

// Stored says whether the store has the message.
func (e *Entry) Stored() bool { return e.rank == storedRank }

// Size is about the bytes of the message.
func (e *Entry) Size() int64 { return int64(e.Ref.Size) + int64(e.HeadSize) }

// Message gives the message if it is in memory, as a memory-only one always is.
func (e *Entry) Message() *message.Message { return e.msg }

func (e *Entry) position() Position { return Position{e.Ref.Seq, e.rank} }

// Amount is a number of messages, and the bytes of their bodies.
type Amount struct{ Count, Bytes int64 }

// Add changes a by n messages of one size.
func (a *Amount) Add(n int64, size uint32) {
	a.Count += n
	a.Bytes += n * int64(size)
}

// Plus gives the sum.
func (a Amount) Plus(b Amount) Amount { return Amount{a.Count + b.Count, a.Bytes + b.Bytes} }
