package replica

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/internal/files"
)

const (
	testDir  = "/data"
	patience = 2 * time.Minute
)

var showLogs = flag.Bool("logs", false, "print the nodes' logs")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// cluster is nodes in this process, on disks in memory. Their broker is a bare
// store, to which the test adds numbered records.
type cluster struct {
	t     *testing.T
	peers map[string]string
	disks map[string]*vfs.MemFS
	nodes map[string]*Node
	edit  func(*Config)

	mu      sync.Mutex
	leaders map[string]*persist.Store
	written int
}

// The ports are below those that the system gives to connections, and above those
// of other packages' clusters. None is given twice, as its node may be down.
const lowestPort, ports = 16_000, 4000

var lastPort atomic.Int64

func init() { lastPort.Store(rand.Int64N(ports)) }

func freeAddr(t *testing.T) string {
	for {
		if ln, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", lowestPort+lastPort.Add(1)%ports)); err == nil {
			must(t, ln.Close())
			return ln.Addr().String()
		}
	}
}

func newCluster(t *testing.T, names ...string) *cluster {
	t.Parallel()
	c := &cluster{
		t: t, peers: map[string]string{}, disks: map[string]*vfs.MemFS{}, nodes: map[string]*Node{},
		leaders: map[string]*persist.Store{}, edit: func(*Config) {},
	}
	for _, name := range names {
		c.peers[name], c.disks[name] = freeAddr(t), vfs.NewCrashableMem()
	}
	t.Cleanup(func() { c.stop(c.running()...) })
	return c
}

func startCluster(t *testing.T) *cluster {
	c := newCluster(t, "a", "b", "c")
	c.start("a", "b", "c")
	c.write(3, 10)
	return c
}

func (c *cluster) running() []string { return slices.Sorted(maps.Keys(c.nodes)) }

func (c *cluster) start(names ...string) {
	for _, name := range names {
		config := Config{
			Name: name, Peers: maps.Clone(c.peers), Secret: "secret", ElectionTimeout: 400 * time.Millisecond, Dir: testDir, FS: c.disks[name],
			Lead:  func(ctx context.Context, leadership *persist.Leadership) error { return c.lead(ctx, name, leadership) },
			Relay: func(_ context.Context, conn net.Conn) { _ = conn.Close() },
		}
		if *showLogs {
			config.Log = slog.New(slog.NewTextHandler(os.Stderr, nil)).With("at", name)
		}
		c.edit(&config)
		n, err := Start(config)
		must(c.t, err)
		c.nodes[name] = n
	}
}

func (c *cluster) lead(ctx context.Context, name string, leadership *persist.Leadership) error {
	store, _, err := persist.Open(persist.Options{Leadership: leadership})
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.leaders[name] = store
	c.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-store.Failed():
	}
	c.mu.Lock()
	delete(c.leaders, name)
	c.mu.Unlock()
	return store.Close()
}

func (c *cluster) stop(names ...string) {
	c.t.Helper()
	for _, name := range names {
		must(c.t, c.stopped(name))
	}
}

func (c *cluster) stopped(name string) error {
	defer delete(c.nodes, name)
	return c.nodes[name].Close()
}

// cutPower keeps only what the nodes had synced, and has them hand nothing over.
func (c *cluster) cutPower(names ...string) {
	for _, name := range names {
		c.disks[name] = c.disks[name].CrashClone(vfs.CrashCloneCfg{})
		c.nodes[name].cancel()
	}
	c.stop(names...)
}

func (c *cluster) eventually(what string, done func() bool) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	for !done() {
		if !pause(ctx, 5*time.Millisecond) {
			c.t.Fatalf("waited in vain for %s", what)
		}
	}
}

// onLeader repeats work until it succeeds on a leader's store, and names that node.
func (c *cluster) onLeader(work func(name string, store *persist.Store) error) (leader string) {
	c.t.Helper()
	c.eventually("a leader", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		for name, store := range c.leaders {
			if leader = name; work(name, store) == nil {
				return true
			}
		}
		return false
	})
	return leader
}

func numbered(i, size int) *persist.Batch {
	b := &persist.Batch{Sync: true}
	b.SetMeta(fmt.Appendf(nil, "n%06d", i), make([]byte, size))
	return b
}

func (c *cluster) write(count, size int) {
	c.t.Helper()
	for range count {
		c.onLeader(func(_ string, store *persist.Store) error { return store.Commit(numbered(c.written, size)) })
		c.written++
	}
}

func countRecords(store *persist.Store) (found int, err error) {
	err = store.ScanMeta([]byte("n"), func(key, _ []byte) error {
		if string(key) == fmt.Sprintf("%06d", found) {
			found++
		}
		return nil
	})
	return found, err
}

// verify checks that the leader has all that was written, and names it.
func (c *cluster) verify() string {
	c.t.Helper()
	found := 0
	leader := c.onLeader(func(_ string, store *persist.Store) (err error) {
		found, err = countRecords(store)
		return errors.Join(err, store.Commit(numbered(0, 1)))
	})
	if found < c.written {
		c.t.Fatalf("leader %s has %d of %d records", leader, found, c.written)
	}
	return leader
}

