//go:build interop && linux

package interop

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// proxy is a network path that can lose a broker's answers, and cut clients off
// without the broker's noticing.
type proxy struct {
	t    *testing.T
	addr string

	mu    sync.Mutex
	paths []*proxyPath
}

type proxyPath struct {
	client, server net.Conn
	lost           atomic.Pointer[chan struct{}] // if set, it is told of each answer that is dropped
	halfOpen       atomic.Bool
}

func startProxy(t *testing.T, to string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	succeed(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &proxy{t: t, addr: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", to)
			if err != nil {
				_ = client.Close()
				continue
			}
			path := &proxyPath{client: client, server: server}
			p.mu.Lock()
			p.paths = append(p.paths, path)
			p.mu.Unlock()
			go path.passRequests()
			go path.passAnswers()
		}
	}()
	return p
}

func (p *proxyPath) passRequests() {
	_, _ = p.client.(*net.TCPConn).WriteTo(p.server) // either end may close
	if !p.halfOpen.Load() {
		_ = p.server.Close()
	}
}

func (p *proxyPath) passAnswers() {
	defer p.client.Close()
	defer p.server.Close()
	buf := make([]byte, 32<<10)
	for n, err := p.server.Read(buf); err == nil; n, err = p.server.Read(buf) {
		lost := p.lost.Load()
		if lost == nil {
			_, _ = p.client.Write(buf[:n]) // a client that is cut off reads nothing
			continue
		}
		select {
		case *lost <- struct{}{}:
		default:
		}
	}
}

// loseAnswers drops what the broker writes to its present connections from now on.
// It calls provoke, and returns once something has been dropped.
func (p *proxy) loseAnswers(provoke func()) {
	lost := make(chan struct{}, 1)
	p.mu.Lock()
	for _, path := range p.paths {
		path.lost.Store(&lost)
	}
	p.mu.Unlock()
	provoke()
	select {
	case <-lost:
	case <-time.After(stallLimit):
		p.t.Fatal("the broker answers nothing")
	}
}

// cut closes the clients' ends. The broker's stay open until it closes them.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, path := range p.paths {
		path.halfOpen.Store(true)
		_ = path.client.Close()
	}
	p.paths = nil
}
