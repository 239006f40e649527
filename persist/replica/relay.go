package replica

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
)

// ErrNoLeader means that the node is not in touch with a leader.
var ErrNoLeader = errors.New("the cluster has no leader: a majority of its nodes must be up and in touch")

// relays is the connections that carry clients between this node and others.
type relays struct {
	open    atomic.Int64 // to a leader
	leaving atomic.Bool

	mu        sync.Mutex
	lifetimes map[string]lifetime // of the nodes that have relayed to this one
}

// lifetime ends when a node that relays clients to this one announces that it stops.
type lifetime struct {
	context.Context
	end context.CancelFunc
}

func (r *relays) lifetimeOf(name string) context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, ok := r.lifetimes[name]
	if !ok {
		s.Context, s.end = context.WithCancel(context.Background())
		r.lifetimes[name] = s
	}
	return s
}

func (r *relays) endLifetime(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s, ok := r.lifetimes[name]; ok {
		s.end()
		delete(r.lifetimes, name)
	}
}

// DialLeader connects to the Relay of the leader, if that is another node. The
// connection is closed when this node learns of a new term or leader.
func (n *Node) DialLeader(ctx context.Context) (net.Conn, error) {
	n.relays.open.Add(1)
	closed := sync.OnceFunc(func() { n.relays.open.Add(-1) })
	if n.relays.leaving.Load() {
		closed()
		return nil, errors.New("this node is stopping")
	}
	c, err := n.callLeader(ctx, forRelay)
	if err != nil {
		closed()
		return nil, err
	}
	c.closed = closed
	return c, nil
}

func (n *Node) callLeader(ctx context.Context, why purpose) (*conn, error) {
	m := n.current.Load()
	if m == nil {
		return nil, ErrNoLeader
	}
	addr, sameLeader := m.otherLeader()
	if addr == "" {
		return nil, ErrNoLeader
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(sameLeader, cancel)()
	c, _, err := n.network.call(ctx, addr, greeting{Purpose: why})
	if err == nil {
		c.closeWith(sameLeader)
	}
	return c, err
}

// announceStop has the leader close this node's clients as it would close its own at a
// shutdown. If their connections were only cut, it would take them for consumers that
// have died, and their unacked messages would each use up a delivery.
func (n *Node) announceStop() {
	if n.relays.leaving.Store(true); n.relays.open.Load() == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(n.ctx, 2*n.config.ElectionTimeout)
	defer cancel()
	c, err := n.callLeader(ctx, forStopping)
	if err != nil {
		return
	}
	_ = c.Close()
	for n.relays.open.Load() > 0 && ctx.Err() == nil {
		pause(ctx, n.config.ElectionTimeout/100)
	}
}
