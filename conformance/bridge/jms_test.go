package bridge

import (
	"crypto/rand"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/cairnmq/cairn/openwire/wire"
)

// jmsClient is an OpenWire connection that shows messages as they are on the wire.
type jmsClient struct {
	node
	socket     net.Conn
	id         wire.Text
	sent       int64
	consumers  int64
	dispatches []*wire.MessageDispatch
}

func readFrame(from io.Reader) ([]byte, wire.Command, error) {
	frame := make([]byte, wire.PrefixSize)
	if _, err := io.ReadFull(from, frame); err != nil {
		return nil, nil, err
	}
	frame = append(frame, make([]byte, wire.FrameSize(frame)-wire.PrefixSize)...)
	if _, err := io.ReadFull(from, frame[wire.PrefixSize:]); err != nil {
		return nil, nil, err
	}
	command, err := new(wire.Decoder).Decode(frame)
	return frame, command, err
}

func (n node) dialJMS(addr string) *jmsClient {
	n.Helper()
	socket, err := net.Dial("tcp", addr)
	n.must(err)
	n.Cleanup(func() { _ = socket.Close() })
	c := &jmsClient{node: n, socket: socket, id: wire.NewText("ID:test-" + rand.Text())}
	_, err = socket.Write(wire.Append(nil, wire.LooseFormat(wire.NewestVersion, 0, 0)))
	n.must(err)
	c.read()
	c.ask(&wire.ConnectionInfo{ConnectionID: c.id, ClientID: c.id, User: wire.Text("guest"), Password: wire.Text("guest")})
	c.ask(&wire.SessionInfo{Session: wire.SessionID{Connection: c.id, Value: 1}})
	c.ask(&wire.ProducerInfo{Producer: c.producer()})
	return c
}

func (c *jmsClient) producer() wire.ProducerID {
	return wire.ProducerID{Connection: c.id, Session: 1, Value: 1}
}

func (c *jmsClient) read() wire.Command {
	c.Helper()
	c.must(c.socket.SetReadDeadline(time.Now().Add(patience)))
	_, command, err := readFrame(c.socket)
	c.must(err)
	if d, ok := command.(*wire.MessageDispatch); ok {
		c.dispatches = append(c.dispatches, d)
	}
	return command
}

func (c *jmsClient) ask(command wire.Command) *wire.Response {
	c.Helper()
	command.Head().ResponseRequired = true
	_, err := c.socket.Write(wire.Append(nil, command))
	c.must(err)
	for {
		if r, ok := c.read().(*wire.Response); ok {
			if r.Kind == wire.TypeExceptionResponse {
				c.Fatalf("%T: %s", command, r.Exception.Message)
			}
			return r
		}
	}
}

func jmsQueue(name string) wire.Destination {
	return wire.Destination{Kind: wire.TypeQueue, Name: wire.NewText(name)}
}

func jmsTopic(name string) wire.Destination {
	return wire.Destination{Kind: wire.TypeTopic, Name: wire.NewText(name)}
}

// post gives each message its id and destination, and sends it.
func (c *jmsClient) post(to wire.Destination, messages ...*wire.Message) {
	c.Helper()
	for _, m := range messages {
		c.sent++
		m.Producer, m.ID, m.Destination = c.producer(), wire.MessageID{Producer: c.producer(), Sequence: c.sent}, to
		c.ask(m)
	}
}

// bytesMessages have the property n, which is their index.
func bytesMessages(bodies ...string) (messages []*wire.Message) {
	for i, body := range bodies {
		messages = append(messages, &wire.Message{
			Kind: wire.TypeBytesMessage, Content: []byte(body), Persistent: true, Priority: 4, Properties: wire.Map(nil).Append(wire.Text("n"), wire.Int32(int32(i))),
		})
	}
	return messages
}

// receive waits for messages, and removes them.
func (c *jmsClient) receive(queue string, count int) (got []*wire.Message) {
	c.Helper()
	c.consumers++
	consumer := wire.ConsumerID{Connection: c.id, Session: 1, Value: c.consumers}
	c.ask(&wire.ConsumerInfo{Consumer: consumer, Destination: jmsQueue(queue), Prefetch: int32(count)})
	for len(c.dispatches) < count {
		c.read()
	}
	for _, d := range c.dispatches[:count] {
		got = append(got, &d.Message)
	}
	c.ask(&wire.MessageAck{Destination: jmsQueue(queue), Consumer: consumer, Kind: wire.AckConsumed, First: got[0].ID, Last: got[count-1].ID, Count: int32(count)})
	c.ask(&wire.RemoveInfo{Object: wire.TypeConsumerID, Connection: c.id, Session: 1, Value: consumer.Value, LastDelivered: wire.NoneDelivered})
	c.dispatches = nil
	return got
}

// wantOnly checks too that the queue holds nothing else now.
func (c *jmsClient) wantOnly(queue string, bodies ...string) {
	c.Helper()
	bodies = append(slices.Clone(bodies), "end "+strconv.FormatInt(c.sent, 10))
	c.post(jmsQueue(queue), bytesMessages(bodies[len(bodies)-1])...)
	for i, m := range c.receive(queue, len(bodies)) {
		if string(m.Content) != bodies[i] {
			c.Fatalf("message %d of %s is %.40q; want %.40q", i, queue, m.Content, bodies[i])
		}
	}
}

func (c *jmsClient) prepared() []wire.TransactionID {
	c.Helper()
	return c.ask(&wire.TransactionInfo{ConnectionID: c.id, Operation: wire.Recover}).Transactions
}

func (c *jmsClient) wantPrepared(count int) {
	c.Helper()
	if got := c.prepared(); len(got) != count {
		c.Fatalf("%d branches are prepared; want %d", len(got), count)
	}
}
