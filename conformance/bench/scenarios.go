package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// scenario is one line of enquiry: the same trial on Cairn and, if there is one, on a reference.
type scenario struct {
	name  string
	fresh bool   // each trial gets a new, empty broker, and runs alone
	sides []side // Cairn first
	trial func(context.Context, *trial) (figures, error)
}

// side is a broker and how `cairn perf` is to use it.
type side struct {
	product product
	label   string
	flags   []string
}

func against(p product, label string, flags ...string) []side {
	return []side{{cairn, "Cairn", flags}, {p, label, flags}}
}

func scenarios() []scenario {
	classic := against(rabbitMQ, "RabbitMQ classic", "--queue-type=classic")
	quorum := against(rabbitMQ, "RabbitMQ quorum", "--queue-type=quorum")
	alone := []side{{cairn, "Cairn", nil}}
	features := []side{
		{cairn, "Cairn", []string{
			"--priorities=10", "--arg=x-jms-priorities=true", "--arg=x-message-ttl=600000",
			"--header=region=eu", "--header=amount=250", "--selector=region = 'eu' AND amount > 100",
			"--arg=x-max-deliveries=5", "--arg=x-redelivery-delay=1000", "--arg=x-error-queue=perf.errors",
		}},
		{cairn, "Cairn, plain queue", nil},
	}
	secure := []side{
		{cairnWithTLS, "Cairn", []string{"--url=" + amqpsURL, "--ca=" + caFile}},
		{cairnWithTLS, "Cairn, plain TCP", nil},
	}
	timed := func(name string, sides []side) scenario { return scenario{name, false, sides, throughput(name)} }
	return append([]scenario{
		timed("transient", classic),
		timed("durable", quorum),
		timed("durable-small", quorum),
		timed("sync", quorum),
		timed("tx", quorum),
		timed("fanout", quorum),
		timed("stomp-transient", against(activeMQ, "ActiveMQ")),
		timed("stomp-durable", quorum),
		{"features", false, features, throughput("durable")},
		{"tls", false, secure, throughput("durable")},
		{"latency", false, quorum, latency},
		{"backlog", true, quorum, backlog(true)},
		{"backlog-transient", true, classic, backlog(false)},
		{"idle", true, classic, idle},
		{"selector", true, alone, selector},
		{"delayed", true, alone, delayed},
		{"dedup", true, alone, dedup},
		quotaScenario(),
		{"pages", true, alone, pages},
	}, slices.Concat(protocolScenarios(), natsScenarios(), bridgeScenarios(), scaleScenarios(), streamScenarios(), traceScenarios(), clusterScenarios(), scalingScenarios(), targetScenarios())...)
}

func namesOf(scenarios []scenario) (names []string) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

// sets are the names that stand for several scenarios.
func sets() map[string][]string {
	return map[string][]string{
		"all": namesOf(scenarios()),
		"headline": append([]string{
			"transient", "durable", "durable-small", "sync", "tx", "fanout", "stomp-durable", "latency", "many-queues",
			"tls", "cluster", "cluster-sync", "follower",
		}, namesOf(natsScenarios())...),
		"protocols": namesOf(protocolScenarios()),
		"scaling":   namesOf(slices.Concat(scalingScenarios(), targetScenarios())),
		"timed": {
			"transient", "durable", "durable-small", "sync", "tx", "fanout", "stomp-transient", "stomp-durable", "features",
			"latency", "many-queues", "many-bindings", "amqp-to-stomp", "stomp-to-amqp", "large", "tls", "cluster", "cluster-sync", "follower",
		},
	}
}

func scenarioNames() []string {
	return append(slices.Sorted(maps.Keys(sets())), namesOf(scenarios())...)
}

func chooseScenarios(list string) (chosen []scenario, err error) {
	all := scenarios()
	for word := range strings.SplitSeq(list, ",") {
		word = strings.TrimSpace(word)
		names, isSet := sets()[word]
		if !isSet {
			names = []string{word}
		}
		for _, name := range names {
			i := slices.Index(namesOf(all), name)
			if i < 0 {
				return nil, fmt.Errorf("there is no workload %q: choose from %s", name, strings.Join(scenarioNames(), ", "))
			}
			chosen = append(chosen, all[i])
		}
	}
	return chosen, nil
}

