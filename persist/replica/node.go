// Package replica keeps a store on several nodes with etcd's Raft. It is not
// offered as Go API.
//
// The log carries the leader's storage commits as bytes. Every node applies the
// committed ones to its persist.Copy and runs no queue logic. Only the leader runs
// a broker, on a store that it opens with a persist.Leadership. A new leader starts
// its broker as a single one starts after a crash.
//
// A Node is the process's part in the cluster. It runs one member at a time: one
// Raft id on one log and one copy. When a snapshot arrives, another member takes
// over on new files. A node whose files are lost or damaged also gets a new member,
// and with it a new id: the old id may have voted or acknowledged entries, and Raft
// is only safe if an id never forgets that.
package replica

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist"
)

// DefaultElectionTimeout is the least silence after which a leader is replaced.
const DefaultElectionTimeout = time.Second

// Config describes one node.
type Config struct {
	Name    string
	Release string // of this Cairn, for operators to see
	// Peers gives each node's address by name, this one's too. It founds a new
	// cluster. After that the cluster's own list says who belongs, and Peers only
	// overrides the addresses in it.
	Peers           map[string]string
	Listen          string // if not this node's address in Peers
	Secret          string
	ElectionTimeout time.Duration
	Dir             string
	FS              vfs.FS // nil is the real disk
	Log             *slog.Logger

	// Lead runs the broker until ctx ends or its store fails, and closes it. An
	// error stops the node, unless the node has stepped down meanwhile.
	Lead func(ctx context.Context, leadership *persist.Leadership) error
	// Relay takes over a connection that another node has made with DialLeader.
	// lifetime ends when that node is about to stop.
	Relay func(lifetime context.Context, c net.Conn)
	// Answer, if set, gives the JSON that the leader's Ask gets, or nil.
	Answer func(Question) json.RawMessage

	// Tests lower these.
	segmentBytes, keptBytes int64
	reads                   persist.Format
}

// Node is a running node. Its methods are safe for concurrent use.
type Node struct {
	config  Config
	log     *slog.Logger
	folder  folder
	lock    io.Closer
	network *network
	relays  relays

	// cluster is 0 until the node has founded one or heard of one.
	cluster atomic.Uint64
	hasData bool // a single broker's, to found the cluster with
	damaged bool // its NodeFile cannot be read, so it must not found another
	current atomic.Pointer[member]
	// knownBy is the last node of a cluster that has called this one while it had no data.
	// Such a call shows that the cluster exists, so this node must not found another.
	knownBy atomic.Pointer[peer]
	// lastSearch is nil while this node has a leader.
	lastSearch atomic.Pointer[findings]

	ctx     context.Context
	cancel  context.CancelFunc
	closing sync.Once
	done    chan struct{}
	err     error // set before done is closed
}

// Start opens the node's port and folder. It then finds, founds or rejoins the
// cluster in the background.
func Start(config Config) (*Node, error) {
	config.ElectionTimeout = cmp.Or(config.ElectionTimeout, DefaultElectionTimeout)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.segmentBytes, config.keptBytes = cmp.Or(config.segmentBytes, segmentBytes), cmp.Or(config.keptBytes, keptBytes)
	config.reads = cmp.Or(config.reads, persist.NewestFormat)
	if config.Peers[config.Name] == "" {
		return nil, fmt.Errorf("node %q is not among its peers: list it there with its address", config.Name)
	}
	n := &Node{config: config, log: config.Log, folder: newFolder(config.Dir, config.FS, config.Log), done: make(chan struct{})}
	n.relays.lifetimes = map[string]lifetime{}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	self, err := n.openFolder()
	if err == nil {
		n.network, err = listen(n)
	}
	if err != nil {
		n.cancel()
		if n.lock != nil {
			err = errors.Join(err, n.lock.Close())
		}
		return nil, err
	}
	go func() {
		defer close(n.done)
		err := n.run(self)
		n.cancel()
		n.network.close()
		n.err = errors.Join(err, n.lock.Close())
	}()
	return n, nil
}

// openFolder gives nil for a node that has no usable data of a cluster.
func (n *Node) openFolder() (self *identity, err error) {
	if n.lock, err = n.folder.lock(); err != nil {
		return nil, err
	}
	switch self, err = n.folder.identity(); {
	case persist.IsDamage(err):
		n.log.Error("this node's record is damaged; it rejoins as a learner", "error", err)
		n.damaged = true
		return nil, nil
	case err != nil:
		return nil, err
	case self == nil:
		n.hasData = persist.Exists(n.folder.single())
		return nil, nil
	case self.Name != n.config.Name:
		return nil, fmt.Errorf("data folder %s is that of node %q, not %q: name another with --data", n.config.Dir, self.Name, n.config.Name)
	}
	n.cluster.Store(self.Cluster)
	return self, n.folder.tidy(self)
}

// run has one member follow another until the node stops.
func (n *Node) run(self *identity) (err error) {
	if self == nil {
		if self, err = n.discover(); err != nil {
			return err
		}
	}
	for n.ctx.Err() == nil {
		m, err := n.openMember(self)
		if err == nil {
			n.current.Store(m)
			err = m.run()
			n.current.Store(nil)
		}
		switch install, isInstall := errors.AsType[*installation](err); {
		case isInstall:
			if self, err = n.install(m, install, self == nil); err != nil {
				return err
			}
		case self != nil && (persist.IsDamage(err) || errors.Is(err, errReplaced)):
			n.log.Error("this node's data cannot be used; it rejoins as a learner", "error", err)
			self = nil
		case errors.Is(err, context.Canceled):
		default:
			return err
		}
	}
	return nil
}

// Close stops the node. A leader first closes its broker and hands over.
func (n *Node) Close() error {
	n.closing.Do(func() {
		n.announceStop()
		if m := n.current.Load(); m != nil {
			m.resign()
		}
		n.cancel()
	})
	<-n.done
	return n.err
}

// Done is closed once the node has stopped. Close then says why.
func (n *Node) Done() <-chan struct{} { return n.done }

// pause is false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
