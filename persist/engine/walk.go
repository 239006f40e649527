package engine

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// Walker is told what a Walk finds.
type Walker struct {
	Record func(key, value []byte) error
	// LostValue is for a key whose value cannot be read.
	LostValue func(key []byte, cause error)
	// LostRange is for a stretch in which not even keys can be read. After is empty at
	// the start, and before is nil at the end.
	LostRange func(after, before []byte, cause error)
}

// Walk shows, in order, every record below upper that can be read, and goes on past
// those that cannot.
func (db *DB) Walk(upper []byte, w Walker) error {
	for from := []byte{0}; from != nil; { // always the last key that was seen, and a zero
		it, err := db.Iterate(from, upper)
		if err != nil {
			return err
		}
		var unreadable error
		for ok := it.First(); ok; ok = it.Next() {
			from = append(bytes.Clone(it.Key()), 0)
			var value []byte
			if value, unreadable = it.Value(); unreadable != nil {
				w.LostValue(from[:len(from)-1], unreadable)
				break
			}
			if err := w.Record(it.Key(), value); err != nil {
				return errors.Join(err, it.Close())
			}
		}
		if err := it.Close(); unreadable == nil && err == nil {
			return nil
		} else if unreadable == nil {
			next := pastDamage(db.pebble, from, upper)
			w.LostRange(from[:len(from)-1], next, err)
			from = next
		}
	}
	return nil
}

// pastDamage finds the first readable key after a stretch that starts at from.
// It tries ever further keys, and goes back from the first that works.
func pastDamage(db *pebble.DB, from, upper []byte) []byte {
	for i := len(from) - 1; i >= 0; i-- {
		for step := 1; int(from[i])+step <= 0xFF; step *= 2 {
			probe := append(bytes.Clone(from[:i]), from[i]+byte(step))
			it, err := db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: upper})
			if err != nil {
				return nil
			}
			ok := it.SeekGE(probe)
			readable := it.Error() == nil
			if readable && !ok {
				ok = it.Last()
			}
			var first []byte
			for ; ok; ok = it.Prev() {
				first = append(first[:0], it.Key()...)
			}
			_ = it.Close() // going back ends at the damage
			if readable {
				return first
			}
		}
	}
	return nil
}
