package persist

import (
	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// builder turns batches into writes to the database. One committer at a time has it.
//
// Its reads of the database show every earlier commit and nothing of the one
// being built, so whatever a commit may touch twice is kept in a map here.
type builder struct {
	store  *Store
	header layout.Header
	// unsynced says that the next Sync needs a commit even if it has nothing to write,
	// as when an earlier commit went without a sync.
	unsynced bool

	out     *engine.Batch
	err     error // the first of this commit
	key     []byte
	value   []byte
	part    []byte   // of a value
	changed []*Queue // their counts are to be written
	filling []*lane  // they have puts that are not yet in a chunk

	journal journal
	states  stateCache
	packs   packer
	ids     idState
	holders holderCache
	cleanup cleanup
	overlay *overlay // nil unless the store is replicated
}

func (w *builder) commit(g *group) (p pending, err error) {
	submissions := g.submissions
	w.out = w.store.db.NewBatchFor(g.weight)
	w.overlay.forget(w.store.synced.Load())
	sync := false
	for _, sub := range submissions {
		w.apply(sub.batch)
		sync = sync || sub.batch.Sync
	}
	w.sealChunks()
	w.writeHolders()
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
	commit uint64
	pendingWrite
}

// write ends the commit that has been built, and starts it on its way.
func (w *builder) write(p *pending, sync bool) (err error) {
	w.header.Commit++
	w.header.LastQueueID = w.store.lastQueueID.Load()
	if w.set(layout.HeaderKey, w.header.Append(w.value[:0])); w.err != nil {
		return w.err
	}
	p.commit = w.header.Commit
	p.pendingWrite, err = w.store.backend.write(w.out, sync)
	w.unsynced = !p.mustWait()
	return err
}

func (w *builder) apply(b *Batch) {
	for i := range b.Puts {
		w.put(b, &b.Puts[i])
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
	if b.tracer != nil {
		b.tracer.WriteTrace(TraceWriter{w}, b.Puts)
	}
	if b.task != nil {
		b.task(w)
	}
}

func (w *builder) put(b *Batch, p *Put) {
	q := p.Queue
	if q.dropped {
		return
	}
	if p.Key != nil && !w.isFirstUse(p.Key) || p.ID != "" && !w.rememberPut(p) {
		p.Duplicate = true
		// It writes nothing, but a leader that has lost its majority must not confirm it.
		w.unsynced = w.unsynced || w.overlay != nil
		return
	}
	b.syncIf(w.keyPut(p))
	body := p.Message.Payload()
	sp := p.space()
	p.Ref = Ref{Size: uint32(len(body)), Lane: p.Lane, Durable: sp == durable}
	if sp == transient && !q.hasTransient.Load() {
		q.hasTransient.Store(true)
		w.header.HasTransient = true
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
	q.keepTimeOrder(p)
	l := q.lane(p.Lane)
	if len(l.filling) == 0 {
		w.filling = append(w.filling, l)
	}
	l.filling = append(l.filling, p)
}

func (w *builder) nextSerial() uint64 {
	w.header.Serial++
	return w.header.Serial
}

func (w *builder) check(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *builder) set(key, value []byte) {
	w.overlay.note(key, overlaid{commit: w.header.Commit + 1, value: value})
	w.check(w.out.Set(key, value))
}

func (w *builder) delete(key []byte) {
	w.overlay.note(key, overlaid{commit: w.header.Commit + 1, deleted: true})
	w.check(w.out.Delete(key))
}

func (w *builder) deletePrefix(prefix []byte) {
	w.check(w.out.DeletePrefix(prefix))
}

// get shows a value to read, and says whether there was one.
func (w *builder) get(key []byte, read func(value []byte) error) bool {
	if record, found := w.overlay.find(key); found {
		if !record.deleted {
			w.check(read(record.value))
		}
		return !record.deleted
	}
	found, err := w.store.db.Get(key, read)
	w.check(err)
	return found
}
