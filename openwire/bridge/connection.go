// Package bridge is a bridge's end in a broker that speaks OpenWire: ActiveMQ Classic,
// or a Cairn. It is not offered as Go API.
//
// A connection has a reader goroutine, which takes in messages and responses, and one
// that sends keep-alives. Commands are written by the end's caller.
package bridge

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/openwire"
	"github.com/cairnmq/cairn/openwire/wire"
)

const (
	maxSilence   = 30 * time.Second
	shortestBeat = 100 * time.Millisecond
	closeTimeout = 2 * time.Second
	maxErrorText = 500

	maxGreeting = 64 << 10
	maxFrame    = core.BodyCeiling + 64<<20

	// session is the number of a connection's only session.
	session = 1
)

// Connector implements corebridge.Connector.
type Connector struct {
	// Limits are this broker's, which a message from a source must be within.
	Limits core.Limits
}

// connection is what the two ends share. Cancelling ctx closes it.
type connection struct {
	ctx     corebridge.ConnContext
	socket  net.Conn
	input   *bufio.Reader
	decoder wire.Decoder
	id      wire.Text
	// frameLimit is the most bytes that the broker takes in a frame, or 0 if it has not said.
	frameLimit int64

	buf          []byte // commands that have not been written
	commands     int32
	transactions int64

	mu      sync.Mutex
	waiting map[int32]*answer
	cairnID string // "" if the broker is no Cairn
}

// answer collects the responses to some commands.
type answer struct {
	left int           // connection.mu guards it
	done chan struct{} // closed when all have come, or one is an exception
	last wire.Response
}

func newAnswer(commands int) *answer { return &answer{left: commands, done: make(chan struct{})} }

// exception is a broker's refusal of a command.
type exception struct{ class, text string }

func (e *exception) Error() string {
	return strings.ToValidUTF8(e.text[:min(len(e.text), maxErrorText)], "") + " (" + e.class + ")"
}

func exceptionOf(e wire.Exception) error {
	return &exception{class: e.Class.Cut(maxErrorText).String(), text: e.Message.String()}
}

// connect logs in, and opens a session. A broker admits one connection of a clientID at a
// time, so a new one cannot overtake what a half-open one still has under way.
func connect(ctx corebridge.ConnContext, a corebridge.Address, clientID string, receive func(wire.Command)) (*connection, error) {
	conn, err := a.Dial(ctx)
	if err != nil {
		return nil, err
	}
	socket := &corebridge.Socket{Conn: conn}
	c := &connection{
		ctx: ctx, socket: socket, input: bufio.NewReaderSize(socket, 64<<10),
		id: wire.NewText(openwire.BridgeConnection + rand.Text()), waiting: map[int32]*answer{},
	}
	silence, err := c.agreeFormat()
	if err != nil {
		return nil, fmt.Errorf("no OpenWire greeting from %s: %w", a.Host, err)
	}
	if silence > 0 {
		socket.ReadTimeout = 2 * maxSilence
		go c.beat(max(silence/3, shortestBeat))
	}
	go c.read(receive)
	if err := c.logIn(a, clientID); err != nil {
		if e, refused := errors.AsType[*exception](err); refused {
			return nil, &exception{e.class, a.LoginError(errors.New(e.text)).Error()}
		}
		return nil, a.LoginError(err)
	}
	_, err = c.call(&wire.SessionInfo{Session: wire.SessionID{Connection: c.id, Value: session}})
	return c, err
}

// agreeFormat gives how long an end may be silent, which is 0 for any time.
func (c *connection) agreeFormat() (time.Duration, error) {
	offer := wire.LooseFormat(wire.NewestVersion, maxSilence.Milliseconds(), maxSilence.Milliseconds())
	if _, err := c.socket.Write(wire.Append(nil, offer)); err != nil {
		return 0, err
	}
	command, err := c.readCommand(maxGreeting)
	if err != nil {
		return 0, err
	}
	theirs, ok := command.(*wire.WireFormatInfo)
	if !ok {
		return 0, errors.New("its first command is not a WireFormatInfo")
	}
	if theirs.Version < wire.OldestVersion {
		return 0, corebridge.Unsupported("it has version %d, and the bridge needs %d, as ActiveMQ 5.9 and later have", theirs.Version, wire.OldestVersion)
	}
	limit, _ := theirs.Options.Get("MaxFrameSize")
	silence, _ := theirs.Options.Get(wire.OptionMaxInactivity)
	c.frameLimit = max(int64(limit.Bits), 0)
	return time.Duration(min(max(int64(silence.Bits), 0), maxSilence.Milliseconds())) * time.Millisecond, nil
}

func (c *connection) logIn(a corebridge.Address, clientID string) error {
	info := &wire.ConnectionInfo{ConnectionID: c.id, ClientID: wire.NewText(cmp.Or(clientID, c.id.String()))}
	user := a.User
	if a.Vhost != core.DefaultVhost {
		user += "@@" + a.Vhost // as a Cairn reads it
	}
	if user != "" {
		info.User, info.Password = wire.NewText(user), wire.NewText(a.Password())
	}
	if _, err := c.call(info); err != nil {
		return err
	}
	if a.Vhost != core.DefaultVhost && c.cairn() == "" {
		return errors.New("ActiveMQ has no vhosts: end the URL at the port")
	}
	return nil
}

