package client

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/cairnmq/cairn/amqp/v10/wire"
)

// amqp10Conn is an AMQP 1.0 connection with one session, at the level of frames.
type amqp10Conn struct {
	socket   *net.TCPConn
	patience time.Duration
	answers  *mailbox[wire.Performative] // all but transfers
	arrivals *mailbox[arrival]

	maxFrame  int
	handles   uint32
	links     map[uint32]*link // by our handle
	framesIn  atomic.Uint32    // the id of the broker's next transfer frame
	framesOut uint32           // and of ours
	windowEnd uint32           // the first of ours that the broker has no room for
	delivered uint32           // how many messages have been sent
}

// arrival is a whole message, or why its link will have no more.
type arrival struct {
	*wire.Transfer // its first
	message        []byte
	at             time.Time
	ended          error
}

type link struct {
	handle, remote uint32
	// count is the link's delivery count, and limit where a sender's credit ends.
	count, limit uint32
	answer       *wire.Attach
}

const wideWindow = math.MaxInt32

func dialAMQP10(e Endpoint) (*amqp10Conn, error) {
	socket, err := e.dial(e.AMQP)
	if err != nil {
		return nil, err
	}
	c := &amqp10Conn{
		socket: socket, patience: e.Patience, answers: newMailbox[wire.Performative](), arrivals: newMailbox[arrival](), links: map[uint32]*link{},
	}
	go func() {
		defer c.abandon() // a broker that is stopping waits for this
		err := c.read()
		c.answers.end(err)
		c.arrivals.end(err)
	}()
	if err := c.open(e); err != nil {
		c.abandon()
		return nil, err
	}
	return c, nil
}

func (c *amqp10Conn) open(e Endpoint) error {
	c.put(wire.AppendFrame([]byte(wire.HeaderSASL), 0, &wire.SASLInit{Mechanism: "PLAIN", Response: []byte("\x00" + e.User + "\x00" + e.Password)}))
	outcome, err := await[*wire.SASLOutcome](c, nil)
	switch {
	case err != nil:
		return err
	case outcome.Code == wire.SASLAuth:
		return &Refusal{Code: AccessRefused, Text: string(outcome.AdditionalData)}
	case outcome.Code != wire.SASLOK:
		return fmt.Errorf("the login ended with the SASL code %d", outcome.Code)
	}
	c.put([]byte(wire.HeaderAMQP))
	c.write(&wire.Open{
		ContainerID: cmp.Or(e.ClientID, "ID:"+rand.Text()), Hostname: "vhost:" + e.Vhost, MaxFrameSize: wire.Some[uint32](1 << 16),
		DesiredCapabilities: []string{"sole-connection-for-container", "ANONYMOUS-RELAY", "DELAYED_DELIVERY", "SHARED-SUBS"},
	}, &wire.Begin{IncomingWindow: wideWindow, OutgoingWindow: wideWindow})
	open, err := await[*wire.Open](c, nil)
	if err != nil {
		return err
	}
	if c.maxFrame = int(open.MaxFrameSize.Or(math.MaxInt32)); open.IdleTimeout > 0 {
		go c.keepAlive(time.Duration(open.IdleTimeout) * time.Millisecond / 2)
	}
	begin, err := await[*wire.Begin](c, nil)
	if err == nil {
		c.windowEnd = begin.IncomingWindow
	}
	return err
}

func (c *amqp10Conn) keepAlive(interval time.Duration) {
	for range time.Tick(interval) {
		if writeWithin(c.socket, c.patience, []byte(wire.EmptyFrame)) != nil {
			return
		}
	}
}

// readFrame skips protocol headers and empty frames.
func readFrame(reader *bufio.Reader) (wire.Performative, []byte, error) {
	for {
		frame := make([]byte, wire.FrameOverhead)
		if _, err := io.ReadFull(reader, frame); err != nil {
			return nil, nil, errClosed
		}
		if start := string(frame); start == wire.HeaderAMQP || start == wire.HeaderSASL || start == wire.EmptyFrame {
			continue
		}
		if _, _, err := wire.ParseFrame(frame, 1<<16); err != nil {
			return nil, nil, err
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame)-wire.FrameOverhead)...)
		if _, err := io.ReadFull(reader, frame[wire.FrameOverhead:]); err != nil {
			return nil, nil, errClosed
		}
		f, _, _ := wire.ParseFrame(frame, len(frame))
		return wire.ParsePerformative(f.Body)
	}
}

