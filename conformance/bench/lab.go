package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cairnmq/cairn/conformance/peers"
)

type product int

const (
	cairn product = iota
	rabbitMQ
	activeMQ
	tunedActiveMQ
	nats
	syncedNATS
	cairnWithTLS
	cairnCluster
	rabbitMQCluster
	baseline // the Cairn of -baseline
	baselineWithTLS
	baselineCluster
)

const baselineLabel = "Cairn, baseline"

// baselineOf has each way to run Cairn, and the same way to run the baseline.
var baselineOf = map[product]product{cairn: baseline, cairnWithTLS: baselineWithTLS, cairnCluster: baselineCluster}

// firstPort shares out the 100 ports of -port. A baseline runs in place of a peer.
var firstPort = map[product]int{
	cairn: 0, cairnWithTLS: 10, nats: 16, syncedNATS: 18, rabbitMQ: 20, baseline: 20, baselineWithTLS: 30,
	activeMQ: 40, tunedActiveMQ: 50, cairnCluster: 60, rabbitMQCluster: 80, baselineCluster: 80,
}

func (o options) binaryOf(p product) string {
	if p == baseline || p == baselineWithTLS || p == baselineCluster {
		return o.baseline
	}
	return o.binary
}

// lab owns the brokers and the folder they work in.
type lab struct {
	options
	running map[product]peers.Cluster // one broker, or a leader and its followers
}

func openLab(ctx context.Context, o options) (*lab, error) {
	var err error
	if o.dir, err = os.MkdirTemp(o.dir, "cairn-bench-"); err != nil {
		return nil, err
	}
	l := &lab{options: o, running: map[product]peers.Cluster{}}
	if l.binary == "" {
		if l.binary, err = peers.BuildCairn(ctx, l.dir); err != nil {
			return nil, errors.Join(err, l.close(false))
		}
	}
	return l, nil
}

func (l *lab) close(keepLogs bool) error {
	err := l.discardBrokers()
	if keepLogs {
		log.Printf("the brokers' logs are under %s", l.dir)
		return err
	}
	return errors.Join(err, os.RemoveAll(l.dir))
}

// discardBrokers ends the brokers and deletes their messages.
func (l *lab) discardBrokers() (err error) {
	for _, b := range l.brokers() {
		err = errors.Join(err, b.Kill(), os.RemoveAll(b.DataDir))
	}
	clear(l.running)
	return err
}

func (l *lab) brokers() []*peers.Broker {
	return slices.Concat(slices.Collect(maps.Values(l.running))...)
}

// nodes returns the product's brokers, starting them if they are not running.
func (l *lab) nodes(ctx context.Context, p product) (nodes peers.Cluster, err error) {
	if nodes = l.running[p]; nodes != nil {
		return nodes, nil
	}
	nodes = make(peers.Cluster, 1)
	var o peers.Options
	if o.Dir, err = os.MkdirTemp(l.dir, "broker-"); err != nil {
		return nil, err
	}
	if l.port != 0 {
		o.Port = l.port + firstPort[p]
	}
	switch p {
	case cairn, baseline:
		nodes[0], err = peers.StartCairn(ctx, l.binaryOf(p), o)
	case cairnWithTLS, baselineWithTLS:
		nodes[0], err = peers.StartCairnWithTLS(ctx, l.binaryOf(p), o)
	case rabbitMQ:
		nodes[0], err = peers.StartRabbitMQ(ctx, o)
	case activeMQ:
		nodes[0], err = peers.StartActiveMQ(ctx, o)
	case tunedActiveMQ:
		nodes[0], err = peers.StartActiveMQ(ctx, o, kahaDBTuning...)
	case nats:
		nodes[0], err = peers.StartNATS(ctx, o)
	case syncedNATS:
		nodes[0], err = peers.StartNATS(ctx, o, "sync_interval: always")
	case cairnCluster, baselineCluster:
		nodes, err = startCairnCluster(ctx, l.binaryOf(p), o)
	case rabbitMQCluster:
		nodes, err = peers.StartRabbitMQCluster(ctx, o)
	}
	if err == nil {
		l.running[p] = nodes
	}
	return nodes, err
}

// trial is one run of a scenario on one broker.
type trial struct {
	lab       // a copy, whose options a scenario may change
	product   product
	broker    *peers.Broker
	followers []*peers.Broker // if it leads a cluster
	flags     []string
	cold      bool // the broker has not yet run this workload
}

