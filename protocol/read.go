package protocol

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// bufferPool lends buffers of one size.
type bufferPool struct {
	size int
	pool sync.Pool
}

func (p *bufferPool) get() *[]byte {
	if b, ok := p.pool.Get().(*[]byte); ok {
		return b
	}
	b := make([]byte, p.size)
	return &b
}

// readPools are the sizes that a connection moves between, up when a read
// fills its buffer and down when reads would have fitted the size below.
var readPools = [...]bufferPool{{size: 4 << 10}, {size: 32 << 10}, {size: 256 << 10}}

// pacedMessages is about how many messages that wait for a sync come in one read. See pace.
const pacedMessages = 256

type readState struct {
	buf        []byte // buf[start:end] is unread
	start, end int
	loan       *[]byte // buf, if it came from lender
	lender     *bufferPool
	class      int // the index in readPools that suits the recent reads
	shortReads int // in a row, that would have fitted the class below
	last       int // the bytes of the last read
	limit      int // the most for the next, or 0; see pace

	socket socketReader
	idle   time.Duration
	total  atomic.Int64
	woken  atomic.Bool // Fill is to return without input
	late   atomic.Bool // input has been discarded since a closing connection last looked
}

// socketReader does one read into a readState's free space, and says how much.
type socketReader interface {
	read() (int, error)
}

// Buffered gives the unread bytes, which are valid until the next Fill.
func (c *Conn) Buffered() []byte { return c.in.buf[c.in.start:c.in.end:c.in.end] }

// Discard marks the first n bytes of Buffered as read.
func (c *Conn) Discard(n int) { c.in.start += n }

// Received counts the bytes read so far. Any goroutine may call it.
func (c *Conn) Received() int64 { return c.in.total.Load() }

// SetIdleTimeout makes Fill fail with ErrIdle when it has waited d for a byte.
// Zero turns that off.
func (c *Conn) SetIdleTimeout(d time.Duration) {
	c.in.idle = d
	_ = c.setIdleDeadline(time.Now())
}

func (c *Conn) setIdleDeadline(silentSince time.Time) error {
	if c.in.idle == 0 {
		return c.nc.SetReadDeadline(time.Time{})
	}
	return c.nc.SetReadDeadline(silentSince.Add(c.in.idle))
}

// wake makes the pending or the next Fill return errWoken. Any goroutine may call it.
func (c *Conn) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause == nil {
		c.in.woken.Store(true)
		_ = c.nc.SetReadDeadline(longAgo)
	}
}

// Fill adds at least one byte to Buffered, with one read. The buffer grows to
// hold whatever the caller leaves unread, so the caller bounds that.
func (c *Conn) Fill() error {
	var began time.Time
	if c.in.idle > 0 {
		began = time.Now()
	}
	for !c.stopped.Load() {
		if c.in.woken.Load() {
			c.in.woken.Store(false)
			return errWoken
		}
		n, err := c.in.socket.read()
		switch {
		case n > 0:
			c.in.total.Add(int64(n))
			return nil
		case err == nil || c.stopped.Load():
			continue
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case c.in.idle > 0 && time.Since(began) >= c.in.idle:
			return ErrIdle
		}
		// The deadline is moved only when it passes, not for every read.
		if err := c.setIdleDeadline(began); err != nil {
			return err
		}
	}
	return c.cause
}

// nextLargeSize is about the size that the buffer will have for the next read, if it has to
// hold a frame that is larger than any pool's buffers. Otherwise it is 0.
func (r *readState) nextLargeSize() int64 {
	switch unread := r.end - r.start; {
	case unread < readPools[len(readPools)-1].size:
		return 0
	case r.end < len(r.buf):
		return int64(len(r.buf))
	default:
		return int64(max(len(r.buf), 2*unread))
	}
}

// space makes room for a read, and gives it.
func (r *readState) space() []byte {
	unread, want := r.end-r.start, readPools[r.class].size
	// Keeping the buffer at least twice what is unread makes the copying of a
	// large frame linear in its size.
	need := max(want, 2*unread)
	switch {
	case unread > want && r.end < len(r.buf) && len(r.buf) <= 4*need:
		// A large frame is arriving: leave it where it is.
	case len(r.buf) < need || len(r.buf) > 4*need:
		r.resize(need)
	case r.start > 0:
		r.start, r.end = 0, copy(r.buf, r.buf[r.start:r.end])
	}
	if r.limit > 0 {
		return r.buf[r.end:min(len(r.buf), r.end+r.limit)]
	}
	return r.buf[r.end:]
}

// pace sizes the next read by the last one, which brought so many messages whose sender
// waits for their sync. A publisher of small messages can have all its unconfirmed ones
// in one read. The processor would then idle while they are synced, and the disk while
// they are parsed. In smaller reads, one part is parsed while another is synced.
func (r *readState) pace(messages int) {
	if r.limit = 0; messages > 0 {
		r.limit = max(readPools[0].size, r.last/messages*pacedMessages)
	}
}

// resize moves the unread bytes to a buffer of at least size bytes.
func (r *readState) resize(size int) {
	var (
		buf    []byte
		loan   *[]byte
		lender *bufferPool
	)
	for i := range readPools {
		if size <= readPools[i].size {
			lender = &readPools[i]
			break
		}
	}
	switch lender {
	case nil:
		buf = make([]byte, size)
	case r.lender:
		buf, loan, r.loan = r.buf, r.loan, nil
	default:
		loan = lender.get()
		buf = *loan
	}
	n := copy(buf, r.buf[r.start:r.end])
	r.release()
	r.buf, r.end, r.loan, r.lender = buf, n, loan, lender
}

// release gives up the buffer and what is in it.
func (r *readState) release() {
	if r.loan != nil {
		r.lender.pool.Put(r.loan)
	}
	r.buf, r.start, r.end, r.loan, r.lender = nil, 0, 0, nil, nil
}

// received records a read of n bytes into space. The class falls after more
// than patience short reads in a row.
func (r *readState) received(n, patience int) {
	r.end, r.last = r.end+n, n
	switch {
	case r.end == len(r.buf):
		r.class, r.shortReads = min(r.class+1, len(readPools)-1), 0
	case r.class == 0 || n >= readPools[r.class-1].size:
		r.shortReads = 0
	case r.shortReads < patience:
		r.shortReads++
	default:
		r.class, r.shortReads = r.class-1, 0
	}
}

// streamReader reads from any connection. It has to hold a buffer while it
// waits, so it moves to a smaller one at the first short read.
type streamReader struct {
	from  io.Reader
	state *readState
}

func (s streamReader) read() (int, error) {
	n, err := s.from.Read(s.state.space())
	s.state.received(n, 0)
	return n, err
}

func newSocketReader(nc net.Conn, state *readState) socketReader {
	if r := newPollReader(nc, state); r != nil {
		return r
	}
	return streamReader{from: nc, state: state}
}