func (c *amqp10Conn) read() error {
	reader, partial := bufio.NewReader(c.socket), map[uint32]arrival{}
	for {
		p, payload, err := readFrame(reader)
		if err != nil {
			return err
		}
		switch p := p.(type) {
		case *wire.Transfer:
			c.framesIn.Add(1)
			a := partial[p.Handle]
			a.Transfer, a.message, a.at = cmp.Or(a.Transfer, p), append(a.message, payload...), time.Now()
			if partial[p.Handle] = a; !p.More {
				delete(partial, p.Handle)
				c.arrivals.put(a)
			}
			continue
		case *wire.Begin:
			c.framesIn.Store(p.NextOutgoingID)
		case *wire.Detach:
			if p.Error != nil {
				c.arrivals.put(arrival{Transfer: &wire.Transfer{Handle: p.Handle}, ended: whyEnded(p.Error, "link")})
			}
		case *wire.End:
			return whyEnded(p.Error, "session")
		case *wire.Close:
			if p.Error == nil {
				c.answers.put(p)
				return errClosed
			}
			return whyEnded(p.Error, "connection")
		}
		c.answers.put(p)
	}
}

var conditionCodes = map[wire.Condition]Code{
	wire.NotFound:              NotFound,
	wire.UnknownTransaction:    NotFound,
	wire.UnauthorizedAccess:    AccessRefused,
	wire.ResourceLocked:        Locked,
	wire.PreconditionFailed:    Precondition,
	wire.InvalidField:          Precondition,
	wire.IllegalState:          Precondition,
	wire.ResourceLimitExceeded: Precondition,
	wire.TransactionRollback:   Precondition,
	wire.TransactionTimeout:    Precondition,
}

func whyEnded(e *wire.Error, what string) error {
	if e == nil {
		return errors.New("the broker ended the " + what + " and gave no reason")
	}
	return &Refusal{Code: cmp.Or(conditionCodes[e.Condition], Code(e.Condition)), Text: e.Description}
}

// await takes the next frame of a type, or the next that is wanted.
func await[P wire.Performative](c *amqp10Conn, wanted func(P) bool) (P, error) {
	answer, err := c.answers.take(c.patience, func(p wire.Performative) bool {
		typed, ok := p.(P)
		return ok && (wanted == nil || wanted(typed))
	})
	typed, _ := answer.(P)
	return typed, err
}

// awaitOn takes the next frame that is wanted, unless the broker detaches the link.
func (c *amqp10Conn) awaitOn(l *link, wanted func(wire.Performative) bool) (wire.Performative, error) {
	p, err := c.answers.take(c.patience, func(p wire.Performative) bool {
		detach, ok := p.(*wire.Detach)
		return ok && detach.Handle == l.remote || wanted(p)
	})
	if detach, ok := p.(*wire.Detach); ok {
		c.write(&wire.Detach{Handle: l.handle, Closed: detach.Closed})
		c.forget(l)
		return nil, whyEnded(detach.Error, "link")
	}
	return p, err
}

// put leaves a failure to be told by the reader, which may have the broker's reason.
func (c *amqp10Conn) put(data []byte) {
	if errors.Is(writeWithin(c.socket, c.patience, data), os.ErrDeadlineExceeded) {
		c.abandon()
	}
}

func (c *amqp10Conn) write(frames ...wire.Performative) {
	var out []byte
	for _, p := range frames {
		out = wire.AppendFrame(out, 0, p)
	}
	c.put(out)
}

func (c *amqp10Conn) flow() *wire.Flow {
	return &wire.Flow{NextIncomingID: wire.Some(c.framesIn.Load()), IncomingWindow: wideWindow, NextOutgoingID: c.framesOut, OutgoingWindow: wideWindow}
}

