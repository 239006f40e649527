package core

import (
	"errors"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core/settings"
)

// govern leaves one policy, for every queue.
func (r *rig) govern(definition ...any) []received {
	r.t.Helper()
	r.must(r.broker.SetPolicies([]Policy{{Name: "p", Pattern: ".*", Definition: tableOf(definition...)}}))
	return r.quiesce()
}

func TestANewPolicyShortensAndExpiresALiveQueueIntoItsErrorQueue(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", nil)
		r.fill("q", 10)
		r.pass(5000)
		r.put(persistent("q", "young", nil))
		r.govern("x-max-length", 4, "x-error-queue", "errors")
		r.count("ready", r.stats("q").Ready, 4)
		r.govern("x-message-ttl", 1000, "x-error-queue", "errors")
		r.count("ready", r.stats("q").Ready, 1)
		r.count("errors, which the policy also matches", r.stats("errors").Ready, 10)

		r.must(r.broker.SetPolicies(nil))
		r.pass(hourMS)
		r.drain("q", "young")
		r.drain("errors", counting(0, 10, 1)...)
	})
}

func TestABadPolicyChangesNothing(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.govern("x-max-length", 2)
	good := Policy{Name: "good", Pattern: ".*", Definition: tableOf("x-max-length", 1)}
	for _, bad := range []Policy{{Pattern: "("}, {Vhost: "absent"}, {ApplyTo: "rivers"}, {Definition: tableOf("x-max-length", -1)}} {
		bad.Name = "bad"
		if r.broker.SetPolicies([]Policy{good, bad}) == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
	r.fill("q", 3)
	r.drain("q", "1", "2")
}

func TestAPolicyTurnsSingleActiveConsumerOnAndOff(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.take(ConsumerSpec{Queue: "q", Prefetch: 1})
	r.take(ConsumerSpec{Queue: "q", Prefetch: 1})
	r.govern("x-single-active-consumer", true)
	r.fill("q", 2)
	r.same("the deliveries", bodies(r.quiesce()), []string{"0"})
	r.same("the deliveries without the policy", bodies(r.govern("x-max-length", 100)), []string{"1"})
}

func TestAPolicyThatEndsTheRedeliveryDelayStillFreesAHeldGroup(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", nil)
		r.govern("x-redelivery-delay", 1000)
		group := tableOf("JMSXGroupID", "g")
		r.put(persistent("q", "1", group), persistent("q", "2", group), persistent("q", "3", group))
		s, got := r.take(ConsumerSpec{Queue: "q"})
		r.must(s.Settle(One(got[0].Tag), Failed, "", nil))
		r.settleQueues()
		r.same("the deliveries while the first waits", bodies(r.govern("x-max-length", 100)), nil)
		r.same("the deliveries after its delay", bodies(r.pass(1001)), []string{"1", "2", "3"})
	})
}

func TestRoomThatWasReservedUnderAnOldPolicyIsGivenBack(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.govern("x-max-length", 1, "x-overflow", "reject-publish")
	r.prepare(r.client.NewSession(), "x", persistent("q", "reserved", nil))
	r.must(r.broker.SetPolicies(nil))
	r.must(r.client.Resolve("x", true))
	r.drain("q", "reserved")
	r.govern("x-max-length", 1, "x-overflow", "reject-publish")
	r.fill("q", 1)
	r.drain("q", "0")
}

func TestAPolicyWhosePatternRunsOutOfTimeLosesNoMessageEitherWay(t *testing.T) {
	b, err := Open(Options{Dir: "data", FS: vfs.NewMem()}) // not a rig: the time limit needs the real clock
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	name := strings.Repeat("a", 60) + "!"
	if err := errors.Join(
		b.asBroker("", func(c *Client) error { return c.defineQueue(QueueDefinition{Name: name}) }),
		b.SetPolicies([]Policy{{Name: "p", Pattern: `^(?!b)(a+)+$`, Definition: tableOf("x-max-length", 1, "x-error-queue", "errors")}}),
	); err != nil {
		t.Fatal(err)
	}
	if s := b.Queues("/", name)[0].Settings; s.ErrorQueue != "errors" || s.MaxLength != settings.None {
		t.Errorf("got %+v", s)
	}
}
