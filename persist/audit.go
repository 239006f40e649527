package persist

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/cairnmq/cairn/persist/codec"
)

// maxProblems bounds a Report.
const maxProblems = 1000

// Schema is what the store's user knows about the bytes that it stores.
type Schema interface {
	CheckHead(head []byte) error
	// Name gives the unique name of the queue that a definition is of.
	Name(definition []byte) (string, error)
	// Invent makes a definition for a queue that has lost its own.
	Invent(id uint64) []byte
}

// Report is what a check or a salvage has found.
type Report struct {
	Queues, Messages int64    // the durable ones that are whole
	Problems         []string // none, if the store is whole
}

// audit works out from the messages themselves what every derived record should
// say. With repair it also makes them say so.
type audit struct {
	Report
	schema Schema
	store  *Store
	repair bool
	err    error // of a repair

	header header
	queues map[uint64]*auditedQueue
	packs  map[uint64]int64 // the references found, of packs whose count has not been seen
	serial uint64           // the highest found

	state    chunkState
	stateKey []byte // of state, while its chunk is awaited
	pack     uint64 // the last one looked up
	packSize uint64
}

type auditedQueue struct {
	name             string
	defined, dropped bool
	stated, found    Queue
}

func newAudit(schema Schema) *audit {
	return &audit{schema: schema, queues: map[uint64]*auditedQueue{}, packs: map[uint64]int64{}}
}

func (a *audit) problem(format string, args ...any) {
	if len(a.Problems) < maxProblems {
		a.Problems = append(a.Problems, fmt.Sprintf(format, args...))
	} else if len(a.Problems) == maxProblems {
		a.Problems = append(a.Problems, "there are more problems than these")
	}
}

func (a *audit) queue(id uint64) *auditedQueue {
	if a.queues[id] == nil {
		a.queues[id] = &auditedQueue{name: fmt.Sprintf("queue number %d", id), stated: Queue{space: durable}, found: Queue{space: durable}}
	}
	return a.queues[id]
}

// mend replaces a record, or deletes it if value is nil.
func (a *audit) mend(key, value []byte) {
	switch {
	case !a.repair || a.err != nil:
	case value == nil:
		a.err = a.store.db.Delete(key, pebble.NoSync)
	default:
		a.err = a.store.db.Set(key, value, pebble.NoSync)
	}
}

func (a *audit) run(s *Store) error {
	a.store = s
	if err := a.walk(s.db, nil, a.visit); err != nil {
		return err
	}
	a.endChunk()
	for serial, refs := range a.packs {
		if refs > 0 {
			a.problem("pack %d has lost its count", serial)
			a.mend(packKey(nil, packID{durable, serial}, partState), codec.Int(nil, refs))
		}
	}
	a.header.serial = max(a.header.serial, a.serial)
	names := map[string]bool{}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(a.queues))) {
		a.header.lastQueueID = max(a.header.lastQueueID, id)
		a.finishQueue(id, names)
	}
	a.header.clean = false
	a.mend(headerKey, a.header.append(nil))
	a.mend(formatKey, NewestFormat.append(nil))
	return a.err
}

func (a *audit) visit(key, value []byte) error {
	if a.stateKey != nil && !bytes.HasPrefix(key, a.stateKey[:len(a.stateKey)-1]) {
		a.endChunk()
	}
	if err := a.read(key, value); err != nil {
		a.problem("%s is damaged: %v", a.describe(key), err)
		a.mend(key, nil)
	}
	return a.err
}

func (a *audit) read(key, value []byte) error {
	switch {
	case bytes.Equal(key, headerKey):
		return a.header.parse(value)
	case key[0] == '!' || key[0] == prefixMeta || key[0] == transient.prefix():
		return nil
	case len(key) < 9:
		return codec.ErrDamaged
	case key[0] == prefixJournal:
		a.mend(key, nil)
		return parseJournal(value, a.restate)
	case key[0] == prefixStaged:
		a.packs[read64(key[1:])] = 0 // it needs no message
		return nil
	case read64(key[1:]) == sharedOwner:
		a.readShared(key, value)
		return nil
	}
	q := a.queue(read64(key[1:]))
	switch {
	case key[0] == prefixDefinition:
		name, err := a.schema.Name(value)
		if q.defined = err == nil; q.defined {
			q.name = name
		}
		return err
	case key[0] == prefixSweep:
		q.dropped = true
	case key[0] == prefixCounts:
		return q.stated.parseCounts(value)
	case len(key) == kindLen+10 && key[kindLen-1] == kindChunk:
		return a.readChunk(q, key, value)
	case len(key) == kindLen+17 && key[kindLen-1] == kindShelf && Shelf(key[kindLen]) < shelves:
		var m Stored
		if r := codec.NewReader(value); !parseRecord(&r, &m) {
			return codec.ErrDamaged
		}
		if err := a.countMessage(q, &m); err != nil {
			return err
		}
		q.found.shelved[key[kindLen]]++
		a.serial = max(a.serial, parseShelfKey(key).Serial)
	}
	return nil
}

// restate comes after the queues' own records. A queue without any was dropped.
func (a *audit) restate(id uint64, counts []byte) error {
	if q := a.queues[id]; q != nil {
		return q.stated.parseCounts(counts)
	}
	return nil
}

