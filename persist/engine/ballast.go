package engine

import (
	"crypto/rand"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist/internal/files"
)

const (
	ballastName     = "BALLAST"
	maxBallastBytes = 5 * MemTableBytes
)

// ballast is a file that reserves disk space. A start needs space, to turn the log
// into tables, and so does draining a queue. A store that starts on a full disk
// deletes the ballast, and takes no new messages until it has been made again.
//
// The file is filled with random bytes. Blocks that are only allocated are lost
// when the folder is copied, and zeros take no room on a filesystem that
// compresses.
type ballast struct {
	Folder

	mu      sync.Mutex
	spent   bool // it was deleted to start, and has not been made again
	waiting bool // it is to be made once the disk has room
	filling sync.WaitGroup
}

// measure gives the ballast's size on this disk, and the free space.
func (b *ballast) measure() (size, free int64, known bool) {
	usage, err := b.FS.GetDiskUsage(b.Dir)
	size = int64(min(maxBallastBytes, usage.TotalBytes/4))
	return size, int64(usage.AvailBytes), err == nil && size > 0
}

// spendIfFull deletes the ballast if a start might not have room otherwise.
func (b *ballast) spendIfFull() {
	if size, free, known := b.measure(); known && free < size && b.FS.Remove(b.Path(ballastName)) == nil {
		b.Log.Warn("the disk is nearly full, so its reserve is used to start: drain queues or add space", "free", free)
		b.spent = true
	}
}

// ensure makes the ballast whole, at once or when the disk has room.
func (b *ballast) ensure() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tryToMake(); b.waiting && !b.spent {
		b.Log.Warn("the disk has no room for its reserve, so the broker may not start once it is full: add space")
	}
}

// isSpent also makes the ballast again, if the disk has room by now.
func (b *ballast) isSpent() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting {
		b.tryToMake()
	}
	return b.spent
}

// tryToMake leaves at least as much free as the ballast takes. It allocates the
// space at once, and fills it in the background.
func (b *ballast) tryToMake() {
	size, free, known := b.measure()
	if !known {
		return
	}
	var length, allocated int64
	if info, err := b.FS.Stat(b.Path(ballastName)); err == nil {
		length, allocated = info.Size(), files.Allocated(info)
	}
	whole := min(length, allocated) >= size
	if b.waiting = !whole && free+allocated < 2*size; b.waiting {
		return
	}
	if b.spent = false; whole {
		return
	}
	f, err := b.FS.OpenReadWrite(b.Path(ballastName), vfs.WriteCategoryUnspecified)
	if err != nil {
		b.warn(err)
		return
	}
	_ = f.Preallocate(0, size) // where a filesystem cannot, the writes allocate
	b.filling.Go(func() { b.warn(errors.Join(fillRandomly(f, size), f.Close())) })
}

func (b *ballast) warn(err error) {
	if err != nil {
		b.Log.Warn("cannot reserve disk space for a start on a full disk", "error", err)
	}
}

// fillRandomly does not sync: the next start mends what a power cut has left.
func fillRandomly(f vfs.File, size int64) error {
	if f.Fd() == vfs.InvalidFd {
		return nil // a test's filesystem in memory, which has no disk to reserve
	}
	block := make([]byte, 1<<20)
	_, _ = rand.Read(block) // it never fails
	for at := int64(0); at < size; at += int64(len(block)) {
		if _, err := f.WriteAt(block[:min(size-at, int64(len(block)))], at); err != nil {
			return err
		}
	}
	return nil
}

// close waits until the file is filled, so that a stopped store can be copied.
func (b *ballast) close() { b.filling.Wait() }

// KeepBallast makes the reserve whole, for a database that is to serve.
func (db *DB) KeepBallast() { db.ballast.ensure() }

// BallastSpent says that the database was opened on a full disk by deleting its
// reserve, and that there has been no room yet to make it again.
func (db *DB) BallastSpent() bool { return db.ballast.isSpent() }
