package client

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/cairnmq/cairn/openwire/wire"
)

// openWireConn is an OpenWire connection at the level of commands.
type openWireConn struct {
	socket *net.TCPConn

	patience   time.Duration
	commands   int32
	responses  *mailbox[*wire.Response]
	dispatches *mailbox[dispatch]
	announced  sync.Map // the names of the temporary destinations that advisories have told of
}

type dispatch struct {
	*wire.MessageDispatch
	arrived time.Time
}

// dialOpenWire agrees on the format at the STOMP port, and does not log in.
func dialOpenWire(e Endpoint) (*openWireConn, error) {
	socket, err := e.dial(e.STOMP)
	if err != nil {
		return nil, err
	}
	c := &openWireConn{socket: socket, patience: e.Patience, responses: newMailbox[*wire.Response](), dispatches: newMailbox[dispatch]()}
	go func() {
		defer c.abandon() // a broker that is stopping waits for this
		err := c.read()
		c.responses.end(err)
		c.dispatches.end(err)
	}()
	const noKeepAlives = 0
	if err := c.write(wire.LooseFormat(wire.NewestVersion, noKeepAlives, noKeepAlives)); err != nil {
		c.abandon()
		return nil, err
	}
	return c, nil
}

func (c *openWireConn) read() error {
	reader := bufio.NewReader(c.socket)
	for {
		prefix, err := reader.Peek(wire.PrefixSize)
		if err != nil {
			return errClosed
		}
		frame := make([]byte, wire.FrameSize(prefix))
		if _, err := io.ReadFull(reader, frame); err != nil {
			return errClosed
		}
		command, err := new(wire.Decoder).Decode(frame)
		if err != nil {
			return err
		}
		switch command := command.(type) {
		case *wire.Response:
			c.responses.put(command)
		case *wire.MessageDispatch:
			if advice, ok := command.Message.Data.(*wire.DestinationInfo); ok {
				c.announced.Store(advice.Destination.Name.String(), true)
			} else {
				c.dispatches.put(dispatch{command, time.Now()})
			}
		case *wire.ConsumerControl:
			if command.Close {
				c.dispatches.end(errors.New("the broker closed the consumer"))
			}
		case *wire.ConnectionError:
			return refusalOf(command.Exception)
		}
	}
}

// exceptionCodes has the classes that JMS names for each kind of refusal.
var exceptionCodes = map[string]Code{
	"java.lang.SecurityException":              AccessRefused,
	"javax.jms.JMSSecurityException":           AccessRefused,
	"javax.jms.InvalidDestinationException":    NotFound,
	"javax.jms.InvalidClientIDException":       Locked,
	"javax.jms.JMSException":                   Precondition,
	"javax.jms.IllegalStateException":          Precondition,
	"javax.jms.InvalidSelectorException":       Precondition,
	"javax.jms.MessageFormatException":         Precondition,
	"javax.jms.ResourceAllocationException":    Precondition,
	"javax.jms.TransactionRolledBackException": Precondition,
	"javax.transaction.xa.XAException":         Precondition,
}

func refusalOf(e wire.Exception) error {
	const unknownXID, tryAgain = "xaErrorCode:-4", "xaErrorCode:-7"
	r := &Refusal{Code: exceptionCodes[e.Class.String()], Text: e.Message.String()}
	r.MayBeFailure = e.Class.String() == "javax.jms.JMSException" || strings.HasSuffix(r.Text, tryAgain)
	if strings.HasSuffix(r.Text, unknownXID) {
		r.Code = NotFound
	} else if r.Code == "" {
		r.Code = Code(e.Class)
	}
	return r
}

func (c *openWireConn) write(commands ...wire.Command) error {
	var out []byte
	for _, command := range commands {
		if head := command.Head(); head.CommandID == 0 { // one that is repeated keeps its number
			c.commands++
			head.CommandID = c.commands
		}
		out = wire.Append(out, command)
	}
	return writeWithin(c.socket, c.patience, out)
}

// request writes the commands at once, and waits until each has been answered.
func (c *openWireConn) request(commands ...wire.Command) error {
	_, _, err := c.exchange(commands...)
	return err
}

// exchange gives the last response, and how many commands succeeded before any failed.
func (c *openWireConn) exchange(commands ...wire.Command) (last *wire.Response, succeeded int, err error) {
	for _, command := range commands {
		command.Head().ResponseRequired = true
	}
	_ = c.write(commands...) // what the broker said last tells more
	for i, command := range commands {
		last, err = c.responses.take(c.patience, func(r *wire.Response) bool { return r.CorrelationID == command.Head().CommandID })
		if err != nil {
			return nil, i, fmt.Errorf("no response to a command of type %d: %w", command.Type(), err)
		}
		if last.Kind == wire.TypeExceptionResponse {
			return nil, i, refusalOf(last.Exception)
		}
	}
	return last, len(commands), nil
}

func (c *openWireConn) abandon() { _ = c.socket.Close() }