func (c *cluster) followers() []string {
	leader := c.verify()
	return slices.DeleteFunc(c.running(), func(name string) bool { return name == leader })
}

// awaitVoters waits until the cluster is these nodes, all caught up.
func (c *cluster) awaitVoters(want ...string) {
	c.t.Helper()
	c.eventually(fmt.Sprint("the voters ", want), func() bool {
		list, _ := c.nodes[c.verify()].Nodes(c.t.Context())
		var voters []string
		for _, s := range list {
			if n := c.nodes[s.Name]; n != nil && (s.Role == Leader || s.Role == Follower && s.InTouch && s.Lag == 0) {
				voters = append(voters, s.Name)
			}
		}
		return len(list) == len(want) && slices.Equal(voters, want)
	})
}

// verifyOn makes a node the leader, to see that it has everything.
func (c *cluster) verifyOn(name string) {
	c.t.Helper()
	c.eventually(name+" to lead", func() bool {
		leader := c.verify()
		_, _ = c.nodes[leader].HandOver(c.t.Context(), name) // it is tried again
		return leader == name
	})
}

func (c *cluster) wantStopped(name, reason string) {
	c.t.Helper()
	select {
	case <-c.nodes[name].Done():
	case <-time.After(patience):
	}
	if err := c.stopped(name); err == nil || !strings.Contains(err.Error(), reason) {
		c.t.Fatalf("node %s ended with %v, want %q", name, err, reason)
	}
}

func (c *cluster) identity(name string) *identity {
	self, err := newFolder(testDir, c.disks[name], nil).identity()
	must(c.t, err)
	return self
}

func TestWhatWasCommittedSurvivesTheLeaderAndThenAll(t *testing.T) {
	c := startCluster(t)
	leader := c.verify()
	c.cutPower(leader)
	c.write(3, 10)
	c.start(leader)
	c.write(3, 10)
	c.cutPower(c.running()...)
	c.start("a", "b", "c")
	for _, name := range c.running() {
		c.verifyOn(name)
	}
}

// The founder's copy still says that it is the only voter.
func TestAFounderThatRestartsAloneDoesNotLead(t *testing.T) {
	c := startCluster(t)
	c.cutPower("a", "b", "c")
	c.start("a")
	c.eventually("a to know its peers", func() bool {
		m := c.nodes["a"].current.Load()
		return m != nil && m.await(t.Context(), func() bool {
			if m.leader == m.id {
				t.Error("it leads by itself")
			}
			return len(m.applied.membership.confState().GetVoters()) == 3
		})
	})
}

func TestALeaderWithoutAMajorityCommitsNothing(t *testing.T) {
	c := startCluster(t)
	followers := c.followers()
	c.mu.Lock()
	stores := slices.Collect(maps.Values(c.leaders))
	c.mu.Unlock()
	c.cutPower(followers...)
	for _, store := range stores {
		if err := store.Commit(numbered(c.written, 1)); !errors.Is(err, persist.ErrNotLeader) {
			t.Errorf("a commit without a majority gave %v", err)
		}
	}
	c.start(followers...)
	c.verify()
}

func TestAWipedOrDamagedNodeRejoinsUnderANewID(t *testing.T) {
	harms := map[string]func(c *cluster, name string, self *identity){
		"wiped": func(c *cluster, name string, _ *identity) { c.disks[name] = vfs.NewCrashableMem() },
		"without its log": func(c *cluster, name string, self *identity) {
			must(c.t, c.disks[name].RemoveAll(testDir+"/cluster/"+self.Generation+"/log"))
		},
		"without its state": func(c *cluster, name string, self *identity) {
			must(c.t, c.disks[name].RemoveAll(testDir+"/cluster/"+self.Generation+"/state"))
		},
		"with a bad node file": func(c *cluster, name string, _ *identity) {
			must(c.t, files.Replace(c.disks[name], testDir+"/cluster/NODE", []byte("{}\n")))
		},
	}
	for harm, inflict := range harms {
		t.Run(harm, func(t *testing.T) {
			c := startCluster(t)
			name := c.followers()[0]
			c.stop(name)
			old := c.identity(name)
			inflict(c, name, old)
			c.write(2, 10)
			c.start(name)
			c.verifyOn(name)
			c.awaitVoters("a", "b", "c")
			if c.identity(name).ID == old.ID {
				t.Error("it has its old id")
			}
			if _, err := c.disks[name].Stat(testDir + "/cluster/set-aside/" + old.Generation); (err == nil) != (harm != "wiped") {
				t.Errorf("its old data: %v", err)
			}
		})
	}
}

func TestTwoWipedNodesDoNotFoundASecondCluster(t *testing.T) {
	c := startCluster(t)
	c.verifyOn("c")
	c.cutPower("a", "b", "c")
	c.disks["a"], c.disks["b"] = vfs.NewCrashableMem(), vfs.NewCrashableMem()
	c.start("a", "b", "c")
	id := c.identity("c").Cluster
	c.eventually("a and b to hear of the cluster", func() bool { return c.nodes["a"].cluster.Load() == id && c.nodes["b"].cluster.Load() == id })
	c.stop("a", "b", "c")

	_, err := Recover(testDir, "/single", c.disks["c"])
	must(t, err)
	store, _, err := persist.Open(persist.Options{Dir: "/single", FS: c.disks["c"]})
	must(t, err)
	found, err := countRecords(store)
	must(t, errors.Join(err, store.Close()))
	if found != c.written {
		t.Fatalf("%d of %d records were recovered", found, c.written)
	}
}

