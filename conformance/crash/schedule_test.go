package crash

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/crash/internal/workload"
	"github.com/cairnmq/cairn/conformance/internal/client"
)

var scheduleCuts = flag.Int("schedule-cuts", 20, "how many times to cut the power while schedules fire")

// schedules are some that each fire a number of times. Half are for a queue, and half for a
// virtual topic that feeds the same queue.
type schedules struct {
	trial
	bodies  []string
	firings int
}

var fired = client.Queue("Consumer.a.VirtualTopic.fired")

func (t trial) startSchedules(at client.Endpoint, firings, periodMS int) schedules {
	s := schedules{trial: t, firings: firings}
	c := visit{t, at}.connect(client.STOMP)
	defer c.Abandon()
	t.must(c.TryDeclare(fired.Name(), nil))
	c.Begin()
	for i, size := range []int{20, 20, 2000, 2000, 70_000, 70_000} {
		m := client.Message{Body: workload.Body(fmt.Sprint("schedule-", i), size)}
		m.Headers = client.Table{"AMQ_SCHEDULED_PERIOD": periodMS + i, "AMQ_SCHEDULED_REPEAT": firings - 1}
		c.Publish([]client.Destination{fired, client.Topic("VirtualTopic.fired")}[i%2], m)
		s.bodies = append(s.bodies, m.Body)
	}
	c.Commit()
	return s
}

// audit waits for every firing, and finds no other.
func (s schedules) audit(at client.Endpoint) {
	c := visit{s.trial, at}.connect(client.STOMP)
	sub, counts, ids := c.Subscribe(fired, client.Options{Prefetch: len(s.bodies)*s.firings + 1}), map[string]int{}, map[string]bool{}
	for range len(s.bodies) * s.firings {
		d := sub.Next()
		if counts[d.Body]++; counts[d.Body] > s.firings || ids[d.Headers["message-id"]] {
			s.Fatalf("with -seed %d: firing %d of %.12q has the id %s", *seed, counts[d.Body], d.Body, d.Headers["message-id"])
		}
		ids[d.Headers["message-id"]] = true
	}
	c.Send(fired, marker)
	sub.Expect(marker)
}

func TestPowerCutsSkipNoFiringAndRepeatNone(t *testing.T) {
	t.Parallel()
	inSeries(t, *scheduleCuts, cutsPerSite, func(t trial, cuts int) {
		s := newSite(t)
		running := t.startSchedules(s.Endpoint(), 3*cuts, 10)
		for range cuts {
			select {
			case <-s.disk.set(&trap{}, 1+s.random.IntN(8)).sprung:
			case <-time.After(lull): // they have all ended
			}
			s.must(s.switchTo(s.disk.image(s.random)))
			s.must(s.start())
		}
		running.audit(s.Endpoint())
		for _, q := range s.server.core.Stats().Queues {
			if q.Delayed > 0 {
				t.Errorf("%s still has %d schedules", q.Name, q.Delayed)
			}
		}
	})
}
