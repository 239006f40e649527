package replica

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cairnmq/cairn/persist"
)

// answer is what came of greeting one node.
type answer struct {
	reply
	addr string
	err  error
}

// askAll greets nodes, by name, all at once.
func (n *Node) askAll(ctx context.Context, addrs map[string]string, g greeting) map[string]answer {
	answers := map[string]answer{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for name, addr := range addrs {
		if name != n.config.Name {
			asking.Go(func() {
				g := g
				g.To = name
				c, r, err := n.network.call(ctx, addr, g)
				if err == nil {
					_ = c.Close()
				}
				mu.Lock()
				defer mu.Unlock()
				answers[name] = answer{r, addr, err}
			})
		}
	}
	asking.Wait()
	return answers
}

// majorityRefusal gives the reason if most nodes refuse this one, which must then
// stop. A single refusal, say for another secret, does not show which of the two nodes
// is wrong.
func (n *Node) majorityRefusal(answers map[string]answer) error {
	var refusals []error
	for _, name := range slices.Sorted(maps.Keys(answers)) {
		if a := answers[name]; errors.As(a.err, new(refusal)) {
			n.network.warn("refused by another node", a.err, "node", name, "addr", a.addr)
			refusals = append(refusals, fmt.Errorf("node %s refuses this one: %w", name, a.err))
		}
	}
	if 2*len(refusals) > len(answers)+1 {
		return refusals[0]
	}
	return nil
}

// discover waits until this node has heard of the cluster, and gives nil, or
// until it has founded it.
//
// Founding needs every peer to say that it has no cluster: one that is silent
// might hold the data, and the others have lost theirs. A cluster may also have
// grown past the peers, so its other nodes get an election timeout to call.
func (n *Node) discover() (*identity, error) {
	began := time.Now()
	for logged := began; ; {
		answers := n.search(n.ctx, n.contacts(nil), greeting{Purpose: forDiscovery})
		if err := n.majorityRefusal(answers); err != nil {
			return nil, err
		}
		for name, a := range answers {
			if a.err == nil && a.Cluster != 0 && n.hasData {
				return nil, fmt.Errorf("data folder %s holds a single broker's data, and node %s is already in a cluster: "+
					"join with an empty folder", n.config.Dir, name)
			} else if a.err == nil && a.Cluster != 0 {
				n.cluster.Store(a.Cluster)
				return nil, nil
			}
		}
		founder, waiting, err := n.chooseFounder(answers)
		switch {
		case err != nil:
			return nil, err
		case founder == n.config.Name && n.knownBy.Load() == nil && time.Since(began) > n.config.ElectionTimeout:
			return n.found()
		case len(waiting) > 0 && time.Since(logged) > 5*time.Second:
			logged = time.Now()
			n.log.Info("waiting for all nodes, to found the cluster", "missing", waiting)
		}
		if !pause(n.ctx, n.config.ElectionTimeout/10) {
			return nil, nil
		}
	}
}

// contacts gives the known addresses by name. Those in the peers override the rest.
func (n *Node) contacts(peers []peer) map[string]string {
	addrs := map[string]string{}
	if s := n.knownBy.Load(); s != nil {
		addrs[s.Name] = s.Addr
	}
	for _, s := range peers {
		addrs[s.Name] = s.Addr
	}
	maps.Copy(addrs, n.config.Peers)
	return addrs
}

func (n *Node) peerNames() []string { return slices.Sorted(maps.Keys(n.config.Peers)) }

// chooseFounder picks the node that has a single broker's data, or else the
// first by name. Every node comes to the same choice.
func (n *Node) chooseFounder(answers map[string]answer) (founder string, waiting []string, err error) {
	names := n.peerNames()
	answers[n.config.Name] = answer{reply: n.describeSelf()}
	var withData []string
	for _, name := range names {
		switch a := answers[name]; {
		case a.err != nil || a.Damaged:
			waiting = append(waiting, name)
		case !slices.Equal(a.Peers, names):
			return "", nil, fmt.Errorf("node %s has the peers %v, and this one %v: give all nodes the same", name, a.Peers, names)
		case a.HasData:
			withData = append(withData, name)
		}
	}
	switch {
	case len(withData) > 1:
		return "", nil, fmt.Errorf("the nodes %v each hold a single broker's data, and a cluster can start from only one", withData)
	case len(waiting) > 0:
		return "", waiting, nil
	}
	return append(withData, names[0])[0], nil, nil
}

func (n *Node) describeSelf() reply {
	return reply{Build: n.build(), Cluster: n.cluster.Load(), HasData: n.hasData, Damaged: n.damaged, Peers: n.peerNames()}
}

// found makes a cluster whose only voter is this node. The other peers are invited,
// and join as any new node does.
func (n *Node) found() (*identity, error) {
	self := &identity{Name: n.config.Name, Cluster: randomID(), ID: randomID(), Generation: newGeneration(), Converted: n.hasData}
	at := position{place: place{Index: 1, Term: 1}}
	for _, name := range n.peerNames() {
		at.membership.Peers = append(at.membership.Peers, peer{Name: name, Addr: n.config.Peers[name]})
	}
	own := at.membership.byName(self.Name)
	own.ID, own.Voter, at.membership.Formed = self.ID, true, len(at.membership.Peers) == 1
	var err error
	if at.encoded, err = json.Marshal(at.membership); err != nil {
		return nil, err
	}
	fill := func(r io.Reader) error { return persist.Import(n.folder.state(self.Generation), r, at.bytes()) }
	if n.hasData {
		n.log.Info("copying the single broker's data into the new cluster")
		err = piped(func(w io.Writer) error { return persist.Export(n.folder.single(), w) }, fill)
	} else {
		err = fill(nil)
	}
	if err == nil {
		err = n.folder.adopt(self, at.place, at.Term, 0)
	}
	if err != nil {
		return nil, errors.Join(err, n.folder.disk.RemoveAll(n.folder.path(self.Generation)))
	}
	n.cluster.Store(self.Cluster)
	n.log.Info("founded a cluster", "nodes", n.peerNames())
	return self, n.folder.tidy(self)
}
