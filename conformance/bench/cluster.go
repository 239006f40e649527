package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/peers"
)

// These scenarios run three nodes on this machine, which share its cores and its
// disk.
func clusterScenarios() []scenario {
	quorum := []string{"--queue-type=quorum"}
	ours := side{cairnCluster, "Cairn, three nodes", quorum}
	theirs := side{rabbitMQCluster, "RabbitMQ quorum, three nodes", quorum}
	follower := []side{
		{cairnCluster, "Cairn, through a follower", []string{"--url=" + followerURL}},
		{cairnCluster, "Cairn, through the leader", nil},
	}
	return []scenario{
		{"cluster", true, []side{ours, theirs}, clusterThroughput("durable")},
		{"cluster-sync", true, []side{ours, theirs}, clusterThroughput("sync")},
		{"follower", true, follower, clusterThroughput("durable")},
		{"failover", true, []side{ours}, failover},
	}
}

// startCairnCluster puts the leader first. RabbitMQ needs no such thing: a queue
// is led by the node through which it was declared.
func startCairnCluster(ctx context.Context, binary string, o peers.Options) (peers.Cluster, error) {
	c, err := peers.StartCairnCluster(ctx, binary, peers.ClusterOptions{Options: o})
	if err != nil {
		return nil, err
	}
	leader, err := peers.AwaitWhole(ctx, c[0].HTTPAddr)
	if err != nil {
		return nil, errors.Join(err, c.Kill())
	}
	return slices.Concat(c[leader:], c[:leader]), nil
}

// clusterThroughput counts the CPU time and the writes of all nodes.
func clusterThroughput(workload string) func(context.Context, *trial) (figures, error) {
	return func(ctx context.Context, t *trial) (figures, error) {
		if _, err := t.perf(ctx, workload, t.warmUpFlag()); err != nil {
			return nil, err
		}
		if err := t.awaitQuiet(ctx); err != nil {
			return nil, err
		}
		before, err := sampleAll(t.followers)
		if err != nil {
			return nil, err
		}
		r, err := t.perfNow(ctx, workload, "--duration="+t.duration.String())
		if err != nil {
			return nil, err
		}
		after, err := sampleAll(t.followers)
		r.cpu, r.written = r.cpu+after.cpu-before.cpu, r.written+after.written-before.written
		return r.rateFigures(), err
	}
}

func sampleAll(brokers []*peers.Broker) (sum sample, err error) {
	for _, b := range brokers {
		s, err := takeSample(b.PID())
		if err != nil {
			return sum, fmt.Errorf("%s is not running (see %s): %w", b.Name, b.LogPath(), err)
		}
		sum.cpu, sum.written = sum.cpu+s.cpu, sum.written+s.written
	}
	return sum, nil
}

// failover kills the leader as soon as it has a backlog. Afterwards it drains
// that through a survivor, which checks that all of it is there.
func failover(ctx context.Context, t *trial) (figures, error) {
	flags := []string{t.countFlag(), "--label=failover"}
	fill, err := t.perf(ctx, "backlog", append(flags, "--phase=fill")...)
	if err != nil {
		return nil, err
	}
	leader, err := peers.AwaitWhole(ctx, t.broker.HTTPAddr)
	if err != nil {
		return nil, err
	}
	nodes := append(peers.Cluster{t.broker}, t.followers...)
	slices.SortFunc(nodes, func(a, b *peers.Broker) int { return strings.Compare(a.DataDir, b.DataDir) }) // by name
	t.broker = nodes[(leader+1)%len(nodes)]
	killed := time.Now()
	if err := nodes[leader].Kill(); err != nil {
		return nil, err
	}
	for err := publishOne(ctx, t.broker); err != nil; err = publishOne(ctx, t.broker) {
		if pause(ctx, 10*time.Millisecond) != nil || time.Since(killed) > time.Minute {
			return nil, fmt.Errorf("no publish was confirmed after the kill: %w", err)
		}
	}
	took := time.Since(killed)
	drain, err := t.perfNow(ctx, "backlog", append(flags, "--phase=drain")...)
	if err != nil {
		return nil, err
	}
	return figures{
		{"from SIGKILL of the leader to a confirm", "s", took.Seconds()},
		{"fill rate", "/s", fill.Rate},
		{"messages drained afterwards", "", float64(drain.Verified)},
	}, nil
}

// publishOne connects, and has a persistent message confirmed.
func publishOne(ctx context.Context, b *peers.Broker) error {
	conn, err := amqp.Dial(b.AMQPURL())
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	q, err := ch.QueueDeclare("after-failover", true, false, false, false, nil)
	if err = errors.Join(err, ch.Confirm(false)); err != nil {
		return err
	}
	confirm, err := ch.PublishWithDeferredConfirmWithContext(ctx, "", q.Name, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
	if err == nil && !confirm.Wait() {
		err = errors.New("the publish was not confirmed")
	}
	return err
}
