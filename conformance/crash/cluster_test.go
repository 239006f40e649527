package crash

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/crash/internal/workload"
	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/internal/localcluster"
)

var (
	clusterCuts     = flag.Int("cluster-cuts", 5, "how many times to cut the power of all a cluster's nodes under load")
	electionTimeout = flag.Duration("election-timeout", 400*time.Millisecond, "that of the clusters")
)

// trio is a workload on three nodes. On a busy machine their leader can change
// at any moment, so it tries again what a lost connection has cut short.
type trio struct {
	trial
	work  *workload.Workload
	nodes []addresses
	next  int
}

// Endpoint gives each node in turn.
func (c *trio) Endpoint() client.Endpoint {
	c.next++
	return c.endpointOf(c.next % len(c.nodes))
}

func (c *trio) endpointOf(node int) client.Endpoint {
	return c.nodes[node].endpoint()
}

func (*trio) Now() time.Time { return time.Now() }

// settle waits until all nodes vote, and until nothing that a client has sent is
// still on its way. It gives the leader.
func (c *trio) settle() (leader int) {
	var err error
	for _, node := range c.nodes {
		leader, err = peers.AwaitWhole(c.Context(), node.http)
		c.must(err)
	}
	_, err = peers.Await(c.Context(), c.nodes[leader].http, "/api/connections", func(open []struct{ Name string }) bool { return len(open) == 0 })
	c.must(err)
	return leader
}

func (c *trio) insist(what string, try func() error) {
	const tries = 5
	for n := 1; ; n++ {
		err := try()
		if err == nil {
			return
		}
		if n == tries || errors.As(err, new(workload.Violations)) || workload.IsRefusal(err) {
			c.must(fmt.Errorf("%s: %w", what, err))
		}
		c.Logf("%s was cut short: %v", what, err)
		c.settle()
		c.work.Restarted()
	}
}

func (c *trio) declare() {
	c.work = workload.New(c.T, c, c.random)
	c.insist("declaring", c.work.Declare)
}

func (c *trio) startLoad(more ...workload.Role) (load *workload.Load) {
	c.insist("starting a load", func() (err error) {
		load, err = c.work.Start(append(c.work.Mix(), more...)...)
		return err
	})
	return load
}

func (c *trio) audit() { c.insist("the audit", c.work.Audit) }

// simulated is a trio in this process, on disks that can lose power.
type simulated struct {
	trio
	disks   [3]*disk
	running *localcluster.Cluster
}

func TestClusterPowerCutsLoseNothingAndDoubleNothing(t *testing.T) {
	t.Parallel()
	totals := tally(t, *clusterCuts)
	inSeries(t, *clusterCuts, cutsPerSite, func(t trial, cuts int) {
		s := &simulated{trio: trio{trial: t}}
		for i := range s.disks {
			s.disks[i] = newDisk(vfs.NewCrashableMem())
		}
		s.start()
		t.Cleanup(func() { _ = s.running.Close() })
		s.declare()
		for i := range cuts {
			s.cutUnderLoad(i%4 == 1)
			if s.start(); i == cuts-1 || s.oneIn(4) {
				s.audit()
			}
		}
		totals.add(s.work)
	})
}

func (s *simulated) start() {
	running, err := localcluster.Start(func(node int) cairn.Config {
		const anyPort = "127.0.0.1:0"
		config := cairn.Config{
			DataDir: dataDir, FS: s.disks[node].fs(), AMQPAddr: anyPort, STOMPAddr: anyPort, HTTPAddr: anyPort,
			DiskFreeLimit: diskFreeLimit, Logger: slog.New(slog.DiscardHandler), Cluster: cairn.ClusterConfig{ElectionTimeout: *electionTimeout},
		}
		if s.oneIn(3) {
			config.MemoryBudget = 1
		}
		return config
	})
	s.must(err)
	s.running, s.nodes = running, nil
	for _, b := range running.Nodes {
		s.nodes = append(s.nodes, addresses{b.AMQPAddr(), b.STOMPAddr(), b.HTTPAddr()})
	}
}

// cutUnderLoad has each disk hang at an operation of its own, so that the nodes'
// logs end at different places, and then takes their images.
func (s *simulated) cutUnderLoad(alarmed bool) {
	var load *workload.Load
	if alarmed {
		s.insist("stocking", s.work.Stock)
		load = s.startLoad(workload.Relays...)
		s.raiseAlarm()
	} else {
		load = s.startLoad()
	}
	var traps []*trap
	for _, d := range s.disks {
		traps = append(traps, d.set(&trap{}, 1+s.random.IntN(loadOps)))
	}
	// With two of them hanging, the third may never get that far.
	limit := time.After(lull)
	sprung := make(chan struct{}, len(traps))
	for _, t := range traps {
		go func() {
			select {
			case <-t.sprung:
				sprung <- struct{}{}
			case <-t.released:
			}
		}()
	}
	for hanging := 0; hanging < 2; hanging++ {
		select {
		case <-sprung:
		case <-limit:
			hanging = 2
		}
	}
	time.Sleep(10 * lastWords)
	s.must(load.Stop())
	s.cutPower()
	s.work.Restarted()
}

// cutPower stops the nodes, and leaves each the image of its disk.
func (s *simulated) cutPower() {
	old := s.disks
	for i, d := range old {
		s.disks[i] = newDisk(d.image(s.random))
	}
	for _, d := range old {
		d.heal()
	}
	s.must(s.running.Close())
}
