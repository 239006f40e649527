package queue

import (
	"container/list"
	"iter"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/selector"
)

// Outlet takes what a queue has for one consumer. It must not wait, or call the
// queue.
type Outlet interface {
	// Offer is false if there is no room. The consumer then gets nothing until
	// Queue.Wake. It must not keep d.
	Offer(d *Delivery) bool
	// Drained answers Queue.Drain, with the credit that was left.
	Drained(unused int64)
	// BrowseDone follows a browser's last delivery.
	BrowseDone()
}

// Delivery is a message for a consumer, whose entry stays taken until Settle. A
// browser's has a blank entry, which is not for Settle.
type Delivery struct {
	Entry        *Entry
	Message      *message.Message
	Failures     uint32
	Redelivered  bool
	Remaining    int64 // ready messages behind it
	FirstInGroup bool  // it gives its group to this consumer
}

// ConsumerSpec describes a consumer to its queue.
type ConsumerSpec struct {
	Outlet   Outlet
	Selector *selector.Selector // nil matches all
	Priority int
	// Prefetch bounds its unsettled deliveries, unless it is 0.
	Prefetch int
	// GrantsCredit makes it start with no credit, and get it only by Queue.Grant.
	// Otherwise each settlement gives back the credit that the delivery took.
	GrantsCredit bool
	Sole         bool // the first such consumer gets every message
	Browse       bool // it gets copies of what is ready now, and then ends
	// BrowseUnsettled also gives a browser copies of what is out with consumers.
	BrowseUnsettled bool
	// Source, if set, gives it its messages, and applies its selector.
	Source Source
}

// Consumer is a queue's side of a subscription.
type Consumer struct {
	spec    ConsumerSpec
	feed    *feed
	element *list.Element // in Queue.consumers or Queue.browsers
	browser *browser      // if it is one
	sourced *sourced      // if it has a Source
	fetches bool          // it stands for gets, and is in no list

	credit   credit
	started  bool
	paused   bool
	draining bool
	alone    bool // it holds a message on probation, and gets no other; see onProbation

	place place
	turn  uint64 // of two that may have a message, the lower gets it
	index int    // in the heap that place names

	groups *ownership
	parked []*parkedHeap // its open groups' parked messages, by the lanes' slots
}

// credit is how many more deliveries a consumer may have.
type credit struct {
	prefetch  int // 0 is no bound
	unsettled int
	received  int // of the unsettled ones, those that no longer count against prefetch

	byGrant bool
	granted int64
	used    int64 // by deliveries and drains so far
}

func (c *credit) available() bool {
	return (!c.byGrant || c.granted > 0) && (c.prefetch == 0 || c.unsettled-c.received < c.prefetch)
}

func (c *credit) spend() {
	if c.unsettled++; c.byGrant {
		c.granted, c.used = c.granted-1, c.used+1
	}
}

// Outlet gives the consumer's outlet.
func (k *Consumer) Outlet() Outlet { return k.spec.Outlet }

// Unsettled counts its deliveries that have not been settled.
func (k *Consumer) Unsettled() int { return k.credit.unsettled }

// ownership is nil for gets, which own no group.
func (k *Consumer) ownership() *ownership {
	if k.groups == nil && !k.fetches {
		k.groups = &ownership{consumer: k}
	}
	return k.groups
}

func (k *Consumer) parkedIn(l *lane) *parkedHeap {
	for len(k.parked) <= l.slot {
		k.parked = append(k.parked, new(parkedHeap))
	}
	return k.parked[l.slot]
}

func newConsumer(spec ConsumerSpec) *Consumer {
	return &Consumer{spec: spec, credit: credit{prefetch: spec.Prefetch, byGrant: spec.GrantsCredit}}
}

// NewFetcher makes a consumer for Fetch, which belongs to no queue's list. Only
// the Outlet of its spec counts: the caller bounds what it has unsettled.
func NewFetcher(spec ConsumerSpec) *Consumer {
	k := newConsumer(spec)
	k.fetches = true
	return k
}

// AddConsumer adds a consumer, which gets nothing until Start.
func (q *Queue) AddConsumer(spec ConsumerSpec) *Consumer {
	k := newConsumer(spec)
	if spec.Source != nil {
		q.addSourced(k)
		return k
	}
	if spec.Browse {
		k.browser, k.element = &browser{spans: q.Spans()}, q.browsers.PushBack(k)
		return k
	}
	k.feed, k.element = q.joinFeed(spec.Selector), q.consumers.PushBack(k)
	q.memory.setConsuming(true)
	if q.active == nil && (spec.Sole || q.settings.SingleActive) {
		q.chooseActive()
	}
	if q.settings.GroupRebalance {
		q.rebalance()
	}
	return k
}

