//go:build unix

package protocol

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/cairnmq/cairn/internal/socket"
)

// pollPatience is how many short reads a pollReader sees before it uses smaller
// buffers. It can afford to be slow, because it holds none while it waits.
const pollPatience = 16

// pollReader reads from a TCP socket, and borrows a buffer only when the socket
// has something to put in it.
type pollReader struct {
	raw     syscall.RawConn
	state   *readState
	attempt func(fd uintptr) bool // tryRead, bound once so that a read allocates nothing
	n       int
	err     error
}

// newPollReader gives nil unless nc is plain TCP.
func newPollReader(nc net.Conn, state *readState) socketReader {
	raw := socket.Raw(nc)
	if raw == nil {
		return nil
	}
	p := &pollReader{raw: raw, state: state}
	p.attempt = p.tryRead
	return p
}

func (p *pollReader) read() (int, error) {
	if err := p.raw.Read(p.attempt); err != nil {
		return 0, err
	}
	switch {
	case p.n > 0:
		p.state.received(p.n, pollPatience)
		return p.n, nil
	case p.err == nil:
		return 0, io.EOF
	case errors.Is(p.err, syscall.EINTR):
		return 0, nil
	}
	return 0, os.NewSyscallError("read", p.err)
}

// tryRead reports false to wait until the socket is readable.
func (p *pollReader) tryRead(fd uintptr) bool {
	p.n, p.err = socket.Read(fd, p.state.space())
	if p.err == nil || !errors.Is(p.err, syscall.EAGAIN) {
		return true
	}
	if p.state.start == p.state.end {
		p.state.release()
	}
	return false
}
