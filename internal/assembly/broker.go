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

	"github.com/cairnmq/cairn/core/pattern"
	"github.com/cairnmq/cairn/internal/config"
	"github.com/cairnmq/cairn/protocol"
)

// Broker is a running broker. Its methods are safe for concurrent use.
type Broker struct {
	config       config.Config
	version      string
	log          *slog.Logger
	certificates protocol.Certificates
	addrs        map[config.Port]string
	ready        atomic.Bool
	comparison   comparison

	reloading sync.Mutex // guards these, and the setting of engine
	plan      *config.Plan
	hasUsers  bool // guest is gone
	engine    atomic.Pointer[engine]

	failed   <-chan struct{}
	shutDown func() error
	askStop  func()
	done     chan struct{}
	err      error // set before done is closed
}

// Start returns once clients can connect. Clients and other nodes are told version.
func Start(ctx context.Context, c config.Config, version string) (*Broker, error) {
	p, err := c.Compile()
	if err != nil {
		return nil, err
	}
	b := &Broker{config: c, version: version, plan: p, log: p.Core.Log, addrs: map[config.Port]string{}, done: make(chan struct{})}
	b.hasUsers = len(c.Users) > 0
	b.comparison.use(c)
	b.warnOfUnusedSettings()
	secure, err := c.TLS.Load()
	if err != nil {
		return nil, err
	}
	b.useCertificates(secure)
	if p.Peers != nil {
		err = b.startNode(ctx)
	} else {
		err = b.startSingle()
	}
	if err != nil {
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
// a broker that cannot store must not look as if it were serving.
func (b *Broker) supervise(stop <-chan struct{}) {
	defer close(b.done)
	select {
	case <-stop:
	case <-b.failed:
		b.log.Error("the broker cannot go on; stopping")
	}
	b.ready.Store(false)
	b.err = b.shutDown()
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
	c := &b.config
	if c.Cluster.Secret != "" && b.plan.Peers == nil {
		b.log.Warn("a cluster secret is set, but this is a single broker: a cluster's node needs --node and --peers")
	}
	if clients, _ := b.serverOptions(); clients.MaxConnections < c.Limits.MaxConnections {
		b.log.Warn("limits.max-connections is lowered to fit the limit on open files: raise `ulimit -n`",
			"configured", c.Limits.MaxConnections, "effective", clients.MaxConnections)
	}
}
