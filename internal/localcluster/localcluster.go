// Package localcluster runs a cluster's nodes in one process, for tests. It is
// not offered as Go API.
package localcluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/peers"
)

// Cluster is running nodes, in the order of peers.NodeNames.
type Cluster struct {
	Nodes   []*cairn.Broker
	Configs []cairn.Config // as they were started
}

// Start runs three nodes, and returns when each takes clients. It fills in what
// makes a node of each configuration.
func Start(configure func(node int) cairn.Config) (*Cluster, error) {
	names := peers.NodeNames
	port, err := peers.LastingPorts(len(names))
	if err != nil {
		return nil, err
	}
	var list []string
	for i, name := range names {
		list = append(list, fmt.Sprintf("%s=127.0.0.1:%d", name, port+i))
	}
	c, secret := &Cluster{Nodes: make([]*cairn.Broker, len(names))}, rand.Text()
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	var starting sync.WaitGroup
	for i, name := range names {
		config := configure(i)
		config.Node, config.Peers, config.Cluster.Secret = name, strings.Join(list, ","), secret
		c.Configs = append(c.Configs, config)
		starting.Go(func() {
			var err error
			if c.Nodes[i], err = cairn.StartContext(ctx, config); err != nil {
				cancel(err)
			}
		})
	}
	starting.Wait()
	if err := context.Cause(ctx); err != nil {
		_ = c.Close() // the others can only have failed for the same reason
		return nil, err
	}
	return c, nil
}

// Follower gives a node that does not lead.
func (c *Cluster) Follower() *cairn.Broker {
	return c.Nodes[slices.IndexFunc(c.Nodes, func(b *cairn.Broker) bool { return !b.Leads() })]
}

// Close stops a follower, then the leader, then the last node. That way the broker
// has a majority to record its clean stop, and no new leader starts another.
func (c *Cluster) Close() (err error) {
	nodes := slices.DeleteFunc(slices.Clone(c.Nodes), func(b *cairn.Broker) bool { return b == nil })
	if leader := slices.IndexFunc(nodes, (*cairn.Broker).Leads); leader >= 0 && len(nodes) > 1 {
		nodes[1], nodes[leader] = nodes[leader], nodes[1]
	}
	for _, b := range nodes {
		err = errors.Join(err, b.Close())
	}
	return err
}
