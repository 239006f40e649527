// Package fuzzrig plays a fuzzed connection to a broker, whatever its protocol. The
// broker must log no error, keep nothing of the client, and start again on what the
// connection has stored.
package fuzzrig

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/protocol"
)

// To start a broker twice takes ten times as long as a session does. Sharing one is
// faster, but a fault that shows at its restart is then blamed on the last input.
var sessionsPerBroker = flag.Int("sessions-per-broker", 1, "how many fuzzed sessions share a broker, each in a vhost of its own")

// Session is one connection's whole life.
type Session struct {
	Protocol protocol.Protocol
	// Login gives what the client sends first, to enter a vhost. It may be nil.
	Login func(vhost string) []byte
	// Pieces are written one by one. Time is simulated, so each meets a broker that has
	// done all it can with the one before.
	Pieces [][]byte
}

// Rig runs brokers for one fuzz target.
type Rig struct {
	options  core.Options
	sessions chan Session // nil while no broker runs
	outputs  chan []byte
	stopped  chan struct{}
	played   int
}

// New takes the limits and the memory budget from options.
func New(f *testing.F, options core.Options) *Rig {
	r := &Rig{options: options, outputs: make(chan []byte)}
	f.Cleanup(r.stop)
	return r
}

// Play gives what the broker wrote. It panics at a fault, because a shared broker
// outlives the test that started it.
func (r *Rig) Play(t *testing.T, s Session) []byte {
	if r.sessions == nil {
		r.sessions, r.stopped, r.played = make(chan Session), make(chan struct{}), 0
		go func() {
			defer close(r.stopped)
			synctest.Test(t, func(*testing.T) { r.serve() })
		}()
	}
	r.sessions <- s
	output := <-r.outputs
	if r.played++; r.played >= *sessionsPerBroker {
		r.stop()
	}
	return output
}

func (r *Rig) stop() {
	if r.sessions != nil {
		close(r.sessions)
		<-r.stopped
		r.sessions = nil
	}
}

func (r *Rig) serve() {
	options := r.options
	options.Log = slog.New(slog.NewTextHandler(errorLog{}, &slog.HandlerOptions{Level: slog.LevelError}))
	options.Dir, options.FS, options.Auth = "data", vfs.NewMem(), auth.NewRegistry(options.Log)
	must(options.Auth.Replace([]auth.UserSpec{auth.Guest()}))
	broker, err := core.Open(options)
	must(err)
	prepared := 0
	for s := range r.sessions {
		vhost := fmt.Sprint("v", r.played)
		must(broker.CreateVhost(vhost))
		output := s.play(broker, vhost, options.Log)
		prepared = checkLeftovers(broker, vhost, prepared)
		r.outputs <- output
	}
	must(broker.Close())
	broker, err = core.Open(options)
	must(err)
	must(broker.Close())
}

func (s Session) play(broker *core.Broker, vhost string, log *slog.Logger) []byte {
	var output bytes.Buffer
	near, far := net.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		protocol.NewServer(protocol.Options{Log: log}).ServeConn(far, protocol.Peer{Loopback: true}, protocol.NewPort(broker, s.Protocol))
	})
	running.Go(func() { _, _ = io.Copy(&output, near) })
	if s.Login != nil {
		_, err := near.Write(s.Login(vhost))
		must(err)
		if time.Sleep(time.Millisecond); len(broker.Connections()) != 1 {
			panic(fmt.Sprintf("the login has failed: %q", output.Bytes()))
		}
	}
	for _, piece := range s.Pieces {
		if _, err := near.Write(piece); err != nil {
			break
		}
		time.Sleep(time.Millisecond)
	}
	time.Sleep(50 * time.Millisecond)
	must(near.Close())
	running.Wait()
	synctest.Wait()
	return output.Bytes()
}

// checkLeftovers allows unacked messages only if the session has prepared a transaction.
func checkLeftovers(broker *core.Broker, vhost string, preparedBefore int) (prepared int) {
	must(broker.Err())
	stats := broker.Stats()
	for _, q := range stats.Queues {
		mayHold := stats.Prepared > preparedBefore || q.Vhost != vhost && stats.Prepared > 0
		if q.Unacked != 0 && !mayHold || min(q.Ready, q.Unacked, q.Delayed, q.Stuck, q.ReadyBytes, q.Memory) < 0 {
			panic(fmt.Sprintf("the session left %+v", q))
		}
	}
	for _, q := range broker.Queues(vhost, "") {
		if q.Exclusive {
			panic("the session left the exclusive queue " + q.Name)
		}
	}
	if stats.Connections != 0 || stats.Consumers != 0 {
		panic(fmt.Sprintf("the session left %d connections and %d consumers", stats.Connections, stats.Consumers))
	}
	return stats.Prepared
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// errorLog ends the process at a logged error, such as a panic that the broker has recovered.
type errorLog struct{}

func (errorLog) Write(line []byte) (int, error) {
	go panic("the broker logged " + string(line)) // where the broker cannot recover it
	return len(line), nil
}
