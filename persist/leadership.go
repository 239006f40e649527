package persist

import (
	"errors"
	"sync"
)

// ErrNotLeader is why a store fails when its node stops being the leader.
var ErrNotLeader = errors.New("this node is no longer the cluster's leader")

// Leadership is one node's time as the only writer of a replicated store. A Store
// that is opened with it commits by appending to the log, and reads the Copy.
type Leadership struct {
	copy   *Copy
	append func(entry []byte) (applied <-chan struct{})

	mu    sync.Mutex
	store *Store
	ended bool
}

// Lead begins a Leadership. The copy must have applied every entry that earlier
// leaders have committed. add puts an entry in the log, and may keep its bytes. It
// gives a channel that is closed once the entry is on a majority and applied here, and
// never if the leadership ends first.
func (c *Copy) Lead(add func(entry []byte) (applied <-chan struct{})) *Leadership {
	return &Leadership{copy: c, append: add}
}

// End fails the store with ErrNotLeader. It must be called before the copy applies
// another leader's entry.
func (l *Leadership) End() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended = true; l.store != nil {
		l.store.stop(ErrNotLeader)
	}
}

func (l *Leadership) attach(s *Store) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return ErrNotLeader
	}
	l.store, s.db, s.opts.Dir, s.opts.FS = s, l.copy.store.db, l.copy.store.opts.Dir, l.copy.store.opts.FS
	return nil
}

// overlay lets the committer read its own writes. A leader's commit reaches the copy
// only once a majority has it, and by then the next is being built, perhaps with an
// ack in the same chunk. Only the kinds of record that a commit reads back are kept
// here. The janitor's work reads others too, and so waits until no commit is in
// flight.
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