// RemoveConsumer takes a consumer off the queue. Its deliveries are still to be
// settled.
func (q *Queue) RemoveConsumer(k *Consumer) {
	if q.Stop(k); k.spec.Browse {
		q.browsers.Remove(k.element)
		return
	}
	q.consumers.Remove(k.element)
	if q.releaseGroups(k); k.feed != nil {
		q.leaveFeed(k.feed)
	}
	if q.active == k {
		q.chooseActive()
	}
	if q.consumers.Len() == 0 {
		q.memory.setConsuming(false)
		q.forgetIdleGroups()
	}
}

// Consumers gives the consumers in order of arrival, without browsers.
func (q *Queue) Consumers() iter.Seq[*Consumer] { return consumersOf(&q.consumers) }

// Browsers gives the browsers.
func (q *Queue) Browsers() iter.Seq[*Consumer] { return consumersOf(&q.browsers) }

func consumersOf(all *list.List) iter.Seq[*Consumer] {
	return func(yield func(*Consumer) bool) {
		for at := all.Front(); at != nil && yield(at.Value.(*Consumer)); {
			at = at.Next()
		}
	}
}

// IsActive is false while another consumer gets every message.
func (q *Queue) IsActive(k *Consumer) bool {
	return (q.active == nil || q.active == k || k.spec.Browse) && (k.sourced == nil || k.spec.Source.Active())
}

// chooseActive decides whether one consumer gets everything, and which.
func (q *Queue) chooseActive() {
	was := q.active
	q.active = nil
	for k := range q.Consumers() {
		if k.spec.Sole {
			q.active = k
			break
		}
		if q.active == nil && q.settings.SingleActive {
			q.active = k
		}
	}
	if q.active == was {
		return
	}
	for k := range q.Consumers() {
		q.releaseGroups(k)
		q.Wake(k)
	}
}

// Start begins a consumer's deliveries.
func (q *Queue) Start(k *Consumer) {
	k.started = true
	q.Wake(k)
}

// Stop ends a consumer's deliveries for good. It keeps its groups, and stays the
// active one, until it is removed.
func (q *Queue) Stop(k *Consumer) {
	k.started = false
	q.passOver(k)
}

// Pause holds a consumer's deliveries back, or lets them go on. It keeps its credit.
func (q *Queue) Pause(k *Consumer, paused bool) {
	k.paused = paused
	q.Wake(k)
}

// SetPrefetch changes ConsumerSpec.Prefetch.
func (q *Queue) SetPrefetch(k *Consumer, n int) {
	k.credit.prefetch = n
	q.Wake(k)
}

// Grant changes how many more deliveries a consumer with GrantsCredit may have.
func (q *Queue) Grant(k *Consumer, more int64) {
	k.credit.granted = max(0, k.credit.granted+min(more, never/2-k.credit.granted))
	q.Wake(k)
}

// SetCredit replaces what Grant has given.
func (q *Queue) SetCredit(k *Consumer, n int64) {
	k.credit.granted = 0
	q.Grant(k, n)
}

// GrantUpTo sets the credit so that the consumer's deliveries and drains, those so far
// included, use this much in all.
func (q *Queue) GrantUpTo(k *Consumer, total int64) { q.SetCredit(k, max(total, 0)-k.credit.used) }

// Unspend gives back the granted credit of a delivery that was never sent.
func (q *Queue) Unspend(k *Consumer) {
	k.credit.used--
	q.Grant(k, 1)
}

// Drain has a consumer with GrantsCredit use its credit on the messages that are
// there for it now. The rest of the credit is then taken back, and its outlet told.
func (q *Queue) Drain(k *Consumer) {
	if !k.draining {
		k.draining, q.draining = true, append(q.draining, k)
	}
	q.Wake(k)
}

func (q *Queue) finishDrains() {
	waiting := q.draining[:0]
	for _, k := range q.draining {
		if k.started && q.hasRoom(k) && q.mayHaveMoreFor(k) {
			waiting = append(waiting, k)
			continue
		}
		k.spec.Outlet.Drained(k.credit.granted)
		k.draining, k.credit.granted, k.credit.used = false, 0, min(k.credit.used+k.credit.granted, never/2)
	}
	clear(q.draining[len(waiting):])
	q.draining = waiting
}

func (q *Queue) mayHaveMoreFor(k *Consumer) bool {
	if k.sourced != nil {
		return k.sourced.awake || k.sourced.state < SourceCaughtUp
	}
	return k.browser != nil || q.holds > 0 || q.ready.Count > 0 && k.place != idle && k.place != behindProbation
}

func (q *Queue) hasRoom(k *Consumer) bool {
	return k.credit.available() && !k.paused && !k.alone && q.IsActive(k)
}
