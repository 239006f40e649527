package core

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/trace"
)

func (r *rig) declareTraced(name string, settings ...any) {
	r.t.Helper()
	r.declare(name, tableOf(append(settings, "x-trace-window", "1h")...))
}

// identified has the sender's id "id" and the correlation id "order".
func identified(exchange, key string, headers props.Table) *Publishing {
	v := props.View{
		Flags:        props.HasDeliveryMode | props.HasHeaders | props.HasMessageID | props.HasCorrelationID,
		DeliveryMode: message.ModePersistent, Headers: headers, MessageID: []byte("id"), CorrelationID: []byte("order"),
	}
	return &Publishing{Exchange: exchange, RoutingKey: key, Props: v.AppendTo(nil)}
}

// until waits for the broker's background work.
func (r *rig) until(done func() bool) {
	r.t.Helper()
	for began := time.Now(); !done(); runtime.Gosched() {
		if time.Since(began) > time.Minute {
			r.t.Fatal("the broker has not done it")
		}
	}
}

func told(stories []Story) (lines []string) {
	for _, story := range stories {
		for _, e := range story.Events {
			lines = append(lines, strings.Join(strings.Fields(strings.Join([]string{e.Kind.String(), e.Queue, e.To, e.Consumer, e.Reason, e.Error}, " ")), " "))
		}
	}
	return lines
}

func (r *rig) wantStory(id string, want ...string) []Story {
	r.t.Helper()
	r.settleQueues()
	stories, _, err := r.client.Trace(id)
	if r.must(err); strings.Join(told(stories), "; ") != strings.Join(want, "; ") {
		r.t.Fatalf("the story of %s is\n%q, want\n%q", id, told(stories), want)
	}
	return stories
}

func TestAMessagesWholeStoryIsFoundByEachOfItsIDsAfterARestart(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declareTraced("billing", "x-max-deliveries", 3, "x-error-queue", "errors")
		r.declareTraced("mail")
		r.declare("untraced", nil)
		for _, name := range []string{"billing", "mail", "untraced"} {
			r.must(r.client.Bind(BindingSpec{Source: "amq.fanout", Destination: name}))
		}
		r.put(persistent("billing", "before", nil))
		r.drain("billing", "before")
		r.put(identified("amq.fanout", "placed", nil))
		s, got := r.take(ConsumerSpec{Queue: "billing", Name: "worker"})
		id := got[0].Message.ID.String()
		for range 3 {
			r.must(s.Settle(All(), Failed, "NoTaxRate", nil))
			r.quiesce()
		}
		_, err := r.client.Replay("errors", "", "")
		r.must(err)
		r.quiesce()
		r.must(s.Settle(All(), Accepted, "", nil))
		r.settleQueues()
		r.losePower()
		stories, _, err := r.client.Trace(id)
		r.must(err)
		want := told(stories)[:3]
		want = append(want,
			"delivered billing worker", "failed billing worker NoTaxRate", "delivered billing worker", "failed billing worker NoTaxRate",
			"delivered billing worker", "failed billing worker NoTaxRate", "moved billing errors delivery_limit NoTaxRate",
			"moved errors billing replayed", "delivered billing worker", "acked billing worker")
		if first := strings.Join(want[:3], "; "); first != "accepted; routed billing; routed mail" && first != "accepted; routed mail; routed billing" {
			r.t.Fatalf("the story starts with %s", first)
		}
		for _, by := range []string{id, "id", "order"} {
			r.wantStory(by, want...)
		}
		r.wantStory("another")
		r.checkFolder()
	})
}

func TestEachWayOfDroppingAMessageIsTold(t *testing.T) {
	purge := func(r *rig) {
		_, err := r.client.PurgeQueue("q")
		r.must(err)
	}
	for name, test := range map[string]struct {
		settings []any
		headers  props.Table
		then     func(*rig)
		want     string
	}{
		"expired":  {[]any{"x-message-ttl", 5}, nil, func(r *rig) { r.pass(100) }, "expired"},
		"overflow": {[]any{"x-max-length", 1}, nil, func(r *rig) { r.put(persistent("q", "", nil)) }, "maxlen"},
		"replaced": {[]any{"x-last-value-key", "k"}, tableOf("k", 1), func(r *rig) {
			r.put(persistent("q", "", tableOf("k", 1)))
			r.until(func() bool {
				stories, _, _ := r.client.Trace("id")
				return len(told(stories)) > 2
			})
		}, "replaced"},
		"purged":              {nil, nil, purge, "purged"},
		"purged when delayed": {nil, tableOf("x-delay", 5000), purge, "purged"},
		"deleted": {nil, nil, func(r *rig) {
			_, err := r.client.DeleteQueue("q", false, false)
			r.must(err)
		}, "queue_deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			eachBudget(t, func(r *rig) {
				r.declareTraced("q", test.settings...)
				r.put(identified("", "q", test.headers))
				test.then(r)
				r.wantStory("id", "accepted", "routed q", "dropped q "+test.want)
			})
		})
	}
}

