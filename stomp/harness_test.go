package stomp

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp/wire"
)

const patienceOfTests = 20 * time.Second

// disk is a file system in memory whose free space a test sets.
type disk struct {
	vfs.FS
	full atomic.Bool
}

func (d *disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if d.full.Load() {
		return vfs.DiskUsage{TotalBytes: 1 << 40, UsedBytes: 1 << 40}, nil
	}
	return vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: 1 << 40}, nil
}

type setup struct {
	dialect Dialect
	users   []auth.UserSpec // beside guest
	limits  func(*core.Limits)
	defs    core.Definitions
}

type testBroker struct {
	t       testing.TB
	core    *core.Broker
	disk    *disk
	server  *protocol.Server
	handler *protocol.Port
	addr    string
}

func startBroker(t testing.TB, s setup) *testBroker {
	t.Helper()
	b := openBroker(t, s)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	b.addr = ln.Addr().String()
	b.server.Accept(ln, nil, b.handler)
	return b
}

// openBroker listens on no socket, so it can run on a fake clock.
func openBroker(t testing.TB, s setup) *testBroker {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	users := auth.NewRegistry(log)
	must(t, users.Replace(append(s.users, auth.Guest())))
	limits := core.DefaultLimits()
	if s.limits != nil {
		s.limits(&limits)
	}
	b := &testBroker{t: t, disk: &disk{FS: vfs.NewMem()}, server: protocol.NewServer(protocol.Options{})}
	var err error
	b.core, err = core.Open(core.Options{Dir: "data", FS: b.disk, Log: log, Auth: users, Limits: limits, Definitions: s.defs, DiskFreeLimit: 1 << 20})
	must(t, err)
	t.Cleanup(func() {
		b.core.BeginShutdown()
		b.server.Shutdown()
		must(t, b.core.Close())
	})
	b.handler = protocol.NewPort(b.core, Protocol(Options{Version: "test", Dialect: s.dialect}))
	return b
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setAlarm fills or frees the disk, and waits for the broker to notice.
func (b *testBroker) setAlarm(on bool) {
	b.t.Helper()
	b.disk.full.Store(on)
	for reason, changed := b.core.Alarm(); (reason != "") != on; reason, changed = b.core.Alarm() {
		select {
		case <-changed:
		case <-time.After(patienceOfTests):
			b.t.Fatal("the alarm did not change")
		}
	}
}

// client follows a script of lines:
//
//	> COMMAND name:value ... | body    sends a frame
//	< COMMAND name:value ... | body    expects the next frame to have these
//	< closed                           expects the end of the stream
//
// In a header, "~" is a space and $NAME is a saved value. An expected header may
// be !name (absent) or name:=NAME (save it). An ERROR's body need only contain
// the text.
type client struct {
	t     testing.TB
	nc    net.Conn
	in    *wire.Reader
	saved map[string]string
}

func newClient(t testing.TB, nc net.Conn) *client {
	t.Cleanup(func() { _ = nc.Close() })
	return &client{t: t, nc: nc, in: wire.NewReader(nc), saved: map[string]string{}}
}

func (b *testBroker) dial() *client {
	b.t.Helper()
	nc, err := net.Dial("tcp", b.addr)
	must(b.t, err)
	return newClient(b.t, nc)
}

// connect logs in with STOMP 1.2, unless the headers say otherwise.
func (b *testBroker) connect(headers ...string) *client {
	b.t.Helper()
	return b.dial().run("> CONNECT " + strings.Join(headers, " ") + " accept-version:1.2\n< CONNECTED")
}

func (c *client) raw(text string) *client {
	c.t.Helper()
	_, err := io.WriteString(c.nc, text)
	must(c.t, err)
	return c
}

func (c *client) read() (*wire.Frame, error) {
	_ = c.nc.SetReadDeadline(time.Now().Add(patienceOfTests))
	f, err := c.in.Read()
	if err == nil && f.Command == wire.Connected {
		c.in.Version, _ = wire.ParseVersion(f.Text("version"))
	}
	return f, err
}

// run writes consecutive frames together, as a client that pipelines does.
func (c *client) run(script string) *client {
	c.t.Helper()
	var pending []byte
	flush := func() {
		c.t.Helper()
		if len(pending) > 0 {
			c.raw(string(pending))
			pending = nil
		}
	}
	for line := range strings.Lines(script) {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "> "):
			pending = wire.AppendFrame(pending, c.in.Version, c.frame(line[2:]))
		case strings.HasPrefix(line, "< "):
			flush()
			c.expect(line[2:])
		case line != "":
			c.t.Fatalf("bad script line %q", line)
		}
	}
	flush()
	return c
}

func (c *client) frame(line string) *wire.Frame {
	head, body, hasBody := strings.Cut(line, " | ")
	words := strings.Fields(head)
	command, _ := wire.ParseCommand([]byte(words[0]))
	f := &wire.Frame{Command: command}
	if hasBody {
		f.Body = []byte(body)
	}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(strings.ReplaceAll(word, "~", " "), ":")
		value = os.Expand(value, func(name string) string { return c.saved[name] })
		f.Headers = append(f.Headers, wire.Header{Name: []byte(name), Value: []byte(value)})
	}
	return f
}

func (c *client) expect(line string) {
	c.t.Helper()
	got, err := c.read()
	if line == "closed" && errors.Is(err, io.EOF) {
		return
	}
	if err != nil {
		c.t.Fatalf("want %s: %v", line, err)
	}
	if !c.matches(got, c.frame(line)) {
		c.t.Fatalf("want %s\n got %.1000q", line, wire.AppendFrame(nil, wire.V10, got))
	}
}

func (c *client) matches(got, want *wire.Frame) bool {
	for _, h := range want.Headers {
		name, absent := strings.CutPrefix(string(h.Name), "!")
		value, ok := got.Get(name)
		if variable, save := strings.CutPrefix(string(h.Value), "="); save && ok {
			c.saved[variable] = string(value)
		} else if ok == absent || string(value) != string(h.Value) {
			return false
		}
	}
	if want.Command == wire.Error {
		return got.Command == wire.Error && strings.Contains(string(got.Body), string(want.Body))
	}
	return got.Command == want.Command && (want.Body == nil || string(got.Body) == string(want.Body))
}

// done sends a frame and waits for its receipt.
func (c *client) done(frame string) *client {
	c.t.Helper()
	command, rest, _ := strings.Cut(frame, " ")
	return c.run("> " + command + " receipt:done " + rest + "\n< RECEIPT receipt-id:done")
}

// refused sends a frame and expects it to end the connection.
func (c *client) refused(frame string, code errorCode, text string) {
	c.t.Helper()
	command, rest, _ := strings.Cut(frame, " ")
	c.run("> " + command + " receipt:bad " + rest + "\n< ERROR receipt-id:bad message:" + string(code) + " | " + text + "\n< closed")
}

// holds checks all that a queue has ready, in order, and empties it.
func (b *testBroker) holds(queue string, bodies ...string) {
	b.t.Helper()
	c := b.connect().done("SEND destination:/queue/" + queue + " priority:0 | end").done("SUBSCRIBE id:all destination:/queue/" + queue)
	for _, body := range append(bodies, "end") {
		c.expect("MESSAGE | " + body)
	}
	c.done("DISCONNECT")
}
