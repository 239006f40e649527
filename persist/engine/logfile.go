package engine

import (
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist/internal/files"
)

// logFile is one of Pebble's logs. An error fails the store, and Pebble is told
// that all is well: if it met one while changing logs, it would end the process
// in a way that nothing can recover from. So Pebble's word that a commit is synced
// counts only if the store has not failed.
//
// From then on nothing reaches any log, which leaves them as a power cut would.
type logFile struct {
	vfs.File
	failure *Failure
}

// startLog gives a file in memory after a failure, since Pebble must be given one.
func (d *guardedDisk) startLog(create func() (vfs.File, error)) (f vfs.File, err error) {
	if d.failure.Err() == nil {
		if f, err = create(); err == nil {
			f, err = files.NewAppender(f)
		}
		if d.failure.FailOn(err) == nil {
			return logFile{f, d.failure}, nil
		}
	}
	f, err = vfs.NewMem().Create("void", vfs.WriteCategoryUnspecified)
	return logFile{f, d.failure}, err
}

func (f logFile) do(op func() error) error {
	if f.failure.Err() == nil {
		_ = f.failure.FailOn(op())
	}
	return nil
}

func (f logFile) Write(p []byte) (int, error) {
	return len(p), f.do(func() error {
		_, err := f.File.Write(p)
		return err
	})
}

func (f logFile) Sync() error     { return f.do(f.File.Sync) }
func (f logFile) SyncData() error { return f.do(f.File.SyncData) }

func (f logFile) Close() error {
	_ = f.failure.FailOn(f.File.Close())
	return nil
}
