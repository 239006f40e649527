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

// unencodable fails each delivery, and notes at a flush whether the client is stopping.
type unencodable struct {
	Wire
	Sink
	client   *Client
	stopping bool
}

func (*unencodable) Deliver(*Delivery) error { return &EncodeError{"too wide"} }

func (u *unencodable) Flush() error {
	u.stopping = u.client.isStopping()
	return nil
}

func TestAClientThatHangsUpOnAnUnencodableMessageIsAlreadyExcused(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.fill("q", 1)
	out := &unencodable{Wire: &r.wire, client: r.client}
	k, err := r.client.NewSession().Subscribe(ConsumerSpec{Queue: "q", Sink: out})
	if err != nil {
		t.Fatal(err)
	}
	k.Start()
	if err := r.client.Flush(); err != nil {
		t.Fatal(err)
	}
	if _, err := r.client.pumpOnce(out, new(Delivery)); err == nil || !out.stopping {
		t.Errorf("the writer gave %v, and flushed with stopping=%t", err, out.stopping)
	}
}
