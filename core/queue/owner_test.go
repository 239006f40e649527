package queue

import (
	"math"
	"slices"
	"testing"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

const (
	tinyBudget  = 1
	largeBudget = 1 << 30
)

// owner does for a queue what package core does, but takes each step of a read or a
// write only when the test says so.
type owner struct {
	*testing.T
	q        *Queue
	shared   *Shared
	settings settings.Queue
	store    *fakeStore
	now      int64
	work     Work
	serial   int

	read    *Read // it has been planned, and not finished
	readRan bool
	writes  []write // in order; the first landed of them are in the store
	landed  int

	dropped       []int  // the numbers of the messages that TakeDrops has given
	beforeAdvance func() // runs between a round's events and its Advance
	afterAdvance  func()
}

// write reaches the store first, and is reported to the queue later.
type write struct{ land, complete func() }

func newOwner(t *testing.T, budget int64, configure func(*settings.Queue)) *owner {
	o := &owner{T: t, shared: &Shared{Budget: budget}, store: newFakeStore(), now: 1_000_000, beforeAdvance: func() {}, afterAdvance: func() {}}
	o.settings = settings.Queue{MessageTTL: settings.None, MaxLength: settings.None, MaxLengthBytes: settings.None, HasDeadLetter: true}
	if configure != nil {
		configure(&o.settings)
	}
	o.restart()
	return o
}

// eachBudget runs a test with the queue's messages in memory, and with them in the store.
func eachBudget(t *testing.T, configure func(*settings.Queue), test func(*owner)) {
	t.Run("in memory", func(t *testing.T) { test(newOwner(t, largeBudget, configure)) })
	t.Run("on disk", func(t *testing.T) { test(newOwner(t, tinyBudget, configure)) })
}

// restart replaces the queue by one that knows only what is in the store.
func (o *owner) restart() {
	o.shared = &Shared{Budget: o.shared.Budget}
	o.q = New(o.shared, &o.settings)
	o.round(func() { o.q.Recover(o.store.recovered()) })
}

func (o *owner) must(err error) {
	if err != nil {
		o.Helper()
		o.Fatal(err)
	}
}

func (o *owner) round(events func()) {
	o.q.SetNow(o.now)
	events()
	o.beforeAdvance()
	o.work = o.q.Advance()
	o.afterAdvance()
}

// do is a round, and all the work that follows from it.
func (o *owner) do(events func()) {
	o.round(events)
	o.finishWork()
}

func (o *owner) finishWork() {
	for range 200_000 {
		if !o.stepWrite() && !o.stepRead() {
			return
		}
	}
	o.Fatal("the queue's work does not end")
}

func (o *owner) landWrite() {
	if o.landed < len(o.writes) {
		o.writes[o.landed].land()
		o.landed++
	}
}

// stepWrite completes the oldest write, and is false if there is none.
func (o *owner) stepWrite() bool {
	if len(o.writes) == 0 {
		return false
	}
	if o.landed == 0 {
		o.landWrite()
	}
	w := o.writes[0]
	o.writes, o.landed = o.writes[1:], o.landed-1
	o.round(w.complete)
	return true
}

// stepRead plans, runs or finishes a read, and is false if the queue asks for nothing.
func (o *owner) stepRead() bool {
	switch {
	case o.read == nil && !o.work.Now:
		return false
	case o.read == nil:
		o.round(func() {
			o.read = o.q.NextRead()
			o.removeDrops()
		})
	case !o.readRan:
		o.must(o.read.Run(o.store))
		o.readRan = true
	default:
		r := o.read
		o.read, o.readRan = nil, false
		o.round(func() { o.must(o.q.Finish(r)) })
	}
	return true
}

func (o *owner) removeDrops() {
	for _, d := range o.q.TakeDrops() {
		o.dropped = append(o.dropped, o.numberOf(d.Entry))
		o.remove(d.Entry)
	}
}

// pass lets time go by. The queue learns of it only if it has asked to be woken.
func (o *owner) pass(ms int64) {
	if o.now += ms; o.work.WakeAt <= o.now {
		o.round(func() {})
	}
}

func (o *owner) remove(e *Entry) {
	if o.q.Remove(e); e.Stored() {
		o.writes = append(o.writes, write{func() { o.store.remove(e.Ref) }, func() { o.q.Removed(e) }})
	}
}

// settle is an event of a round. Then runs just before the message is given back.
func (o *owner) settle(k *client, e *Entry, outcome Outcome, then func()) Verdict {
	k.Refund(k.received[e])
	delete(k.received, e)
	k.held = without(k.held, e)
	o.q.Wake(k.Consumer)
	v := o.q.Settle(e, outcome, "", func() float64 { return 0.5 })
	if v.Action != ActReturn && v.Action != ActWait {
		o.remove(e)
		return v
	}
	o.writes = append(o.writes, write{func() {
		if e.Stored() && v.Mark != (persist.Mark{}) {
			o.store.mark(e.Ref, v.Mark)
		}
	}, func() {
		if then(); v.Action == ActWait {
			o.q.Wait(e, v.Mark.NotBefore)
		} else {
			o.q.Return(e)
			o.q.Hold(-1)
		}
	}})
	return v
}

// settleAll gives one outcome to all that a client holds.
func (o *owner) settleAll(k *client, outcome Outcome) {
	o.do(func() {
		for _, e := range slices.Clone(k.held) {
			o.settle(k, e, outcome, func() {})
		}
	})
}

// oldest is when the oldest message entered the queue.
func (o *owner) oldest() int64 {
	oldest, probes := o.q.Oldest()
	for _, p := range probes {
		at, err := p.Run(o.store)
		o.must(err)
		o.q.Probed(p)
		oldest = min(oldest, at)
	}
	return oldest
}

// draft describes a message. Each also has the header n, which counts from 0.
type draft struct {
	id, group  string // the headers id and JMSXGroupID
	closes     bool
	lane       uint8
	expires    int64
	size       int
	memoryOnly bool
}

var zeros [64 << 10]byte

func (o *owner) compose(d draft) *message.Message {
	headers := props.Table(nil).Append("n", props.Int64(int64(o.serial))).Append("id", props.String(d.id)).Append("JMSXGroupID", props.String(d.group))
	if d.closes {
		headers = headers.Append("JMSXGroupSeq", props.Int32(-1))
	}
	v := props.View{Flags: props.HasHeaders, Headers: headers}
	var a message.Accepted
	p := message.Publishing{Props: v.AppendTo(nil), Body: zeros[:d.size], Expires: d.expires}
	o.must(a.Accept(&p, message.ID{Serial: uint64(o.serial)}, o.now, nil, message.Limits{MaxBody: math.MaxInt32, MaxHeaders: 1024, MaxNesting: 1}))
	o.serial++
	return a.Message
}

func (o *owner) numberOf(e *Entry) int {
	if !e.Stored() {
		return int(e.Message().ID.Serial)
	}
	return int(o.store.lanes[e.Ref.Lane][e.Ref.Seq].msg.ID.Serial)
}

// send makes messages arrive in one round, and does the work that follows.
func (o *owner) send(drafts ...draft) {
	o.do(func() {
		for _, d := range drafts {
			m := o.compose(d)
			var put *persist.Put
			if !d.memoryOnly {
				put = o.store.put(m, d.lane, o.now)
			}
			o.q.Arrive(m, NewEntry(m, d.lane, o.now), put)
		}
	})
}

// fill sends count messages.
func (o *owner) fill(count int, describe func(i int) draft) {
	drafts := make([]draft, count)
	for i := range drafts {
		drafts[i] = describe(i)
	}
	o.send(drafts...)
}

func plain(int) draft { return draft{} }

// client is a consumer and its outlet.
type client struct {
	*Consumer
	full     bool // its outlet refuses
	held     []*Entry
	received map[*Entry]bool
	got      []int // message numbers, since the last expect
	last     Delivery
	drained  []int64
	done     bool
	onOffer  func(*Delivery)
}

func (k *client) Offer(d *Delivery) bool {
	if k.full {
		return false
	}
	if k.onOffer != nil {
		k.onOffer(d)
	}
	k.held, k.got, k.last = append(k.held, d.Entry), append(k.got, int(d.Message.ID.Serial)), *d
	return true
}

func (k *client) Drained(unused int64) { k.drained = append(k.drained, unused) }
func (k *client) BrowseDone()          { k.done = true }

func newClient() *client { return &client{received: map[*Entry]bool{}} }

func (o *owner) compile(text string) *selector.Selector {
	if text == "" {
		return nil
	}
	sel, err := selector.Compile(text, selector.Limits{})
	o.must(err)
	return sel
}

// join is an event of a round.
func (o *owner) join(k *client, spec ConsumerSpec) {
	spec.Outlet = k
	k.Consumer = o.q.AddConsumer(spec)
	o.q.Start(k.Consumer)
}

func (o *owner) subscribe(selectorText string, spec ConsumerSpec) *client {
	k := newClient()
	spec.Selector = o.compile(selectorText)
	o.do(func() { o.join(k, spec) })
	return k
}

func (o *owner) leave(k *client) { o.do(func() { o.q.RemoveConsumer(k.Consumer) }) }

// expect checks the messages that a client has got since the last call.
func (o *owner) expect(k *client, want ...int) {
	o.Helper()
	if !slices.Equal(k.got, want) {
		o.Fatalf("got %d messages %v, want %d %v", len(k.got), k.got[:min(20, len(k.got))], len(want), want[:min(20, len(want))])
	}
	k.got = nil
}
