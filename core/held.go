package core

import (
	"cmp"
	"slices"
)

// held is a delivery that its session has not settled. It keeps a reference,
// and no body.
type held struct {
	tag      uint64
	entry    *entry // nil once it is settled
	consumer *Consumer
	id       MessageID
	deadline int64 // of the consumer timeout, or never
	tx       *Tx   // the open transaction that settles it
}

// slotFree says whether it has stopped counting against the prefetch.
func (h *held) slotFree() bool { return h.tx != nil && h.consumer.spec.TxAckFreesSlot }

// heldList is a session's deliveries in order of tag. Whoever takes one out
// decides what becomes of its message. outbox.mu guards it.
type heldList struct {
	items   []held
	settled int // how many of items are
}

func (list *heldList) search(tag uint64) (int, bool) {
	if len(list.items) > 0 {
		if i := tag - list.items[0].tag; i < uint64(len(list.items)) && list.items[i].tag == tag {
			return int(i), true
		}
	}
	return slices.BinarySearchFunc(list.items, tag, func(h held, tag uint64) int { return cmp.Compare(h.tag, tag) })
}

func (list *heldList) find(tag uint64) *held {
	if i, found := list.search(tag); found && list.items[i].entry != nil {
		return &list.items[i]
	}
	return nil
}

// take settles h, and leaves it in place until trim.
func (list *heldList) take(h *held, v verdict, errorName string) settlement {
	s := settlement{consumer: h.consumer, entry: h.entry, errorName: errorName, verdict: v, slotFree: h.slotFree()}
	if v != neverWritten {
		h.consumer.hasSettled = true
	}
	*h = held{tag: h.tag}
	list.settled++
	return s
}

// takeBack forgets a delivery that the client cannot have read, and is false if
// it has been settled all the same.
func (list *heldList) takeBack(tag uint64) bool {
	h := list.find(tag)
	if h == nil || h.tx != nil {
		return false
	}
	list.take(h, neverWritten, "")
	return true
}

func (list *heldList) trim() {
	n := 0
	for n < len(list.items) && list.items[n].entry == nil {
		n++
	}
	switch list.settled -= n; {
	case n == len(list.items) && cap(list.items) <= 16:
		list.items = list.items[:0]
	case n == len(list.items):
		list.items = nil
	default:
		list.items = list.items[n:]
	}
	if list.settled > 32 && list.settled > len(list.items)/2 {
		list.items, list.settled = slices.DeleteFunc(list.items, func(h held) bool { return h.entry == nil }), 0
	}
}
