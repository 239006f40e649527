package persist

import "testing"

// lookUp gives up to limit of the sequences that Lookup shows.
func (r *rig) lookUp(q *Queue, index uint32, from Posting, limit int) (seqs []uint64) {
	r.t.Helper()
	r.must(r.Lookup(q, index, from, func(seq uint64) bool {
		seqs = append(seqs, seq)
		return len(seqs) < limit
	}))
	return seqs
}

func TestLookupShowsOneHashOfOneLaneInOrder(t *testing.T) {
	const hash = 1<<64 - 1
	r := newRig(t)
	q, other := r.durableQueue(), r.durableQueue()
	r.commit(func(b *Batch) {
		b.Post(q, 1, []Posting{{0, hash, 300}, {0, hash - 1, 4}, {1, hash, 5}, {0, hash, 0}, {0, hash, 7}})
		b.Post(q, 2, []Posting{{0, hash, 8}})
		b.Post(other, 1, []Posting{{0, hash, 9}})
	})
	r.commit(func(b *Batch) { b.Post(q, 1, []Posting{{0, hash, 301}, {0, hash, 1 << 40}}) })

	wantEqual(t, "all", r.lookUp(q, 1, Posting{0, hash, 0}, 9), []uint64{0, 7, 300, 301, 1 << 40})
	wantEqual(t, "from within a record", r.lookUp(q, 1, Posting{0, hash, 7}, 3), []uint64{7, 300, 301})
	wantEqual(t, "from a record's last", r.lookUp(q, 1, Posting{0, hash, 300}, 1), []uint64{300})
	wantEqual(t, "the other lane", r.lookUp(q, 1, Posting{1, hash, 0}, 9), []uint64{5})
	wantEqual(t, "an unknown hash", r.lookUp(q, 1, Posting{0, 3, 0}, 9), nil)

	r.commit(func(b *Batch) { b.DropIndex(q, 1, 7) })
	wantEqual(t, "the dropped index", append(r.lookUp(q, 1, Posting{0, hash, 0}, 9), r.lookUp(q, 1, Posting{1, hash, 0}, 9)...), nil)
	wantEqual(t, "the next index", r.lookUp(q, 2, Posting{0, hash, 0}, 9), []uint64{8})
	wantEqual(t, "the other queue's", r.lookUp(other, 1, Posting{0, hash, 0}, 9), []uint64{9})
}

func TestAnIndexOutlastsNeitherARunNorItsQueue(t *testing.T) {
	post := func(r *rig, q *Queue, seq uint64) { r.commit(func(b *Batch) { b.Post(q, 1, []Posting{{0, 5, seq}}) }) }
	for name, end := range map[string]func(*rig, *Queue){
		"restart":   func(r *rig, _ *Queue) { r.reopen() },
		"power cut": func(r *rig, _ *Queue) { r.cutPower() },
		"drop": func(r *rig, q *Queue) {
			r.commit(func(b *Batch) { b.Drop(q) })
			post(r, q, 2) // from a read that was under way
			r.tidy()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			q := r.durableQueue()
			post(r, q, 1)
			wantEqual(t, "before", r.lookUp(q, 1, Posting{Hash: 5}, 9), []uint64{1})
			end(r, q)
			wantEqual(t, "after", r.lookUp(q, 1, Posting{Hash: 5}, 9), nil)
		})
	}
}
