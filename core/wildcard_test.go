package core

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
)

func TestAPatternMatchesWhatActiveMQsDoes(t *testing.T) {
	for pattern, want := range map[string]string{
		"w.*": "w.a w.*", "w.>": "w w.a w.* w.a.b w.x.b.c", "w.>.c": "w w.a w.* w.a.b w.x.b.c", "w.*.b": "w.a.b", "w.*.*.>": "w.a.b w.x.b.c", "*": "w", "*.a": "w.a wx.a",
	} {
		got := slices.DeleteFunc(strings.Fields("w w.a w.* w.a.b w.x.b.c wx.a"), func(name string) bool { return !namePattern(strings.Split(pattern, ".")).matches(name) })
		if strings.Join(got, " ") != want {
			t.Errorf("%s matches %q, want %s", pattern, got, want)
		}
	}
}

func (r *rig) fillEach(count int, names ...string) {
	r.t.Helper()
	for _, name := range names {
		r.declare(name, nil)
		r.fill(name, count)
	}
}

func queuesOf(got []received) (names []string) {
	for _, d := range got {
		names = append(names, d.Queue)
	}
	slices.Sort(names)
	return names
}

func TestAWildcardFollowsQueuesAsTheyComeAndGo(t *testing.T) {
	r := newRig(t, Options{})
	r.fillEach(2, "w.a", "other")
	s := r.client.NewSession()
	k, in := r.subscribe(s, ConsumerSpec{Queue: "w.*", Wildcard: true, Selector: "odd"})
	r.same("the queues", queuesOf(r.quiesce()), []string{"w.a"})
	_, err := r.client.DeleteQueue("w.a", false, false)
	r.must(err)
	r.fillEach(2, "w.a", "w.b")
	r.same("the queues", queuesOf(r.quiesce()), []string{"w.a", "w.b"})
	r.must(s.Settle(Between(1, 2).Of(k), Accepted, "", nil))
	k.Leave()
	r.fillEach(2, "w.c")
	if len(r.quiesce()) > 0 || in.ended || r.client.wildcards != (wildcardUse{}) || len(r.client.vhost.wildcards)+r.client.consumers > 0 {
		t.Errorf("it has ended by itself, or left something behind: %+v", r.client.wildcards)
	}
	r.drain("w.a", "0")
	r.drain("w.b", "0", "1")
}

func TestAWildcardsQueuesShareOnePrefetchInTurn(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.fillEach(30, "w.a", "w.b", "w.c")
		s, got := r.take(ConsumerSpec{Queue: "w.>", Wildcard: true, Prefetch: 2, Ack: AckCumulative})
		all := got
		for len(got) > 0 {
			r.count("a batch", int64(len(got)), 2)
			r.must(s.Settle(One(got[1].Tag), Accepted, "", nil))
			got = r.quiesce()
			all = append(all, got...)
		}
		r.count("delivered", int64(len(all)), 90)
		r.same("the queues of the first dozen", slices.Compact(queuesOf(all[:12])), []string{"w.a", "w.b", "w.c"})
		for _, name := range []string{"w.a", "w.b", "w.c"} {
			r.same("the order of "+name, bodies(slices.DeleteFunc(slices.Clone(all), func(d received) bool { return d.Queue != name })), counting(0, 30, 1))
		}
	})
}

func TestAWildcardGoesOnAfterEachKindOfHold(t *testing.T) {
	r := newRig(t, Options{})
	for n := range 8 {
		r.declare(fmt.Sprint("w.", n), nil)
		r.put(persistent(fmt.Sprint("w.", n), strings.Repeat("x", outboxBytes), nil))
	}
	s := r.client.NewSession()
	s.Pause(true)
	s.SetPrefetch(3)
	k, _ := r.subscribe(s, ConsumerSpec{Queue: "w.*", Wildcard: true, Prefetch: 1})
	for want, release := range []func(){func() {}, func() { s.Pause(false) }, func() { k.SetPrefetch(0) }, func() {
		k.Pause(true)
		s.SetPrefetch(6)
		r.count("while paused", int64(len(r.quiesce())), 0)
		k.Pause(false)
	}} {
		release()
		r.count("deliveries", int64(len(r.quiesce())), int64(want))
	}
}

// drainInbox notes the answers to drains.
type drainInbox struct {
	inbox
	unused []int64
}

func (in *drainInbox) Drained(unused int64) error {
	in.unused = append(in.unused, unused)
	return nil
}

