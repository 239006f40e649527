package queue

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/cairnmq/cairn/core/settings"
)

// These tests count work and memory, and never time.

// backlog is more than one read or one Advance takes.
const backlog = 20_000

// smallBudget has room for a few hundred of the backlog's messages.
const smallBudget = 512 << 10

// readsAtMost checks how many stored messages are read during f. Postings are much
// cheaper, and it allows ten times as many of those.
func (o *owner) readsAtMost(limit int, what string, f func()) {
	o.Helper()
	o.store.heads, o.store.postings = 0, 0
	if f(); o.store.heads > limit || o.store.postings > 10*limit {
		o.Fatalf("%s read %d messages and %d postings, want at most %d messages", what, o.store.heads, o.store.postings, limit)
	}
}

// consume accepts deliveries until no more come, and gives their number.
func (o *owner) consume(k *client) int {
	for len(k.held) > 0 {
		o.settleAll(k, Accepted)
	}
	n := len(k.got)
	k.got = nil
	return n
}

func ownID(i int) draft { return draft{id: strconv.Itoa(i)} }

func TestANewKeyedConsumerReadsOnlyItsMatches(t *testing.T) {
	o := newOwner(t, smallBudget, nil)
	o.fill(backlog, ownID)
	o.readsAtMost(backlog, "the first consumer", func() { o.expect(o.subscribe("id = 'none'", ConsumerSpec{})) })
	for _, n := range []int{backlog - 1, 7, backlog / 2} {
		o.readsAtMost(2, "a later one", func() { o.expect(o.subscribe(fmt.Sprintf("id = '%d'", n), ConsumerSpec{}), n) })
	}
}

func TestSubscribingAnewForEachMessageDoesNotSearchAnew(t *testing.T) {
	for _, text := range []string{"id = 'wanted'", "id <> ''"} {
		o := newOwner(t, smallBudget, nil)
		o.fill(backlog/4, plain)
		o.fill(backlog/4, func(int) draft { return draft{id: "wanted", size: 1000} })
		o.readsAtMost(3*backlog, text, func() {
			for n := backlog / 4; n < backlog/2; n++ {
				k := o.subscribe(text, ConsumerSpec{Prefetch: 1})
				o.expect(k, n)
				o.leave(k)
				o.settleAll(k, Accepted)
			}
		})
	}
}

func TestANewKeyedConsumerSkipsThePostingsOfConsumedMessages(t *testing.T) {
	o := newOwner(t, smallBudget, nil)
	o.fill(backlog/4, plain)
	o.fill(backlog, func(int) draft { return draft{id: "wanted"} })
	o.consume(o.subscribe("id = 'wanted' AND n < 24999", ConsumerSpec{Prefetch: 100}))
	o.subscribe("id = 'wanted' AND n < 0", ConsumerSpec{})
	o.readsAtMost(1, "a consumer after the one that found them gone", func() {
		o.expect(o.subscribe("id = 'wanted'", ConsumerSpec{}), 24999)
	})
}

func TestAReturnedMessageRewindsNobody(t *testing.T) {
	for _, budget := range []int64{tinyBudget, smallBudget} {
		o := newOwner(t, budget, nil)
		o.send(draft{id: "first"})
		o.fill(backlog, plain)
		o.send(draft{id: "last"})
		bystander := o.subscribe("n < 0", ConsumerSpec{})
		k := o.subscribe("id <> ''", ConsumerSpec{})
		o.readsAtMost(100, "ten returns of both ends", func() {
			for range 10 {
				o.expect(k, 0, backlog+1)
				o.settleAll(k, Failed)
			}
		})
		o.expect(bystander)
	}
}

