package replica

import (
	"context"
	"errors"
	"net"
	"sync"
)

// origins is where the other nodes have last called from. Kubernetes gives a pod its name
// only once it is ready, and a node is ready only once the leader has reached it.
type origins struct {
	mu     sync.Mutex
	byAddr map[string]string // from a node's address in the peers to IP:PORT
}

func (o *origins) note(g *greeting, from net.Addr) {
	ip, _, _ := net.SplitHostPort(from.String())
	_, port, _ := net.SplitHostPort(g.Addr)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byAddr == nil {
		o.byAddr = map[string]string{}
	}
	o.byAddr[g.Addr] = net.JoinHostPort(ip, port)
}

// dial turns to a node's origin if its name does not resolve. The error is the name's.
func (o *origins) dial(ctx context.Context, dialer *net.Dialer, addr string) (net.Conn, error) {
	socket, err := dialer.DialContext(ctx, "tcp", addr)
	o.mu.Lock()
	origin := o.byAddr[addr]
	o.mu.Unlock()
	if origin != "" && errors.As(err, new(*net.DNSError)) {
		if socket, failure := dialer.DialContext(ctx, "tcp", origin); failure == nil {
			return socket, nil
		}
	}
	return socket, err
}
