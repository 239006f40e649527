// Package cairn runs a message broker inside a Go program. It is the broker that
// `cairn serve` runs, and clients reach it the same way: over AMQP 0-9-1 or STOMP.
//
//	broker, err := cairn.Start(cairn.Config{DataDir: dir, AMQPAddr: "127.0.0.1:0"})
//	if err != nil {
//		return err
//	}
//	defer broker.Close()
//	url := "amqp://guest:guest@" + broker.AMQPAddr()
package cairn

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/pattern"
	"github.com/cairnmq/cairn/protocol"
)

// Version is the version of Cairn.
const Version = "0.1.0"

// Broker is a running broker. Its methods are safe for concurrent use.
type Broker struct {
	config       Config
	log          *slog.Logger
	certificates protocol.Certificates
	addrs        map[port]string
	ready        atomic.Bool
	comparison   comparison

	reloading sync.Mutex // guards these, and the setting of engine
	plan      *plan
	hasUsers  bool // guest is gone
	engine    atomic.Pointer[engine]

	failed   <-chan struct{}
	shutDown func() error
	askStop  func()
	done     chan struct{}
	err      error // set before done is closed
}

// Start opens the data folder, recovers what is in it, and then opens the ports.
// When it returns, clients can connect. A cluster's node waits for that until
// the cluster has a leader.
func Start(config Config) (*Broker, error) { return StartContext(context.Background(), config) }

// StartContext is Start, but gives up waiting for a cluster when ctx ends.
func StartContext(ctx context.Context, config Config) (*Broker, error) {
	p, err := config.compile()
	if err != nil {
		return nil, err
	}
	b := &Broker{config: config, plan: p, log: p.core.Log, addrs: map[port]string{}, done: make(chan struct{})}
	b.hasUsers = len(config.Users) > 0
	b.comparison.use(config)
	b.warnOfUnusedSettings()
	secure, err := config.TLS.load()
	if err != nil {
		return nil, err
	}
	b.useCertificates(secure)
	if p.peers != nil {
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

// Close says goodbye to the clients, closes the ports and the store, and returns
// when all of that is done. Unacknowledged messages return to their queues. If
// the store has failed, Close gives that error. It may be called more than once.
func (b *Broker) Close() error {
	b.askStop()
	<-b.done
	pattern.Wait()
	return b.err
}

// Done is closed once the broker has stopped: after Close, or by itself because
// its store failed. Close then says why.
func (b *Broker) Done() <-chan struct{} { return b.done }

// load gives nil if no port uses TLS.
func (t TLSConfig) load() (*tls.Config, error) {
	if !t.enabled() {
		return nil, nil
	}
	return t.files().Load()
}

func (b *Broker) useCertificates(secure *tls.Config) {
	if secure != nil {
		b.certificates.Set(secure)
	}
}

// AMQPAddr gives the host:port of the plain AMQP port, or "" if there is none.
func (b *Broker) AMQPAddr() string { return b.addrs[port{amqpService, false}] }

// STOMPAddr gives the host:port of the plain STOMP port, or "" if there is none.
func (b *Broker) STOMPAddr() string { return b.addrs[port{stompService, false}] }

// HTTPAddr gives the host:port of the plain HTTP port, or "" if there is none.
func (b *Broker) HTTPAddr() string { return b.addrs[port{httpService, false}] }

// AMQPSAddr gives the host:port of AMQP over TLS, or "" if there is none.
func (b *Broker) AMQPSAddr() string { return b.addrs[port{amqpService, true}] }

// STOMPSAddr gives the host:port of STOMP over TLS, or "" if there is none.
func (b *Broker) STOMPSAddr() string { return b.addrs[port{stompService, true}] }

// HTTPSAddr gives the host:port of HTTP over TLS, or "" if there is none.
func (b *Broker) HTTPSAddr() string { return b.addrs[port{httpService, true}] }
