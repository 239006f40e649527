package protocol

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
)

func serveWebSocket(t *testing.T, h Handler, origins ...string) (*Server, string) {
	s := NewServer(Options{})
	web := httptest.NewServer(WebSocket(s, h, []string{"v12.stomp", "v11.stomp", "v10.stomp"}, origins))
	t.Cleanup(func() { s.Shutdown(); web.Close() })
	return s, web.URL
}

// dialWebSocket gives the HTTP status, and a connection if that is 101.
func dialWebSocket(t *testing.T, url string, opts *websocket.DialOptions) (*websocket.Conn, int) {
	ws, response, err := websocket.Dial(t.Context(), url, opts) //nolint:bodyclose // Dial closes it
	if response == nil {
		t.Fatal(err)
	}
	if ws != nil {
		ws.SetReadLimit(-1)
		t.Cleanup(func() { _ = ws.CloseNow() })
	}
	return ws, response.StatusCode
}

func expectMessage(t *testing.T, ws *websocket.Conn, kind websocket.MessageType, text string) {
	t.Helper()
	if gotKind, got, err := ws.Read(t.Context()); err != nil || gotKind != kind || string(got) != text {
		t.Fatalf("got %v %.40q, %v; want %v %.40q", gotKind, got, err, kind, text)
	}
}

func TestWebSocketReadsAStreamAndWritesMessages(t *testing.T) {
	large := string(randomBytes(1 << 20))
	_, url := serveWebSocket(t, handlerFunc(func(_ context.Context, c *Conn) {
		for len(c.Buffered()) < len("héllo")+len(large) {
			if c.Fill() != nil {
				return
			}
		}
		for _, n := range []int{len("héllo"), len(large)} {
			_, _, _ = c.WriteBody(c.Buffered()[:2]), c.WriteBody(c.Buffered()[2:n]), c.EndMessage()
			c.Discard(n)
		}
	}))
	ws, _ := dialWebSocket(t, url, nil)
	for _, part := range []string{"h", "", "él", "lo" + large} {
		if err := ws.Write(t.Context(), websocket.MessageBinary, []byte(part)); err != nil {
			t.Fatal(err)
		}
	}
	expectMessage(t, ws, websocket.MessageText, "héllo")
	expectMessage(t, ws, websocket.MessageBinary, large)
	if _, _, err := ws.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusNormalClosure {
		t.Fatalf("closed with %v", err)
	}
}

func TestWebSocketSaysGoodbyeAtShutdown(t *testing.T) {
	s, url := serveWebSocket(t, echo)
	ws, _ := dialWebSocket(t, url, &websocket.DialOptions{Subprotocols: []string{"v10.stomp", "v12.stomp", "mqtt"}})
	if ws.Subprotocol() != "v12.stomp" {
		t.Errorf("subprotocol %q", ws.Subprotocol())
	}
	if err := ws.Write(t.Context(), websocket.MessageText, []byte("login")); err != nil {
		t.Fatal(err)
	}
	expectMessage(t, ws, websocket.MessageText, "login")
	go s.Shutdown()
	expectMessage(t, ws, websocket.MessageText, ErrShutdown.Error())
}

func TestWebSocketJudgesOriginsAndProxies(t *testing.T) {
	_, url := serveWebSocket(t, handlerFunc(func(_ context.Context, c *Conn) {
		_ = c.WriteFrames([]byte(strconv.FormatBool(c.Peer().Loopback)))
	}), "https://App.example:443/")
	const refused, local, remote = "", "true", "false"
	for _, c := range []struct{ header, value, host, want string }{
		{"User-Agent", "no browser", "", local},
		{"Origin", "http://localhost:3000", "", local},
		{"Origin", "http://[::1]:3000", "", local},
		{"Origin", "https://app.example", "", local},
		{"Origin", "http://broker.example:15672", "broker.example:15672", remote},
		{"Origin", "http://broker.example:8080", "broker.example:15672", refused},
		{"Origin", "http://app.example", "", refused},
		{"Origin", "https://other.example", "", refused},
		{"Origin", "http://localhost.other.example", "", refused},
		{"Origin", "null", "", refused},
		{"Forwarded", "for=192.0.2.1", "", remote},
		{"X-Forwarded-For", "127.0.0.1", "", remote},
	} {
		t.Run(c.header+" "+c.value, func(t *testing.T) {
			ws, status := dialWebSocket(t, url, &websocket.DialOptions{Host: c.host, HTTPHeader: http.Header{c.header: {c.value}}})
			if (status == http.StatusForbidden) != (c.want == refused) {
				t.Fatalf("status %d", status)
			}
			if c.want != refused {
				expectMessage(t, ws, websocket.MessageText, c.want)
			}
		})
	}
}

// The library gives up on a pong that it cannot write within five seconds.
func TestAPingWaitsForALargeMessageThatIsReadSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 16 << 20
		ws := webSocketOverPipe(t, handlerFunc(func(_ context.Context, c *Conn) {
			c.loggedIn()
			_, _ = c.WriteBody(make([]byte, size)), c.EndMessage()
			_ = c.Fill()
		}))
		_, message, err := ws.Reader(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		ponged := make(chan error, 1)
		go func() { ponged <- ws.Ping(t.Context()) }()
		for range size >> 20 {
			time.Sleep(time.Second)
			if _, err := io.CopyN(io.Discard, message, 1<<20); err != nil {
				t.Fatal(err)
			}
		}
		must(io.Copy(io.Discard, message))
		ws.CloseRead(t.Context())
		if err := <-ponged; err != nil {
			t.Fatal(err)
		}
	})
}

func TestABacklogBehindTheLastFrameIsReadOverWebSocketToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ws := webSocketOverPipe(t, handlerFunc(func(_ context.Context, c *Conn) { c.loggedIn() }))
		if took := writeBacklog(websocket.NetConn(t.Context(), ws, websocket.MessageText), 5*time.Second); took < 5*time.Second {
			t.Errorf("input was read for %v", took)
		}
	})
}

// webSocketOverPipe uses no socket, so it can run on a fake clock.
func webSocketOverPipe(t *testing.T, h Handler) *websocket.Conn {
	ours, theirs := net.Pipe()
	s := NewServer(Options{})
	go func() {
		in := bufio.NewReader(ours)
		w := pipeResponse{httptest.NewRecorder(), ours, bufio.NewReadWriter(in, bufio.NewWriter(ours))}
		WebSocket(s, h, nil, nil).ServeHTTP(w, must(http.ReadRequest(in)))
	}()
	t.Cleanup(s.Shutdown)
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return theirs, nil }}
	ws, _ := dialWebSocket(t, "ws://localhost", &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}})
	return ws
}

type pipeResponse struct {
	*httptest.ResponseRecorder
	conn     net.Conn
	buffered *bufio.ReadWriter
}

func (p pipeResponse) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	response := http.Response{StatusCode: p.Code, ProtoMajor: 1, ProtoMinor: 1, Header: p.Header()}
	return p.conn, p.buffered, errors.Join(response.Write(p.buffered), p.buffered.Flush())
}
