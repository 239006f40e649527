package crash

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

var (
	events, outputs = client.Queue("events"), client.Queue("outputs")
	// named is how each worker reads. Its selector passes over the fillers.
	named = client.Options{
		Transacted: true, Prefetch: 8, Selector: "filler IS NULL", Extra: client.Table{"x-stream-consumer": "worker", "x-stream-offset": "first"},
	}
	streamProtocols = []client.Protocol{client.AMQP, client.STOMP}
)

// pipeline is a writer that sends events to a stream, and two workers of one name that
// send a result for each, in the transaction that acks it.
type pipeline struct {
	trial
	endpoint func() client.Endpoint

	sent      int
	confirmed []string
	// unanswered counts the commits that a fault has cut short.
	unanswered int
	mu         sync.Mutex
}

func (p *pipeline) dial() (*client.Client, error) {
	return client.Dial(p.T, streamProtocols[p.random.IntN(len(streamProtocols))], p.endpoint())
}

func (p *pipeline) declare() {
	c, err := p.dial()
	p.must(err)
	p.must(errors.Join(c.TryDeclare(events.Name(), client.Table{"x-queue-type": "stream"}), c.TryDeclare(outputs.Name(), nil), c.TryClose()))
}

// start gives what ends the clients. Each works until its connection is lost.
func (p *pipeline) start(writes bool) (stop func()) {
	var clients []*client.Client
	var running sync.WaitGroup
	roles := []func(*client.Client){p.work, p.work}
	if writes {
		roles = append(roles, p.write)
	}
	for _, role := range roles {
		c, err := p.dial()
		p.must(err)
		clients = append(clients, c)
		running.Go(func() { role(c) })
	}
	return func() {
		for _, c := range clients {
			c.Abandon()
		}
		running.Wait()
	}
}

func (p *pipeline) write(c *client.Client) {
	for {
		p.sent++
		event := strconv.Itoa(p.sent)
		filler := client.Message{Body: strings.Repeat("-", p.sent%3*3000), Headers: client.Table{"filler": "yes"}}
		if c.TryPublish(events, client.Message{Body: event, Mode: client.Transient}, filler) != nil {
			return
		}
		p.confirmed = append(p.confirmed, event)
	}
}

// work rolls some transactions back.
func (p *pipeline) work(c *client.Client) {
	s, err := c.TrySubscribe(events, named)
	for n := 1; err == nil; n++ {
		var d client.Delivery
		if d, err = s.TryNext(); err != nil || c.TryBegin() != nil || c.TrySend(outputs, d.Body) != nil || c.TryAck(d) != nil {
			return
		}
		if n%5 == 0 {
			err = c.TryRollback()
		} else if err = c.TryCommit(); err != nil {
			p.mu.Lock()
			p.unanswered++
			p.mu.Unlock()
		}
	}
}

// audit lets the workers finish, and wants one result for each event in the stream.
func (p *pipeline) audit() {
	stop := p.start(false)
	_, err := peers.Await(p.Context(), p.endpoint().HTTP, "/api/queues/%2F/events/readers", func(r []api.StreamReader) bool { return len(r) == 1 && r[0].Lag == 0 })
	p.must(err)
	stop()
	stored := p.countAll(events, client.Options{Selector: named.Selector, Extra: client.Table{"x-stream-offset": "first"}})
	for _, event := range p.confirmed {
		if stored[event] == 0 {
			p.must(fmt.Errorf("the confirmed event %s is not in the stream", event))
		}
	}
	got := p.countAll(outputs, client.Options{})
	for _, event := range slices.Concat(slices.Collect(maps.Keys(stored)), slices.Collect(maps.Keys(got))) {
		if stored[event] != 1 || got[event] != 1 {
			p.must(fmt.Errorf("event %s is in the stream %d times, and has %d results", event, stored[event], got[event]))
		}
	}
	p.Logf("%d events, and %d commits that a fault cut short", len(stored), p.unanswered)
}

// countAll counts each body in a queue or a stream.
func (p *pipeline) countAll(from client.Destination, o client.Options) map[string]int {
	c, err := p.dial()
	p.must(err)
	defer c.Abandon()
	c.Send(from, "end")
	o.Ack = client.Auto
	counts, s := map[string]int{}, c.Subscribe(from, o)
	for d := s.Next(); d.Body != "end"; d = s.Next() {
		counts[d.Body]++
	}
	return counts
}

func TestAStreamIsProcessedExactlyOnceThroughPowerCuts(t *testing.T) {
	t.Parallel()
	inSeries(t, *roleCuts, cutsPerSite, func(t trial, cuts int) {
		s := newSite(t)
		p := &pipeline{trial: t, endpoint: s.Endpoint}
		p.declare()
		for range cuts {
			stop := p.start(true)
			select {
			case <-s.disk.set(&trap{}, 1+s.random.IntN(2*loadOps)).sprung:
				time.Sleep(lastWords)
			case <-time.After(patience):
				t.Fatal("the load has stopped writing")
			}
			stop()
			s.must(s.switchTo(s.disk.image(s.random)))
			s.must(s.start())
		}
		p.audit()
	})
}
