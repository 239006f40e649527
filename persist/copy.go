package persist

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/cairnmq/cairn/persist/codec"
)

// Copy is one node's copy of a replicated store. It changes only by the entries
// of a log that its owner keeps, so it has no log of its own, holds nothing that
// is not committed, and after a crash is as it was at some earlier entry.
type Copy struct {
	store      *Store // without a pipeline
	format     atomic.Uint32
	partial    partial // Apply's
	ctx        context.Context
	cancel     context.CancelFunc
	mu         sync.Mutex
	garbage    []garbage
	reclaiming bool
}

// OpenCopy opens a folder that Import has filled.
func OpenCopy(opts Options) (*Copy, error) {
	s := newStore(opts)
	s.logless = true
	var format Format
	err := s.unlessFailed(func() error {
		if err := s.openPebble(); err != nil {
			return err
		}
		err := s.checkFormat()
		if err == nil {
			_, err = s.get(formatKey, format.parse)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("data folder %s: %w", opts.Dir, err), s.closePebble())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c := &Copy{store: s}
	c.format.Store(uint32(format))
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Format is that of the last entry that the copy has applied.
func (c *Copy) Format() Format { return Format(c.format.Load()) }

// Trust says that the owner has found the copy to be where its log expects.
// Until then none of its files is deleted.
func (c *Copy) Trust() {
	c.store.disk.trust()
	c.store.ballast.ensure()
}

// Close must come after the store of every Leadership, and every Snapshot, has been
// closed.
func (c *Copy) Close() error {
	return c.store.unlessFailed(func() error {
		c.cancel()
		c.store.janitors.Wait()
		err := c.store.Err()
		if err == nil {
			err = c.store.db.Flush()
		}
		return errors.Join(err, c.store.closePebble())
	})
}

// Failed is closed when the copy has failed. Err then says why.
func (c *Copy) Failed() <-chan struct{} { return c.store.failed }

// Err is nil until the copy has failed.
func (c *Copy) Err() error { return c.store.Err() }

// IsDamage says whether an error means that a store's files are not as they
// were written, or cannot be opened.
func IsDamage(err error) bool {
	return errors.Is(err, errUnreadable) || errors.Is(err, codec.ErrDamaged) || pebble.IsCorruptionError(err)
}

// Apply carries out committed entries, and stores with them the owner's record
// of where in the log that is. It may never return if the copy fails.
//
// The parts of a commit wait in memory for the last, and no position is stored
// meanwhile: a restart or a snapshot goes on from before the first. So an entry for
// which IsFirstPart is true must be the first of its call.
func (c *Copy) Apply(entries [][]byte, position []byte) (err error) {
	s := c.store
	defer func() { err = errors.Join(err, s.Err()) }()
	defer s.failOnPanic()
	batch := s.db.NewBatch(pebble.WithMaxRetainedSizeBytes(2 * groupBytes))
	var found []garbage
	format := c.Format()
	for _, entry := range entries {
		switch entry[0] {
		case entryBarrier:
			c.partial = partial{} // its leader was replaced before the last part
		case entryCommit:
			err = joinBatch(batch, entry[1:])
		case entryFirstPart, entryNextPart:
			var whole []byte
			if whole, err = c.partial.add(entry); whole != nil && batch.Empty() {
				err = batch.SetRepr(whole) // which saves a copy
			} else if whole != nil {
				err = joinBatch(batch, whole)
			}
		case entryReclaim:
			found = append(found, parseGarbage(entry[1:]))
		case entryFormat:
			var raised Format
			if err = raised.parse(entry[1:]); err == nil && raised > format {
				format, err = raised, batch.Set(formatKey, entry[1:], nil)
			}
		default:
			err = fmt.Errorf("the leader has sent an entry of kind %d: %w", entry[0], errNewerFormat)
		}
		if err != nil {
			return s.failOn(err)
		}
	}
	if c.partial.size == 0 {
		err = batch.Set(positionKey, position, nil)
	}
	if err := s.failOn(errors.Join(err, batch.Commit(pebble.NoSync), batch.Close())); err != nil {
		return err
	}
	c.format.Store(uint32(format))
	c.reclaim(found)
	return nil
}

// reclaim compacts in the background, one request after another.
func (c *Copy) reclaim(found []garbage) {
	if len(found) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.garbage = append(c.garbage, found...); c.reclaiming {
		return
	}
	c.reclaiming = true
	c.store.janitors.Go(func() {
		for g, ok := c.takeGarbage(); ok; g, ok = c.takeGarbage() {
			c.store.reclaim(c.ctx, g, make(chan struct{}))
		}
	})
}

func (c *Copy) takeGarbage() (all garbage, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.garbage {
		all.merge(g)
	}
	c.reclaiming, c.garbage = len(c.garbage) > 0 && c.ctx.Err() == nil, nil
	return all, c.reclaiming
}

// DurablePosition gives the position that a crash would go back to.
func (c *Copy) DurablePosition() ([]byte, error) {
	it, err := c.store.db.NewIter(&pebble.IterOptions{
		LowerBound: positionKey, UpperBound: prefixEnd(positionKey), OnlyReadGuaranteedDurable: true,
	})
	if err != nil {
		return nil, c.store.failOn(err)
	}
	var position []byte
	if it.First() {
		position, err = it.ValueAndErr()
	}
	return bytes.Clone(position), c.store.failOn(errors.Join(err, it.Close()))
}

// Snapshot is a copy as it was at one position.
type Snapshot struct {
	Position []byte
	store    *Store
	snapshot *pebble.Snapshot
}

// Snapshot fixes the copy as it is now. The caller closes it.
func (c *Copy) Snapshot() (*Snapshot, error) {
	s := &Snapshot{store: c.store, snapshot: c.store.db.NewSnapshot()}
	position, closer, err := s.snapshot.Get(positionKey)
	if err != nil {
		return nil, c.store.failOn(errors.Join(err, s.Close()))
	}
	s.Position = bytes.Clone(position)
	return s, closer.Close()
}

// Export writes the snapshot as a backup.
func (s *Snapshot) Export(w io.Writer) error { return s.store.export(w, s.snapshot) }

// Close lets the copy forget the snapshot.
func (s *Snapshot) Close() error { return s.snapshot.Close() }

// Import makes a folder for OpenCopy from a backup, or an empty one if r is nil.
// An empty one has the first format, since the other nodes may read no later one.
func Import(opts Options, r io.Reader, position []byte) error {
	return create(opts, func(s *Store) error {
		err := s.db.Set(formatKey, Format1.append(nil), pebble.NoSync)
		if err == nil && r != nil {
			err = s.load(r)
		}
		return errors.Join(err, s.db.Set(positionKey, position, pebble.NoSync))
	})
}

// Export writes a stopped single broker's store as a backup.
func Export(opts Options, w io.Writer) error {
	return inspect(opts, newAudit(nil), func(s *Store) error {
		var h header
		_, err := s.get(headerKey, h.parse)
		if err = errors.Join(err, s.checkFormat(), s.checkWitness(h.commit)); err != nil {
			return fmt.Errorf("data folder %s: %w", opts.Dir, err)
		}
		return s.Backup(w)
	})
}
