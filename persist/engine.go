package persist

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/internal/files"
)

// A cluster's node keeps everything in ClusterFolder, and has a NodeFile there
// once it holds the cluster's data.
const (
	ClusterFolder = "cluster"
	NodeFile      = "NODE"
)

const memTableBytes = 32 << 20

const damageRemedy = "so restore a backup, or copy what is whole with `cairn check --salvage`"

// withRemedy adds the way out to an error that shows damage. A file that the
// manifest names and the folder lacks is damage too.
func withRemedy(err error) error {
	if pebble.IsCorruptionError(err) || errors.Is(err, codec.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("it is damaged, %s: %w", damageRemedy, err)
	}
	return err
}

func (s *Store) pebbleOptions() *pebble.Options {
	o := &pebble.Options{
		FS:                      s.disk,
		DisableWAL:              s.logless,
		ReadOnly:                s.readOnly,
		DisableConsistencyCheck: s.readOnly,
		Lock:                    s.lock,
		// Pinned: value separation is experimental, and an upgrade of the
		// library must not change what is on disk.
		FormatMajorVersion:          pebble.FormatValueSeparation,
		MemTableSize:                memTableBytes,
		MemTableStopWritesThreshold: 3,
		// Pebble counts memtables against the cache, so this is what they
		// take in steady use plus room for index and filter blocks.
		CacheSize:             2*memTableBytes + 16<<20,
		L0StopWritesThreshold: 1000,
		Logger:                engineLog{s},
		EventListener: &pebble.EventListener{
			BackgroundError: s.onBackgroundError,
			FlushEnd: func(info pebble.FlushInfo) {
				if info.Err == nil {
					s.backgroundErrors.Store(0)
				}
			},
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				if !s.readOnly {
					s.Fail(fmt.Errorf("%s: %w", info.Path, info.Details))
				}
			},
		},
	}
	// The default scheduler wakes ten times a second to see whether more
	// compactions are allowed at once. Here that number never changes.
	o.CompactionConcurrencyRange = func() (lower, upper int) { return 1, 1 }
	o.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	// Chunks are written once to blob files; compactions move only keys.
	o.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled:               true,
			MinimumSize:           512,
			MaxBlobReferenceDepth: 1000,
			RewriteMinimumAge:     30 * time.Second,
			TargetGarbageRatio:    0.3,
		}
	}
	for i := range o.Levels {
		o.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
		o.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	}
	return o
}

// onBackgroundError bounds Pebble's retries of a flush or a compaction, which
// would otherwise come at once and for ever, with a start or a writer waiting.
func (s *Store) onBackgroundError(err error) {
	const pause, tries = 50 * time.Millisecond, 200
	switch {
	case s.readOnly:
	case s.disk.opening():
		_ = s.disk.vital(err)
	case errors.Is(err, syscall.ENOSPC) || s.backgroundErrors.Add(1) > tries:
		s.Fail(err)
	}
	s.opts.Log.Warn("storage engine", "error", err)
	time.Sleep(pause)
}

func (s *Store) openPebble() error {
	if s.opts.Leadership != nil {
		return s.opts.Leadership.attach(s)
	}
	dir := s.opts.Dir
	if _, err := s.opts.FS.Stat(s.opts.FS.PathJoin(dir, ClusterFolder, NodeFile)); err == nil && !s.readOnly {
		return fmt.Errorf("data folder %s belongs to a cluster's node: start it with --node and --peers, "+
			"or make a single broker's data of it with `cairn cluster recover`", dir)
	}
	if err := files.MakeDir(s.opts.FS, dir); err != nil {
		return files.CannotLock(dir, err)
	}
	lock, err := pebble.LockDirectory(dir, s.opts.FS)
	if err != nil {
		return files.CannotLock(dir, err)
	}
	s.lock = lock
	if !s.readOnly {
		s.ballast.spendIfFull()
	}
	if s.db, err = pebble.Open(dir, s.pebbleOptions()); err != nil {
		if refusal := files.Refusal(dir, err); refusal != nil {
			return errors.Join(refusal, lock.Close())
		}
		if !s.readOnly {
			err = withRemedy(err)
		}
		return errors.Join(fmt.Errorf("data folder %s: %w: %w", dir, errUnreadable, err), lock.Close())
	}
	return nil
}

func (s *Store) closePebble() error {
	if s.opts.Leadership != nil {
		return nil
	}
	s.ballast.close()
	return errors.Join(s.db.Close(), s.lock.Close())
}

// engineLog replaces Pebble's logger, which would exit the process.
type engineLog struct{ s *Store }

func (l engineLog) Infof(format string, args ...any) {
	l.s.opts.Log.Debug("storage engine", "note", fmt.Sprintf(format, args...))
}

func (l engineLog) Errorf(format string, args ...any) {
	l.s.opts.Log.Warn("storage engine", "error", fmt.Sprintf(format, args...))
}

// Fatalf parks its caller: Pebble's code after it assumes it never returns.
func (l engineLog) Fatalf(format string, args ...any) {
	l.s.Fail(fmt.Errorf(format, args...))
	select {}
}
