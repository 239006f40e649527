package persist

import "encoding/binary"

// Keys. Numbers are big-endian, so that keys sort by them.
//
//	!format                              the Format of this layout and of the records
//	!header                              commit number, counters, clean-stop flag
//	!position                            in a Copy, the last entry of the log that it has applied
//	!unfinished                          a restore or a salvage is writing the store
//	D queue                              the caller's definition of a queue
//	G queue                              a dropped queue whose keys are still to be swept
//	M key                                the caller's other records
//	N queue                              a queue's floors and counts
//	O commit                             the journal: newer floors and counts of several queues
//	U serial                             a staged pack whose commit has not come; since Format2
//	S queue c lane last 0                a chunk's acks, delivery counts and deadlines
//	S queue c lane last 1                that chunk, by its last sequence
//	S queue i id                         a remembered id: until when
//	S queue s shelf due serial           a shelved message
//	S queue x due lane last              a chunk holds a message that expires by due
//	S 0xFF… p serial 0                   how many messages refer to a pack
//	S 0xFF… p serial 1                   that pack of shared or large bodies
//	S 0xFF… p serial 1 n                 its further pieces, if it was staged; since Format2
//	S 0xFF… t until queue id             remembered ids, by when they are forgotten
//
// S is the space: 'd' survives a restart, and 't' is deleted at start.
var (
	formatKey     = []byte("!format")
	headerKey     = []byte("!header")
	positionKey   = []byte("!position")
	unfinishedKey = []byte("!unfinished")
)

const (
	prefixDefinition = 'D'
	prefixSweep      = 'G'
	prefixMeta       = 'M'
	prefixCounts     = 'N'
	prefixJournal    = 'O'
	prefixStaged     = 'U'

	kindChunk  = 'c'
	kindID     = 'i'
	kindPack   = 'p'
	kindShelf  = 's'
	kindIDTime = 't'
	kindExpiry = 'x'

	partState = 0 // first, so that one forward pass reads a state and then its chunk
	partData  = 1

	sharedOwner = ^uint64(0) // in place of a queue id, for records of no one queue
	kindLen     = 1 + 8 + 1  // space, owner and kind
)

// space separates what survives a restart from what does not.
type space uint8

const (
	transient space = iota
	durable
	spaces
)

func spaceOf(isDurable bool) space {
	if isDurable {
		return durable
	}
	return transient
}

func (sp space) prefix() byte { return "td"[sp] }

func be64(b []byte, n uint64) []byte { return binary.BigEndian.AppendUint64(b, n) }

func read64(b []byte) uint64 { return binary.BigEndian.Uint64(b) }

func queueKey(b []byte, prefix byte, id uint64) []byte { return be64(append(b, prefix), id) }

func journalKey(b []byte, commit uint64) []byte { return be64(append(b, prefixJournal), commit) }

func kindKey(b []byte, sp space, owner uint64, kind byte) []byte {
	return append(queueKey(b, sp.prefix(), owner), kind)
}

func chunkKey(b []byte, sp space, id uint64, lane uint8, last uint64, part byte) []byte {
	return append(be64(append(kindKey(b, sp, id, kindChunk), lane), last), part)
}

func parseChunkKey(key []byte) (lane uint8, last uint64, part byte) {
	return key[kindLen], read64(key[kindLen+1:]), key[kindLen+9]
}

func expiryKey(b []byte, sp space, id uint64, at ExpiryKey) []byte {
	return be64(append(be64(kindKey(b, sp, id, kindExpiry), uint64(at.Due)), at.Lane), at.Last)
}

func parseExpiryKey(key []byte) ExpiryKey {
	return ExpiryKey{Due: int64(read64(key[kindLen:])), Lane: key[kindLen+8], Last: read64(key[kindLen+9:])}
}

func shelfKey(b []byte, q *Queue, shelf Shelf, at ShelfKey) []byte {
	return be64(be64(append(kindKey(b, q.space, q.id, kindShelf), byte(shelf)), uint64(at.Due)), at.Serial)
}

func parseShelfKey(key []byte) ShelfKey {
	return ShelfKey{Due: int64(read64(key[kindLen+1:])), Serial: read64(key[kindLen+9:])}
}

func packKey(b []byte, id packID, part byte) []byte {
	return append(be64(kindKey(b, id.space, sharedOwner, kindPack), id.serial), part)
}

func pieceKey(b []byte, id packID, n int) []byte {
	if b = packKey(b, id, partData); n > 0 {
		b = be64(b, uint64(n))
	}
	return b
}

func stagedKey(b []byte, id packID) []byte { return be64(append(b, prefixStaged), id.serial) }

func idKey(b []byte, sp space, owner uint64, id string) []byte {
	return append(kindKey(b, sp, owner, kindID), id...)
}

func idTimeKey(b []byte, sp space, until int64, owner uint64, id string) []byte {
	return append(be64(be64(kindKey(b, sp, sharedOwner, kindIDTime), uint64(until)), owner), id...)
}

// prefixEnd gives the first key after all those that start with prefix.
func prefixEnd(prefix []byte) []byte {
	end := append([]byte(nil), prefix...)
	for end[len(end)-1] == 0xFF {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}
