package persist

import (
	"bytes"
	"fmt"

	"github.com/cairnmq/cairn/persist/internal/layout"
)

// Recovered is a durable queue as Open found it.
type Recovered struct {
	Queue      *Queue
	Definition []byte
	Lanes      []RecoveredLane
	Delayed    int64
	Stuck      int64
	LastSerial uint64 // no shelved message has a higher one
	HasExpiry  bool   // its expiry index has entries
	Keying     RecoveredKeying
}

// RecoveredLane holds Count messages of Bytes in all, with Floor <= Seq < Next.
// A consumer may have seen those below SeenBelow, whatever their marks say.
type RecoveredLane = layout.LaneCounts

func (s *Store) recover() ([]Recovered, error) {
	w := &builder{
		store:   s,
		holders: newHolderCache(),
		states:  stateCache{byID: map[chunkID]*chunkState{}},
		packs:   packer{open: map[packRoute]*openPack{}, refs: map[layout.PackID]int64{}},
		ids:     idState{added: map[string]int64{}, forgetAt: [spaces]int64{transient: Never}},
	}
	s.builder = w
	if s.backend.isReplicated() {
		w.overlay = &overlay{records: map[string]overlaid{}}
	}
	wanted := s.Format() // first, since a cluster's may rise at any time
	stored, err := layout.CheckFormat(s.db)
	if err != nil {
		return nil, err
	}
	if _, err := s.db.Get(layout.HeaderKey, w.header.Parse); err != nil {
		return nil, err
	}
	if err := s.backend.checkLastCommit(w.header.Commit); err != nil {
		return nil, err
	}
	s.lastQueueID.Store(w.header.LastQueueID)
	queues, err := w.recoverQueues()
	if err != nil {
		return nil, err
	}
	if err := w.recoverSweeps(); err != nil {
		return nil, err
	}
	orphans, err := w.recoverKeyings(queues)
	if err != nil {
		return nil, fmt.Errorf("last values: %w", err)
	}
	return queues, w.markOpen(stored, wanted, orphans)
}

func (w *builder) recoverQueues() ([]Recovered, error) {
	var queues []Recovered
	journalled, err := w.readJournal()
	if err != nil {
		return nil, fmt.Errorf("the journal of counts: %w", err)
	}
	err = w.store.db.ScanPrefix([]byte{layout.PrefixDefinition}, func(key, value []byte) (err error) {
		q := &Queue{id: layout.Number(key), space: durable, mayHaveIDs: true}
		if counts, found := journalled[q.id]; found {
			err = q.parseCounts(counts)
			w.touch(q)
		} else {
			_, err = w.store.db.Get(layout.QueueKey(w.key[:0], layout.PrefixCounts, q.id), q.parseCounts)
		}
		if err != nil {
			return fmt.Errorf("queue %d: %w", q.id, err)
		}
		r := Recovered{Queue: q, Definition: bytes.Clone(value), LastSerial: w.header.Serial,
			Delayed: q.shelved[Delayed], Stuck: q.shelved[Stuck], HasExpiry: q.timed[durable] > 0}
		for _, l := range q.lanes {
			if l != nil {
				r.Lanes = append(r.Lanes, w.recoverLane(l))
			}
		}
		queues = append(queues, r)
		return nil
	})
	return queues, err
}

func (w *builder) recoverLane(l *lane) RecoveredLane {
	if l.count[durable] == 0 {
		l.floor = l.next
	} else if !w.header.Clean {
		// Deliveries are not written down, so after a crash any of these may
		// have been seen.
		l.seenBelow = l.next
		w.touch(l.queue)
	}
	return l.counts()
}

// markOpen drops the last run's transient messages and the orphaned records, and records that the
// store is in use, so that the next start knows whether this one crashed. It also raises a
// single broker's format. A cluster's rises by an entry of its log, and so is never
// below the wanted one.
func (w *builder) markOpen(stored, wanted Format, orphans [][]byte) error {
	w.out = w.store.db.NewBatch()
	for _, key := range orphans {
		w.delete(key)
	}
	if w.header.HasTransient {
		w.deletePrefix([]byte{transient.Prefix()})
		w.cleanup.freed(transient, 0, reclaimBytes)
		w.cleanup.freed(transient, layout.SharedOwner, 0)
	}
	w.header.HasTransient, w.header.Clean = false, false
	if stored < wanted {
		w.set(layout.FormatKey, wanted.Append(nil))
	}
	w.dropStaged()
	w.checkpointCounts()
	var p pending
	if err := w.write(&p, true); err != nil {
		return err
	}
	if err := w.store.backend.wait(p.pendingWrite); err != nil {
		return err
	}
	w.store.synced.Store(p.commit)
	if stored != 0 && stored < wanted {
		// A salvage looks for the format in the tables alone. An older Cairn that found
		// its own there would copy newer records from the log, under that number.
		return w.store.db.Flush()
	}
	return nil
}

func (w *builder) markClean() {
	w.header.Clean = true
	w.unsynced = true
}