// cairn gives the id of a broker that is a Cairn.
func (c *connection) cairn() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cairnID
}

// noteBroker reads the id that a Cairn gives at the login: its own, a vhost and a user.
func (c *connection) noteBroker(info *wire.BrokerInfo) {
	product, _, _ := strings.Cut(info.Name.String(), "/")
	if id, _, found := strings.Cut(info.BrokerID.String(), `/"`); found && product == "Cairn" {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cairnID = id
	}
}

// beat needs no lock: a Write is whole, and every other one is of whole frames.
func (c *connection) beat(every time.Duration) {
	keepAlive := wire.Append(nil, &wire.KeepAliveInfo{})
	for tick := time.Tick(every); ; {
		select {
		case <-tick:
			_, _ = c.socket.Write(keepAlive) // the reader reports a broken socket
		case <-c.ctx.Done():
			return
		}
	}
}

// readCommand gives each frame memory of its own, so what a command borrows stays valid.
func (c *connection) readCommand(limit int64) (wire.Command, error) {
	prefix, err := c.input.Peek(wire.PrefixSize)
	if err != nil {
		return nil, err
	}
	size := wire.FrameSize(prefix)
	if size > limit {
		return nil, &wire.Error{Reason: fmt.Sprintf("it has %d bytes, and the limit is %d", size, limit)}
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c.input, frame); err != nil {
		return nil, err
	}
	if size > wire.PrefixSize && wire.Type(frame[wire.PrefixSize]) == wire.TypeBrokerSubscriptionInfo {
		return wire.DecodeBrokerSubscriptionInfo(frame)
	}
	return c.decoder.Decode(frame)
}

// read runs until the connection ends.
func (c *connection) read(receive func(wire.Command)) {
	for c.ctx.Err() == nil {
		command, err := c.readCommand(maxFrame)
		if err != nil {
			c.ctx.Cancel(fmt.Errorf("the connection was lost: %w", err))
			return
		}
		switch command := command.(type) {
		case *wire.Response:
			c.noteResponse(command)
		case *wire.BrokerInfo:
			c.noteBroker(command)
		case *wire.ConnectionError:
			c.ctx.Cancel(exceptionOf(command.Exception))
		case *wire.ShutdownInfo:
			c.ctx.Cancel(errors.New("the broker is stopping"))
		case *wire.ConsumerControl:
			if command.Close {
				c.ctx.Cancel(errors.New("the broker has closed the consumer"))
			}
		default:
			receive(command)
		}
	}
}

func ignore(wire.Command) {}

func (c *connection) noteResponse(r *wire.Response) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.waiting[r.CorrelationID]
	if delete(c.waiting, r.CorrelationID); a == nil || a.left == 0 {
		return
	}
	if a.left--; a.left == 0 || r.Kind == wire.TypeExceptionResponse {
		a.left, a.last = 0, *r
		close(a.done)
	}
}

// add puts a command in the buffer, as one of those that a is for. Each command asks for
// a response: ActiveMQ reports the failure of any other too late to stop its transaction.
func (c *connection) add(command wire.Command, a *answer) {
	c.commands++
	*command.Head() = wire.Header{CommandID: c.commands, ResponseRequired: true}
	c.buf = wire.Append(c.buf, command)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting[c.commands] = a
}

func (c *connection) flush() error {
	return c.ctx.Flush(c.socket, &c.buf)
}

// await gives the last response, or the first exception.
func (c *connection) await(a *answer) (*wire.Response, error) {
	select {
	case <-a.done:
	case <-c.ctx.Done():
		select {
		case <-a.done:
		default:
			return nil, c.ctx.Cause()
		}
	}
	if a.last.Kind == wire.TypeExceptionResponse {
		return nil, exceptionOf(a.last.Exception)
	}
	return &a.last, nil
}

func (c *connection) write(commands ...wire.Command) (*answer, error) {
	a := newAnswer(len(commands))
	for _, command := range commands {
		c.add(command, a)
	}
	return a, c.flush()
}

func (c *connection) call(commands ...wire.Command) (*wire.Response, error) {
	a, err := c.write(commands...)
	if err != nil {
		return nil, err
	}
	return c.await(a)
}

func (c *connection) newTransaction() wire.TransactionID {
	c.transactions++
	return wire.TransactionID{Kind: wire.TypeLocalTransaction, Value: c.transactions, Connection: c.id}
}

func (c *connection) step(operation wire.Operation, id wire.TransactionID) *wire.TransactionInfo {
	return &wire.TransactionInfo{ConnectionID: c.id, Transaction: id, Operation: operation}
}

// Close waits for the broker to have taken back what was unacked, as never delivered, and
// to have freed the client id.
func (c *connection) Close() {
	defer c.ctx.Cancel(net.ErrClosed)
	defer time.AfterFunc(closeTimeout, func() { c.ctx.Cancel(net.ErrClosed) }).Stop()
	if c.ctx.Err() != nil {
		return
	}
	if _, err := c.call(&wire.RemoveInfo{Object: wire.TypeConnectionID, Connection: c.id, LastDelivered: wire.NoneDelivered}); err == nil {
		_, _ = c.socket.Write(wire.Append(nil, &wire.ShutdownInfo{})) // which only spares the broker's log a warning
	}
}
