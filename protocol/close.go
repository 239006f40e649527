package protocol

import (
	"errors"
	"io"
	"net"
	"time"
)

// Closing a socket that has unread input resets it, and a reset can destroy output
// that the peer has yet to read, such as a close-ok or an ERROR. So a connection
// first ends only its own direction, and discards input until the peer ends the
// other. A client may write a whole backlog before it reads again.

const (
	// stallTimeout is how long a closing connection waits for the peer to take one
	// more piece of its last output.
	stallTimeout = 3 * time.Second
	// lingerTimeout is how long it then waits for a silent peer to close.
	lingerTimeout = time.Second
	// maxLinger is how long it discards input that keeps coming. A client that has
	// not logged in gets only lingerTimeout, and so does every client at a shutdown.
	maxLinger = 30 * time.Second
	// webSocketGrace is how long a closing WebSocket looks for more input. It cannot
	// end one direction, so a client sees no close until then.
	webSocketGrace = 50 * time.Millisecond
)

// ForceClose ends the connection for an operator's reason.
func (c *Conn) ForceClose(reason string) { c.stop(ForcedError{reason}) }

// stop makes the pending and every later Fill fail with cause. Writes go on,
// so that the peer can be told why.
func (c *Conn) stop(cause error) {
	c.mu.Lock()
	// Under the lock, so that neither deadline can replace that of discardInput.
	if c.cause == nil {
		c.cause = cause
		c.stopped.Store(true)
		close(c.done)
		_ = c.nc.SetReadDeadline(longAgo)
	} else if errors.Is(cause, ErrShutdown) && c.discarded != nil {
		_ = c.nc.SetReadDeadline(time.Now().Add(lingerTimeout))
	}
	if errors.Is(cause, ErrShutdown) {
		c.lingers = false
	}
	c.mu.Unlock()
	c.boundWrites()
}

// boundWrites makes the pending and every later write fail if it stalls.
func (c *Conn) boundWrites() {
	if !c.closing.Swap(true) {
		c.allowStall()
	}
}

func (c *Conn) allowStall() { _ = c.nc.SetWriteDeadline(time.Now().Add(stallTimeout)) }

// discardInput ends the reader's part. If the connection lingers, a goroutine
// drops the input from here on, while the last output is still being written.
func (c *Conn) discardInput() {
	c.stop(net.ErrClosed)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.lingers || c.discarded != nil {
		return
	}
	c.discarded = make(chan struct{})
	_ = c.nc.SetReadDeadline(time.Now().Add(maxLinger))
	go func() {
		defer close(c.discarded)
		_, _ = io.Copy(io.Discard, lateInput{c})
	}()
}

// lateInput reads a closing connection. A peer that still writes has not stalled,
// although it does not read.
type lateInput struct{ c *Conn }

func (r lateInput) Read(b []byte) (int, error) {
	n, err := r.c.nc.Read(b)
	if n > 0 {
		r.c.in.late.Store(true)
		r.c.allowStall()
	}
	return n, err
}

// finish writes what is left, lingers, and closes the connection.
func (c *Conn) finish() {
	c.discardInput()
	c.in.release()
	c.stopTimers()
	if c.Flush() == nil {
		c.linger(closeWrite(c.nc) == nil)
	}
	_ = c.nc.Close()
	if c.discarded != nil {
		<-c.discarded
	}
}

func (c *Conn) linger(halfClosed bool) {
	switch {
	case halfClosed && c.discarded == nil:
		_ = c.nc.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(io.Discard, c.nc)
	case halfClosed:
		c.awaitSilence(lingerTimeout)
	case c.Framed() && c.discarded != nil:
		c.awaitSilence(webSocketGrace)
	}
}

// awaitSilence returns when no input has come within wait or, once some has, for
// lingerTimeout, or when the discarding is over.
func (c *Conn) awaitSilence(wait time.Duration) {
	for ; ; wait = lingerTimeout {
		select {
		case <-c.discarded:
			return
		case <-time.After(wait):
		}
		if !c.in.late.Swap(false) {
			return
		}
	}
}
