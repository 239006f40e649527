package persist

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/persist/codec"
)

// header is written by every commit.
type header struct {
	commit       uint64
	serial       uint64 // the last one given to a pack or a shelved message
	lastQueueID  uint64
	hasTransient bool // the transient space may hold something
	clean        bool // the store was closed, and has not been opened since
}

func (h *header) append(b []byte) []byte {
	b = codec.Uint(codec.Uint(codec.Uint(b, h.commit), h.serial), h.lastQueueID)
	return codec.Bool(codec.Bool(b, h.hasTransient), h.clean)
}

func (h *header) parse(value []byte) error {
	r := codec.NewReader(value)
	*h = header{r.Uint(), r.Uint(), r.Uint(), r.Bool(), r.Bool()}
	return r.Err()
}

// Recovered is a durable queue as Open found it.
type Recovered struct {
	Queue      *Queue
	Definition []byte
	Lanes      []RecoveredLane
	Delayed    int64
	Stuck      int64
	LastSerial uint64 // no shelved message has a higher one
	HasExpiry  bool   // its expiry index has entries
}

// RecoveredLane holds Count messages of Bytes in all, with Floor <= Seq < Next.
// A consumer may have seen those below SeenBelow, whatever their marks say.
type RecoveredLane struct {
	Number                 uint8
	Floor, Next, SeenBelow uint64
	Count, Bytes           int64
}

func (s *Store) recover() ([]Recovered, error) {
	w := &builder{
		store:  s,
		states: stateCache{byID: map[chunkID]*chunkState{}},
		packs:  packer{open: map[packRoute]*openPack{}, refs: map[packID]int64{}},
		ids:    idState{added: map[string]int64{}, forgetAt: [spaces]int64{transient: Never}},
	}
	s.builder = w
	if s.opts.Leadership != nil {
		w.overlay = &overlay{records: map[string]overlaid{}}
	}
	if err := s.checkFormat(); err != nil {
		return nil, err
	}
	if _, err := s.get(headerKey, w.header.parse); err != nil {
		return nil, err
	}
	if err := s.checkWitness(w.header.commit); err != nil {
		return nil, err
	}
	s.lastQueueID.Store(w.header.lastQueueID)
	queues, err := w.recoverQueues()
	if err != nil {
		return nil, err
	}
	if err := w.recoverSweeps(); err != nil {
		return nil, err
	}
	return queues, w.markOpen()
}

var errUnfinished = errors.New("a restore or a salvage into it was interrupted: empty the folder, and do that again")

func ignore([]byte) error { return nil }

func (s *Store) checkFormat() error {
	if found, err := s.get(unfinishedKey, ignore); found || err != nil {
		return cmp.Or(err, errUnfinished)
	}
	found, err := s.get(formatKey, parseFormat)
	if found || err != nil {
		return err
	}
	it, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	foreign := it.First()
	if err := it.Close(); err != nil {
		return err
	}
	if foreign {
		return fmt.Errorf("it holds a database that is not Cairn's: name another folder with --data")
	}
	return nil
}

func (w *builder) recoverQueues() ([]Recovered, error) {
	var queues []Recovered
	journalled, err := w.readJournal()
	if err != nil {
		return nil, fmt.Errorf("the journal of counts: %w", err)
	}
	err = w.store.scanPrefix([]byte{prefixDefinition}, func(key, value []byte) (err error) {
		q := &Queue{id: read64(key), space: durable, mayHaveIDs: true}
		if counts, found := journalled[q.id]; found {
			err = q.parseCounts(counts)
			w.touch(q)
		} else {
			_, err = w.store.get(queueKey(w.key[:0], prefixCounts, q.id), q.parseCounts)
		}
		if err != nil {
			return fmt.Errorf("queue %d: %w", q.id, err)
		}
		r := Recovered{Queue: q, Definition: bytes.Clone(value), LastSerial: w.header.serial,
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
	} else if !w.header.clean {
		// Deliveries are not written down, so after a crash any of these may
		// have been seen.
		l.seenBelow = l.next
		w.touch(l.queue)
	}
	return RecoveredLane{l.number, l.floor, l.next, l.seenBelow, l.count[durable], l.bytes[durable]}
}

// markOpen drops the last run's transient messages, and records that the
// store is in use, so that the next start knows whether this one crashed.
func (w *builder) markOpen() error {
	w.out = w.store.db.NewBatch()
	if w.header.hasTransient {
		w.deletePrefix([]byte{transient.prefix()})
		w.cleanup.freed(transient, 0, reclaimBytes)
		w.cleanup.freed(transient, sharedOwner, 0)
	}
	w.header.hasTransient, w.header.clean = false, false
	var format Format
	existed := w.get(formatKey, format.parse)
	raises := format < NewestFormat && w.store.opts.Leadership == nil // a cluster's rises by an entry of its log
	if raises {
		w.set(formatKey, NewestFormat.append(nil))
	}
	w.dropStaged()
	w.foldCounts()
	var p pending
	if err := w.write(&p, true); err != nil {
		return err
	}
	if err := w.store.awaitDurable(&p); err != nil {
		return err
	}
	w.store.synced.Store(p.commit)
	if raises && existed {
		// A salvage looks for the format in the tables alone. An older Cairn that found
		// its own there would copy newer records from the log, under that number.
		return w.store.db.Flush()
	}
	return nil
}

func (w *builder) markClean() {
	w.header.clean = true
	w.unsynced = true
}
