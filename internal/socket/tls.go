package socket

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
)

// gatherBytes is how many bytes of records are written at once, at most.
const gatherBytes = 256 << 10

var gatherPool = sync.Pool{New: func() any { return new([gatherBytes]byte) }}

// TLS is a tls.Conn that reads and writes many records of 16 KiB in one call.
//
// A tls.Conn makes a system call for each record that it writes, and each wakes the
// peer. And its Read gives one record, so a broker that makes a batch of each read
// would have small batches.
type TLS struct {
	*tls.Conn
	reading, writing sync.Mutex
	below            *records
	readErr          error // it came behind the data of the last Read
}

// Server is tls.Server.
func Server(nc net.Conn, config *tls.Config) *TLS { return secure(nc, config, tls.Server) }

// Client is tls.Client.
func Client(nc net.Conn, config *tls.Config) *TLS { return secure(nc, config, tls.Client) }

func secure(nc net.Conn, config *tls.Config, side func(net.Conn, *tls.Config) *tls.Conn) *TLS {
	below := &records{Conn: Wrap(nc)}
	below.arrived, _ = below.Conn.(arrivedReader)
	return &TLS{Conn: side(below, config), below: below}
}

// Read waits for one record, and adds those that have arrived behind it.
func (c *TLS) Read(b []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.readErr != nil {
		return 0, c.readErr
	}
	n, err := c.Conn.Read(b)
	if err != nil || c.below.arrived == nil {
		return n, err
	}
	c.below.hasInput = true
	for more := 0; n < len(b) && err == nil; n += more {
		more, err = c.Conn.Read(b[n:])
	}
	if c.below.hasInput = false; !errors.Is(err, os.ErrDeadlineExceeded) {
		c.readErr = err
	}
	return n, nil
}

// Write counts nothing as written if it fails.
func (c *TLS) Write(b []byte) (int, error) {
	if err := c.Handshake(); err != nil { // first, because its records must not be held back
		return 0, err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	c.below.gather()
	n, err := c.Conn.Write(b)
	if lost := c.below.release(); lost != nil {
		return 0, lost
	}
	return n, err
}

// CloseWrite waits for a Write, as that of a tls.Conn does.
func (c *TLS) CloseWrite() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.Conn.CloseWrite()
}

// Close breaks off a Write, as that of a tls.Conn does.
func (c *TLS) Close() error {
	if !c.writing.TryLock() {
		return c.below.Close()
	}
	defer c.writing.Unlock()
	return c.Conn.Close()
}

// arrivedReader can read without waiting.
type arrivedReader interface {
	// readArrived gives os.ErrDeadlineExceeded if nothing has, which a tls.Conn survives.
	readArrived(b []byte) (int, error)
}

// records is the connection under a TLS.
type records struct {
	net.Conn
	arrived  arrivedReader // nil if Conn is none
	hasInput bool          // TLS.Read has something to return, and is not to wait

	mu       sync.Mutex
	gathered []byte // nil unless a TLS.Write is under way
	err      error  // of a write; no record can follow a lost one
}

func (r *records) Read(b []byte) (int, error) {
	if r.hasInput {
		return r.arrived.readArrived(b)
	}
	return r.Conn.Read(b)
}

func (r *records) Write(record []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(record) > cap(r.gathered)-len(r.gathered) {
		r.send(r.gathered)
		r.gathered = r.gathered[:0]
	}
	if len(record) > cap(r.gathered) {
		r.send(record)
	} else {
		r.gathered = append(r.gathered, record...)
	}
	if r.err != nil {
		return 0, r.err
	}
	return len(record), nil
}

func (r *records) send(b []byte) {
	if len(b) > 0 && r.err == nil {
		_, r.err = r.Conn.Write(b)
	}
}

func (r *records) gather() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gathered = gatherPool.Get().(*[gatherBytes]byte)[:0]
}

// release sends what has been gathered.
func (r *records) release() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.send(r.gathered)
	gatherPool.Put((*[gatherBytes]byte)(r.gathered[:gatherBytes]))
	r.gathered = nil
	return r.err
}
