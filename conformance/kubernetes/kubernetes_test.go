//go:build kubernetes && linux

package kubernetes

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/peers"
)

const queue = "orders"

func TestAStatefulSetLosesNeitherMessagesNorItsMajority(t *testing.T) {
	dir := t.TempDir()
	binary, err := peers.BuildCairn(t.Context(), dir)
	check(t, err)
	names := startNetwork(t)
	for name, spec := range map[string]spec{
		"shipped": {publishNotReady: true, readinessProbe: "/readyz"},
		"default": {ordered: true, readinessProbe: "/readyz?ordered=8s"},
	} {
		t.Run(name, func(t *testing.T) { play(t, newStatefulSet(t, spec, names, binary, filepath.Join(dir, name))) })
	}
}

func play(t *testing.T, s *statefulSet) {
	began := time.Now()
	step := func(what string) { t.Logf("%4.0f s: %s", time.Since(began).Seconds(), what) }
	step("start")
	s.start()
	c := &clients{set: s, confirmed: map[string]bool{}}
	s.await("there is a backlog that takes a while to copy", func() bool { return c.send(s.pods[0].Load(), 100, 1<<20) })
	stopSending := c.keepSending()
	defer stopSending()

	step("a rollout")
	for i := replicas - 1; i >= 0; i-- {
		replace(s, c, i, syscall.SIGTERM, false)
	}
	step("a rollout in which each pod loses its volume")
	for i := replicas - 1; i >= 0; i-- {
		replace(s, c, i, syscall.SIGTERM, true)
	}
	step("the leader's machine dies")
	replace(s, c, s.leader(), syscall.SIGKILL, false)
	step("the leader is cut off")
	s.awaitWhole()
	cutOffTheLeader(t, s, c)

	step("all pods are deleted, and one loses its volume")
	for i := range replicas {
		s.remove(i, syscall.SIGTERM)
	}
	s.wipe(0)
	s.await("their names are gone", func() bool { return !s.dns.lookUp(s.hostName(replicas - 1)).IsValid() })
	s.start()
	c.awaitConfirms()
	stopSending()
	step(fmt.Sprintf("reading %d confirmed messages", len(c.confirmed)))
	c.wantAll(t)
}

// replace waits for nothing but the readiness probe. While the pod is gone the other
// two must confirm, which they cannot if the one before was not truly ready.
func replace(s *statefulSet, c *clients, i int, signal syscall.Signal, wipe bool) {
	s.remove(i, signal)
	c.awaitConfirms()
	if wipe {
		s.wipe(i)
	}
	s.create(i)
	s.await(podName(i)+" is ready", s.pods[i].Load().ready.Load)
}

func cutOffTheLeader(t *testing.T, s *statefulSet, c *clients) {
	leader := s.leader()
	alone := s.pods[leader].Load()
	conn, ch, err := connect(alone)
	check(t, err)
	defer func() { _ = conn.CloseDeadline(time.Now()) }()
	heal := s.partition(leader)
	if c.sendOn(ch, 1, 1) {
		t.Error("a leader without a majority has confirmed")
	}
	c.awaitConfirms()
	s.await("it misses both others", func() bool {
		status, metrics := alone.get("/metrics/node")
		return status == http.StatusOK && strings.Count(metrics, "cairn_node_missing_peer{") == replicas-1
	})
	if status, body := alone.get("/readyz"); status != http.StatusServiceUnavailable {
		t.Errorf("/readyz is %d: %s", status, body)
	}
	out, err := exec.Command(s.binary, "status", "--url", alone.url("http", "15672")).CombinedOutput()
	for i := range replicas {
		if _, missing, _ := strings.Cut(string(out), "cannot reach"); err == nil || strings.Contains(missing, podName(i)) != (i != leader) {
			t.Errorf("cairn status: %v: %s", err, out)
		}
	}
	heal()
	s.awaitWhole()
}

// clients send through the pods that are ready, as a Service would have them.
type clients struct {
	set       *statefulSet
	mu        sync.Mutex
	confirmed map[string]bool // by message id
	lastSent  atomic.Int64    // when the latest confirmed batch was begun
}

func connect(p *pod) (*amqp.Connection, *amqp.Channel, error) {
	conn, err := amqp.DialConfig(p.url("amqp", "5672"), amqp.Config{Heartbeat: 2 * time.Second, Dial: amqp.DefaultDial(5 * time.Second)})
	if err != nil {
		return nil, nil, err
	}
	ch, err := conn.Channel()
	if err == nil {
		_, err = ch.QueueDeclare(queue, true, false, false, false, nil)
	}
	if err == nil {
		err = ch.Confirm(false)
	}
	if err != nil {
		_ = conn.CloseDeadline(time.Now())
	}
	return conn, ch, err
}

// send says whether all were confirmed.
func (c *clients) send(p *pod, count, size int) bool {
	conn, ch, err := connect(p)
	if err != nil {
		return false
	}
	defer func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }()
	return c.sendOn(ch, count, size)
}

func (c *clients) sendOn(ch *amqp.Channel, count, size int) bool {
	body := make([]byte, size)
	_, _ = rand.Read(body)
	for range count {
		id, began := rand.Text(), time.Now()
		confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{MessageId: id, Body: body, DeliveryMode: amqp.Persistent})
		if err != nil || !confirm.Wait() {
			return false
		}
		c.mu.Lock()
		c.confirmed[id] = true
		c.mu.Unlock()
		c.lastSent.Store(began.UnixNano())
	}
	return true
}

func (c *clients) keepSending() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var sending sync.WaitGroup
	for client := range replicas {
		sending.Go(func() {
			for turn := client; ctx.Err() == nil; turn++ {
				if ready := c.set.readyPods(); len(ready) > 0 {
					c.send(ready[turn%len(ready)], 50, 100)
				}
				time.Sleep(100 * time.Millisecond) // leaves the nodes some of a small machine
			}
		})
	}
	return func() {
		cancel()
		sending.Wait()
	}
}

// awaitConfirms waits for that of a message which is sent from now on.
func (c *clients) awaitConfirms() {
	c.set.t.Helper()
	now := time.Now().UnixNano()
	c.set.await("the cluster confirms", func() bool { return c.lastSent.Load() > now })
}

func (c *clients) wantAll(t *testing.T) {
	conn, ch, err := connect(c.set.pods[0].Load())
	check(t, err)
	defer conn.Close()
	deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
	check(t, err)
	for missing := maps.Clone(c.confirmed); len(missing) > 0; {
		select {
		case d, open := <-deliveries:
			if delete(missing, d.MessageId); !open {
				t.Fatal("the connection was closed")
			}
		case <-time.After(patience):
			t.Fatalf("%d confirmed messages are lost", len(missing))
		}
	}
}
