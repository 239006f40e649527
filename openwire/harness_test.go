package openwire

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp"
)

const patience = 30 * time.Second

// disk is a file system in memory whose free space a test sets.
type disk struct {
	*vfs.MemFS
	full atomic.Bool
}

func (d *disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if d.full.Load() {
		return vfs.DiskUsage{TotalBytes: 1 << 40, UsedBytes: 1 << 40}, nil
	}
	return vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: 1 << 40}, nil
}

type testBroker struct {
	t       testing.TB
	limits  core.Limits
	options protocol.Options
	disk    *disk
	core    *core.Broker
	server  *protocol.Server
	port    *protocol.Port
	addr    string
	lastID  int
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBroker(t testing.TB, limits core.Limits) *testBroker {
	return startBrokerWith(t, limits, protocol.Options{})
}

func startBrokerWith(t testing.TB, limits core.Limits, options protocol.Options) *testBroker {
	b := &testBroker{t: t, limits: limits, options: options, disk: &disk{MemFS: vfs.NewCrashableMem()}}
	b.start()
	t.Cleanup(b.stop)
	return b
}

func (b *testBroker) start() {
	log := slog.New(failOnError{b.t})
	users := auth.NewRegistry(log)
	must(b.t, users.Replace([]auth.UserSpec{auth.Guest()}))
	var err error
	b.core, err = core.Open(core.Options{Dir: "data", FS: b.disk, Log: log, Auth: users, Limits: b.limits, DiskFreeLimit: 1 << 20})
	must(b.t, err)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(b.t, err)
	b.options.Log = log
	b.addr, b.server = ln.Addr().String(), protocol.NewServer(b.options)
	b.port = protocol.NewPort(b.core, stomp.Protocol(stomp.Options{}), Protocol(Options{Version: "test"}))
	b.server.Accept(ln, nil, b.port)
}

func (b *testBroker) stop() {
	b.core.BeginShutdown()
	b.server.Shutdown()
	must(b.t, b.core.Close())
}

// losePower starts again from what was synced.
func (b *testBroker) losePower() {
	left := b.disk.CrashClone(vfs.CrashCloneCfg{})
	b.stop()
	b.disk = &disk{MemFS: left}
	b.start()
}

func (b *testBroker) setAlarm(on bool) {
	b.disk.full.Store(on)
	for reason, changed := b.core.Alarm(); (reason != "") != on; reason, changed = b.core.Alarm() {
		<-changed
	}
}

func (b *testBroker) admin(use func(*core.Client) error) {
	b.t.Helper()
	c, err := b.core.ConnectAsBroker(core.DefaultVhost)
	must(b.t, err)
	defer c.Close()
	must(b.t, use(c))
}

// declare takes the names and values of settings.
func (b *testBroker) declare(queue string, settings ...string) {
	b.t.Helper()
	var args props.Table
	for pair := range slices.Chunk(settings, 2) {
		value := props.String(pair[1])
		if n, ok := value.WholeNumber(); ok {
			value = props.Int64(n)
		}
		args = args.Append(pair[0], value)
	}
	b.admin(func(c *core.Client) error {
		_, err := c.DeclareQueue(core.QueueSpec{Name: queue, Durable: true, Args: args})
		return err
	})
}

// holds checks a queue's messages, each as "body state failures".
func (b *testBroker) holds(queue string, want ...string) {
	b.t.Helper()
	var got []string
	b.admin(func(c *core.Client) error {
		page, _, err := c.Browse(queue, "", "", 100)
		for _, m := range page {
			got = append(got, fmt.Sprintf("%s %s %d", m.Message.Body, m.State, m.Failures))
		}
		return err
	})
	if !slices.Equal(got, want) {
		b.t.Fatalf("%s holds %q, want %q", queue, got, want)
	}
}

// client acts as ActiveMQ's does. All its members are of session 1 unless a test says otherwise.
type client struct {
	t        testing.TB
	nc       net.Conn
	in       *bufio.Reader
	id       wire.Text
	lastID   int32
	sequence int64
	waiting  []wire.Command // what has come while it waited for a response
}

func (b *testBroker) dial(id string) *client {
	b.t.Helper()
	nc, err := net.Dial("tcp", b.addr)
	must(b.t, err)
	b.t.Cleanup(func() { _ = nc.Close() })
	return &client{t: b.t, nc: nc, in: bufio.NewReader(nc), id: wire.Text(id)}
}

func (b *testBroker) connect() *client {
	b.t.Helper()
	b.lastID++
	return b.dial(fmt.Sprint("ID:test-", b.lastID)).login(false)
}

// reconnect is what failover: does. The old socket stays open.
func (b *testBroker) reconnect(old *client) *client {
	b.t.Helper()
	c := b.dial(string(old.id))
	c.sequence = old.sequence
	return c.login(true)
}

func (c *client) login(again bool) *client {
	c.t.Helper()
	c.write(wire.LooseFormat(wire.NewestVersion, 0, 0))
	c.ok(&wire.ConnectionInfo{ConnectionID: c.id, ClientID: c.id, FaultTolerant: true, Reconnect: again})
	c.waiting = nil
	return c
}

func (c *client) write(command wire.Command) {
	c.t.Helper()
	c.lastID++
	command.Head().CommandID = c.lastID
	_, err := c.nc.Write(wire.Append(nil, command))
	must(c.t, err)
}

func (c *client) read() (wire.Command, error) {
	_ = c.nc.SetReadDeadline(time.Now().Add(patience))
	prefix, err := c.in.Peek(wire.PrefixSize)
	if err != nil {
		return nil, err
	}
	frame := make([]byte, wire.FrameSize(prefix))
	if _, err := io.ReadFull(c.in, frame); err != nil {
		return nil, err
	}
	return new(wire.Decoder).Decode(frame)
}

// ask sends a command that wants a response, and gives the function that waits for that.
func (c *client) ask(command wire.Command) func() *wire.Response {
	c.t.Helper()
	command.Head().ResponseRequired = true
	c.write(command)
	id := c.lastID
	return func() *wire.Response {
		c.t.Helper()
		for i := 0; ; i++ {
			if i == len(c.waiting) {
				got, err := c.read()
				must(c.t, err)
				c.waiting = append(c.waiting, got)
			}
			if r, ok := c.waiting[i].(*wire.Response); ok && r.CorrelationID == id {
				c.waiting = slices.Delete(c.waiting, i, i+1)
				return r
			}
		}
	}
}

func (c *client) ok(command wire.Command) *wire.Response {
	c.t.Helper()
	r := c.ask(command)()
	if r.Kind == wire.TypeExceptionResponse {
		c.t.Fatalf("%T failed: %s: %s", command, r.Exception.Class, r.Exception.Message)
	}
	return r
}

func (c *client) fails(command wire.Command, class, text string) {
	c.t.Helper()
	if e := c.ask(command)().Exception; !strings.HasSuffix(e.Class.String(), "."+class) || !strings.Contains(e.Message.String(), text) {
		c.t.Fatalf("%T gave %q: %q, want a %s with %q", command, e.Class, e.Message, class, text)
	}
}

// sync returns once the broker has acted on all that came before.
func (c *client) sync() {
	c.t.Helper()
	c.ok(&wire.SessionInfo{})
}

// next gives the next command that is no response.
func next[C wire.Command](c *client) C {
	c.t.Helper()
	if len(c.waiting) == 0 {
		got, err := c.read()
		must(c.t, err)
		c.waiting = append(c.waiting, got)
	}
	command, ok := c.waiting[0].(C)
	if !ok {
		c.t.Fatalf("got %+v, want a %T", c.waiting[0], command)
	}
	c.waiting = c.waiting[1:]
	return command
}

func (c *client) nothingMore() {
	c.t.Helper()
	if c.sync(); len(c.waiting) > 0 {
		c.t.Fatalf("got %+v too", c.waiting[0])
	}
}

func queue(name string) wire.Destination { return place{wire.TypeQueue, name}.onWire() }
func topic(name string) wire.Destination { return place{wire.TypeTopic, name}.onWire() }

func (c *client) message(to wire.Destination, text string) *wire.Message {
	c.sequence++
	producer := wire.ProducerID{Connection: c.id, Session: 1, Value: 1}
	return &wire.Message{
		Kind: wire.TypeTextMessage, Producer: producer, ID: wire.MessageID{Producer: producer, Sequence: c.sequence},
		Destination: to, Persistent: true, Priority: 4, Content: wire.AppendTextContent(nil, wire.NewText(text)),
	}
}

func (c *client) send(to string, texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		c.ok(c.message(queue(to), text))
	}
}

