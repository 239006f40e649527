package core

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/stream"
	"github.com/cairnmq/cairn/persist"
)

// DefaultVhost always exists.
const DefaultVhost = "/"

// DefaultMemoryBudget is what queues keep in memory unless told otherwise.
const DefaultMemoryBudget = 64 << 20

// maxWorkers is how many queues may use the store in the background at once.
const maxWorkers = 32

// Options configures a Broker.
type Options struct {
	Dir        string
	FS         vfs.FS              // nil is the real disk
	Leadership *persist.Leadership // in a cluster, in place of Dir and FS
	Log        *slog.Logger
	Auth       *auth.Registry
	Limits     Limits
	// MemoryBudget is for the messages that all queues together keep in
	// memory. Zero is DefaultMemoryBudget.
	MemoryBudget int64
	// DiskFreeLimit raises the alarm while the disk has fewer free bytes.
	// Zero is off.
	DiskFreeLimit int64
	Audit         audit.Retention
	Definitions   Definitions
	// Amend, if set, may add to Definitions what Documents hold. It runs after
	// recovery, before any queue acts.
	Amend func(*Broker, *Definitions) error
	Clock Clock // nil is the real one
}

// Broker is the state that all connections share.
type Broker struct {
	store         *persist.Store
	replicated    bool
	log           *slog.Logger
	auth          *auth.Registry
	audit         *audit.Trail
	limits        atomic.Pointer[Limits] // replaced whole, never changed
	clock         Clock
	queues        queue.Shared
	streams       stream.Shared
	inFlight      inFlightPool
	bodies        *bodyCache
	traces        traces
	remarks       remarks
	shedAt        atomic.Int64 // the earliest time for the next shedSoon
	alarm         alarm
	diskFreeLimit int64
	totals        totals
	connections   connectionTable
	quotas        quotas

	// epoch is random, so that no restart or restore gives an id out again.
	epoch      uint64
	lastSerial atomic.Uint64
	lastClient atomic.Uint64
	id         string // see ID

	vhostChange sync.Mutex // held while a vhost is created or deleted
	mu          sync.Mutex
	vhosts      map[string]*vhost
	stopExpiry  func() bool // see expireBridgedIDs

	// started is false while queues are recovered and configured: they must
	// not act on settings that are not final.
	started  atomic.Bool
	stopping atomic.Bool
	tasks    tasks
	workers  chan struct{}

	// formatOf, in a trial of definitions, is the broker whose format they must fit.
	formatOf *Broker
	// unusable, during a salvage, is told of each record that cannot be loaded.
	unusable func(key []byte, what string, cause error)
}

// tasks counts the goroutines that may use the store.
type tasks struct {
	mu      sync.Mutex
	closed  atomic.Bool
	running sync.WaitGroup
}

// enter is false once the broker is closing. Otherwise the caller must leave.
func (t *tasks) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed.Load() {
		return false
	}
	t.running.Add(1)
	return true
}

func (t *tasks) leave() { t.running.Done() }

func (t *tasks) close() {
	t.mu.Lock()
	t.closed.Store(true)
	t.mu.Unlock()
	t.running.Wait()
}

// spawn runs f in a new goroutine, unless the broker is closing.
func (b *Broker) spawn(f func()) {
	if b.tasks.enter() {
		go func() {
			defer b.tasks.leave()
			defer b.stopOnPanic()
			f()
		}()
	}
}

// stopOnPanic is deferred wherever core changes what connections share. After a
// panic that state cannot be trusted, so the broker confirms nothing more and stops,
// as it does when its disk fails. What it has confirmed is in the store.
func (b *Broker) stopOnPanic() {
	if p := recover(); p != nil {
		b.log.Error("a fault in the broker", "panic", p, "stack", string(debug.Stack()))
		b.store.Fail(fmt.Errorf("a fault in the broker: %v", p))
	}
}

