//go:build peers

package migrate

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

var messageCount = flag.Int("messages", 100_000, "how many messages RabbitMQ holds")

func TestRabbitMQ(t *testing.T) {
	binary := buildCairn(t)
	started, err := peers.StartRabbitMQ(t.Context(), peers.Options{Dir: t.TempDir()})
	rabbit := adopt(t, started, err)
	in := func(t *testing.T) broker { return broker{t, rabbit.Broker} }

	var before *results
	moveEstate := func(t *testing.T, cairn broker, cluster peers.Cluster) {
		if before == nil {
			remove := in(t).fill()
			before = in(t).runApplications()
			remove()
		}
		defer in(t).fill()()
		m := move{binary: binary, from: in(t), to: cairn, cluster: cluster}
		m.throughKills()
		cairn.call("POST", nil, "bridges", "outbox", "start")
		compare(t, before, cairn.runApplications())
	}
	t.Run("to one broker", func(t *testing.T) { moveEstate(t, serve(t, binary), nil) })
	t.Run("to a cluster", func(t *testing.T) {
		cluster, err := peers.StartCairnCluster(t.Context(), binary, peers.ClusterOptions{Options: peers.Options{Dir: t.TempDir()}})
		in(t).must(err)
		t.Cleanup(func() { _ = cluster.Kill() })
		moveEstate(t, broker{t, cluster[2]}, cluster)
	})
	t.Run("stops use up no deliveries", func(t *testing.T) { stopsUseUpNoDeliveries(move{binary: binary, from: in(t), to: serve(t, binary)}) })
	t.Run("odd queues", func(t *testing.T) { oddQueues(move{binary: binary, from: in(t), to: serve(t, binary)}) })
	t.Run("the guide", func(t *testing.T) { followRabbitMQGuide(in(t), binary) })
}

// move runs the command between two brokers.
type move struct {
	binary   string
	from, to broker
	cluster  peers.Cluster // if to is a node of one
}

type run struct {
	*exec.Cmd
	output bytes.Buffer
	ended  chan struct{}
}

func (m move) start(flags ...string) *run {
	r := &run{ended: make(chan struct{})}
	r.Cmd = exec.CommandContext(m.to.Context(), m.binary, append([]string{"migrate", "--from", m.from.url(), "--url", m.to.url()}, flags...)...)
	r.Stdout, r.Stderr = &r.output, &r.output
	m.to.must(r.Start())
	go func() {
		_ = r.Wait() // the outcome stays in ProcessState
		close(r.ended)
	}()
	return r
}

// want waits for the run's end, and checks its status and output.
func (m move) want(r *run, status int, parts ...string) {
	m.to.Helper()
	<-r.ended
	if got := r.ProcessState.ExitCode(); got != status {
		m.to.Fatalf("it ended with %d, and not %d:\n%s", got, status, &r.output)
	}
	for _, part := range parts {
		if !strings.Contains(r.output.String(), part) {
			m.to.Errorf("it did not print %q:\n%s", part, &r.output)
		}
	}
}

// reach waits until the Cairn has some of all messages, and fails if it has them all.
func (m move) reach(r *run, some, all int) {
	m.to.Helper()
	var has int64
	m.to.eventually(fmt.Sprint(some, " messages have arrived"), func() bool {
		select {
		case <-r.ended:
			m.to.Fatalf("it has ended early:\n%s", &r.output)
		default:
		}
		overview, _ := peers.Get[api.Overview](m.to.Context(), m.to.HTTPAddr, "/api/overview") // it may be electing
		has = overview.QueueTotals.Messages
		return has >= int64(some)
	})
	if has >= int64(all) {
		m.to.Fatalf("the move was over before the fault at %d messages: give more -messages", some)
	}
}

// killCairn kills the broker or a cluster's leader, and starts it again.
func (m move) killCairn() {
	victim := m.to.Broker
	if m.cluster != nil {
		leader, err := peers.AwaitWhole(m.to.Context(), m.to.HTTPAddr)
		m.to.must(err)
		victim = m.cluster[leader]
	}
	m.to.must(victim.Kill())
	m.to.must(victim.Restart(m.to.Context()))
}

func (m move) throughKills() {
	const killed, interrupted = -1, 130
	reach := func(r *run, percent int) { m.reach(r, *messageCount*percent/100, *messageCount) }
	r := m.start("--timeout", "2m")
	reach(r, 5)
	m.to.must(r.Process.Kill())
	m.want(r, killed, "queues 40", "may repeat after a failure", "exactly once")

	r = m.start("--timeout", "2m")
	for _, percent := range []int{20, 35} {
		reach(r, percent)
		m.killCairn()
	}
	reach(r, 50)
	m.to.must(r.Process.Signal(os.Interrupt))
	m.want(r, interrupted)

	r = m.start("--timeout", "2m")
	reach(r, 70)
	m.to.must(r.Process.Kill())
	m.killCairn()
	_, err := peers.Await(m.to.Context(), m.to.HTTPAddr, "/api/overview", func(api.Overview) bool { return true })
	m.to.must(err)

	r = m.start("--timeout", "2m")
	m.want(r, 0, "Everything was carried")
	m.to.Log(&r.output)
	bridges, err := peers.Get[[]api.Bridge](m.to.Context(), m.to.HTTPAddr, "/api/bridges")
	if m.to.must(err); len(bridges) != 1 || bridges[0].State != "stopped" {
		m.to.Errorf("it should have only the shovel's bridge, stopped: %+v", bridges)
	}
}

