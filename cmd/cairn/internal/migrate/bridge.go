package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/protocol/admin/api"
	"github.com/cairnmq/cairn/protocol/jms"
)

const (
	bridgePrefix = "migrate-"
	// A bridge holds four batches, which a crash of the Cairn can repeat.
	batchMessages = 100
	batchBytes    = 4 << 20

	pollInterval = 50 * time.Millisecond
	// quietTime is how long a bridge must be idle before it is believed that
	// fewer messages will come than were counted.
	quietTime = time.Second
	// cleanUpTime bounds the deletion of a bridge after an interrupt.
	cleanUpTime = 30 * time.Second
)

// bridgeName is the same in every run, since the Cairn files under it what makes
// a move exactly-once.
func bridgeName(q *Queue) string {
	const shown = 64
	name := strings.ToValidUTF8(q.Name[:min(len(q.Name), shown)], "")
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '_'
		}
		return r
	}, name)
	return bridgePrefix + name + "-" + bridge.Digest(q.Vhost, q.Name)
}

func bridgeRequest(q *Queue) remote.Request {
	type target struct {
		Vhost       string `json:"vhost"`
		Destination string `json:"destination"`
	}
	keys := struct {
		Source    BridgeSource `json:"source"`
		Target    target       `json:"target"`
		Migration bool         `json:"migration"`
		QoS       string       `json:"qos"`
		Async     bool         `json:"async"`
		BatchSize int64        `json:"batch-size"`
		Minimum   string       `json:"reconnect-delay-minimum"`
		Maximum   string       `json:"reconnect-delay-maximum"`
		Notes     string       `json:"notes"`
	}{
		Source: q.Source, Target: target{q.Vhost, jms.ExistingQueueDestination(q.Name)}, Migration: true,
		QoS: bridge.DuplicateOkay.String(), Async: true, BatchSize: batchMessages, Minimum: "250ms", Maximum: "2s",
		Notes: "Made by `cairn migrate`, which deletes it when it is run to its end.",
	}
	if q.ExactlyOnce {
		keys.QoS = bridge.ExactlyOnce.String()
	}
	switch {
	case q.OneByOne:
		keys.Async, keys.BatchSize = false, 1
	case q.MeanSize*batchMessages > batchBytes: // a window of these would fill the Cairn's memory
		keys.Async, keys.BatchSize = false, max(1, 4*batchBytes/q.MeanSize)
	}
	r := remote.Put("bridges", bridgeName(q))
	r.Body, _ = json.Marshal(keys) // it holds nothing that JSON cannot
	return r
}

// deleteLeftBridges gives the queues as they are once the bridges of earlier runs have gone.
func (m *Migration) deleteLeftBridges(ctx context.Context, queues []Queue) ([]Queue, error) {
	bridges, err := ask[[]api.Bridge](ctx, m, remote.Get("bridges"))
	deleted := false
	for _, b := range bridges {
		if err == nil && b.Migration && !b.Configured && strings.HasPrefix(b.Name, bridgePrefix) {
			deleted, err = true, m.deleteBridge(ctx, b.Name)
		}
	}
	if err != nil || !deleted {
		return queues, err
	}
	return m.queues(ctx)
}

func (m *Migration) deleteBridge(ctx context.Context, name string) error {
	if _, err := m.call(ctx, remote.Delete("bridges", name)); exit.Of(err) != exit.NotFound {
		return err
	}
	return nil
}

// move runs a queue's bridge until there is nothing more to take. What concerns
// only this queue goes to its track, and an error ends the migration.
func (m *Migration) move(ctx context.Context, q *Queue, t *track) (err error) {
	defer func() {
		if !isOutage(err) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime+m.Patience)
			defer cancel()
			if failed := m.deleteBridge(ctx, bridgeName(q)); err == nil {
				err = failed
			}
		}
	}()
	// An interrupt waits for this answer, or the bridge might be made after its deletion.
	if _, err := m.call(context.WithoutCancel(ctx), bridgeRequest(q)); exit.Of(err) == exit.Failed && !isOutage(err) {
		t.trouble = "Cairn refuses its bridge: " + err.Error()
		return nil
	} else if err != nil {
		return err
	}
	return m.watch(ctx, q, t)
}

func (m *Migration) watch(ctx context.Context, q *Queue, t *track) error {
	var (
		expected, forwarded = q.Ready, int64(0)
		last                api.Bridge
		idle                time.Duration // counted in polls, so that an outage adds nothing
	)
	for {
		if err := pause(ctx, pollInterval); err != nil {
			return err
		}
		b, err := ask[api.Bridge](ctx, m, remote.Get("bridges", bridgeName(q)))
		if err != nil {
			return err
		}
		if b.Forwarded < last.Forwarded { // the Cairn has started again
			last.Forwarded = 0
		}
		more := int64(b.Forwarded - last.Forwarded)
		forwarded, t.forwarded, last = forwarded+more, t.forwarded+more, b
		if m.moved.Add(more); more > 0 {
			idle = 0
		} else {
			idle += pollInterval
		}
		if b.NextOffset != nil {
			t.nextOffset = *b.NextOffset
		}
		switch {
		case b.State == string(bridge.Failed):
			t.trouble = b.Error
			return nil
		case forwarded > 2*expected+10*batchMessages:
			if !q.AtLeast {
				return nil // its publishers are not to hold up the other queues
			}
			if err := m.persist(ctx, func() error { return m.Source.Recount(ctx, q) }); err != nil {
				return err
			}
			expected = forwarded + q.Ready
		case b.State == string(bridge.Running) && b.Unacked == 0 && idle > 0 && (idle%quietTime == 0 || idle == pollInterval && (q.Stream || forwarded >= expected)):
			if err := m.persist(ctx, func() error { return m.Source.Recount(ctx, q) }); err != nil || t.waiting(q) == 0 {
				return err
			}
		}
		if idle > m.Patience+quietTime {
			if t.trouble = b.Error; b.Error == "" {
				t.trouble = fmt.Sprintf("its bridge got nothing for %v: %s", m.Patience, remedyForSilence(q))
			}
			return nil
		}
	}
}

func remedyForSilence(q *Queue) string {
	if q.Stream {
		return "if it is not the stream that an earlier run copied, delete Cairn's"
	}
	return "stop its other consumers"
}
