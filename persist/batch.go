package persist

import (
	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// Message is what a Put stores. Its body must stay unchanged until the batch
// completes. It is comparable, as a pointer is.
type Message interface {
	// AppendHead appends everything but the body.
	AppendHead(b []byte) []byte
	Payload() []byte
}

// Ref finds a stored message again. It stays valid until the message is
// removed.
type Ref struct {
	Seq     uint64 // its place in the lane
	Pack    uint64 // the pack that holds its body, or 0
	Size    uint32 // of its body
	Index   uint16 // its place in its chunk
	Count   uint16 // how many messages that chunk was written with
	Lane    uint8
	Durable bool
	// stateless says that the scan which gave it found no state beside its chunk. It is not
	// encoded, since it says nothing after a restart.
	stateless bool
}

// Append encodes the Ref, for a record of the caller's.
func (r Ref) Append(b []byte) []byte {
	for _, n := range [...]uint64{r.Seq, r.Pack, uint64(r.Size), uint64(r.Index), uint64(r.Count), uint64(r.Lane)} {
		b = codec.Uint(b, n)
	}
	return codec.Bool(b, r.Durable)
}

// ParseRef reads what Append wrote.
func ParseRef(r *codec.Reader) Ref {
	return Ref{r.Uint(), r.Uint(), uint32(r.Uint()), uint16(r.Uint()), uint16(r.Uint()), uint8(r.Uint()), r.Bool(), false}
}

func (r Ref) last() uint64 { return r.Seq - uint64(r.Index) + uint64(r.Count) - 1 }

// Put adds one message to the end of a lane, or to a shelf.
type Put struct {
	Queue   *Queue
	Message Message
	At      int64 // when it entered the queue
	Expires int64 // if not 0, the message is entered in the queue's expiry index
	// Route is the same non-zero number on the adjacent Puts of a message
	// that goes to several queues, and on other messages to the same queues.
	// Their bodies are then stored once.
	Route uint64
	// Body, if set, says where the store has the message's body already. If that
	// pack still exists, the body is not written again.
	Body BodyRef
	// ID, if set, is remembered until IDUntil. While it is, a Put with the
	// same ID to the same queue stores nothing.
	ID      string
	IDUntil int64
	// Key, if set, makes duplicates of all the Puts that share it, or of none.
	Key      *IdempotencyKey
	Due      int64 // on a shelf
	Failures uint32
	Shelf    Shelf
	Lane     uint8
	Durable  bool

	// The outcome, to be read once the batch has completed. On a shelf,
	// Ref.Seq is the ShelfKey's Serial.
	Duplicate bool
	Ref       Ref
	Replaced  []Ref // in a last-value queue; it may be among them itself

	head       []byte
	packOffset uint32
	staged     *openPack // its body's, if that was written ahead
}

func (p *Put) space() space {
	return min(p.Queue.space, layout.SpaceOf(p.Durable || p.Shelf != NoShelf))
}

type removal struct {
	queue *Queue
	ref   Ref
}

type marking struct {
	removal
	mark Mark
}

type unshelving struct {
	queue *Queue
	shelf Shelf
	key   ShelfKey
	pack  uint64
}

// Batch is a set of changes that are stored together or not at all. It must
// not be touched between Submit and its completion.
type Batch struct {
	// Sync makes completion mean that this batch and all before it are on
	// disk. Without it they are only readable, and reach the disk within a
	// janitor's tick. Each operation on something durable sets it, unless its
	// comment says otherwise.
	Sync bool
	// Caller, if set, is who waits for the completion.
	Caller *Caller
	Puts   []Put

	heads       []byte // the block that the latest Put's head lies in
	removals    []removal
	markings    []marking
	unshelvings []unshelving
	advances    map[*Position]*Progress // each has an edit
	tracer      Tracer
	edits       []func(*builder) // the rare operations, in order
	task        func(*builder)   // the store's own work, such as the janitor's; it gets a commit to itself
	weight      int
}

const opWeight = 96 // about what an operation costs beside its message

// Put adds a Put that writes about size bytes, and gives its index in Puts.
func (b *Batch) Put(p *Put, size int) int {
	n := len(b.Puts)
	b.Puts = append(b.Puts, *p)
	if n > 0 && p.Message == b.Puts[n-1].Message {
		b.Puts[n].head = b.Puts[n-1].head
	} else {
		b.Puts[n].head = b.encodeHead(p.Message, size-len(p.Message.Payload()))
	}
	if n > 0 && p.sharesBodyWith(&b.Puts[n-1]) {
		size -= len(p.Message.Payload())
	}
	b.syncIf(p.Key != nil || p.Queue.space == durable && (p.Durable || p.ID != "" || p.Shelf != NoShelf))
	b.weight += size + opWeight
	return n
}

// headBlock is the size up to which a batch's blocks for small heads grow, and the
// largest that it keeps for its next use.
const headBlock = 32 << 10

// encodeHead does on the caller's goroutine what the one committer would otherwise do
// for everybody. The head has about size bytes, beside the broker's own fields.
func (b *Batch) encodeHead(m Message, size int) []byte {
	if size += opWeight; cap(b.heads)-len(b.heads) < size {
		b.heads = make([]byte, 0, max(size, min(2*cap(b.heads), headBlock)))
	}
	start := len(b.heads)
	b.heads = m.AppendHead(b.heads)
	return b.heads[start:]
}

// Remove takes a message out of its lane.
func (b *Batch) Remove(q *Queue, ref Ref) {
	b.syncIf(ref.Durable)
	b.RemoveLazily(q, ref)
}

// RemoveLazily is Remove without a sync, so a crash may bring the message back.
func (b *Batch) RemoveLazily(q *Queue, ref Ref) {
	b.removals = append(b.removals, removal{q, ref})
	b.weight += opWeight
}

// Mark replaces the mark of a message that has not been removed.
func (b *Batch) Mark(q *Queue, ref Ref, m Mark) {
	b.syncIf(ref.Durable)
	b.markings = append(b.markings, marking{removal{q, ref}, m})
	b.weight += opWeight
}

// Unshelve takes a message off a shelf, once. Pack is its Ref's.
func (b *Batch) Unshelve(q *Queue, shelf Shelf, key ShelfKey, pack uint64) {
	b.syncIf(q.space == durable)
	b.unshelvings = append(b.unshelvings, unshelving{q, shelf, key, pack})
	b.weight += opWeight
}

// Define stores the definition of a durable queue, which Open gives back.
func (b *Batch) Define(q *Queue, definition []byte) {
	b.Sync = true
	b.edit(len(definition), func(w *builder) { w.define(q, definition) })
}

// Drop deletes a queue and all that it holds. Later operations on it do
// nothing.
func (b *Batch) Drop(q *Queue) {
	b.syncIf(q.space == durable)
	b.edit(0, func(w *builder) { w.drop(q) })
}

// SetMeta stores one of the caller's own records.
func (b *Batch) SetMeta(key, value []byte) {
	b.Sync = true
	b.edit(len(key)+len(value), func(w *builder) { w.set(layout.MetaKey(key), value) })
}

// DeleteMeta deletes one of the caller's own records.
func (b *Batch) DeleteMeta(key []byte) {
	b.Sync = true
	b.edit(len(key), func(w *builder) { w.delete(layout.MetaKey(key)) })
}

// ForceSync makes the batch a synced commit even if it changes nothing. In a cluster
// its completion then shows that no other node had become the leader.
func (b *Batch) ForceSync() {
	b.Sync = true
	b.edit(0, func(w *builder) { w.unsynced = true })
}

func (b *Batch) syncIf(needed bool) { b.Sync = b.Sync || needed }

func (b *Batch) edit(size int, apply func(*builder)) {
	b.edits = append(b.edits, apply)
	b.weight += size + opWeight
}

// Weight is about the bytes that the batch writes. It is 0 for an empty one.
func (b *Batch) Weight() int { return b.weight }

// Reset empties a completed batch and keeps its memory.
func (b *Batch) Reset() {
	clear(b.Puts)
	clear(b.removals)
	clear(b.markings)
	clear(b.unshelvings)
	if cap(b.heads) > headBlock {
		b.heads = nil
	}
	*b = Batch{Puts: b.Puts[:0], heads: b.heads[:0], removals: b.removals[:0], markings: b.markings[:0], unshelvings: b.unshelvings[:0]}
}
