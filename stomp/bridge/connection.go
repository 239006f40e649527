// Package bridge is a bridge's end in a STOMP broker. It is not offered as Go API.
//
// A connection has a reader goroutine, which takes in messages and receipts, and
// one that sends heart-beats. Frames are built by the end's caller.
package bridge

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/stomp/wire"
)

const (
	heartBeat    = 10 * time.Second
	closeTimeout = 2 * time.Second
	maxErrorText = 500

	activeMQ = "ActiveMQ"
	rabbitMQ = "RabbitMQ"
)

// Connector implements corebridge.Connector.
type Connector struct{}

// connection is what the two ends share. Cancelling ctx closes it.
type connection struct {
	ctx     corebridge.ConnContext
	socket  *corebridge.Socket
	reader  *wire.Reader
	version wire.Version
	product string
	release string // the product's version
	cairnID string
	// keepsOrigins says that it offers core.BridgeOrigins.
	keepsOrigins bool

	buf   []byte // frames that have not been written
	asked uint64 // receipts

	mu       sync.Mutex
	answered uint64          // all receipts up to this one have come
	early    map[uint64]bool // and these
	progress chan struct{}
}

// connect logs in. ActiveMQ admits one connection of a clientID at a time, so a
// new one cannot overtake the messages that are unacked on a half-open one.
func connect(ctx corebridge.ConnContext, a corebridge.Address, clientID string) (*connection, error) {
	nc, err := a.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &connection{ctx: ctx, socket: &corebridge.Socket{Conn: nc}, early: map[uint64]bool{}, progress: make(chan struct{}, 1)}
	c.reader = wire.NewReader(c.socket)
	c.reader.Limits = wire.Limits{MaxHeaderBytes: 64 << 20, MaxBody: core.BodyCeiling}
	headers := []string{"accept-version", "1.0,1.1,1.2", "host", a.Vhost, "heart-beat", fmt.Sprintf("%d,%[1]d", heartBeat.Milliseconds())}
	if a.User != "" {
		headers = append(headers, "login", a.User, "passcode", a.Password())
	}
	if clientID != "" {
		headers = append(headers, "client-id", clientID)
	}
	if err := c.logIn(wire.NewFrame(wire.Connect, nil, headers...), a.Vhost); err != nil {
		return nil, a.LoginError(err)
	}
	return c, nil
}

func (c *connection) logIn(connect *wire.Frame, vhost string) error {
	if _, err := c.socket.Write(wire.AppendFrame(nil, wire.V10, connect)); err != nil {
		return err
	}
	f, err := c.reader.Read()
	if err != nil {
		return err
	}
	if f.Command != wire.Connected {
		return errors.New(errorText(f))
	}
	c.version, _ = wire.ParseVersion(f.Text("version"))
	c.reader.Version = c.version
	product, release, _ := strings.Cut(f.Text("server"), "/")
	c.product, c.release = cmp.Or(product, "this STOMP broker"), release
	c.cairnID, c.keepsOrigins = f.Text(core.IDProperty), f.Text(core.BridgeOrigins) == "true"
	if c.cairnID != "" && f.Text("x-vhost") != vhost {
		return fmt.Errorf("it has no vhost %q", vhost)
	}
	sends, wants, _ := strings.Cut(f.Text("heart-beat"), ",")
	c.socket.ReadTimeout = 3 * agreedBeat(sends)
	if every := agreedBeat(wants); every > 0 {
		go c.beat(every / 2)
	}
	return nil
}

// checkSupported refuses an end at which messages would vanish behind receipts.
func (c *connection) checkSupported(d corebridge.Destination) error {
	switch {
	case strings.Contains(c.product, "Artemis"):
		return corebridge.Unsupported("%s over STOMP is not safe for a bridge: it gives a receipt for a message that no queue takes, "+
			"reads /queue/ as a topic unless it is set up otherwise, and cannot ack in a transaction", c.product)
	case c.product == activeMQ && (d.Kind == corebridge.Exchange || d.Kind == corebridge.ExistingQueue):
		return corebridge.Unsupported("ActiveMQ would take all of %s for the name of a new queue: write /queue/NAME or /topic/NAME", d.Text)
	}
	return nil
}

func agreedBeat(theirs string) time.Duration {
	ms, err := strconv.ParseInt(strings.TrimSpace(theirs), 10, 32)
	if err != nil || ms <= 0 {
		return 0
	}
	return max(time.Duration(ms)*time.Millisecond, heartBeat)
}

