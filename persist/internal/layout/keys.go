// Package layout says how the store's keys and records are encoded. The store writes
// them, and repair reads them back to check them. These bytes are on users' disks:
// whatever an older Cairn would misread belongs to a new Format.
package layout

import "encoding/binary"

// Keys. Numbers are big-endian, so that keys sort by them.
//
//	!format                              the Format of this layout and of the records
//	!header                              commit number, counters, clean-stop flag
//	!position                            in a Copy, the last entry of the log that it has applied
//	!unfinished                          a restore or a salvage is writing the store
//	D queue                              the caller's definition of a queue
//	G queue                              a dropped queue whose keys are still to be swept
//	L queue                              the header of a queue's last values; since Format2
//	L queue lane last index              a message that a newer one has replaced, until it is removed
//	M key                                the caller's other records
//	N queue                              a queue's floors and counts
//	O commit                             the journal: newer floors and counts of several queues
//	T period e epoch group serial        events of a group of messages, kept until that period ends; since Format2
//	T period i hash epoch serial         a message whose sender's id or correlation id has that hash; since Format2
//	U serial                             a staged pack whose commit has not come; since Format2
//	S queue c lane last 0                a chunk's acks, delivery counts and deadlines
//	S queue c lane last 1                that chunk, by its last sequence
//	S queue i id                         a remembered id: until when
//	t queue k index lane hash last       the messages with that hash, up to that sequence
//	S queue l key                        the message that holds a last-value key; since Format2
//	d queue o last                       the summary of a stream's chunk; since Format2
//	d queue r name                       the progress of a stream's named reader; since Format2
//	S queue s shelf due serial           a shelved message
//	S queue v lane last index            the key that this message holds
//	S queue x due lane last              a chunk holds a message that expires by due
//	S 0xFF… p serial 0                   how many messages refer to a pack
//	S 0xFF… p serial 1                   that pack of shared or large bodies
//	S 0xFF… p serial 1 n                 its further pieces, if it was staged; since Format2
//	S 0xFF… t until queue id             remembered ids, by when they are forgotten
//
// S is the space: 'd' survives a restart, and 't' is deleted at start.
var (
	FormatKey     = []byte("!format")
	HeaderKey     = []byte("!header")
	PositionKey   = []byte("!position")
	UnfinishedKey = []byte("!unfinished")
)

// DurableEnd is the first key that a restart does not keep.
var DurableEnd = []byte{Transient.Prefix()}

// The first bytes of the keys that lie in no space.
const (
	PrefixStore      = '!'
	PrefixDefinition = 'D'
	PrefixSweep      = 'G'
	PrefixLastValue  = 'L'
	PrefixMeta       = 'M'
	PrefixCounts     = 'N'
	PrefixJournal    = 'O'
	PrefixTrace      = 'T'
	PrefixStaged     = 'U'
)

// The kinds of record in a space. Chunks must stay the first of a queue's.
const (
	KindChunk   = 'c'
	KindID      = 'i'
	KindIndex   = 'k'
	KindHolder  = 'l'
	KindSummary = 'o'
	KindReader  = 'r'
	KindPack    = 'p'
	KindShelf   = 's'
	KindIDTime  = 't'
	KindHeld    = 'v'
	KindExpiry  = 'x'
)

// The two records of a chunk or a pack.
const (
	PartState = 0 // first, so that one forward pass reads a state and then its chunk
	PartData  = 1
)

// SharedOwner stands in for a queue's id in the records that belong to no one queue.
const SharedOwner = ^uint64(0)

// The lengths of keys and of their beginnings.
const (
	OwnerLen    = 1 + 8        // a prefix or space, and a queue
	KindLen     = OwnerLen + 1 // and a kind
	ChunkKeyLen = KindLen + 1 + 8 + 1
	ShelfKeyLen = KindLen + 1 + 8 + 8
	PackKeyLen  = KindLen + 8 + 1
)

// Space separates what survives a restart from what does not.
type Space uint8

// The spaces, and their number.
const (
	Transient Space = iota
	Durable
	Spaces
)

// SpaceOf gives Durable or Transient.
func SpaceOf(isDurable bool) Space {
	if isDurable {
		return Durable
	}
	return Transient
}

// Prefix is the first byte of the space's keys.
func (sp Space) Prefix() byte { return "td"[sp] }

func be64(b []byte, n uint64) []byte { return binary.BigEndian.AppendUint64(b, n) }

// Number reads the id, serial or time at the start of a part of a key.
func Number(b []byte) uint64 { return binary.BigEndian.Uint64(b) }

// Owner gives the queue of a key that has one.
func Owner(key []byte) uint64 { return Number(key[1:]) }

// Kind gives that of a key in a space.
func Kind(key []byte) byte { return key[OwnerLen] }

// QueueKey appends a prefix and a queue's id to b. The functions below append too.
func QueueKey(b []byte, prefix byte, id uint64) []byte { return be64(append(b, prefix), id) }

// MetaKey is that of one of the caller's own records.
func MetaKey(key []byte) []byte { return append([]byte{PrefixMeta}, key...) }

// JournalKey is that of the counts which one commit has changed.
func JournalKey(b []byte, commit uint64) []byte { return be64(append(b, PrefixJournal), commit) }

