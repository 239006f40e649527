package bridge

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"

	amqpwire "github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/stomp/wire"
)

// The mocks answer as other brokers do, in the few ways that the tests need.
// peers_test.go runs the same cases against the real ones.

// listen serves each connection to a new loopback port, until the test ends.
func listen(t *testing.T, serve func(net.Conn)) string {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return l.Addr().String()
}

// stompMock gives a receipt for every frame, and delivers its backlog to each
// subscriber.
type stompMock struct {
	addr    string
	server  string
	backlog []*wire.Frame
	stream  bool // its queues are RabbitMQ streams

	mu     sync.Mutex
	frames []*wire.Frame // that it has been sent
}

func (m *stompMock) start(t *testing.T) *stompMock {
	m.addr = listen(t, m.serve)
	return m
}

func (m *stompMock) end(destination string) object { return endAt("stomp", m.addr, destination) }

func (m *stompMock) serve(conn net.Conn) {
	reader := wire.NewReader(conn)
	reader.Limits = wire.Limits{MaxHeaderBytes: 1 << 20, MaxBody: 1 << 20}
	write := func(f *wire.Frame) { _, _ = conn.Write(wire.AppendFrame(nil, wire.V12, f)) }
	for {
		f, err := reader.Read()
		if err != nil {
			return
		}
		m.record(f)
		atOffset := f.Text("x-stream-offset") != ""
		if f.Command == wire.Connect {
			reader.Version = wire.V12
			write(wire.NewFrame(wire.Connected, nil, "version", "1.2", "server", m.server))
		} else if atOffset && !m.stream {
			write(wire.NewFrame(wire.Error, nil, "message", "precondition_failed"))
			return
		}
		if receipt := f.Text("receipt"); receipt != "" {
			write(wire.NewFrame(wire.Receipt, nil, "receipt-id", receipt))
		}
		if f.Command == wire.Disconnect {
			return
		}
		if f.Command == wire.Subscribe && !m.stream {
			for i, message := range m.backlog {
				id := "ID:" + strconv.Itoa(i)
				delivery := wire.NewFrame(wire.Message, message.Body, "message-id", id, "ack", id)
				delivery.Headers = append(delivery.Headers, message.Headers...)
				write(delivery)
			}
		}
	}
}

func (m *stompMock) record(f *wire.Frame) {
	kept := &wire.Frame{Command: f.Command, Body: bytes.Clone(f.Body)}
	for _, h := range f.Headers {
		kept.Headers = append(kept.Headers, wire.Header{Name: bytes.Clone(h.Name), Value: bytes.Clone(h.Value)})
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.frames = append(m.frames, kept)
}

func (m *stompMock) received(command wire.Command) []*wire.Frame {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.frames), func(f *wire.Frame) bool { return f.Command != command })
}

func message(body string, headers ...string) *wire.Frame {
	return wire.NewFrame(wire.Message, []byte(body), headers...)
}

// amqpMock is a RabbitMQ whose queue has one message.
type amqpMock struct {
	exchange, key string
	properties    props.View
}

func (m *amqpMock) end(t *testing.T, destination string) object {
	return endAt("amqp", listen(t, m.serve), destination)
}

func (m *amqpMock) serve(conn net.Conn) {
	if _, err := io.ReadFull(conn, make([]byte, len(amqpwire.ProtocolHeader))); err != nil {
		return
	}
	server := props.Table(nil).Append("product", props.String("RabbitMQ")).Append("version", props.String("4.2.5"))
	out := amqpwire.AppendMethod(nil, 0, &amqpwire.ConnectionStart{VersionMinor: 9, ServerProperties: server, Mechanisms: "PLAIN", Locales: "en_US"})
	for reader := amqpwire.NewReader(conn, 1<<17); ; {
		if _, err := conn.Write(out); err != nil {
			return
		}
		f, err := reader.Next()
		if err != nil {
			return
		}
		method, _ := amqpwire.ParseMethod(f.Payload)
		out = m.answer(f.Channel, method)
	}
}

func (m *amqpMock) answer(channel uint16, method amqpwire.Method) []byte {
	var reply amqpwire.Method
	switch method := method.(type) {
	case *amqpwire.ConnectionStartOk:
		reply = &amqpwire.ConnectionTune{FrameMax: 1 << 17}
	case *amqpwire.ConnectionOpen:
		reply = &amqpwire.ConnectionOpenOk{}
	case *amqpwire.ConnectionClose:
		reply = &amqpwire.ConnectionCloseOk{}
	case *amqpwire.ChannelOpen:
		reply = &amqpwire.ChannelOpenOk{}
	case *amqpwire.ChannelClose:
		reply = &amqpwire.ChannelCloseOk{}
	case *amqpwire.QueueDeclare:
		reply = &amqpwire.QueueDeclareOk{Queue: method.Queue}
	case *amqpwire.BasicQos:
		reply = &amqpwire.BasicQosOk{}
	case *amqpwire.TxSelect:
		reply = &amqpwire.TxSelectOk{}
	case *amqpwire.TxCommit:
		reply = &amqpwire.TxCommitOk{}
	case *amqpwire.BasicConsume:
		return m.consume(channel, method)
	default:
		return nil
	}
	return amqpwire.AppendMethod(nil, channel, reply)
}

func (m *amqpMock) consume(channel uint16, c *amqpwire.BasicConsume) []byte {
	if _, atOffset := c.Arguments.Get("x-stream-offset"); atOffset {
		return amqpwire.AppendMethod(nil, channel, &amqpwire.ChannelClose{ReplyCode: amqpwire.PreconditionFailed})
	}
	out := amqpwire.AppendMethod(nil, channel, &amqpwire.BasicConsumeOk{ConsumerTag: c.ConsumerTag})
	out = amqpwire.AppendMethod(out, channel, &amqpwire.BasicDeliver{ConsumerTag: c.ConsumerTag, DeliveryTag: 1, Exchange: m.exchange, RoutingKey: m.key})
	return amqpwire.AppendContent(out, channel, m.properties.AppendTo(nil), []byte("body"), 1<<17)
}

// asOlderCairn gives the address of a broker that does not offer x-bridge-origins.
// That is in the first thing that a broker writes, over either protocol.
func asOlderCairn(t *testing.T, addr string) string {
	return listen(t, func(client net.Conn) {
		broker, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
		if err != nil {
			return
		}
		go func() {
			defer broker.Close()
			_, _ = io.Copy(broker, client)
		}()
		greeting := make([]byte, 4096)
		n, _ := broker.Read(greeting)
		_, _ = client.Write(bytes.Replace(greeting[:n], []byte("x-bridge-origins"), []byte("x-something-else"), 1))
		_, _ = io.Copy(client, broker)
	})
}