// beat needs no lock: a Write is whole, and every other one is of whole frames.
func (c *connection) beat(every time.Duration) {
	for tick := time.Tick(every); ; {
		select {
		case <-tick:
			_, _ = c.socket.Write([]byte{'\n'}) // the reader reports a broken socket
		case <-c.ctx.Done():
			return
		}
	}
}

// errorText leaves out the stack trace that ActiveMQ adds.
func errorText(f *wire.Frame) string {
	detail, _, _ := bytes.Cut(f.Body, []byte("\n\tat "))
	text := strings.TrimSpace(f.Text("message") + ": " + string(detail))
	return strings.ToValidUTF8(text[:min(len(text), maxErrorText)], "")
}

// read runs until the connection ends. Any ERROR ends it, with the cause that
// onError gives: some brokers would go on, and commit the rest of a transaction.
func (c *connection) read(onMessage, onError func(*wire.Frame) error) {
	for c.ctx.Err() == nil {
		f, err := c.reader.Read()
		switch {
		case err != nil:
			err = fmt.Errorf("the connection was lost: %w", err)
		case f.Command == wire.Message:
			err = onMessage(f)
		case f.Command == wire.Receipt:
			c.noteReceipt(f)
		case f.Command == wire.Error:
			err = onError(f)
		}
		if err != nil {
			c.ctx.Cancel(err)
		}
	}
}

func plainError(f *wire.Frame) error { return errors.New(errorText(f)) }

func ignore(*wire.Frame) error { return nil }

func (c *connection) noteReceipt(f *wire.Frame) {
	id, _ := strconv.ParseUint(f.Text("receipt-id"), 10, 64)
	c.mu.Lock()
	defer c.mu.Unlock()
	const maxAhead = 2 * corebridge.MaxBatchSize
	if id > c.answered && id <= c.answered+maxAhead {
		c.early[id] = true
	}
	for c.early[c.answered+1] {
		c.answered++
		delete(c.early, c.answered)
	}
	select {
	case c.progress <- struct{}{}:
	default:
	}
}

// await waits for all receipts up to one.
func (c *connection) await(receipt uint64) error {
	for {
		cause := c.ctx.Cause()
		c.mu.Lock()
		answered := c.answered
		c.mu.Unlock()
		if answered >= receipt {
			return nil
		} else if cause != nil {
			return cause
		}
		select {
		case <-c.progress:
		case <-c.ctx.Done():
		}
	}
}

// begin starts a frame in the buffer, with names and values in turn.
func (c *connection) begin(command wire.Command, headers ...string) {
	c.buf = wire.AppendCommand(c.buf, command)
	for i := 0; i < len(headers); i += 2 {
		c.buf = wire.AppendHeader(c.buf, c.version, headers[i], headers[i+1])
	}
}

func (c *connection) askReceipt() {
	c.asked++
	c.buf = wire.AppendIntHeader(c.buf, "receipt", int64(c.asked))
}

func (c *connection) end(body []byte) { c.buf = wire.AppendBody(c.buf, body) }

// write sends the buffer with one more frame, and gives that one's receipt.
func (c *connection) write(command wire.Command, headers ...string) (receipt uint64, err error) {
	c.begin(command, headers...)
	c.askReceipt()
	c.end(nil)
	return c.asked, c.ctx.Flush(c.socket, &c.buf)
}

func (c *connection) call(command wire.Command, headers ...string) error {
	receipt, err := c.write(command, headers...)
	if err != nil {
		return err
	}
	return c.await(receipt)
}

// beginTransaction gives the new transaction's id.
func (c *connection) beginTransaction() string {
	id := strconv.FormatUint(c.asked, 10)
	c.begin(wire.Begin, "transaction", id)
	c.end(nil)
	return id
}

// Close waits for the broker to have requeued what was unacked. ActiveMQ does
// that only after its receipt, and then closes the socket.
func (c *connection) Close() {
	defer time.AfterFunc(closeTimeout, func() { c.ctx.Cancel(net.ErrClosed) }).Stop()
	if c.ctx.Err() == nil && c.call(wire.Disconnect) == nil && c.product == activeMQ {
		<-c.ctx.Done()
	}
	c.ctx.Cancel(net.ErrClosed)
}
