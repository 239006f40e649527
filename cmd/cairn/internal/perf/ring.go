package perf

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"strings"
)

// SequenceMark in a header's value stands for the message's stamp, as 16 hex digits.
const SequenceMark = "{seq}"

const (
	// sequenceSlot holds the mark's place in an encoded frame. No protocol escapes it.
	sequenceSlot = "~~perf~~stamp~~~"
	// allRingsSize is far more than a store compresses as one block, so no block sees a body twice.
	allRingsSize = 1 << 20
	minRingSize  = 32 << 10
	writeSize    = 128 << 10
)

func withSlots(text string) string { return strings.ReplaceAll(text, SequenceMark, sequenceSlot) }

// ring is a cycle of encoded messages with random bodies. They all have the
// same length, so sending a batch is patching stamps and writing one slice.
type ring struct {
	frames []byte
	stride int   // the length of one message
	body   int   // where a message's body begins
	slots  []int // where its headers hold the stamp
	next   int   // where the next message to send begins

	numberer numberer // or nil
}

// newRing encodes messages that go to each target in turn.
func newRing(l client, w *Workload, targets []string) *ring {
	r := &ring{}
	r.numberer, _ = l.(numberer)
	body := make([]byte, w.Size)
	cycle := len(targets) * max(w.Priorities, 1)
	size := max(allRingsSize/w.senders(), minRingSize)
	for i := 0; len(r.frames) < size || i%cycle != 0; i++ {
		_, _ = rand.Read(body) // documented never to fail
		var bodyAt int
		r.frames, bodyAt = l.appendMessage(r.frames, targets[i%len(targets)], uint8(i%cycle/len(targets)), body)
		if i == 0 {
			r.stride, r.body, r.slots = len(r.frames), bodyAt, findSlots(r.frames)
		}
	}
	return r
}

func findSlots(message []byte) (slots []int) {
	for at := 0; ; at += len(sequenceSlot) {
		i := bytes.Index(message[at:], []byte(sequenceSlot))
		if i < 0 {
			return slots
		}
		at += i
		slots = append(slots, at)
	}
}

// batchLimit is the most messages that the next call of take may ask for.
func (r *ring) batchLimit() uint64 {
	return uint64(max(1, min(writeSize, len(r.frames)-r.next)/r.stride))
}

// take returns the next n messages, stamped from first on.
func (r *ring) take(first stamp, n uint64) []byte {
	batch := r.frames[r.next : r.next+int(n)*r.stride]
	for at := 0; at < len(batch); at, first = at+r.stride, first+1 {
		mark := batch[at+r.body:][:stampSize]
		binary.BigEndian.PutUint64(mark, uint64(first))
		for _, slot := range r.slots {
			hex.Encode(batch[at+slot:], mark)
		}
		if r.numberer != nil {
			_, sequence := first.split()
			r.numberer.number(batch[at:at+r.stride], sequence)
		}
	}
	r.next = (r.next + len(batch)) % len(r.frames)
	return batch
}
