package engine

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// MemTableBytes is how much is written before a flush starts.
const MemTableBytes = 32 << 20

// Pebble tries a flush or a compaction that has failed again at once, and for ever.
// These slow that down and end it.
const (
	retryPause = 50 * time.Millisecond
	maxRetries = 200
)

// options gives those that every use shares.
func (db *DB) options() *pebble.Options {
	o := &pebble.Options{
		FS:   db.disk,
		Lock: db.lock,
		// Pinned: value separation is experimental, and an upgrade of the
		// library must not change what is on disk.
		FormatMajorVersion:          pebble.FormatValueSeparation,
		MemTableSize:                MemTableBytes,
		MemTableStopWritesThreshold: 3,
		// Pebble counts memtables against the cache, so this is what they
		// take in steady use plus room for index and filter blocks.
		CacheSize:             2*MemTableBytes + 16<<20,
		L0StopWritesThreshold: 1000,
		Logger:                pebbleLogger{db.Failure},
	}
	// The default scheduler wakes ten times a second to see whether more
	// compactions are allowed at once. Here that number never changes.
	o.CompactionConcurrencyRange = func() (lower, upper int) { return 1, 1 }
	o.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	// Large values are written once to blob files; compactions move only keys.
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

// forWriting makes room to start, and has damage and lasting errors fail the database.
func (db *DB) forWriting(o *pebble.Options) {
	db.ballast.spendIfFull()
	o.EventListener = &pebble.EventListener{
		BackgroundError: func(err error) {
			switch {
			case db.disk.opening(): // Open waits for this flush, and would for ever
				db.failAndPark(err)
			case errors.Is(err, syscall.ENOSPC) || db.backgroundErrors.Add(1) > maxRetries:
				db.Fail(err)
			}
			db.warnAndPause(err)
		},
		FlushEnd: func(info pebble.FlushInfo) {
			if info.Err == nil {
				db.backgroundErrors.Store(0)
			}
		},
		DataCorruption: func(info pebble.DataCorruptionInfo) { db.Fail(fmt.Errorf("%s: %w", info.Path, info.Details)) },
	}
}

// forReading lets a folder open though a file is missing or damaged.
func (db *DB) forReading(o *pebble.Options) {
	o.ReadOnly, o.DisableConsistencyCheck = true, true
	o.EventListener = &pebble.EventListener{
		BackgroundError: db.warnAndPause,
		DataCorruption:  func(pebble.DataCorruptionInfo) {}, // the default is fatal
	}
}

func (db *DB) warnAndPause(err error) {
	db.log.Warn("storage engine", "error", err)
	time.Sleep(retryPause)
}

// pebbleLogger replaces Pebble's own, which would exit the process.
type pebbleLogger struct{ failure *Failure }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.failure.log.Debug("storage engine", "note", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.failure.log.Warn("storage engine", "error", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.failure.failAndPark(fmt.Errorf(format, args...))
}
