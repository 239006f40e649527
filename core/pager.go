package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

// One read looks at this much, so that a long search leaves turns for the
// queue's other consumers.
const (
	readStepBytes    = 4 << 20
	readStepMessages = 16 << 10
	// fetchSpan is how far apart two messages may lie and still be fetched by
	// one scan.
	fetchSpan = 64
)

// query is one read of a lane: the messages with from <= seq < to that pass
// its filters, up to a page of them.
type query struct {
	lane      *lane
	from, to  uint64
	selector  *selector.Selector
	group     uint64 // if not 0, only this group
	bodies    bool   // the entries get their messages
	pageBytes int64
}

// decoder turns what a scan shows into entries.
type decoder struct {
	queue   *queue
	head    Message
	subject subject
	// notBefore holds the end of the redelivery delay of each entry that it
	// has made in stateWaiting.
	notBefore map[*entry]int64
}

// parse reads a stored message's head. It fails the store if that is damaged.
func (d *decoder) parse(m *persist.Stored) bool {
	err := d.head.parseHead(m.Head)
	if err != nil {
		d.queue.broker.store.Fail(fmt.Errorf("message %d of queue %q: %w", m.Seq, d.queue.name, err))
	}
	return err == nil
}

// message gives the message that was just parsed, with its body.
func (d *decoder) message(m *persist.Stored) *Message {
	msg := d.head.owned(m.Body())
	msg.bodyRef = m.BodyRef()
	return msg
}

// entry makes an entry for the message that was just parsed.
func (d *decoder) entry(l *lane, m *persist.Stored, now int64) *entry {
	e := &entry{
		ref: m.Ref, tie: storedTie, at: m.At, expires: m.Expires, group: d.head.group, preserve: d.head.preserve,
		headSize: uint32(len(m.Head)), failures: m.Failures, seen: m.Seen || m.Seq < l.seenBelow,
	}
	if m.NotBefore > now {
		if d.notBefore == nil {
			d.notBefore = map[*entry]int64{}
		}
		e.state, d.notBefore[e] = stateWaiting, m.NotBefore
	}
	return e
}

// unlocked runs a read of the store. The caller holds workMu and the lock,
// which is let go meanwhile. It is false if the read or the queue is no more
// good.
func (q *queue) unlocked(read func(d *decoder) error) bool {
	d := decoder{queue: q}
	q.reading = true
	q.unlock()
	err := cmp.Or(read(&d), q.broker.store.Err())
	q.lock()
	q.reading, q.notBefore = false, d.notBefore
	return err == nil && !q.deleted.Load()
}

// read runs a query, as unlocked does. It gives entries that are not yet in
// the lane, and the sequence up to which it has looked.
func (q *queue) read(plan query) (found []*entry, reached uint64, ok bool) {
	l, now := plan.lane, q.now
	reached = plan.to
	ok = q.unlocked(func(d *decoder) error {
		var kept, looked, count int64
		return q.broker.store.Scan(q.store, l.number, plan.from, plan.to, func(m *persist.Stored) bool {
			if !d.parse(m) {
				return false
			}
			if (plan.group == 0 || plan.group == d.head.group) &&
				d.subject.matches(plan.selector, &d.head, m.Failures, m.Seen || m.Seq < l.seenBelow) {
				e := d.entry(l, m, now)
				if kept += entryCost; plan.bodies {
					e.msg = d.message(m)
					kept += e.msg.cost()
				}
				found = append(found, e)
			}
			looked += int64(len(m.Head)) + min(int64(m.Size), readStepBytes/64)
			if count++; kept < plan.pageBytes && looked < readStepBytes && count < readStepMessages {
				return true
			}
			reached = m.Seq + 1
			return false
		})
	})
	return found, reached, ok
}

