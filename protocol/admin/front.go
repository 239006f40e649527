package admin

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/protocol/admin/console"
)

// Dialer connects to the leader for a client. If patient, it waits a little for
// there to be one.
type Dialer func(ctx context.Context, h protocol.Handoff, patient bool) (net.Conn, error)

// FrontOptions configure the routes of a cluster's node.
type FrontOptions struct {
	Self
	Dial Dialer
	// CheckReady says what this node lacks, apart from the leader's word.
	CheckReady func() error
	// AwaitsCreation is how long it has seemed that there can be no leader until more nodes exist.
	AwaitsCreation func() time.Duration
	Health         func() Health
	MetricsAccess  MetricsAccess
	Users          *auth.Registry // those of this node's configuration
	Log            *slog.Logger
}

type front struct {
	FrontOptions
	proxy                 *httputil.ReverseProxy
	alive, metrics, pages http.Handler
}

type originalKey struct{}

// withOriginal gives a context that tells dialLeader whose request it dials for.
func withOriginal(r *http.Request) context.Context {
	return context.WithValue(r.Context(), originalKey{}, r)
}

// NewFront gives the routes of a cluster's node. It answers /healthz and /metrics/node
// itself, and passes everything else to the leader, with who has asked.
func NewFront(opts FrontOptions) http.Handler {
	f := &front{FrontOptions: opts, pages: console.Handler()}
	f.alive = check("", func() bool { return true }) // a node whose store fails stops
	f.metrics = opts.MetricsAccess.guard(f.admitToMetrics, nodeMetricsHandler(opts.Health))
	f.proxy = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", "leader", r.In.URL.RawQuery
			f.describe(r.Out.Header)
		},
		// A connection carries one client's identity, so it is used once.
		Transport:    &http.Transport{DisableKeepAlives: true, DisableCompression: true, DialContext: f.dialLeader},
		ErrorLog:     slog.NewLogLogger(opts.Log.Handler(), slog.LevelDebug),
		ErrorHandler: f.serveWithoutLeader,
	}
	return f
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/healthz":
		f.alive.ServeHTTP(w, r)
		return
	case nodeMetricsPath:
		f.metrics.ServeHTTP(w, r)
		return
	case "/readyz":
		if wait, err := orderedWait(r); err != nil {
			markAsData(w.Header())
			writeError(w, err)
			return
		} else if wait > 0 && f.AwaitsCreation() > wait {
			f.alive.ServeHTTP(w, r)
			return
		} else if err := f.CheckReady(); err != nil {
			f.serveWithoutLeader(w, r, err)
			return
		}
	}
	allowReading(w)
	f.proxy.ServeHTTP(steadyWriter{w}, r.WithContext(withOriginal(r)))
}

// orderedWait reads /readyz?ordered, and gives 0 without it. Whoever starts nodes in order
// creates the next only once this one is ready. But the name of a node that has just started
// is unknown too, so the wait must outlast what DNS caches, which in Kubernetes is 30 s.
func orderedWait(r *http.Request) (time.Duration, error) {
	query := r.URL.Query()
	if !query.Has("ordered") {
		return 0, nil
	}
	wait, err := time.ParseDuration(cmp.Or(query.Get("ordered"), "45s"))
	if err != nil || wait <= 0 {
		return 0, badRequest("ordered takes a duration above zero, such as 45s")
	}
	return wait, nil
}

func (f *front) dialLeader(ctx context.Context, _, _ string) (net.Conn, error) {
	r, _ := ctx.Value(originalKey{}).(*http.Request)
	local, _ := ctx.Value(http.LocalAddrContextKey).(net.Addr)
	patient := r.URL.Path != "/readyz" && r.URL.Path != nodeMetricsPath && !isPage(r) && !isConsolePoll(r)
	return f.Dial(r.Context(), protocol.Handoff{Peer: protocol.RequestPeer(r), Local: local.String()}, patient)
}

func isPage(r *http.Request) bool {
	return r.Method == http.MethodGet && (r.URL.Path == "/" || strings.HasPrefix(r.URL.Path, "/console/"))
}

// isConsolePoll is true of a request that will be made again soon, and whose user should hear at once of a lost leader.
func isConsolePoll(r *http.Request) bool { return r.Method == http.MethodGet && isFromConsole(r) }

func isFromConsole(r *http.Request) bool { return r.Header.Get("X-Requested-With") == "cairn-console" }

// serveWithoutLeader still serves the console, which then shows why the API fails.
func (f *front) serveWithoutLeader(w http.ResponseWriter, r *http.Request, cause error) {
	if isPage(r) {
		f.pages.ServeHTTP(w, r)
		return
	}
	markAsData(w.Header())
	writeError(w, refuse(http.StatusServiceUnavailable, "no_leader", "%v", cause))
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
