package persist

import (
	"errors"
	"sync"
)

// ErrDeposed is why a store fails when its node stops being the leader.
var ErrDeposed = errors.New("this node is no longer the cluster's leader")

// Reign is one node's time as the only writer of a replicated store. A Store
// that is opened with it commits by appending to the log, and reads the Copy.
type Reign struct {
	copy   *Copy
	append func(entry []byte) (applied <-chan struct{})

	mu    sync.Mutex
	store *Store
	ended bool
}

// Reign begins one. The copy must have applied every entry that the log has or
// will ever commit from before. Add puts an entry in the log and keeps it;
// its channel is closed once the entry is on a majority and applied here, and
// never if the reign ends first.
func (c *Copy) Reign(add func(entry []byte) (applied <-chan struct{})) *Reign {
	return &Reign{copy: c, append: add}
}

// End fails the reign's store with ErrDeposed. It must be called before the copy
// applies another leader's entry.
func (r *Reign) End() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended = true; r.store != nil {
		r.store.stop(ErrDeposed)
	}
}

func (r *Reign) attach(s *Store) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return ErrDeposed
	}
	r.store, s.db, s.opts.Dir, s.opts.FS = s, r.copy.store.db, r.copy.store.opts.Dir, r.copy.store.opts.FS
	return nil
}

// overlay is what the commits that the copy has not applied yet have written, of
// the records that the committer reads back. The janitor's tasks read more, and
// wait for the pipeline to be empty instead.
type overlay struct {
	records map[string]overlaid
	written []overlaidKey // oldest first
}

type overlaid struct {
	commit  uint64
	value   []byte
	deleted bool
}

type overlaidKey struct {
	commit uint64
	key    string
}

func isReadBack(key []byte) bool {
	if len(key) <= kindLen || key[0] != durable.prefix() && key[0] != transient.prefix() {
		return false
	}
	kind := key[kindLen-1]
	return kind == kindID || (kind == kindChunk || kind == kindPack) && key[len(key)-1] == partState
}

func (o *overlay) note(key []byte, record overlaid) {
	if o != nil && isReadBack(key) {
		name := string(key)
		record.value = append([]byte(nil), record.value...)
		o.records[name], o.written = record, append(o.written, overlaidKey{record.commit, name})
	}
}

func (o *overlay) find(key []byte) (record overlaid, found bool) {
	if o != nil {
		record, found = o.records[string(key)]
	}
	return record, found
}

// forget drops what the commits up to applied wrote.
func (o *overlay) forget(applied uint64) {
	for ; o != nil && len(o.written) > 0 && o.written[0].commit <= applied; o.written = o.written[1:] {
		if key := o.written[0].key; o.records[key].commit <= applied {
			delete(o.records, key)
		}
	}
}
