package repair

import (
	"bytes"
	"errors"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// readChunk takes a chunk's state, which comes first if there is one, or the chunk.
func (a *audit) readChunk(q *auditedQueue, key, value []byte) error {
	number, last, part := layout.ParseChunkKey(key)
	st := &a.state
	if part == layout.PartState {
		err := st.Parse(value)
		if err == nil {
			a.stateKey = bytes.Clone(key)
		}
		return err
	}
	if a.stateKey == nil {
		*st = layout.ChunkState{}
	}
	count, r := layout.OpenChunk(value)
	messages := make([]*layout.Record, count) // nil for those that have been removed
	for i := range messages {
		if m := new(layout.Record); m.Parse(&r) && !st.IsRemoved(i) {
			messages[i] = m
		}
	}
	if r.Err() != nil || count == 0 || uint64(count) > last+1 {
		return codec.ErrDamaged
	}
	a.stateKey = nil
	st.Grow(count)
	l, first, live, lost := q.found.Lane(number), last+1-uint64(count), 0, false
	for i, m := range messages {
		if m == nil {
			continue
		}
		if err := a.countMessage(q, m); err != nil {
			a.problem("message %d of priority %d of %s is lost: %v", first+uint64(i), number, q.name, err)
			st.Remove(i)
			lost = true
			continue
		}
		if l.Count == 0 {
			l.Floor = first
		}
		live, l.Count, l.Bytes = live+1, l.Count+1, l.Bytes+int64(m.Size)
	}
	l.Next = last + 1
	stateKey := append(bytes.Clone(key[:len(key)-1]), layout.PartState)
	switch {
	case live == 0:
		a.delete(key)
		a.delete(stateKey)
		return nil
	case lost:
		a.set(stateKey, st.Append(nil))
	}
	if len(st.Dues) > 0 {
		q.found.TimedChunks++
	}
	return nil
}

// endChunk deals with a state whose chunk has not come.
func (a *audit) endChunk() {
	if a.stateKey != nil {
		a.problem("%s is missing", a.describe(a.stateKey))
		a.delete(a.stateKey)
		a.stateKey = nil
	}
}

func (a *audit) readShelved(q *auditedQueue, key, value []byte) error {
	shelf, at := layout.ParseShelfKey(key)
	if shelf >= layout.Shelves {
		return nil
	}
	var m layout.Record
	if r := codec.NewReader(value); !m.Parse(&r) {
		return codec.ErrDamaged
	}
	if err := a.countMessage(q, &m); err != nil {
		return err
	}
	q.found.Shelved[shelf]++
	a.serial = max(a.serial, at.Serial)
	return nil
}

// countMessage counts a message if it is whole.
func (a *audit) countMessage(q *auditedQueue, m *layout.Record) error {
	if err := a.schema.CheckHead(m.Head); err != nil {
		return err
	}
	if m.Pack != 0 {
		if size := a.sizeOfPack(m.Pack); m.PackOffset > size || uint64(m.Size) > size-m.PackOffset {
			return errors.New("its body is missing")
		}
		a.packs[m.Pack]++
		q.found.PackRefs++
	}
	if !q.dropped {
		a.Messages++
	}
	return nil
}

func durablePack(serial uint64) layout.PackID {
	return layout.PackID{Space: layout.Durable, Serial: serial}
}

// sizeOfPack adds up the pieces that can be read.
func (a *audit) sizeOfPack(serial uint64) uint64 {
	if id := durablePack(serial); serial != a.pack {
		a.pack, a.packSize = serial, 0
		for n := range id.Pieces() {
			_, _ = a.db.Get(layout.PieceKey(nil, id, n), func(piece []byte) error { // the walk reports an error
				a.packSize += uint64(len(piece))
				return nil
			})
		}
	}
	return a.packSize
}

// readPack takes a record that belongs to no one queue. Those come after all queues,
// so the references to packs are known.
func (a *audit) readPack(key, value []byte) {
	if len(key) < layout.PackKeyLen || layout.Kind(key) != layout.KindPack {
		return
	}
	serial, part := layout.ParsePackKey(key)
	a.serial = max(a.serial, serial&(1<<layout.SerialBits-1))
	switch refs, counted := a.packs[serial]; {
	case !counted:
		a.problem("no message is left of pack %d", serial)
		a.delete(key)
	case part == layout.PartState:
		var stated int64
		if err := layout.ParseInt(&stated)(value); err != nil || stated != refs {
			a.problem("pack %d should have %d messages, and has %d", serial, stated, refs)
			a.set(key, layout.AppendInt(nil, refs))
		}
		a.packs[serial] = 0
	}
}
