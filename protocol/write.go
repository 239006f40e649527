package protocol

import (
	"sync/atomic"

	"github.com/cairnmq/cairn/core"
)

const (
	flushAt = 96 << 10 // Filled flushes a buffer this full
	// copyLimit is the largest slice that is copied rather than written from
	// where it is. A buffer that is not yet due a flush has room for it.
	copyLimit = 32 << 10
	// writePiece is the most that is given to the socket at once, so that a
	// slow peer can be told from a stalled one.
	writePiece = 256 << 10
)

var writePool = bufferPool{size: flushAt + copyLimit}

// framer is a transport that carries messages rather than a stream.
type framer interface {
	WriteMessage(b []byte, binary bool) error
}

type writeState struct {
	buf    []byte
	loan   *[]byte
	queued int64 // bytes accepted before those in buf
	sent   atomic.Int64
	binary bool  // see SendOnlyBinary
	err    error // the first failure, after which nothing is written
}

// Space gives the write buffer, to append to and hand back with Filled.
func (c *Conn) Space() []byte {
	if c.out.loan == nil {
		c.out.loan = writePool.get()
		c.out.buf = (*c.out.loan)[:0]
	}
	return c.out.buf
}

// Filled takes back the buffer that Space gave, and flushes it if it is large.
func (c *Conn) Filled(buf []byte) error {
	c.out.buf = buf
	if len(buf) >= flushAt && c.framer == nil {
		return c.Flush()
	}
	return c.out.err
}

// WriteBody writes b, and does not keep it. A large b is not copied.
func (c *Conn) WriteBody(b []byte) error {
	if len(b) <= copyLimit || c.framer != nil {
		return c.Filled(append(c.Space(), b...))
	}
	_ = c.Flush() // write reports the same error
	return c.write(b)
}

// WriteFrames writes encoded frames.
func (c *Conn) WriteFrames(b []byte) error { return c.WriteBody(b) }

// Frames makes a reply of encoded frames, which it keeps. On a Framed connection they
// are one message.
func (c *Conn) Frames(frames []byte) core.Reply { return &framesReply{c, frames} }

type framesReply struct {
	conn   *Conn
	frames []byte
}

func (r *framesReply) Size() int { return len(r.frames) }

func (r *framesReply) Write() error {
	if err := r.conn.WriteFrames(r.frames); err != nil {
		return err
	}
	return r.conn.EndMessage()
}

// Flush sends what is buffered, and gives up the buffer.
func (c *Conn) Flush() error {
	err := c.write(c.out.buf)
	if c.out.loan != nil {
		writePool.pool.Put(c.out.loan)
	}
	c.out.buf, c.out.loan = nil, nil
	return err
}

// Framed reports whether the transport carries messages, as WebSocket does.
func (c *Conn) Framed() bool { return c.framer != nil }

// SendOnlyBinary keeps a Framed connection from marking a message that happens to be
// UTF-8 as text. Call it before anything is written.
func (c *Conn) SendOnlyBinary() { c.out.binary = true }

// EndMessage sends what was written since the last message as one message. It
// does nothing unless the connection is Framed.
func (c *Conn) EndMessage() error {
	if c.framer == nil {
		return nil
	}
	return c.Flush()
}

// Queued counts the bytes accepted for writing so far.
func (c *Conn) Queued() int64 { return c.out.queued + int64(len(c.out.buf)) }

// Sent counts the bytes that the socket has taken. Any goroutine may call it.
func (c *Conn) Sent() int64 { return c.out.sent.Load() }

func (c *Conn) write(b []byte) error {
	c.out.queued += int64(len(b))
	for len(b) > 0 && c.out.err == nil {
		if c.closing.Load() {
			c.allowStall()
		}
		n := 0
		if c.framer == nil {
			n, c.out.err = c.nc.Write(b[:min(len(b), writePiece)])
		} else if c.out.err = c.framer.WriteMessage(b, c.out.binary); c.out.err == nil {
			n = len(b)
		}
		c.out.sent.Add(int64(n))
		b = b[n:]
	}
	return c.out.err
}
