package persist

import (
	"fmt"
	"testing"

	"github.com/cairnmq/cairn/persist/internal/layout"
)

func TestCountsSurviveACutAtEveryLengthOfTheJournal(t *testing.T) {
	for _, commits := range []int{1, 2, maxJournalRecords, maxJournalRecords + 1, maxJournalRecords + 2} {
		r := newRig(t)
		var queues []*Queue
		for range minJournalQueues + 1 {
			queues = append(queues, r.durableQueue())
		}
		r.must(r.Commit(onePut(queues[0], "in its own record", 10, true)))
		all := &Batch{Sync: true}
		for _, q := range queues {
			all.Put(&Put{Queue: q, Message: message("in the journal", 10), Durable: true}, 10)
		}
		r.must(r.Commit(all))
		for range commits - 1 {
			r.must(r.Commit(onePut(queues[0], "alone", 10, true)))
		}
		drop := &Batch{Sync: true}
		drop.Drop(queues[minJournalQueues])
		r.must(r.Commit(drop))

		for range 2 { // the first start empties the journal
			r.cutPower()
			var got []int64
			for _, q := range r.recovered {
				got = append(got, q.Lanes[0].Count)
			}
			wantEqual(t, fmt.Sprint("the counts after ", commits, " commits"), got, []int64{int64(commits) + 1, 1, 1})
			r.must(r.db.ScanPrefix([]byte{layout.PrefixJournal}, func(_, _ []byte) error { return fmt.Errorf("a start has left a record in the journal") }))
		}
	}
}

func TestASalvageLeavesNoOldCountsOfAnEmptyQueueThatLostItsDefinition(t *testing.T) {
	r := newRig(t)
	lost := r.namedQueue("lost")
	put := onePut(lost, "acked", 10, true)
	r.must(r.Commit(put))
	b := &Batch{Sync: true}
	for i := range minJournalQueues {
		b.Put(&Put{Queue: r.namedQueue(fmt.Sprint(i)), Message: message("kept", 10), Durable: true}, 10)
	}
	b.Remove(lost, put.Puts[0].Ref)
	b.edit(0, func(w *builder) { w.delete(layout.QueueKey(nil, layout.PrefixDefinition, lost.id)) })
	r.must(r.Commit(b))
	r.close()
	if report := r.salvage(); report.Messages != minJournalQueues {
		t.Errorf("the salvage gave %+v", report)
	}
}
