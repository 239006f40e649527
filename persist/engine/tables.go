package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2/sstable"
)

// CheckTables verifies every block of every table. Reading the records does not: it
// never touches a filter, and a broker that does stops on a damaged one.
func (db *DB) CheckTables(damaged func(file string, cause error)) error {
	levels, err := db.pebble.SSTables()
	for _, table := range slices.Concat(levels...) {
		name := table.BackingSSTNum.String() + ".sst"
		if err := db.checkTable(name); err != nil {
			damaged(name, err)
		}
	}
	return err
}

func (db *DB) checkTable(name string) error {
	f, err := db.folder.FS.Open(db.folder.Path(name))
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return errors.Join(err, f.Close())
	}
	options := db.options()
	options.EnsureDefaults()
	r, err := sstable.NewReader(context.Background(), readable, options.MakeReaderOptions())
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	return errors.Join(r.ValidateBlockChecksums(), r.Close())
}
