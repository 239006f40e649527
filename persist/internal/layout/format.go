package layout

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/engine"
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

// The reasons to refuse a store that is whole.
var (
	ErrNewerFormat = errors.New("run the newer Cairn that wrote it")
	ErrUnfinished  = errors.New("a restore or a salvage into it was interrupted: empty the folder, and do that again")
)

// Append encodes the value of FormatKey.
func (f Format) Append(b []byte) []byte { return codec.Uint(b, uint64(f)) }

// Parse refuses a format that is newer than NewestFormat.
func (f *Format) Parse(value []byte) error {
	r := codec.NewReader(value)
	version := r.Uint()
	if version > uint64(NewestFormat) {
		return fmt.Errorf("it has storage format %d, and this Cairn reads up to %d: %w", version, NewestFormat, ErrNewerFormat)
	}
	*f = Format(version)
	return r.Err()
}

// ReadFormat gives 0 if the database has none.
func ReadFormat(db *engine.DB) (f Format, err error) {
	_, err = db.Get(FormatKey, f.Parse)
	return f, err
}

// IsUnfinished says whether a restore or a salvage into the database was interrupted.
func IsUnfinished(db *engine.DB) (bool, error) {
	return db.Get(UnfinishedKey, func([]byte) error { return nil })
}

// CheckFormat is ReadFormat, but refuses a database that is neither empty nor a
// finished store.
func CheckFormat(db *engine.DB) (Format, error) {
	if unfinished, err := IsUnfinished(db); unfinished || err != nil {
		return 0, cmp.Or(err, ErrUnfinished)
	}
	if f, err := ReadFormat(db); f != 0 || err != nil {
		return f, err
	}
	it, err := db.Iterate(nil, nil)
	if err != nil {
		return 0, err
	}
	foreign := it.First()
	if err := it.Close(); err != nil || !foreign {
		return 0, err
	}
	return 0, errors.New("it holds a database that is not Cairn's: name another folder with --data")
}
