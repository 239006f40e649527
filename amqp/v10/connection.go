package v10

import (
	"errors"

	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol"
)

// stage is how far the handshake has come.
type stage uint8

const (
	loggingIn stage = iota
	awaitingOpen
	opened
)

// connection is one client's protocol.Adapter.
type connection struct {
	driver  *protocol.Driver
	conn    *protocol.Conn
	options *Options
	limits  *core.Limits

	// Set by the handshake.
	stage     stage
	client    *core.Client
	out       output // the writer goroutine's, but for frameMax, which is fixed
	isQpidJMS bool
	// settlesWhatWasSeen says that the client ends a session only after it has settled
	// each delivery that its application has seen. Qpid JMS does from its release 1.0 on.
	settlesWhatWasSeen bool

	sessions map[uint16]*session // by channel, which is the same in both directions
	recent   *session            // the last one addressed, which saves the lookup
	owing    []*session          // sessions that may owe a disposition
	granting []*outbound         // links whose new credit is still to be acted on
	links    int                 // of all the sessions
	// receiving has the links on which a message is still arriving, and halfSent is the
	// memory of those messages.
	receiving map[*inbound]struct{}
	halfSent  int64
	// waitingResponses counts the management node's answers that wait for credit.
	waitingResponses int
	// returning says that the work since the last flush puts messages back in their queues.
	returning bool

	transactions    map[uint64]*transaction
	lastTransaction uint64
	temporaries     map[string]core.Temporary // by the client's names for them, such as /temp-queue/t

	// These are reused from frame to frame.
	transfer    wire.Transfer
	disposition wire.Disposition
	flow        wire.Flow
	incoming    content.Incoming
	publishing  core.Publishing
}

// HandleInput implements protocol.Adapter.
func (c *connection) HandleInput() error {
	alarmed := c.driver.Alarmed()
	for {
		f, n, err := wire.ParseFrame(c.conn.Buffered(), inboundFrameMax)
		if n == 0 {
			return err
		}
		c.conn.Discard(n)
		if alarmed && c.mustDefer(f) {
			c.deferFrame(f)
		} else if err := c.handleFrame(f); err != nil {
			return err
		}
	}
}

// handleFrame gives an error only if the connection must end.
func (c *connection) handleFrame(f wire.Frame) error {
	kind := f.Descriptor()
	switch {
	case len(f.Body) == 0:
		return nil
	case f.Type != wire.FrameAMQP:
		return refuse(wire.FramingError, "a SASL frame came after the login")
	case kind < wire.DescAttach || kind > wire.DescEnd:
		return c.handleConnectionFrame(f)
	}
	s := c.recent
	if s == nil || s.channel != f.Channel {
		if s = c.sessions[f.Channel]; s == nil {
			return refuse(wire.IllegalState, "%s came on channel %d, which has no session: begin one first", kind, f.Channel)
		}
		c.recent = s
	}
	if err := s.handleFrame(kind, f.Body); err != nil {
		if _, ok := errors.AsType[sessionError](err); !ok {
			return err
		}
		s.end(err)
	}
	if s.ending { // it has dropped the frame
		p, _, _ := wire.ParsePerformative(f.Body)
		c.doom(transactionOf(p), errSessionEnded)
	}
	return nil
}

func (c *connection) handleConnectionFrame(f wire.Frame) error {
	p, _, err := wire.ParsePerformative(f.Body)
	if err != nil {
		return err
	}
	switch p := p.(type) {
	case *wire.Begin:
		return c.begin(f.Channel, p)
	case *wire.Close:
		if !c.driver.Alarmed() { // or else a commit or an outcome may be among the deferred frames
			for _, s := range c.sessions {
				s.markUnseen(p.Error)
			}
			c.rollBack(func(*transaction) bool { return true })
		}
		c.granting = nil
		return protocol.ErrClientClosed
	}
	return refuse(wire.IllegalState, "%s came on a connection that is open", f.Descriptor())
}

// EndBatch implements protocol.Adapter. It acts on new credit, and sends the dispositions
// that are owed.
func (c *connection) EndBatch() {
	c.grantAll()
	for _, s := range c.owing {
		s.listed = false
		s.sendAccepted()
	}
	clear(c.owing)
	c.owing, c.returning = c.owing[:0], false
	c.transfer, c.disposition, c.flow, c.incoming = wire.Transfer{}, wire.Disposition{}, wire.Flow{}, content.Incoming{} // they point into the input
}

// reply answers once the client's earlier work is durable.
func (c *connection) reply(channel uint16, p wire.Performative) {
	c.client.Reply(&frameReply{&c.out, wire.AppendFrame(nil, channel, p)})
}
