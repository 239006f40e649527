package trace

import (
	"cmp"
	"slices"

	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

// Stamp orders the events of different batches.
type Stamp struct {
	At    int64  // epoch milliseconds
	Order uint64 // rises within one run of the broker
}

// Recorder gathers one batch's events, which are all of one vhost. It implements persist.Tracer.
type Recorder struct {
	Stamp
	Vhost string

	facts  []Facts // of a run of events each, since most are like the one before
	events []recorded
}

type recorded struct {
	IDs
	facts   int32
	put     int32
	number  int32
	indexed bool
}

// NoPut is for an event that does not depend on a Put.
const NoPut = -1

// Add adds an event. If the batch's Put with that index turns out to be a duplicate, the
// event says that instead. Index has it found by the sender's ids in this period too.
func (r *Recorder) Add(ids IDs, f *Facts, put int32, index bool) {
	if n := len(r.facts); n == 0 || r.facts[n-1] != *f {
		r.facts = append(r.facts, *f)
	}
	r.events = append(r.events, recorded{ids, int32(len(r.facts) - 1), put, int32(len(r.events)), index})
}

func (r *Recorder) periodOf(e *recorded) int64 {
	return persist.TracePeriod(r.At, r.facts[e.facts].Window)
}

// WriteTrace writes one record for each period and group: the vhost and the stamp, and then
// each event's serial and number, and its facts unless they are those of the one before.
func (r *Recorder) WriteTrace(w persist.TraceWriter, puts []persist.Put) {
	byRecord := func(a, b recorded) int {
		x, y := groupOf(a.Broker), groupOf(b.Broker)
		return cmp.Or(cmp.Compare(x.Epoch, y.Epoch), cmp.Compare(x.Serial, y.Serial), cmp.Compare(r.periodOf(&a), r.periodOf(&b)))
	}
	if !slices.IsSortedFunc(r.events, byRecord) {
		slices.SortStableFunc(r.events, byRecord)
	}
	var record []byte
	for rest := r.events; len(rest) > 0; {
		first, period, previous := rest[0], r.periodOf(&rest[0]), int32(-1)
		record = codec.Uint(codec.Int(codec.Bytes(record[:0], r.Vhost), r.At), r.Order)
		for ; len(rest) > 0 && byRecord(first, rest[0]) == 0; rest = rest[1:] {
			e := &rest[0]
			if e.put != NoPut && puts[e.put].Duplicate {
				r.markDuplicate(e)
			}
			record = codec.Uint(codec.Uint(record, e.Broker.Serial%(1<<groupBits)), uint64(e.number))
			if record = codec.Bool(record, e.facts != previous); e.facts != previous {
				record, previous = r.facts[e.facts].append(record), e.facts
			}
			for _, hash := range [...]uint64{e.sender, e.correlation} {
				if hash != 0 && e.indexed {
					w.Index(period, hash, persist.TraceID(e.Broker))
				}
			}
		}
		w.Events(period, groupOf(first.Broker), record)
	}
}

func (r *Recorder) markDuplicate(e *recorded) {
	f := r.facts[e.facts]
	f.Kind, f.Queue, f.To, f.Reason, f.DueAt = Dropped, cmp.Or(f.To, f.Queue), "", ReasonDuplicate, 0
	r.facts, e.facts = append(r.facts, f), int32(len(r.facts))
}

// ReasonDuplicate is the Reason of an event whose Put was a duplicate.
const ReasonDuplicate = "duplicate"
