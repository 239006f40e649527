package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

const retryInterval = 250 * time.Millisecond

// Migration is one run of the command: Plan, and then perhaps Run.
type Migration struct {
	Source Source
	Cairn  *remote.Broker
	// Patience is how long to wait for a broker that has gone away, and for a
	// queue whose messages have stopped coming.
	Patience time.Duration

	total, moved atomic.Int64
	doing        atomic.Pointer[string]
	awaited      atomic.Int32 // calls that are being tried again

	mu     sync.Mutex
	tracks map[queueKey]*track
}

// Progress says what the migration is doing. Any goroutine may call it.
func (m *Migration) Progress() string {
	if m.awaited.Load() > 0 {
		return "waiting for a broker that does not answer"
	}
	if doing := m.doing.Load(); doing != nil && *doing != "" {
		return *doing
	}
	moved := m.moved.Load()
	return fmt.Sprintf("moved %s of %s", show.Number(moved), show.Count(max(moved, m.total.Load()), "message"))
}

// setDoing names a step for Progress. With "" that counts the messages.
func (m *Migration) setDoing(step string) { m.doing.Store(&step) }

// persist tries a step until it gets an answer, so that a migration outlasts a
// broker's restart or a cluster's election.
func (m *Migration) persist(ctx context.Context, step func() error) error {
	err := step()
	if !isOutage(err) {
		return err
	}
	m.awaited.Add(1)
	defer m.awaited.Add(-1)
	for began := time.Now(); isOutage(err) && time.Since(began) < m.Patience; err = step() {
		if err := pause(ctx, retryInterval); err != nil {
			return err
		}
	}
	return err
}

func isOutage(err error) bool {
	if refusal, ok := errors.AsType[*remote.Refusal](err); ok {
		return refusal.Status >= http.StatusInternalServerError
	}
	return exit.Of(err) == exit.Unreachable
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// call makes a request of the Cairn that can safely be repeated.
func (m *Migration) call(ctx context.Context, r remote.Request) (answer json.RawMessage, err error) {
	longestAnswer := max(m.Patience, time.Minute)
	if r.Path[0] == "definitions" {
		longestAnswer *= 10 // a large import takes its time
	}
	err = m.persist(ctx, func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, longestAnswer)
		defer cancel()
		answer, err = m.Cairn.Call(ctx, r)
		return err
	})
	return answer, err
}

func ask[T any](ctx context.Context, m *Migration, r remote.Request) (value T, err error) {
	answer, err := m.call(ctx, r)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(answer, &value); err != nil {
		return value, fmt.Errorf("cannot read the answer of %s: %w; use a cairn of the broker's version", m.Cairn.URL(), err)
	}
	return value, nil
}

// twins gives the Cairn's queues.
func (m *Migration) twins(ctx context.Context) (map[queueKey]api.Queue, error) {
	queues, err := ask[[]api.Queue](ctx, m, remote.Get("queues"))
	byKey := make(map[queueKey]api.Queue, len(queues))
	for _, q := range queues {
		byKey[queueKey{q.Vhost, q.Name}] = q
	}
	return byKey, err
}

func (m *Migration) queues(ctx context.Context) (queues []Queue, err error) {
	err = m.persist(ctx, func() (err error) {
		queues, err = m.Source.Queues(ctx)
		return err
	})
	return queues, err
}
