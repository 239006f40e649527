//go:build unix

package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

type conn struct {
	*net.TCPConn
	raw     syscall.RawConn
	in, out transfer
	arrived transfer // see readArrived
}

// transfer is the read or write in progress.
type transfer struct {
	mu      sync.Mutex
	b       []byte
	n       int
	err     error
	attempt func(fd uintptr) (done bool) // bound once, so that a call allocates nothing
}

// Raw gives the socket of nc, or nil unless it is plain TCP.
func Raw(nc net.Conn) syscall.RawConn {
	if tcp, ok := nc.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return raw
		}
	}
	return nil
}

// Wrap gives nc itself unless it is plain TCP.
func Wrap(nc net.Conn) net.Conn {
	raw := Raw(nc)
	if raw == nil {
		return nc
	}
	c := &conn{TCPConn: nc.(*net.TCPConn), raw: raw}
	c.in.attempt, c.out.attempt, c.arrived.attempt = c.in.read, c.out.write, c.arrived.readOnce
	return c
}

func (c *conn) Read(b []byte) (int, error) {
	n, err := c.in.run("read", b, c.raw.Read)
	if n == 0 && err == nil && len(b) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c *conn) readArrived(b []byte) (int, error) {
	n, err := c.arrived.run("read", b, c.raw.Read)
	if n == 0 && err == nil {
		return 0, os.ErrDeadlineExceeded // or it is the end, which the next Read meets
	}
	return n, err
}

func (c *conn) Write(b []byte) (int, error) { return c.out.run("write", b, c.raw.Write) }

func (t *transfer) run(call string, b []byte, whenReady func(func(uintptr) bool) error) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.b, t.n, t.err = b, 0, nil
	err := whenReady(t.attempt)
	if t.b = nil; err == nil {
		err = os.NewSyscallError(call, t.err)
	}
	return t.n, err
}

func (t *transfer) read(fd uintptr) bool  { return t.move(fd, Read, 1) }
func (t *transfer) write(fd uintptr) bool { return t.move(fd, write, len(t.b)) }

func (t *transfer) readOnce(fd uintptr) bool {
	t.read(fd)
	return true
}

// move is false if the socket is not ready before enough bytes have moved.
func (t *transfer) move(fd uintptr, call func(uintptr, []byte) (int, error), enough int) bool {
	for t.n < enough {
		n, err := call(fd, t.b[t.n:])
		switch {
		case n > 0:
			t.n += n
		case errors.Is(err, syscall.EAGAIN):
			return false
		case !errors.Is(err, syscall.EINTR):
			t.err = err
			return true
		}
	}
	return true
}