// readShared comes after all queues, so the references to packs are known.
func (a *audit) readShared(key, value []byte) {
	if len(key) < kindLen+9 || key[kindLen-1] != kindPack {
		return
	}
	serial := read64(key[kindLen:])
	a.serial = max(a.serial, serial&(1<<serialBits-1))
	refs, counted := a.packs[serial]
	switch r := codec.NewReader(value); {
	case !counted:
		a.problem("no message is left of pack %d", serial)
		a.mend(key, nil)
	case key[kindLen+8] == partState:
		if stated := r.Int(); stated != refs {
			a.problem("pack %d should have %d messages, and has %d", serial, stated, refs)
			a.mend(key, codec.Int(nil, refs))
		}
		a.packs[serial] = 0
	}
}

// endChunk deals with a state whose chunk has not come.
func (a *audit) endChunk() {
	if a.stateKey != nil {
		a.problem("%s is missing", a.describe(a.stateKey))
		a.mend(a.stateKey, nil)
		a.stateKey = nil
	}
}

func (a *audit) readChunk(q *auditedQueue, key, value []byte) error {
	number, last, part := parseChunkKey(key)
	st := &a.state
	if part == partState {
		err := st.parse(value)
		if err == nil {
			a.stateKey = bytes.Clone(key)
		}
		return err
	}
	if a.stateKey == nil {
		*st = chunkState{}
	}
	count, r := openChunk(value)
	messages := make([]Stored, count)
	for i := range messages {
		if !parseRecord(&r, &messages[i]) || st.isRemoved(i) {
			messages[i] = Stored{}
		}
	}
	if r.Err() != nil || count == 0 || uint64(count) > last+1 {
		return codec.ErrDamaged
	}
	a.stateKey = nil
	st.removed = append(st.removed, make([]byte, max(0, (count+7)/8-len(st.removed)))...)
	l, live, lost := q.found.lane(number), 0, false
	for i := range messages {
		if m := &messages[i]; m.Head == nil {
			continue
		} else if err := a.countMessage(q, m); err != nil {
			a.problem("message %d of priority %d of %s is lost: %v", last+1-uint64(count-i), number, q.name, err)
			st.removed[i/8], lost = st.removed[i/8]|1<<(i%8), true
			continue
		}
		if l.count[durable] == 0 {
			l.floor = last + 1 - uint64(count)
		}
		live, l.count[durable], l.bytes[durable] = live+1, l.count[durable]+1, l.bytes[durable]+int64(messages[i].Size)
	}
	l.next = last + 1
	stateKey := append(bytes.Clone(key[:len(key)-1]), partState)
	switch {
	case live == 0:
		a.mend(key, nil)
		a.mend(stateKey, nil)
		return nil
	case lost:
		a.mend(stateKey, st.append(nil))
	}
	if len(st.dues) > 0 {
		q.found.timed[durable]++
	}
	return nil
}

// countMessage counts a message if it is whole.
func (a *audit) countMessage(q *auditedQueue, m *Stored) error {
	if err := a.schema.CheckHead(m.Head); err != nil {
		return err
	}
	if m.Pack != 0 {
		if m.Pack != a.pack {
			a.pack, a.packSize = m.Pack, 0
			id := packID{durable, m.Pack}
			for n := range id.pieces() {
				_, _ = a.store.get(pieceKey(nil, id, n), func(piece []byte) error { // the walk reports an error
					a.packSize += uint64(len(piece))
					return nil
				})
			}
		}
		if m.packOffset > a.packSize || uint64(m.Size) > a.packSize-m.packOffset {
			return errors.New("its body is missing")
		}
		a.packs[m.Pack]++
		q.found.packRefs[durable]++
	}
	if !q.dropped {
		a.Messages++
	}
	return nil
}

// finishQueue compares a queue's counts with its messages. Names holds those of
// the later queues: an earlier one of the same name has outlived its deletion.
func (a *audit) finishQueue(id uint64, names map[string]bool) {
	q := a.queues[id]
	found, _ := q.found.holds(durable)
	stated, _ := q.stated.holds(durable)
	if q.dropped || !q.defined && found+stated == 0 {
		a.mend(queueKey(nil, prefixCounts, id), nil) // it may be older than the journal
		return
	}
	a.Queues++
	if !q.defined || names[q.name] {
		definition := a.schema.Invent(id)
		name, _ := a.schema.Name(definition)
		a.problem("%s has no definition of its own: a salvage keeps its messages in %s", q.name, name)
		a.mend(queueKey(nil, prefixDefinition, id), definition)
	}
	names[q.name] = true
	agree := q.stated.shelved == q.found.shelved && q.stated.packRefs == q.found.packRefs && q.stated.timed == q.found.timed
	for number := range max(len(q.stated.lanes), len(q.found.lanes)) {
		was, is := q.stated.lane(uint8(number)), q.found.lane(uint8(number))
		agree = agree && was.count == is.count && was.bytes == is.bytes && was.next >= is.next
		is.next = max(is.next, was.next)
	}
	if !agree {
		a.problem("%s differs from its counts: they say %d messages, and %d are whole", q.name, stated, found)
	}
	a.mend(queueKey(nil, prefixCounts, id), q.found.appendCounts(nil))
}
