package persist

import (
	"slices"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// A chunk is a run of one commit's messages for one lane and one space. One key for
// many messages is what makes small messages cheap.
const (
	chunkBytes    = 64 << 10
	chunkMessages = 1024
)

// ExpiryStep is the grain of the expiry index, in milliseconds.
const ExpiryStep = 25

// ExpiryDue is the time at which the expiry index lists a deadline.
func ExpiryDue(expires int64) int64 { return (expires + ExpiryStep - 1) / ExpiryStep * ExpiryStep }

func (p *Put) appendRecord(b []byte) []byte {
	record := layout.Record{
		At: p.At, Expires: p.Expires, Failures: p.Failures, Head: p.head,
		Size: p.Ref.Size, Body: p.Message.Payload(), Pack: p.Ref.Pack, PackOffset: uint64(p.packOffset),
	}
	return record.Append(b)
}

// parseRecord reads the next record into m, and is false for a hole.
func parseRecord(r *codec.Reader, m *Stored) bool {
	var record layout.Record
	if !record.Parse(r) {
		return false
	}
	m.At, m.Expires, m.Head = record.At, record.Expires, record.Head
	m.Mark = Mark{Failures: record.Failures, Seen: record.Failures > 0}
	m.Size, m.body, m.Pack, m.packOffset = record.Size, record.Body, record.Pack, record.PackOffset
	return true
}

// sealChunks gives the waiting puts their sequences and writes them.
func (w *builder) sealChunks() {
	for _, l := range w.filling {
		for puts := l.filling; len(puts) > 0; {
			puts = puts[w.writeChunk(l, puts):]
		}
		clear(l.filling)
		l.filling = l.filling[:0]
		if cap(l.filling) > 64 && len(w.filling) > 16 {
			l.filling = nil
		}
	}
	clear(w.filling)
	w.filling = w.filling[:0]
}

// writeChunk writes as many of puts as belong in one chunk, and says how many.
func (w *builder) writeChunk(l *lane, puts []*Put) int {
	isDurable := puts[0].Ref.Durable
	value := layout.StartChunk(w.value)
	var dues []int64
	var bytes int64
	n := 0
	for n < min(len(puts), chunkMessages) && len(value) < chunkBytes && puts[n].Ref.Durable == isDurable {
		p := puts[n]
		value = p.appendRecord(value)
		bytes += int64(p.Ref.Size)
		if p.Expires != 0 {
			if due := ExpiryDue(p.Expires); !slices.Contains(dues, due) {
				dues = append(dues, due)
			}
		}
		n++
	}
	for i, p := range puts[:n] {
		p.Ref.Seq, p.Ref.Index, p.Ref.Count = l.next+uint64(i), uint16(i), uint16(n)
	}
	layout.EndChunk(value, n)
	sp := layout.SpaceOf(isDurable)
	l.next += uint64(n)
	l.count[sp] += int64(n)
	l.bytes[sp] += bytes
	w.key = layout.ChunkKey(w.key[:0], sp, l.queue.id, l.number, l.next-1, layout.PartData)
	w.set(w.key, value)
	w.value = value
	w.summarize(l.queue, puts[:n], len(value))
	if dues != nil {
		w.indexExpiry(l, puts[0].Ref, dues)
	}
	return n
}

// indexExpiry enters a new chunk in the expiry index. The chunk's state lists
// the entries, so that they are deleted with it.
func (w *builder) indexExpiry(l *lane, ref Ref, dues []int64) {
	st := w.state(l, ref)
	st.Dues = dues
	l.queue.timed[st.space]++
	for _, due := range dues {
		w.key = layout.AppendExpiryKey(w.key[:0], st.space, l.queue.id, ExpiryKey{Due: due, Lane: l.number, Last: st.last})
		w.set(w.key, nil)
	}
}

// rewriteChunk replaces the removed messages of a chunk by holes, so that a
// survivor does not pin their space. Refs stay valid.
func (w *builder) rewriteChunk(id chunkID, sp space) {
	l := id.lane
	if l.queue.dropped {
		return
	}
	var st layout.ChunkState
	if !w.get(layout.ChunkKey(nil, sp, l.queue.id, l.number, id.last, layout.PartState), st.Parse) {
		return // the rest has been removed too
	}
	key := layout.ChunkKey(nil, sp, l.queue.id, l.number, id.last, layout.PartData)
	w.get(key, func(old []byte) error {
		count, r := layout.OpenChunk(old)
		value := layout.StartChunk(w.value)
		var m Stored
		for i := range count {
			record := r.Rest()
			if parseRecord(&r, &m) && !st.IsRemoved(i) {
				value = append(value, record[:len(record)-len(r.Rest())]...)
			} else {
				value = layout.AppendHole(value)
			}
		}
		layout.EndChunk(value, count)
		if len(old)-len(value) >= minRewriteGain {
			w.set(key, value)
			w.cleanup.freed(sp, l.queue.id, int64(len(old)))
		}
		w.value = value
		return r.Err()
	})
}
