package core

import (
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
)

func onTopic(topic string) *Publishing {
	p := persistent(topic, topic, nil)
	p.Exchange = message.TopicExchange
	return p
}

func durableOn(topic string, change SubscriptionChange) SubscriptionSpec {
	return SubscriptionSpec{Queue: QueueSpec{Name: "s", Durable: true}, Exchange: message.TopicExchange, Key: topic, OnChange: change}
}

func (r *rig) ensure(spec SubscriptionSpec) {
	r.t.Helper()
	_, err := r.client.EnsureSubscription(spec)
	r.must(err)
}

func TestASubscriptionThatIsResumedWithAnotherTopic(t *testing.T) {
	for change, want := range map[SubscriptionChange][]string{ReplaceTopic: {"a", "b"}, AddTopic: {"a", "a", "b"}, StartAfresh: {"b"}} {
		r := newRig(t, Options{})
		r.ensure(durableOn("a", change))
		r.put(onTopic("a"))
		r.restart()
		r.ensure(durableOn("a", change))
		r.count("messages after resuming it unchanged", r.stats("s").Ready, 1)
		r.ensure(durableOn("b", change))
		r.restart()
		r.put(onTopic("a"), onTopic("b"))
		r.drain("s", want...)
	}
}

func TestARefusedChangeLeavesASubscriptionWhole(t *testing.T) {
	r := newRig(t, Options{})
	r.ensure(durableOn("a", StartAfresh))
	r.put(onTopic("a"))
	badSelector, noExchange := durableOn("b", StartAfresh), durableOn("b", StartAfresh)
	badSelector.Selector, noExchange.Exchange = "a >", "missing"
	_, err := r.client.EnsureSubscription(badSelector)
	r.refused(err, fault.InvalidSelector, "selector")
	_, err = r.client.EnsureSubscription(noExchange)
	r.refused(err, fault.NotFound, "missing")
	s, _ := r.take(ConsumerSpec{Queue: "s"})
	_, err = r.client.EnsureSubscription(durableOn("b", StartAfresh))
	r.refused(err, fault.InUse, "in use")
	r.refused(r.client.DeleteSubscription("s", true), fault.InUse, "in use")
	s.Close()
	r.drain("s", "a")
	r.must(r.client.DeleteSubscription("s", true))
	r.refused(r.client.DeleteSubscription("s", true), fault.NotFound, "no queue")
}

func TestTemporariesArePrivateBoundedAndEndWithTheirClient(t *testing.T) {
	limits := DefaultLimits()
	limits.MaxConsumers = 1
	r := newRig(t, Options{Limits: limits})
	owner := r.another()
	_, err := owner.CreateTemporary(Temporary{ID: "first"})
	r.must(err)
	_, err = owner.CreateTemporary(Temporary{})
	r.refused(err, fault.Limit, "temporary")
	_, err = owner.DeleteQueue("amq.gen-first", false, false)
	r.must(err)
	made, err := owner.CreateTemporary(Temporary{})
	r.must(err)
	name := made.Name()

	r.put(persistent(name, "reply", nil))
	r.count("replies", r.stats(name).Ready, 1)
	_, err = r.client.NewSession().Subscribe(ConsumerSpec{Queue: name})
	r.refused(err, fault.Locked, "exclusive")
	if owner.Close(); r.client.HasQueue(name) {
		t.Error("the queue has outlived its client")
	}
}

func TestAUniqueClientIDHasOneHolderAtATime(t *testing.T) {
	r := newRig(t, Options{})
	holder, sharer := r.another(), r.another()
	r.must(holder.SetClientID("app", true))
	r.refused(holder.SetClientID("other", true), fault.WrongState, "already")
	r.must(sharer.SetClientID("app", false))
	sharer.Close()
	r.refused(r.client.SetClientID("app", true), fault.ClientIDInUse, "app")
	holder.Close()
	r.must(r.client.SetClientID("app", true))
}

func TestNoClientCanTakeOverANameThatTheBrokerHasMadeUp(t *testing.T) {
	r := newRig(t, Options{})
	requester := r.another()
	replies, err := requester.DeclareQueue(QueueSpec{Exclusive: true})
	r.must(err)
	requester.Close()
	same, _ := ParseTemporary(replies.Name, false)
	_, err = r.client.CreateTemporary(same)
	r.refused(err, fault.AccessRefused, "the broker")
}

func TestASingleActiveSubscriptionTakesItsOneSubscriber(t *testing.T) {
	r := newRig(t, Options{})
	spec := durableOn("a", StartAfresh)
	spec.Queue.Name, spec.Queue.Args = NamedSubscription("client", "s"), tableOf("x-single-active-consumer", true)
	r.ensure(spec)
	subscriber := ConsumerSpec{Queue: spec.Queue.Name, Exclusive: true}
	s, _ := r.take(subscriber)
	_, err := s.Subscribe(subscriber)
	r.refused(err, fault.AccessRefused, "exclusive")
}
