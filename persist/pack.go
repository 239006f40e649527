package persist

import (
	"fmt"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// A pack holds bodies apart from their chunks, and counts the messages that
// refer to it. A body that goes to several queues is stored once, in a pack
// with others bound for the same queues, so that a stalled queue pins only
// bodies of its own. A large body has a pack to itself, so that a search
// through a queue does not read it.
const minSharedBody = 256

type packRoute struct {
	space space
	route uint64
}

type openPack struct {
	id     layout.PackID
	bodies [][]byte
	size   int
}

// placement is where a body was put.
type placement struct {
	first  *byte
	size   int
	id     layout.PackID
	offset uint32
}

// packer is the packs that one commit makes or changes.
type packer struct {
	open   map[packRoute]*openPack
	latest [spaces]placement
	refs   map[layout.PackID]int64
}

func (w *builder) pack(p *Put, sp space, body []byte) {
	at := &w.packs.latest[sp]
	if at.first != &body[0] || at.size != len(body) {
		*at = w.place(packRoute{sp, p.Route}, body)
	}
	p.Ref.Pack, p.packOffset = at.id.Serial, at.offset
	p.Queue.packRefs[sp]++
	w.packs.refs[at.id]++
}

// sharesBodyWith says whether p is another queue's copy of the Put before it, and
// so adds no body of its own.
func (p *Put) sharesBodyWith(before *Put) bool {
	if p.Route == 0 || p.Route != before.Route {
		return false
	}
	a, b := p.Message.Payload(), before.Message.Payload()
	return len(a) >= minSharedBody && sameBytes(a, b)
}

// sameBytes says whether a, which is not empty, and b are one piece of memory.
func sameBytes(a, b []byte) bool { return len(a) == len(b) && &a[0] == &b[0] }

// BodyRef names a body in a pack. Two equal ones name the same bytes. The zero
// value is a body that is stored with its message.
type BodyRef struct {
	pack   uint64
	offset uint32
	space  space
}

// BodyRef gives the place of the message's body.
func (m *Stored) BodyRef() BodyRef {
	if m.Pack == 0 {
		return BodyRef{}
	}
	return BodyRef{m.Pack, uint32(m.packOffset), layout.SpaceOf(m.Durable)}
}

// reuseBody makes p one more user of the pack that its body was read from, and
// is false if there is no such pack any more.
func (w *builder) reuseBody(p *Put, sp space) bool {
	if p.Body.pack == 0 || p.Body.space != sp {
		return false
	}
	id := layout.PackID{Space: sp, Serial: p.Body.pack}
	refs := w.packRefs(id)
	if refs <= 0 {
		return false
	}
	p.Ref.Pack, p.packOffset = id.Serial, p.Body.offset
	p.Queue.packRefs[sp]++
	w.packs.refs[id] = refs + 1
	return true
}

func (w *builder) place(route packRoute, body []byte) placement {
	pack := w.packs.open[route]
	if pack != nil && pack.size+len(body) > chunkBytes {
		w.writePack(pack)
		pack = nil
	}
	if pack == nil {
		pack = &openPack{id: layout.PackID{Space: route.space, Serial: w.nextSerial()}}
		w.packs.open[route] = pack
	}
	at := placement{&body[0], len(body), pack.id, uint32(pack.size)}
	pack.bodies = append(pack.bodies, body)
	pack.size += len(body)
	return at
}

func (w *builder) writePack(pack *openPack) {
	w.key = layout.PackKey(w.key[:0], pack.id, layout.PartData)
	w.check(w.out.SetJoined(w.key, pack.bodies, pack.size))
}

// packRefs counts the messages that use a pack, with this commit's changes so far.
func (w *builder) packRefs(id layout.PackID) int64 {
	refs, known := w.packs.refs[id]
	if !known {
		w.key = layout.PackKey(w.key[:0], id, layout.PartState)
		w.get(w.key, layout.ParseInt(&refs))
	}
	return refs
}

func (w *builder) releasePack(id layout.PackID) {
	refs := w.packRefs(id)
	if refs <= 0 {
		w.check(fmt.Errorf("pack %d is released more often than it is used: %w", id.Serial, codec.ErrDamaged))
	}
	w.packs.refs[id] = refs - 1
}

func (w *builder) deletePack(id layout.PackID) {
	for n := range id.Pieces() {
		w.key = layout.PieceKey(w.key[:0], id, n)
		w.check(w.out.Delete(w.key))
	}
	w.cleanup.garbage.shared[id.Space] = true
}

func (w *builder) writePacks() {
	if len(w.packs.refs) == 0 {
		return
	}
	for _, pack := range w.packs.open {
		w.writePack(pack)
	}
	for id, refs := range w.packs.refs {
		w.key = layout.PackKey(w.key[:0], id, layout.PartState)
		if refs > 0 {
			w.set(w.key, layout.AppendInt(w.value[:0], refs))
			continue
		}
		w.delete(w.key)
		w.deletePack(id)
	}
	clear(w.packs.open)
	clear(w.packs.refs)
	w.packs.latest = [spaces]placement{}
}
