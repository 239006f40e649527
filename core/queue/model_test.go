package queue

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

var seeds = flag.Int("queue.seeds", 200, "how many random histories TestRandomHistories runs")

// A history mixes events with the single steps of reads and writes. Each delivery,
// drop and count is checked against the reference as it happens, and whenever the
// queue says that it has no work, nothing may be left that it could do.
//
// One history is replayed by its seed: -run 'RandomHistories/^7$'.
func TestRandomHistories(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { newHistory(t, seed).run() })
	}
}

type history struct {
	*owner
	ref     *reference
	random  *rand.Rand
	clients []*member // those that have left too, and the fetcher
	// What this history's messages and consumers are drawn from.
	lanes, groups, size  int
	expiring, memoryOnly bool
	filters              []filter
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (h *history) oneIn(n int) bool { return h.random.IntN(n) == 0 }

func newHistory(t *testing.T, seed int) *history {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	h := &history{
		random: random, lanes: pick(random, 1, 1, 3), groups: pick(random, 0, 2, 8), size: pick(random, 10, 10, len(zeros)),
		expiring: random.IntN(3) == 0, memoryOnly: random.IntN(2) == 0,
		filters: pick(random, filters[:1], filters[:3], filters, filters, filters[1:]),
	}
	h.owner = newOwner(t, pick[int64](random, tinyBudget, 6<<10, 40<<10, 2<<20, largeBudget), func(s *settings.Queue) {
		s.MessageTTL = pick[int64](random, settings.None, settings.None, settings.None, 400)
		s.MaxLength = pick[int64](random, settings.None, settings.None, settings.None, 12)
		s.RedeliveryDelay, s.MaxDeliveries = pick[int64](random, 0, 30), pick[uint32](random, 0, 0, 2)
		s.GroupRebalance, s.SingleActive = h.oneIn(4), h.oneIn(10)
	})
	h.ref = &reference{rules: &h.settings, groups: map[string]*refGroup{}}
	backlog := pick(random, 0, 0, 60)
	if h.oneIn(40) {
		backlog = 2500 // so that indexes are written, and drops reach their bound
	}
	for range backlog {
		m := h.newMessage(false)
		h.store.put(h.compose(m.draft), m.lane, m.at)
		h.ref.arrive(m)
	}
	h.restart()
	h.beforeAdvance, h.afterAdvance = h.catchUp, h.checkCounts
	h.store.beforeScan = func() {
		if h.oneIn(4) {
			h.landWrite()
		}
	}
	fetcher := h.newMember(filters[0])
	fetcher.fetches, fetcher.Consumer = true, NewFetcher(ConsumerSpec{Outlet: fetcher.client})
	return h
}

func (h *history) run() {
	// Each history leans its own way: to a long backlog, slow reads, and so on.
	var events []func()
	for _, e := range []struct {
		weight int
		event  func()
	}{
		{6, h.publish}, {8, h.settleSome}, {2, h.addConsumer}, {1, h.removeConsumer}, {3, h.changeRoom}, {1, h.fetch}, {1, h.take}, {1, h.browse},
		{8, func() { h.stepWrite() }}, {2, h.landWrite}, {12, func() { h.stepRead() }},
		{2, func() { h.pass(h.random.Int64N(40)) }}, {1, func() { h.round(h.q.Shed) }}, {1, h.checkAtRest},
	} {
		for range e.weight * pick(h.random, 1, 1, 4) {
			events = append(events, e.event)
		}
	}
	prompt := h.oneIn(4) // then no later event can hide a missed wake-up
	for range 600 {
		if pick(h.random, events...)(); prompt || len(h.writes) == 0 && h.read == nil && !h.work.Now {
			h.checkAtRest()
		}
	}
	h.checkAtRest()
	h.empty()
}

func (h *history) newMessage(memoryOnly bool) *refMessage {
	m := &refMessage{n: len(h.ref.all), at: h.now, draft: draft{
		id: pick(h.random, "a", "b", "c", "d"), lane: uint8(h.random.IntN(h.lanes)), size: pick(h.random, 0, h.size, h.size), memoryOnly: memoryOnly,
	}}
	if h.groups > 0 && !h.oneIn(5) {
		m.group, m.closes = fmt.Sprint(h.random.IntN(h.groups)), h.oneIn(10)
	}
	if h.expiring && !memoryOnly && h.oneIn(3) {
		m.expires = h.now + 1 + h.random.Int64N(300)
	}
	h.ref.all = append(h.ref.all, m)
	return m
}

func (h *history) publish() {
	var land, complete []func()
	for range pick(h.random, 1, 1, 2, 6) {
		m := h.newMessage(h.memoryOnly && h.oneIn(3))
		msg := h.compose(m.draft)
		var put *persist.Put
		if !m.memoryOnly {
			land = append(land, func() { put = h.store.put(msg, m.lane, m.at) })
		}
		complete = append(complete, func() {
			h.ref.arrive(m)
			h.q.Arrive(msg, NewEntry(msg, m.lane, m.at), put)
		})
	}
	each := func(steps []func()) func() {
		return func() {
			for _, step := range steps {
				step()
			}
		}
	}
	h.writes = append(h.writes, write{each(land), each(complete)})
}

func (h *history) newMember(f filter) *member {
	k := &member{client: newClient(), filter: f}
	k.onOffer = func(d *Delivery) {
		h.checkDrops()
		m := h.ref.all[d.Message.ID.Serial]
		if !k.fetches && (!h.ref.hasRoom(k) || h.ref.returns > 0) {
			h.Fatalf("%+v went to %+v, which is to get nothing now", m, k)
		}
		if want := h.ref.next(k, h.now); m != want {
			h.Fatalf("the consumer of %q got %+v, want %+v", k.text, m, want)
		}
		if d.Failures != m.failures || d.Redelivered != m.seen {
			h.Fatalf("%+v was delivered as %+v", m, d)
		}
		h.ref.deliver(k, m)
	}
	h.clients = append(h.clients, k)
	return k
}

func (h *history) addConsumer() {
	if len(h.ref.members) < 5 {
		k := h.newMember(pick(h.random, h.filters...))
		k.prefetch, k.byGrant = pick(h.random, 1, 1, 2, 5, 30), h.oneIn(5)
		h.start(k)
	}
}

func (h *history) start(k *member) {
	h.round(func() {
		h.ref.join(k)
		h.join(k.client, ConsumerSpec{Selector: h.compile(k.text), Prefetch: k.prefetch, GrantsCredit: k.byGrant, Priority: pick(h.random, 0, 0, 1)})
	})
}

func (h *history) removeConsumer() {
	if len(h.ref.members) > 0 {
		k := pick(h.random, h.ref.members...)
		h.round(func() {
			h.ref.leave(k)
			h.q.RemoveConsumer(k.Consumer)
		})
	}
}

func (h *history) changeRoom() {
	if len(h.ref.members) == 0 {
		return
	}
	k := pick(h.random, h.ref.members...)
	h.round(func() {
		switch way := h.random.IntN(6); {
		case way == 0:
			k.paused = h.oneIn(3)
			h.q.Pause(k.Consumer, k.paused)
		case way == 1:
			if k.full = h.oneIn(3); !k.full {
				h.q.Wake(k.Consumer)
			}
		case way == 2 && len(k.held) > 0 && !k.received[k.held[0]]:
			k.received[k.held[0]] = true
			k.CountReceived(+1)
			h.q.Wake(k.Consumer)
		case !k.byGrant:
			k.prefetch = pick(h.random, 1, 2, 5)
			h.q.SetPrefetch(k.Consumer, k.prefetch)
		default:
			more := pick[int64](h.random, -2, 1, 3, 10)
			k.credit = max(0, k.credit+more)
			if h.q.Grant(k.Consumer, more); h.oneIn(2) {
				k.draining = true
				h.q.Drain(k.Consumer)
			}
		}
	})
}

func (h *history) settleSome() {
	holders := slices.DeleteFunc(slices.Clone(h.clients), func(k *member) bool { return len(k.held) == 0 })
	if len(holders) == 0 {
		return
	}
	k := pick(h.random, holders...)
	h.round(func() {
		for n := pick(h.random, 1, 1, 4); n > 0 && len(k.held) > 0; n-- {
			h.settleOne(k, pick(h.random, k.held...), pick(h.random, Accepted, Accepted, Accepted, Accepted, Failed, Failed, FailedAmongMany, Rejected, Released, Unseen))
		}
	})
}

func (h *history) settleOne(k *member, e *Entry, outcome Outcome) {
	r, m := h.ref, h.ref.all[h.numberOf(e)]
	failed := outcome == Failed || outcome == FailedAmongMany
	if k.alone, m.seen = false, m.seen || outcome != Unseen; failed {
		m.failures++
	}
	want := ActReturn
	switch {
	case outcome == Accepted:
		want = ActRemove
	case outcome == Rejected || outcome == Failed && r.onProbation(m) || failed && r.expired(m, h.now):
		want = ActDrop
	case failed && h.settings.RedeliveryDelay > 0:
		want, m.until = ActWait, h.now+h.settings.RedeliveryDelay+1
	default:
		r.returns++
	}
	v := h.settle(k.client, e, outcome, func() {
		if m.state = refWaiting; want == ActReturn {
			m.state, r.returns = refReady, r.returns-1
			r.back(m)
		}
	})
	if v.Action != want {
		h.Fatalf("outcome %d of %+v gave action %d, want %d", outcome, m, v.Action, want)
	}
	if m.state = refMoving; want == ActRemove || want == ActDrop {
		r.remove(m)
	}
}

func (h *history) fetch() {
	k := h.clients[0]
	h.round(func() {
		h.catchUp()
		found, wait := h.q.Fetch(k.Consumer)
		if h.checkDrops(); !found && !wait && h.ref.next(k, h.now) != nil {
			h.Fatalf("a get missed %+v", h.ref.next(k, h.now))
		}
	})
}

// take takes the first page of a lane, and purges it or puts it back.
func (h *history) take() {
	spans := h.q.Spans()
	if h.read != nil || len(spans) == 0 {
		return
	}
	span, f, purge := pick(h.random, spans...), pick(h.random, filters[:7]...), h.oneIn(4)
	use := func(entries []*Entry) {
		for _, e := range entries {
			m := h.ref.all[h.numberOf(e)]
			if !f.matches(m) || m.state != refReady && (!purge || m.state != refWaiting) || !purge && e.Message() == nil {
				h.Fatalf("Take of %q gave %+v", f.text, m)
			}
			if purge {
				h.ref.remove(m)
				h.remove(e)
				continue
			}
			m.state = refMoving
			h.writes = append(h.writes, write{func() {}, func() {
				m.state = refReady
				h.q.PutBack(e)
			}})
		}
	}
	h.round(func() { h.read = h.q.Take(&span, h.compile(f.text), !purge, use) })
}

// browse runs a browser to its end, with writes completing meanwhile. It must show
// in order, and once, each message that was ready throughout.
func (h *history) browse() {
	if len(h.ref.queued) > 200 {
		return
	}
	f, k := pick(h.random, filters[:7]...), newClient()
	before := slices.Clone(h.ref.queued)
	moved := map[int]bool{}
	h.afterAdvance = func() {
		h.checkCounts()
		for _, m := range before {
			moved[m.n] = moved[m.n] || m.state != refReady || h.ref.expired(m, h.now)
		}
	}
	for _, m := range before {
		moved[m.n] = m.state != refReady
	}
	h.round(func() { h.join(k, ConsumerSpec{Selector: h.compile(f.text), Browse: true}) })
	for !k.done {
		if h.oneIn(3) {
			h.stepWrite()
		} else if !h.stepRead() {
			h.Fatal("a browser is stranded")
		}
	}
	h.afterAdvance = h.checkCounts
	h.round(func() { h.q.RemoveConsumer(k.Consumer) })
	var want []int
	for _, m := range before {
		if f.matches(m) && (!moved[m.n] || slices.Contains(k.got, m.n)) {
			want = append(want, m.n)
		}
	}
	h.expect(k, want...)
}

// catchUp gives the reference the drops of a round's events, and then its time.
func (h *history) catchUp() {
	h.checkDrops()
	h.ref.endWaits(h.now)
}

// checkDrops checks the drops that are new, whether or not the owner has taken them.
func (h *history) checkDrops() {
	r := h.ref
	for ; r.noticed < len(h.dropped)+len(h.q.drops); r.noticed++ {
		d := h.q.drops[r.noticed-len(h.dropped)]
		m := r.all[h.numberOf(d.Entry)]
		if d.Reason == DropExpired && (!r.expired(m, h.now) || m.state != refReady && m.state != refWaiting) {
			h.Fatalf("%+v expired at %d", m, h.now)
		}
		if d.Reason == DropOverflow {
			head := r.queued[slices.IndexFunc(r.queued, func(m *refMessage) bool { return m.state == refReady })]
			if m != head || r.count(refReady).Count <= h.settings.MaxLength {
				h.Fatalf("%+v overflowed from %+v, whose head is %+v", m, r.count(refReady), head)
			}
		}
		r.remove(m)
	}
}

func (h *history) checkCounts() {
	h.checkDrops()
	got := [...]Amount{h.q.ready, h.q.waiting.Amount, {Count: h.q.unacked}}
	if want := [...]Amount{h.ref.count(refReady), h.ref.count(refWaiting), {Count: h.ref.count(refUnacked).Count}}; got != want {
		h.Fatalf("ready, waiting and unacked are %v, want %v", got, want)
	}
	for _, k := range h.clients {
		if len(k.drained) == 0 {
			continue
		}
		if !k.draining || !slices.Equal(k.drained, []int64{k.credit}) {
			h.Fatalf("%+v was drained with %v", k, k.drained)
		}
		if h.ref.hasRoom(k) && h.ref.next(k, h.now) != nil {
			h.Fatalf("a drain ended before %+v", h.ref.next(k, h.now))
		}
		k.drained, k.draining, k.credit = nil, false, 0
	}
}

// checkAtRest does the work that the queue asks for, and looks for what it has left.
func (h *history) checkAtRest() {
	h.finishWork()
	r := h.ref
	for _, k := range r.members {
		if !k.full && (k.draining || r.hasRoom(k) && r.next(k, h.now) != nil) {
			h.Fatalf("%+v is stranded, with %+v there for it", k, r.next(k, h.now))
		}
	}
	for _, m := range r.queued {
		if m.state == refReady && r.overdue(m, h.now) || m.state == refWaiting && m.until <= h.now {
			h.Fatalf("%+v is still there at %d", m, h.now)
		}
	}
	if limit := h.settings.MaxLength; limit != settings.None && r.count(refReady).Count > limit {
		h.Fatalf("%+v are ready, over a limit of %d", r.count(refReady), limit)
	}
	want := int64(never)
	for _, m := range r.queued {
		want = min(want, m.at)
	}
	if oldest := h.oldest(); oldest != want {
		h.Fatalf("the oldest message is from %d, want %d", oldest, want)
	}
}

// empty consumes everything, after which the queue must hold nothing.
func (h *history) empty() {
	for len(h.ref.members) > 0 {
		h.removeConsumer()
	}
	h.start(h.newMember(filters[0]))
	for len(h.ref.queued) > 0 {
		h.round(func() {
			for _, k := range h.clients {
				for len(k.held) > 0 {
					h.settleOne(k, k.held[0], Accepted)
				}
			}
		})
		h.pass(10)
		h.checkAtRest()
	}
	h.removeConsumer()
	h.checkAtRest()
	q := h.q
	if used := h.shared.Used(); used != 0 || h.shared.memoryOnly.Load() != 0 || q.onDisk != 0 || q.listed != 0 || q.behindReads != 0 || q.holds != 0 {
		h.Fatalf("an empty queue uses %d bytes, and is %+v", used, q)
	}
	for _, l := range q.lanes {
		if l.stored.size+l.memoryOnly.size > 0 || slices.ContainsFunc(h.store.lanes[l.number], func(r *record) bool { return r != nil }) {
			h.Fatalf("lane %+v is not empty, or its part of the store", l)
		}
	}
	if len(q.groups.byID)+len(h.store.indexes) > 0 {
		h.Fatalf("an empty queue keeps %d groups and %d indexes", len(q.groups.byID), len(h.store.indexes))
	}
}
