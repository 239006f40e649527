package crash

import (
	"flag"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/crash/internal/workload"
)

var (
	cuts     = flag.Int("cuts", 100, "how many times to cut the power under load")
	roleCuts = flag.Int("role-cuts", 10, "how many times to cut it under each role that is also tested alone")
)

const (
	// One data folder goes through this many cuts.
	cutsPerSite = 20
	// A fault comes within this many disk operations of the start of a load, of
	// a recovery or a shutdown, or of the janitor's work after a load.
	loadOps, recoveryOps, janitorOps = 60, 70, 14
	// Clients go on reading for this long from a broker whose disk hangs. No
	// verdict depends on it: it gives a false promise the time to arrive.
	lastWords = 3 * time.Millisecond
	// lull is how long a disk may take to reach a fault that it need not reach.
	lull = 1200 * time.Millisecond
)

func TestPowerCutsLoseNothingAndDoubleNothing(t *testing.T) {
	totals := tally(t, *cuts)
	inSeries(t, *cuts, cutsPerSite, func(t trial, cuts int) {
		s := newSite(t)
		for i := range cuts {
			s.round()
			// An audit empties the queues, so most rounds leave their backlog to the next.
			audits := i == cuts-1 || s.oneIn(6)
			if audits {
				s.clock.offset.Store(s.ahead)
			}
			if s.must(s.start()); audits {
				s.must(s.work.Audit())
			}
		}
		totals.add(s.work)
	})
}

// Each cut here falls among one role's work, and each is followed by an audit.
func TestPowerCutsUnderOneRole(t *testing.T) {
	for name, c := range map[string]struct {
		role  workload.Role
		tried func(workload.Totals) int
	}{
		"an AMQP 1.0 transaction that accepts one and sends two is all or nothing": {
			workload.Splitter, func(t workload.Totals) int { return min(t.Moved, t.Unanswered) },
		},
		"a send that failover repeats is stored once": {workload.Failover, func(t workload.Totals) int { return t.Resent }},
	} {
		t.Run(name, func(t *testing.T) {
			sum := new(totals)
			t.Cleanup(func() {
				if t.Logf("copies of messages: %+v", sum.Totals); !t.Failed() && *roleCuts >= 10 && c.tried(sum.Totals) == 0 {
					t.Error("no cut fell inside that work")
				}
			})
			inSeries(t, *roleCuts, cutsPerSite, func(t trial, cuts int) {
				s := newSite(t)
				for range cuts {
					s.runUntil(&trap{}, c.role)
					s.must(s.switchTo(s.disk.image(s.random)))
					s.must(s.start())
					s.must(s.work.Audit())
				}
				sum.add(s.work)
			})
		})
	}
}

// round has one cut under load, and now and then another fault before or after it.
func (s *site) round() {
	if s.oneIn(6) {
		s.setClock(time.Duration(s.random.Int64N(int64(2*time.Hour))) - time.Hour)
	}
	switch s.random.IntN(20) {
	case 0:
		s.loadUntil(&trap{})
		s.must(s.switchTo(s.disk.memory)) // a clean stop
		s.must(s.start())
	case 1:
		s.loadUntil(&trap{})
		s.cutDuring(s.server.close)
		s.must(s.start())
	case 2:
		s.loadUntil(&trap{})
		s.cutJanitor()
		s.must(s.start())
	case 3, 4:
		s.loadUntil(s.failure())
		s.abandon()
		s.must(s.start())
	case 5, 6:
		s.loadIntoAlarm()
		s.must(s.start())
	}
	s.loadUntil(&trap{})
	s.must(s.switchTo(s.disk.image(s.random)))
	switch s.random.IntN(24) {
	case 0, 1, 2:
		options := s.options()
		s.cutDuring(func() (err error) {
			s.server, err = startServer(options)
			return err
		})
	case 3:
		s.disk.set(s.failure(), 1+s.random.IntN(recoveryOps))
		_ = s.start() // it may or may not, but the next start must
		s.abandon()
	}
}

func (s *site) failure() *trap {
	return &trap{err: []error{syscall.EIO, syscall.ENOSPC}[s.random.IntN(2)], once: s.oneIn(2), onlySyncs: s.oneIn(2)}
}

// loadUntil runs a load into a trap, and then ends the clients. All that they
// were told, they were told before any image that is taken next.
func (s *site) loadUntil(t *trap) { s.runUntil(t, s.work.Mix()...) }

func (s *site) runUntil(t *trap, roles ...workload.Role) {
	load, err := s.work.Start(roles...)
	s.must(err)
	s.disk.set(t, 1+s.random.IntN(loadOps))
	if s.oneIn(10) {
		s.setClock(time.Duration(s.random.Int64N(int64(time.Hour))))
	}
	var broken error
	select {
	case <-t.sprung:
		select {
		case <-time.After(lastWords):
		case broken = <-load.Broken():
		}
	case broken = <-load.Broken():
	case <-time.After(lull): // the workers have run dry
	}
	if s.must(load.Stop()); t.err == nil {
		s.must(broken)
	}
}

// abandon cuts the power under a broker whose store may have failed, and does
// not wait for it to give up.
func (s *site) abandon() {
	image, old := s.disk.image(s.random), s.server
	if s.server = nil; old != nil {
		go func() { _ = old.close() }()
	}
	s.must(s.switchTo(image))
}

// cutDuring cuts the power while the broker starts or stops, or right after.
func (s *site) cutDuring(change func() error) {
	s.disk.heal()
	t, done := s.disk.set(&trap{}, 1+s.random.IntN(recoveryOps)), make(chan struct{})
	var err error
	go func() {
		defer close(done)
		err = change()
	}()
	select {
	case <-t.sprung:
	case <-done:
	}
	image := s.disk.image(s.random)
	s.disk.heal()
	<-done
	s.must(err)
	s.must(s.switchTo(image))
}

// cutJanitor cuts the power while the store tidies up and writes its witness.
func (s *site) cutJanitor() {
	s.disk.heal()
	select {
	case <-s.disk.witnessed:
	case <-time.After(lull):
	}
	select {
	case <-s.disk.set(&trap{}, 1+s.random.IntN(janitorOps)).sprung:
	case <-time.After(lull):
	}
	s.must(s.switchTo(s.disk.image(s.random)))
}

// totals adds up what the trials of a test have put to the test.
type totals struct {
	mu sync.Mutex
	workload.Totals
}

// tally fails a test that had many faults, and left some feature untried.
func tally(t *testing.T, faults int) *totals {
	sum := new(totals)
	t.Cleanup(func() {
		t.Logf("copies of messages: %+v", sum.Totals)
		if faults >= 100 && !t.Failed() && min(sum.Confirmed, sum.Unanswered, sum.Moved, sum.Repeated, sum.Forwarded,
			sum.Relayed, sum.FannedOut, sum.Replayed, sum.Leavings, sum.Resent) == 0 {
			t.Error("the workload put too little to the test")
		}
	})
	return sum
}

func (t *totals) add(w *workload.Workload) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w.AddTo(&t.Totals)
}