func TestAMessageThatIsNotLetInIsTold(t *testing.T) {
	r := newRig(t, Options{})
	r.declareTraced("q")
	r.declareTraced("full", "x-max-length", 0, "x-overflow", "reject-publish", "x-reject-on-discard", false)
	once := identified("", "q", tableOf("x-dedup-id", "a"))
	r.put(once, once)
	r.put(identified("", "full", nil))
	r.wantStory("order", "accepted", "routed q", "accepted", "dropped q duplicate", "accepted", "dropped full queue_full")
}

func TestOnlyACommittedTransactionIsToldEvenIfItWasPrepared(t *testing.T) {
	r := newRig(t, Options{})
	r.declareTraced("q")
	tx := r.begin(r.client.NewSession())
	r.publishIn(tx, identified("", "q", nil))
	tx.Rollback("")
	r.wantStory("id")
	r.put(identified("", "q", nil))
	s, _ := r.take(ConsumerSpec{Queue: "q"})
	r.prepare(s, "x")
	r.losePower()
	r.wantStory("id", "accepted", "routed q", "delivered q")
	r.pass(1)
	r.must(r.client.Resolve("x", true))
	r.wantStory("id", "accepted", "routed q", "delivered q", "acked q")
}

func TestEventsLastForTheirWindowAndThenLeaveTheStore(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.broker.SetTracedVhosts(map[string]bool{DefaultVhost: true})
	r.put(identified("", "q", nil))
	r.pass(hourMS - 1)
	r.wantStory("id", "accepted", "routed q")
	r.pass(hourMS)
	r.drain("q", "")
	r.wantStory("id", "delivered q", "acked q")
	r.pass(2 * hourMS)
	r.until(func() bool {
		r.clock.advance(60_000)
		first, _ := r.broker.store.DropTraces(0) // which drops none
		return first == never
	})
}

func TestAUserSeesOnlyTheEventsOfItsQueuesAndItsVhost(t *testing.T) {
	r := newRig(t, Options{})
	r.declareTraced("secret", "x-error-queue", "open")
	r.put(identified("", "secret", nil))
	r.rejectAll("secret")
	id := r.wantStory("id", "accepted", "routed secret", "delivered secret", "failed secret", "moved secret open rejected")[0].ID.String()
	search := trace.Search{Traces: r.broker.store.OpenTraces(0), Vhost: DefaultVhost, Now: r.clock.Now(), MayRead: func(name string) bool { return name == "open" }}
	stories, _, err := search.Find(id)
	r.must(err)
	r.must(search.Traces.Close())
	r.same("what the reader of one queue sees", told(stories), []string{"moved open rejected"})
	stories, _, err = r.broker.newClient(r.broker.ensureVhost("other"), auth.System("other")).Trace(id)
	r.must(err)
	r.same("what another vhost sees", told(stories), nil)
}

func TestAMessageThatHasWaitedLongerThanTheWindowIsFoundByItsSendersID(t *testing.T) {
	for name, test := range map[string]struct {
		headers props.Table
		want    []string
	}{
		"delayed":         {tableOf("x-delay", 5*hourMS), []string{"delivered q"}},
		"its last firing": {tableOf("AMQ_SCHEDULED_PERIOD", 5*hourMS, "AMQ_SCHEDULED_REPEAT", 1), []string{"accepted", "routed q", "delivered q"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			r.declareTraced("q")
			r.put(identified("", "q", test.headers))
			r.take(ConsumerSpec{Queue: "q"})
			if r.pass(5*hourMS + 1); name != "delayed" {
				r.pass(5 * hourMS)
			}
			r.wantStory("order", test.want...)
		})
	}
}

func TestAWildcardConsumersEventsNameTheQueue(t *testing.T) {
	r := newRig(t, Options{})
	r.declareTraced("orders.eu")
	r.put(identified("", "orders.eu", nil))
	s, _ := r.take(ConsumerSpec{Queue: "orders.*", Wildcard: true, Name: "all"})
	r.must(s.Settle(All(), Accepted, "", nil))
	r.wantStory("order", "accepted", "routed orders.eu", "delivered orders.eu all", "acked orders.eu all")
}