// absorb adds to a lane those of a read's entries that it lacks.
func (q *queue) absorb(l *lane, found []*entry) {
	fresh := make([]*entry, 0, len(found))
	last := position{}
	if len(l.entries) > 0 {
		last = l.entries[len(l.entries)-1].position()
	}
	for _, e := range found {
		if e.ref.Seq < l.frontier || !last.before(e.position()) && l.find(e.ref.Seq) != nil {
			continue
		}
		fresh = append(fresh, e)
		if e.msg != nil {
			q.load(e, e.msg)
		}
		if e.state == stateWaiting {
			q.countReady(l, -1, -int64(e.ref.Size))
			q.wait(e, q.notBefore[e])
			q.unload(e)
		}
	}
	n := int64(len(fresh))
	l.insert(fresh)
	l.onDisk -= n
	q.onDisk -= n
	q.usage.entries += n
	l.advanceFrontier(l.frontier)
}

// page moves a lane's frontier on by one read. The caller holds workMu and the
// lock.
func (q *queue) page(l *lane, bodies bool) {
	plan := query{lane: l, from: l.frontier, to: l.end, bodies: bodies, pageBytes: q.pageBytes()}
	if l.onDisk > 0 {
		found, reached, ok := q.read(plan)
		if !ok {
			return
		}
		q.absorb(l, found)
		l.advanceFrontier(reached)
	}
	l.wantPage = false
	if l.onDisk < 0 || l.onDisk > 0 && l.frontier == l.end {
		q.broker.store.Fail(fmt.Errorf("the count of queue %q differs from its stored messages by %d", q.name, l.onDisk))
	}
}

// readAhead asks for the next page before the consumers have run out.
func (q *queue) readAhead() {
	if q.onDisk == 0 || len(q.consumers) == 0 || q.usage.messages >= min(q.allowance()/2, 2*maxPageBytes) {
		return
	}
	for _, l := range q.lanes {
		if l.onDisk > 0 {
			// Entries without messages do not show in the usage.
			l.wantPage = l.wantPage || l.ready-l.onDisk < readStepMessages
			return
		}
	}
}

// reload gives a page of ready entries their messages again. The caller holds
// workMu and the lock.
func (q *queue) reload(l *lane) {
	var wanted []*entry
	room := q.pageBytes()
	i, _ := l.search(l.wantBodies.position())
	for _, e := range l.entries[i:min(len(l.entries), i+readStepMessages)] {
		if e.state == stateReady && e.msg == nil {
			wanted = append(wanted, e)
			if room -= int64(e.ref.Size) + int64(e.headSize) + messageCost; room <= 0 {
				break
			}
		}
	}
	var messages []*Message
	if !q.unlocked(func(d *decoder) (err error) { messages, err = d.fetch(wanted); return err }) {
		return
	}
	l.wantBodies = nil
	for i, e := range wanted {
		if e.state == stateReady && e.msg == nil {
			if messages[i] == nil {
				q.lost(e)
				return
			}
			q.load(e, messages[i])
		}
	}
}

// lost fails the store, which lacks a message that is still queued.
func (q *queue) lost(e *entry) {
	q.broker.store.Fail(fmt.Errorf("message %d of queue %q is missing", e.ref.Seq, q.name))
}

// fetch reads the messages of stored entries, and needs no lock. One that has
// been removed is nil.
func (d *decoder) fetch(entries []*entry) ([]*Message, error) {
	messages := make([]*Message, len(entries))
	order := make([]int, len(entries))
	for i := range order {
		order[i] = i
	}
	ref := func(i int) persist.Ref { return entries[order[i]].ref }
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(entries[a].ref.Lane, entries[b].ref.Lane), cmp.Compare(entries[a].ref.Seq, entries[b].ref.Seq))
	})
	for start, end := 0, 0; start < len(order); start = end {
		for end++; end < len(order) && ref(end).Lane == ref(start).Lane && ref(end).Seq-ref(end-1).Seq <= fetchSpan; {
			end++
		}
		next := start
		err := d.queue.broker.store.Scan(d.queue.store, ref(start).Lane, ref(start).Seq, ref(end-1).Seq+1, func(m *persist.Stored) bool {
			for ; next < end && ref(next).Seq <= m.Seq; next++ {
				if ref(next).Seq == m.Seq && d.parse(m) {
					messages[order[next]] = d.message(m)
				}
			}
			return next < end
		})
		if err != nil {
			return nil, err
		}
	}
	return messages, nil
}
