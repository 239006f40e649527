// Package engine is the key-value database under the store. It is the only package
// that uses Pebble, apart from Pebble's filesystem interface, and the linter holds
// that. It knows nothing of queues, and is not offered as Go API.
//
// Beside a narrow face for reads and writes, it adds what a broker needs and Pebble
// lacks:
//
//   - An I/O error fails the database and not the process (failure.go, disk.go).
//   - Nothing is deleted until the owner has found the data whole (disk.go).
//   - Synced commits that have vanished are noticed (witness.go).
//   - A start on a full disk has room (ballast.go).
//   - What lies behind damage can still be read (log.go, walk.go).
//
// Much of that relies on how one version of Pebble behaves. upgrade_test.go says what,
// and fails if an upgrade changes it.
package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/cairnmq/cairn/persist/internal/files"
)

// ErrUnreadable is among the causes when a folder's files do not make a database.
var ErrUnreadable = errors.New("the store cannot be opened")

// DB is an open database. Calls that may wait for the disk belong inside its
// Failure's Run, because after a failure they may never return.
type DB struct {
	*Failure
	folder  Folder
	disk    *guardedDisk
	ballast ballast
	pebble  *pebble.DB
	lock    *pebble.Lock

	backgroundErrors atomic.Int64 // since the last flush
}

// Open opens or creates a database that has a log, so that a commit can be synced.
func Open(f Folder) (*DB, error) { return open(f, (*DB).forWriting) }

// OpenWithoutLog is Open for an owner that keeps a log of its own. A crash takes the
// database back to its last flush.
func OpenWithoutLog(f Folder) (*DB, error) {
	return open(f, func(db *DB, o *pebble.Options) {
		db.forWriting(o)
		o.DisableWAL = true
	})
}

// OpenReadOnly opens a database that may be damaged. Damage is then an error of the
// read that meets it, and does not fail the database.
func OpenReadOnly(f Folder) (*DB, error) { return open(f, (*DB).forReading) }

// open has prepare set the options that depend on the use, once it holds the lock.
func open(f Folder, prepare func(*DB, *pebble.Options)) (*DB, error) {
	f = f.WithDefaults()
	db := &DB{Failure: NewFailure(f), folder: f, ballast: ballast{Folder: f}}
	db.disk = &guardedDisk{FS: f.FS, dir: f.Dir, failure: db.Failure}
	err := db.Run(func() (err error) {
		if err = files.MakeDir(f.FS, f.Dir); err == nil {
			db.lock, err = pebble.LockDirectory(f.Dir, f.FS)
		}
		if err != nil {
			return files.CannotLock(f.Dir, err)
		}
		options := db.options()
		prepare(db, options)
		if db.pebble, err = pebble.Open(f.Dir, options); err != nil {
			return errors.Join(cannotOpen(f.Dir, options, err), db.lock.Close())
		}
		if db.Err() != nil {
			return db.Close()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return db, nil
}

func cannotOpen(dir string, o *pebble.Options, err error) error {
	if refusal := files.Refusal(dir, err); refusal != nil {
		return refusal
	}
	if !o.ReadOnly { // whoever only reads is following that remedy already
		err = withRemedy(err)
	}
	return fmt.Errorf("data folder %s: %w: %w", dir, ErrUnreadable, err)
}

// Folder says where the database lives.
func (db *DB) Folder() Folder { return db.folder }

// Trust says that the owner has found the data whole. Until then no file is deleted.
func (db *DB) Trust() { db.disk.trust() }

// Flush writes all that has been committed to tables, and waits until it is durable.
func (db *DB) Flush() error { return db.pebble.Flush() }

// Close needs every iterator and snapshot to have been closed. It does not flush.
func (db *DB) Close() error {
	db.ballast.close()
	return errors.Join(db.pebble.Close(), db.lock.Close())
}

// Compact gives back the space of what has been deleted from lower up to upper.
func (db *DB) Compact(ctx context.Context, lower, upper []byte) error {
	return db.pebble.Compact(ctx, lower, upper, false)
}

// DiskBytes is the space that the database takes.
func (db *DB) DiskBytes() int64 { return int64(db.pebble.Metrics().DiskSpaceUsage()) }

// LiveBytes is the size of the files that a compaction could shrink.
func (db *DB) LiveBytes() uint64 {
	m := db.pebble.Metrics()
	return uint64(m.Total().TablesSize) + m.BlobFiles.LiveSize
}

// FreeBytes is the space left on the database's filesystem, if that is known.
func (db *DB) FreeBytes() (int64, bool) {
	usage, err := db.folder.FS.GetDiskUsage(db.folder.Dir)
	return int64(usage.AvailBytes), err == nil
}

// RangeDeletions counts the ranges that are deleted and not yet compacted away. Every
// read pays for each.
func (db *DB) RangeDeletions(ctx context.Context) (n int, err error) {
	err = db.pebble.ScanInternal(ctx, 0, []byte{0}, []byte{0xFF}, nil, func(_, _ []byte, _ pebble.SeqNum) error {
		n++
		return nil
	}, nil, nil, nil)
	return n, err
}
