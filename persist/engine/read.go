package engine

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// PrefixEnd gives the first key after all those that start with prefix.
func PrefixEnd(prefix []byte) []byte {
	end := append([]byte(nil), prefix...)
	for end[len(end)-1] == 0xFF {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

// Get shows a key's value to read, and says whether it has one.
func (db *DB) Get(key []byte, read func(value []byte) error) (bool, error) {
	return get(db.pebble, key, read)
}

func get(from pebble.Reader, key []byte, read func(value []byte) error) (bool, error) {
	value, closer, err := from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, errors.Join(read(value), closer.Close())
}

// GetFlushed gives the value that a key had at the last flush, or nil.
func (db *DB) GetFlushed(key []byte) (value []byte, err error) {
	it, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: key, UpperBound: PrefixEnd(key), OnlyReadGuaranteedDurable: true})
	if err != nil {
		return nil, err
	}
	if it.First() {
		value, err = it.ValueAndErr()
	}
	value = bytes.Clone(value)
	return value, errors.Join(err, it.Close())
}

// ScanPrefix shows the records whose keys start with prefix, without it.
func (db *DB) ScanPrefix(prefix []byte, visit func(key, value []byte) error) error {
	it, err := db.Iterate(prefix, PrefixEnd(prefix))
	if err != nil {
		return err
	}
	for ok := it.First(); ok && err == nil; ok = it.Next() {
		var value []byte
		if value, err = it.Value(); err == nil {
			err = visit(it.Key()[len(prefix):], value)
		}
	}
	return errors.Join(err, it.Close())
}

// Iterator reads records in the order of their keys, as they were when it was made.
// It should be short-lived, because it keeps deleted files on disk. A seek walks over
// all the deleted keys in its way.
type Iterator pebble.Iterator

func (it *Iterator) raw() *pebble.Iterator { return (*pebble.Iterator)(it) }

// Iterate covers the keys from lower up to upper. Nil is no bound.
func (db *DB) Iterate(lower, upper []byte) (*Iterator, error) {
	it, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	return (*Iterator)(it), err
}

// Clone gives an iterator over other bounds, that sees the database as this one does.
func (it *Iterator) Clone(lower, upper []byte) (*Iterator, error) {
	clone, err := it.raw().Clone(pebble.CloneOptions{IterOptions: &pebble.IterOptions{LowerBound: lower, UpperBound: upper}})
	return (*Iterator)(clone), err
}

// First goes to the first record. Like all moves, it is false at the end and after an
// error.
func (it *Iterator) First() bool { return it.raw().First() }

// Next goes to the next record.
func (it *Iterator) Next() bool { return it.raw().Next() }

// Last goes to the last record, and says whether there is one.
func (it *Iterator) Last() bool { return it.raw().Last() }

// Prev goes back one record, and says whether there is one.
func (it *Iterator) Prev() bool { return it.raw().Prev() }

// SeekGE goes to the first record at or after key.
func (it *Iterator) SeekGE(key []byte) bool { return it.raw().SeekGE(key) }

// Find goes to the record of exactly this key. It skips the tables whose filters rule
// the key out.
func (it *Iterator) Find(key []byte) bool { return it.raw().SeekPrefixGE(key) }

// Valid says whether the iterator is at a record.
func (it *Iterator) Valid() bool { return it.raw().Valid() }

// Key is valid until the next move.
func (it *Iterator) Key() []byte { return it.raw().Key() }

// Value is valid until the next move. A large one is only read when it is asked for.
func (it *Iterator) Value() ([]byte, error) { return it.raw().ValueAndErr() }

// Err says why a move has failed, if not for the end.
func (it *Iterator) Err() error { return it.raw().Error() }

// Close also gives Err.
func (it *Iterator) Close() error { return it.raw().Close() }

// Snapshot is the database as it was between two commits. Unlike an iterator, it may
// be kept for long.
type Snapshot struct{ pebble *pebble.Snapshot }

// NewSnapshot fixes the database as it is now. The caller closes it.
func (db *DB) NewSnapshot() Snapshot { return Snapshot{db.pebble.NewSnapshot()} }

// Get is as DB.Get.
func (s Snapshot) Get(key []byte, read func(value []byte) error) (bool, error) {
	return get(s.pebble, key, read)
}

// Iterate is as DB.Iterate.
func (s Snapshot) Iterate(lower, upper []byte) (*Iterator, error) {
	it, err := s.pebble.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	return (*Iterator)(it), err
}

// Close lets the database forget what only the snapshot shows.
func (s Snapshot) Close() error { return s.pebble.Close() }
