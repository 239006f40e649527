package persist

import (
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/persist/codec"
)

// Format is a version of all that Cairn stores, backs up, and sends between a
// cluster's nodes. Each is a superset of the one before, so a store moves to a
// newer one by changing its number alone.
type Format uint32

// The formats. Whatever an older Cairn could not read, or would misread, belongs
// to a new one.
const (
	Format1 Format = 1 + iota
	Format2

	// NewestFormat is the last that this Cairn reads. A store with a higher number
	// is refused.
	NewestFormat = Format2
)

var errNewerFormat = errors.New("run the newer Cairn that wrote it")

// Format gives the version that may be written. It only ever rises, and a batch
// that is submitted after it has risen is stored after the new number. A single
// broker's is NewestFormat. A cluster's rises once every node reads a newer one.
func (s *Store) Format() Format {
	if leadership := s.opts.Leadership; leadership != nil {
		return leadership.copy.Format()
	}
	return NewestFormat
}

func (f Format) append(b []byte) []byte { return codec.Uint(b, uint64(f)) }

func (f *Format) parse(value []byte) error {
	r := codec.NewReader(value)
	version := r.Uint()
	if version > uint64(NewestFormat) {
		return fmt.Errorf("it has storage format %d, and this Cairn reads up to %d: %w", version, NewestFormat, errNewerFormat)
	}
	*f = Format(version)
	return r.Err()
}

func parseFormat(value []byte) error { return new(Format).parse(value) }
