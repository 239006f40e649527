package core

import (
	"cmp"
	"iter"
	"slices"

	"github.com/cairnmq/cairn/core/queue"
)

// delivery is one that its session has not settled. It keeps a reference, and no
// body.
type delivery struct {
	tag      uint64
	entry    *queue.Entry // nil once it is settled
	consumer *Consumer
	id       MessageID
	deadline int64 // of the consumer timeout, or never
	tx       *Tx   // the open transaction that settles it
	// received says that it has stopped counting against the prefetch, and
	// receivedInTx that a rollback undoes that.
	received, receivedInTx bool
	retries                retries
}

// isOpen says whether the client can still give it an outcome.
func (d *delivery) isOpen() bool { return d.entry != nil && d.tx == nil }

// unsettledList is a session's deliveries in order of tag. Whoever takes one out
// decides what becomes of its message. outbox.mu guards it.
type unsettledList struct {
	items   []delivery
	array   []delivery // the whole array that items lies in
	settled int        // how many of items are
	// openFrom is a tag below which none is open, so that ranges which start at the
	// beginning do not pass over a long transaction's deliveries each time.
	openFrom uint64

	// byID is made for a client that names deliveries by their messages. It has the
	// tags up to indexed, and may have some that are settled.
	byID    map[MessageID][]uint64
	indexed uint64
}

func (list *unsettledList) size() int { return len(list.items) - list.settled }

func (list *unsettledList) add(d delivery) {
	if n := len(list.items); n == cap(list.items) {
		list.makeRoom(n)
	}
	list.items = append(list.items, d)
	k := d.consumer
	if k.unsettled++; !k.listsOpen() {
		return
	}
	if k.open = append(k.open, d.tag); len(k.open) > 2*k.unsettled+16 {
		k.open = slices.DeleteFunc(k.open, func(tag uint64) bool { return list.find(tag) == nil })
	}
}

// makeRoom moves the n items, which have crept to the end of their array, to the start
// of one that is at least twice as long. In a steady flow that is the same array.
func (list *unsettledList) makeRoom(n int) {
	if len(list.array) <= 2*n || len(list.array) > 8*n+16 {
		list.array = make([]delivery, 3*n+1)
	}
	list.items = list.array[:copy(list.array, list.items)]
	clear(list.array[n:])
}

// search gives the index of the first item at or after tag.
func (list *unsettledList) search(tag uint64) int {
	if len(list.items) == 0 || tag <= list.items[0].tag {
		return 0
	}
	if i := tag - list.items[0].tag; i < uint64(len(list.items)) && list.items[i].tag == tag {
		return int(i)
	}
	i, _ := slices.BinarySearchFunc(list.items, tag, func(d delivery, tag uint64) int { return cmp.Compare(d.tag, tag) })
	return i
}

// find gives nil unless the delivery is unsettled.
func (list *unsettledList) find(tag uint64) *delivery {
	if i := list.search(tag); i < len(list.items) && list.items[i].tag == tag && list.items[i].entry != nil {
		return &list.items[i]
	}
	return nil
}

// between gives the unsettled deliveries with first <= tag <= last.
func (list *unsettledList) between(first, last uint64) iter.Seq[*delivery] {
	return func(yield func(*delivery) bool) {
		for i := list.search(first); i < len(list.items) && list.items[i].tag <= last; i++ {
			if list.items[i].entry != nil && !yield(&list.items[i]) {
				return
			}
		}
	}
}

func (list *unsettledList) all() iter.Seq[*delivery] { return list.between(0, lastTag) }

// inRange gives the open deliveries of a range.
func (list *unsettledList) inRange(r Range) iter.Seq[*delivery] {
	return func(yield func(*delivery) bool) {
		k := r.only
		if k == nil || r.first == r.last || !k.listsOpen() {
			for d := range list.between(max(r.first, list.openFrom), r.last) {
				if d.isOpen() && (k == nil || k.is(d.consumer)) && !yield(d) {
					return
				}
			}
			return
		}
		for len(k.open) > 0 && !list.isOpen(k.open[0]) {
			k.open = k.open[1:]
		}
		for i, _ := slices.BinarySearch(k.open, r.first); i < len(k.open) && k.open[i] <= r.last; i++ {
			if d := list.find(k.open[i]); d != nil && d.isOpen() && !yield(d) {
				return
			}
		}
	}
}

