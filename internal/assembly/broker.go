// Package assembly puts a broker together from its parts, as a configuration says: the
// store and core, the protocols and their ports, the bridges, and a cluster's node.
package assembly

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/pattern"
	"github.com/cairnmq/cairn/internal/config"
	"github.com/cairnmq/cairn/protocol"
)

// Broker is a running broker. Its methods are safe for concurrent use.
type Broker struct {
	config       config.Config // as it was started, with its secrets
	version      string
	log          *slog.Logger
	certificates protocol.Certificates
	addrs        map[config.Port]string
	ready        atomic.Bool
	comparison   comparison
	node         *node // nil for a single broker
	source       atomic.Pointer[func() (config.Config, error)]

	failedLogins failedLogins
	reloadFailed atomic.Bool
	failedFiles  atomic.Pointer[digest] // the watched files, while they cannot be used
	signOn       *auth.SignOn           // nil without single sign-on

	reloading sync.Mutex // guards these, and the setting of engine
	plan      *config.Plan
	given     config.Config // to the last reload, with the names of its secrets' files
	files     digest        // of its watched files, as they are in effect
	inEffect  config.Config
	// earlier is the definitions that reloads have replaced while there was no engine to try
	// the new ones, the newest first.
	earlier []core.Definitions
	engine  atomic.Pointer[engine]

	failed   <-chan struct{}
	shutDown func() error
	askStop  func()
	done     chan struct{}
	err      error // set before done is closed
}

// Start returns once clients can connect. Clients and other nodes are told version.
func Start(ctx context.Context, given config.Config, version string) (*Broker, error) {
	files := digestOf(given.WatchedFiles()) // before they are read, so that no change is missed
	c, err := given.WithSecrets()
	if err != nil {
		return nil, err
	}
	p, err := c.Compile()
	if err != nil {
		return nil, err
	}
	b := &Broker{config: c, version: version, plan: p, log: p.Core.Log, addrs: map[config.Port]string{}, done: make(chan struct{})}
	b.given, b.files, b.inEffect = given, files, c
	b.comparison.use(c)
	b.warnOfUnusedSettings()
	secure, err := c.TLS.Load()
	if err != nil {
		return nil, err
	}
	b.useCertificates(secure)
	b.startSignOn()
	if p.Peers != nil {
		err = b.startNode(ctx)
	} else {
		err = b.startSingle()
	}
	if err != nil {
		b.stopSignOn()
		return nil, err
	}
	stop := make(chan struct{})
	b.askStop = sync.OnceFunc(func() { close(stop) })
	go b.supervise(stop)
	return b, nil
}

func (b *Broker) startSingle() error {
	e, err := b.startEngine(nil, nil)
	if err != nil {
		return err
	}
	b.failed, b.shutDown = e.core.Failed(), func() error { return b.stopEngine(e) }
	if err := b.listen(&e.servers, func() error { return nil }); err != nil {
		return errors.Join(err, b.shutDown())
	}
	e.bridges.Start()
	return nil
}

// supervise shuts the broker down when it is asked to, or when the store fails:
// a broker that cannot store must not look as if it were serving. Until then it has
// the certificates and secrets renewed.
func (b *Broker) supervise(stop <-chan struct{}) {
	defer close(b.done)
	stopping := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() { b.keepRenewing(stopping) })
	select {
	case <-stop:
	case <-b.failed:
		b.log.Error("the broker cannot go on; stopping")
	}
	close(stopping)
	b.ready.Store(false)
	b.err = b.shutDown()
	renewing.Wait()
	b.stopSignOn()
	b.log.Info("stopped")
}

// Close stops the broker and waits for that. It gives the store's failure, if any.
func (b *Broker) Close() error {
	b.askStop()
	<-b.done
	pattern.Wait()
	return b.err
}

// Done is closed once the broker has stopped.
func (b *Broker) Done() <-chan struct{} { return b.done }

func (b *Broker) useCertificates(secure *tls.Config) {
	if secure != nil {
		b.certificates.Set(secure)
	}
}

// Addr gives the host:port that p listens on, or "" if it is off.
func (b *Broker) Addr(p config.Port) string { return b.addrs[p] }

// warnOfUnusedSettings logs what is valid, and cannot have its effect here.
func (b *Broker) warnOfUnusedSettings() {
	c := &b.inEffect
	if c.Cluster.Secret != "" && b.plan.Peers == nil {
		b.log.Warn("a cluster secret is set, but this is a single broker: a cluster's node needs --node and --peers")
	}
	if clients, _ := b.serverOptions(); clients.MaxConnections < c.Limits.MaxConnections {
		b.log.Warn("limits.max-connections is lowered to fit the limit on open files: raise `ulimit -n`",
			"configured", c.Limits.MaxConnections, "effective", clients.MaxConnections)
	}
}
