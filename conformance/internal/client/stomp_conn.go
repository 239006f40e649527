package client

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/cairnmq/cairn/stomp/wire"
)

// Headers are a STOMP frame's headers.
type Headers = map[string]string

// Frame is a STOMP frame.
type Frame struct {
	Command string
	Headers Headers
	Body    string

	arrived time.Time
}

func (f Frame) String() string { return fmt.Sprintf("%s %v | %.300s", f.Command, f.Headers, f.Body) }

func (f Frame) refusal() error { return &Refusal{Code: Code(f.Headers["message"]), Text: f.Body} }

var errClosed = errors.New("the broker closed the connection")

// STOMPConn is a STOMP 1.2 connection at the level of frames.
type STOMPConn struct {
	Socket *net.TCPConn

	patience time.Duration
	inbox    *mailbox[Frame]
	receipts int
}

// DialSTOMP connects and logs in, with any further CONNECT headers.
func DialSTOMP(e Endpoint, extra Headers) (*STOMPConn, error) {
	socket, err := e.dial(e.STOMP)
	if err != nil {
		return nil, err
	}
	c := &STOMPConn{Socket: socket, patience: e.Patience, inbox: newMailbox[Frame]()}
	go func() {
		defer c.Abandon() // a broker that is stopping waits for this
		c.inbox.end(c.read())
	}()
	h := Headers{"accept-version": "1.2", "host": e.Vhost, "login": e.User, "passcode": e.Password}
	maps.Copy(h, extra)
	if err = c.Write(Frame{Command: "CONNECT", Headers: h}); err == nil {
		err = c.await("CONNECTED", "")
	}
	if err != nil {
		c.Abandon()
		return nil, err
	}
	return c, nil
}

// read also holds every frame to the rule that no header name appears twice.
func (c *STOMPConn) read() error {
	reader := wire.NewReader(c.Socket)
	reader.Version = wire.V12
	for {
		raw, err := reader.Read()
		if _, malformed := errors.AsType[*wire.ParseError](err); malformed {
			return err
		}
		if err != nil {
			return errClosed
		}
		f := Frame{Command: raw.Command.String(), Headers: Headers{}, Body: string(raw.Body), arrived: time.Now()}
		for _, h := range raw.Headers {
			if _, repeated := f.Headers[string(h.Name)]; repeated {
				return fmt.Errorf("a %s frame has the header %q twice", f.Command, h.Name)
			}
			f.Headers[string(h.Name)] = string(h.Value)
		}
		c.inbox.put(f)
	}
}

// Write sends the frames in one write. A body that needs it gets content-length.
func (c *STOMPConn) Write(frames ...Frame) error {
	var out []byte
	for _, f := range frames {
		command, ok := wire.ParseCommand([]byte(f.Command))
		if !ok {
			return fmt.Errorf("%q is not a STOMP command", f.Command)
		}
		raw := wire.NewFrame(command, []byte(f.Body))
		for _, name := range slices.Sorted(maps.Keys(f.Headers)) {
			raw.Headers = append(raw.Headers, wire.Header{Name: []byte(name), Value: []byte(f.Headers[name])})
		}
		if slices.Contains(raw.Body, 0) {
			length := strconv.AppendInt(nil, int64(len(raw.Body)), 10)
			raw.Headers = append(raw.Headers, wire.Header{Name: []byte("content-length"), Value: length})
		}
		out = wire.AppendFrame(out, wire.V12, raw)
	}
	return writeWithin(c.Socket, c.patience, out)
}

// Request writes the frames, asking for a receipt on the last, and waits for
// it. An ERROR in its place is returned as a *Refusal.
func (c *STOMPConn) Request(frames ...Frame) error {
	if len(frames) == 0 {
		return nil
	}
	c.receipts++
	id := "r" + strconv.Itoa(c.receipts)
	frames[len(frames)-1].Headers["receipt"] = id
	writeErr := c.Write(frames...)
	// An ERROR that has come says more than a failed write does.
	err := c.await("RECEIPT", id)
	if _, refused := errors.AsType[*Refusal](err); refused || writeErr == nil {
		return err
	}
	return writeErr
}

func (c *STOMPConn) await(command, receipt string) error {
	f, err := c.Answer()
	switch {
	case err != nil:
		return err
	case f.Command == "ERROR":
		return f.refusal()
	case f.Command != command || f.Headers["receipt-id"] != receipt:
		return fmt.Errorf("got %s, want %s %s", f, command, receipt)
	}
	return nil
}

// Answer waits for the next frame that is not a MESSAGE.
func (c *STOMPConn) Answer() (Frame, error) {
	return c.inbox.take(c.patience, func(f Frame) bool { return f.Command != "MESSAGE" })
}

// Message waits for the next MESSAGE of a subscription, or of any if it is "".
func (c *STOMPConn) Message(subscription string) (Frame, error) {
	return c.message(subscription, c.patience)
}

func (c *STOMPConn) message(subscription string, patience time.Duration) (Frame, error) {
	f, err := c.inbox.take(patience, func(f Frame) bool {
		return f.Command == "ERROR" ||
			f.Command == "MESSAGE" && (subscription == "" || f.Headers["subscription"] == subscription)
	})
	if err == nil && f.Command == "ERROR" {
		err = f.refusal()
	}
	return f, err
}

// AwaitClose waits until the broker has closed the connection.
func (c *STOMPConn) AwaitClose() error { return c.inbox.awaitClose(c.patience) }

// Abandon closes the socket with no goodbye.
func (c *STOMPConn) Abandon() { _ = c.Socket.Close() }
