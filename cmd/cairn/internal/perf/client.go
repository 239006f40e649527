package perf

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	rawsocket "github.com/cairnmq/cairn/internal/socket"
)

// client is one logged-in connection. It belongs to one goroutine, except that
// another may call write or interrupt.
type client interface {
	// startPublishing prepares to send to these queues, or to the exchange of a fanout.
	startPublishing(queues []string) error
	// appendMessage encodes one message, and says where in the result its body begins.
	appendMessage(dst []byte, target string, priority uint8, body []byte) (frames []byte, bodyAt int)
	subscribe(queue string) error
	write(frames []byte) error
	// poll waits for frames, notes all that have come in news, and acks the deliveries.
	poll() error
	news() *inbox
	// interrupt makes a poll, now or later, fail with errInterrupted.
	interrupt()
	// goodbye closes in good order, still noting what comes before the broker's answer.
	goodbye() error
}

// declarer is a client that can make and delete queues.
type declarer interface {
	client
	declare(exchange, queue string) error
	remove(exchange string, queues []string) error
}

// transactor is a client that can send in transactions. Commit waits for the answer.
type transactor interface {
	begin() error
	commit() error
}

// numberer is a client whose protocol numbers each message.
type numberer interface {
	// number writes into one encoded message how many the client has sent before it.
	number(frames []byte, sequence uint64)
}

// creditor is a client that may send only as much as the broker allows.
type creditor interface {
	// allowed is how many messages it may send in all. Any goroutine may ask.
	allowed() uint64
}

// ackInterval is how many deliveries one cumulative ack covers.
func ackInterval(prefetch int) int { return min(max(prefetch/10, 1), 100) }

// inbox is what a client has read.
type inbox struct {
	stamps    []stamp // deliveries; whoever records them empties it
	confirmed uint64  // the broker has confirmed this many messages
}

var errInterrupted = errors.New("interrupted")

const (
	// A read buffer starts small, so that thousands of idle connections are cheap.
	minReadSize = 4 << 10
	maxReadSize = 256 << 10
)

// socket is the part of a client that knows no protocol.
type socket struct {
	inbox
	conn  net.Conn
	in    []byte
	start int    // in[start:] is unread
	out   []byte // frames to go with the next flush
}

// dialSocket returns a socket that closes when ctx ends.
func dialSocket(ctx context.Context, e endpoint) (socket, error) {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", e.addr)
	if err != nil {
		return socket{}, fmt.Errorf("cannot connect; check the URL and that the broker is running: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	stream := rawsocket.Wrap(conn)
	if e.tls != nil {
		if stream, err = e.secure(ctx, stream); err != nil {
			return socket{}, err
		}
	}
	return socket{conn: stream, in: make([]byte, 0, minReadSize)}, nil
}

func (s *socket) news() *inbox { return &s.inbox }

// deliver notes a body from its first bytes.
func (s *socket) deliver(body []byte, rightSize bool) {
	mark := damaged
	if rightSize && len(body) >= stampSize {
		mark = stamp(binary.BigEndian.Uint64(body))
	}
	s.stamps = append(s.stamps, mark)
}

// fill reads once. The buffer doubles when a read filled it, up to
// maxReadSize, and beyond that only for a frame that does not fit.
func (s *socket) fill() error {
	unread := s.in[s.start:]
	if size := cap(s.in); len(s.in) == size && (size < maxReadSize || s.start == 0) {
		s.in = append(make([]byte, 0, 2*size), unread...)
	} else if s.start > 0 {
		s.in = append(s.in[:0], unread...)
	}
	s.start = 0
	n, err := s.conn.Read(s.in[len(s.in):cap(s.in)])
	s.in = s.in[:len(s.in)+n]
	switch {
	case n > 0:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errInterrupted
	case errors.Is(err, io.EOF):
		return errors.New("the broker closed the connection; see its log")
	}
	return err
}

func (s *socket) write(frames []byte) error {
	_, err := s.conn.Write(frames)
	return err
}

func (s *socket) flush() error {
	if len(s.out) == 0 {
		return nil
	}
	err := s.write(s.out)
	s.out = s.out[:0]
	return err
}

// A deadline cannot be set on a closed socket, and then the next read reports that.
func (s *socket) interrupt() { _ = s.conn.SetReadDeadline(time.Unix(1, 0)) }
func (s *socket) resume()    { _ = s.conn.SetReadDeadline(time.Time{}) }
