package persist

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// groupBytes bounds what is joined into one commit. A single batch may
	// be larger.
	groupBytes = 2 << 20
	// While a commit waits for the disk, the batches that arrive are joined into the
	// next one, which starts when that wait is over. It starts sooner if they weigh
	// eagerBytes, up to maxCommitsInFlight. In a cluster, where a commit also crosses
	// the network, a second one starts at once for a caller that is not prompt. See
	// commitDelay.
	replicatedInFlight = 2
	eagerBytes         = 256 << 10
	maxCommitsInFlight = 8
	// backlogBytes is how much may be submitted and incomplete before
	// WaitForRoom waits.
	backlogBytes = 16 << 20
)

type submission struct {
	batch  *Batch
	done   func()
	weight int
	prompt bool // see commitDelay
}

// group is the submissions of one commit.
type group struct {
	submissions         []submission
	weight              int
	previous, completed chan struct{} // closed when the group before has completed, and this one
}

// pipeline is the batches between Submit and their completion. Mu guards it.
type pipeline struct {
	mu            sync.Mutex
	work          sync.Cond // idle committers wait here
	waiting       []submission
	waitingWeight int // the weight of waiting
	inFlight      int
	stopping      bool
	building      bool // a committer has the builder
	replicated    bool
	lastCompleted chan struct{} // the latest group's
	room          chan struct{} // closed when the backlog is below its bound again

	staging chan struct{} // holds a token for each step of Stage that is under way

	delay commitDelay
	timer *time.Timer // set while it may end the delay

	backlog atomic.Int64
	running sync.WaitGroup
}

func (s *Store) startPipeline() {
	s.work.L, s.replicated, s.lastCompleted = &s.mu, s.backend.isReplicated(), make(chan struct{})
	close(s.lastCompleted)
	s.staging = make(chan struct{}, stagingSteps)
	for range maxCommitsInFlight + 1 { // one may be completing
		s.running.Go(s.runCommitter)
	}
}

func (s *Store) stopPipeline() {
	s.mu.Lock()
	s.stopping = true
	s.work.Broadcast()
	s.mu.Unlock()
	s.running.Wait()
}

// Submit queues a batch and never blocks. Batches complete in the order of
// their Submit calls, by a call of done (which may be nil) on a goroutine of the
// store's; done must not wait. If the store fails, done is never called.
func (s *Store) Submit(b *Batch, done func()) {
	s.backlog.Add(int64(b.weight))
	s.update(func() {
		prompt := b.Caller != nil && s.delay.arrive(b.Caller, time.Now())
		s.waiting = append(s.waiting, submission{b, done, b.weight, prompt})
		s.waitingWeight += b.weight
	})
}

// Commit submits a batch and waits for it.
func (s *Store) Commit(b *Batch) error {
	done := make(chan struct{})
	s.Submit(b, func() { close(done) })
	return s.Await(done)
}

// Await waits for a channel that a completion closes, or for the store to fail.
func (s *Store) Await(done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-s.Failed():
		return s.Err()
	}
}

// WaitForRoom holds a writer back while the disk is behind.
func (s *Store) WaitForRoom() error {
	for s.backlog.Load() > backlogBytes {
		s.mu.Lock()
		if s.backlog.Load() <= backlogBytes {
			s.mu.Unlock()
			break
		}
		if s.room == nil {
			s.room = make(chan struct{})
		}
		room := s.room
		s.mu.Unlock()
		if err := s.Await(room); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) mayCommit() bool {
	switch {
	case len(p.waiting) == 0 || p.building:
		return false
	case p.replicated && p.waiting[0].batch.task != nil: // see overlay
		return p.inFlight == 0
	}
	return p.inFlight == 0 && p.delay.missing == 0 || p.replicated && p.delay.urgent && p.inFlight < replicatedInFlight ||
		p.waitingWeight >= eagerBytes && p.inFlight < maxCommitsInFlight
}

// update changes the pipeline, and says whether that has woken a committer.
func (p *pipeline) update(change func()) bool {
	p.mu.Lock()
	change()
	wake := p.mayCommit()
	if !wake && p.delay.missing > 0 && len(p.waiting) > 0 && p.timer == nil {
		p.timer = time.AfterFunc(time.Until(p.delay.deadline), p.onDeadline)
	}
	p.mu.Unlock()
	if wake {
		p.work.Signal()
	}
	return wake
}

func (p *pipeline) onDeadline() {
	p.update(func() {
		if p.timer = nil; len(p.waiting) > 0 {
			p.delay.expire(time.Now())
		}
	})
}

// nextGroup waits for the submissions of the next commit, and gives its caller
// the builder. It is false when the store is closing.
func (p *pipeline) nextGroup() (group, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.mayCommit() {
		if p.stopping {
			return group{}, false
		}
		p.work.Wait()
	}
	n, weight := 1, p.waiting[0].weight
	for p.waiting[0].batch.task == nil && n < len(p.waiting) && p.waiting[n].batch.task == nil &&
		weight+p.waiting[n].weight <= groupBytes {
		weight += p.waiting[n].weight
		n++
	}
	g := group{submissions: p.waiting[:n:n], weight: weight, previous: p.lastCompleted, completed: make(chan struct{})}
	p.waiting, p.lastCompleted, p.building = p.waiting[n:], g.completed, true
	p.delay.start()
	p.waitingWeight -= weight
	p.inFlight++
	return g, true
}

// runCommitter builds a commit, waits for its sync and completes it, and then takes the
// next. Several run at once, one for each commit in flight. With a goroutine for each
// stage instead, each hand-over would queue for a CPU behind the writers of the
// connections that were just confirmed, and the disk would idle meanwhile.
func (s *Store) runCommitter() {
	for g, ok := s.nextGroup(); ok && s.Err() == nil; g, ok = s.nextGroup() {
		began := time.Now()
		p := s.build(&g)
		s.update(func() { s.building = false })
		syncs := p.mustWait()
		if syncs && s.backend.wait(p.pendingWrite) == nil {
			s.latency.add(time.Since(began))
		}
		if s.Await(g.previous) != nil || s.Err() != nil {
			return
		}
		if syncs {
			s.synced.Store(p.commit)
		}
		s.complete(&g, began)
	}
}

// build gives nothing to wait for if it fails the store.
func (s *Store) build(g *group) pending {
	defer s.failure.FailOnPanic()
	p, err := s.builder.commit(g)
	if s.failure.FailOn(err) != nil {
		return pending{}
	}
	return p
}

func (s *Store) complete(g *group, began time.Time) {
	now := time.Now()
	backlog := s.backlog.Add(-int64(g.weight))
	if s.update(func() {
		s.inFlight--
		s.delay.answer(g.submissions, now, now.Sub(began))
		if s.room != nil && backlog <= backlogBytes {
			close(s.room)
			s.room = nil
		}
	}) {
		runtime.Gosched() // the next commit goes first, and syncs while these are answered
	}
	for _, sub := range g.submissions {
		if sub.done != nil {
			sub.done()
		}
	}
	clear(g.submissions)
	close(g.completed)
}
