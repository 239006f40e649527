package embedded

import (
	"errors"
	"flag"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/internal/suite"
	"github.com/cairnmq/cairn/internal/localcluster"
)

var (
	clustered = flag.Bool("cluster", false, "embed three nodes in place of each broker, and connect to a follower")
	// A scenario fails if the leader changes under it, as it can on a busy machine.
	electionTimeout = flag.Duration("election-timeout", time.Second, "that of the nodes")
)

// cluster is three nodes. What a scenario does to the broker, it does to all.
type cluster struct {
	setup    suite.Setup
	disks    [3]*disk
	running  *localcluster.Cluster // nil while stopped
	follower *cairn.Broker
}

func startCluster(setup suite.Setup) (suite.Broker, error) {
	c := &cluster{setup: setup}
	for i := range c.disks {
		c.disks[i] = &disk{memory: vfs.NewCrashableMem()}
	}
	return c, c.start()
}

func (c *cluster) start() error {
	config, err := configure(c.setup)
	if err != nil {
		return err
	}
	config.Cluster.ElectionTimeout = *electionTimeout
	if c.running, err = localcluster.Start(func(node int) cairn.Config {
		config.FS = c.disks[node].fs()
		return config
	}); err != nil {
		return err
	}
	c.follower = c.running.Follower()
	return nil
}

// Replicated marks it for World.SyncsAllWrites.
func (*cluster) Replicated() {}

func (c *cluster) Addrs() (amqp, stomp, http string) {
	return c.follower.AMQPAddr(), c.follower.STOMPAddr(), c.follower.HTTPAddr()
}

func (c *cluster) Restart(config string) error {
	if err := c.Close(); err != nil {
		return err
	}
	c.setup.Config = config
	return c.start()
}

func (c *cluster) Reload(toml string) error {
	config, err := load(toml)
	if err != nil {
		return err
	}
	c.setup.Config = toml
	for i, b := range c.running.Nodes {
		started := c.running.Configs[i]
		config.Node, config.Peers, config.Cluster = started.Node, started.Peers, started.Cluster
		err = errors.Join(err, b.Reload(config))
	}
	return err
}

// CutPower lets no disk go on until all have their images.
func (c *cluster) CutPower() error {
	old := c.disks
	for i, d := range old {
		c.disks[i] = d.image()
	}
	for _, d := range old {
		d.resume()
	}
	return c.Restart(c.setup.Config)
}

func (c *cluster) StallDisk() (stalled <-chan struct{}, resume func()) {
	return stallSyncs(c.disks[:]...)
}

func (c *cluster) Close() error {
	running := c.running
	if running == nil {
		return nil
	}
	c.running = nil
	return running.Close()
}
