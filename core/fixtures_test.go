package core

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

const hourMS = 3_600_000

// eachBudget runs a test with its queues in memory, and with them in the store.
func eachBudget(t *testing.T, test func(*rig)) {
	t.Helper()
	t.Run("in memory", func(t *testing.T) { test(newRig(t, Options{})) })
	t.Run("on disk", func(t *testing.T) { test(newRig(t, Options{MemoryBudget: 1})) })
}

// tableOf takes names, each followed by an int, a bool or a string.
func tableOf(pairs ...any) (t props.Table) {
	for pair := range slices.Chunk(pairs, 2) {
		var value props.Value
		switch v := pair[1].(type) {
		case int:
			value = props.Int64(int64(v))
		case bool:
			value = props.Bool(v)
		case string:
			value = props.String(v)
		}
		t = t.Append(pair[0].(string), value)
	}
	return t
}

func transient(queueName, body string, headers props.Table) *Publishing {
	v := props.View{Flags: props.HasHeaders, Headers: headers}
	return &Publishing{RoutingKey: queueName, Props: v.AppendTo(nil), Body: []byte(body)}
}

// counting gives the numbers from up to and without to, in steps.
func counting(from, to, step int) (texts []string) {
	for n := from; n < to; n += step {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

// put publishes, and waits until the queues have done what follows from it.
func (r *rig) put(messages ...*Publishing) {
	r.t.Helper()
	s := r.client.NewSession()
	defer s.Close()
	for _, p := range messages {
		r.publish(s, p)
	}
	r.settleQueues()
}

// fill sends count persistent messages, each with its number as its body and as
// the header n.
func (r *rig) fill(queueName string, count int) {
	r.t.Helper()
	messages := make([]*Publishing, count)
	for n := range messages {
		messages[n] = persistent(queueName, strconv.Itoa(n), tableOf("n", n, "odd", n%2 == 1))
	}
	r.put(messages...)
}

// take gives a new session that holds the deliveries of a new consumer.
func (r *rig) take(spec ConsumerSpec) (*Session, []received) {
	r.t.Helper()
	s := r.client.NewSession()
	r.subscribe(s, spec)
	return s, r.quiesce()
}

// drain checks that a queue has just these messages ready, and acks them.
func (r *rig) drain(queueName string, want ...string) []received {
	r.t.Helper()
	s, got := r.take(ConsumerSpec{Queue: queueName})
	r.same("the messages of "+queueName, bodies(got), want)
	r.must(s.Settle(All(), Accepted, "", nil))
	s.Close()
	return got
}

// rejectAll makes a queue's ready messages undeliverable.
func (r *rig) rejectAll(queueName string) {
	r.t.Helper()
	s, _ := r.take(ConsumerSpec{Queue: queueName})
	r.must(s.Settle(All(), Rejected, "", nil))
	s.Close()
	r.settleQueues()
}

func (r *rig) same(what string, got, want []string) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s are %d: %.8q, want %d: %.8q", what, len(got), got[:min(20, len(got))], len(want), want[:min(20, len(want))])
	}
}

func (r *rig) count(what string, got, want int64) {
	r.t.Helper()
	if got != want {
		r.t.Fatalf("%s: %d, want %d", what, got, want)
	}
}

func (r *rig) refused(err error, kind fault.Kind, mention string) {
	r.t.Helper()
	if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), mention) {
		r.t.Fatalf("got the error %v, want one of kind %v that mentions %q", err, kind, mention)
	}
}

// another connects a second client, which has no writer.
func (r *rig) another() *Client {
	return r.broker.newClient(r.broker.vhost(DefaultVhost), auth.System(DefaultVhost))
}

func (r *rig) begin(s *Session) *Tx {
	r.t.Helper()
	tx, err := s.Begin()
	r.must(err)
	return tx
}

func (r *rig) publishIn(tx *Tx, messages ...*Publishing) {
	r.t.Helper()
	for _, p := range messages {
		_, err := tx.session.Publish(p, tx)
		r.must(err)
	}
}
