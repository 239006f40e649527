package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/cairnmq/cairn/persist/codec"
)

// failedWait is how long Run waits for work that may be parked inside Pebble.
const failedWait = 2 * time.Second

const damageRemedy = "so restore a backup, or copy what is whole with `cairn check --salvage`"

// IsDamage says whether an error means that a database's files are not as they were
// written, or do not make a database.
func IsDamage(err error) bool {
	return errors.Is(err, ErrUnreadable) || errors.Is(err, codec.ErrDamaged) || pebble.IsCorruptionError(err)
}

// withRemedy adds the way out to an error that shows damage. A file that the
// manifest names and the folder lacks is damage too.
func withRemedy(err error) error {
	if pebble.IsCorruptionError(err) || errors.Is(err, codec.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("it is damaged, %s: %w", damageRemedy, err)
	}
	return err
}

// Failure holds the first error after which a database, or one user of it, stops for
// good. After a failed write nobody can know what the disk holds, so nothing is retried.
type Failure struct {
	dir string
	log *slog.Logger

	once    sync.Once
	failed  chan struct{}
	err     error
	orderly bool // it came from Stop, so no goroutine is parked
}

// NewFailure makes one that has not happened yet, for a user of the folder.
func NewFailure(f Folder) *Failure {
	return &Failure{dir: f.Dir, log: f.WithDefaults().Log, failed: make(chan struct{})}
}

// Failed is closed at the failure. Err then says why.
func (f *Failure) Failed() <-chan struct{} { return f.failed }

// Err is nil until the failure.
func (f *Failure) Err() error {
	select {
	case <-f.failed:
		return f.err
	default:
		return nil
	}
}

// Fail records and logs an I/O error or damage.
func (f *Failure) Fail(cause error) {
	cause = withRemedy(cause)
	if f.record(fmt.Errorf("the store in %s failed, and nothing more is confirmed: %w", f.dir, cause), false) {
		f.log.Error("store failed", "dir", f.dir, "error", cause)
	}
}

// Stop records a reason that is no fault of the database.
func (f *Failure) Stop(reason error) { f.record(reason, true) }

func (f *Failure) record(err error, orderly bool) (first bool) {
	f.once.Do(func() {
		f.err, f.orderly, first = err, orderly, true
		close(f.failed)
	})
	return first
}

// FailOn fails if err is set, and passes err on.
func (f *Failure) FailOn(err error) error {
	if err != nil {
		f.Fail(err)
	}
	return err
}

// FailOnPanic is deferred around writes, since Pebble panics when it cannot write
// its log.
func (f *Failure) FailOnPanic() {
	if p := recover(); p != nil {
		f.Fail(fmt.Errorf("storage engine: %v", p))
	}
}

// failAndPark never returns. It is for the places where Pebble expects the process to
// have ended, and would do harm if it went on.
func (f *Failure) failAndPark(cause error) {
	f.Fail(cause)
	select {}
}

// Run does work that may be parked or may panic, and gives up on it soon after a
// failure. The failure's error comes before the work's own.
func (f *Failure) Run(work func() error) error {
	done := make(chan error, 1)
	go func() {
		defer close(done)
		defer f.FailOnPanic()
		done <- work()
	}()
	select {
	case err := <-done:
		return cmp.Or(f.Err(), err)
	case <-f.failed:
	}
	timeout := time.After(failedWait)
	if f.orderly {
		timeout = nil // the work will end, and the database may have other users after it
	}
	select {
	case <-done:
	case <-timeout:
	}
	return f.err
}
