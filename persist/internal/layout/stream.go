package layout

import (
	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/offsets"
)

// SummaryKey is that of the summary of a stream's chunk, by that chunk's last offset.
func SummaryKey(b []byte, stream, last uint64) []byte {
	return be64(KindKey(b, Durable, stream, KindSummary), last)
}

// Summary is what retention needs to know in order to delete a chunk unread.
type Summary struct {
	Count, Bytes int64
	LastAt       int64 // when its last message entered the stream
}

// Append encodes the summary.
func (s *Summary) Append(b []byte) []byte {
	return codec.Int(codec.Int(codec.Int(b, s.Count), s.Bytes), s.LastAt)
}

// Parse undoes Append.
func (s *Summary) Parse(value []byte) error {
	r := codec.NewReader(value)
	*s = Summary{r.Int(), r.Int(), r.Int()}
	return r.Err()
}

// ReaderKey is that of a named reader's Progress.
func ReaderKey(b []byte, stream uint64, name string) []byte {
	return append(KindKey(b, Durable, stream, KindReader), name...)
}

// Progress is how far a named reader has come in its stream.
type Progress struct {
	// Done has the offsets that it has acked, or passed over. It has a gap for each
	// message that was unacked when a later one was acked.
	Done offsets.Set
	// SeenBelow is an offset from which on it has given no delivery back.
	SeenBelow uint64
}

// Append encodes the progress.
func (p *Progress) Append(b []byte) []byte { return codec.Uint(p.Done.Append(b), p.SeenBelow) }

// Parse undoes Append.
func (p *Progress) Parse(value []byte) error {
	r := codec.NewReader(value)
	*p = Progress{offsets.Parse(&r), r.Uint()}
	return r.Err()
}
