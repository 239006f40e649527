package protocol

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/cairnmq/cairn/internal/socket"
)

// Handler serves the connections of a listener. It is a Port, or in a cluster
// something that finds the leader's.
type Handler interface {
	// Serve runs on the connection's reader goroutine. The server closes c
	// afterwards, and survives a panic. At shutdown ctx ends and Fill fails
	// with ErrShutdown, and Serve may still write a farewell.
	Serve(ctx context.Context, c *Conn)
}

// Refuser is a Handler that can tell a client why it is not served.
type Refuser interface {
	// Refusal gives what to write to a client that began with first.
	Refusal(first []byte, reason error) []byte
}

// maxRefusing is how many clients past the limit are being told so at once.
// Any more are only closed, so that refusing takes no more than serving.
const maxRefusing = 64

// The defaults of Options.
const (
	DefaultMaxConnections = 100_000
	DefaultLoginTimeout   = 10 * time.Second
)

// shutdownTimeout is how long Shutdown lets connections close by themselves.
const shutdownTimeout = 5 * time.Second

// Options configure a Server. A zero field has its default.
type Options struct {
	MaxConnections int           // over all listeners
	LoginTimeout   time.Duration // for the TLS handshake, and again for the login
	Log            *slog.Logger
	// PassesOn says that the handlers only relay a client, or have it adopted. Its
	// time to log in starts where it arrives, and it is told there if that runs out.
	PassesOn bool
}

// Server accepts connections and runs their handlers.
type Server struct {
	opts    Options
	ctx     context.Context // ends at shutdown
	cancel  context.CancelFunc
	running sync.WaitGroup // accept loops and connections

	mu        sync.Mutex
	listeners []net.Listener
	sockets   map[net.Conn]*Conn // nil during the TLS handshake
	refusing  int
	late      int // clients that have postponed their logins
	refused   uint64
	warned    time.Time // when a refusal was last logged
}

// NewServer makes a server that has no listeners yet.
func NewServer(opts Options) *Server {
	opts.MaxConnections = cmp.Or(opts.MaxConnections, DefaultMaxConnections)
	opts.LoginTimeout = cmp.Or(opts.LoginTimeout, DefaultLoginTimeout)
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(context.Background())
	return &Server{opts: opts, ctx: ctx, cancel: cancel, sockets: map[net.Conn]*Conn{}}
}

// SetMaxConnections changes that limit. It closes no connection.
func (s *Server) SetMaxConnections(limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opts.MaxConnections = limit
}

// MaxConnections gives the limit in effect.
func (s *Server) MaxConnections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.opts.MaxConnections
}

// Accept serves ln's connections with h in the background, over TLS if config
// is not nil. Shutdown closes ln.
func (s *Server) Accept(ln net.Listener, config *tls.Config, h Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		_ = ln.Close()
		return
	}
	s.listeners = append(s.listeners, ln)
	s.running.Go(func() { s.acceptLoop(ln, config, h) })
}

func (s *Server) acceptLoop(ln net.Listener, config *tls.Config, h Handler) {
	var pause time.Duration
	for {
		nc, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			pause = min(2*pause+5*time.Millisecond, time.Second)
			s.opts.Log.Error("cannot accept a connection; if files have run out, raise the limit (ulimit -n)",
				"listener", ln.Addr().String(), "error", err)
			select {
			case <-time.After(pause):
				continue
			case <-s.ctx.Done():
				return
			}
		}
		pause = 0
		if s.admit(nc) {
			go s.serveSocket(nc, config, h)
		} else if s.mayTell(nc, h) {
			if config != nil {
				nc = tls.Server(nc, config)
			}
			go s.turnAway(nc, h.(Refuser))
		}
	}
}

func (s *Server) serveSocket(plain net.Conn, config *tls.Config, h Handler) {
	defer s.forget(plain)
	addr := plain.RemoteAddr().String()
	if config == nil {
		s.serve(plain, plain, peerAt(addr, nil), h)
		return
	}
	secure := socket.Server(plain, config)
	ctx, cancel := context.WithTimeout(s.ctx, s.opts.LoginTimeout)
	err := secure.HandshakeContext(ctx)
	cancel()
	if err != nil {
		s.opts.Log.Info("TLS handshake failed", "peer", addr, "error", err)
		NewConn(plain, Peer{}, nil).finish() // so that the peer gets the alert
		return
	}
	state := secure.ConnectionState()
	s.serve(plain, secure, peerAt(addr, &state), h)
}

