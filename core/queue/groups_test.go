package queue

import (
	"strconv"
	"testing"

	"github.com/cairnmq/cairn/core/settings"
)

func ownGroup(i int) draft { return draft{group: strconv.Itoa(i)} }

// preferred adds a consumer that gets every message that is open to it.
func (o *owner) preferred() *client { return o.subscribe("", ConsumerSpec{Priority: 1}) }

func TestANewGroupGoesToAConsumerThatHasRoom(t *testing.T) {
	eachBudget(t, nil, func(o *owner) {
		busy := o.subscribe("", ConsumerSpec{Prefetch: 1})
		o.send(draft{group: "a"}, draft{group: "a"}, draft{group: "b"}, draft{group: "c"}, draft{group: "b"})
		late := o.subscribe("", ConsumerSpec{})
		o.expect(late, 2, 3, 4)
		o.settleAll(busy, Accepted)
		o.expect(busy, 0, 1)
	})
}

func TestAClosedGroupMovesOnceNothingOfItIsUnacked(t *testing.T) {
	eachBudget(t, nil, func(o *owner) {
		first := o.subscribe("", ConsumerSpec{Prefetch: 1})
		o.send(draft{group: "g"}, draft{group: "g", closes: true}, draft{group: "g"})
		second := o.preferred()
		o.settleAll(first, Accepted)
		o.expect(first, 0, 1)
		o.expect(second)
		o.do(func() { o.q.Pause(first.Consumer, true) })
		o.settleAll(first, Accepted)
		o.expect(second, 2)
	})
}

func TestOnlyTheMostRecentIdleGroupsKeepTheirConsumer(t *testing.T) {
	o := newOwner(t, largeBudget, nil)
	first := o.subscribe("", ConsumerSpec{})
	o.fill(maxIdleGroups+2, ownGroup)
	held := first.held
	first.held, first.got = nil, nil
	o.do(func() {
		for _, e := range held[1:] { // group 0 is the oldest, and not idle
			o.settle(first, e, Accepted, nil)
		}
	})
	second, next := o.preferred(), o.serial
	o.fill(3, ownGroup)
	o.expect(first, next, next+2)
	o.expect(second, next+1)
}

func TestRebalanceMovesGroupsWithNothingUnackedWhenAConsumerJoins(t *testing.T) {
	for rebalance, moved := range map[bool][]int{false: nil, true: {2}} {
		eachBudget(t, func(s *settings.Queue) { s.GroupRebalance = rebalance }, func(o *owner) {
			first := o.subscribe("", ConsumerSpec{})
			o.send(draft{group: "idle"})
			o.settleAll(first, Accepted)
			o.send(draft{group: "busy"})
			second := o.preferred()
			o.send(draft{group: "idle"}, draft{group: "busy"})
			o.expect(second, moved...)
		})
	}
}

func TestGetsStopAtTheBoundOnWaitingMessages(t *testing.T) {
	o := newOwner(t, largeBudget, func(s *settings.Queue) { s.RedeliveryDelay = 100 })
	o.fill(2, ownGroup)
	o.q.waiting.Count = maxWaiting - 1 // to spare the test that many messages
	k := newClient()
	k.Consumer = NewFetcher(ConsumerSpec{Outlet: k})
	for range 2 {
		o.do(func() { o.q.Fetch(k.Consumer) })
		o.settleAll(k, Failed)
	}
	o.expect(k, 0)
}

func TestAWaitingMessageHoldsBackOnlyItsGroupEvenAfterARestart(t *testing.T) {
	eachBudget(t, func(s *settings.Queue) { s.RedeliveryDelay = 100 }, func(o *owner) {
		o.send(draft{group: "g"}, draft{group: "g"})
		k := o.subscribe("", ConsumerSpec{})
		o.settleAll(k, Failed)
		o.expect(k, 0)
		o.send(draft{group: "other"})
		o.expect(k, 2)

		o.restart()
		k = o.subscribe("", ConsumerSpec{})
		o.pass(100)
		o.finishWork()
		o.expect(k, 2)
		o.pass(1)
		o.finishWork()
		o.expect(k, 0)
		o.settleAll(k, Accepted)
		o.expect(k, 1)
	})
}
