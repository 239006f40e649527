package replica

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist"
)

// startReading starts nodes that say that they read up to a format.
func (c *cluster) startReading(format persist.Format, names ...string) {
	edit := c.edit
	c.edit = func(config *Config) {
		edit(config)
		config.reads = format
	}
	c.start(names...)
	c.edit = edit
}

func (c *cluster) format() (format persist.Format) {
	c.onLeader(func(_ string, store *persist.Store) error {
		format = store.Format()
		return nil
	})
	return format
}

// wantFirstFormat has the leader consider a raise, and commits behind that.
func (c *cluster) wantFirstFormat(when string) {
	c.t.Helper()
	c.inspect(c.verify(), "the leader to run", func(m *member) bool {
		m.raiseFormat()
		return true
	})
	if c.write(1, 10); c.format() != persist.Format1 {
		c.t.Fatalf("the cluster writes format %d %s", c.format(), when)
	}
}

func (c *cluster) awaitNewestFormat() {
	c.t.Helper()
	for name, n := range c.nodes {
		c.eventually("the newest format on "+name, func() bool { return n.Format() == persist.NewestFormat })
	}
}

func TestANewClustersFirstBrokerHasTheNewestFormatThatAllRead(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.edit = steady
	c.start("a")
	c.startReading(persist.NewestFormat+1, "b", "c")
	if got := c.format(); got != persist.NewestFormat {
		t.Fatalf("it writes format %d", got)
	}
}

func TestTheFormatRisesOnlyOnceEveryNodeReadsIt(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.start("a", "b")
	c.startReading(persist.Format1, "c")
	c.awaitVoters("a", "b", "c")
	c.wantFirstFormat("with an older follower")
	c.verifyOn("c")
	c.wantFirstFormat("with an older leader")
	c.stop("c")
	c.wantFirstFormat("with an older node down")

	c.disks["c"] = vfs.NewCrashableMem()
	c.startReading(persist.Format1, "c")
	c.verifyOn("c")
	c.wantFirstFormat("with an older node that has had a snapshot")

	c.peers["d"], c.disks["d"] = freeAddr(t), vfs.NewCrashableMem()
	c.eventually("d to be invited", func() bool { return c.nodes[c.verify()].Add(t.Context(), "d", c.peers["d"]) == nil })
	c.stop("c")
	c.start("c")
	c.verifyOn("c")
	c.wantFirstFormat("with a node that has not joined")

	c.start("d")
	c.awaitNewestFormat()
	c.write(1, 10)
	c.cutPower(c.running()...)
	c.start("a", "b", "c")
	if got := c.format(); got != persist.NewestFormat {
		t.Fatalf("after a power cut, and with a node down, the cluster writes format %d", got)
	}
}

func TestAnOlderNodeIsRefusedOnceTheFormatHasRisen(t *testing.T) {
	c := startCluster(t)
	c.awaitNewestFormat()
	c.stop("c")
	own, before := c.disks["c"], c.identity("c")
	for _, disk := range []*vfs.MemFS{vfs.NewCrashableMem(), own} {
		c.disks["c"] = disk
		c.startReading(persist.Format1, "c")
		c.wantStopped("c", "which reads up to 1: upgrade that node")
		c.write(1, 10)
	}
	c.start("c")
	c.verifyOn("c")
	if after := c.identity("c"); *after != *before {
		t.Errorf("the node was %+v, and is %+v", before, after)
	}
}
