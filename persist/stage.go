package persist

import "github.com/cairnmq/cairn/persist/internal/layout"

// In a cluster all commits pass through one log, in order, so a commit of 100 MiB
// would hold up every other client's confirm until all nodes had stored it. Its
// bodies are therefore staged: written ahead as packs, in small commits that take
// turns with everyone else's. The commit itself only names those packs, and so is
// still all or nothing.
//
// A staged pack has a marker until its commit. If that never comes, because the
// leader has died, the next Open finds the marker and deletes the pack.
const (
	// A batch is staged if it weighs more than this.
	stageBytes = 2 * groupBytes
	// pieceBytes is the most of a staged pack that one record holds.
	pieceBytes = 1 << 20
	// stagingSteps is how many steps of about a piece may be under way, from all
	// callers together. Another client's commit waits behind no more than these.
	stagingSteps = 4
)

// Stage writes the bodies of a large batch ahead of it, if the store is replicated.
// It waits while it does, and the caller must then Submit the batch. Only Submit
// gives the batch its place in the order.
func (s *Store) Stage(b *Batch) {
	if b.weight <= stageBytes || !s.replicated || s.Format() < Format2 {
		return
	}
	packs, step := planPacks(b.Puts), &Batch{}
	for _, pack := range packs {
		for n := range piecesOf(pack.size) {
			step.edit(min(pieceBytes, pack.size-n*pieceBytes), func(w *builder) { w.writePiece(pack, n) })
			if step.weight >= pieceBytes {
				s.submitStep(step)
				step = &Batch{}
			}
		}
		b.weight -= pack.size
	}
	if step.weight > 0 {
		s.submitStep(step)
	}
	b.weight = max(b.weight, len(b.Puts)*opWeight)
	b.edit(0, func(w *builder) { w.endStaging(packs) })
}

func (s *Store) submitStep(step *Batch) {
	select {
	case s.staging <- struct{}{}:
		s.Submit(step, func() { <-s.staging })
	case <-s.Failed(): // no later batch is stored either
	}
}

func piecesOf(size int) int { return (size + pieceBytes - 1) / pieceBytes }

// planPacks shares out the bodies that are worth it. Small ones that go to the same
// queues share a pack, and a large one has its own.
func planPacks(puts []Put) (packs []*openPack) {
	type destination struct {
		packRoute
		queue *Queue // if there is no route
	}
	open := map[destination]*openPack{}
	var latest [spaces]*Put
	for i := range puts {
		p := &puts[i]
		body, sp := p.Message.Payload(), p.space()
		if len(body) < minSharedBody || p.Body.pack != 0 && p.Body.space == sp {
			continue
		}
		if before := latest[sp]; before != nil && sameBytes(body, before.Message.Payload()) {
			p.staged, p.packOffset = before.staged, before.packOffset
			continue
		}
		to := destination{packRoute: packRoute{sp, p.Route}}
		if p.Route == 0 {
			to.queue = p.Queue
		}
		pack := open[to]
		if pack == nil || pack.size+len(body) > chunkBytes {
			pack = &openPack{id: layout.PackID{Space: sp}}
			open[to], packs = pack, append(packs, pack)
		}
		p.staged, p.packOffset, latest[sp] = pack, uint32(pack.size), p
		pack.bodies, pack.size = append(pack.bodies, body), pack.size+len(body)
	}
	return packs
}

// writePiece writes a staged pack's piece number n. The first gives it its id.
func (w *builder) writePiece(pack *openPack, n int) {
	pieces := piecesOf(pack.size)
	if n == 0 {
		pack.id.Serial = w.nextSerial() | uint64(pieces-1)<<layout.SerialBits
		if pack.id.Space == durable {
			w.set(layout.StagedKey(w.key[:0], pack.id), nil)
		} else {
			w.header.HasTransient = true
		}
	}
	if pieces == 1 {
		w.writePack(pack)
		return
	}
	rest := pack.bodies[0][n*pieceBytes:] // a pack this large has one body
	w.check(w.out.Set(layout.PieceKey(w.key[:0], pack.id, n), rest[:min(len(rest), pieceBytes)]))
}

// useStaged makes p one more user of the pack that was staged for it.
func (w *builder) useStaged(p *Put) {
	id := p.staged.id
	p.Ref.Pack = id.Serial
	p.Queue.packRefs[id.Space]++
	w.packs.refs[id]++
}

// endStaging comes after the batch's puts. A pack may have found no user, if its
// message was a duplicate or its queue has been deleted.
func (w *builder) endStaging(packs []*openPack) {
	for _, pack := range packs {
		if pack.id.Space == durable {
			w.delete(layout.StagedKey(w.key[:0], pack.id))
		}
		if w.packs.refs[pack.id] == 0 {
			w.packs.refs[pack.id] = 0 // which has writePacks delete it
			w.cleanup.freed(pack.id.Space, layout.SharedOwner, int64(pack.size))
		}
	}
}

// dropStaged deletes the packs whose commit never came.
func (w *builder) dropStaged() {
	w.check(w.store.db.ScanPrefix([]byte{layout.PrefixStaged}, func(serial, _ []byte) error {
		id := layout.PackID{Space: durable, Serial: layout.Number(serial)}
		w.delete(layout.StagedKey(nil, id))
		if w.packRefs(id) == 0 { // a salvage can bring back the marker of a pack in use
			w.deletePack(id)
			w.cleanup.freed(durable, layout.SharedOwner, int64(id.Pieces())*chunkBytes)
		}
		return nil
	}))
}