func compare(t *testing.T, before, after *results) {
	total, repeats := 0, 0
	for name, want := range before.got {
		got := after.got[name]
		if total += len(want); len(got) != len(want) {
			t.Errorf("%s: %d results, and %d before the move", name, len(got), len(want))
		}
		for i := range min(len(got), len(want)) {
			if got[i] != want[i] {
				t.Errorf("%s: result %d is\n%sand was\n%s", name, i, got[i], want[i])
				break
			}
		}
	}
	for _, q := range queues {
		if repeats += after.repeats[q.name]; q.isStream() && after.repeats[q.name] > 0 {
			t.Errorf("the stream %s has %d repeats", q.name, after.repeats[q.name])
		}
	}
	const kills, atEachKill = 3, 4 * 400
	if total < *messageCount || repeats > kills*atEachKill {
		t.Error("too few results, or too many repeats")
	}
	t.Logf("%d results compared; %d messages were repeated", total, repeats)
}

// inOwnVhost gives a channel with confirms, in a vhost that ends with the test.
func (b broker) inOwnVhost() *amqp.Channel {
	b.call("PUT", object{}, "vhosts", "own")
	b.call("PUT", object{"configure": ".*", "write": ".*", "read": ".*"}, "permissions", "own", "guest")
	ch, _ := b.channel("guest", "own")
	b.must(ch.Confirm(false))
	return ch
}

func (b broker) fillQueue(ch *amqp.Channel, name string, durable bool, args amqp.Table, count int, m amqp.Publishing) {
	_, err := ch.QueueDeclare(name, durable, false, false, false, args)
	b.must(err)
	var last *amqp.DeferredConfirmation
	for n := range count {
		m.MessageId = strconv.Itoa(n)
		last, err = ch.PublishWithDeferredConfirm("", name, false, false, m)
		b.must(err)
	}
	if last != nil && !last.Wait() {
		b.Fatalf("%s has refused a message", name)
	}
}

// With a delivery limit of 0, RabbitMQ drops every message that is given back.
func stopsUseUpNoDeliveries(m move) {
	const count = 3000
	defer m.from.call("DELETE", nil, "vhosts", "own")
	m.from.fillQueue(m.from.inOwnVhost(), "once", true, typed("quorum", amqp.Table{"x-delivery-limit": 0}), count, amqp.Publishing{})
	m.want(m.start(), 1, "delivery limit is 0")
	for stop := range 10 {
		r := m.start("--force")
		m.reach(r, 100*(stop+1), count)
		m.to.must(r.Process.Signal(os.Interrupt))
		m.want(r, 130)
	}
	m.want(m.start("--force", "--unique-ids"), 0, "exactly once")
	if ch, _ := m.to.channel("guest", "own"); m.to.ready(ch, "once") != count {
		m.to.Errorf("%d of %d messages have arrived", m.to.ready(ch, "once"), count)
	}
}

func oddQueues(m move) {
	defer m.from.call("DELETE", nil, "vhosts", "own")
	ch, hour := m.from.inOwnVhost(), strconv.FormatInt(time.Hour.Milliseconds(), 10)
	stamp := func(age time.Duration) amqp.Table {
		return amqp.Table{"timestamp_in_ms": time.Now().Add(-age).UnixMilli()}
	}
	m.from.fillQueue(ch, "stamped", true, nil, 1, amqp.Publishing{Expiration: hour, Headers: stamp(40 * time.Minute)})
	m.from.fillQueue(ch, "stale", true, nil, 1, amqp.Publishing{Expiration: hour, Headers: stamp(2 * time.Hour)})
	m.from.fillQueue(ch, "transient", false, nil, 5, amqp.Publishing{})
	m.from.fillQueue(ch, "full", true, amqp.Table{"x-max-length": 500}, 600, amqp.Publishing{})
	m.from.fillQueue(ch, "large", true, nil, 20, amqp.Publishing{Body: make([]byte, 4<<20)})
	m.from.fillQueue(ch, "empty stream", true, typed("stream", nil), 0, amqp.Publishing{})
	named, err := ch.QueueDeclare("", true, false, false, false, nil)
	m.from.must(err)
	m.from.must(ch.Publish("", named.Name, false, false, amqp.Publishing{}))
	m.from.fillQueue(ch, "held", true, nil, 2, amqp.Publishing{})
	held := m.from.next(ch, "held")
	m.from.fillQueue(ch, "expiring", true, amqp.Table{"x-expires": 5000}, 3, amqp.Publishing{}) // sooner than a run ends
	m.want(m.start("--timeout", "5s", "--force"), 1, "less than a minute", "NOT CARRIED: messages are still unacknowledged", "1 queue could not")
	m.from.must(held.Reject(true))
	m.want(m.start(), 0)

	here, _ := m.to.channel("guest", "own")
	for queue, want := range map[string]int{"transient": 5, "full": 500, "large": 20, "held": 2, "expiring": 3, named.Name: 1} {
		if got := m.to.ready(here, queue); got != want {
			m.to.Errorf("%s has %d messages, and not %d", queue, got, want)
		}
	}
	for queue, want := range map[string]time.Duration{"stamped": 20 * time.Minute, "stale": time.Hour} {
		left, err := time.ParseDuration(m.to.next(here, queue).Expiration + "ms")
		if m.to.must(err); left > want || left < want-patience {
			m.to.Errorf("the message in %s has %v left, and not %v", queue, left, want)
		}
	}
}
