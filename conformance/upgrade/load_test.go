package upgrade

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
)

var incoming, kept, consumed = client.Queue("incoming"), client.Queue("kept"), client.Queue("consumed")

// load is clients that go from node to node as their connections end. Two publish
// to incoming. One moves each message from there to both kept and consumed, in a
// transaction. One acks what is in consumed.
type load struct {
	t     *testing.T
	nodes []broker
	stop  func()
	// steps counts what each client has had confirmed.
	steps [4]atomic.Int64

	mu       sync.Mutex
	messages map[string]*history // by body
}

// history is what the clients know of one message. What was asked for and not
// confirmed may have happened or not.
type history struct{ confirmed, moved, ackSent, acked bool }

func (l *load) note(body string, change func(*history)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.messages[body] == nil {
		l.messages[body] = &history{}
	}
	change(l.messages[body])
}

// role gives the step that a client repeats on its connection.
type role func(*client.Client) (step func() error, err error)

func startLoad(t *testing.T, nodes []broker) *load {
	l := &load{t: t, nodes: nodes, messages: map[string]*history{}}
	c := nodes[0].connect(t, client.STOMP)
	check(t, errors.Join(c.TryDeclare("incoming", nil), c.TryDeclare("kept", nil), c.TryDeclare("consumed", nil)))
	c.Close()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { l.run(ctx, 0, client.AMQP, l.publisher("amqp")) })
	running.Go(func() { l.run(ctx, 1, client.STOMP, l.publisher("stomp")) })
	running.Go(func() { l.run(ctx, 2, client.AMQP, l.mover) })
	running.Go(func() { l.run(ctx, 3, client.STOMP, l.acker) }) // STOMP's receipt says that an ack is durable
	l.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

func (l *load) run(ctx context.Context, number int, p client.Protocol, prepare role) {
	for node := number; ctx.Err() == nil; node++ {
		c, err := client.Dial(l.t, p, l.nodes[node%len(l.nodes)].endpoint())
		if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		keep := context.AfterFunc(ctx, c.Abandon)
		for step, err := prepare(c); err == nil; {
			if err = step(); err == nil {
				l.steps[number].Add(1)
			}
		}
		keep()
		c.Abandon()
	}
}

func (l *load) publisher(name string) role {
	serial := 0
	return func(c *client.Client) (func() error, error) {
		return func() error {
			serial++
			body := fmt.Sprint(name, " ", serial)
			l.note(body, func(*history) {})
			err := c.TrySend(incoming, body)
			l.note(body, func(h *history) { h.confirmed = err == nil })
			return err
		}, nil
	}
}

func (l *load) mover(c *client.Client) (func() error, error) {
	s, err := c.TrySubscribe(incoming, client.Options{Prefetch: 10})
	return func() error {
		d, err := s.TryNext()
		if err != nil {
			return err
		}
		for _, part := range []func() error{
			c.TryBegin,
			func() error { return c.TrySend(kept, d.Body) },
			func() error { return c.TrySend(consumed, d.Body) },
			func() error { return c.TryAck(d) },
			c.TryCommit,
		} {
			if err := part(); err != nil {
				return err
			}
		}
		l.note(d.Body, func(h *history) { h.moved = true })
		return nil
	}, err
}

func (l *load) acker(c *client.Client) (func() error, error) {
	s, err := c.TrySubscribe(consumed, client.Options{Prefetch: 10})
	return func() error {
		d, err := s.TryNext()
		if err != nil {
			return err
		}
		l.note(d.Body, func(h *history) {
			if h.ackSent = true; h.acked {
				l.t.Errorf("%q has come back after its ack", d.Body)
			}
		})
		err = c.TryAck(d)
		l.note(d.Body, func(h *history) { h.acked = err == nil })
		return err
	}, err
}

// awaitProgress waits until every client has got further.
func (l *load) awaitProgress() {
	l.t.Helper()
	for i := range l.steps {
		goal := l.steps[i].Load() + 20
		eventually(l.t, func() error {
			if l.steps[i].Load() < goal {
				return fmt.Errorf("client %d of the load is stuck", i)
			}
			return nil
		})
	}
}

// drain counts the bodies in a queue that has no other clients.
func drain(t *testing.T, b broker, queue client.Destination) map[string]int {
	c, found := b.connect(t, client.STOMP), map[string]int{}
	c.Send(queue, "end")
	s := c.Subscribe(queue, client.Options{Ack: client.Auto})
	for d := s.Next(); d.Body != "end"; d = s.Next() {
		found[d.Body]++
	}
	return found
}

// audit compares the queues with what the clients were told. The load must have
// stopped, and its connections be gone.
func (l *load) audit(b broker) {
	waiting, moved, unacked := drain(l.t, b, incoming), drain(l.t, b, kept), drain(l.t, b, consumed)
	for body, h := range l.messages {
		switch copies := waiting[body] + moved[body]; {
		case copies > 1 || unacked[body] > 1:
			l.t.Errorf("%q is doubled", body)
		case copies == 0 && h.confirmed:
			l.t.Errorf("%q was confirmed, and is lost", body)
		case moved[body] == 0 && (h.moved || h.ackSent || unacked[body] > 0), moved[body] > unacked[body] && !h.ackSent:
			l.t.Errorf("the transaction that moved %q is lost, or a part of it", body)
		case h.acked && unacked[body] > 0:
			l.t.Errorf("the ack of %q is lost", body)
		}
	}
	l.t.Logf("%d messages were sent, and %d of them moved", len(l.messages), len(moved))
}
