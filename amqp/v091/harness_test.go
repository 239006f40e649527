package v091

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol"
)

// patience bounds every wait, so that a broken test fails and does not hang.
const patience = 30 * time.Second

var loopback = protocol.Peer{Addr: "127.0.0.1:1", Loopback: true}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// check is for a test's own setup, where an error is not what it looks for.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

// testBroker is the adapter on a loopback port, over an in-memory disk.
type testBroker struct {
	t       testing.TB
	core    *core.Broker
	server  *protocol.Server
	handler protocol.Handler
	addr    string
}

func startBroker(t testing.TB, adjust ...func(*core.Options)) *testBroker {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	users := auth.NewRegistry(log)
	check(users.Replace([]auth.UserSpec{auth.Guest(), {Name: "alice", Password: "secret", AllVhosts: true}}))
	options := core.Options{Dir: "data", FS: vfs.NewMem(), Log: log, Auth: users, Limits: core.DefaultLimits()}
	for _, f := range adjust {
		f(&options)
	}
	b := &testBroker{t: t, core: must(core.Open(options))}
	b.server = protocol.NewServer(protocol.Options{Log: slog.New(slog.NewTextHandler(failOnWrite{t}, &slog.HandlerOptions{Level: slog.LevelError}))})
	b.handler = protocol.NewPort(b.core, Protocol(Options{Version: "1.2.3"}))
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	b.addr = ln.Addr().String()
	b.server.Accept(ln, nil, b.handler)
	t.Cleanup(func() {
		b.core.BeginShutdown()
		b.server.Shutdown()
		check(b.core.Close())
	})
	return b
}

// failOnWrite fails the test on a logged error, such as a recovered panic.
type failOnWrite struct{ t testing.TB }

func (w failOnWrite) Write(line []byte) (int, error) {
	w.t.Errorf("the server logged %s", line)
	return len(line), nil
}

// library opens a channel with amqp091-go.
func (b *testBroker) library() *amqp091.Channel {
	conn := must(amqp091.Dial("amqp://guest:guest@" + b.addr))
	b.t.Cleanup(func() { _ = conn.Close() })
	return must(conn.Channel())
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case v, ok := <-from:
		if !ok {
			t.Fatal("the channel closed")
		}
		return v
	case <-time.After(patience):
		t.Fatal("nothing arrived")
	}
	panic("unreachable")
}

// rawClient speaks frame by frame. Its methods use channel 1 unless they take one.
type rawClient struct {
	t      testing.TB
	conn   net.Conn
	frames *wire.Reader

	// What login will send.
	startOk wire.ConnectionStartOk
	tuneOk  wire.ConnectionTuneOk
	vhost   string
}

func allCapabilities() props.Table {
	var capabilities props.Table
	for _, name := range []string{capCancelNotify, capBlocked, capAuthFailureClose} {
		capabilities = capabilities.Append(name, props.Bool(true))
	}
	return props.Table(nil).Append("capabilities", props.Nested(capabilities))
}

func (b *testBroker) dial() *rawClient { return b.clientOn(must(net.Dial("tcp", b.addr))) }

// dialAs connects as if from peer.
func (b *testBroker) dialAs(peer protocol.Peer) *rawClient {
	near, far := net.Pipe()
	go b.server.ServeConn(far, peer, b.handler)
	return b.clientOn(near)
}

func (b *testBroker) clientOn(conn net.Conn) *rawClient {
	check(conn.SetDeadline(time.Now().Add(patience)))
	b.t.Cleanup(func() { _ = conn.Close() })
	return &rawClient{
		t: b.t, conn: conn, frames: wire.NewReader(conn, defaultFrameMax), vhost: "/",
		startOk: wire.ConnectionStartOk{ClientProperties: allCapabilities(), Mechanism: "PLAIN", Response: "\x00guest\x00guest"},
		tuneOk:  wire.ConnectionTuneOk{ChannelMax: 2047, FrameMax: defaultFrameMax},
	}
}

// connect logs in and opens channel 1.
func (b *testBroker) connect(adjust ...func(*rawClient)) *rawClient {
	b.t.Helper()
	c := b.dial()
	for _, f := range adjust {
		f(c)
	}
	c.login()
	c.openChannel(1)
	return c
}

func (c *rawClient) greet() *wire.ConnectionStart {
	c.t.Helper()
	c.write([]byte(wire.ProtocolHeader))
	return next[*wire.ConnectionStart](c, 0)
}

func (c *rawClient) login() {
	c.t.Helper()
	c.greet()
	c.sendOn(0, &c.startOk)
	next[*wire.ConnectionTune](c, 0)
	c.sendOn(0, &c.tuneOk, &wire.ConnectionOpen{VirtualHost: c.vhost})
	next[*wire.ConnectionOpenOk](c, 0)
	if c.tuneOk.FrameMax != 0 {
		c.frames = wire.NewReader(c.conn, int(c.tuneOk.FrameMax))
	}
}

func (c *rawClient) openChannel(id uint16) {
	c.t.Helper()
	c.sendOn(id, &wire.ChannelOpen{})
	next[*wire.ChannelOpenOk](c, id)
}

