package queue

import (
	"math"
	"slices"
	"testing"

	"github.com/cairnmq/cairn/core/settings"
)

func (o *owner) expectDrained(k *client, want ...int64) {
	o.Helper()
	if !slices.Equal(k.drained, want) {
		o.Fatalf("drains have left the credit %v, want %v", k.drained, want)
	}
	k.drained = nil
}

func TestOnlyAGrantGivesCredit(t *testing.T) {
	eachBudget(t, nil, func(o *owner) {
		o.fill(6, plain)
		k := o.subscribe("", ConsumerSpec{GrantsCredit: true})
		o.expect(k)
		o.do(func() { o.q.Grant(k.Consumer, 2) })
		o.expect(k, 0, 1)
		o.settleAll(k, Accepted)
		o.expect(k)

		o.do(func() {
			o.q.Grant(k.Consumer, -5) // no debt comes of it
			o.q.Grant(k.Consumer, 3)
			o.q.Grant(k.Consumer, -2)
		})
		o.expect(k, 2)
		o.do(func() {
			o.q.Grant(k.Consumer, math.MaxInt64)
			o.q.Grant(k.Consumer, math.MaxInt64)
		})
		o.expect(k, 3, 4, 5)
	})
}

func TestADrainUsesWhatMatchesAndTakesTheRestOfTheCreditBack(t *testing.T) {
	eachBudget(t, nil, func(o *owner) {
		o.send(draft{id: "a"}, draft{id: "b"}, draft{id: "a"})
		k := o.subscribe("id = 'a'", ConsumerSpec{GrantsCredit: true})
		o.do(func() {
			o.q.Grant(k.Consumer, 5)
			o.q.Drain(k.Consumer)
		})
		o.expect(k, 0, 2)
		o.expectDrained(k, 3)
		o.send(draft{id: "a"})
		o.expect(k)
		o.do(func() { o.q.Drain(k.Consumer) })
		o.expectDrained(k, 0)
	})
}

func TestADrainWaitsForAFullOutlet(t *testing.T) {
	o := newOwner(t, largeBudget, nil)
	o.fill(1, plain)
	k := o.subscribe("", ConsumerSpec{GrantsCredit: true})
	k.full = true
	o.do(func() {
		o.q.Grant(k.Consumer, 2)
		o.q.Drain(k.Consumer)
	})
	o.expectDrained(k)
	k.full = false
	o.do(func() { o.q.Wake(k.Consumer) })
	o.expect(k, 0)
	o.expectDrained(k, 1)
}

func TestADrainFindsTheEndOfABrowse(t *testing.T) {
	eachBudget(t, nil, func(o *owner) {
		o.fill(3, plain)
		k := o.subscribe("", ConsumerSpec{GrantsCredit: true, Browse: true})
		for range 2 {
			o.do(func() {
				o.q.Grant(k.Consumer, 2)
				o.q.Drain(k.Consumer)
			})
		}
		o.expect(k, 0, 1, 2)
		o.expectDrained(k, 0, 1)
		o.expect(o.subscribe("", ConsumerSpec{}), 0, 1, 2)
	})
}

func TestAPausedConsumerKeepsItsCreditAndItsGroups(t *testing.T) {
	eachBudget(t, nil, func(o *owner) {
		k := o.subscribe("", ConsumerSpec{GrantsCredit: true})
		o.do(func() { o.q.Grant(k.Consumer, 2) })
		o.send(draft{group: "g"})
		o.do(func() { o.q.Pause(k.Consumer, true) })
		o.settleAll(k, Accepted)
		other := o.subscribe("", ConsumerSpec{})
		o.send(draft{group: "g"}, draft{}, draft{group: "g"})
		o.expect(k, 0)
		o.expect(other, 2)
		o.do(func() { o.q.Pause(k.Consumer, false) })
		o.expect(k, 1)
	})
}

func TestAConsumerThatIsPausedWhileIdlePassesItsTurnOn(t *testing.T) {
	o := newOwner(t, largeBudget, nil)
	o.send(draft{id: "for nobody"})
	first, second := o.subscribe("id = ''", ConsumerSpec{}), o.subscribe("id = ''", ConsumerSpec{})
	o.do(func() { o.q.Pause(first.Consumer, true) })
	o.send(draft{})
	o.expect(second, 1)
}

func TestAReceivedDeliveryMakesRoomOnceAndStaysUnsettled(t *testing.T) {
	o := newOwner(t, largeBudget, nil)
	o.fill(3, plain)
	k := o.subscribe("", ConsumerSpec{Prefetch: 1})
	first := k.held[0]
	o.do(func() {
		k.received[first] = true
		k.CountReceived(+1)
		o.q.Wake(k.Consumer)
	})
	o.expect(k, 0, 1)
	if unacked := o.q.Stats().Unacked; unacked != 2 {
		t.Fatalf("%d are unacked, want 2", unacked)
	}
	o.do(func() { o.settle(k, first, Accepted, nil) })
	o.expect(k)
}

func TestWhatEachOutcomeLeavesOnAMessageThatComesBack(t *testing.T) {
	for outcome, want := range map[Outcome]Delivery{
		Unseen: {}, Released: {Redelivered: true}, Failed: {Redelivered: true, Failures: 1},
	} {
		eachBudget(t, nil, func(o *owner) {
			o.fill(2, plain)
			k := o.subscribe("", ConsumerSpec{Prefetch: 1})
			o.leave(k)
			o.settleAll(k, outcome)
			o.restart()
			k = o.subscribe("", ConsumerSpec{Prefetch: 1})
			if o.expect(k, 0); k.last.Redelivered != want.Redelivered || k.last.Failures != want.Failures {
				o.Fatalf("after outcome %d the delivery is %+v", outcome, k.last)
			}
		})
	}
}

func TestReleasedAndUnseenSkipTheRedeliveryPolicy(t *testing.T) {
	eachBudget(t, func(s *settings.Queue) { s.MaxDeliveries, s.RedeliveryDelay = 1, 1000 }, func(o *owner) {
		o.fill(1, plain)
		k := o.subscribe("", ConsumerSpec{})
		for _, outcome := range []Outcome{Released, Unseen, Released, Failed} {
			o.expect(k, 0)
			o.settleAll(k, outcome)
		}
		if o.expect(k); o.q.Stats().Dropped[DropDeliveryLimit] != 1 {
			o.Fatalf("the counts are %+v", o.q.Stats())
		}
	})
}

func TestConsumersTakeTurnsWithinTheHighestPriorityThatHasRoom(t *testing.T) {
	o := newOwner(t, largeBudget, nil)
	low := o.subscribe("", ConsumerSpec{})
	a, b := o.subscribe("", ConsumerSpec{Priority: 1, Prefetch: 2}), o.subscribe("", ConsumerSpec{Priority: 1, Prefetch: 2})
	o.fill(5, plain)
	o.expect(a, 0, 2)
	o.expect(b, 1, 3)
	o.expect(low, 4)
}