func TestAWildcardsGrantsAndDrainsCoverAllItsQueues(t *testing.T) {
	eachBudget(t, func(r *rig) {
		in := &drainInbox{inbox: inbox{rig: r}}
		k, err := r.client.NewSession().Subscribe(ConsumerSpec{Queue: "w.*", Wildcard: true, GrantsCredit: true, Sink: in})
		r.must(err)
		k.Start()
		drain := func(total, deliveries int64) {
			k.GrantUpTo(total)
			k.Drain()
			r.count("deliveries", int64(len(r.quiesce())), deliveries)
		}
		drain(2, 0)
		r.fillEach(3, "w.a", "w.b", "w.c")
		drain(6, 4)
		drain(16, 5)
		r.fill("w.a", 1)
		drain(16, 0)
		if !slices.Equal(in.unused, []int64{2, 0, 5, 0}) {
			r.t.Errorf("the drains left %v", in.unused)
		}
	})
}

func TestAWildcardBrowserEndsAfterItsLastQueue(t *testing.T) {
	r := newRig(t, Options{})
	for _, want := range []int64{0, 6} {
		_, in := r.subscribe(r.client.NewSession(), ConsumerSpec{Queue: "w.*", Wildcard: true, Browse: true, Ack: AckAuto})
		if r.count("shown", int64(len(r.quiesce())), want); !in.ended {
			t.Error("it has not ended")
		}
		r.fillEach(3, "w.a", "w.b")
	}
	r.count("ready", r.stats("w.a").Ready, 6)
}

func TestAPreparedTransactionHoldsAWildcardsAcksInEachQueue(t *testing.T) {
	for _, commit := range []bool{true, false} {
		r := newRig(t, Options{})
		r.fillEach(1, "w.a", "w.b")
		s, _ := r.take(ConsumerSpec{Queue: "w.*", Wildcard: true, Prefetch: 2})
		tx := r.begin(s)
		r.must(s.Settle(All(), Accepted, "", tx))
		tx.xid = "x"
		_, err := tx.Commit()
		r.must(err)
		r.losePower()
		s, got := r.take(ConsumerSpec{Queue: "w.*", Wildcard: true})
		r.count("delivered while in doubt", int64(len(got)), 0)
		r.must(r.client.Resolve("x", commit))
		r.same("the queues", queuesOf(r.quiesce()), map[bool][]string{false: {"w.a", "w.b"}}[commit])
		s.Close()
	}
}

func TestAWildcardLeavesOthersPrivateQueuesAlone(t *testing.T) {
	r := newRig(t, Options{})
	r.fillEach(1, UndeliveredQueue, NamedSubscription("c", "s"))
	_, err := r.client.DeclareQueue(QueueSpec{Name: "exclusive", Exclusive: true})
	r.must(err)
	r.fill("exclusive", 1)
	r.declare("stream", tableOf("x-queue-type", "stream"))
	r.declare("taken", nil)
	sole, err := r.client.NewSession().Subscribe(ConsumerSpec{Queue: "taken", Exclusive: true, Sink: &inbox{rig: r}})
	r.must(err)
	r.fill("taken", 1)
	_, got := r.take(ConsumerSpec{Queue: ">", Wildcard: true})
	r.fill("stream", 1)
	r.same("the queues", queuesOf(append(got, r.quiesce()...)), nil)
	sole.Cancel()
	r.same("the queues", queuesOf(r.quiesce()), []string{"taken"})
}

func TestAWildcardIsRefusedWhereItCouldNotWork(t *testing.T) {
	r := newRig(t, Options{Limits: Limits{MaxConsumers: 2}})
	r.fillEach(0, "w.a", "w.b", "w.c")
	r.declare("t.a", tableOf("x-transacted", true))
	for mention, c := range map[string]struct {
		spec ConsumerSpec
		kind fault.Kind
	}{
		"max-consumers": {ConsumerSpec{Queue: "w.*"}, fault.Limit},
		"x-transacted":  {ConsumerSpec{Queue: "t.*", Ack: AckAuto}, fault.WrongState},
		StreamConsumer:  {ConsumerSpec{Queue: "t.*", Stream: StreamOptions{named: StreamConsumer}}, fault.Invalid},
		"bridge":        {ConsumerSpec{Queue: "t.*", Bridge: "b"}, fault.Invalid},
	} {
		c.spec.Wildcard = true
		_, err := r.client.NewSession().Subscribe(c.spec)
		r.refused(err, c.kind, mention)
	}
}