func TestABlockedGroupIsPassedOverOnce(t *testing.T) {
	o := newOwner(t, smallBudget, nil)
	slow := o.subscribe("", ConsumerSpec{Prefetch: 1})
	o.fill(backlog, func(int) draft { return draft{group: "blocked"} })
	var k *client
	o.readsAtMost(backlog, "passing the group", func() { k = o.subscribe("", ConsumerSpec{Prefetch: 1}) })
	o.readsAtMost(200, "100 messages behind it", func() {
		for n := range 100 {
			o.send(ownGroup(n))
			o.expect(k, backlog+n)
			o.settleAll(k, Accepted)
		}
	})
	o.readsAtMost(4*backlog, "consuming the group", func() {
		if n := o.consume(slow); n != backlog {
			t.Fatalf("its consumer got %d", n)
		}
	})
}

func TestManyWaitingGroupsCostAFewReadsForEachMessage(t *testing.T) {
	const groups = 2000
	o := newOwner(t, smallBudget, func(s *settings.Queue) { s.RedeliveryDelay = 100 })
	o.fill(backlog, func(i int) draft { return ownGroup(i % groups) })
	o.readsAtMost(6*backlog, "the backlog", func() {
		k := o.subscribe("", ConsumerSpec{Prefetch: 100})
		for len(k.held) > 0 {
			o.settleAll(k, Failed)
		}
		o.pass(101)
		o.finishWork()
		if n := o.consume(k); n != backlog+groups {
			t.Fatalf("%d deliveries", n)
		}
	})
}

func TestABacklogStaysWithinTheBudget(t *testing.T) {
	o := newOwner(t, smallBudget, nil)
	o.afterAdvance = func() {
		if used := o.shared.Used(); used > smallBudget {
			t.Fatalf("%d bytes are in use", used)
		}
	}
	o.fill(backlog, func(i int) draft { return draft{id: strconv.Itoa(i % 50), group: strconv.Itoa(i % 500), size: 1000} })
	var all []*client
	for i := range 50 {
		all = append(all, o.subscribe(fmt.Sprintf("id = '%d'", i), ConsumerSpec{Prefetch: 10}))
	}
	o.readsAtMost(8*backlog, "the backlog", func() {
		for _, k := range all {
			if n := o.consume(k); n != backlog/50 {
				t.Fatalf("a consumer got %d", n)
			}
		}
	})
}

func TestWindowsThatNobodyReadsLetGoOfWhatOthersHaveConsumed(t *testing.T) {
	const keys = 20
	o := newOwner(t, largeBudget, nil)
	for i := range keys {
		o.subscribe(fmt.Sprintf("id = '%d'", i), ConsumerSpec{GrantsCredit: true})
	}
	// The owner of the groups has a selector, so the other parks them in a feed
	// from which they are never taken.
	k := o.subscribe("n >= 0", ConsumerSpec{Prefetch: keys})
	for round := range 500 {
		o.fill(keys, func(i int) draft { return draft{id: strconv.Itoa(i), group: strconv.Itoa(i)} })
		if round == 0 {
			o.preferred()
		}
		o.settleAll(k, Accepted)
	}
	for f := range o.q.feeds.all() {
		for w := range f.allWindows() {
			if w.entries.size > 1 {
				t.Fatalf("a window of an empty queue holds %d entries", w.entries.size)
			}
		}
	}
}

func TestALongBacklogExpiresOrOverflowsInOrder(t *testing.T) {
	for name, limit := range map[string]func(*settings.Queue){
		"TTL":    func(s *settings.Queue) { s.MessageTTL = 5 },
		"length": func(s *settings.Queue) { s.MaxLength = 0 },
	} {
		o := newOwner(t, smallBudget, nil)
		o.fill(backlog, plain)
		o.pass(5)
		limit(&o.settings)
		o.readsAtMost(backlog, name, func() { o.do(func() { o.q.SetSettings(&o.settings) }) })
		for n := range backlog {
			if n >= len(o.dropped) || o.dropped[n] != n {
				t.Fatalf("%s: message %d is not in its place among %d drops", name, n, len(o.dropped))
			}
		}
	}
}
