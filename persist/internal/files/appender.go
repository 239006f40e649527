package files

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	blockBytes = 4 << 10
	// A write below smallBytes that makes the file longer is followed by up to
	// aheadBytes of zeros. For a larger one, the zeros would cost more than they save.
	smallBytes = 64 << 10
	aheadBytes = 256 << 10
)

// Appender writes a log from its start, so that its syncs are cheap.
//
// A sync of blocks that the file already has takes half as long as one that makes
// the file longer, because it changes no metadata. So an Appender writes zeros
// ahead of itself, and its reader must take zeros for the end. It writes whole
// blocks, and past the page cache where it can: a log is seldom read while it is being
// written, and the cache would write a whole large folio for each small change.
//
// Nothing is certain to reach the file before a sync.
type Appender struct {
	vfs.File
	memory  *blockMemory
	pending []byte // the file from at on; it is the start of memory
	at      int64  // the start of a block
	dirty   bool   // pending has bytes that the file lacks
	size    int64
}

// NewAppender takes over a new file, or an old one that is to be overwritten.
func NewAppender(f vfs.File) (*Appender, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	memory := newBlockMemory(f)
	return &Appender{File: f, memory: memory, pending: memory.bytes[:0], size: info.Size()}, nil
}

func (a *Appender) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), cap(a.pending)-len(a.pending))
		a.pending, a.dirty, rest = append(a.pending, rest[:n]...), true, rest[n:]
		if len(a.pending) < cap(a.pending) {
			break
		}
		if err := a.flush(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (a *Appender) flush() error {
	if !a.dirty {
		return nil
	}
	used := len(a.pending)
	end := (used + blockBytes - 1) / blockBytes * blockBytes
	if a.at+int64(end) > a.size && used < smallBytes {
		end = min(end+int(min(a.at, aheadBytes)), cap(a.pending))
	}
	clear(a.pending[used:end])
	if err := a.memory.writeAt(a.File, a.pending[:end], a.at); err != nil {
		return err
	}
	whole := used / blockBytes * blockBytes
	a.size, a.at, a.dirty = max(a.size, a.at+int64(end)), a.at+int64(whole), false
	a.pending = a.pending[:copy(a.pending, a.pending[whole:])]
	return nil
}

// Sync implements vfs.File.
func (a *Appender) Sync() error { return a.flushAnd(a.File.Sync) }

// SyncData implements vfs.File.
func (a *Appender) SyncData() error { return a.flushAnd(a.File.SyncData) }

func (a *Appender) flushAnd(sync func() error) error {
	if err := a.flush(); err != nil {
		return err
	}
	return sync()
}

// Close drops what has been written since the last sync, or some of it.
func (a *Appender) Close() error {
	a.pending = nil
	return errors.Join(a.memory.release(), a.File.Close())
}
