package persist

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// builder turns batches into Pebble writes. One committer at a time has it.
//
// Its reads of the database show every earlier commit and nothing of the one
// being built, so whatever a commit may touch twice is kept in a map here.
type builder struct {
	store  *Store
	header header
	// unsynced says that a commit since the last sync changed durable data.
	unsynced bool

	out     *pebble.Batch
	err     error // the first of this commit
	key     []byte
	value   []byte
	head    []byte
	changed []*Queue // their counts are to be written
	filling []*lane  // they have puts that are not yet in a chunk

	journal journal
	states  stateCache
	packs   packer
	ids     idState
	cleanup cleanup
	overlay *overlay // nil unless the store is replicated
}

func (w *builder) commit(submissions []submission) (p pending, err error) {
	w.out = w.store.db.NewBatch(pebble.WithMaxRetainedSizeBytes(2 * groupBytes))
	w.overlay.forget(w.store.synced.Load())
	sync := false
	for _, sub := range submissions {
		w.apply(sub.batch)
		sync = sync || sub.batch.Sync
	}
	w.sealChunks()
	w.writeStates()
	w.writePacks()
	w.writeCounts()
	clear(w.ids.added)
	if w.err != nil {
		return p, w.err
	}

	// An earlier sync that is still in flight completes first, so a commit
	// with nothing to write needs none of its own.
	sync = sync && (w.unsynced || !w.out.Empty())
	if w.out.Empty() && !sync {
		return p, w.out.Close()
	}
	if submissions[0].batch.task == nil {
		w.store.wakeJanitor()
	}
	w.store.commits.Add(1)
	err = w.write(&p, sync)
	return p, err
}

// pending is a commit that is not yet known to be durable.
type pending struct {
	commit     uint64
	written    *pebble.Batch   // if there is a sync to wait for
	replicated <-chan struct{} // or a majority
}

// write ends the commit that has been built, and starts it on its way.
func (w *builder) write(p *pending, sync bool) error {
	s := w.store
	w.header.commit++
	w.header.lastQueueID = s.lastQueueID.Load()
	if w.set(headerKey, w.header.append(w.value[:0])); w.err != nil {
		return w.err
	}
	p.commit, w.unsynced = w.header.commit, false
	switch {
	case s.opts.Leadership != nil:
		var err error
		p.replicated, err = s.replicate(w.out.Repr())
		return errors.Join(err, w.out.Close())
	case sync:
		p.written = w.out
		return s.db.ApplyNoSyncWait(w.out, pebble.Sync)
	}
	w.unsynced = true
	return errors.Join(s.db.Apply(w.out, pebble.NoSync), w.out.Close())
}

func (w *builder) apply(b *Batch) {
	for i := range b.Puts {
		w.put(&b.Puts[i])
	}
	for i := range b.markings {
		w.mark(&b.markings[i])
	}
	for i := range b.removals {
		w.remove(&b.removals[i])
	}
	for i := range b.unshelvings {
		w.unshelve(&b.unshelvings[i])
	}
	for _, edit := range b.edits {
		edit(w)
	}
	if b.task != nil {
		b.task(w)
	}
}

func (w *builder) put(p *Put) {
	q := p.Queue
	if q.dropped {
		return
	}
	if p.Key != nil && !w.isFirstUse(p.Key) || p.ID != "" && !w.rememberPut(p) {
		p.Duplicate = true
		// It writes nothing, but a leader that is cut off must not vouch for it.
		w.unsynced = w.unsynced || w.overlay != nil
		return
	}
	body := p.Message.Payload()
	sp := p.space()
	p.Ref = Ref{Size: uint32(len(body)), Lane: p.Lane, Durable: sp == durable}
	if sp == transient && !q.hasTransient.Load() {
		q.hasTransient.Store(true)
		w.header.hasTransient = true
	}
	if p.staged != nil {
		w.useStaged(p)
	} else if !w.reuseBody(p, sp) && (len(body) > chunkBytes || p.Route != 0 && len(body) >= minSharedBody) {
		w.pack(p, sp, body)
	}
	w.touch(q)
	if p.Shelf != NoShelf {
		w.shelve(p)
		return
	}
	l := q.lane(p.Lane)
	if len(l.filling) == 0 {
		w.filling = append(w.filling, l)
	}
	l.filling = append(l.filling, p)
}

func (w *builder) nextSerial() uint64 {
	w.header.serial++
	return w.header.serial
}

func (w *builder) check(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *builder) set(key, value []byte) {
	w.overlay.note(key, overlaid{commit: w.header.commit + 1, value: value})
	w.check(w.out.Set(key, value, nil))
}

func (w *builder) delete(key []byte) {
	w.overlay.note(key, overlaid{commit: w.header.commit + 1, deleted: true})
	w.check(w.out.Delete(key, nil))
}

func (w *builder) deletePrefix(prefix []byte) {
	w.check(w.out.DeleteRange(prefix, prefixEnd(prefix), nil))
}

// get shows a value to read, and says whether there was one.
func (w *builder) get(key []byte, read func(value []byte) error) bool {
	if record, found := w.overlay.find(key); found {
		if !record.deleted {
			w.check(read(record.value))
		}
		return !record.deleted
	}
	found, err := w.store.get(key, read)
	w.check(err)
	return found
}
