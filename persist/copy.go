package persist

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
	"github.com/cairnmq/cairn/persist/repair"
)

// Copy is one node's copy of a replicated store. It changes only by the entries
// of a log that its owner keeps, so it has no log of its own, holds nothing that
// is not committed, and after a crash is as it was at some earlier entry.
type Copy struct {
	db        *engine.DB
	format    atomic.Uint32
	partial   partial // Apply's
	reclaimer *reclaimer
}

// OpenCopy opens a folder that Import has filled.
func OpenCopy(opts Options) (*Copy, error) {
	db, err := engine.OpenWithoutLog(opts.folder())
	if err != nil {
		return nil, err
	}
	c := &Copy{db: db, reclaimer: newReclaimer(db)}
	err = db.Run(func() error {
		format, err := layout.CheckFormat(db)
		if err != nil {
			return errors.Join(fmt.Errorf("data folder %s: %w", opts.Dir, err), db.Close())
		}
		c.format.Store(uint32(format))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Format is that of the last entry that the copy has applied.
func (c *Copy) Format() Format { return Format(c.format.Load()) }

// Trust says that the owner has found the copy to be where its log expects.
// Until then none of its files is deleted.
func (c *Copy) Trust() {
	c.db.Trust()
	c.db.KeepBallast()
}

// Close must come after the store of every Leadership, and every Snapshot, has been
// closed.
func (c *Copy) Close() error {
	return c.db.Run(func() error {
		c.reclaimer.stop()
		err := c.db.Err()
		if err == nil {
			err = c.db.Flush()
		}
		return errors.Join(err, c.db.Close())
	})
}

// Failed is closed when the copy has failed. Err then says why.
func (c *Copy) Failed() <-chan struct{} { return c.db.Failed() }

// Err is nil until the copy has failed.
func (c *Copy) Err() error { return c.db.Err() }

// Apply carries out committed entries, and stores with them the owner's record
// of where in the log that is. It may never return if the copy fails.
//
// The parts of a commit wait in memory for the last, and no position is stored
// meanwhile: a restart or a snapshot goes on from before the first. So an entry for
// which IsFirstPart is true must be the first of its call.
func (c *Copy) Apply(entries [][]byte, position []byte) (err error) {
	defer func() { err = errors.Join(err, c.db.Err()) }()
	defer c.db.FailOnPanic()
	batch := c.db.NewBatch()
	var found []garbage
	format := c.Format()
	for _, entry := range entries {
		switch entry[0] {
		case entryBarrier:
			c.partial = partial{} // its leader was replaced before the last part
		case entryCommit:
			err = batch.Append(entry[1:])
		case entryFirstPart, entryNextPart:
			var whole []byte
			if whole, err = c.partial.add(entry); whole != nil {
				err = batch.Adopt(whole)
			}
		case entryReclaim:
			found = append(found, parseGarbage(entry[1:]))
		case entryFormat:
			var raised Format
			if err = raised.Parse(entry[1:]); err == nil && raised > format {
				format, err = raised, batch.Set(layout.FormatKey, entry[1:])
			}
		default:
			err = fmt.Errorf("the leader has sent an entry of kind %d: %w", entry[0], layout.ErrNewerFormat)
		}
		if err != nil {
			return c.db.FailOn(err)
		}
	}
	if c.partial.size == 0 {
		err = batch.Set(layout.PositionKey, position)
	}
	if err := c.db.FailOn(errors.Join(err, batch.Commit())); err != nil {
		return err
	}
	c.format.Store(uint32(format))
	for _, g := range found {
		c.reclaimer.add(g)
	}
	return nil
}

// DurablePosition gives the position that a crash would go back to.
func (c *Copy) DurablePosition() ([]byte, error) {
	position, err := c.db.GetFlushed(layout.PositionKey)
	return position, c.db.FailOn(err)
}

// Snapshot is a copy as it was at one position.
type Snapshot struct {
	Position []byte
	records  engine.Snapshot
	failure  *engine.Failure
}

// Snapshot fixes the copy as it is now. The caller closes it.
func (c *Copy) Snapshot() (*Snapshot, error) {
	s := &Snapshot{records: c.db.NewSnapshot(), failure: c.db.Failure}
	found, err := s.records.Get(layout.PositionKey, func(position []byte) error {
		s.Position = bytes.Clone(position)
		return nil
	})
	if !found || err != nil {
		return nil, c.db.FailOn(errors.Join(cmp.Or(err, errors.New("the copy has no position")), s.Close()))
	}
	return s, nil
}

// Export writes the snapshot as a backup.
func (s *Snapshot) Export(w io.Writer) error { return repair.BackUp(s.records, w, s.failure) }

// Close lets the copy forget the snapshot.
func (s *Snapshot) Close() error { return s.records.Close() }

// Import makes a folder for OpenCopy from a backup, or an empty one if r is nil.
// An empty one has the first format, since the other nodes may read no later one.
func Import(opts Options, r io.Reader, position []byte) error {
	return repair.Create(opts.folder(), func(db *engine.DB) error {
		err := db.Set(layout.FormatKey, Format1.Append(nil))
		if err == nil && r != nil {
			err = repair.Load(db, r)
		}
		return errors.Join(err, db.Set(layout.PositionKey, position))
	})
}

// Export writes a stopped single broker's store as a backup.
func Export(opts Options, w io.Writer) error { return repair.BackUpStopped(opts.folder(), w) }
