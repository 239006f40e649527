package core

import (
	"testing"

	"github.com/cairnmq/cairn/core/props"
)

// postponer is a Sink that writes nothing.
type postponer struct {
	inbox
	held []*Postponed
}

func (s *postponer) Deliver(d *Delivery) error {
	s.held = append(s.held, d.Postpone())
	return nil
}

func TestAPostponedDeliveryLeavesItsQueueOnlyOnceWritten(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", nil)
		r.fill("q", 3)
		s, sink := r.client.NewSession(), &postponer{}
		k, err := s.Subscribe(ConsumerSpec{Queue: "q", Ack: AckAuto, Sink: sink})
		r.must(err)
		k.Start()
		r.quiesce()
		k.Leave()
		sink.held[0].Written()
		r.client.settleFlushed()
		sink.held[1].Return(Unseen, "")
		r.client.returnPostponed()
		r.subscribe(s, ConsumerSpec{Queue: "q"})
		r.same("left", bodies(r.quiesce()), []string{"1", "2"})
	})
}

func TestAPausedSessionHoldsDeliveriesAndDrainsBack(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", nil)
		r.fill("q", 1)
		s := r.client.NewSession()
		k, sink := r.subscribeByGrant(s)
		s.Pause(true)
		k.SetCredit(3)
		k.Drain()
		sink.expect()
		s.Pause(false)
		sink.expect("0", "unused 2")
	})
}

func TestAPausedConsumerCostsItsConnectionsWriterNothing(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.fill("q", 1)
	s := r.client.NewSession()
	k, sink := r.subscribeByGrant(s)
	s.Pause(true)
	r.client.Pause(true)
	k.SetCredit(1)
	s.Pause(false)
	sink.expect()
	r.client.outbox.locked(func() {
		r.count("consumers that each write offers a message again", int64(len(r.client.outbox.blocked)), 0)
	})
	r.client.Pause(false)
	sink.expect("0")
}

func TestPartsOnSeveralSessionsCommitTogetherOrNotAtAll(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", props.Table(nil).Append("x-max-length", props.Int32(3)).Append("x-overflow", props.String("reject-publish")))
		commit := func() error {
			var parts []*Tx
			for range 2 {
				s := r.client.NewSession()
				tx, err := s.Begin()
				r.must(err)
				_, err = s.Publish(persistent("q", "m", nil), tx)
				r.must(err)
				parts = append(parts, tx)
			}
			return CommitTogether(parts)
		}
		r.must(commit())
		err := commit() // half of it fits
		r.quiesce()
		if ready := r.stats("q").Ready; err == nil || ready != 2 {
			r.t.Fatalf("the second commit gave %v, and %d messages are ready", err, ready)
		}
	})
}
