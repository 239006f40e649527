// Package workload drives a broker over every protocol with a seeded mix of all
// that must last through a crash, and keeps a ledger of it. It knows the broker
// only by its addresses, so that may be embedded, a process or a cluster. It
// belongs to the crash tests and is not offered as Go API.
//
// A test calls Declare once. Then it repeats: Start a load, cause a fault, Stop
// the load, bring the broker back, call Restarted, and now and then Audit.
package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/crash/internal/ledger"
	"github.com/cairnmq/cairn/conformance/internal/client"
)

// Broker is what a workload needs to know of the broker.
type Broker interface {
	// Endpoint is asked for each connection. A cluster gives any of its nodes.
	Endpoint() client.Endpoint
	// Now is the time by the broker's clock.
	Now() time.Time
}

// Workload is one broker's history. Its methods belong to the test's goroutine.
type Workload struct {
	*ledger.Ledger
	// Grace is how long an audit waits for a message that is missing.
	Grace time.Duration

	t      testing.TB
	broker Broker
	random *rand.Rand
	serial int // of actors and markers

	replayed, leavings, resent atomic.Int64

	failover *failover // one load after another has it

	mu         sync.Mutex // for what actors leave to later ones
	unresolved []*branch
	repeatable []repeat
}

// New makes a workload for a broker with no queues.
func New(t testing.TB, broker Broker, random *rand.Rand) *Workload {
	return &Workload{Ledger: ledger.New(broker.Now, forwards), Grace: 20 * time.Second, t: t, broker: broker, random: Fork(random)}
}

// Totals says how much some workloads have put to the test.
type Totals struct {
	ledger.Totals
	Replayed int // copies that the broker said it had moved back
	Leavings int // times that a consumer left in good order
	Resent   int // unanswered sends that a failover: producer repeated
}

// AddTo adds the history so far to t.
func (w *Workload) AddTo(t *Totals) {
	w.Ledger.AddTo(&t.Totals)
	t.Replayed += int(w.replayed.Load())
	t.Resent += int(w.resent.Load())
	t.Leavings += int(w.leavings.Load())
}

// Fork gives a generator whose use does not disturb its parent's sequence.
func Fork(random *rand.Rand) *rand.Rand {
	return rand.New(rand.NewPCG(random.Uint64(), random.Uint64()))
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// Role is a kind of client. Given its connection, it gives the step to repeat.
type Role struct {
	name     string
	protocol client.Protocol // any, if it is empty
	prepare  func(*actor) (step func() error, err error)
}

// Load is a set of clients at work.
type Load struct {
	actors  []*actor
	running sync.WaitGroup
	over    atomic.Bool
	broken  chan error
	steps   atomic.Int64

	mu      sync.Mutex
	refusal error
}

// Start connects a client for each role, by any protocol, and then sets them
// all to work.
func (w *Workload) Start(roles ...Role) (*Load, error) {
	l := &Load{broken: make(chan error, len(roles))}
	steps := make([]func() error, len(roles))
	for i, role := range roles {
		a, err := w.connectBy(cmp.Or(role.protocol, w.anyProtocol()), role.name)
		if err == nil {
			l.actors = append(l.actors, a)
			steps[i], err = role.prepare(a)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", role.name, err), l.Stop())
		}
	}
	for i, a := range l.actors {
		l.running.Go(func() { l.repeat(a.name, steps[i]) })
	}
	return l, nil
}

func (l *Load) repeat(name string, step func() error) {
	for !l.over.Load() {
		if err := step(); err != nil {
			err = fmt.Errorf("%s: %w", name, err)
			if IsRefusal(err) {
				l.mu.Lock()
				l.refusal = errors.Join(l.refusal, err)
				l.mu.Unlock()
			}
			l.broken <- err
			return
		}
		l.steps.Add(1)
	}
}

// IsRefusal tells a broker that says no from one that has gone.
func IsRefusal(err error) bool {
	r, ok := errors.AsType[*client.Refusal](err)
	return ok && !r.MayBeFailure && slices.Contains([]client.Code{client.NotFound, client.Precondition, client.Locked, client.AccessRefused}, r.Code)
}

// Broken gives the error of each client that cannot go on.
func (l *Load) Broken() <-chan error { return l.broken }

// Steps counts the pieces of work that the clients have finished.
func (l *Load) Steps() int64 { return l.steps.Load() }

// Stop drops the connections, and returns once all that the clients were told
// is in the ledger. It fails if the broker has refused anything: no fault
// excuses a missing queue, or a prepared transaction that cannot commit.
func (l *Load) Stop() error {
	l.over.Store(true)
	for _, a := range l.actors {
		a.abandon()
	}
	l.running.Wait()
	return l.refusal
}
