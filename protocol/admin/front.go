package admin

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"

	"github.com/cairnmq/cairn/protocol"
)

// Dialer connects to the leader for a client. If patient, it waits a little for
// there to be one.
type Dialer func(ctx context.Context, h protocol.Handoff, patient bool) (net.Conn, error)

// NewFront gives the routes of a cluster's node. It answers /healthz itself, and
// passes everything else to the leader, with who has asked. /readyz gets that far
// only if checkReady finds nothing wrong with this node.
func NewFront(self Self, dial Dialer, checkReady func() error, log *slog.Logger) http.Handler {
	type requestKey struct{}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", "leader", r.In.URL.RawQuery
			self.describe(r.Out.Header)
		},
		// A connection carries one client's identity, so it is used once.
		Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				r, _ := ctx.Value(requestKey{}).(*http.Request)
				local, _ := ctx.Value(http.LocalAddrContextKey).(net.Addr)
				return dial(r.Context(), protocol.Handoff{Peer: protocol.RequestPeer(r), Local: local.String()}, r.URL.Path != "/readyz")
			}},
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			markAsData(w.Header())
			writeError(w, refuse(http.StatusServiceUnavailable, "no_leader", "%v", err))
		},
	}
	alive := check("", func() bool { return true }) // a node whose store fails stops
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" {
			alive.ServeHTTP(w, r)
			return
		}
		if r.URL.Path == "/readyz" {
			if err := checkReady(); err != nil {
				proxy.ErrorHandler(w, r, err)
				return
			}
		}
		allowReading(w)
		proxy.ServeHTTP(steadyWriter{w}, r.WithContext(context.WithValue(r.Context(), requestKey{}, r)))
	})
}

// steadyWriter lets an answer take any time, as long as it keeps moving.
type steadyWriter struct{ http.ResponseWriter }

func (w steadyWriter) WriteHeader(status int) {
	allowWriting(w.ResponseWriter)
	w.ResponseWriter.WriteHeader(status)
}

func (w steadyWriter) Write(b []byte) (int, error) {
	allowWriting(w.ResponseWriter)
	return w.ResponseWriter.Write(b)
}

func (w steadyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