func throughput(workload string) func(context.Context, *trial) (figures, error) {
	return func(ctx context.Context, t *trial) (figures, error) {
		r, err := t.timed(ctx, workload)
		if err != nil {
			return nil, err
		}
		return r.rateFigures(), nil
	}
}

func (r *report) rateFigures() figures {
	return figures{
		{rateFigure, "/s", r.Rate},
		{cpuFigure, "µs", micros(r.cpu) / float64(r.Verified)},
		{"disk writes", "MB/s", float64(r.written) / 1e6 / r.Finished.Sub(r.Started).Seconds()},
		{"written per payload byte", "B", float64(r.written) / float64(r.Sent) / float64(r.Size)},
	}
}

func latency(ctx context.Context, t *trial) (figures, error) {
	r, err := t.timed(ctx, "latency")
	if err != nil {
		return nil, err
	}
	return figures{{"p50", "ms", r.Latency.P50}, {"p99", "ms", r.Latency.P99}}, nil
}

func backlog(persistent bool) func(context.Context, *trial) (figures, error) {
	return func(ctx context.Context, t *trial) (figures, error) {
		flags := []string{t.countFlag(), "--label=backlog", "--persistent=" + strconv.FormatBool(persistent)}
		fill, err := t.perf(ctx, "backlog", append(flags, "--phase=fill")...)
		if err != nil {
			return nil, err
		}
		f := append(fill.fillFigures(), figure{"disk use when full", "MiB", folderMiB(t.broker.DataDir)})

		var restarted time.Time
		if persistent {
			if err := t.broker.Kill(); err != nil {
				return nil, err
			}
			restarted = time.Now()
			if err := t.broker.Restart(ctx); err != nil {
				return nil, err
			}
		}
		// The queue is kept: deleting it would free its space whatever the broker does about acked messages.
		drain, err := t.perfNow(ctx, "backlog", append(flags, "--phase=drain", "--keep")...)
		if err != nil {
			return nil, err
		}
		if persistent {
			f = append(f, figure{"restart after SIGKILL to first delivery", "s", drain.FirstDelivery.Sub(restarted).Seconds()})
		}
		left, took, err := t.awaitReclaim(ctx)
		return append(f,
			figure{"drain rate", "/s", drain.Rate},
			figure{"peak RSS by the end of the drain", "MiB", mebibytes(drain.peakRSS)},
			figure{"disk use after the drain", "MiB", left},
			figure{"time until then", "s", took.Seconds()},
		), err
	}
}

func (r *report) fillFigures() figures {
	return figures{
		{"fill rate", "/s", r.Rate},
		{"CPU per queued message", "µs", micros(r.cpu) / float64(r.Sent)},
		{"peak RSS when full", "MiB", mebibytes(r.peakRSS)},
	}
}

func idle(ctx context.Context, t *trial) (figures, error) {
	n := strconv.Itoa(t.connections)
	r, err := t.perf(ctx, "idle", "--consumers="+n, "--count="+n, "--duration="+t.duration.String())
	if err != nil {
		return nil, err
	}
	return figures{{"RSS per connection", "KiB", float64(r.rssGrowth) / 1024 / float64(t.connections)}}, nil
}

func delayed(ctx context.Context, t *trial) (figures, error) {
	r, err := t.perf(ctx, "backlog", t.countFlag(), "--label=delayed", "--phase=fill", "--header=x-delay=3600000")
	if err != nil {
		return nil, err
	}
	return r.fillFigures(), nil
}

// dedup consumes its messages, so that what the broker still holds is their ids.
func dedup(ctx context.Context, t *trial) (figures, error) {
	r, err := t.perf(ctx, "durable-small", t.countFlag(), "--header=x-dedup-id={seq}", "--arg=x-dedup-window=3600000")
	if err != nil {
		return nil, err
	}
	return figures{{rateFigure, "/s", r.Rate}, {"peak RSS", "MiB", mebibytes(r.peakRSS)}}, nil
}
