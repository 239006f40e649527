package repair

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// audit reads a store in the order of its keys, and works out from the messages
// themselves what each count should say. It reports each record that is wrong, and
// gives its repairer the right one.
type audit struct {
	Report
	schema   Schema
	db       *engine.DB
	repairer repairer
	err      error // the repairer's first

	header layout.Header
	queues map[uint64]*auditedQueue
	packs  map[uint64]int64 // by serial: the references found, and 0 once the stored count has been seen
	serial uint64           // the highest found

	state    layout.ChunkState
	stateKey []byte // of state, until its chunk has come
	pack     uint64 // the last one looked up
	packSize uint64

	lastValues lastValueAudit
}

// repairer is the database for a salvage, and noRepairs for a check.
type repairer interface {
	Set(key, value []byte) error
	Delete(key []byte) error
}

type noRepairs struct{}

func (noRepairs) Set(_, _ []byte) error { return nil }
func (noRepairs) Delete([]byte) error   { return nil }

type auditedQueue struct {
	name             string
	defined, dropped bool
	stated, found    layout.Counts
	unpaired         uint64                     // a sum that is 0 if the two records of each last-value key agree
	positions        map[string]layout.Progress // of a stream's named readers, by their keys
}

func newAudit(schema Schema) *audit {
	return &audit{schema: schema, repairer: noRepairs{}, queues: map[uint64]*auditedQueue{}, packs: map[uint64]int64{},
		lastValues: lastValueAudit{seed: maphash.MakeSeed()}}
}

func (a *audit) queue(id uint64) *auditedQueue {
	if a.queues[id] == nil {
		a.queues[id] = &auditedQueue{name: fmt.Sprintf("queue number %d", id)}
	}
	return a.queues[id]
}

func (a *audit) set(key, value []byte) {
	if a.err == nil {
		a.err = a.repairer.Set(key, value)
	}
}

func (a *audit) delete(key []byte) {
	if a.err == nil {
		a.err = a.repairer.Delete(key)
	}
}

func (a *audit) run(db *engine.DB, r repairer) error {
	a.db, a.repairer = db, r
	if err := a.walk(db, nil, a.visit); err != nil {
		return err
	}
	a.endChunk()
	for serial, refs := range a.packs {
		if refs > 0 {
			a.problem("pack %d has lost its count", serial)
			a.set(layout.PackKey(nil, durablePack(serial), layout.PartState), layout.AppendInt(nil, refs))
		}
	}
	a.header.Serial = max(a.header.Serial, a.serial)
	names := map[string]bool{}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(a.queues))) {
		a.header.LastQueueID = max(a.header.LastQueueID, id)
		a.finishQueue(id, names)
	}
	a.header.Clean = false
	a.set(layout.HeaderKey, a.header.Append(nil))
	a.set(layout.FormatKey, layout.NewestFormat.Append(nil))
	return a.err
}

func (a *audit) visit(key, value []byte) error {
	if a.stateKey != nil && !bytes.HasPrefix(key, a.stateKey[:len(a.stateKey)-1]) {
		a.endChunk()
	}
	if err := a.read(key, value); err != nil {
		a.problem("%s is damaged: %v", a.describe(key), err)
		a.delete(key)
	}
	return a.err
}

func (a *audit) read(key, value []byte) error {
	switch {
	case bytes.Equal(key, layout.HeaderKey):
		return a.header.Parse(value)
	case key[0] == layout.PrefixStore || key[0] == layout.PrefixMeta || key[0] == layout.PrefixTrace || key[0] == layout.Transient.Prefix():
		return nil
	case len(key) < layout.OwnerLen:
		return codec.ErrDamaged
	case key[0] == layout.PrefixJournal:
		a.delete(key) // finishQueue writes each queue's own record
		return layout.ParseJournal(value, a.readJournalled)
	case key[0] == layout.PrefixStaged:
		a.packs[layout.Number(key[1:])] = 0 // it needs no message
		return nil
	case layout.Owner(key) == layout.SharedOwner:
		a.readPack(key, value)
		return nil
	}
	q := a.queue(layout.Owner(key))
	switch {
	case key[0] == layout.PrefixDefinition:
		name, err := a.schema.Name(value)
		if q.defined = err == nil; q.defined {
			q.name = name
		}
		return err
	case key[0] == layout.PrefixSweep:
		q.dropped = true
	case key[0] == layout.PrefixCounts:
		return q.stated.Parse(value)
	case isLastValueRecord(key):
		return a.readLastValue(q, key, value)
	case len(key) == layout.ChunkKeyLen && layout.Kind(key) == layout.KindChunk:
		return a.readChunk(q, key, value)
	case len(key) == layout.ShelfKeyLen && layout.Kind(key) == layout.KindShelf:
		return a.readShelved(q, key, value)
	case len(key) > layout.KindLen && layout.Kind(key) == layout.KindReader:
		return q.readPosition(key, value)
	}
	return nil
}

// readJournalled comes after the queues' own records. A queue without any was dropped.
func (a *audit) readJournalled(id uint64, counts []byte) error {
	if q := a.queues[id]; q != nil {
		return q.stated.Parse(counts)
	}
	return nil
}

// finishQueue compares a queue's counts with its messages. Names holds those of the
// later queues. An earlier one of the same name was deleted, in a commit that is lost.
func (a *audit) finishQueue(id uint64, names map[string]bool) {
	q, countsKey := a.queues[id], layout.QueueKey(nil, layout.PrefixCounts, id)
	stated, found := &q.stated, &q.found
	if q.dropped || !q.defined && found.Messages()+stated.Messages() == 0 {
		a.delete(countsKey) // it may be older than the journal
		return
	}
	a.Queues++
	if !q.defined || names[q.name] {
		definition := a.schema.Invent(id)
		name, _ := a.schema.Name(definition)
		a.problem("%s has no definition of its own: a salvage keeps its messages in %s", q.name, name)
		a.set(layout.QueueKey(nil, layout.PrefixDefinition, id), definition)
	}
	names[q.name] = true
	if q.unpaired != 0 {
		a.problem("the last-value keys of %s differ from its messages", q.name)
	}
	agree := stated.Shelved == found.Shelved && stated.PackRefs == found.PackRefs && stated.TimedChunks == found.TimedChunks
	for _, l := range slices.Concat(stated.Lanes, found.Lanes) {
		was, is := stated.Lane(l.Number), found.Lane(l.Number)
		agree = agree && was.Count == is.Count && was.Bytes == is.Bytes && was.Next >= is.Next
		is.Next = max(is.Next, was.Next)
	}
	if !agree {
		a.problem("%s differs from its counts: they say %d messages, and %d are whole", q.name, stated.Messages(), found.Messages())
	}
	a.set(countsKey, found.Append(nil))
	a.rewindPositions(q)
}
