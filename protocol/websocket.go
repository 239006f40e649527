package protocol

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// WebSocket serves h over WebSocket. A browser's Origin must be the request's
// own host, a loopback one, or in allowedOrigins.
func WebSocket(s *Server, h Handler, subprotocols, allowedOrigins []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peer := RequestPeer(r)
		switch judgeOrigin(r, allowedOrigins) {
		case originForeign:
			s.opts.Log.Warn("WebSocket refused: foreign origin", "peer", peer.Addr, "origin", r.Header.Get("Origin"))
			http.Error(w, "this Origin is not allowed: add it to allowed-origins under [http]", http.StatusForbidden)
			return
		case originOwn:
			peer.Loopback = false
		case originTrusted:
		}
		upgrade := &hijackRecorder{ResponseWriter: w}
		pongs := &pongWriter{upgrade: upgrade, writing: make(chan struct{}, 1)}
		ws, err := websocket.Accept(upgrade, r, &websocket.AcceptOptions{
			Subprotocols:       subprotocols,
			InsecureSkipVerify: true, // of the Origin, which is checked above
			OnPingReceived:     pongs.onPing,
		})
		if err != nil {
			return // Accept has answered
		}
		if !s.admit(upgrade.socket) {
			_ = ws.CloseNow()
			return
		}
		defer s.forget(upgrade.socket)
		s.serve(upgrade.socket, newWebSocketConn(ws, upgrade.socket, pongs), peer, h)
	})
}

// hijackRecorder keeps the socket that a WebSocket takes over.
type hijackRecorder struct {
	http.ResponseWriter
	socket net.Conn
}

func (h *hijackRecorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	socket, rw, err := http.NewResponseController(h.ResponseWriter).Hijack()
	h.socket = socket
	return socket, rw, err
}

// webSocketConn reads a WebSocket as a byte stream, and writes it in messages.
// Interrupting a WebSocket's read closes it, which would lose the farewell, so
// input comes through a pipe and it is the pipe's reads that are interrupted.
type webSocketConn struct {
	net.Conn // the pipe
	ws       *websocket.Conn
	socket   net.Conn
	pongs    *pongWriter
	relayed  chan struct{}
}

func newWebSocketConn(ws *websocket.Conn, socket net.Conn, pongs *pongWriter) *webSocketConn {
	ws.SetReadLimit(-1) // messages are streamed, and the handler limits its frames
	out, in := net.Pipe()
	c := &webSocketConn{Conn: out, ws: ws, socket: socket, pongs: pongs, relayed: make(chan struct{})}
	go c.relay(in)
	return c
}

func (c *webSocketConn) relay(to net.Conn) {
	defer close(c.relayed)
	defer func() { _ = to.Close() }()
	buf := make([]byte, readPools[0].size)
	for {
		_, message, err := c.ws.Reader(context.Background())
		if err != nil {
			return
		}
		if _, err := io.CopyBuffer(to, message, buf); err != nil {
			return
		}
	}
}

func (c *webSocketConn) WriteMessage(b []byte, binary bool) error {
	kind := websocket.MessageBinary
	if !binary && utf8.Valid(b) {
		kind = websocket.MessageText
	}
	c.pongs.writing <- struct{}{}
	defer func() { <-c.pongs.writing }()
	return c.ws.Write(context.Background(), kind, b)
}

func (c *webSocketConn) SetWriteDeadline(t time.Time) error { return c.socket.SetWriteDeadline(t) }

func (c *webSocketConn) Close() error {
	_ = c.Conn.Close()
	_ = c.socket.SetDeadline(time.Now().Add(lingerTimeout))
	err := c.ws.Close(websocket.StatusNormalClosure, "")
	<-c.relayed
	return err
}

// LocalAddr is the address that the client connected to, not the pipe's.
func (c *webSocketConn) LocalAddr() net.Addr { return c.socket.LocalAddr() }
