package openwire

import (
	"errors"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol"
)

// connection is one client's protocol.Adapter. Its maps are made on first use.
type connection struct {
	driver        *protocol.Driver
	broker        *core.Broker
	conn          *protocol.Conn
	brokerVersion string

	// Set by the handshake.
	version       int32
	maxSilence    time.Duration
	maxFrame      int64
	limits        *core.Limits
	id            wire.Text
	identity      string // of its XA resource manager
	faultTolerant bool   // the client uses failover:
	client        *core.Client
	out           *output

	session    *core.Session // nil once the client has removed its connection
	decoder    wire.Decoder
	skip       int64 // bytes that are left of a frame which is too large
	publishing core.Publishing
	view       message.View // of publishing
	replay     replay
	outOfStep  bool // see errOutOfStep

	producers     members[*producer]
	consumers     members[*consumer]
	transactions  map[transactionKey]*transaction
	hasTransacted bool // it has had a transaction
	deferredTxs   map[transactionKey]bool
	starting      *consumer // to start once its ConsumerInfo has been answered
	advisories    *wire.ConsumerID
}

// HandleInput implements protocol.Adapter.
func (c *connection) HandleInput() error {
	alarmed := c.driver.Alarmed()
	for {
		skipped := min(c.skip, int64(len(c.conn.Buffered())))
		c.conn.Discard(int(skipped))
		c.skip -= skipped

		input := c.conn.Buffered()
		size := wire.FrameSize(input)
		if size > c.maxFrame && len(input) >= frameOverhead {
			if err := c.refuseLarge(input[:frameOverhead], size); err != nil {
				return err
			}
			continue
		}
		if size == 0 || size > int64(len(input)) {
			c.decoder = wire.Decoder{} // or its last message would keep a large frame in memory
			return nil
		}
		frame := input[:size]
		c.conn.Discard(len(frame))
		command, err := c.decoder.Decode(frame)
		if err != nil {
			return err
		}
		if alarmed && c.deferCommand(command, frame) {
			continue
		}
		if err := c.handle(command, frame); err != nil {
			return err
		}
	}
}

// EndBatch implements protocol.Adapter. Every response is a command's own.
func (*connection) EndBatch() {}

// refuseLarge fails a send by the start of its frame, and skips the rest. To end the
// connection would make failover: repeat that send for ever.
func (c *connection) refuseLarge(start []byte, size int64) error {
	tooLarge := fault.New(fault.Limit, "a frame of %d bytes is larger than the limits of %d for a body (max-body) and %d for properties (max-headers)",
		size, c.limits.MaxBody, c.limits.MaxHeaders)
	command, _ := c.decoder.Decode(start) // which ends too soon
	m, isMessage := command.(*wire.Message)
	if !isMessage || m.ID.IsNull() || c.session == nil {
		return tooLarge
	}
	c.skip = size
	c.finishSend(m, size, tooLarge)
	return nil
}

// handle acts on a command and answers it. Core keeps answers in order, and back until
// the work before them is durable. Few errors end the connection.
func (c *connection) handle(command wire.Command, frame []byte) error {
	if m, ok := command.(*wire.Message); ok && c.session != nil {
		c.finishSend(m, int64(len(m.Properties)+len(m.Content)), c.send(m, frame))
		return nil
	}
	switch command := command.(type) {
	case *wire.KeepAliveInfo:
		if c.replay.end(); command.ResponseRequired {
			c.client.ReplyNow(c.conn.Frames(keepAlive))
		}
		return nil
	case *wire.ShutdownInfo:
		return inCommand(protocol.ErrClientClosed, command)
	case *wire.BrokerInfo:
		return errNetwork
	case *wire.ConnectionInfo:
		if err := c.reopen(command); err != nil {
			return inCommand(err, command)
		}
		c.respond(command.Head(), nil)
		return nil
	case *wire.TransactionInfo:
		if c.session != nil {
			c.transact(command)
			return c.endIfOutOfStep(command)
		}
	}
	c.respond(command.Head(), c.act(command))
	if k := c.starting; k != nil {
		c.starting = nil
		k.start()
	}
	return c.endIfOutOfStep(command)
}

var errRemoved = fault.New(fault.WrongState, "the client has closed this connection")

