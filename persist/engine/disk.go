package engine

import (
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist/internal/files"
)

// guardedDisk is the filesystem as Pebble sees it.
//
// Pebble deletes what it takes for obsolete as soon as it has opened, and after
// damage to its log or manifest that is the very data which a salvage needs. So
// nothing is deleted until the store has been found whole.
type guardedDisk struct {
	vfs.FS
	dir     string
	failure *Failure

	mu       sync.Mutex
	trusted  bool
	obsolete []string
}

func (d *guardedDisk) Remove(name string) error {
	d.mu.Lock()
	if d.trusted {
		d.mu.Unlock() // a removal can be slow, and a flush needs the lock
		return d.FS.Remove(name)
	}
	defer d.mu.Unlock()
	d.obsolete = append(d.obsolete, name)
	return nil
}

func (d *guardedDisk) opening() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.trusted
}

func (d *guardedDisk) trust() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range d.obsolete {
		_ = d.FS.Remove(name) // Pebble finds it again at the next start
	}
	d.trusted, d.obsolete = true, nil
}

// Create makes a new manifest's name durable before the marker that points to
// it. Pebble syncs the folder only after both, and a power cut in between may
// keep the marker alone.
func (d *guardedDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasPrefix(d.PathBase(name), "marker.") {
		if err := files.SyncDir(d.FS, d.PathDir(name)); err != nil {
			return nil, err
		}
	}
	if strings.HasSuffix(name, logSuffix) {
		return d.startLog(func() (vfs.File, error) { return d.FS.Create(name, category) })
	}
	f, err := d.FS.Create(name, category)
	switch {
	case d.opening() && strings.HasSuffix(name, ".dbtmp"):
		return criticalFile{f, d}, d.failHard(err)
	case err == nil && strings.HasSuffix(name, ".blob"):
		return criticalFile{f, d}, nil
	}
	return f, err
}

// ReuseForWrite is used by Pebble only for its logs.
func (d *guardedDisk) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.startLog(func() (vfs.File, error) { return d.FS.ReuseForWrite(from, to, category) })
}

// Open shows Pebble an empty options file. That file has no checksum and says
// nothing that DB.options does not, so damage to it must not stop a start.
func (d *guardedDisk) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	if strings.HasPrefix(d.PathBase(name), "OPTIONS-") {
		return vfs.NewMemFile(nil), nil
	}
	return d.FS.Open(name, opts...)
}

// OpenDir guards the syncs of the data folder. See failHard.
func (d *guardedDisk) OpenDir(name string) (vfs.File, error) {
	dir, err := d.FS.OpenDir(name)
	if err != nil || name != d.dir {
		return dir, err
	}
	return criticalFile{dir, d}, nil
}

// Rename is used by Pebble only for its options file. See failHard.
func (d *guardedDisk) Rename(from, to string) error { return d.failHard(d.FS.Rename(from, to)) }

// failHard fails the database and parks the caller if err is set. It is for the errors
// that would end the whole process if Pebble saw them: Pebble panics on a goroutine
// of its own if it cannot sync the folder or finish a blob file, and if the last steps
// of its Open fail, which write the options file, it frees memory that is still in use.
func (d *guardedDisk) failHard(err error) error {
	if err != nil {
		d.failure.failAndPark(err)
	}
	return nil
}

// criticalFile is one whose errors Pebble must not see. See failHard.
type criticalFile struct {
	vfs.File
	disk *guardedDisk
}

func (f criticalFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	return n, f.disk.failHard(err)
}

func (f criticalFile) SyncTo(length int64) (bool, error) {
	full, err := f.File.SyncTo(length)
	return full, f.disk.failHard(err)
}

func (f criticalFile) SyncData() error { return f.disk.failHard(f.File.SyncData()) }
func (f criticalFile) Sync() error     { return f.disk.failHard(f.File.Sync()) }
func (f criticalFile) Close() error    { return f.disk.failHard(f.File.Close()) }

func (d *guardedDisk) Unwrap() vfs.FS { return d.FS }
