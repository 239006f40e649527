package main

import (
	"crypto/rand"
	"io"
	"net"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/cairnmq/cairn/openwire/wire"
)

// javaClient speaks OpenWire as ActiveMQ's client does, with one session.
type javaClient struct {
	t    *testing.T
	conn net.Conn
	id   wire.Text
	sent int64
}

func (b testBroker) javaClient(clientID string) *javaClient {
	c := &javaClient{t: b.t, conn: must(net.Dial("tcp", b.STOMPAddr())), id: wire.NewText("ID:" + rand.Text())}
	b.t.Cleanup(func() { _ = c.conn.Close() })
	must(c.conn.Write(wire.Append(nil, wire.LooseFormat(wire.NewestVersion, 0, 0))))
	c.call(&wire.ConnectionInfo{ConnectionID: c.id, ClientID: wire.NewText(clientID), User: wire.Text("guest"), Password: wire.Text("guest")})
	c.call(&wire.SessionInfo{Session: wire.SessionID{Connection: c.id, Value: 1}})
	c.call(&wire.ProducerInfo{Producer: wire.ProducerID{Connection: c.id, Session: 1, Value: 1}})
	return c
}

// await skips all but the next command of that type, and fails at an exception.
func (c *javaClient) await(want wire.Type) wire.Command {
	c.t.Helper()
	for {
		frame := make([]byte, wire.PrefixSize)
		must(io.ReadFull(c.conn, frame))
		frame = append(frame, make([]byte, wire.FrameSize(frame)-wire.PrefixSize)...)
		must(io.ReadFull(c.conn, frame[wire.PrefixSize:]))
		switch command := must(new(wire.Decoder).Decode(frame)); command.Type() {
		case want:
			return command
		case wire.TypeExceptionResponse:
			c.t.Fatalf("the broker sent %s", command.(*wire.Response).Exception)
		}
	}
}

func (c *javaClient) call(command wire.Command) {
	c.t.Helper()
	command.Head().ResponseRequired = true
	must(c.conn.Write(wire.Append(nil, command)))
	c.await(wire.TypeResponse)
}

func javaQueue(name string) wire.Destination {
	return wire.Destination{Kind: wire.TypeQueue, Name: wire.NewText(name)}
}

// send gives the JMSMessageID.
func (c *javaClient) send(queue string, m wire.Message) string {
	c.t.Helper()
	c.sent++
	m.Producer, m.Destination, m.Persistent = wire.ProducerID{Connection: c.id, Session: 1, Value: 1}, javaQueue(queue), true
	m.ID = wire.MessageID{Producer: m.Producer, Sequence: c.sent}
	c.call(&m)
	return string(m.ID.AppendJMS(nil))
}

// receive takes a queue's first message, and settles it with that kind of ack.
func (c *javaClient) receive(queue string, kind wire.AckKind, cause wire.Exception) *wire.Message {
	c.t.Helper()
	c.sent++
	consumer := wire.ConsumerID{Connection: c.id, Session: 1, Value: c.sent}
	c.call(&wire.ConsumerInfo{Consumer: consumer, Destination: javaQueue(queue)})
	must(c.conn.Write(wire.Append(nil, &wire.MessagePull{Consumer: consumer, Destination: javaQueue(queue)})))
	m := &c.await(wire.TypeMessageDispatch).(*wire.MessageDispatch).Message
	c.call(&wire.MessageAck{Destination: javaQueue(queue), Consumer: consumer, Kind: kind, First: m.ID, Last: m.ID, Count: 1, Cause: cause})
	c.call(&wire.RemoveInfo{Object: wire.TypeConsumerID, Connection: c.id, Session: 1, Value: consumer.Value})
	return m
}

// amqp10Client is a session of an AMQP 1.0 library.
type amqp10Client struct {
	t       *testing.T
	session *amqp.Session
}

func (b testBroker) amqp10Client(containerID string) amqp10Client {
	conn := must(amqp.Dial(b.ctx, "amqp://guest:guest@"+b.AMQPAddr(), &amqp.ConnOptions{ContainerID: containerID}))
	b.t.Cleanup(func() { _ = conn.Close() })
	return amqp10Client{b.t, must(conn.NewSession(b.ctx, nil))}
}

func (c amqp10Client) send(queue string, m *amqp.Message) {
	c.t.Helper()
	check(c.t, must(c.session.NewSender(c.t.Context(), queue, nil)).Send(c.t.Context(), m, nil))
}

func (c amqp10Client) receive(queue string) *amqp.Message {
	c.t.Helper()
	receiver := must(c.session.NewReceiver(c.t.Context(), queue, &amqp.ReceiverOptions{Credit: -1}))
	check(c.t, receiver.IssueCredit(1))
	m := must(receiver.Receive(c.t.Context(), nil))
	check(c.t, receiver.AcceptMessage(c.t.Context(), m))
	check(c.t, receiver.Close(c.t.Context()))
	return m
}