// Open recovers a broker from its data folder and applies its definitions.
func Open(opts Options) (*Broker, error) {
	b, queues, err := openStore(opts)
	if err != nil {
		return nil, err
	}
	if err := b.recover(queues); err != nil {
		return nil, errors.Join(fmt.Errorf("data folder %s: %w", opts.Dir, err), b.Close())
	}
	if opts.Amend != nil {
		if err := opts.Amend(b, &opts.Definitions); err != nil {
			return nil, errors.Join(fmt.Errorf("data folder %s: %w", opts.Dir, err), b.Close())
		}
	}
	if err := b.Define(opts.Definitions); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	if err := b.recoverAllPrepared(); err != nil {
		return nil, errors.Join(fmt.Errorf("data folder %s: %w", opts.Dir, err), b.Close())
	}
	if err := cmp.Or(b.loadID(), b.audit.Open()); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	b.weighPrepared()
	if b.auth != nil {
		b.auth.WatchFailedLogins(b.recordFailedLogin)
	}
	b.started.Store(true)
	for _, q := range b.allQueues() {
		q.update(func() {})
	}
	b.watchDisk()
	b.spawn(b.expireBridgedIDs)
	b.spawn(b.dropTraces)
	return b, nil
}

// openStore makes a broker that has loaded nothing yet.
func openStore(opts Options) (*Broker, []persist.Recovered, error) {
	b := &Broker{
		log:           cmp.Or(opts.Log, slog.New(slog.DiscardHandler)),
		auth:          opts.Auth,
		clock:         opts.Clock,
		diskFreeLimit: opts.DiskFreeLimit,
		bodies:        new(bodyCache),
		vhosts:        map[string]*vhost{},
		workers:       make(chan struct{}, maxWorkers),
	}
	b.SetLimits(opts.Limits)
	if max(opts.Limits.MaxBody, opts.Limits.MaxTxBytes) > BodyCeiling {
		return nil, nil, fmt.Errorf("the limits on a body and on a transaction can be at most %d bytes", BodyCeiling)
	}
	if b.clock == nil {
		b.clock = systemClock{}
	}
	b.alarm.now.Store(&alarmState{changed: make(chan struct{})})
	b.queues.Budget, b.streams.Memory = cmp.Or(opts.MemoryBudget, DefaultMemoryBudget), &b.queues
	b.epoch = binary.BigEndian.Uint64(randomBytes(8))

	b.replicated = opts.Leadership != nil
	store, queues, err := persist.Open(persist.Options{Dir: opts.Dir, FS: opts.FS, Leadership: opts.Leadership, Log: b.log, Now: b.clock.Now, LastValue: lastValueOfHead()})
	if err != nil {
		return nil, nil, err
	}
	b.store, b.audit = store, audit.New(store, b.log, b.clock, opts.Audit)
	b.ensureVhost(DefaultVhost)
	return b, queues, nil
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // it never fails
	return b
}

// BeginShutdown stops deliveries. Call it before closing connections: what
// they hold then returns to its queues without using up a delivery, and no
// queue is auto-deleted.
func (b *Broker) BeginShutdown() { b.stopping.Store(true) }

// Close stops the broker. Every Client must have been closed.
func (b *Broker) Close() error {
	b.BeginShutdown()
	b.alarm.close()
	b.tasks.close()
	b.stopExpiringBridgedIDs()
	b.traces.stop()
	for _, q := range b.allQueues() {
		q.locked(q.timer.clear)
	}
	b.audit.Close()
	return b.store.Close()
}

// Failed is closed when the store has failed. The broker then confirms nothing
// more, and should be closed.
func (b *Broker) Failed() <-chan struct{} { return b.store.Failed() }

// Err says why the store failed, and is nil until then.
func (b *Broker) Err() error { return b.store.Err() }

// Auth gives the broker's users.
func (b *Broker) Auth() *auth.Registry { return b.auth }

// Limits gives the limits in effect.
func (b *Broker) Limits() Limits { return *b.limits.Load() }

// SetLimits replaces the limits. It takes away nothing that clients already have.
func (b *Broker) SetLimits(l Limits) { b.limits.Store(new(l.withDefaults())) }
