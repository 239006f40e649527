package core

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
)

// subscribers binds that many new queues to amq.fanout.
func (r *rig) subscribers(count int) []string {
	r.t.Helper()
	names := counting(0, count, 1)
	for _, name := range names {
		r.declare(name, nil)
		r.must(r.client.Bind(BindingSpec{Source: "amq.fanout", Destination: name}))
	}
	return names
}

// writtenBy gives the bytes by which an action makes the store's files grow.
func (r *rig) writtenBy(action func()) int64 {
	size := func() (bytes int64) {
		names, err := r.disk.List("data")
		r.must(err)
		for _, name := range names {
			if info, err := r.disk.Stat("data/" + name); err == nil {
				bytes += info.Size()
			}
		}
		return bytes
	}
	before := size()
	action()
	r.settleQueues()
	return size() - before
}

func TestAWideDeadLetterFanOutStoresEachBodyOnce(t *testing.T) {
	r := newRig(t, Options{})
	names, body := r.subscribers(200), strings.Repeat("x", 60_000)
	r.declare("wait", tableOf("x-dead-letter-exchange", "amq.fanout", "x-message-ttl", 1000))
	r.put(persistent("wait", "a"+body, nil), persistent("wait", "b"+body, nil))
	if written := r.writtenBy(func() { r.pass(1000) }); written > int64(len(names)*len(body)/4) {
		t.Errorf("two bodies of %d bytes for %d queues took %d bytes", len(body), len(names), written)
	}
	r.losePower()
	for _, name := range names {
		r.drain(name, "a"+body, "b"+body)
	}
}

func TestADelayedFanOutKeepsOneBodyWhenItFallsDue(t *testing.T) {
	r := newRig(t, Options{})
	names, body := r.subscribers(100), strings.Repeat("x", 200_000)
	p := persistent("", body, tableOf("x-delay", 1000))
	p.Exchange = "amq.fanout"
	r.put(p)
	if written := r.writtenBy(func() { r.pass(1001) }); written > int64(len(names)*len(body)/4) {
		t.Errorf("a body of %d bytes for %d queues took %d bytes more as it fell due", len(body), len(names), written)
	}
	r.losePower()
	for _, name := range names {
		r.drain(name, body)
	}
}

func TestDeadLettersWhoseCopiesExceedOneBatchReachEachQueueOnce(t *testing.T) {
	const headerBytes = 900_000
	for _, crashAfter := range []uint64{1, 3, 6, 1000} {
		t.Run(fmt.Sprint("crash after ", crashAfter, " commits"), func(t *testing.T) {
			r := newRig(t, Options{})
			names := r.subscribers(maxDeadCopyBytes/headerBytes + 3)
			r.declare("q", tableOf("x-dead-letter-exchange", "amq.fanout"))
			r.put(persistent("q", "wide", tableOf("large", strings.Repeat("h", headerBytes))))
			s, got := r.take(ConsumerSpec{Queue: "q"})
			tx := r.begin(s)
			r.must(s.Settle(One(got[0].Tag), Rejected, "", tx))
			_, err := tx.Commit()
			r.must(err)
			until := r.broker.store.Commits() + crashAfter
			r.must(r.client.Wait())
			for r.broker.store.Commits() < until && r.client.vhost.queue("q").stats().Stuck > 0 {
				r.must(r.client.Wait())
			}
			r.losePower()
			r.pass(stuckRetry)
			r.count("stuck", r.stats("q").Stuck, 0)
			r.drain("q")
			for _, name := range names {
				r.drain(name, "wide")
			}
		})
	}
}

func TestReplayRestoresTheExchangeAndRoutingKey(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("work", tableOf("x-error-queue", "errors"))
		r.declare("other", nil)
		r.must(r.client.Bind(BindingSpec{Source: message.TopicExchange, Destination: "work", Key: "order.*"}))
		created := persistent("order.created", "by topic", nil)
		created.Exchange = message.TopicExchange
		r.put(created, persistent("work", "by name", nil))
		addresses := func(got []received) (texts []string) {
			for _, d := range got {
				texts = append(texts, d.Message.Exchange+" "+d.Message.RoutingKey)
			}
			return texts
		}
		r.rejectAll("work")
		r.restart()
		r.replay("errors", "", "", 2, 0)
		s, got := r.take(ConsumerSpec{Queue: "work"})
		r.same("the addresses", addresses(got), []string{"amq.topic order.created", " work"})
		r.must(s.Settle(All(), Rejected, "", nil))
		r.replay("errors", "", "other", 2, 0)
		r.same("the addresses", addresses(r.drain("other", "by topic", "by name")), []string{"amq.topic order.created", " other"})
	})
}

func TestReplayPushesNothingOutOfAQueueThatDropsItsHead(t *testing.T) {
	for setting, limit := range map[string]int{"x-max-length": 10, "x-max-length-bytes": 16} {
		t.Run(setting, func(t *testing.T) {
			eachBudget(t, func(r *rig) {
				r.declare("from", nil)
				r.declare("to", tableOf(setting, limit))
				r.put(persistent("to", "healthy", nil))
				r.fill("from", 30)
				r.put(persistent("from", "", nil)) // it would fit, but must not pass the others
				r.replay("from", "", "to", 9, 22)
				r.drain("to", append([]string{"healthy"}, counting(0, 9, 1)...)...)
				r.drain("from", append(counting(9, 30, 1), "")...)
			})
		})
	}
}

func TestDelayedAndWaitingMessagesCountAgainstALimitOnBytes(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", tableOf("x-max-length-bytes", 10_000, "x-overflow", "reject-publish", "x-redelivery-delay", hourMS))
	fits := func(want int64) {
		t.Helper()
		s, accepted := r.client.NewSession(), int64(0)
		for range 200 {
			if _, err := s.Publish(persistent("q", strings.Repeat("x", 1000), tableOf("x-delay", 1000)), nil); err == nil {
				accepted++
			} else {
				r.refused(err, fault.Full, "is full")
			}
		}
		r.count("accepted", accepted, want)
		r.settleQueues()
	}
	fits(10)
	r.restart()
	fits(0)
	r.pass(1001)
	s, got := r.take(ConsumerSpec{Queue: "q"})
	r.must(s.Settle(UpTo(got[2].Tag), Accepted, "", nil))
	r.must(s.Settle(All(), Failed, "", nil))
	r.settleQueues()
	fits(3)
}