func (c *client) sendIn(tx wire.TransactionID, to, text string) {
	m := c.message(queue(to), text)
	m.Transaction = tx
	c.write(m)
}

func (c *client) consumerID(n int64) wire.ConsumerID {
	return wire.ConsumerID{Connection: c.id, Session: 1, Value: n}
}

func (c *client) consume(n int64, from wire.Destination, prefetch int32) {
	c.t.Helper()
	c.ok(&wire.ConsumerInfo{Consumer: c.consumerID(n), Destination: from, Prefetch: prefetch})
}

func (c *client) closeConsumer(n, lastDelivered int64) {
	c.t.Helper()
	c.ok(&wire.RemoveInfo{Object: wire.TypeConsumerID, Connection: c.id, Session: 1, Value: n, LastDelivered: lastDelivered})
}

func (c *client) receive(text string, redeliveries int32) *wire.MessageDispatch {
	c.t.Helper()
	d := next[*wire.MessageDispatch](c)
	if got, _ := wire.TextContent(d.Message.Content); got.String() != text || d.Message.RedeliveryCounter != redeliveries {
		c.t.Fatalf("got %q after %d deliveries, want %q after %d", got, d.Message.RedeliveryCounter, text, redeliveries)
	}
	return d
}

func ack(kind wire.AckKind, tx wire.TransactionID, deliveries ...*wire.MessageDispatch) *wire.MessageAck {
	first, last := deliveries[0], deliveries[len(deliveries)-1]
	return &wire.MessageAck{Kind: kind, Transaction: tx, Consumer: last.Consumer, First: first.Message.ID, Last: last.Message.ID, Count: int32(len(deliveries))}
}

func poison(cause string, deliveries ...*wire.MessageDispatch) *wire.MessageAck {
	a := ack(wire.AckPoison, none, deliveries...)
	a.Cause = wire.Exception{Class: wire.Text("java.lang.Throwable"), Message: wire.Text(cause)}
	return a
}

var none wire.TransactionID

func step(tx wire.TransactionID, operation wire.Operation) *wire.TransactionInfo {
	return &wire.TransactionInfo{Transaction: tx, Operation: operation}
}

func (c *client) begin() wire.TransactionID {
	tx := wire.TransactionID{Kind: wire.TypeLocalTransaction, Connection: c.id, Value: int64(c.lastID)}
	c.write(step(tx, wire.Begin))
	return tx
}

func xid(name string) wire.TransactionID {
	return wire.TransactionID{Kind: wire.TypeXATransaction, FormatID: 1, Global: []byte(name), Branch: []byte{0}}
}
