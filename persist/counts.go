package persist

import (
	"bytes"
	"slices"

	"github.com/cairnmq/cairn/persist/internal/layout"
)

const (
	minJournalQueues = 3
	// These bound what a start reads, and the work of a checkpoint.
	maxJournalRecords = 128
	maxJournalBytes   = 512 << 10
)

// journal holds the counts of a commit that changes several queues in one record,
// because in a fan-out a key for each queue would double the commit's cost.
//
// A start takes the journal's counts to be newer than the queues' own records. So
// once the journal has a record, all counts go there, until a checkpoint writes them to
// the queues' records and empties it.
type journal struct {
	commits []uint64 // that have a record
	queues  []*Queue // whose latest counts it holds
	bytes   int
}

// touch has this commit store a queue's counts.
func (w *builder) touch(q *Queue) {
	if !q.changed && q.space == durable {
		q.changed = true
		w.changed = append(w.changed, q)
	}
}

func (w *builder) writeCounts() {
	switch j := &w.journal; {
	case len(w.changed) == 0:
	case len(j.commits) == 0 && len(w.changed) < minJournalQueues,
		len(j.commits) >= maxJournalRecords, j.bytes >= maxJournalBytes:
		w.checkpointCounts()
	default:
		w.journalCounts()
	}
}

// takeChanged gives the changed queues that still exist, until the next touch.
func (w *builder) takeChanged() []*Queue {
	changed := w.changed
	w.changed = w.changed[:0]
	return slices.DeleteFunc(changed, func(q *Queue) bool {
		q.changed = false
		return q.dropped
	})
}

func (w *builder) journalCounts() {
	j, commit := &w.journal, w.header.Commit+1
	w.value = w.value[:0]
	for _, q := range w.takeChanged() {
		if !q.journalled {
			q.journalled, j.queues = true, append(j.queues, q)
		}
		w.part = q.appendCounts(w.part[:0])
		w.value = layout.AppendToJournal(w.value, q.id, w.part)
	}
	w.key = layout.JournalKey(w.key[:0], commit)
	w.set(w.key, w.value)
	j.commits, j.bytes = append(j.commits, commit), j.bytes+len(w.value)
}

// checkpointCounts brings every queue's own record up to date, and empties the journal.
func (w *builder) checkpointCounts() {
	j := &w.journal
	for _, q := range j.queues {
		q.journalled = false
		w.touch(q)
	}
	for _, q := range w.takeChanged() {
		w.key = layout.QueueKey(w.key[:0], layout.PrefixCounts, q.id)
		w.value = q.appendCounts(w.value[:0])
		w.set(w.key, w.value)
	}
	for _, commit := range j.commits {
		w.key = layout.JournalKey(w.key[:0], commit)
		w.delete(w.key)
	}
	*j = journal{}
}

// readJournal gives the latest counts in the journal, by queue id. Some of those
// queues may have been dropped.
func (w *builder) readJournal() (map[uint64][]byte, error) {
	latest := map[uint64][]byte{}
	return latest, w.store.db.ScanPrefix([]byte{layout.PrefixJournal}, func(key, value []byte) error {
		w.journal.commits = append(w.journal.commits, layout.Number(key))
		return layout.ParseJournal(bytes.Clone(value), func(id uint64, counts []byte) error {
			latest[id] = counts
			return nil
		})
	})
}

func (q *Queue) appendCounts(b []byte) []byte {
	counts := layout.Counts{Shelved: q.shelved, PackRefs: q.packRefs[durable], TimedChunks: q.timed[durable]}
	b = counts.Append(b)
	for _, l := range q.lanes {
		if l != nil {
			counts := l.counts()
			b = counts.Append(b)
		}
	}
	return b
}

func (l *lane) counts() layout.LaneCounts {
	return layout.LaneCounts{
		Number: l.number, Floor: l.floor, Next: l.next, SeenBelow: l.seenBelow, Count: l.count[durable], Bytes: l.bytes[durable],
	}
}

func (q *Queue) parseCounts(value []byte) error {
	var counts layout.Counts
	if err := counts.Parse(value); err != nil {
		return err
	}
	q.shelved, q.packRefs[durable], q.timed[durable] = counts.Shelved, counts.PackRefs, counts.TimedChunks
	for _, c := range counts.Lanes {
		l := q.lane(c.Number)
		l.floor, l.next, l.seenBelow, l.recoveredBelow = c.Floor, c.Next, c.SeenBelow, c.Next
		l.count[durable], l.bytes[durable] = c.Count, c.Bytes
	}
	return nil
}
