package stress

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

// excess is a way to go past a limit. It gives the broker's refusal.
type excess struct {
	key     string
	only    client.Protocol // or both
	low     cairn.Limits    // makes it quick to get there
	attempt func(b target, p client.Protocol, limits cairn.Limits) error
}

var spare = client.Queue("spare")

func send(b target, p client.Protocol, m client.Message) error {
	return b.connect(p).TryPublish(spare, m)
}

func selecting(b target, p client.Protocol, selector string) error {
	_, err := b.connect(p).TrySubscribe(spare, client.Options{Selector: selector})
	return err
}

// within fails if one of the first n attempts is refused, and gives the next one's error.
func within(b target, n int, attempt func(i int) error) error {
	for i := range n {
		b.must(attempt(i))
	}
	return attempt(n)
}

var excesses = []excess{
	{"max-body", "", cairn.Limits{MaxBody: 1000}, func(b target, p client.Protocol, l cairn.Limits) error {
		return send(b, p, client.Message{Body: strings.Repeat("x", int(l.MaxBody)+1)})
	}},
	{"max-body", "", cairn.Limits{MaxBody: 1000}, func(b target, p client.Protocol, l cairn.Limits) error {
		return b.refusalOf(p, announce(p, l.MaxBody+1)) // before any of it has come
	}},
	{"max-headers", client.STOMP, cairn.Limits{MaxHeaders: 1000}, func(b target, p client.Protocol, l cairn.Limits) error {
		return send(b, p, client.Message{Headers: client.Table{"h": strings.Repeat("x", l.MaxHeaders)}})
	}},
	{"max-headers", client.AMQP, cairn.Limits{MaxHeaders: 1000}, func(b target, p client.Protocol, l cairn.Limits) error {
		headers := props.Table(nil).Append("h", props.String(strings.Repeat("x", l.MaxHeaders)))
		return b.refusalOf(p, amqpLoginTo("/", 0).publish("", spare.Name(), headers, ""))
	}},
	{"frame_max", client.AMQP, cairn.Limits{}, func(b target, p client.Protocol, _ cairn.Limits) error {
		return b.refusalOf(p, wire.AppendPrefix(amqpLogin(), wire.FrameMethod, 1, 1<<30))
	}},
	{"max-nesting", client.AMQP, cairn.Limits{MaxNesting: 5}, func(b target, p client.Protocol, l cairn.Limits) error {
		headers := client.Table{}
		for range l.MaxNesting + 1 {
			headers = client.Table{strings.Repeat("n", 250): headers}
		}
		return send(b, p, client.Message{Headers: headers})
	}},
	{"max-nesting", "", cairn.Limits{MaxNesting: 5}, func(b target, p client.Protocol, l cairn.Limits) error {
		return selecting(b, p, strings.Repeat("(", l.MaxNesting+1)+"a"+strings.Repeat(")", l.MaxNesting+1))
	}},
	{"max-selector", "", cairn.Limits{MaxSelector: 100}, func(b target, p client.Protocol, l cairn.Limits) error {
		return selecting(b, p, strings.Repeat("a", l.MaxSelector+1))
	}},
	{"max-transaction-size", "", cairn.Limits{MaxTransactionSize: 100_000}, func(b target, p client.Protocol, l cairn.Limits) error {
		c, body := b.connect(p), strings.Repeat("x", int(l.MaxTransactionSize/64))
		c.Begin()
		for range 64 {
			if err := c.TrySend(spare, body); err != nil {
				return err
			}
		}
		return nil
	}},
	{"max-transaction-age", "", cairn.Limits{MaxTransactionAge: 50 * time.Millisecond}, func(b target, p client.Protocol, l cairn.Limits) error {
		c := b.connect(p)
		c.Begin()
		c.Send(spare, "slow")
		time.Sleep(l.MaxTransactionAge + 2*time.Millisecond)
		return c.TryCommit()
	}},
	{"max-in-flight-bytes", "", cairn.Limits{MaxInFlightBytes: mib}, func(b target, p client.Protocol, l cairn.Limits) (err error) {
		// Each client's transaction stays open, and is within its own limit.
		body := strings.Repeat("x", 100_000)
		for held := int64(0); held <= 2*l.MaxInFlightBytes && err == nil; {
			c := b.connect(p)
			defer c.Abandon()
			c.Begin()
			for i := 0; i < 5 && err == nil; i++ {
				held, err = held+int64(len(body)), c.TrySend(spare, body)
			}
		}
		return err
	}},
	{"max-prefetch", client.AMQP, cairn.Limits{MaxPrefetch: 3}, func(b target, _ client.Protocol, l cairn.Limits) error {
		ch, err := b.dialAMQP().Channel()
		b.must(err)
		for range l.MaxPrefetch + 1 {
			b.must(ch.Publish("", spare.Name(), false, false, amqp.Publishing{}))
		}
		return within(b, l.MaxPrefetch, func(int) error {
			_, _, err := ch.Get(spare.Name(), false)
			return err
		})
	}},
	{"max-queues", "", cairn.Limits{MaxQueues: 10}, func(b target, p client.Protocol, l cairn.Limits) (err error) {
		c := b.connect(p)
		for i := 0; i <= l.MaxQueues && err == nil; i++ {
			err = c.TryDeclare(fmt.Sprint(p, i), nil)
		}
		return err
	}},
	{"max-consumers", "", cairn.Limits{MaxConsumers: 3}, func(b target, p client.Protocol, l cairn.Limits) error {
		c := b.connect(p)
		return within(b, l.MaxConsumers, func(int) error {
			_, err := c.TrySubscribe(spare, client.Options{})
			return err
		})
	}},
	{"max-channels", client.AMQP, cairn.Limits{MaxChannels: 3}, func(b target, p client.Protocol, l cairn.Limits) error {
		frames := amqpLogin()
		for id := range l.MaxChannels {
			frames = frames.on(uint16(id+2), &wire.ChannelOpen{})
		}
		return b.refusalOf(p, frames)
	}},
	{"max-connections", "", cairn.Limits{MaxConnections: 3}, func(b target, p client.Protocol, l cairn.Limits) (err error) {
		for i := 0; i <= l.MaxConnections && err == nil; i++ {
			_, err = client.Dial(b.T, p, b.endpoint)
		}
		return err
	}},
	{"login-timeout", "", cairn.Limits{LoginTimeout: 50 * time.Millisecond}, func(b target, p client.Protocol, _ cairn.Limits) error {
		return b.refusalOf(p, []byte(stalls[p]))
	}},
}

