package persist

import (
	"fmt"

	"github.com/cairnmq/cairn/persist/codec"
)

// An entry is what a replicated log carries. Its first byte is its kind.
const (
	entryBarrier = iota // nothing; every leader starts with one
	entryCommit         // an encoded batch
	entryReclaim        // where the leader's janitor has found garbage

	// Since Format2.
	entryFormat    // the Format of the entries after it
	entryFirstPart // an encoded batch's size, and its first bytes
	entryNextPart  // more of them
)

// Raft reads, sends and stores an entry whole, and sends no heartbeat while it
// reads one. A commit that is large even without its staged bodies, such as a
// prepared transaction, therefore goes in parts.
const (
	maxEntryBytes = 2 * groupBytes
	partBytes     = 1 << 20
	partsInFlight = 8
)

// Barrier is an entry that changes nothing.
func Barrier() []byte { return []byte{entryBarrier} }

// RaiseFormat is an entry that moves every copy to format f. A Cairn that does
// not read f stops at it, with its copy as it was before.
func RaiseFormat(f Format) []byte { return f.Append([]byte{entryFormat}) }

// IsFirstPart says whether an entry begins a commit that goes on in later ones.
func IsFirstPart(entry []byte) bool { return len(entry) > 0 && entry[0] == entryFirstPart }

// replicate puts an encoded batch in the log, and gives the channel of its last entry.
func (l *Leadership) replicate(batch []byte) (applied <-chan struct{}, err error) {
	add := func(header, content []byte) <-chan struct{} {
		return l.append(append(append(make([]byte, 0, len(header)+len(content)), header...), content...))
	}
	if len(batch) <= maxEntryBytes {
		return add([]byte{entryCommit}, batch), nil
	}
	if l.format() < Format2 {
		// It must go whole. While nothing follows it, the nodes have it in memory as
		// their last entry, and Raft need not read it back from the disk.
		applied = add([]byte{entryCommit}, batch)
		return applied, l.await(applied)
	}
	var inFlight []<-chan struct{}
	for header := codec.Uint([]byte{entryFirstPart}, uint64(len(batch))); len(batch) > 0; header = []byte{entryNextPart} {
		if len(inFlight) == partsInFlight {
			if err := l.await(inFlight[0]); err != nil {
				return nil, err
			}
			inFlight = inFlight[1:]
		}
		n := min(len(batch), partBytes)
		applied = add(header, batch[:n])
		inFlight, batch = append(inFlight, applied), batch[n:]
	}
	return applied, nil
}

// partial is a commit of which only the first parts have been applied.
type partial struct {
	batch []byte
	size  int // 0 if there is none
}

// add takes a part, and gives the whole batch with the last one.
func (p *partial) add(entry []byte) (batch []byte, err error) {
	r := codec.NewReader(entry[1:])
	if IsFirstPart(entry) {
		const room = 64 << 10 // for the position, so that adding it copies nothing
		size := int(r.Uint())
		*p = partial{make([]byte, 0, size+room), size}
	}
	if p.batch = append(p.batch, r.Rest()...); r.Err() != nil || len(p.batch) > p.size {
		return nil, fmt.Errorf("a part of a commit is out of place in the log: %w", codec.ErrDamaged)
	}
	if len(p.batch) == p.size {
		batch, *p = p.batch, partial{}
	}
	return batch, nil
}
