package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// targetLimits is how many times -limit these scenarios may take, for their backlog.
const targetLimits = 3

// targetScenarios measure selective consumers beside a backlog of -count messages
// that match none of them. One that is cut short gives the figures that it has.
func targetScenarios() (all []scenario) {
	for _, s := range []struct {
		name string
		run  func(*rig, *client) (figures, error)
	}{{"selective-rate", selectiveRate}, {"selective-latency", selectiveLatency}, {"selective-commit", selectiveCommit}} {
		all = append(all, scenario{s.name, true, []side{{cairn, "Cairn", nil}}, func(ctx context.Context, t *trial) (figures, error) {
			r := newRig(ctx, t, targetLimits*t.limit)
			defer r.close()
			c, err := r.withQueue(nil)
			if err == nil {
				err = c.fill(work, t.count, r.stale)
			}
			if err = errors.Join(err, t.awaitQuiet(r.ctx)); err != nil {
				return nil, fmt.Errorf("filling the backlog: %w", errors.Join(err, context.Cause(r.ctx)))
			}
			f, err := s.run(r, c)
			cutShort, err := r.excuse(err)
			return append(f, figure{cutShortFigure, "", cutShort}), err
		}})
	}
	return all
}

func selectiveRate(r *rig, c *client) (figures, error) {
	const inFlight = 1000
	consumers := r.trial.sized(1000)
	began := time.Now()
	err := r.addSelective(c, consumers, byCorrelationID)
	starting := time.Since(began)
	if err == nil {
		began, r.moved = time.Now(), 0
		// One half is with the broker while the client works on the other.
		replies := r.replyToAny(consumers)
		if err = c.send(work, inFlight/2, replies); err == nil {
			err = repeatFor(r.trial.duration, r.exchanging(c, inFlight/2, replies, ackOwnReply))
		}
	}
	return figures{
		{rateFigure, "/s", float64(r.moved) / time.Since(began).Seconds()},
		{"until each consumer has had its first message", "ms", millis(starting)},
	}, err
}

func selectiveLatency(r *rig, c *client) (figures, error) {
	first, err := r.findReply(c, 0)
	var later []float64
	if err == nil {
		err = repeatFor(r.trial.duration, func() error {
			took, err := r.findReply(c, 1+len(later))
			later = append(later, millis(took))
			return err
		})
	}
	if len(later) == 0 {
		later = []float64{math.NaN()}
	}
	slices.Sort(later)
	return figures{
		{"the very first consumer finds its reply", "ms", millis(first)},
		{"later ones, median", "ms", median(later)},
		{"later ones, p99", "ms", later[len(later)*99/100]},
	}, err
}

func selectiveCommit(r *rig, c *client) (figures, error) {
	result := figures{{"another vhost's worst confirm", "ms", math.NaN()}, {"from the commit to its last delivery", "ms", math.NaN()}}
	if err := r.addSelective(c, r.trial.sized(2000), byCorrelationID); err != nil {
		return result, err
	}
	var took time.Duration
	worst, err := r.worstConfirmDuring(func() (err error) {
		took, err = r.commitReplies(c, r.trial.sized(5000))
		return err
	})
	result[0].value, result[1].value = millis(worst), millis(took)
	return result, err
}

// commitReplies sends to c's consumers in one transaction, and waits for the deliveries.
func (r *rig) commitReplies(c *client, count int) (time.Duration, error) {
	sender, err := r.connect("/")
	if err != nil {
		return 0, err
	}
	if err := errors.Join(sender.Tx(), sender.send(work, count, r.replyToAny(c.consumers)), sender.socket.flush()); err != nil {
		return 0, err
	}
	began := time.Now()
	if err = sender.TxCommit(); err == nil {
		err = c.receive(count, ackOwnReply)
	}
	return time.Since(began), err
}

// worstConfirmDuring has a client of another vhost send persistent messages, one
// at a time, for as long as busy runs.
func (r *rig) worstConfirmDuring(busy func() error) (worst time.Duration, err error) {
	const vhost = "elsewhere"
	if _, err := r.trial.request(r.ctx, http.MethodPut, "/api/vhosts/"+vhost, "{}"); err != nil {
		return 0, err
	}
	c, err := r.connect(vhost)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(c.declare(work, nil), c.Confirm(false)); err != nil {
		return 0, err
	}
	done := make(chan error, 1)
	go func() { done <- busy() }()
	for finished := false; !finished && err == nil; finished = len(done) > 0 {
		began := time.Now()
		var confirm *amqp.DeferredConfirmation
		confirm, err = c.PublishWithDeferredConfirm("", work, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
		if err == nil && !confirm.Wait() {
			err = errors.New("a message was not confirmed")
		}
		worst = max(worst, time.Since(began))
		time.Sleep(time.Millisecond)
	}
	return worst, errors.Join(err, <-done)
}
