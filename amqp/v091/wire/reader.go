package wire

import "io"

// Reader reads whole frames from a stream, for a client.
type Reader struct {
	src      io.Reader
	frameMax int
	buf      []byte
	start    int // buf[start:] is unread
}

// NewReader reads frames of at most frameMax bytes from src.
func NewReader(src io.Reader, frameMax int) *Reader {
	return &Reader{src: src, frameMax: frameMax, buf: make([]byte, 0, MinFrameMax)}
}

// Next returns the next frame, which is valid until the following call.
func (r *Reader) Next() (Frame, error) {
	for {
		f, n, err := ParseFrame(r.buf[r.start:], r.frameMax)
		if n > 0 || err != nil {
			r.start += n
			return f, err
		}
		if err := r.fill(); err != nil {
			return Frame{}, err
		}
	}
}

// Buffered is the number of bytes read from the stream and not yet returned.
func (r *Reader) Buffered() int { return len(r.buf) - r.start }

// fill reads once. The buffer doubles, up to the frame limit, each time that
// the stream fills it.
func (r *Reader) fill() error {
	unread := r.buf[r.start:]
	if len(r.buf) == cap(r.buf) && cap(r.buf) < r.frameMax {
		r.buf = make([]byte, 0, min(2*cap(r.buf), r.frameMax))
	}
	r.buf, r.start = append(r.buf[:0], unread...), 0
	n, err := r.src.Read(r.buf[len(r.buf):cap(r.buf)])
	r.buf = r.buf[:len(r.buf)+n]
	switch {
	case n > 0:
		return nil
	case err == io.EOF && len(r.buf) > 0:
		return io.ErrUnexpectedEOF
	}
	return err
}
