package persist

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// walk shows every record that can be read below upper, in order, and reports
// the stretches that cannot.
func (a *audit) walk(db *pebble.DB, upper []byte, visit func(key, value []byte) error) error {
	for from := []byte{0}; from != nil; {
		it, err := db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: upper})
		if err != nil {
			return err
		}
		var unreadable error
		for ok := it.First(); ok; ok = it.Next() {
			from = append(bytes.Clone(it.Key()), 0)
			var value []byte
			if value, unreadable = it.ValueAndErr(); unreadable != nil {
				a.problem("%s cannot be read: %v", a.describe(from[:len(from)-1]), unreadable)
				break
			}
			if err := visit(it.Key(), value); err != nil {
				return errors.Join(err, it.Close())
			}
		}
		if err := it.Close(); unreadable == nil && err == nil {
			return nil
		} else if unreadable == nil {
			next := pastDamage(db, from, upper)
			a.problem("nothing can be read between %s and %s: %v", a.describe(from[:len(from)-1]), a.describe(next), err)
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

// describe says what a key is of, for an operator.
func (a *audit) describe(key []byte) string {
	switch {
	case key == nil:
		return "the end"
	case len(key) == 0:
		return "the start"
	case key[0] == prefixMeta:
		return fmt.Sprintf("the definition %.80q", key[1:])
	case key[0] == prefixJournal:
		return "the journal of counts"
	case key[0] == '!' || key[0] == prefixStaged || len(key) < 9:
		return fmt.Sprintf("the record %q", key)
	case read64(key[1:]) == sharedOwner:
		return fmt.Sprintf("the shared record %x", key[9:])
	}
	name := a.queue(read64(key[1:])).name
	if len(key) == kindLen+10 && key[kindLen-1] == kindChunk {
		lane, last, _ := parseChunkKey(key)
		return fmt.Sprintf("the chunk of %s that ends at message %d of priority %d", name, last, lane)
	}
	if len(key) > kindLen && key[kindLen-1] == kindShelf {
		return "a delayed message of " + name
	}
	return "a record of " + name
}
