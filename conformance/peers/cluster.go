package peers

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// NodeNames are those of a cluster's nodes, in order.
var NodeNames = []string{"a", "b", "c"}

// Cluster is three brokers, in the order of NodeNames.
type Cluster []*Broker

// Kill ends every node.
func (c Cluster) Kill() (err error) {
	for _, b := range c {
		if b != nil {
			err = errors.Join(err, b.Kill())
		}
	}
	return err
}

// nodeOptions shares out a cluster's folder and ports.
func nodeOptions(o Options, portsEach int) (nodes []Options, err error) {
	if o.Port == 0 {
		if o.Port, err = LastingPorts(portsEach * len(NodeNames)); err != nil {
			return nil, err
		}
	}
	for i, name := range NodeNames {
		nodes = append(nodes, Options{Dir: filepath.Join(o.Dir, name), Port: o.Port + i*portsEach})
		err = errors.Join(err, os.MkdirAll(nodes[i].Dir, 0o750))
	}
	return nodes, err
}

// startTogether is for nodes that wait for each other.
func startTogether(ctx context.Context, start func(ctx context.Context, i int) (*Broker, error)) (Cluster, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c := make(Cluster, len(NodeNames))
	var starting sync.WaitGroup
	for i := range c {
		starting.Go(func() {
			var err error
			if c[i], err = start(ctx, i); err != nil {
				cancel(err)
			}
		})
	}
	starting.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, errors.Join(err, c.Kill())
	}
	return c, nil
}

// ClusterOptions says how a cluster of Cairns runs. It takes twelve ports.
type ClusterOptions struct {
	Options
	ElectionTimeout time.Duration // zero is the broker's default
	Config          string        // tables for the end of each node's configuration file
	// Route, if set, gives the address by which one node reaches another that
	// listens at addr.
	Route func(from, to int, addr string) string
}

// StartCairnCluster runs three nodes, and waits until each takes clients.
func StartCairnCluster(ctx context.Context, binary string, o ClusterOptions) (Cluster, error) {
	nodes, err := nodeOptions(o.Options, 4)
	if err != nil {
		return nil, err
	}
	secret := rand.Text()
	for from, node := range nodes {
		var list []string
		for to, name := range NodeNames {
			addr := loopback(nodes[to].Port + 3)
			if o.Route != nil && from != to {
				addr = o.Route(from, to, addr)
			}
			list = append(list, name+"="+addr)
		}
		config := fmt.Sprintf("node = %q\npeers = %q\n[cluster]\nsecret = %q\n", NodeNames[from], strings.Join(list, ","), secret)
		if o.ElectionTimeout != 0 {
			config += fmt.Sprintf("election-timeout = %q\n", o.ElectionTimeout)
		}
		if err := os.WriteFile(filepath.Join(node.Dir, "cairn.toml"), []byte(config+o.Config), 0o600); err != nil {
			return nil, err
		}
	}
	return startTogether(ctx, func(ctx context.Context, i int) (*Broker, error) {
		return StartCairn(ctx, binary, nodes[i], "--config", filepath.Join(nodes[i].Dir, "cairn.toml"))
	})
}

// Get reads a path of the HTTP API at addr, as guest.
func Get[T any](ctx context.Context, addr, path string) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://guest:guest@"+addr+path, nil)
	if err != nil {
		return value, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return value, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return value, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return value, json.NewDecoder(response.Body).Decode(&value)
}

// Await asks for a path until it likes the answer.
func Await[T any](ctx context.Context, addr, path string, likes func(T) bool) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		value, err := Get[T](ctx, addr, path)
		if err == nil && likes(value) {
			return value, nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return value, fmt.Errorf("%s at %s is still %+v: %w", path, addr, value, cmp.Or(err, ctx.Err()))
		}
	}
}

// Roles is what a Cairn says of its cluster.
type Roles struct {
	Leader string
	Nodes  []struct {
		Role      string
		Reachable bool
	}
}

// AwaitWhole asks the Cairn with this HTTP address until every node votes and
// is in touch, and gives the leader's place in NodeNames.
func AwaitWhole(ctx context.Context, addr string) (leader int, err error) {
	roles, err := Await(ctx, addr, "/api/cluster", func(r Roles) bool {
		voters := 0
		for _, n := range r.Nodes {
			if n.Reachable && (n.Role == "leader" || n.Role == "follower") {
				voters++
			}
		}
		return voters == len(NodeNames)
	})
	return slices.Index(NodeNames, roles.Leader), err
}

// StartRabbitMQCluster runs three nodes, on eighteen ports, and waits until they
// have found each other. They share the first one's port mapper.
func StartRabbitMQCluster(ctx context.Context, o Options) (Cluster, error) {
	if _, err := installRabbitMQ(ctx); err != nil {
		return nil, err
	}
	nodes, err := nodeOptions(o, rabbitPorts)
	if err != nil {
		return nil, err
	}
	cookie, settings := rand.Text(), []string{"cluster_formation.peer_discovery_backend = classic_config"}
	for i, name := range NodeNames {
		settings = append(settings, fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s@localhost", i+1, name))
	}
	var prepared []*rabbitNode
	for i, node := range nodes {
		n, err := prepareRabbitMQ(ctx, node, settings)
		if err != nil {
			return nil, err
		}
		prepared = append(prepared, n)
		n.name, n.mapperPort, n.sharesMapper = NodeNames[i], prepared[0].mapperPort, i > 0
		if err := os.WriteFile(n.file(".erlang.cookie"), []byte(cookie), 0o600); err != nil {
			return nil, err
		}
	}
	c, err := startTogether(ctx, func(ctx context.Context, i int) (*Broker, error) { return prepared[i].start(ctx) })
	if err != nil {
		return nil, err
	}
	type member struct{ Running bool }
	if _, err = Await(ctx, c[0].HTTPAddr, "/api/nodes", func(members []member) bool {
		return len(members) == len(c) && !slices.Contains(members, member{})
	}); err != nil {
		return nil, errors.Join(err, c.Kill())
	}
	return c, nil
}
