// Package persist keeps queues' messages and the broker's definitions on disk. It
// knows no routing, and is not offered as Go API.
//
// Every write is a Batch of logical operations handed to Submit. One committer
// at a time owns all derived state (sequences, chunks, ack records, floors and
// counts) and turns whatever has arrived into one atomic write. It then
// waits until that is durable, and completes the batches in the order in which they
// were submitted. Any goroutine may read.
//
// Readable is not durable: a read can show a batch that has not completed.
// Callers bound their reads by what has completed.
//
// After an I/O error or damage the store fails for good: Failed is closed and
// no further batch completes.
//
// A data folder is used in one of four ways:
//
//   - A Store serves it. Its backend is the local disk, or a cluster's log.
//   - A Copy is a cluster node's, and only applies the entries of that log.
//   - Package repair reads a stopped one, to check, salvage or back it up.
//   - repair.Create fills a new one, from a backup or a salvage.
//
// All four stand on package engine, the database, and on internal/layout, which says
// how records are encoded. docs/architecture.md explains lanes, chunks, packs and
// shelves.
package persist

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/repair"
)

// Options says where a store lives.
type Options struct {
	Dir string
	FS  vfs.FS // nil is the real disk
	Log *slog.Logger
	Now func() int64 // epoch milliseconds; nil is the real clock
	// Leadership, if set, makes the store the writer of a replicated one, in place of
	// Dir and FS.
	Leadership *Leadership
	// LastValue reads a message's head for a queue that has a last-value header. One
	// goroutine at a time calls it.
	LastValue func(head []byte, header string) LastValue
}

func (o Options) folder() engine.Folder {
	return engine.Folder{Dir: o.Dir, FS: o.FS, Log: o.Log}.WithDefaults()
}

// Exists says whether a folder holds a store, whole or not.
func Exists(opts Options) bool { return opts.folder().HasDatabase() }

// Remove deletes the stopped store in a folder, and nothing else there.
func Remove(opts Options) error { return opts.folder().RemoveDatabase() }

// IsDamage says whether an error means that a store's files are not as they
// were written, or do not make a store.
func IsDamage(err error) bool { return engine.IsDamage(err) }

// Store is a data folder that serves.
type Store struct {
	db        *engine.DB // for reads; writes go through backend
	backend   backend
	failure   *engine.Failure
	clock     func() int64
	lastValue func(head []byte, header string) LastValue

	pipeline
	builder *builder // belongs to the committer once it runs

	lastQueueID atomic.Uint64
	synced      atomic.Uint64 // the last commit known to be on disk
	commits     atomic.Uint64
	latency     latencyCounter

	activity    chan struct{} // wakes the janitor
	stopJanitor func()        // and waits for it
}

// Open opens or creates a store, and gives back its durable queues. It reads
// a few small records for each queue and no message.
func Open(opts Options) (*Store, []Recovered, error) {
	s, err := newStore(opts)
	if err != nil {
		return nil, nil, err
	}
	var queues []Recovered
	err = s.failure.Run(func() (err error) {
		if queues, err = s.recover(); err != nil {
			return errors.Join(fmt.Errorf("data folder %s: %w", s.db.Folder().Dir, err), s.backend.close())
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	s.backend.recovered()
	s.startPipeline()
	ctx, cancel := context.WithCancel(context.Background())
	var janitor sync.WaitGroup
	janitor.Go(func() { s.runJanitor(ctx) })
	s.stopJanitor = func() {
		cancel()
		janitor.Wait()
	}
	return s, queues, nil
}

func newStore(opts Options) (*Store, error) {
	s := &Store{clock: opts.Now, lastValue: opts.LastValue, activity: make(chan struct{}, 1)}
	if s.clock == nil {
		s.clock = func() int64 { return time.Now().UnixMilli() }
	}
	if l := opts.Leadership; l != nil {
		s.db, s.backend, s.failure = l.copy.db, l, l.failure
		return s, s.Err()
	}
	local, err := openLocal(opts.folder())
	if err != nil {
		return nil, err
	}
	s.db, s.backend, s.failure = local.db, local, local.db.Failure
	return s, nil
}

// Close completes what was submitted, records a clean stop and closes the
// folder. Nothing may be submitted or read during or after it.
func (s *Store) Close() error {
	return s.failure.Run(func() error {
		s.stopJanitor()
		err := s.Commit(&Batch{Sync: true, task: (*builder).markClean})
		s.stopPipeline()
		if err != nil {
			return errors.Join(err, s.backend.close())
		}
		return s.backend.closeCleanly(s.synced.Load())
	})
}

// Failed is closed when the store has failed. Err then says why.
func (s *Store) Failed() <-chan struct{} { return s.failure.Failed() }

// Err is nil until the store has failed.
func (s *Store) Err() error { return s.failure.Err() }

// Fail stops the store, for damage that only the caller can recognise.
func (s *Store) Fail(cause error) { s.failure.Fail(cause) }

// Format gives the version that may be written. It only ever rises, and a batch
// that is submitted after it has risen is stored after the new number. A single
// broker's is NewestFormat. A cluster's rises once every node reads a newer one.
func (s *Store) Format() Format { return s.backend.format() }

// Backup writes all that is durable, as of one moment between two commits,
// while the store goes on. It must return before the store is closed.
func (s *Store) Backup(w io.Writer) error {
	snapshot := s.db.NewSnapshot()
	return errors.Join(repair.BackUp(snapshot, w, s.failure), snapshot.Close())
}

// Commits counts the atomic writes since Open.
func (s *Store) Commits() uint64 { return s.commits.Load() }

// DiskBytes is the space that the store takes.
func (s *Store) DiskBytes() int64 { return s.db.DiskBytes() }

// FreeBytes is the space left on the store's filesystem, if that is known.
func (s *Store) FreeBytes() (int64, bool) { return s.db.FreeBytes() }

// BallastSpent says that the store started on a full disk by deleting its reserve,
// and should take no new messages until there is room to make it again.
func (s *Store) BallastSpent() bool { return s.db.BallastSpent() }
