package core

import (
	"slices"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
)

func bridgeVerb(name, body string, headers props.Table) *Publishing {
	p := persistent(name, body, headers)
	p.Exchange = ControlExchange
	return p
}

func (r *rig) bridgeSession(name string) *Session {
	r.t.Helper()
	s := r.client.NewSession()
	r.publish(s, bridgeVerb("bridge.open", "", props.Table(nil).Append(BridgeHeader, props.String(name))))
	return s
}

// carry commits a batch of messages whose bodies are their ids.
func (r *rig) carry(s *Session, queueName string, ids ...string) error {
	tx, err := s.Begin()
	r.must(err)
	defer tx.End()
	for _, id := range ids {
		p := persistent(queueName, id, props.Table(nil).Append(message.BridgeMessageID, props.String(id)))
		p.Mandatory = true
		if _, err := s.Publish(p, tx); err != nil {
			return err
		}
	}
	_, err = tx.Commit()
	r.must(r.client.Wait())
	return err
}

func (r *rig) wantCarried(want ...string) {
	r.t.Helper()
	r.subscribe(r.client.NewSession(), ConsumerSpec{Queue: "q"})
	got := r.quiesce()
	if !slices.Equal(bodies(got), want) {
		r.t.Errorf("got %q; want %q", bodies(got), want)
	}
	for _, d := range got {
		if _, kept := d.Message.View().Headers.Get(message.BridgeMessageID); kept {
			r.t.Errorf("%s was delivered", message.BridgeMessageID)
		}
	}
}

func TestBridgeTargetDropsRepeatsUntilToldToForget(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	id := r.broker.ID()
	r.must(r.carry(r.bridgeSession("b"), "q", "1", "2", "1"))
	r.losePower()
	if r.broker.ID() != id || id == newRig(t, Options{}).broker.ID() {
		t.Error("a broker's id is to be its own, and to last")
	}
	r.pass(20 * 365 * 24 * 3600_000)
	s := r.bridgeSession("b")
	r.must(r.carry(s, "q", "1", "2", "3"))
	r.must(r.carry(r.bridgeSession("another"), "q", "3"))
	r.publish(s, bridgeVerb("bridge.forget", "1\nunknown\n", nil))
	r.must(r.carry(s, "q", "1", "2"))
	r.wantCarried("1", "2", "3", "3", "1")
}

func TestBridgeTargetFencesOlderSessionsAndBatchesBehindAFailedOne(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	old, s := r.bridgeSession("b"), r.bridgeSession("b")
	for _, step := range []struct {
		session *Session
		queue   string
		want    fault.Kind
	}{{old, "q", fault.Locked}, {s, "missing", fault.NotFound}, {s, "q", fault.Locked}} {
		if err := r.carry(step.session, step.queue, "1"); fault.KindOf(err) != step.want {
			t.Errorf("to %s: %v", step.queue, err)
		}
	}
	r.must(r.carry(r.bridgeSession("b"), "q", "1")) // no failed commit has kept the id
	r.wantCarried("1")
}

func TestBridgeTargetRefusesIDsThatCouldNotWork(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	_, untransacted := r.bridgeSession("b").Publish(persistent("q", "", props.Table(nil).Append(message.BridgeMessageID, props.String("1"))), nil)
	_, unopened := r.client.NewSession().Publish(bridgeVerb("bridge.forget", "1", nil), nil)
	for i, err := range []error{untransacted, unopened, r.carry(r.client.NewSession(), "q", "1"), r.carry(r.bridgeSession("b"), "q", "a\nb")} {
		if !fault.KindOf(err).IsPrecondition() {
			t.Errorf("case %d: %v", i, err)
		}
	}
	r.wantCarried()
}

func TestABridgesConsumerIsAloneAndNeverTimesOut(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", props.Table(nil).Append("x-consumer-timeout", props.Int64(1000)))
	s := r.client.NewSession()
	r.publish(s, persistent("q", "a", nil))
	r.subscribe(s, ConsumerSpec{Queue: "q", Bridge: "b"})
	// A withdrawn delivery would come again after its id had been forgotten.
	if got := append(r.quiesce(), r.pass(5000)...); len(got) != 1 {
		t.Errorf("%d deliveries", len(got))
	}
	if _, err := r.client.NewSession().Subscribe(ConsumerSpec{Queue: "q", Bridge: "b"}); fault.KindOf(err) != fault.Locked {
		t.Errorf("a second consumer: %v", err)
	}
}

// withOrigin opens a bridge that may say where its messages were first published.
func (r *rig) withOrigin() *Session {
	r.t.Helper()
	s := r.client.NewSession()
	r.publish(s, bridgeVerb("bridge.open", "", tableOf(BridgeHeader, "b", BridgeOrigins, "true")))
	return s
}

func TestBridgedMessageKeepsItsOriginOnlyInASessionThatAskedForThat(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", nil)
		origin := tableOf(BridgeExchange, "events", BridgeRoutingKey, "order.paid")
		r.publish(r.withOrigin(), persistent("q", "asked", origin))
		r.publish(r.bridgeSession("older"), persistent("q", "older bridge", origin))
		r.put(persistent("q", "client", origin))
		r.restart()
		var got []string
		for _, d := range r.drain("q", "asked", "older bridge", "client") {
			header, _ := d.Message.View().Headers.Get(BridgeExchange)
			exchange, _ := header.Str()
			got = append(got, d.Message.Exchange+"|"+d.Message.RoutingKey+"|"+exchange)
		}
		r.same("exchange, key and header", got, []string{"events|order.paid|", "|q|events", "|q|events"})
	})
}

func TestMalformedOriginIsRefused(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	s := r.withOrigin()
	for _, origin := range []props.Table{
		tableOf(BridgeExchange, "x"), tableOf(BridgeRoutingKey, "k"), tableOf(BridgeExchange, "", BridgeRoutingKey, "k"),
		tableOf(BridgeExchange, ControlExchange, BridgeRoutingKey, "fail"), tableOf(BridgeExchange, "x", BridgeRoutingKey, strings.Repeat("k", 256)),
	} {
		_, err := s.Publish(persistent("q", "", origin), nil)
		r.refused(err, fault.InvalidMessage, "go together")
	}
	r.drain("q")
}

func TestBridgedDeathHistoryGoesOnUnlessItCouldPassForACycle(t *testing.T) {
	history := func(reason string) props.Table {
		return props.Table(nil).Append("x-death", props.Array(props.Nested(tableOf("queue", "work", "reason", reason, "count", 2))))
	}
	eachBudget(t, func(r *rig) {
		r.declare("work", nil)
		r.declare("wait", tableOf("x-message-ttl", 1000, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "work"))
		s := r.withOrigin()
		r.publish(s, persistent("wait", "rejected there", history("rejected")))
		r.publish(s, persistent("wait", "expired there", history("expired")))
		r.put(persistent("wait", "a client's", history("rejected")))
		r.restart()
		r.pass(2000)
		for i, d := range r.drain("work", "rejected there", "expired there", "a client's") {
			deaths, _ := d.Message.View().Headers.Get("x-death")
			r.count("the deaths of "+string(d.Message.Body), int64(len(slices.Collect(deaths.Items()))), []int64{2, 1, 1}[i])
		}
	})
}