// orphans gives the open deliveries of consumers that have left.
func (list *unsettledList) orphans() iter.Seq[*delivery] {
	return func(yield func(*delivery) bool) {
		for d := range list.inRange(All()) {
			if d.consumer.left && !yield(d) {
				return
			}
		}
	}
}

func (list *unsettledList) isOpen(tag uint64) bool {
	d := list.find(tag)
	return d != nil && d.isOpen()
}

// restore puts back deliveries that have been taken.
func (list *unsettledList) restore(deliveries []delivery) {
	list.items = append(slices.DeleteFunc(slices.Clone(list.items), func(d delivery) bool { return d.entry == nil }), deliveries...)
	slices.SortFunc(list.items, func(a, b delivery) int { return cmp.Compare(a.tag, b.tag) })
	list.array, list.settled, list.byID = nil, 0, nil
	restored := make([]*delivery, len(deliveries))
	for i := range deliveries {
		restored[i] = list.find(deliveries[i].tag)
		restored[i].consumer.unsettled++
	}
	list.reopen(restored)
}

// findOpen gives the first open delivery of a message, to k if that is set.
func (list *unsettledList) findOpen(id MessageID, k *Consumer) *delivery {
	isWanted := func(d *delivery) bool { return d != nil && d.isOpen() && d.id == id && (k == nil || k.is(d.consumer)) }
	if len(list.items) > 0 && isWanted(&list.items[0]) {
		return &list.items[0]
	}
	if list.byID == nil || len(list.byID) > 2*list.size()+16 {
		list.byID, list.indexed = map[MessageID][]uint64{}, 0
	}
	for d := range list.between(list.indexed+1, lastTag) {
		list.byID[d.id], list.indexed = append(list.byID[d.id], d.tag), d.tag
	}
	tags := list.byID[id]
	for len(tags) > 0 && list.find(tags[0]) == nil {
		tags = tags[1:]
		list.byID[id] = tags
	}
	for _, tag := range tags {
		if d := list.find(tag); isWanted(d) {
			return d
		}
	}
	return nil
}

// take settles d, and leaves it in place until trim.
func (list *unsettledList) take(d *delivery, outcome Outcome, errorName string) settlement {
	k := d.consumer
	s := settlement{consumer: k, entry: d.entry, errorName: errorName, outcome: outcome, wasReceived: d.received, earlierFailures: d.retries.before(outcome)}
	k.unsettled--
	k.hasSettled = k.hasSettled || outcome != Unseen
	*d = delivery{tag: d.tag}
	list.settled++
	return s
}

// reopen undoes a transaction's hold on deliveries.
func (list *unsettledList) reopen(deliveries []*delivery) {
	list.openFrom = 0
	unsorted := map[*holdings]struct{}{}
	for _, d := range deliveries {
		if d.tx = nil; d.consumer.listsOpen() {
			d.consumer.open, unsorted[d.consumer.holdings] = append(d.consumer.open, d.tag), struct{}{}
		}
	}
	for k := range unsorted {
		slices.Sort(k.open)
		k.open = slices.Compact(k.open)
	}
}

func (list *unsettledList) trim() {
	n := 0
	for n < len(list.items) && list.items[n].entry == nil {
		n++
	}
	switch list.settled -= n; {
	case n == len(list.items) && len(list.array) <= 16:
		list.items, list.byID = list.items[:0], nil
	case n == len(list.items):
		list.items, list.array, list.byID = nil, nil, nil
	default:
		list.items = list.items[n:]
	}
	if list.settled > 32 && list.settled > len(list.items)/2 {
		list.items, list.settled = slices.DeleteFunc(list.items, func(d delivery) bool { return d.entry == nil }), 0
	}
}
