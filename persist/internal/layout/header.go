package layout

import "github.com/cairnmq/cairn/persist/codec"

// Header is the value of HeaderKey, which every commit writes.
type Header struct {
	Commit       uint64
	Serial       uint64 // the last one given to a pack or a shelved message
	LastQueueID  uint64
	HasTransient bool // the transient space may hold something
	Clean        bool // the store was closed, and has not been opened since
}

// Append encodes the header.
func (h *Header) Append(b []byte) []byte {
	b = codec.Uint(codec.Uint(codec.Uint(b, h.Commit), h.Serial), h.LastQueueID)
	return codec.Bool(codec.Bool(b, h.HasTransient), h.Clean)
}

// Parse undoes Append.
func (h *Header) Parse(value []byte) error {
	r := codec.NewReader(value)
	*h = Header{r.Uint(), r.Uint(), r.Uint(), r.Bool(), r.Bool()}
	return r.Err()
}
