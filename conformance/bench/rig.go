package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// mostRSS cuts a run short before its broker takes the machine's memory.
	mostRSS        = 3 << 30
	cutShortFigure = "cut short"
	kibibyte       = 1 << 10
)

var (
	errTooSlow  = errors.New("it reached its time limit")
	errTooLarge = fmt.Errorf("the broker's RSS passed %d GiB", mostRSS>>30)
)

// rig is one run of a workload that has clients of its own. A run that takes too
// long or too much memory is cut short by closing their sockets, so every wait
// for the broker ends.
type rig struct {
	trial  *trial
	parent context.Context // ends only with the benchmark
	ctx    context.Context
	cancel context.CancelCauseFunc
	pid    atomic.Int64

	moved  int // messages, as the workload counts them
	source *rand.ChaCha8
	random *rand.Rand
}

func newRig(ctx context.Context, t *trial, limit time.Duration) *rig {
	r := &rig{trial: t, parent: ctx, source: rand.NewChaCha8([32]byte{})}
	r.random = rand.New(r.source)
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.pid.Store(int64(t.broker.PID()))
	go r.guard(limit)
	return r
}

func (r *rig) guard(limit time.Duration) {
	for began := time.Now(); pause(r.ctx, 100*time.Millisecond) == nil; {
		if s, err := takeSample(int(r.pid.Load())); err == nil && s.rss > mostRSS {
			r.cancel(errTooLarge)
		} else if time.Since(began) > limit {
			r.cancel(errTooSlow)
		}
	}
}

func (r *rig) close() { r.cancel(nil) }

// excuse turns the error of a run that was cut short into the figure 1.
func (r *rig) excuse(err error) (cutShort float64, _ error) {
	if why := context.Cause(r.ctx); err != nil && (errors.Is(why, errTooSlow) || errors.Is(why, errTooLarge)) {
		log.Printf("a run was cut short: %v", why)
		return 1, nil
	}
	return 0, err
}

func (r *rig) dial(addr string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(r.ctx, "tcp", addr)
	if err == nil {
		context.AfterFunc(r.ctx, func() { _ = socket.Close() })
	}
	return socket, err
}

// message is persistent, and has a body that cannot be compressed.
func (r *rig) message(size int) amqp.Publishing {
	body := make([]byte, size)
	_, _ = r.source.Read(body) // which cannot fail
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body}
}

// plain makes messages of one size, and nothing else.
func (r *rig) plain(size int) maker { return func(int) amqp.Publishing { return r.message(size) } }

// maker gives a workload's i-th message of some kind.
type maker func(i int) amqp.Publishing

// work is the queue of a workload that needs only one.
const work = "work"

// withBacklog fills the queue work, and gives a client of the broker restarted,
// so that at any size all of the backlog has to come from the disk.
func (r *rig) withBacklog(settings amqp.Table, count int, message maker) (*client, error) {
	c, err := r.withQueue(settings)
	if err == nil {
		err = c.fill(work, count, message)
	}
	if err != nil {
		return nil, err
	}
	return r.restart(c)
}

func (r *rig) withQueue(settings amqp.Table) (*client, error) {
	c, err := r.connect("/")
	if err != nil {
		return nil, err
	}
	return c, c.declare(work, settings)
}

// restart replaces the broker's only client.
func (r *rig) restart(old *client) (*client, error) {
	old.drop()
	if err := r.trial.broker.Restart(r.parent); err != nil {
		return nil, err
	}
	r.pid.Store(int64(r.trial.broker.PID()))
	if err := r.trial.awaitQuiet(r.ctx); err != nil {
		return nil, err
	}
	return r.connect("/")
}
