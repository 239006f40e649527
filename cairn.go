// Package cairn runs a message broker inside a Go program. It is the broker that
// `cairn serve` runs, and clients reach it the same way: over AMQP, STOMP or OpenWire.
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

	"github.com/cairnmq/cairn/internal/assembly"
	"github.com/cairnmq/cairn/internal/config"
)

// Version is the version of Cairn.
const Version = "0.2.0"

// Broker is a running broker. Its methods are safe for concurrent use.
type Broker struct{ running *assembly.Broker }

// Start opens the data folder, recovers what is in it, and then opens the ports.
// When it returns, clients can connect. A cluster's node waits for that until
// the cluster has a leader.
func Start(config Config) (*Broker, error) { return StartContext(context.Background(), config) }

// StartContext is Start, but gives up waiting for a cluster when ctx ends.
func StartContext(ctx context.Context, config Config) (*Broker, error) {
	running, err := assembly.Start(ctx, config.internal(), Version)
	if err != nil {
		return nil, err
	}
	return &Broker{running}, nil
}

// Reload takes from config the users, certificates, secrets, limits, log level, topology,
// policies and bridges. If config is at fault it changes nothing. What was made through the
// HTTP API stays. Open connections follow the new permissions, and close if they have lost
// them. Any other change needs a restart, and is only logged by its key.
func (b *Broker) Reload(config Config) error { return b.running.Reload(config.internal()) }

// SetConfigSource says where the configuration comes from, so that ReloadFromSource
// and `cairn reload` can read it again.
func (b *Broker) SetConfigSource(read func() (Config, error)) {
	b.running.SetConfigSource(func() (config.Config, error) {
		c, err := read()
		return c.internal(), err
	})
}

// ReloadFromSource is Reload with what the source now gives. It also logs a failure.
func (b *Broker) ReloadFromSource() error {
	_, err := b.running.ReloadFromSource()
	return err
}

// Leads says whether the queues are served here. For a single broker that is so
// until it stops.
func (b *Broker) Leads() bool { return b.running.Leads() }

// Close says goodbye to the clients, closes the ports and the store, and returns
// when all of that is done. Unacknowledged messages return to their queues. If
// the store has failed, Close gives that error. It may be called more than once.
func (b *Broker) Close() error { return b.running.Close() }

// Done is closed once the broker has stopped: after Close, or by itself because
// its store failed. Close then says why.
func (b *Broker) Done() <-chan struct{} { return b.running.Done() }

// AMQPAddr gives the host:port of the plain AMQP port, or "" if there is none.
func (b *Broker) AMQPAddr() string { return b.running.Addr(config.Port{Service: config.AMQPService}) }

// STOMPAddr gives the host:port of the plain STOMP port, or "" if there is none.
func (b *Broker) STOMPAddr() string { return b.running.Addr(config.Port{Service: config.STOMPService}) }

// OpenWireAddr gives the host:port of OpenWire's own plain port, or "" if there is none.
func (b *Broker) OpenWireAddr() string {
	return b.running.Addr(config.Port{Service: config.OpenWireService})
}

// HTTPAddr gives the host:port of the plain HTTP port, or "" if there is none.
func (b *Broker) HTTPAddr() string { return b.running.Addr(config.Port{Service: config.HTTPService}) }

// AMQPSAddr gives the host:port of AMQP over TLS, or "" if there is none.
func (b *Broker) AMQPSAddr() string {
	return b.running.Addr(config.Port{Service: config.AMQPService, TLS: true})
}

// STOMPSAddr gives the host:port of STOMP over TLS, or "" if there is none.
func (b *Broker) STOMPSAddr() string {
	return b.running.Addr(config.Port{Service: config.STOMPService, TLS: true})
}

// OpenWireTLSAddr gives the host:port of OpenWire's own TLS port, or "" if there is none.
func (b *Broker) OpenWireTLSAddr() string {
	return b.running.Addr(config.Port{Service: config.OpenWireService, TLS: true})
}

// HTTPSAddr gives the host:port of HTTP over TLS, or "" if there is none.
func (b *Broker) HTTPSAddr() string {
	return b.running.Addr(config.Port{Service: config.HTTPService, TLS: true})
}
