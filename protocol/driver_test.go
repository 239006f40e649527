package protocol

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
)

// lines is the least protocol: the client greets, and each further line is a frame
// that comes back.
type lines struct {
	*Driver
	name   string
	client *core.Client
}

func linesProtocol(name string, g Greeting) Protocol {
	return Protocol{
		Name: name, Greetings: []Greeting{g},
		NewAdapter: func(d *Driver) Adapter { return &lines{Driver: d, name: name} },
		Refusal:    func(error) []byte { return []byte(name + " is full") },
	}
}

func (l *lines) next() (line string, ok bool) {
	text, _, ok := bytes.Cut(l.Conn().Buffered(), []byte("\n"))
	if ok {
		l.Conn().Discard(len(text) + 1)
	}
	return string(text), ok
}

func (l *lines) Handshake() (err error) {
	greeting, ok := l.next()
	for ; !ok; greeting, ok = l.next() {
		if err := l.ReadMore(); err != nil {
			return err
		}
	}
	if err := l.Login(Credentials{Method: Anonymously}); err != nil {
		return err
	}
	if l.client, err = l.Open(Terms{Vhost: "/", Welcome: []byte(l.name + " ")}); err != nil {
		return err
	}
	_, err = l.client.DeclareQueue(core.QueueSpec{Name: "own", Exclusive: true})
	if greeting == "panic" {
		panic("a bug in the handshake")
	}
	return err
}

func (l *lines) HandleInput() error {
	for line, ok := l.next(); ok; line, ok = l.next() {
		switch line {
		case "bye":
			return ErrClientClosed
		case "panic":
			panic("a bug")
		}
		l.client.Reply(l.Conn().Frames([]byte(line + " ")))
	}
	return nil
}

func (*lines) EndBatch()         {}
func (*lines) SetBlocked(string) {}
func (*lines) StopAutoAck()      {}

func (*lines) Farewell(cause error) Farewell {
	if errors.Is(cause, ErrClientClosed) {
		return Farewell{Frames: []byte("bye")}
	}
	return Farewell{Frames: []byte(cause.Error())}
}

func linesPort(t *testing.T) *Port {
	log := slog.New(slog.DiscardHandler)
	users := auth.NewRegistry(log)
	if err := users.Replace([]auth.UserSpec{auth.Guest()}); err != nil {
		t.Fatal(err)
	}
	b := must(core.Open(core.Options{Dir: "data", FS: vfs.NewMem(), Log: log, Auth: users, Limits: core.DefaultLimits()}))
	t.Cleanup(func() { _ = b.Close() })
	return NewPort(b,
		linesProtocol("first", Greeting{Text: "AMQP0"}),
		linesProtocol("second", Greeting{Text: "AMQP1"}),
		linesProtocol("third", Greeting{Offset: 4, Text: "MQ"}))
}

// converse sends input a byte at a time, and requires all that comes back.
func converse(t *testing.T, p *Port, input, want string) {
	t.Helper()
	ours, peer := net.Pipe()
	go NewServer(Options{}).ServeConn(ours, Peer{Loopback: true}, p)
	go func() {
		for i := range len(input) {
			_, _ = io.WriteString(peer, input[i:i+1])
		}
	}()
	expectLast(t, peer, want)
}

func TestAPortTellsItsProtocolsByTheFirstBytes(t *testing.T) {
	p := linesPort(t)
	for greeting, name := range map[string]string{"AMQP0": "first", "AMQP1": "second", "....MQ": "third", "AMQP2": "first", "junk": "first"} {
		converse(t, p, greeting+"\nhello\nbye\n", name+" hello bye")
		if got := string(p.Refusal([]byte(greeting), nil)); got != name+" is full" {
			t.Errorf("%s is refused with %q", greeting, got)
		}
	}
}

func TestAnAdaptersPanicEndsOnlyItsConnectionAndFreesWhatItHeld(t *testing.T) {
	p := linesPort(t)
	converse(t, p, "panic\n.", "")
	converse(t, p, "hello\npanic\n", "first ")
	converse(t, p, "hello\nbye\n", "first bye") // it could declare the exclusive queue
	if open := p.broker.Connections(); len(open) > 0 {
		t.Errorf("still listed: %+v", open)
	}
}
