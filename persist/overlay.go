package persist

import "github.com/cairnmq/cairn/persist/internal/layout"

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
	if len(key) <= layout.KindLen || key[0] != durable.Prefix() && key[0] != transient.Prefix() {
		return false
	}
	kind := layout.Kind(key)
	return kind == layout.KindID || kind == layout.KindHolder || kind == layout.KindHeld ||
		(kind == layout.KindChunk || kind == layout.KindPack) && key[len(key)-1] == layout.PartState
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