// stalls are the beginnings of logins.
var stalls = map[client.Protocol]string{client.AMQP: wire.ProtocolHeader, client.STOMP: "CONNECT\nlogin:"}

// announce logs in, and starts a message whose body never comes.
func announce(p client.Protocol, size int64) []byte {
	if p == client.STOMP {
		return fmt.Appendf([]byte(stompLogin), "SEND\ndestination:%s\ncontent-length:%d\n\nx", spare, size)
	}
	return wire.AppendBody(wire.AppendHeader(amqpLogin().do(&wire.BasicPublish{}), 1, uint64(size), []byte{0, 0}), 1, []byte("x"), frameMax)
}

// open writes to a new socket, and reads nothing.
func (b target) open(p client.Protocol, input []byte) net.Conn {
	socket, err := net.Dial("tcp", map[client.Protocol]string{client.AMQP: b.endpoint.AMQP, client.STOMP: b.endpoint.STOMP}[p])
	b.must(err)
	b.Cleanup(func() { _ = socket.Close() })
	b.must(socket.SetDeadline(time.Now().Add(patience)))
	_, err = socket.Write(input)
	b.must(err)
	return socket
}

// refusalOf gives the first error that the broker answers with.
func (b target) refusalOf(p client.Protocol, input []byte) error {
	socket := b.open(p, input)
	defer socket.Close()
	if p == client.STOMP {
		output, err := io.ReadAll(socket)
		b.must(err)
		return errors.New(string(output))
	}
	for frames := wire.NewReader(socket, frameMax); ; {
		frame, err := frames.Next()
		b.must(err)
		switch m, _ := wire.ParseMethod(frame.Payload); m := m.(type) {
		case *wire.ConnectionClose:
			return errors.New(m.ReplyText)
		case *wire.ChannelClose:
			return errors.New(m.ReplyText)
		}
	}
}

func (b target) dialAMQP() *client.AMQPConn {
	conn, err := client.DialAMQP(b.endpoint)
	b.must(err)
	b.Cleanup(conn.Abandon)
	return conn
}

func (e excess) protocols() []client.Protocol {
	if e.only != "" {
		return []client.Protocol{e.only}
	}
	return protocols
}

func (e excess) mustBeRefused(b target, p client.Protocol, limits cairn.Limits) {
	b.Helper()
	if err := e.attempt(b, p, limits); err == nil || !strings.Contains(err.Error(), e.key) {
		b.Errorf("past %s over %s, the answer is: %.500v", e.key, p, err)
	}
}

func embed(t *testing.T, limits cairn.Limits) target {
	b := cairn.StartTest(t, cairn.Config{Limits: limits, Queues: []cairn.Queue{{Name: spare.Name()}}, Log: cairn.LogConfig{Level: "error"}})
	return newTarget(t, b.AMQPAddr(), b.STOMPAddr())
}

func TestARefusalNamesItsLimit(t *testing.T) {
	for _, e := range excesses {
		for _, p := range e.protocols() {
			t.Run(e.key+" "+string(p), func(t *testing.T) { e.mustBeRefused(embed(t, e.low), p, e.low) })
		}
	}
}

func TestEveryLimitIsDocumentedAndTried(t *testing.T) {
	docs, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	tried := map[string]bool{}
	for _, e := range excesses {
		tried[e.key] = true
	}
	for field := range reflect.TypeFor[cairn.Limits]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if documented := strings.Contains(string(docs), "| `"+key+"` |"); !documented || !tried[key] {
			t.Errorf("%s: documented %t, tried %t", key, documented, tried[key])
		}
	}
}

func TestADeclaredLengthAllocatesNothing(t *testing.T) {
	const clients, allowance = 100, 256 << 10
	size := core.DefaultLimits().MaxBody
	for name, c := range map[string]struct {
		protocol client.Protocol
		input    []byte
	}{
		"an AMQP body":               {client.AMQP, announce(client.AMQP, size)},
		"an AMQP frame":              {client.AMQP, wire.AppendPrefix(amqpLoginTo("/", 0), wire.FrameMethod, 1, mib)},
		"a STOMP body":               {client.STOMP, announce(client.STOMP, size)},
		"an AMQP frame before login": {client.AMQP, wire.AppendPrefix([]byte(wire.ProtocolHeader), wire.FrameMethod, 0, int(size))},
		"a STOMP body before login":  {client.STOMP, fmt.Appendf(nil, "CONNECT\ncontent-length:%d\n\n", size)},
	} {
		t.Run(name, func(t *testing.T) {
			b := embed(t, cairn.Limits{})
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for range clients {
				socket := b.open(c.protocol, c.input).(*net.TCPConn)
				b.must(socket.CloseWrite())
				_, err := io.Copy(io.Discard, socket) // so the broker has seen it all
				b.must(err)
			}
			runtime.ReadMemStats(&after)
			if each := (after.TotalAlloc - before.TotalAlloc) / clients; each > allowance {
				t.Errorf("each client cost %d bytes", each)
			}
		})
	}
}