// ServeConn serves nc with h, and closes it. It returns when that is done.
func (s *Server) ServeConn(nc net.Conn, peer Peer, h Handler) {
	if !s.admit(nc) {
		if s.mayTell(nc, h) {
			s.turnAway(nc, h.(Refuser))
		}
		return
	}
	defer s.forget(nc)
	s.serve(nc, nc, peer, h)
}

// serve runs h on nc, which is the admitted socket or a layer above it.
func (s *Server) serve(socket, nc net.Conn, peer Peer, h Handler) {
	c := NewConn(nc, peer, s.opts.Log.With("peer", peer.Addr))
	if r, ok := socket.(*Relayed); ok {
		c.lifetime = r.lifetime
	}
	c.lingers = s.opts.PassesOn // only the leader learns whether the client logs in
	defer c.finish()
	defer func() { c.logPanic(recover()) }()
	if s.register(socket, c) {
		if !s.opts.PassesOn {
			c.server = s
			c.requireLogin(s.opts.LoginTimeout)
		}
		h.Serve(s.ctx, c)
	}
}

// register lets Shutdown reach an admitted socket's Conn, and is false if it is
// too late for that.
func (s *Server) register(socket net.Conn, c *Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets[socket] = c
	return s.ctx.Err() == nil
}

// admit counts socket in, unless the server is full or shutting down.
func (s *Server) admit(socket net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	if len(s.sockets) >= s.opts.MaxConnections {
		s.refused++
		if time.Since(s.warned) > 10*time.Second {
			s.warned = time.Now()
			s.opts.Log.Warn("refusing connections: the limit is reached; raise max-connections under [limits], or the limit on open files (ulimit -n)",
				"limit", s.opts.MaxConnections, "refused", s.refused)
		}
		return false
	}
	s.sockets[socket] = nil
	s.running.Add(1)
	return true
}

// mayTell says whether to call turnAway for a client that was not admitted. If
// not, it closes nc.
func (s *Server) mayTell(nc net.Conn, h Handler) bool {
	s.mu.Lock()
	_, may := h.(Refuser)
	if may = may && s.ctx.Err() == nil && s.refusing < maxRefusing; may {
		s.refusing++
		s.running.Add(1)
	}
	s.mu.Unlock()
	if !may {
		_ = nc.Close()
	}
	return may
}

func (s *Server) turnAway(nc net.Conn, h Refuser) {
	defer s.running.Done()
	c := NewConn(nc, Peer{}, nil)
	c.Refuse(h, fmt.Errorf("the broker has reached its limit of %d connections (max-connections): try again later", s.MaxConnections()))
	c.finish()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusing--
}

// Refuse tells a client, of which nothing has been read, why it is not served.
func (c *Conn) Refuse(h Refuser, reason error) {
	c.SetIdleTimeout(stallTimeout)
	c.boundWrites()
	_ = c.Fill() // a client that is answered before it has spoken reports its own write, not the reason
	if c.WriteFrames(h.Refusal(c.Buffered(), reason)) == nil {
		_ = c.Flush() // the connection closes either way
	}
}

func (s *Server) forget(socket net.Conn) {
	s.mu.Lock()
	delete(s.sockets, socket)
	s.mu.Unlock()
	s.running.Done()
}

// Refused counts the connections that were turned away at the limit.
func (s *Server) Refused() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refused
}

// Shutdown closes the listeners, asks every handler to finish, and waits for
// them. Connections that are still open after a few seconds are cut.
func (s *Server) Shutdown() {
	s.mu.Lock()
	s.cancel()
	for _, ln := range s.listeners {
		_ = ln.Close()
	}
	for _, c := range s.sockets {
		if c != nil {
			c.stop(ErrShutdown)
		}
	}
	s.mu.Unlock()

	cut := time.AfterFunc(shutdownTimeout, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for socket := range s.sockets {
			_ = socket.Close()
		}
	})
	defer cut.Stop()
	s.running.Wait()
}
