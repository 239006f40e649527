package migrate

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

const (
	bridgesAtOnce = 4
	// maxRounds ends a migration whose queues keep filling. Dead letters that
	// arrive in a queue after its turn need a second round, and seldom a third.
	maxRounds     = 8
	auditInterval = 500 * time.Millisecond
)

// track is what this run has seen of one queue's move.
type track struct {
	forwarded  int64  // at least; a restart of the Cairn loses its last count
	nextOffset int64  // of a stream, where its copy has got to
	trouble    string // why its move was given up
}

// waiting counts the messages that a bridge could take now.
func (t *track) waiting(q *Queue) int64 {
	if q.Stream {
		return min(max(q.End-t.nextOffset, 0), q.Ready)
	}
	return q.Ready
}

func (m *Migration) track(q *Queue) *track {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tracks[q.key()] == nil {
		m.tracks[q.key()] = &track{}
	}
	return m.tracks[q.key()]
}

// Run copies the definitions, moves the backlog, and counts at both ends. It
// goes past whatever blocks the plan. An error leaves the migration unfinished.
func (m *Migration) Run(ctx context.Context, p *Plan) (*Result, error) {
	m.tracks = map[queueKey]*track{}
	if _, err := m.copyDefinitions(ctx, p.file); err != nil {
		return nil, err
	}
	var keeper sync.WaitGroup
	defer keeper.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	keeper.Go(func() { m.keepExpiringTwins(ctx, p) })

	queues := slices.Clone(p.Queues)
	for round := 0; round == 0 || round < maxRounds && len(m.movable(queues)) > 0; round++ {
		err := m.moveAll(ctx, m.movable(queues))
		if err == nil {
			queues, err = m.audit(ctx, p.lag)
		}
		if err != nil {
			return nil, err
		}
	}
	// A restart of the Cairn meanwhile has taken its transient queues and exchanges.
	skipped, err := m.copyDefinitions(ctx, p.file)
	if err != nil {
		return nil, err
	}
	twins, err := m.twins(ctx)
	if err != nil {
		return nil, err
	}
	return m.result(p, queues, twins, skipped), nil
}

// movable gives the queues that have something for a bridge, in the order to take them in.
func (m *Migration) movable(all []Queue) (queues []*Queue) {
	for i := range all {
		if q := &all[i]; q.Unreachable == "" && m.track(q).trouble == "" && m.track(q).waiting(q) > 0 {
			queues = append(queues, q)
		}
	}
	slices.SortStableFunc(queues, func(a, b *Queue) int { return cmp.Compare(a.Stage, b.Stage) })
	return queues
}

func (m *Migration) moveAll(ctx context.Context, queues []*Queue) error {
	m.setDoing("")
	m.total.Store(m.moved.Load())
	for _, q := range queues {
		m.total.Add(m.track(q).waiting(q))
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var moving sync.WaitGroup
	slots := make(chan struct{}, bridgesAtOnce)
	for i, q := range queues {
		if i > 0 && q.Stage != queues[i-1].Stage {
			moving.Wait()
		}
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		moving.Go(func() {
			defer func() { <-slots }()
			if err := m.move(ctx, q, m.track(q)); err != nil {
				fail(err)
			}
		})
	}
	moving.Wait()
	return context.Cause(ctx)
}

// audit gives the old broker's queues as soon as one has more to move, and else
// once they have been empty for long enough. One look would not do: a dead letter
// may pass from a queue that is yet to be counted to one that has been, and the
// count of held messages lags. It waits a while for those to be acked or come back.
func (m *Migration) audit(ctx context.Context, lag time.Duration) ([]Queue, error) {
	m.setDoing("checking that nothing is left in the old broker")
	holds := func(q Queue) bool { return (q.Held > 0 || q.Uncounted) && q.Unreachable == "" }
	for began, looks := time.Now(), 0; ; looks++ {
		waited := time.Since(began)
		queues, err := m.queues(ctx)
		if err != nil || len(m.movable(queues)) > 0 {
			return queues, err
		}
		if looks > 0 && waited >= lag && (waited >= lag+m.Patience || !slices.ContainsFunc(queues, holds)) {
			return queues, nil
		}
		if err := pause(ctx, min(auditInterval, max(lag, 2*pollInterval))); err != nil {
			return nil, err
		}
	}
}