func (l *lab) trial(ctx context.Context, s scenario, side side, first bool) (f figures, err error) {
	if s.fresh {
		if err := l.discardBrokers(); err != nil {
			return nil, err
		}
	}
	nodes, err := l.nodes(ctx, side.product)
	if err != nil {
		return nil, err
	}
	f, err = s.trial(ctx, &trial{lab: *l, product: side.product, broker: nodes[0], followers: nodes[1:], flags: side.flags, cold: first})
	if s.fresh || err != nil {
		err = errors.Join(err, l.discardBrokers())
	}
	return f, err
}

func (t *trial) countFlag() string { return "--count=" + strconv.Itoa(t.count) }

// jvmWarmUp is about how long Java's compilers need, when they share two cores with the load.
const jvmWarmUp = 15 * time.Second

func (t *trial) warmUpFlag() string {
	if t.product == activeMQ || t.product == tunedActiveMQ {
		return "--duration=" + jvmWarmUp.String()
	}
	return "--duration=" + min(t.duration*2/5, 2*time.Second).String()
}

// timed runs a workload for the chosen time. The first is preceded by
// one that is not counted, for the peers' compilers to warm up.
func (t *trial) timed(ctx context.Context, workload string) (*report, error) {
	if t.cold {
		if _, err := t.perf(ctx, workload, t.warmUpFlag()); err != nil {
			return nil, err
		}
	}
	return t.perf(ctx, workload, "--duration="+t.duration.String())
}

// report is what `cairn perf --json` prints, and what the broker used meanwhile.
type report struct {
	Sent, Verified    uint64
	Rate              float64
	Size              int
	Started, Finished time.Time
	FirstDelivery     time.Time                  `json:"first_delivery"`
	Latency           struct{ P50, P99 float64 } `json:"latency_ms"`

	cpu       time.Duration // between Started and Finished
	written   int64         // to the disk, meanwhile
	rssGrowth int64         // from before the first connection until Started
	peakRSS   int64         // in the life of the process
}

// perf waits until every broker is quiet, and runs `cairn perf` against the trial's.
func (t *trial) perf(ctx context.Context, workload string, flags ...string) (*report, error) {
	if err := t.awaitQuiet(ctx); err != nil {
		return nil, err
	}
	return t.perfNow(ctx, workload, flags...)
}

func (t *trial) perfNow(ctx context.Context, workload string, flags ...string) (*report, error) {
	url := t.broker.AMQPURL()
	if strings.HasPrefix(workload, "stomp-") {
		url = t.broker.STOMPURL()
	}
	// Recovering a large queue can keep a peer silent for a long time.
	args := slices.Concat([]string{"perf", workload, "--json", "--timeout=2m", "--url=" + url}, t.flags, flags)
	marks := t.marks()
	for i, arg := range args {
		args[i] = marks.Replace(arg)
	}
	cmd := exec.CommandContext(ctx, t.binary, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr

	var out []byte
	usage, err := watchUsage(t.broker.PID(), func() (err error) {
		out, err = cmd.Output()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cairn perf %s: %w: %s", workload, err, bytes.TrimSpace(stderr.Bytes()))
	}
	var r report
	if err := json.Unmarshal(out, &r); err != nil {
		return nil, fmt.Errorf("cannot read the output of cairn perf: %w", err)
	}
	start, end := usage.around(r.Started, r.Finished)
	r.cpu, r.written, r.rssGrowth = end.cpu-start.cpu, end.written-start.written, start.rss-usage[0].rss
	r.peakRSS, err = peakRSS(t.broker.PID())
	return &r, err
}

// awaitQuiet lets the brokers finish starting, compacting or collecting garbage.
func (l *lab) awaitQuiet(ctx context.Context) error {
	const interval, quiet, patience = 300 * time.Millisecond, 20 * time.Millisecond, 30 * time.Second
	last := -time.Hour
	for began := time.Now(); time.Since(began) < patience; {
		var total time.Duration
		for _, b := range l.brokers() {
			s, err := takeSample(b.PID())
			if err != nil {
				return fmt.Errorf("%s is not running (see %s): %w", b.Name, b.LogPath(), err)
			}
			total += s.cpu
		}
		if total-last <= quiet {
			return nil
		}
		last = total
		if err := pause(ctx, interval); err != nil {
			return err
		}
	}
	log.Printf("the brokers are still busy after %s; the next run shares the machine with them", patience)
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
