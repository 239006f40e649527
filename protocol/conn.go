package protocol

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cairnmq/cairn/internal/socket"
)

// The reasons, apart from the socket's own errors, for which Fill fails.
var (
	ErrShutdown     = errors.New("the broker is shutting down")
	ErrIdle         = errors.New("the client missed its heartbeats")
	ErrLoginTimeout = errors.New("the client did not log in in time (login-timeout)")
	errWriterFailed = errors.New("the connection's writer failed")
)

// errWoken is how Fill returns without input after wake.
var errWoken = errors.New("the reader was woken")

// longAgo is a deadline that interrupts a pending read.
var longAgo = time.Unix(1, 0)

// Conn is a client's connection, buffered in both directions. It borrows its
// buffers from pools while it is busy and gives them back when it waits.
type Conn struct {
	nc       net.Conn
	framer   framer // nil unless the transport carries messages
	peer     Peer
	lifetime context.Context // of the node that relays it, if one does
	server   *Server         // that awaits its login, if one does
	log      *slog.Logger

	in  readState
	out writeState

	blocked atomic.Bool // it has deferred input
	closing atomic.Bool // writes are bounded by stallTimeout
	stopped atomic.Bool // cause is set and done is closed
	cause   error
	done    chan struct{} // closed once Fill can only fail

	mu        sync.Mutex // guards the rest, and the setting of cause
	login     *time.Timer
	beats     *time.Timer
	lingers   bool          // its input is discarded for up to maxLinger when it closes
	discarded chan struct{} // set when that begins, and closed when it is over
}

// NewConn wraps nc. The caller still closes nc.
func NewConn(nc net.Conn, peer Peer, log *slog.Logger) *Conn {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	c := &Conn{nc: socket.Wrap(nc), peer: peer, log: log, done: make(chan struct{})}
	c.framer, _ = nc.(framer)
	c.in.socket = newSocketReader(nc, &c.in)
	return c
}

// Peer says who is at the other end.
func (c *Conn) Peer() Peer { return c.peer }

// Blocked says whether an alarm holds back what the client has published.
func (c *Conn) Blocked() bool { return c.blocked.Load() }

// Log gives a logger whose records name the peer.
func (c *Conn) Log() *slog.Logger { return c.log }

// loggedIn lifts the login deadline.
func (c *Conn) loggedIn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	stopTimer(&c.login)
	c.lingers = c.cause == nil
}

func (c *Conn) requireLogin(within time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lingers = false
	stopTimer(&c.login)
	c.login = time.AfterFunc(within, func() { c.stop(ErrLoginTimeout) })
}

// keepAlive calls beat, on another goroutine, whenever nothing has been written
// for a little less than every. It does not call it again until something has
// been written, so beats never pile up behind a peer that does not read.
func (c *Conn) keepAlive(every time.Duration, beat func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stopTimer(&c.beats)
	if every <= 0 {
		return
	}
	// A silence is noticed within two ticks.
	tick := every * 2 / 5
	seen, beatenAt := c.Sent(), int64(-1)
	var timer *time.Timer
	timer = time.AfterFunc(tick, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.beats != timer {
			return
		}
		sent := c.Sent()
		if sent == seen && sent != beatenAt {
			beatenAt = sent
			beat()
		}
		seen = sent
		timer.Reset(tick)
	})
	c.beats = timer
}

func stopTimer(t **time.Timer) {
	if *t != nil {
		(*t).Stop()
		*t = nil
	}
}

func (c *Conn) stopTimers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	stopTimer(&c.login)
	stopTimer(&c.beats)
}

// run starts the writer goroutine on pump, calls read and then closeClient, which
// makes pump return, and waits for the writer. A failed writer makes Fill fail.
func (c *Conn) run(pump func() error, read, closeClient func()) {
	written := make(chan struct{})
	go func() {
		defer close(written)
		err := errWriterFailed
		defer func() {
			c.logPanic(recover())
			if err != nil {
				c.stop(err)
			}
		}()
		err = pump()
	}()
	defer func() {
		c.stopTimers()
		c.discardInput()
		closeClient()
		<-written
	}()
	read()
}

func (c *Conn) logPanic(value any) {
	if value != nil {
		c.log.Error("connection closed after an internal error", "panic", value, "stack", string(debug.Stack()))
	}
}
