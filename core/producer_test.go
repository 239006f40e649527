package core

import (
	"testing"
	"time"
)

func TestAProducerIsRememberedByOneRecordThatRunsOut(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	s := r.client.NewSession()
	send := func(id string, numbers ...int64) *Producer {
		p, err := r.client.NewProducer(id)
		r.must(err)
		for _, n := range numbers {
			r.must(p.Send(n, func() error {
				_, err := s.Publish(persistent("q", id, nil), nil)
				return err
			}))
			r.must(r.client.Wait())
		}
		return p
	}
	forgotten := func(p *Producer, after time.Duration) {
		r.settleQueues()
		r.clock.advance(after.Milliseconds())
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
			send("busy", r.clock.Now()) // which wakes the janitor
			record, err := r.broker.store.Kept(p.key)
			if r.must(err); record == nil {
				return
			}
			r.clock.advance(1)
		}
		t.Fatal("the producer is still remembered")
	}
	open, closed := send("open", 1, 2), send("closed", 1)
	closed.Close()
	send("open", 1, 2)
	send("closed", 1)
	r.count("messages", r.stats("q").Ready, 3)

	forgotten(closed, closedProducerMemory)
	if record, _ := r.broker.store.Kept(open.key); record == nil {
		t.Error("an open producer is forgotten with a closed one")
	}
	forgotten(open, producerMemory+time.Hour)
}

// If one copy were stored ahead of the producer's number, a repeat after a crash would double it.
func TestNoCopyOfASendIsStoredWhileItWaitsForAnotherQueue(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("open", nil)
	r.declare("full", tableOf("x-max-length", 0, "x-overflow", "reject-publish", "x-reject-on-discard", false))
	for _, name := range []string{"open", "full"} {
		r.must(r.client.Bind(BindingSpec{Source: "amq.fanout", Destination: name}))
	}
	p := persistent("", "m", tableOf("x-dedup-id", "which makes it wait"))
	p.Exchange = "amq.fanout"
	r.publish(r.client.NewSession(), p)
	r.count("copies before the unit is submitted", r.client.vhost.queue("open").stats().Ready, 0)
	r.count("copies after that", r.stats("open").Ready, 1)
}
