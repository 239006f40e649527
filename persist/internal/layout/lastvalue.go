package layout

import (
	"encoding/binary"

	"github.com/cairnmq/cairn/persist/codec"
)

// Place is where a message lies in its queue: at Index in the chunk of Lane that ends at
// sequence Last.
type Place struct {
	Last  uint64
	Index uint16
	Lane  uint8
}

const placeLen = 1 + 8 + 2

func (p Place) append(b []byte) []byte {
	return binary.BigEndian.AppendUint16(be64(append(b, p.Lane), p.Last), p.Index)
}

// ParsePlace reads the end of a HeldKey or a ReplacedKey.
func ParsePlace(b []byte) (Place, error) {
	if len(b) != placeLen {
		return Place{}, codec.ErrDamaged
	}
	return Place{Lane: b[0], Last: Number(b[1:]), Index: binary.BigEndian.Uint16(b[9:])}, nil
}

// HolderKey is that of the Holder of a last-value key.
func HolderKey(b []byte, sp Space, queue uint64, key string) []byte {
	return append(KindKey(b, sp, queue, KindHolder), key...)
}

// HeldKey is that of the last-value key which a message holds.
func HeldKey(b []byte, sp Space, queue uint64, at Place) []byte {
	return at.append(KindKey(b, sp, queue, KindHeld))
}

// ReplacedKey is that of a message which has been replaced and not yet removed. Its
// value is a Holder.
func ReplacedKey(b []byte, queue uint64, at Place) []byte {
	return at.append(QueueKey(b, PrefixLastValue, queue))
}

// Published orders messages by when the broker accepted them.
type Published struct {
	At     int64
	Serial uint64 // tells apart those of one millisecond
}

// Before says whether p came first.
func (p Published) Before(o Published) bool {
	return p.At < o.At || p.At == o.At && p.Serial < o.Serial
}

// Holder is the latest message of a last-value key, with all that its removal needs.
type Holder struct {
	Place
	Count     uint16 // of its chunk
	Size      uint32
	Pack      uint64
	Published Published
}

// Append encodes the holder.
func (h *Holder) Append(b []byte) []byte {
	for _, n := range [...]uint64{uint64(h.Lane), h.Last, uint64(h.Index), uint64(h.Count), uint64(h.Size), h.Pack, uint64(h.Published.At), h.Published.Serial} {
		b = codec.Uint(b, n)
	}
	return b
}

// Parse undoes Append.
func (h *Holder) Parse(value []byte) error {
	r := codec.NewReader(value)
	h.Lane, h.Last, h.Index, h.Count = uint8(r.Uint()), r.Uint(), uint16(r.Uint()), uint16(r.Uint())
	h.Size, h.Pack, h.Published = uint32(r.Uint()), r.Uint(), Published{int64(r.Uint()), r.Uint()}
	if h.Index >= h.Count || uint64(h.Count) > h.Last+1 {
		r.Reject()
	}
	return r.Err()
}

// Keying is the record of a queue that has last values, or has messages from when it had.
type Keying struct {
	Header   string // that gives a new message its key, or "" for none
	Complete bool   // the messages from before Header was set have their keys too
}

// Append encodes the record.
func (k *Keying) Append(b []byte) []byte { return codec.Bool(codec.Bytes(b, k.Header), k.Complete) }

// Parse undoes Append.
func (k *Keying) Parse(value []byte) error {
	r := codec.NewReader(value)
	k.Header, k.Complete = r.Text(), r.Bool()
	return r.Err()
}
