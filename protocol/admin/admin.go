// Package admin is the HTTP adapter: the API, health checks, metrics, and the
// doors to the console and to STOMP over WebSocket. It owns no state but its
// connections and login tokens, reads the broker only when it is asked, and is
// not offered as Go API.
package admin

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/protocol/admin/api"
	"github.com/cairnmq/cairn/protocol/admin/console"
)

// Options configure the routes.
type Options struct {
	Version           string
	Node              string  // its name in a cluster
	Cluster           Cluster // nil for a single broker
	Catalog           *catalog.Catalog
	Log               *slog.Logger
	Listeners         func() []Listener
	Ready             func() bool      // every port is open, and no shutdown has begun
	Refused           func() uint64    // connections turned away at the limit
	MaxConnections    func() int       // that limit
	CertificateExpiry func() time.Time // zero if no port uses TLS
	RabbitMQDialect   bool
	MetricsAccess     MetricsAccess
	Health            func() Health // of this node
	// Reload has every node read its configuration again, this one first.
	Reload          func(context.Context) ([]api.Reloaded, error)
	MaxQueueMetrics int // how many queues get series of their own; 0 means 1000
	Bridges         *bridge.Manager
	WebSocket       http.Handler
}

// service is what all requests share.
type service struct {
	router
	broker   *core.Broker
	opts     Options
	tokens   tokens
	readings readings
	node     string
	started  time.Time

	largeBodies chan struct{} // a place for each
}

// NewHandler gives the routes of the HTTP port.
func NewHandler(b *core.Broker, opts Options) http.Handler {
	s := &service{broker: b, opts: opts, tokens: tokens{issued: map[tokenKey]grant{}}, node: cmp.Or(opts.Node, nodeName()), started: time.Now()}
	s.largeBodies = make(chan struct{}, maxLargeBodies)
	s.addRoutes()
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", check("the store has failed", func() bool { return b.Err() == nil }))
	mux.Handle("GET /readyz", s.ifCaughtUp(check("not serving", func() bool { return b.Err() == nil && opts.Ready() })))
	mux.Handle("GET /metrics", opts.MetricsAccess.guard(s.admitToMetrics, s.metricsHandler()))
	mux.Handle("GET "+nodeMetricsPath, opts.MetricsAccess.guard(s.admitToMetrics, nodeMetricsHandler(opts.Health)))
	mux.Handle("GET /ws", opts.WebSocket)
	s.addSignOn(mux)
	pages := console.Handler()
	mux.Handle("GET /{$}", pages)
	mux.Handle("GET /console/", pages)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api" && !strings.HasPrefix(r.URL.Path, "/api/") {
			mux.ServeHTTP(w, r)
		} else if err := s.serveAPI(w, r); err != nil {
			writeError(w, err)
		}
	})
}

func (s *service) serveAPI(w http.ResponseWriter, r *http.Request) error {
	markAsData(w.Header())
	if err := checkOrigin(r); err != nil {
		return err
	}
	user, err := s.authenticate(w, r)
	if err != nil {
		return err
	}
	c := &call{service: s, w: w, r: r, user: user}
	route, err := s.find(w, r)
	if err == nil {
		err = c.serve(route)
		c.recordRefusal(err)
	}
	if err != nil && s.speaksRabbitMQ(r) {
		return c.asRabbitMQ(route, refusalOf(err))
	}
	if err != nil && isFromConsole(r) {
		return inPlainWords(refusalOf(err))
	}
	return err
}

func (c *call) serve(route *route) (err error) {
	if !c.is(route.needs) {
		return forbidden("user %q needs the tag %s for this", c.user.Name(), strings.Join(route.needs, " or "))
	}
	// URL.Query drops what it cannot parse, and a purge without its selector
	// takes everything.
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return badRequest("the query is not valid: %v: percent-encode its values", err)
	}
	if slices.Contains(route.segments, "{vhost}") {
		if err := c.checkVhost(c.path("vhost")); err != nil {
			return err
		}
	}
	return c.handleAudited(route)
}

func check(failure string, passes func() bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !passes() {
			http.Error(w, failure, http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, "ok\n")
	})
}
