//go:build unix

package crash

import (
	"errors"
	"flag"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/peers"
)

var clusterFaults = flag.Int("cluster-faults", len(faults), "how many faults to put a cluster of real processes through")

// fault harms a node, and gives what undoes that.
type fault struct {
	name string
	// silences says that the node can reach no majority afterwards.
	silences bool
	strike   func(c *processes, node int) (mend func())
}

var faults = []fault{
	{"kill -9", true, func(c *processes, node int) func() {
		c.must(c.brokers[node].Kill())
		return func() { c.restart(node) }
	}},
	{"pause", true, func(c *processes, node int) func() {
		pid := c.brokers[node].PID()
		c.must(syscall.Kill(pid, syscall.SIGSTOP))
		return func() { c.must(syscall.Kill(pid, syscall.SIGCONT)) }
	}},
	{"partition", true, func(c *processes, n int) func() {
		x, y := others(n)
		return c.sever(way{n, x}, way{n, y}, way{x, n}, way{y, n})
	}},
	{"partition of what it sends", true, func(c *processes, n int) func() {
		x, y := others(n)
		return c.sever(way{n, x}, way{n, y})
	}},
	{"partition of what it receives", true, func(c *processes, n int) func() {
		x, y := others(n)
		return c.sever(way{x, n}, way{y, n})
	}},
	{"wipe", true, func(c *processes, node int) func() {
		c.must(errors.Join(c.brokers[node].Kill(), os.RemoveAll(c.brokers[node].DataDir)))
		return func() { c.restart(node) }
	}},
	{"kill -9 of all", false, func(c *processes, _ int) func() {
		c.must(c.brokers.Kill())
		return func() { c.restart(0, 1, 2) }
	}},
	// The leader goes on with one follower, and the other is behind when it dies.
	{"partition from one node, then kill -9", true, func(c *processes, n int) func() {
		x, _ := others(n)
		mend := c.sever(way{n, x}, way{x, n})
		c.letWork()
		c.must(c.brokers[n].Kill())
		return func() {
			mend()
			c.restart(n)
		}
	}},
}

func others(node int) (int, int) { return (node + 1) % 3, (node + 2) % 3 }

// processes is a trio of real binaries, with proxies between them.
type processes struct {
	trio
	brokers   peers.Cluster
	wires     *wires
	witnesses int
}

func TestClusterFaultsLoseNothingAndDoubleNothing(t *testing.T) {
	t.Parallel()
	totals := tally(t, *clusterFaults)
	inSeries(t, *clusterFaults, 5*len(faults), func(t trial, count int) {
		c := startProcesses(t)
		c.declare()
		var order []int
		for i := range count {
			if i%len(faults) == 0 {
				order = t.random.Perm(len(faults))
			}
			// Each fault strikes the leader first.
			c.suffer(faults[order[i%len(faults)]], i < len(faults) || !t.oneIn(3))
			if i == count-1 || t.oneIn(4) {
				c.audit()
			}
		}
		totals.add(c.work)
	})
}

func startProcesses(t trial) *processes {
	dir, program := t.TempDir(), builtBinary(t)
	c := &processes{trio: trio{trial: t}, wires: newWires(t)}
	var err error
	c.brokers, err = peers.StartCairnCluster(t.Context(), program,
		peers.ClusterOptions{Options: peers.Options{Dir: dir}, ElectionTimeout: *electionTimeout, Route: c.wires.route})
	t.must(err)
	t.Cleanup(func() {
		t.must(c.brokers.Kill())
		for i, b := range c.brokers {
			if log, err := os.ReadFile(b.LogPath()); t.Failed() && err == nil {
				t.Logf("the log of node %s ends:\n%s", peers.NodeNames[i], log[max(0, len(log)-3000):])
			}
		}
	})
	for _, b := range c.brokers {
		c.nodes = append(c.nodes, addresses{b.AMQPAddr, b.STOMPAddr, b.HTTPAddr})
	}
	return c
}

func (c *processes) restart(nodes ...int) {
	failures := make([]error, len(nodes))
	var starting sync.WaitGroup
	for i, node := range nodes {
		starting.Go(func() { failures[i] = c.brokers[node].Restart(c.Context()) })
	}
	starting.Wait()
	c.must(errors.Join(failures...))
}

func (c *processes) sever(ways ...way) (mend func()) {
	c.wires.sever(ways...)
	return func() { c.wires.mend(c.oneIn(2)) }
}

// letWork gives the clients a random time. No verdict depends on it.
func (c *processes) letWork() {
	time.Sleep(time.Duration(c.random.Int64N(int64(200 * time.Millisecond))))
}

// suffer is one fault under load, from a whole cluster to a whole cluster.
func (c *processes) suffer(f fault, onLeader bool) {
	victim := c.settle()
	if !onLeader {
		victim = (victim + 1 + c.random.IntN(2)) % 3
	}
	load := c.startLoad()
	c.letWork()
	witness := c.witnessAt(victim)
	c.Logf("%s: node %s (leader: %t)", f.name, peers.NodeNames[victim], witness != nil)
	mend := f.strike(c, victim)

	// The witness sends at once, or only when another node leads, which for a
	// paused one is before it knows.
	answered := make(chan error, 1)
	late := f.name == "pause" || c.oneIn(3)
	if witness != nil && f.silences && late {
		c.awaitNewLeader(victim)
	}
	if witness != nil {
		c.witnesses++
		send := unconfirmable[c.witnesses%len(unconfirmable)]
		go func() { answered <- witness.TryPublish(send.to, client.Message{Mode: send.mode}) }()
	}
	if f.silences {
		c.awaitNewLeader(victim)
	}
	c.letWork()
	// Half of the loads see the node come back.
	if c.oneIn(2) {
		c.must(load.Stop())
	}
	mend()
	if witness != nil {
		if err := <-answered; err == nil {
			c.Fatalf("with -seed %d: node %s confirmed a message after its %s", *seed, peers.NodeNames[victim], f.name)
		}
		witness.Abandon()
	}
	c.must(load.Stop())
	c.settle()
	c.work.Restarted()
}

var unheard = client.Queue("unheard")

// unconfirmable are what a leader that is cut off must not confirm, stored or not.
var unconfirmable = []struct {
	to   client.Destination
	mode client.Mode
}{{unheard, client.Persistent}, {unheard, client.Transient}, {client.Topic("unbound"), client.Persistent}}

// witnessAt gives a client of the node's own broker, or nil if it does not lead.
func (c *processes) witnessAt(node int) *client.Client {
	witness, err := client.Dial(c.T, client.Protocols[c.random.IntN(len(client.Protocols))], c.endpointOf(node))
	if err != nil {
		return nil
	}
	roles, err := peers.Get[peers.Roles](c.Context(), c.nodes[node].http, "/api/cluster")
	if err != nil || roles.Leader != peers.NodeNames[node] || witness.TryDeclare(unheard.Name(), nil) != nil {
		witness.Abandon()
		return nil
	}
	return witness
}

// awaitNewLeader waits until the other two nodes serve by themselves.
func (c *processes) awaitNewLeader(victim int) {
	survivor, _ := others(victim)
	_, err := peers.Await(c.Context(), c.nodes[survivor].http, "/api/cluster", func(r peers.Roles) bool {
		return slices.Index(peers.NodeNames, r.Leader) != victim
	})
	c.must(err)
}
