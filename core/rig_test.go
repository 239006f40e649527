package core

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/persist"
)

type fakeClock struct {
	mu     sync.Mutex
	now    int64
	drift  int64 // what each reading adds
	timers []*fakeTimer
}

type fakeTimer struct {
	at   int64
	fire func()
}

func (c *fakeClock) Now() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now += c.drift
	return c.now
}

func (c *fakeClock) setDrift(ms int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drift = ms
}

func (c *fakeClock) AfterFunc(d time.Duration, f func()) func() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &fakeTimer{c.now + d.Milliseconds(), f}
	c.timers = append(c.timers, t)
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		n := len(c.timers)
		c.timers = slices.DeleteFunc(c.timers, func(other *fakeTimer) bool { return other == t })
		return len(c.timers) < n
	}
}

func (c *fakeClock) advance(ms int64) {
	c.mu.Lock()
	c.now += ms
	var due []*fakeTimer
	c.timers = slices.DeleteFunc(c.timers, func(t *fakeTimer) bool {
		if t.at <= c.now {
			due = append(due, t)
		}
		return t.at <= c.now
	})
	c.mu.Unlock()
	for _, t := range due {
		t.fire()
	}
}

// rig is a broker on a crashable disk and a fake clock, with one client whose
// writer the test runs by hand.
type rig struct {
	t      *testing.T
	disk   *vfs.MemFS
	clock  *fakeClock
	opts   Options
	broker *Broker
	client *Client
	wire   fakeWire
	got    []received
}

type received struct {
	Delivery
	by *inbox
}

func newRig(t *testing.T, opts Options) *rig {
	t.Helper()
	r := &rig{t: t, disk: vfs.NewCrashableMem(), clock: &fakeClock{now: 1_800_000_000_000}, opts: opts}
	r.open()
	t.Cleanup(r.close)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) open() {
	r.opts.Dir, r.opts.FS, r.opts.Clock = "data", r.disk, r.clock
	var err error
	r.broker, err = Open(r.opts)
	r.must(err)
	r.connect()
}

func (r *rig) connect() {
	r.client = r.broker.newClient(r.broker.vhost(DefaultVhost), auth.System(DefaultVhost))
	r.wire = fakeWire{}
}

func (r *rig) close() {
	r.broker.BeginShutdown()
	r.client.Close()
	r.must(r.broker.Close())
}

func (r *rig) restart() {
	r.close()
	r.open()
}

func (r *rig) losePower() {
	left := r.disk.CrashClone(vfs.CrashCloneCfg{})
	r.close()
	r.disk = left
	r.open()
}

// settleQueues waits until the store and the queues have nothing left to do.
func (r *rig) settleQueues() {
	r.t.Helper()
	for calm := 0; calm < 2; {
		r.must(r.client.Wait())
		r.must(r.broker.store.Commit(&persist.Batch{}))
		calm++
		for _, q := range r.broker.allQueues() {
			q.mu.Lock()
			if q.working || q.state.Stats().Held {
				calm = 0
			}
			q.mu.Unlock()
		}
		runtime.Gosched()
	}
}

// quiesce also writes all that is to be written, and gives the deliveries.
func (r *rig) quiesce() []received {
	r.t.Helper()
	for {
		r.settleQueues()
		o := &r.client.outbox
		o.mu.Lock()
		idle := o.pending == nil && !o.nudged
		o.mu.Unlock()
		if idle {
			got := r.got
			r.got = nil
			return got
		}
		if _, err := r.client.pumpOnce(&r.wire, &Delivery{}); err != nil && !errors.Is(err, errWireFull) {
			r.t.Fatal(err)
		}
	}
}

// pass lets time go by, and gives the deliveries.
func (r *rig) pass(ms int64) []received {
	r.t.Helper()
	r.settleQueues()
	r.clock.advance(ms)
	return r.quiesce()
}

func (r *rig) declare(name string, args props.Table) {
	r.t.Helper()
	_, err := r.client.DeclareQueue(QueueSpec{Name: name, Durable: true, Args: args})
	r.must(err)
}

func (r *rig) stats(name string) QueueStats {
	r.t.Helper()
	r.settleQueues()
	return r.client.vhost.queue(name).stats()
}

func (r *rig) subscribe(s *Session, spec ConsumerSpec) (*Consumer, *inbox) {
	r.t.Helper()
	in := &inbox{rig: r}
	spec.Sink = in
	k, err := s.Subscribe(spec)
	r.must(err)
	k.Start()
	return k, in
}

func (r *rig) publish(s *Session, p *Publishing) {
	r.t.Helper()
	_, err := s.Publish(p, nil)
	r.must(err)
}

func persistent(queueName, body string, headers props.Table) *Publishing {
	v := props.View{Flags: props.HasDeliveryMode | props.HasHeaders, DeliveryMode: message.ModePersistent, Headers: headers}
	return &Publishing{RoutingKey: queueName, Props: v.AppendTo(nil), Body: []byte(body)}
}

func bodies(got []received) []string {
	var texts []string
	for _, d := range got {
		texts = append(texts, string(d.Message.Body))
	}
	return texts
}

var errWireFull = errors.New("the socket has broken")

// fakeWire takes one byte for each delivery, and breaks past a limit.
type fakeWire struct {
	queued, limit int64
}

func (w *fakeWire) Flush() error {
	if w.Sent() < w.queued {
		return errWireFull
	}
	return nil
}

func (w *fakeWire) Queued() int64 { return w.queued }

func (w *fakeWire) Sent() int64 {
	if w.limit > 0 {
		return min(w.queued, w.limit)
	}
	return w.queued
}

type inbox struct {
	rig   *rig
	ended bool
}

func (in *inbox) Deliver(d *Delivery) error {
	in.rig.wire.queued++
	in.rig.got = append(in.rig.got, received{*d, in})
	return nil
}

func (in *inbox) End(EndReason) error {
	in.ended = true
	return nil
}
