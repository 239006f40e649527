package assembly

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"

	v091bridge "github.com/cairnmq/cairn/amqp/v091/bridge"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/internal/config"
	openwirebridge "github.com/cairnmq/cairn/openwire/bridge"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/protocol/admin"
	stompbridge "github.com/cairnmq/cairn/stomp/bridge"
)

// servers take connections.
type servers struct {
	server   *protocol.Server
	handlers map[config.Service]protocol.Handler
	web      *admin.Server
}

// handlersOf makes a handler for each service but HTTP.
func handlersOf(newHandler func(config.Service) protocol.Handler) map[config.Service]protocol.Handler {
	handlers := map[config.Service]protocol.Handler{}
	for _, s := range []config.Service{config.AMQPService, config.STOMPService, config.OpenWireService} {
		handlers[s] = newHandler(s)
	}
	return handlers
}

// serverOptions gives those for the wire protocols, and those for HTTP. Once the broker
// has started it needs b.reloading.
func (b *Broker) serverOptions() (clients, web protocol.Options) {
	clients = protocol.Options{LoginTimeout: b.config.Limits.LoginTimeout, Log: b.log}
	web = clients
	files := openFileLimit()
	if b.plan.Peers != nil {
		files /= 2 // a relayed client takes two
	}
	clients.MaxConnections, web.MaxConnections = connectionLimits(b.inEffect.Limits.MaxConnections, files)
	return clients, web
}

// connectionLimits keeps connections from taking the last open files: a store
// that cannot start a log fails.
func connectionLimits(configured, files int) (clients, web int) {
	const storeFiles = 1500
	configured = cmp.Or(configured, protocol.DefaultMaxConnections)
	return min(configured, files-files/16-min(storeFiles, files/4)), min(configured, files/16)
}

func (s *servers) limitConnections(clients, web protocol.Options) {
	s.server.SetMaxConnections(clients.MaxConnections)
	s.web.SetMaxConnections(web.MaxConnections)
}

func (s *servers) close() {
	s.server.Shutdown()
	s.web.Close()
}

// engine is the queues and all that serves them. A single broker has one for as
// long as it runs, and a cluster's node one for each time that it leads.
type engine struct {
	servers
	core    *core.Broker
	catalog *catalog.Catalog
	bridges *bridge.Manager
	compare func(follower net.Conn) // its configuration with this node's
}

// startEngine recovers the store, which is a cluster's if leadership is not nil. The
// bridges do not connect yet.
func (b *Broker) startEngine(leadership *persist.Leadership, cluster admin.Cluster) (e *engine, err error) {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	e = &engine{compare: b.compareConfigurations}
	p, c := b.plan, &b.config
	options := p.Core
	options.Leadership = leadership
	if e.core, e.catalog, err = catalog.OpenWithFallback(options, p.Users, b.fallback()); err != nil {
		return nil, err
	}
	b.earlier = nil
	b.failedLogins.follow(e.core.Auth())
	e.core.Auth().UseSignOn(b.signOn)
	if e.bridges, err = openBridges(e.core, b.log, p.Bridges); err != nil {
		return nil, errors.Join(err, e.core.Close())
	}
	e.handlers = handlersOf(func(s config.Service) protocol.Handler { return b.newPort(e.core, s) })
	webSocket := b.newPort(e.core, config.HTTPService)
	clients, web := b.serverOptions()
	e.server = protocol.NewServer(clients)
	e.web = admin.NewServer(admin.NewHandler(e.core, admin.Options{
		Version:           b.version,
		Node:              c.Node,
		Cluster:           cluster,
		Bridges:           e.bridges,
		Catalog:           e.catalog,
		Log:               b.log,
		Listeners:         b.listeners,
		Ready:             b.ready.Load,
		Refused:           e.server.Refused,
		MaxConnections:    e.server.MaxConnections,
		CertificateExpiry: b.certificates.Expiry,
		RabbitMQDialect:   c.HTTP.Dialect == config.RabbitMQDialect,
		MetricsAccess:     b.metricsAccess(),
		Health:            b.health,
		Reload:            b.reloadEveryNode,
		MaxQueueMetrics:   c.HTTP.MaxQueueMetrics,
		WebSocket:         protocol.WebSocket(e.server, webSocket, webSocket.Subprotocols(), c.HTTP.AllowedOrigins),
	}), web)
	b.engine.Store(e)
	return e, nil
}

// fallback is for a node that has reloaded as a follower, and so could not tell whether the
// definitions fit the queues. If they do not, every node would stop as it came to lead.
func (b *Broker) fallback() *catalog.Fallback {
	if len(b.earlier) == 0 {
		return nil
	}
	return &catalog.Fallback{Earlier: b.earlier, Used: func(d core.Definitions, cause error) {
		b.log.Error("the reloaded topology and policies cannot be applied; earlier ones stay", "error", cause)
		b.plan.Core.Definitions = d
		b.reloadFailed.Store(true)
	}}
}

// stopEngine gives the store's failure, if it has failed.
func (b *Broker) stopEngine(e *engine) error {
	b.reloading.Lock() // a reload uses the store
	b.engine.Store(nil)
	b.reloading.Unlock()
	e.bridges.Close()
	e.core.BeginShutdown()
	e.close()
	b.failedLogins.follow(nil)
	err := e.core.Close()
	return cmp.Or(e.core.Err(), err)
}

// serveRelayed serves a client that a node has passed on, and closes its
// connection.
func (e *engine) serveRelayed(lifetime context.Context, node net.Conn) {
	client, err := protocol.TakeHandoff(lifetime, node)
	switch {
	case err != nil || client.Service == "":
		_ = node.Close()
	case config.Service(client.Service) == config.HTTPService:
		e.web.ServeConn(client)
	case config.Service(client.Service) == compareService:
		e.compare(node)
	default:
		if h := e.handlers[config.Service(client.Service)]; h != nil {
			e.server.ServeConn(client, client.Peer, h)
		}
		_ = node.Close()
	}
}

// openBridges loads the bridges, which do not connect yet.
func openBridges(broker *core.Broker, log *slog.Logger, configured []bridge.Spec) (*bridge.Manager, error) {
	return bridge.Open(bridge.Options{
		Broker: broker, Log: log, Parse: config.ParseBridge,
		Connectors: map[bridge.Protocol]bridge.Connector{
			bridge.AMQP: v091bridge.Connector{}, bridge.STOMP: stompbridge.Connector{}, bridge.OpenWire: openWireConnector{broker: broker},
		},
	}, configured)
}

// openWireConnector gives each source the limits in effect when it connects.
type openWireConnector struct {
	openwirebridge.Connector
	broker *core.Broker
}

func (k openWireConnector) Source(ctx bridge.ConnContext, sub *bridge.Subscription) (bridge.Source, error) {
	return openwirebridge.Connector{Limits: k.broker.Limits()}.Source(ctx, sub)
}
