package persist

import "testing"

// scanned gives the Refs of lane 0 as a queue gets them after a restart.
func (r *rig) scanned(q *Queue) (refs []Ref) {
	r.t.Helper()
	floor, next := r.bounds(q, 0)
	r.must(r.Scan(q, 0, floor, next, func(m *Stored) bool {
		refs = append(refs, m.Ref)
		return true
	}))
	return refs
}

func TestAnAckKeepsTheEarlierAcksOfItsChunk(t *testing.T) {
	r := newRig(t)
	r.fill(r.durableQueue(), 4, 10)
	r.reopen()
	q := r.recovered[0].Queue
	refs := r.scanned(q)
	if q.lane(0).mayHaveState(refs[0]) {
		t.Error("the first ack in a chunk would read the store")
	}
	r.remove(q, refs[0])
	r.tidy() // the chunk's state leaves memory, and the Refs are older than it
	r.remove(q, refs[1])
	wantEqual(t, "the messages", r.names(q), []string{"m2", "m3"})

	r.reopen()
	q = r.recovered[0].Queue
	r.remove(q, r.scanned(q)[0])
	wantEqual(t, "the messages after a restart", r.names(q), []string{"m3"})
}
