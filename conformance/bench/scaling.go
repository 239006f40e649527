package main

import (
	"context"
	"errors"
	"math"
	"time"
)

const (
	// scalingShare is the part of -seconds for which each size is measured.
	scalingShare = 0.3

	usualSizeFigure = "usual size"
)

// step is a little work that can be repeated. It leaves the broker about as it
// found it, and adds the messages that it has moved to rig.moved.
type step func() error

// scaling is a workload whose cost for each message should not depend on its size.
type scaling struct {
	name    string
	usual   int
	prepare func(r *rig, size int) (step, error)
}

func scalingScenarios() (all []scenario) {
	for _, s := range []scaling{
		{"selective-consumers", 100, selectiveConsumers},
		{"selective-replies", 10_000, selectiveReplies},
		{"range-selectors", 10_000, rangeSelectorsBesideBacklog},
		{"range-consumers", 50, rangeConsumers},
		{"large-headers", 300, largeHeaders},
		{"waiting-groups", 1000, waitingGroups},
		{"hot-group", 5000, hotGroup},
		{"joining-groups", 5000, joiningGroups},
		{"combined", 10_000, combined},
		{"dead-letter-fanout", 100, deadLetterFanOut},
		{"shared-bodies", 10, sharedBodies},
		{"queue-churn", 1000, queueChurn},
		{"mass-requeue", 10_000, massRequeue},
		{"after-requeue", 80_000, afterRequeue},
		{"nacks", 10_000, nacks},
		{"gets", 10_000, gets},
		{"browsers", 10_000, browsers},
		{"last-values", 100_000, lastValues},
		{"schedules", 10_000, repeatingSchedules},
		{"wildcard-queues", 200, wildcardQueues},
		{"stomp-tx-acks", 3000, stompTransaction("1.2", "client")},
		{"stomp-tx-acks-by-id", 3000, stompTransaction("1.1", "client-individual")},
	} {
		all = append(all, scenario{s.name, true, []side{{cairn, "Cairn", nil}}, s.trial})
	}
	return all
}

func (s scaling) trial(ctx context.Context, t *trial) (figures, error) {
	size := t.sized(s.usual)
	usual, err := s.measure(ctx, t, size)
	if err == nil {
		err = t.broker.Kill()
	}
	if err == nil {
		_, err = t.broker.TimeFirstStart(ctx) // for an empty broker
	}
	if err != nil {
		return nil, err
	}
	tenfold, err := s.measure(ctx, t, 10*size)
	return figures{
		{usualSizeFigure, "", float64(size)},
		{cpuFigure, "µs", usual.cpuPerMessage},
		{"at ten times the size", "µs", tenfold.cpuPerMessage},
		{"ratio", "×", tenfold.cpuPerMessage / usual.cpuPerMessage},
		{"peak RSS", "MiB", mebibytes(usual.peakRSS)},
		{"at ten times the size", "MiB", mebibytes(tenfold.peakRSS)},
		{cutShortFigure, "", usual.cutShort + tenfold.cutShort},
	}, err
}

func (o options) sized(usual int) int { return max(1, int(o.size*float64(usual))) }

// cost is what a scaling workload took at one size.
type cost struct {
	cpuPerMessage float64 // in microseconds
	peakRSS       int64
	cutShort      float64 // 1 if it was
}

// measure leaves the preparation and the first step out. If the run is cut short
// before the rest has moved a message, its cost is infinite.
func (s scaling) measure(ctx context.Context, t *trial, size int) (c cost, err error) {
	r := newRig(ctx, t, t.limit)
	defer r.close()
	c.cpuPerMessage = math.Inf(1)
	next, err := s.prepare(r, size)
	if err == nil {
		err = next()
	}
	if err == nil {
		r.moved = 0
		before, beforeErr := preciseCPU(t.broker.PID())
		err = repeatFor(time.Duration(scalingShare*float64(t.duration)), next)
		after, afterErr := preciseCPU(t.broker.PID())
		c.cpuPerMessage, err = micros(after-before)/float64(r.moved), errors.Join(err, beforeErr, afterErr)
	}
	if c.cutShort, err = r.excuse(err); err != nil {
		return c, err
	}
	c.peakRSS, err = peakRSS(t.broker.PID())
	return c, err
}

func repeatFor(d time.Duration, next step) error {
	for began := time.Now(); ; {
		if err := next(); err != nil || time.Since(began) >= d {
			return err
		}
	}
}