func TestTheLogIsTrimmedAndANodeBehindItGetsASnapshot(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.edit = func(config *Config) { config.segmentBytes, config.keptBytes = 64<<10, 128<<10 }
	c.start("a", "b", "c")
	c.write(1, 10)
	c.awaitVoters("a", "b", "c")
	c.stop("c")
	old := c.identity("c")
	c.write(20, 32<<10)
	c.stop("a", "b") // which flushes their copies
	c.start("a", "b")
	c.eventually("the logs to be trimmed", func() bool {
		return !slices.ContainsFunc(c.running(), func(name string) bool {
			m := c.nodes[name].current.Load()
			if m == nil {
				return true
			}
			first, _ := m.log.FirstIndex()
			return first < 20
		})
	})
	c.start("c")
	c.verifyOn("c")
	if now := c.identity("c"); now.ID != old.ID || now.Generation == old.Generation {
		t.Errorf("it was %+v and is %+v, want the same id on new files", old, now)
	}
}

func TestASingleBrokersDataFoundsTheCluster(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	single := persist.Options{Dir: testDir, FS: c.disks["b"]}
	store, _, err := persist.Open(single)
	must(t, err)
	must(t, errors.Join(store.Commit(numbered(0, 10)), store.Close()))
	c.written = 1
	c.start("a", "b", "c")
	c.verifyOn("a")
	c.stop("b")
	if _, _, err := persist.Open(single); err == nil || !strings.Contains(err.Error(), "belongs to a cluster") || persist.Exists(single) {
		t.Fatalf("a single broker on a node's folder: %v", err)
	}
}

func TestAWipedFounderRejoinsAClusterThatHasOutgrownItsPeers(t *testing.T) {
	c := newCluster(t, "a")
	founding := maps.Clone(c.peers)
	c.start("a")
	c.write(3, 10)
	for _, name := range []string{"b", "c"} {
		c.peers[name], c.disks[name] = freeAddr(t), vfs.NewCrashableMem()
		c.eventually(name+" to be invited", func() bool { return c.nodes[c.verify()].Add(t.Context(), name, c.peers[name]) == nil })
		c.start(name)
	}
	c.awaitVoters("a", "b", "c")
	c.verifyOn("b")
	c.cutPower("a")
	c.disks["a"], c.edit = vfs.NewCrashableMem(), func(config *Config) { config.Peers = founding }
	c.start("a")
	c.eventually("a to have a cluster", func() bool { return c.nodes["a"].cluster.Load() != 0 })
	if c.nodes["a"].cluster.Load() != c.nodes["b"].cluster.Load() {
		t.Fatal("a has founded a second cluster")
	}
	c.verifyOn("a")
}

func TestFiveNodesLoseNothingWithTwoDown(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e"}
	c := newCluster(t, names...)
	c.start(names...)
	for range 2 {
		c.awaitVoters(names...)
		c.write(10, 10)
		down := []string{c.verify(), c.followers()[0]}
		c.cutPower(slices.Compact(down)...)
		c.write(10, 10)
		c.start(slices.Compact(down)...)
		c.verifyOn(down[0])
	}
}

func TestNodesAreAddedAndRemoved(t *testing.T) {
	c := startCluster(t)
	c.peers["d"], c.disks["d"] = freeAddr(t), vfs.NewCrashableMem()
	c.start("d")
	c.eventually("d to be invited", func() bool { return c.nodes[c.verify()].Add(t.Context(), "d", c.peers["d"]) == nil })
	c.verifyOn("d")
	if err := c.nodes["d"].Remove(t.Context(), "d"); err == nil {
		t.Fatal("the leader removed itself")
	}
	c.eventually("a to go", func() bool {
		err := c.nodes[c.verify()].Remove(t.Context(), "a")
		refused, _ := errors.AsType[*RequestError](err)
		return err == nil || refused != nil && refused.Unknown
	})
	c.wantStopped("a", "has been removed")
	c.awaitVoters("b", "c", "d")
}

func TestAStrangerIsRefusedWithTheReason(t *testing.T) {
	t.Run("another secret", func(t *testing.T) {
		c := startCluster(t)
		c.stop("c")
		c.edit = func(config *Config) { config.Secret = "other" }
		c.start("c")
		c.wantStopped("c", "secrets differ")
		c.write(1, 10)
	})
	t.Run("another cluster's data", func(t *testing.T) {
		c := startCluster(t)
		c.stop("c")
		self := c.identity("c")
		self.Cluster++
		must(t, newFolder(testDir, c.disks["c"], nil).save(self))
		c.start("c")
		c.wantStopped("c", "holds the data of cluster")
		c.write(1, 10)
	})
}
