package engine

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
)

// retainedBatchBytes is how much of a closed batch's memory serves the next one.
const retainedBatchBytes = 4 << 20

// Batch is writes that are committed together or not at all. It copies what it is
// given. Commit, WaitForSync and Close each end its use.
type Batch pebble.Batch

func (b *Batch) raw() *pebble.Batch { return (*pebble.Batch)(b) }

// NewBatch starts an empty one.
func (db *DB) NewBatch() *Batch {
	return (*Batch)(db.pebble.NewBatch(pebble.WithMaxRetainedSizeBytes(retainedBatchBytes)))
}

// NewBatchFor is NewBatch for about so many bytes of writes. A large batch then need
// not be copied as it grows, while everybody's next commit waits.
func (db *DB) NewBatchFor(bytes int) *Batch {
	if bytes < retainedBatchBytes/2 {
		return db.NewBatch()
	}
	return (*Batch)(db.pebble.NewBatchWithSize(min(bytes, MemTableBytes/2), pebble.WithMaxRetainedSizeBytes(retainedBatchBytes)))
}

// Set gives a key a value.
func (b *Batch) Set(key, value []byte) error { return b.raw().Set(key, value, nil) }

// SetJoined is Set for a value that is parts, of size bytes in all. It copies them once.
func (b *Batch) SetJoined(key []byte, parts [][]byte, size int) error {
	op := b.raw().SetDeferred(len(key), size)
	copy(op.Key, key)
	value := op.Value[:0]
	for _, part := range parts {
		value = append(value, part...)
	}
	return op.Finish()
}

// Delete deletes a key.
func (b *Batch) Delete(key []byte) error { return b.raw().Delete(key, nil) }

// DeletePrefix deletes all keys that start with prefix, by a range deletion. That
// slows every read of the database until it is compacted.
func (b *Batch) DeletePrefix(prefix []byte) error {
	return b.raw().DeleteRange(prefix, PrefixEnd(prefix), nil)
}

// Empty says whether the batch has no write.
func (b *Batch) Empty() bool { return b.raw().Empty() }

// Encoded gives the batch as bytes, which last as long as it does. They go into a
// cluster's log and between its nodes, so their format must never change.
func (b *Batch) Encoded() []byte { return b.raw().Repr() }

// Append adds the writes of an encoded batch.
func (b *Batch) Append(encoded []byte) error {
	var from pebble.Batch
	if err := from.SetRepr(encoded); err != nil {
		return err
	}
	return b.raw().Apply(&from, nil)
}

// Adopt is Append for bytes that the caller gives away, which can save copying them.
func (b *Batch) Adopt(encoded []byte) error {
	if b.Empty() {
		return b.raw().SetRepr(encoded)
	}
	return b.Append(encoded)
}

// Commit makes the batch readable. A later sync or flush makes it durable.
func (b *Batch) Commit() error { return errors.Join(b.raw().Commit(pebble.NoSync), b.Close()) }

// StartSync makes the batch readable, and starts to make it and all before it durable.
func (db *DB) StartSync(b *Batch) error { return db.pebble.ApplyNoSyncWait(b.raw(), pebble.Sync) }

// WaitForSync follows StartSync. An error has failed the database.
func (db *DB) WaitForSync(b *Batch) error {
	if db.FailOn(b.raw().SyncWait()) == nil {
		_ = db.FailOn(b.Close())
	}
	return db.Err() // Pebble is not told of a log's errors; see logFile
}

// Close drops a batch that is not to be committed.
func (b *Batch) Close() error { return b.raw().Close() }

// FindInBatch gives the last value that an encoded batch has for key. It is nil if
// there is none, and ok is false if the bytes are no batch.
func FindInBatch(encoded, key []byte) (value []byte, ok bool) {
	for r := batchrepr.Read(encoded); len(r) > 0; {
		_, k, v, ok, _ := r.Next()
		if !ok {
			return nil, false
		}
		if string(k) == string(key) {
			value = v
		}
	}
	return value, true
}

// Set commits one write, as Batch.Commit does.
func (db *DB) Set(key, value []byte) error { return db.pebble.Set(key, value, pebble.NoSync) }

// Delete commits one deletion, as Batch.Commit does.
func (db *DB) Delete(key []byte) error { return db.pebble.Delete(key, pebble.NoSync) }

// Sync makes all that has been committed durable.
func (db *DB) Sync() error { return errors.Join(db.pebble.LogData(nil, pebble.Sync), db.Err()) }
