package core

import "testing"

// breakWire delivers five messages to a socket that takes two, and reconnects.
func (r *rig) breakWire(ack AckMode) {
	r.t.Helper()
	r.declare("q", nil)
	r.fill("q", 5)
	s := r.client.NewSession()
	r.subscribe(s, ConsumerSpec{Queue: "q", Ack: ack})
	r.wire.limit = 2
	r.quiesce()
	r.put(persistent("q", "after", nil))
	r.count("ready beside a broken socket", r.stats("q").Ready, 4)
	r.client.Close()
	r.connect()
}

func TestABrokenSocketSettlesOnlyTheAutoAckDeliveriesThatItTook(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.breakWire(AckAuto)
		r.restart()
		for _, d := range r.drain("q", "2", "3", "4", "after") {
			r.count("the delivery count", int64(d.Count), 1)
		}
	})
}

func TestABrokenSocketUsesUpOnlyTheDeliveriesThatItTook(t *testing.T) {
	r := newRig(t, Options{})
	r.breakWire(AckIndividual)
	r.restart()
	for n, d := range r.drain("q", "0", "1", "2", "3", "4", "after") {
		// What was given to the socket may have been seen, whatever it said.
		if counted := d.Count == 2; counted != (n < 2) || d.Redelivered != (n < 5) {
			t.Errorf("message %d has delivery count %d and redelivered=%t", n, d.Count, d.Redelivered)
		}
	}
}

// unencodable fails the second delivery. Its client hangs up as soon as it is told.
type unencodable struct {
	Wire
	Sink
	client *Client
}

func (*unencodable) Deliver(d *Delivery) error {
	if d.Tag == 2 {
		return &EncodeError{"too wide"}
	}
	return nil
}

func (u *unencodable) Flush() error {
	u.client.Disconnect()
	return u.client.Wait()
}

func TestOnlyTheUnencodableMessageFailsWhenItsClientHangsUpAtOnce(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.fill("q", 3)
	out := &unencodable{Wire: &r.wire, client: r.client}
	k, err := r.client.NewSession().Subscribe(ConsumerSpec{Queue: "q", Sink: out})
	r.must(err)
	k.Start()
	r.settleQueues()
	if _, err := r.client.pumpOnce(out, new(Delivery)); err == nil {
		t.Fatal("the writer goes on")
	}
	r.client.Close()
	r.connect()
	r.settleQueues()
	page, _, err := r.client.Browse("q", "", "", 3)
	r.must(err)
	for i, want := range []int64{0, 1, 0} {
		r.count("failures", int64(page[i].Failures), want)
	}
}