func (c *connection) act(command wire.Command) error {
	if c.session == nil {
		if command.Type() == wire.TypeRemoveInfo {
			return nil
		}
		return errRemoved
	}
	switch command := command.(type) {
	case *wire.MessageAck:
		return c.ack(command)
	case *wire.MessagePull:
		c.replay.end()
		c.consumers.get(command.Consumer.Session, command.Consumer.Value).pull(command.Timeout)
	case *wire.ConsumerControl:
		c.replay.end()
		c.consumers.get(command.Consumer.Session, command.Consumer.Value).setPrefetch(int(command.Prefetch))
	case *wire.ConsumerInfo:
		return c.subscribe(command)
	case *wire.ProducerInfo:
		return c.addProducer(command)
	case *wire.RemoveInfo:
		c.remove(command)
	case *wire.RemoveSubscriptionInfo:
		return c.unsubscribe(command.Name.String())
	case *wire.DestinationInfo:
		return c.changeDestination(command)
	case *wire.SessionInfo, *wire.ConnectionControl: // a session is only a number in its members' ids
	default:
		return fault.New(fault.NotImplemented, "only a broker sends a command of type %d", command.Type())
	}
	return nil
}

// respond answers a command that asks for that. The error of any other goes to the
// application's ExceptionListener.
func (c *connection) respond(to *wire.Header, err error) {
	switch {
	case err == nil && to.ResponseRequired:
		c.client.Reply(&response{c.conn, to.CommandID})
	case err == nil:
	case to.ResponseRequired:
		c.reply(&wire.Response{Kind: wire.TypeExceptionResponse, CorrelationID: to.CommandID, Exception: exceptionOf(err)})
	default:
		c.conn.Log().Debug("OpenWire command refused", "user", c.client.User(), "reason", err)
		c.reply(&wire.ConnectionError{Exception: exceptionOf(err), ConnectionID: c.id})
	}
}

func (c *connection) reply(command wire.Command) {
	c.client.Reply(c.conn.Frames(wire.Append(nil, command)))
}

// response is the core.Reply to a command that has worked.
type response struct {
	conn      *protocol.Conn
	commandID int32
}

func (*response) Size() int { return 16 }

func (r *response) Write() error {
	return r.conn.Filled(wire.AppendResponse(r.conn.Space(), r.commandID))
}

// remove closes an object, and all that it has.
func (c *connection) remove(info *wire.RemoveInfo) {
	var consumers []*consumer
	var producers []*producer
	if info.Object != wire.TypeProducerID {
		c.replay.end()
	}
	switch info.Object {
	case wire.TypeProducerID:
		producers = c.producers.take(info.Session, info.Value)
	case wire.TypeConsumerID:
		consumers = c.consumers.take(info.Session, info.Value)
		if a := c.advisories; a != nil && a.Session == info.Session && a.Value == info.Value {
			c.advisories = nil
			c.client.StopWatchingTemporaries()
		}
	case wire.TypeSessionID:
		consumers, producers = c.consumers.takeSession(info.Session), c.producers.takeSession(info.Session)
	case wire.TypeConnectionID:
		consumers, producers = c.consumers.takeAll(), c.producers.takeAll()
	}
	for _, p := range producers {
		p.close()
	}
	for _, k := range consumers {
		k.prepareToLeave(info.LastDelivered)
	}
	if info.Object == wire.TypeConnectionID {
		c.client.Leave()
		c.session, c.transactions, c.advisories = nil, nil, nil
		return
	}
	for _, k := range consumers {
		k.leave()
	}
}

// Farewell implements protocol.Adapter. A broker that stops says nothing, so that
// failover: reconnects without the application's hearing of it.
func (c *connection) Farewell(cause error) protocol.Farewell {
	failed, _ := errors.AsType[*commandError](cause)
	switch {
	case errors.Is(cause, protocol.ErrShutdown), errors.Is(cause, protocol.ErrIdle), errors.Is(cause, errOutOfStep), c.version == 0:
		return protocol.Farewell{}
	case errors.Is(cause, protocol.ErrClientClosed) && failed == nil:
		return protocol.Farewell{}
	case errors.Is(cause, protocol.ErrClientClosed):
		return protocol.Farewell{Frames: wire.AppendResponse(nil, failed.commandID)}
	case failed == nil:
		return protocol.Farewell{Frames: wire.Append(nil, &wire.ConnectionError{Exception: exceptionOf(cause), ConnectionID: c.id})}
	}
	// The client gets a moment to close by itself, or failover: would try again at once.
	return protocol.Farewell{
		Frames:   wire.Append(nil, &wire.Response{Kind: wire.TypeExceptionResponse, CorrelationID: failed.commandID, Exception: exceptionOf(cause)}),
		Answered: isGoodbye,
	}
}

func isGoodbye(input []byte) (n int, done bool) {
	size := wire.FrameSize(input)
	if size <= wire.PrefixSize || size > int64(len(input)) {
		return 0, size > maxLoginFrame
	}
	t := wire.Type(input[wire.PrefixSize])
	return int(size), t == wire.TypeShutdownInfo || t == wire.TypeRemoveInfo
}