// KindKey begins all of an owner's keys of one kind.
func KindKey(b []byte, sp Space, owner uint64, kind byte) []byte {
	return append(QueueKey(b, sp.Prefix(), owner), kind)
}

// ChunkKey is that of a chunk or its state. Last is its last message's sequence.
func ChunkKey(b []byte, sp Space, id uint64, lane uint8, last uint64, part byte) []byte {
	return append(be64(append(KindKey(b, sp, id, KindChunk), lane), last), part)
}

// ParseChunkKey undoes ChunkKey.
func ParseChunkKey(key []byte) (lane uint8, last uint64, part byte) {
	return key[KindLen], Number(key[KindLen+1:]), key[KindLen+9]
}

// ExpiryKey is an entry of the expiry index: the chunk of Lane that ends at
// sequence Last holds a message whose deadline is at most Due.
type ExpiryKey struct {
	Due  int64
	Lane uint8
	Last uint64
}

// AppendExpiryKey gives the key of an entry in a queue's expiry index.
func AppendExpiryKey(b []byte, sp Space, id uint64, at ExpiryKey) []byte {
	return be64(append(be64(KindKey(b, sp, id, KindExpiry), uint64(at.Due)), at.Lane), at.Last)
}

// ParseExpiryKey undoes AppendExpiryKey.
func ParseExpiryKey(key []byte) ExpiryKey {
	return ExpiryKey{Due: int64(Number(key[KindLen:])), Lane: key[KindLen+8], Last: Number(key[KindLen+9:])}
}

// Shelf is a place beside a queue's lanes, ordered by time, for messages that
// are not to be delivered yet.
type Shelf uint8

// The shelves, and one more than the last.
const (
	NoShelf Shelf = iota
	Delayed
	Stuck
	Shelves
)

// ShelfKey is a message's place on a shelf.
type ShelfKey struct {
	Due    int64
	Serial uint64
}

// Before orders keys as the shelf does.
func (k ShelfKey) Before(other ShelfKey) bool {
	return k.Due < other.Due || k.Due == other.Due && k.Serial < other.Serial
}

// AppendShelfKey gives the key of a shelved message.
func AppendShelfKey(b []byte, sp Space, id uint64, shelf Shelf, at ShelfKey) []byte {
	return be64(be64(append(KindKey(b, sp, id, KindShelf), byte(shelf)), uint64(at.Due)), at.Serial)
}

// ParseShelfKey undoes AppendShelfKey.
func ParseShelfKey(key []byte) (Shelf, ShelfKey) {
	return Shelf(key[KindLen]), ShelfKey{Due: int64(Number(key[KindLen+1:])), Serial: Number(key[KindLen+9:])}
}

// PackID names a pack.
type PackID struct {
	Space  Space
	Serial uint64
}

// SerialBits are those of a pack's serial that come from the store's counter. A staged
// pack may be stored in several pieces, and the bits above count the pieces after the
// first, so whoever has the id knows all its keys.
const SerialBits = 48

// Pieces says how many records hold the pack's bodies.
func (id PackID) Pieces() int { return 1 + int(id.Serial>>SerialBits) }

// PackKey is that of a pack's count of references, or of its first piece.
func PackKey(b []byte, id PackID, part byte) []byte {
	return append(be64(KindKey(b, id.Space, SharedOwner, KindPack), id.Serial), part)
}

// ParsePackKey undoes PackKey and PieceKey.
func ParsePackKey(key []byte) (serial uint64, part byte) {
	return Number(key[KindLen:]), key[KindLen+8]
}

// PieceKey is that of a pack's piece, counted from 0.
func PieceKey(b []byte, id PackID, n int) []byte {
	if b = PackKey(b, id, PartData); n > 0 {
		b = be64(b, uint64(n))
	}
	return b
}

// StagedKey marks a pack that was written ahead of its commit.
func StagedKey(b []byte, id PackID) []byte { return be64(append(b, PrefixStaged), id.Serial) }

// IDKey is that of a remembered id.
func IDKey(b []byte, sp Space, owner uint64, id string) []byte {
	return append(KindKey(b, sp, owner, KindID), id...)
}

// IDTimeKey is a remembered id's entry in the index by time.
func IDTimeKey(b []byte, sp Space, until int64, owner uint64, id string) []byte {
	return append(be64(be64(KindKey(b, sp, SharedOwner, KindIDTime), uint64(until)), owner), id...)
}

// ParseIDTimeKey undoes IDTimeKey.
func ParseIDTimeKey(key []byte) (until int64, owner uint64, id string) {
	return int64(Number(key[KindLen:])), Number(key[KindLen+8:]), string(key[KindLen+16:])
}

// IndexPrefix starts the keys of one of a queue's indexes.
func IndexPrefix(b []byte, queue uint64, index uint32) []byte {
	return binary.BigEndian.AppendUint32(KindKey(b, Transient, queue, KindIndex), index)
}

// PostingKey is that of the sequences up to last that have a hash.
func PostingKey(b []byte, queue uint64, index uint32, lane uint8, hash, last uint64) []byte {
	return be64(be64(append(IndexPrefix(b, queue, index), lane), hash), last)
}
