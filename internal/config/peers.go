package config

import (
	"strings"
	"time"

	"github.com/cairnmq/cairn/internal/configfile"
	"github.com/cairnmq/cairn/persist/replica"
)

const shortestElection = 100 * time.Millisecond

// clusterPeers gives nil for a single broker.
func (c *Config) clusterPeers() (map[string]string, error) {
	at := configfile.Path("peers")
	switch {
	case c.Node == "" && c.Peers == "" && c.Cluster.Listen == "" && c.Cluster.ElectionTimeout == 0:
		return nil, nil
	case c.Node == "":
		return nil, configfile.Path("node").Errorf("a cluster's node needs its name: give it with --node")
	case c.Peers == "":
		return nil, at.Errorf("a cluster's node needs the list of nodes: give --peers %s=HOST:PORT,NAME=HOST:PORT,...", c.Node)
	case c.Cluster.ElectionTimeout != 0 && c.Cluster.ElectionTimeout < shortestElection:
		return nil, configfile.Path("cluster.election-timeout").Errorf("must be at least %v", shortestElection)
	}
	peers := map[string]string{}
	for item := range strings.SplitSeq(c.Peers, ",") {
		name, addr, _ := strings.Cut(item, "=")
		name, addr = strings.TrimSpace(name), strings.TrimSpace(addr)
		if err := replica.CheckNode(name, addr); err != nil {
			return nil, at.At(err)
		}
		if peers[name] != "" {
			return nil, at.Errorf("node %s is listed twice", name)
		}
		peers[name] = addr
	}
	if peers[c.Node] == "" {
		return nil, at.Errorf("this node, %q, is not in the list: add it with its address", c.Node)
	}
	return peers, nil
}
