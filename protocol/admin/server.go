package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cairnmq/cairn/protocol"
)

// Server serves HTTP on any number of listeners. A connection that becomes a
// WebSocket leaves it, for the protocol.Server.
type Server struct {
	http    *http.Server
	log     *slog.Logger
	cancel  context.CancelFunc
	loops   sync.WaitGroup
	conns   sync.WaitGroup
	open    atomic.Int64
	maxOpen atomic.Int64
	handed  func() *handedListener
}

// NewServer makes a server with no listeners yet. The limits in opts apply to
// its connections apart from those of the other protocols.
func NewServer(h http.Handler, opts protocol.Options) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		log:    cmp.Or(opts.Log, slog.New(slog.DiscardHandler)),
		cancel: cancel,
	}
	s.SetMaxConnections(cmp.Or(opts.MaxConnections, protocol.DefaultMaxConnections))
	s.handed = sync.OnceValue(func() *handedListener {
		ln := &handedListener{make(chan net.Conn), ctx.Done()}
		s.Accept(ln, nil)
		return ln
	})
	s.http = &http.Server{
		Handler:        h,
		ReadTimeout:    cmp.Or(opts.LoginTimeout, protocol.DefaultLoginTimeout),
		WriteTimeout:   time.Minute,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(s.log.Handler(), slog.LevelInfo),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ConnState:      s.track,
		ConnContext:    protocol.ConnContext,
	}
	return s
}

// SetMaxConnections changes that limit. It closes no connection.
func (s *Server) SetMaxConnections(limit int) { s.maxOpen.Store(int64(limit)) }

func (s *Server) track(nc net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.conns.Add(1)
		if s.open.Add(1) > s.maxOpen.Load() {
			_ = nc.Close()
		}
	case http.StateClosed, http.StateHijacked:
		s.open.Add(-1)
		s.conns.Done()
	}
}

// Accept serves ln in the background, over TLS if config is not nil. Close
// closes ln.
func (s *Server) Accept(ln net.Listener, config *tls.Config) {
	if config != nil {
		ln = tls.NewListener(ln, config)
	}
	s.loops.Go(func() {
		if err := s.http.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the HTTP port has stopped accepting", "listener", ln.Addr().String(), "error", err)
		}
	})
}

// ServeConn serves nc in the background, and closes it.
func (s *Server) ServeConn(nc net.Conn) {
	ln := s.handed()
	select {
	case ln.conns <- nc:
	case <-ln.closed:
		_ = nc.Close()
	}
}

// handedListener accepts the connections that ServeConn is given.
type handedListener struct {
	conns  chan net.Conn
	closed <-chan struct{}
}

func (ln *handedListener) Accept() (net.Conn, error) {
	select {
	case nc := <-ln.conns:
		return nc, nil
	case <-ln.closed:
		return nil, http.ErrServerClosed
	}
}

func (*handedListener) Close() error { return nil }

func (*handedListener) Addr() net.Addr { return &net.TCPAddr{} }

// farewellTime lets an answer that has caused the close reach its client.
const farewellTime = 200 * time.Millisecond

// Close closes the listeners and connections, and waits for the handlers.
func (s *Server) Close() {
	s.handed() // so that none is started from here on
	s.cancel()
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	_ = s.http.Shutdown(ctx)
	_ = s.http.Close()
	s.loops.Wait()
	s.conns.Wait()
}
