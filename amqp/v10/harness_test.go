package v10

import (
	"bytes"
	"encoding/binary"
	"io"
	"log/slog"
	"math"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	v091 "github.com/cairnmq/cairn/amqp/v091"
	"github.com/cairnmq/cairn/amqp/v10/wire"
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

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// testBroker is the AMQP port on loopback, over an in-memory disk.
type testBroker struct {
	t       testing.TB
	disk    *vfs.MemFS
	options core.Options
	adapter Options
	core    *core.Broker
	server  *protocol.Server
	handler protocol.Handler
	addr    string
}

func startBroker(t testing.TB, adjust ...func(*testBroker)) *testBroker {
	log := slog.New(slog.DiscardHandler)
	b := &testBroker{t: t, disk: vfs.NewCrashableMem(), adapter: Options{Version: "1.2.3"}}
	b.options = core.Options{Dir: "data", FS: b.disk, Log: log, Auth: auth.NewRegistry(log)}
	check(b.options.Auth.Replace([]auth.UserSpec{auth.Guest()}))
	for _, f := range adjust {
		f(b)
	}
	b.start()
	t.Cleanup(b.stop)
	return b
}

func (b *testBroker) start() {
	b.core = must(core.Open(b.options))
	b.server = protocol.NewServer(protocol.Options{Log: slog.New(slog.NewTextHandler(failOnWrite{b.t}, &slog.HandlerOptions{Level: slog.LevelError}))})
	b.handler = protocol.NewPort(b.core, v091.Protocol(v091.Options{}), Protocol(b.adapter))
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	b.addr = ln.Addr().String()
	b.server.Accept(ln, nil, b.handler)
}

func (b *testBroker) stop() {
	b.core.BeginShutdown()
	b.server.Shutdown()
	check(b.core.Close())
}

// losePower starts again from what has been synced.
func (b *testBroker) losePower(clients ...*client) {
	b.disk = b.disk.CrashClone(vfs.CrashCloneCfg{})
	for _, c := range clients {
		_ = c.conn.Close()
	}
	b.stop()
	b.options.FS = b.disk
	b.start()
}

// failOnWrite fails the test on a logged error, such as a recovered panic.
type failOnWrite struct{ t testing.TB }

func (w failOnWrite) Write(line []byte) (int, error) {
	w.t.Errorf("the server logged %s", line)
	return len(line), nil
}

// operate acts on the broker with every permission.
func (b *testBroker) operate(act func(*core.Client)) {
	operator := must(b.core.ConnectAsBroker(core.DefaultVhost))
	defer operator.Close()
	act(operator)
}

func (b *testBroker) declare(queue string, args props.Table) {
	b.operate(func(c *core.Client) { must(c.DeclareQueue(core.QueueSpec{Name: queue, Durable: true, Args: args})) })
}

func (b *testBroker) queue(name string) core.QueueInfo {
	return b.core.Queues(core.DefaultVhost, name)[0]
}

func setting(name string, value props.Value) props.Table { return props.Table(nil).Append(name, value) }

// client speaks frame by frame. It keeps the messages that arrive while it waits for
// something else, and fails the test if the broker breaks a window, credit or the numbering.
type client struct {
	t        testing.TB
	conn     net.Conn
	frameMax int
	channel  uint16 // the one that its methods use
	sessions map[uint16]*clientSession
	arrived  []delivery
}

type clientSession struct {
	nextOutgoing, nextIncoming uint32 // frames
	windowEnd                  uint32
	fixedWindow                bool   // flows do not renew it
	sent, received             uint32 // deliveries
	nextHandle                 uint32
	links                      map[uint32]*clientLink
}

type clientLink struct {
	role             wire.Role
	settled          bool
	count, creditEnd uint32
	partial          *delivery
}

type delivery struct {
	id, handle uint32
	settled    bool
	frames     int
	message    []byte
}

func (d delivery) sections() (s wire.Sections) {
	check(s.Parse(d.message))
	return s
}

func (d delivery) header() (h wire.Header) {
	check(h.Parse(d.sections().Header))
	return h
}

func (d delivery) properties() (p wire.Properties) {
	check(p.Parse(d.sections().Properties))
	return p
}

func (d delivery) annotation(name string) wire.Value {
	return d.sections().MessageAnnotations.Content().Get(name)
}

func (d delivery) body() string { return wire.Value(d.sections().Body).Content().Text() }

func bodies(deliveries []delivery) string {
	var texts []string
	for _, d := range deliveries {
		texts = append(texts, d.body())
	}
	return strings.Join(texts, " ")
}

func counts(deliveries []delivery) (all []uint32) {
	for _, d := range deliveries {
		all = append(all, d.header().DeliveryCount)
	}
	return all
}

func section(d wire.Descriptor, content wire.Value) []byte {
	return wire.AppendSection(nil, d, content)
}

var durable = (&wire.Header{Durable: true}).Append(nil)

// text makes a durable message, with more sections before its body.
func text(body string, sections ...[]byte) []byte {
	return slices.Concat(durable, slices.Concat(sections...), section(wire.DescValue, wire.String(body)))
}

func annotations(name string, value wire.Value) []byte {
	return section(wire.DescMessageAnnotations, wire.Map(wire.Symbol(name), value))
}

func property(name string, value wire.Value) []byte {
	return section(wire.DescApplicationProperties, wire.Map(wire.String(name), value))
}

func to(address string) []byte { return (&wire.Properties{To: []byte(address)}).Append(nil) }

var (
	accepted = wire.State{Kind: wire.Accepted}
	released = wire.State{Kind: wire.Released}
	failed   = wire.State{Kind: wire.Modified, DeliveryFailed: true}
)

func in(txnID []byte, state wire.State) wire.State {
	state.TxnID = txnID
	return state
}

func clientOn(t testing.TB, conn net.Conn) *client {
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return &client{t: t, conn: conn, frameMax: math.MaxInt32, sessions: map[uint16]*clientSession{}}
}

func (b *testBroker) dial() *client { return clientOn(b.t, must(net.Dial("tcp", b.addr))) }

// connect gives a client with a session.
func (b *testBroker) connect() *client { return b.dial().start(&wire.Open{ContainerID: "test"}) }

func (c *client) start(open *wire.Open) *client {
	c.t.Helper()
	same(c.t, "the login", c.login(&wire.SASLInit{Mechanism: "ANONYMOUS"}), wire.SASLOK)
	c.open(open)
	c.begin(0, math.MaxInt32)
	return c
}

func (c *client) greet(header, want string) {
	c.t.Helper()
	c.writeRaw([]byte(header))
	same(c.t, "the protocol header", string(c.readRaw(len(want))), want)
}

func (c *client) login(choice *wire.SASLInit) wire.SASLCode {
	c.t.Helper()
	c.greet(wire.HeaderSASL, wire.HeaderSASL)
	await[*wire.SASLMechanisms](c)
	c.write(choice)
	return await[*wire.SASLOutcome](c).Code
}

func (c *client) open(open *wire.Open) *wire.Open {
	c.t.Helper()
	c.greet(wire.HeaderAMQP, wire.HeaderAMQP)
	c.write(open)
	c.frameMax = int(open.MaxFrameSize.Or(math.MaxInt32))
	return await[*wire.Open](c)
}

// begin makes a session the current one. Its numbers start just before they wrap around.
func (c *client) begin(channel uint16, window uint32) {
	c.t.Helper()
	s := &clientSession{nextOutgoing: math.MaxUint32 - 1, sent: math.MaxUint32 - 1, windowEnd: window, fixedWindow: window < math.MaxInt32, links: map[uint32]*clientLink{}}
	c.channel, c.sessions[channel] = channel, s
	c.write(&wire.Begin{NextOutgoingID: s.nextOutgoing, IncomingWindow: window, OutgoingWindow: math.MaxInt32})
	same(c.t, "remote-channel", await[*wire.Begin](c).RemoteChannel, wire.Some(channel))
}

func (c *client) session() *clientSession { return c.sessions[c.channel] }

func (c *client) writeRaw(b []byte) {
	c.t.Helper()
	if _, err := c.conn.Write(b); err != nil {
		c.t.Fatalf("writing: %v", err)
	}
}

func (c *client) write(p wire.Performative) { c.writeRaw(wire.AppendFrame(nil, c.channel, p)) }

func (c *client) readRaw(n int) []byte {
	c.t.Helper()
	b := make([]byte, n)
	if _, err := io.ReadFull(c.conn, b); err != nil {
		c.t.Fatalf("reading: %v", err)
	}
	return b
}

func (c *client) readFrame() wire.Frame {
	c.t.Helper()
	size := c.readRaw(4)
	f, _, err := wire.ParseFrame(append(size, c.readRaw(int(binary.BigEndian.Uint32(size))-4)...), c.frameMax)
	if err != nil {
		c.t.Fatal(err)
	}
	return f
}

// read gives nil for a transfer, for an empty frame and for a sender's credit.
func (c *client) read() wire.Performative {
	c.t.Helper()
	f := c.readFrame()
	if len(f.Body) == 0 {
		return nil
	}
	p, payload, err := wire.ParsePerformative(f.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	switch s := c.sessions[f.Channel]; p := p.(type) {
	case *wire.Transfer:
		c.addPart(s, p, payload)
		return nil
	case *wire.Flow:
		same(c.t, "next-outgoing-id", p.NextOutgoingID, s.nextIncoming)
		if l := s.links[p.Handle.Value]; p.Handle.Set && l.role == wire.Sender {
			l.creditEnd = p.DeliveryCount.Value + p.LinkCredit.Value
			return nil
		} else if p.Handle.Set {
			l.count = p.DeliveryCount.Value
		}
	}
	return p
}

func (c *client) addPart(s *clientSession, t *wire.Transfer, payload []byte) {
	c.t.Helper()
	l := s.links[t.Handle]
	if s.nextIncoming++; s.nextIncoming > s.windowEnd {
		c.t.Fatal("the broker has sent beyond the window")
	}
	if l.partial == nil {
		same(c.t, "delivery-id", t.DeliveryID, wire.Some(s.received))
		if s.received, l.count = s.received+1, l.count+1; int32(l.count-l.creditEnd) > 0 {
			c.t.Fatal("the broker has sent without credit")
		}
		l.partial = &delivery{id: t.DeliveryID.Value, handle: t.Handle, settled: t.Settled}
	}
	if l.partial.message, l.partial.frames = append(l.partial.message, payload...), l.partial.frames+1; !t.More {
		c.arrived, l.partial = append(c.arrived, *l.partial), nil
	}
}

func await[P wire.Performative](c *client) P {
	c.t.Helper()
	for {
		if p := c.read(); p != nil {
			wanted, ok := p.(P)
			if !ok {
				c.t.Fatalf("got %T %+v, want %T", p, p, wanted)
			}
			return wanted
		}
	}
}

// receive waits for n messages.
func (c *client) receive(n int) (got []delivery) {
	c.t.Helper()
	for len(c.arrived) < n {
		if p := c.read(); p != nil {
			c.t.Fatalf("got %T %+v, want a message", p, p)
		}
	}
	got, c.arrived = c.arrived[:n], c.arrived[n:]
	return got
}

// attach gives the link its handle.
func (c *client) attach(a *wire.Attach) *wire.Attach {
	c.t.Helper()
	s := c.session()
	a.Handle, s.nextHandle = s.nextHandle, s.nextHandle+1
	s.links[a.Handle] = &clientLink{role: a.Role, settled: a.SenderSettleMode == wire.SendSettled}
	c.write(a)
	return await[*wire.Attach](c)
}

func sending(address string, capabilities ...string) *wire.Attach {
	return &wire.Attach{Name: "out", Source: &wire.Source{}, Target: &wire.Target{Terminus: wire.Terminus{Address: address, Capabilities: capabilities}}}
}

func receiving(address string, capabilities ...string) *wire.Attach {
	return &wire.Attach{
		Name: "in", Role: wire.Receiver, Target: &wire.Target{},
		Source: &wire.Source{Terminus: wire.Terminus{Address: address, Capabilities: capabilities}},
	}
}

// link attaches one that must not be refused.
func (c *client) link(a *wire.Attach) uint32 {
	c.t.Helper()
	if answer := c.attach(a); a.Role == wire.Receiver && answer.Source == nil || a.Role == wire.Sender && answer.Target == nil && answer.Coordinator == nil {
		c.t.Fatalf("the link was refused: %v", await[*wire.Detach](c).Error)
	}
	return a.Handle
}

func (c *client) refused(a *wire.Attach, want wire.Condition) {
	c.t.Helper()
	if answer := c.attach(a); answer.Source != nil || answer.Target != nil {
		c.t.Fatalf("the link was not refused: %+v", answer)
	}
	c.detached(want)
}

// detached waits for the broker to end a link, and answers.
func (c *client) detached(want wire.Condition) {
	c.t.Helper()
	d := await[*wire.Detach](c)
	hasCondition(c.t, d.Error, want)
	c.write(&wire.Detach{Handle: d.Handle, Closed: true})
}

func hasCondition(t testing.TB, e *wire.Error, want wire.Condition) {
	t.Helper()
	if e == nil || e.Condition != want || e.Description == "" {
		t.Fatalf("got the error %+v, want %s", e, want)
	}
}

func (c *client) detach(handle uint32, closed bool) {
	c.t.Helper()
	c.write(&wire.Detach{Handle: handle, Closed: closed})
	same(c.t, "the answer to a detach", await[*wire.Detach](c), &wire.Detach{Handle: handle, Closed: closed})
}

func (c *client) close() {
	c.t.Helper()
	c.write(&wire.Close{})
	same(c.t, "the answer to a close", await[*wire.Close](c), &wire.Close{})
	_ = c.conn.Close()
}

// part encodes one transfer frame.
func (c *client) part(t wire.Transfer, payload []byte) []byte {
	c.session().nextOutgoing++
	return append(t.Append(nil, c.channel, len(payload)), payload...)
}

// first gives the first transfer of the next delivery.
func (c *client) first(handle uint32) wire.Transfer {
	s := c.session()
	s.sent++
	s.links[handle].count++
	return wire.Transfer{Handle: handle, DeliveryID: wire.Some(s.sent - 1), DeliveryTag: []byte{}, MessageFormat: wire.Some[uint32](0), Settled: s.links[handle].settled}
}

// transfer encodes a message, in as many frames as it needs.
func (c *client) transfer(handle uint32, message, txnID []byte) (frames []byte) {
	t := c.first(handle)
	for t.State.TxnID = txnID; ; t = (wire.Transfer{Handle: handle}) {
		n := min(len(message), inboundFrameMax-wire.MaxTransferOverhead)
		t.More = n < len(message)
		if frames, message = append(frames, c.part(t, message[:n])...), message[n:]; !t.More {
			return frames
		}
	}
}

// offer sends a message, and gives its outcome.
func (c *client) offer(handle uint32, message, txnID []byte) wire.State {
	c.t.Helper()
	c.writeRaw(c.transfer(handle, message, txnID))
	d := await[*wire.Disposition](c)
	if id := c.session().sent - 1; d.First != id || d.Last != id || !d.Settled || d.Role != wire.Receiver {
		c.t.Fatalf("got %+v for delivery %d", d, id)
	}
	return d.State
}

func (c *client) send(handle uint32, messages ...[]byte) {
	c.t.Helper()
	for _, m := range messages {
		if state := c.offer(handle, m, nil); state.Kind != wire.Accepted {
			c.t.Fatalf("a message was %s: %v", state.Kind, state.Error)
		}
	}
}

// fill sends a text for each word.
func (c *client) fill(address, words string) {
	c.t.Helper()
	handle := c.link(sending(address))
	for word := range strings.FieldsSeq(words) {
		c.send(handle, text(word))
	}
	c.detach(handle, true)
}

func (c *client) sessionFlow() *wire.Flow {
	s := c.session()
	if !s.fixedWindow {
		s.windowEnd = s.nextIncoming + math.MaxInt32
	}
	return &wire.Flow{NextIncomingID: wire.Some(s.nextIncoming), IncomingWindow: s.windowEnd - s.nextIncoming, NextOutgoingID: s.nextOutgoing}
}

func (c *client) linkFlow(handle, credit uint32) *wire.Flow {
	f, l := c.sessionFlow(), c.session().links[handle]
	f.Handle, f.DeliveryCount, f.LinkCredit, l.creditEnd = wire.Some(handle), wire.Some(l.count), wire.Some(credit), l.count+credit
	return f
}

func (c *client) credit(handle, n uint32) { c.write(c.linkFlow(handle, n)) }

func (c *client) take(handle uint32, n int) []delivery {
	c.t.Helper()
	c.credit(handle, uint32(n))
	return c.receive(n)
}

// sync returns once the broker has done all that the session has asked so far.
func (c *client) sync() {
	c.t.Helper()
	f := c.sessionFlow()
	f.Echo = true
	c.write(f)
	same(c.t, "next-incoming-id", await[*wire.Flow](c).NextIncomingID, wire.Some(f.NextOutgoingID))
}

// drain gives all the messages that there are for a link.
func (c *client) drain(handle uint32) []delivery {
	c.t.Helper()
	f := c.linkFlow(handle, 10_000)
	f.Drain = true
	c.write(f)
	if answer := await[*wire.Flow](c); answer.DeliveryCount.Value != f.DeliveryCount.Value+10_000 || answer.LinkCredit != wire.Some[uint32](0) || !answer.Drain {
		c.t.Fatalf("the drain %+v was answered by %+v", f, answer)
	}
	return c.receive(len(c.arrived))
}

// browse gives what a queue has.
func (c *client) browse(address string) []delivery {
	c.t.Helper()
	a := receiving(address)
	a.Source.DistributionMode, a.SenderSettleMode = wire.DistributeCopy, wire.SendSettled
	defer c.detach(c.link(a), true)
	return c.drain(a.Handle)
}

func (c *client) disposition(state wire.State, deliveries ...delivery) (frames []byte) {
	for _, d := range deliveries {
		frames = (&wire.Disposition{Role: wire.Receiver, First: d.id, Last: d.id, Settled: true, State: state}).Append(frames, c.channel)
	}
	return frames
}

func (c *client) settle(state wire.State, deliveries ...delivery) {
	c.writeRaw(c.disposition(state, deliveries...))
}

func (c *client) coordinator() uint32 {
	c.t.Helper()
	return c.link(&wire.Attach{Name: "tx", Source: &wire.Source{}, Coordinator: &wire.Coordinator{Capabilities: []string{wire.LocalTransactions}}})
}

var declare = section(wire.DescValue, (&wire.Declare{}).Value())

func discharge(txnID []byte, fail bool) []byte {
	return section(wire.DescValue, (&wire.Discharge{TxnID: txnID, Fail: fail}).Value())
}

func (c *client) declare(coordinator uint32) []byte {
	c.t.Helper()
	state := c.offer(coordinator, declare, nil)
	same(c.t, "the answer to a declare", state.Kind, wire.Declared)
	return bytes.Clone(state.TxnID)
}

func rejectedWith(t testing.TB, state wire.State, want wire.Condition) {
	t.Helper()
	same(t, "the outcome", state.Kind, wire.Rejected)
	hasCondition(t, state.Error, want)
}
