package assembly

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/cairnmq/cairn/internal/config"
	"github.com/cairnmq/cairn/internal/configfile"
	"github.com/cairnmq/cairn/protocol"
)

// Only the leader's configuration is in effect. A policy that another node's file
// lacks would vanish when that node takes over, so each follower keeps comparing its
// configuration with the leader's, and both warn of a difference.
//
// The follower asks as it would hand over a client. A leader of a release that lacks
// this service closes the connection, and nothing is compared.
const (
	compareService config.Service = "compare-configuration"
	compareTimeout                = 10 * time.Second
)

// configSummary is what one node tells another about its configuration.
type configSummary struct {
	Node    string
	Digests configfile.Flat // keyed with the cluster's secret, since values hold passwords
}

// summarize leaves out what may rightly differ from machine to machine.
func summarize(c config.Config) *configSummary {
	s, secret := &configSummary{Node: c.Node}, []byte(c.Cluster.Secret)
	c.DataDir, c.AMQPAddr, c.STOMPAddr, c.OpenWireAddr, c.HTTPAddr, c.Node, c.Peers = "", "", "", "", "", "", ""
	c.Cluster, c.TLS, c.Log, c.MemoryBudget, c.DiskFreeLimit = config.ClusterConfig{}, config.TLSConfig{}, config.LogConfig{}, 0, 0
	s.Digests = configfile.Flatten(c)
	for name, value := range s.Digests {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte(name + "\x00" + value))
		s.Digests[name] = hex.EncodeToString(mac.Sum(nil)[:8])
	}
	return s
}

// comparison is this node's summary, and what it has logged about other nodes'.
type comparison struct {
	mu     sync.Mutex
	own    *configSummary
	logged map[string][]string // by node
}

// use takes the configuration that is in effect.
func (c *comparison) use(inEffect config.Config) {
	own := summarize(inEffect)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.own = own; c.logged == nil {
		c.logged = map[string][]string{}
	}
}

func (c *comparison) summary() *configSummary {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.own
}

// differences also says whether they have changed since that node's last summary.
func (c *comparison) differences(other *configSummary) (names []string, changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	names = c.own.Digests.Differences(other.Digests)
	changed = !slices.Equal(names, c.logged[other.Node])
	c.logged[other.Node] = names
	return names, changed
}

// compareWithLeaders runs until the node stops.
func (n *node) compareWithLeaders(interval time.Duration) {
	for {
		wait := interval / 10 // while there is no other leader, which costs nothing to find out
		ctx, cancel := context.WithTimeout(context.Background(), compareTimeout)
		if leader, err := n.dialLeader(ctx, protocol.Handoff{Service: string(compareService)}); err == nil {
			n.broker.compareConfigurations(leader)
			wait = interval
		}
		cancel()
		select {
		case <-time.After(wait):
		case <-n.replica.Done():
			return
		}
	}
}

// compareConfigurations is either end of a comparison. It closes the connection.
func (b *Broker) compareConfigurations(node net.Conn) {
	var sending sync.WaitGroup
	_ = node.SetDeadline(time.Now().Add(compareTimeout))
	// After a failure, the next comparison comes soon.
	sending.Go(func() { _ = json.NewEncoder(node).Encode(b.comparison.summary()) })
	var other configSummary
	err := json.NewDecoder(node).Decode(&other)
	sending.Wait()
	if _ = node.Close(); err != nil {
		return
	}
	switch names, changed := b.comparison.differences(&other); {
	case changed && len(names) > 0:
		b.log.Warn("this node's configuration differs from another's, and only the leader's is in effect: give every node the same file",
			"other", other.Node, "differences", listSome(names))
	case changed:
		b.log.Info("this node's configuration agrees with another's again", "other", other.Node)
	}
}