func (c *amqp10Conn) attach(a *wire.Attach) (*link, error) {
	for a.Handle = 0; c.links[a.Handle] != nil; {
		a.Handle++
	}
	c.handles++
	a.Name = cmp.Or(a.Name, fmt.Sprint("link-", c.handles))
	c.write(a)
	answer, err := await(c, func(b *wire.Attach) bool { return b.Name == a.Name && b.Role != a.Role })
	if err != nil {
		return nil, err
	}
	l := &link{handle: a.Handle, remote: answer.Handle, count: answer.InitialDeliveryCount, answer: answer}
	c.links[l.handle] = l
	if a.Role == wire.Receiver && answer.Source == nil || a.Role == wire.Sender && answer.Target == nil && answer.Coordinator == nil {
		_, err := c.awaitOn(l, func(wire.Performative) bool { return false })
		return nil, err
	}
	return l, nil
}

func (c *amqp10Conn) detach(l *link, closed bool) error {
	c.write(&wire.Detach{Handle: l.handle, Closed: closed})
	answer, err := await(c, func(d *wire.Detach) bool { return d.Handle == l.remote })
	if c.forget(l); err == nil && answer.Error != nil {
		return whyEnded(answer.Error, "link")
	}
	return err
}

// forget leaves nothing that a later link with the same handle could take for its own.
func (c *amqp10Conn) forget(l *link) {
	delete(c.links, l.handle)
	for found := true; found; {
		_, found, _ = c.arrivals.poll(l.owns)
	}
}

func (l *link) owns(a arrival) bool { return a.Handle == l.remote }

// noteFlow takes in the broker's window, and the credit of a link that we send on.
func (c *amqp10Conn) noteFlow(f *wire.Flow) {
	c.windowEnd = f.NextIncomingID.Value + f.IncomingWindow
	for _, l := range c.links {
		if f.Handle == wire.Some(l.remote) && l.answer.Role == wire.Receiver {
			l.limit = f.DeliveryCount.Value + f.LinkCredit.Value
		}
	}
}

// awaitFlow notes flows until done is true. It is given each of them, and nil at first.
func (c *amqp10Conn) awaitFlow(l *link, done func(*wire.Flow) bool) error {
	for f := (*wire.Flow)(nil); !done(f); c.noteFlow(f) {
		p, err := c.awaitOn(l, isFlow)
		if err != nil {
			return err
		}
		f = p.(*wire.Flow)
	}
	return nil
}

func isFlow(p wire.Performative) bool {
	_, ok := p.(*wire.Flow)
	return ok
}

// transfer sends a message within the link's credit and the session's window, and
// gives its delivery id.
func (c *amqp10Conn) transfer(l *link, message []byte, settled bool, txn []byte) (uint32, error) {
	id := c.delivered
	t := wire.Transfer{
		Handle: l.handle, DeliveryID: wire.Some(id), DeliveryTag: binary.BigEndian.AppendUint32(nil, id),
		MessageFormat: wire.Some[uint32](0), Settled: settled, State: wire.State{TxnID: txn},
	}
	for t.More = true; t.More; c.framesOut++ {
		if err := c.awaitFlow(l, func(*wire.Flow) bool { return int32(l.limit-l.count) > 0 && int32(c.windowEnd-c.framesOut) > 0 }); err != nil {
			return 0, err
		}
		part := message[:min(len(message), c.maxFrame-wire.MaxTransferOverhead)]
		message = message[len(part):]
		t.More = len(message) > 0
		c.put(append(t.Append(nil, 0, len(part)), part...))
	}
	c.delivered++
	l.count++
	return id, nil
}

// outcomes waits for the states of the deliveries from first to last.
func (c *amqp10Conn) outcomes(l *link, first, last uint32) ([]wire.State, error) {
	states := make([]wire.State, last-first+1)
	for missing := len(states); missing > 0; {
		p, err := c.awaitOn(l, func(p wire.Performative) bool {
			d, ok := p.(*wire.Disposition)
			return ok && d.Role == wire.Receiver && d.First <= last && d.Last >= first
		})
		if err != nil {
			return nil, err
		}
		d := p.(*wire.Disposition)
		for id := max(d.First, first); id <= min(d.Last, last); id++ {
			states[id-first] = d.State
			missing--
		}
	}
	for _, s := range states {
		if s.Kind == wire.Rejected {
			return nil, whyEnded(s.Error, "delivery")
		}
	}
	return states, nil
}

func (c *amqp10Conn) abandon() { _ = c.socket.Close() }
