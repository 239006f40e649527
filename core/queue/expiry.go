package queue

import (
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

// A queue's TTL runs out in queue order, so for it the heads are enough. A
// message's own deadline can come anywhere, and is found through the store's
// expiry index.

// expiryStepChunks is how many entries of the expiry index one read takes.
const expiryStepChunks = 64

type expiryState struct {
	from    persist.ExpiryKey // the expiry index has nothing due before it
	reading bool
	fresh   []*Entry // see Entry.fresh
}

// note takes the deadline of a message that has been stored, or 0.
func (x *expiryState) note(expires int64) {
	if due := persist.ExpiryDue(expires); expires != 0 && due <= x.from.Due {
		x.from = persist.ExpiryKey{Due: due}
	}
}

// giveLastChance lets a message with a lifetime of zero go to a consumer that is
// waiting for it.
func (x *expiryState) giveLastChance(e *Entry) { e.fresh, x.fresh = true, append(x.fresh, e) }

func (x *expiryState) endLastChances() {
	for _, e := range x.fresh {
		e.fresh = false
	}
	x.fresh = nil
}

func (q *Queue) deadline(e *Entry) int64 {
	deadline := int64(never)
	if e.Expires != 0 {
		deadline = e.Expires
	}
	if ttl := q.settings.MessageTTL; ttl != settings.None {
		deadline = min(deadline, e.At+ttl)
	}
	return deadline
}

func (q *Queue) expired(e *Entry) bool {
	deadline := q.deadline(e)
	return deadline <= q.now && (!e.fresh || deadline < e.At)
}

// expireHeads is false if it has to wait for the owner.
func (q *Queue) expireHeads() (done bool) {
	hasTTL := q.settings.MessageTTL != settings.None
	if done = true; !hasTTL && q.expiry.from.Due == never {
		return done
	}
	for _, l := range q.lanes {
		for l.ready > 0 {
			var e *Entry
			if hasTTL {
				e = q.first(l)
			} else if e, _ = q.feeds.plain.window(l).head(); e == nil {
				break // a head that is only in the store is left to the index
			}
			if e != nil && !q.expired(e) {
				break
			}
			if e == nil || !q.dropSoon(l, e, DropExpired) {
				done = false
				break
			}
		}
	}
	return done
}

// headDeadline is when the queue's TTL next runs out.
func (q *Queue) headDeadline() int64 {
	deadline := int64(never)
	if q.settings.MessageTTL == settings.None {
		return deadline
	}
	for _, l := range q.lanes {
		if e := q.first(l); e != nil {
			deadline = min(deadline, q.deadline(e))
		}
	}
	return deadline
}

func (q *Queue) expiryIsDue() bool { return q.expiry.from.Due <= q.now && len(q.drops) < maxDrops }

// readExpired drops the messages that the expiry index lists as due.
func (q *Queue) readExpired() *Read {
	from, now := q.expiry.from, q.now
	next := persist.ExpiryKey{Due: never}
	q.expiry.from, q.expiry.reading = next, true // what arrives meanwhile lowers it
	lanes := map[uint8]laneBounds{}
	for _, l := range q.lanes {
		lanes[l.number] = l.bounds()
	}
	var due []found
	run := func(r *reader) error {
		var keys []persist.ExpiryKey
		err := r.store.ScanExpiry(from, func(key persist.ExpiryKey) bool {
			if key.Due > now || len(keys) == expiryStepChunks {
				next = key
				return false
			}
			keys = append(keys, key)
			return true
		})
		for i := 0; i < len(keys) && err == nil; i++ {
			if len(due) >= maxDrops {
				next = keys[i]
				break
			}
			err = r.store.ScanChunk(keys[i], func(m *persist.Stored) bool {
				if l := lanes[m.Lane]; m.Expires != 0 && m.Expires <= now && m.Seq < l.end && r.parse(m, l) {
					due = append(due, r.found(m))
				}
				return true
			})
		}
		return err
	}
	return q.newRead(run, func() {
		if q.expiry.reading = false; next.Due < q.expiry.from.Due {
			q.expiry.from = next
		}
		for _, f := range due {
			l := q.lane(f.entry.Ref.Lane)
			if e := q.enter(l, f.entry, f.notBefore); e.state == Ready || e.state == Waiting {
				q.drop(l, e, DropExpired)
			}
		}
	})
}