func (c *rawClient) write(frames ...[]byte) {
	c.t.Helper()
	var all []byte
	for _, f := range frames {
		all = append(all, f...)
	}
	if _, err := c.conn.Write(all); err != nil {
		c.t.Fatal(err)
	}
}

func encode(channel uint16, methods ...wire.Method) (frames []byte) {
	for _, m := range methods {
		frames = wire.AppendMethod(frames, channel, m)
	}
	return frames
}

func (c *rawClient) send(methods ...wire.Method) { c.sendOn(1, methods...) }

func (c *rawClient) sendOn(channel uint16, methods ...wire.Method) {
	c.t.Helper()
	c.write(encode(channel, methods...))
}

func message(m *wire.BasicPublish, view props.View, body string) []byte {
	return wire.AppendContent(encode(1, m), 1, view.AppendTo(nil), []byte(body), wire.MinFrameMax)
}

// to encodes a plain message for a queue.
func to(queue, body string) []byte {
	return message(&wire.BasicPublish{RoutingKey: queue}, props.View{}, body)
}

func (c *rawClient) frame() wire.Frame {
	c.t.Helper()
	f, err := c.frames.Next()
	if err != nil {
		c.t.Fatalf("waiting for a frame: %v", err)
	}
	return f
}

// next requires that the next frame is an M on that channel.
func next[M wire.Method](c *rawClient, channel uint16) M {
	c.t.Helper()
	f := c.frame()
	if f.Type != wire.FrameMethod {
		c.t.Fatalf("got a frame of type %d, want a method", f.Type)
	}
	got := must(wire.ParseMethod(f.Payload))
	m, ok := got.(M)
	if !ok || f.Channel != channel {
		c.t.Fatalf("got %s %+v on channel %d, want %T on channel %d", got.ID(), got, f.Channel, m, channel)
	}
	return m
}

// expect requires exactly these methods next.
func (c *rawClient) expect(methods ...wire.Method) {
	c.t.Helper()
	for _, want := range methods {
		if got := next[wire.Method](c, 1); !reflect.DeepEqual(got, want) {
			c.t.Fatalf("got %s %+v, want %s %+v", got.ID(), got, want.ID(), want)
		}
	}
}

func (c *rawClient) call(m, answer wire.Method) {
	c.t.Helper()
	c.send(m)
	c.expect(answer)
}

func (c *rawClient) content() (view props.View, body string) {
	c.t.Helper()
	h := must(wire.ParseHeader(c.frame().Payload))
	check(view.Parse(append(props.Block(nil), h.Props...)))
	var text strings.Builder
	for uint64(text.Len()) < h.BodySize {
		text.Write(c.frame().Payload)
	}
	return view, text.String()
}

// delivery requires a delivery of that body next.
func (c *rawClient) delivery(want string) *wire.BasicDeliver {
	c.t.Helper()
	m := next[*wire.BasicDeliver](c, 1)
	if _, body := c.content(); body != want {
		c.t.Fatalf("got the body %.40q, want %.40q", body, want)
	}
	return m
}

func (c *rawClient) declare(queue string) {
	c.t.Helper()
	c.send(&wire.QueueDeclare{Queue: queue, Durable: true})
	next[*wire.QueueDeclareOk](c, 1)
}

func (c *rawClient) consume(m wire.BasicConsume) {
	c.t.Helper()
	c.send(&m)
	next[*wire.BasicConsumeOk](c, 1)
}

// wantReady also proves that nothing else had been sent to the client.
func (c *rawClient) wantReady(queue string, want uint32) {
	c.t.Helper()
	c.send(&wire.QueueDeclare{Queue: queue, Passive: true})
	if got := next[*wire.QueueDeclareOk](c, 1).MessageCount; got != want {
		c.t.Fatalf("queue %s has %d ready, want %d", queue, got, want)
	}
}

func (c *rawClient) wantReply(code wire.Code, text string, wantCode wire.Code, wantStart string) {
	c.t.Helper()
	if want := wantCode.String() + " - " + wantStart; code != wantCode || !strings.HasPrefix(text, want) {
		c.t.Fatalf("closed with %d %q, want %d %q", code, text, wantCode, want)
	}
}

// wantChannelError requires channel.close next, and opens the channel again.
func (c *rawClient) wantChannelError(code wire.Code, start string) *wire.ChannelClose {
	c.t.Helper()
	m := next[*wire.ChannelClose](c, 1)
	c.wantReply(m.ReplyCode, m.ReplyText, code, start)
	c.send(&wire.ChannelCloseOk{})
	c.openChannel(1)
	return m
}

// wantConnectionError requires connection.close next, and then the end.
func (c *rawClient) wantConnectionError(code wire.Code, start string) {
	c.t.Helper()
	m := next[*wire.ConnectionClose](c, 0)
	c.wantReply(m.ReplyCode, m.ReplyText, code, start)
	_, _ = c.conn.Write(encode(0, &wire.ConnectionCloseOk{})) // the broker need not wait for it
	c.wantEnd()
}

func (c *rawClient) wantEnd() {
	c.t.Helper()
	if f, err := c.frames.Next(); !errors.Is(err, io.EOF) {
		c.t.Fatalf("got %+v, %v; want the end of the stream", f, err)
	}
}

func table(name string, v props.Value) props.Table { return props.Table(nil).Append(name, v) }
