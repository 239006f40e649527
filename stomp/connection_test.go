package stomp

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/protocol/jms"
)

// from connects over a pipe, which buffers nothing, as if from peer.
func (b *testBroker) from(peer protocol.Peer) *client {
	near, far := net.Pipe()
	go b.server.ServeConn(far, peer, b.handler)
	return newClient(b.t, near)
}

func TestWithoutALoginTheUserIsTheCertificatesOrALocalGuest(t *testing.T) {
	b := startBroker(t, setup{users: []auth.UserSpec{{Name: "ann", AllVhosts: true}}})
	b.from(protocol.Peer{TLS: true, CertName: "ann"}).run("> CONNECT\n< CONNECTED").done("SEND destination:/queue/q user-id:ann")
	b.from(protocol.Peer{TLS: true, CertName: "bob", Loopback: true}).run("> CONNECT\n< ERROR message:access_refused")
	b.from(protocol.Peer{}).run("> CONNECT\n< ERROR message:access_refused")
}

func TestHostChoosesAVhostAndPermissionsStillApply(t *testing.T) {
	b := startBroker(t, setup{
		defs:  core.Definitions{Vhosts: []string{"shop"}},
		users: []auth.UserSpec{{Name: "ann", Password: "p", Grants: []auth.Grant{{Vhost: "shop", Configure: "^q$", Write: ".*"}}}},
	})
	const ann = "login:ann passcode:p host:shop"
	b.connect(ann).done("SEND destination:/queue/q | in shop").refused("SEND destination:/queue/other", codeAccessRefused, "other")
	b.connect(ann).refused("SUBSCRIBE id:s destination:/queue/q", codeAccessRefused, "ann")
	b.connect(ann).refused("SEND destination:/queue/q reply-to:/temp-queue/t", codeAccessRefused, "amq.gen")
	b.dial().run("> CONNECT login:ann passcode:p host:localhost\n< ERROR message:access_refused\n< closed")
	b.holds("q")
	b.connect("host:shop").run("> SUBSCRIBE id:s destination:/queue/q\n< MESSAGE | in shop")
}

func TestWhatAClientCanOpenIsBounded(t *testing.T) {
	b := startBroker(t, setup{limits: func(l *core.Limits) { l.MaxConsumers = 2 }})
	b.connect().done("SUBSCRIBE id:1 destination:/temp-topic/t").done("SUBSCRIBE id:2 destination:/temp-topic/t").
		refused("SUBSCRIBE id:3 destination:/temp-topic/t", codePrecondition, "limit of 2 subscriptions")
	b.connect().done("SEND destination:/temp-queue/1").done("SEND destination:/temp-queue/2").
		refused("SEND destination:/temp-queue/3", codePrecondition, "limit of 2 temporary")
	long := strings.Repeat("x", maxIDLength+1)
	b.connect().refused("BEGIN transaction:"+long, codePrecondition, "within")
	b.connect().refused("SUBSCRIBE destination:/queue/q id:"+long, codePrecondition, "within")
	b.connect().refused("SEND destination:q"+strings.Repeat(",/queue/q", jms.MaxComposite), codePrecondition, "at most")
	c := b.connect()
	for i := range maxTransactions {
		c.run(fmt.Sprint("> BEGIN transaction:", i))
	}
	c.refused("BEGIN transaction:more", codePrecondition, "open transactions")
}

func TestShutdownTellsTheClient(t *testing.T) {
	b := startBroker(t, setup{})
	c := b.connect()
	go b.server.Shutdown()
	c.run("< ERROR message:connection_forced\n< closed")
}

func TestMessagesNeverWrittenToAnAutoSubscriberAreKept(t *testing.T) {
	b := startBroker(t, setup{})
	dead := b.from(protocol.Peer{Loopback: true}).run("> CONNECT\n< CONNECTED").done("SUBSCRIBE id:s destination:/queue/q")
	sender := b.connect()
	for i := range 100 {
		sender.done(fmt.Sprint("SEND destination:/queue/q | ", i))
	}
	must(t, dead.nc.Close())
	next := b.connect().done("SUBSCRIBE id:s destination:/queue/q")
	missing := map[string]bool{}
	for i := range 100 {
		missing[fmt.Sprint(i)] = true
	}
	for len(missing) > 0 {
		f, err := next.read()
		must(t, err)
		delete(missing, string(f.Body))
	}
}

func TestWebSocketInputIsAStreamAndEachOutputFrameIsAMessage(t *testing.T) {
	b := startBroker(t, setup{})
	web := httptest.NewServer(protocol.WebSocket(b.server, b.handler, b.handler.Subprotocols(), nil))
	defer web.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patienceOfTests)
	defer cancel()
	ws, _, err := websocket.Dial(ctx, web.URL, &websocket.DialOptions{Subprotocols: []string{"v12.stomp"}})
	must(t, err)
	defer func() { _ = ws.CloseNow() }()
	ws.SetReadLimit(-1)
	write := func(messages ...string) {
		for _, message := range messages {
			must(t, ws.Write(ctx, websocket.MessageBinary, []byte(message)))
		}
	}
	expect := func(kind websocket.MessageType, start, end string) {
		t.Helper()
		got, data, err := ws.Read(ctx)
		must(t, err)
		if text := string(data); got != kind || !strings.HasPrefix(text, start) || !strings.HasSuffix(text, end) || strings.Count(text, "\x00") != 1 {
			t.Fatalf("want %s, got %v %.300q", start, got, data)
		}
	}
	large := strings.Repeat("x", 200_000)
	write("CON", "NECT\naccept-version:1.2\n", "\n\x00", "\n",
		"SEND\ndestination:q\nreceipt:1\n\n\xff\x00SEND\ndestination:q\nreceipt:2\n\n"+large+"\x00SUBSCRIBE\nid:s\ndestination:q\nreceipt:3\n\n\x00")
	expect(websocket.MessageText, "CONNECTED", "\x00")
	for _, id := range []string{"1", "2", "3"} {
		expect(websocket.MessageText, "RECEIPT\nreceipt-id:"+id, "\x00")
	}
	expect(websocket.MessageBinary, "MESSAGE", "\n\n\xff\x00")
	expect(websocket.MessageText, "MESSAGE", "\n\n"+large+"\x00")
	write("nonsense\n")
	expect(websocket.MessageText, "ERROR", "\x00")
}

// BenchmarkTransient sends small messages to one auto subscriber, a thousand at a time.
func BenchmarkTransient(b *testing.B) {
	const batch = 1000
	broker := startBroker(b, setup{})
	sender, receiver := broker.connect(), broker.connect().done("SUBSCRIBE id:s destination:/queue/q")
	frames := strings.Repeat("SEND\ndestination:/queue/q\npersistent:false\ncontent-length:16\n\n0123456789abcdef\x00", batch)
	must(b, receiver.nc.SetReadDeadline(time.Time{}))
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i%batch == 0 {
			sender.raw(frames)
		}
		if _, err := receiver.in.Read(); err != nil {
			b.Fatal(err)
		}
	}
}
