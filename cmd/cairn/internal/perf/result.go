package perf

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// Result is what a run measured.
type Result struct {
	Workload    string `json:"workload"`
	Size        int    `json:"size"`
	Connections int    `json:"connections"`
	Tally

	// Started and Finished enclose the measured part: from the first publish to
	// the last confirm or delivery. For a backlog it is the fill, if there was one.
	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished"`
	Seconds  float64   `json:"seconds"`
	Rate     float64   `json:"rate"` // verified deliveries a second; for a fill, confirmed messages

	FirstDelivery time.Time `json:"first_delivery,omitzero"`
	DrainSeconds  float64   `json:"drain_seconds,omitzero"`
	DrainRate     float64   `json:"drain_rate,omitzero"`
	Latency       *Latency  `json:"latency_ms,omitzero"`
}

// Latency is the time from when a message was due until its confirm, in milliseconds.
type Latency struct {
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99.9"`
	Max  float64 `json:"max"`
}

// Progress is the state of a run so far.
type Progress struct {
	Elapsed        time.Duration
	Sent, Verified uint64
	Rate           float64 // over the last second: deliveries, or publishes if there were none
}

var errStalled = errors.New("nothing moved")

// watch reports progress, and fails a run that makes none.
func (r *run) watch() {
	ticker := time.NewTicker(min(time.Second, r.Timeout))
	defer ticker.Stop()
	began := time.Now()
	moved, ticked := began, began
	var last Tally
	var lastSteps int64
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-ticker.C:
		}
		now, t, steps := time.Now(), r.ledger.tally(), r.steps.Load()
		if t.Sent != last.Sent || t.Verified != last.Verified || steps != lastSteps || r.resting.Load() {
			moved = now
		} else if now.Sub(moved) >= r.Timeout {
			r.fail(fmt.Errorf("%w for %s; if the broker is only slow, allow a longer timeout", errStalled, r.Timeout))
		}
		if r.Progress != nil {
			n := t.Verified - last.Verified
			if n == 0 {
				n = t.Sent - last.Sent
			}
			r.Progress(Progress{now.Sub(began), t.Sent, t.Verified, float64(n) / now.Sub(ticked).Seconds()})
		}
		last, lastSteps, ticked = t, steps, now
	}
}

// conclude completes the result, and adds the verifier's findings to the run's error.
func (r *run) conclude(err error) (*Result, error) {
	res := &r.result
	if res.Started.IsZero() {
		return nil, err
	}
	res.Workload, res.Size, res.Connections, res.Tally = r.Name, r.Size, len(r.clients), r.ledger.tally()
	res.Seconds = res.Finished.Sub(res.Started).Seconds()
	res.Rate = perSecond(res.Verified, res.Seconds)
	res.DrainRate = perSecond(res.Verified, res.DrainSeconds)
	if r.Shape == Backlog && r.Phase != Drain {
		res.Rate = perSecond(res.Sent, res.Seconds)
	}
	if cutShort := err != nil && !errors.Is(err, errStalled); cutShort || r.Phase == Fill {
		res.Lost = 0 // nobody waited for the rest
	}
	var latencies []time.Duration
	for _, p := range r.publishers {
		latencies = append(latencies, p.latencies...)
	}
	res.Latency = summarize(latencies)
	return res, errors.Join(err, res.verdict())
}

func (t Tally) verdict() error {
	if t.Lost+t.Repeated+t.Foreign == 0 {
		return nil
	}
	return fmt.Errorf("verification failed: %d never arrived, %d repeated, %d foreign or damaged", t.Lost, t.Repeated, t.Foreign)
}

func perSecond(n uint64, seconds float64) float64 {
	if seconds <= 0 {
		return 0
	}
	return float64(n) / seconds
}

func summarize(latencies []time.Duration) *Latency {
	if len(latencies) == 0 {
		return nil
	}
	slices.Sort(latencies)
	rank := func(share float64) float64 {
		return latencies[int(math.Ceil(share*float64(len(latencies))))-1].Seconds() * 1000
	}
	return &Latency{P50: rank(0.5), P99: rank(0.99), P999: rank(0.999), Max: rank(1)}
}
