package repair

import (
	"errors"
	"hash/maphash"

	"github.com/cairnmq/cairn/persist/internal/layout"
)

// A check verifies that the records of last values name messages that are there. A salvage
// deletes them all, and has the broker give the messages that are left their keys afresh.

var errNoSuchMessage = errors.New("it is a last value's, and its message is gone")

// lastValueAudit is what an audit keeps between the records of last values.
type lastValueAudit struct {
	seed maphash.Seed
	// The chunk that was looked up last.
	chunkKey string
	exists   bool
	state    layout.ChunkState
}

// pairing is a key and the place of its holder, which two records say.
type pairing struct {
	key   string
	place layout.Place
}

func isLastValueRecord(key []byte) bool {
	return key[0] == layout.PrefixLastValue || key[0] == layout.Durable.Prefix() &&
		len(key) > layout.KindLen && (layout.Kind(key) == layout.KindHolder || layout.Kind(key) == layout.KindHeld)
}

func (a *audit) readLastValue(q *auditedQueue, key, value []byte) error {
	if len(key) == layout.OwnerLen {
		var keying layout.Keying
		err := keying.Parse(value)
		keying.Complete = false
		a.set(key, keying.Append(nil))
		return err
	}
	a.delete(key)
	if a.repairer != (noRepairs{}) || q.dropped {
		return nil
	}
	var h layout.Holder
	switch {
	case key[0] == layout.PrefixLastValue:
		if err := h.Parse(value); err != nil {
			return err
		}
		return a.findMessage(layout.Owner(key), h.Place)
	case layout.Kind(key) == layout.KindHolder:
		err := h.Parse(value)
		q.unpaired += maphash.Comparable(a.lastValues.seed, pairing{string(key[layout.KindLen:]), h.Place})
		return err
	}
	place, err := layout.ParsePlace(key[layout.KindLen:])
	if err != nil {
		return err
	}
	q.unpaired -= maphash.Comparable(a.lastValues.seed, pairing{string(value), place})
	return a.findMessage(layout.Owner(key), place)
}

func (a *audit) findMessage(queue uint64, at layout.Place) error {
	v := &a.lastValues
	if key := layout.ChunkKey(nil, layout.Durable, queue, at.Lane, at.Last, layout.PartData); string(key) != v.chunkKey {
		v.chunkKey, v.state = string(key), layout.ChunkState{}
		// The walk reports the errors.
		v.exists, _ = a.db.Get(key, func([]byte) error { return nil })
		_, _ = a.db.Get(layout.ChunkKey(nil, layout.Durable, queue, at.Lane, at.Last, layout.PartState), v.state.Parse)
	}
	if !v.exists || v.state.IsRemoved(int(at.Index)) {
		return errNoSuchMessage
	}
	return nil
}
