// Package perf is the load generator behind `cairn perf`. It speaks AMQP 0-9-1,
// AMQP 1.0, STOMP 1.2, OpenWire and NATS to any broker, and checks that each
// message arrives exactly once.
//
// Each connection has its own goroutine, which does a whole socket read or
// write of messages between two visits to the shared state: the ledger, which
// verifies, and the throttle, which limits. Neither is locked while the other is.
// The package is not offered as Go API.
package perf

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// run is one execution of a Config.
type run struct {
	*Config
	endpoint, consumeAt endpoint
	exchange            string
	queues              []string

	ctx      context.Context // ends with the first failure, and closes every socket
	fail     context.CancelCauseFunc
	crew     sync.WaitGroup
	ledger   *ledger
	throttle *throttle

	clients    []client
	publishers []*publisher
	steps      atomic.Int64 // queues declared and connections made
	resting    atomic.Bool  // the lack of progress is intended

	began         time.Time // set before any publisher starts
	firstDelivery sync.Once
	result        Result
}

// Run applies the load and removes its queues. A run that got as far as
// publishing has a Result even if it failed. Lost, repeated or foreign
// messages are a failure.
func Run(ctx context.Context, c Config) (*Result, error) {
	e, err := c.endpoint(c.URL)
	consumeAt, consumeErr := c.endpoint(cmp.Or(c.ConsumeURL, c.URL))
	if err := cmp.Or(err, consumeErr); err != nil {
		return nil, err
	}
	if err := c.validate(e, consumeAt); err != nil {
		return nil, err
	}
	r := newRun(ctx, &c, e)
	r.consumeAt = consumeAt
	var watcher sync.WaitGroup
	watcher.Go(r.watch)
	declared, err := r.declare()
	if err == nil {
		err = r.play()
	}
	r.fail(cmp.Or(err, errFinished))
	r.crew.Wait()
	watcher.Wait()
	if err != nil {
		err = context.Cause(r.ctx) // the first failure; the later ones are its echoes
	}
	result, err := r.conclude(err)
	if declared && !c.Keep && (c.Phase != Fill || err != nil) {
		err = errors.Join(err, r.remove(context.WithoutCancel(ctx)))
	}
	return result, err
}

var errFinished = errors.New("the run is over")

func newRun(ctx context.Context, c *Config, e endpoint) *run {
	r := &run{Config: c, endpoint: e, ledger: newLedger(c.senders(), c.copies())}
	c.Label = cmp.Or(c.Label, strings.ToLower(rand.Text()[:8]))
	r.exchange = c.exchangeName()
	digits := len(strconv.Itoa(c.Queues - 1)) // names of one length make messages of one length
	for i := range c.Queues {
		r.queues = append(r.queues, fmt.Sprintf("%s.%0*d", r.exchange, digits, i))
	}
	lead := uint64(maxLead)
	if c.Shape == Backlog || c.Shape == Transaction {
		lead = unlimited
	}
	r.throttle = newThrottle(cmp.Or(c.Count, unlimited), lead)
	r.ctx, r.fail = context.WithCancelCause(ctx)
	context.AfterFunc(r.ctx, r.throttle.shut)
	return r
}

// play follows the workload's shape to its end.
func (r *run) play() error {
	var steps []func() error
	switch {
	case r.Shape == Idle:
		steps = append(steps, r.connectPublishers, r.startConsumers, r.rest, r.publish, r.awaitDeliveries)
	case r.Shape != Backlog:
		steps = append(steps, r.connectPublishers, r.startConsumers, r.publish, r.awaitDeliveries)
	case r.Phase == Fill:
		steps = append(steps, r.connectPublishers, r.publish)
	case r.Phase == Drain:
		steps = append(steps, r.assumeFilled, r.drain)
	default:
		steps = append(steps, r.connectPublishers, r.publish, r.drain)
	}
	for _, step := range append(steps, r.disconnect) {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// publish runs the publishers until the broker has accepted their last message.
func (r *run) publish() error {
	r.began = time.Now()
	r.result.Started = r.began
	if r.Duration > 0 && r.Shape != Idle {
		defer time.AfterFunc(r.Duration, r.throttle.shut).Stop()
	}
	for _, p := range r.publishers {
		p.start()
	}
	err := r.await(r.throttle.accepted)
	r.result.Finished = time.Now()
	return err
}

func (r *run) awaitDeliveries() error {
	err := r.await(r.throttle.delivered)
	r.result.Finished = time.Now()
	return err
}

// assumeFilled stands in for the publishing of an earlier run.
func (r *run) assumeFilled() error {
	r.ledger.issue(0, r.throttle.take(r.Count))
	return nil
}

func (r *run) drain() error {
	began := time.Now()
	err := r.startConsumers()
	if err == nil {
		err = r.await(r.throttle.delivered)
	}
	r.result.DrainSeconds = time.Since(began).Seconds()
	if r.Phase == Drain {
		r.result.Started, r.result.Finished = began, time.Now()
	}
	return err
}

func (r *run) rest() error {
	r.resting.Store(true)
	defer r.resting.Store(false)
	over := make(chan struct{})
	defer time.AfterFunc(r.Duration, func() { close(over) }).Stop()
	return r.await(over)
}

func (r *run) disconnect() error {
	for _, l := range r.clients {
		l.interrupt()
	}
	r.crew.Wait()
	return r.ctx.Err()
}

func (r *run) await(event <-chan struct{}) error {
	select {
	case <-event:
	case <-r.ctx.Done():
	}
	return r.ctx.Err()
}

// spawn runs a connection's work. Its failure is the run's.
func (r *run) spawn(work func() error) {
	r.crew.Go(func() {
		if err := work(); err != nil {
			r.fail(err)
		}
	})
}
