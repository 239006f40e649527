package queue

import "testing"

func TestALateReadDoesNotUndoAFailedDelivery(t *testing.T) {
	o := newOwner(t, tinyBudget, nil)
	o.fill(2, plain)
	first := o.subscribe("n = 0", ConsumerSpec{})
	o.leave(first)

	second := newClient()
	o.round(func() { o.join(second, ConsumerSpec{Prefetch: 1}) })
	for !o.readRan {
		o.stepRead()
	}
	o.round(func() { o.settle(first, first.held[0], Failed, func() {}) })
	o.stepWrite()
	o.finishWork()
	if o.expect(second, 0); second.last.Failures != 1 {
		t.Fatalf("the delivery is %+v", second.last)
	}
}

func TestAnIndexStillFindsWhatAnotherSelectorOfTheKeyHasLeft(t *testing.T) {
	const count = 3 * lookupPostings
	o := newOwner(t, smallBudget, nil)
	o.fill(count, func(int) draft { return draft{id: "a"} })
	o.consume(o.subscribe("id = 'a' AND n <> 5", ConsumerSpec{Prefetch: 100}))
	o.expect(o.subscribe("id = 'a' AND n < 0", ConsumerSpec{}))
	o.expect(o.subscribe("id = 'a'", ConsumerSpec{}), 5)
}

func TestTheOldestMessageIsNotOneThatHasBeenAcked(t *testing.T) {
	o := newOwner(t, tinyBudget, nil)
	o.send(draft{})
	o.pass(10)
	o.send(draft{})
	o.restart()
	k := o.subscribe("n = 0", ConsumerSpec{})
	if at := o.oldest(); at != o.now-10 {
		t.Fatalf("the oldest is %d ms old, want 10", o.now-at)
	}
	if o.settleAll(k, Accepted); o.oldest() != o.now {
		t.Fatalf("after its ack the oldest is %d ms old, want 0", o.now-o.oldest())
	}
}
