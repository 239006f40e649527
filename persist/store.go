// Package persist keeps queues' messages and the broker's definitions in
// Pebble. It knows no routing, and is not offered as Go API.
//
// Every write is a Batch of logical operations handed to Submit. One committer
// at a time owns all derived state (sequences, chunks, ack records, floors and
// counts) and turns whatever has arrived into one atomic Pebble batch. It then
// waits for the fsync, and completes the batches in the order in which they
// were submitted. Any goroutine may read.
//
// Readable is not durable: a read can show a batch that has not completed.
// Callers bound their reads by what has completed.
//
// After an I/O error or damage the store fails for good: Failed is closed and
// no further batch completes.
package persist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// failedWait bounds Open and Close on a failed store, whose goroutines may be
// parked inside Pebble.
const failedWait = 2 * time.Second

// Options says where a store lives.
type Options struct {
	Dir string
	FS  vfs.FS // nil is the real disk
	Log *slog.Logger
	Now func() int64 // epoch milliseconds; nil is the real clock
	// Leadership, if set, makes the store the writer of a replicated one, in place of
	// Dir and FS.
	Leadership *Leadership
}

// Store is an open data folder.
type Store struct {
	opts     Options
	disk     *guardedDisk
	readOnly bool
	logless  bool // it is a Copy's
	ballast  ballast
	db       *pebble.DB
	lock     *pebble.Lock

	pipeline
	builder *builder // belongs to the committer once it runs

	lastQueueID      atomic.Uint64
	synced           atomic.Uint64 // the last commit known to be on disk
	commits          atomic.Uint64
	backgroundErrors atomic.Int64 // since the last flush
	latency          latencyCounter

	activity    chan struct{} // wakes the janitor
	stopJanitor context.CancelFunc
	janitors    sync.WaitGroup

	failOnce sync.Once
	failed   chan struct{}
	err      error
}

func newStore(opts Options) *Store {
	if opts.FS == nil {
		opts.FS = vfs.Default
	}
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	if opts.Now == nil {
		opts.Now = func() int64 { return time.Now().UnixMilli() }
	}
	s := &Store{opts: opts, failed: make(chan struct{}), activity: make(chan struct{}, 1)}
	s.ballast = ballast{disk: opts.FS, dir: opts.Dir, log: opts.Log}
	s.disk = &guardedDisk{FS: opts.FS, store: s}
	return s
}

// Open opens or creates a store, and gives back its durable queues. It reads
// a few small records for each queue and no message.
func Open(opts Options) (*Store, []Recovered, error) {
	s := newStore(opts)
	var queues []Recovered
	err := s.unlessFailed(func() (err error) {
		if err := s.openPebble(); err != nil {
			return err
		}
		if queues, err = s.recover(); err != nil {
			return errors.Join(fmt.Errorf("data folder %s: %w", opts.Dir, err), s.closePebble())
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	if opts.Leadership == nil {
		s.disk.trust()
		s.ballast.ensure()
	}
	s.startPipeline()
	ctx, cancel := context.WithCancel(context.Background())
	s.stopJanitor = cancel
	s.janitors.Go(func() { s.runJanitor(ctx) })
	return s, queues, nil
}

// Close completes what was submitted, records a clean stop and closes the
// folder. Nothing may be submitted or read during or after it.
func (s *Store) Close() error { return s.unlessFailed(s.shutDown) }

// unlessFailed runs work that Pebble may park or panic in, and gives up on it
// soon after the store has failed.
func (s *Store) unlessFailed(work func() error) error {
	done := make(chan error, 1)
	go func() {
		defer close(done)
		defer s.failOnPanic()
		done <- work()
	}()
	select {
	case err := <-done:
		return cmp.Or(s.Err(), err)
	case <-s.failed:
	}
	patience := time.After(failedWait)
	if errors.Is(s.err, ErrNotLeader) {
		patience = nil // nothing is parked, and the copy outlives this store
	}
	select {
	case <-done:
	case <-patience:
	}
	return s.err
}

func (s *Store) shutDown() error {
	s.stopJanitor()
	s.janitors.Wait()
	err := s.Commit(&Batch{Sync: true, task: (*builder).markClean})
	s.stopPipeline()
	if err == nil && s.opts.Leadership == nil {
		// With the log flushed, a damaged log cannot cost a stopped store anything.
		err = errors.Join(s.db.Flush(), s.writeWitness(s.synced.Load()))
	}
	return errors.Join(err, s.closePebble())
}

// Failed is closed when the store has failed. Err then says why.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Err is nil until the store has failed.
func (s *Store) Err() error {
	select {
	case <-s.failed:
		return s.err
	default:
		return nil
	}
}

// Fail stops the store, for damage that only the caller can recognise.
func (s *Store) Fail(cause error) {
	cause = withRemedy(cause)
	if s.stop(fmt.Errorf("the store in %s failed, and nothing more is confirmed: %w", s.opts.Dir, cause)) {
		s.opts.Log.Error("store failed", "dir", s.opts.Dir, "error", cause)
	}
}

// stop says whether err is the first reason.
func (s *Store) stop(err error) (first bool) {
	s.failOnce.Do(func() {
		s.err, first = err, true
		close(s.failed)
	})
	return first
}

// failOn fails the store if err is set, and passes err on.
func (s *Store) failOn(err error) error {
	if err != nil {
		s.Fail(err)
	}
	return err
}

// failOnPanic is deferred around calls into Pebble, which panics when it
// cannot write its log.
func (s *Store) failOnPanic() {
	if p := recover(); p != nil {
		s.Fail(fmt.Errorf("storage engine: %v", p))
	}
}

// Commits counts the atomic writes since Open.
func (s *Store) Commits() uint64 { return s.commits.Load() }

// DiskBytes is the space that the store takes.
func (s *Store) DiskBytes() int64 { return int64(s.db.Metrics().DiskSpaceUsage()) }

// FreeBytes is the space left on the store's filesystem, if that is known.
func (s *Store) FreeBytes() (int64, bool) {
	usage, err := s.opts.FS.GetDiskUsage(s.opts.Dir)
	return int64(usage.AvailBytes), err == nil
}
