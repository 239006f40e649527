package core

import (
	"testing"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/queue"
)

func (r *rig) replay(name, selector, to string, moved, left int64) Replayed {
	r.t.Helper()
	result, err := r.client.Replay(name, selector, to)
	r.must(err)
	r.count("moved", result.Moved, moved)
	r.count("left", result.Left, left)
	return result
}

func TestReplaySendsEachMessageBackToWhereItFailed(t *testing.T) {
	eachBudget(t, func(r *rig) {
		for _, name := range []string{"a", "b"} {
			r.declare(name, tableOf("x-error-queue", "errors"))
			r.fill(name, 10)
			r.rejectAll(name)
		}
		r.put(persistent("errors", "forged", tableOf("x-first-death-queue", "a", "odd", true)))
		r.restart()
		if r.replay("errors", "odd", "", 10, 1).Reason == "" {
			r.t.Error("no reason is given for the message that stayed")
		}
		r.losePower()
		r.count("the delivery count", int64(r.drain("a", counting(1, 10, 2)...)[0].Count), 1)
		r.drain("b", counting(1, 10, 2)...)
		r.drain("errors", append(append(counting(0, 10, 2), counting(0, 10, 2)...), "forged")...)
	})
}

func TestReplayLeavesInPlaceWhatIsUnackedOrHasNoRoom(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("from", nil)
		r.declare("to", tableOf("x-max-length", 3, "x-overflow", "reject-publish"))
		r.fill("from", 6)
		r.put(transient("from", "6", nil))
		s, _ := r.take(ConsumerSpec{Queue: "from", Selector: "n = 1"})
		r.replay("from", "", "to", 3, 3)
		s.Close()
		r.drain("to", "0", "2", "3")
		r.drain("from", "1", "4", "5", "6")
		_, err := r.client.Replay("from", "", "absent")
		r.refused(err, fault.NotFound, "absent")
	})
}

func TestReplayIntoTheSameQueueMovesEachMessageOnce(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", nil)
		r.fill("q", 6)
		r.replay("q", "odd", "q", 3, 0)
		r.drain("q", "0", "2", "4", "1", "3", "5")
	})
}

func TestReplayStopsAtAQueueThatItMayNotWriteTo(t *testing.T) {
	users := auth.NewRegistry(nil)
	r := newRig(t, Options{Auth: users})
	r.must(users.Replace([]auth.UserSpec{{Name: "u", Password: "p", Grants: []auth.Grant{{Vhost: DefaultVhost, Read: ".*", Write: "^mine$"}}}}))
	for _, name := range []string{"mine", "theirs"} {
		r.declare(name, tableOf("x-error-queue", "errors"))
		r.put(persistent(name, name, nil))
		r.rejectAll(name)
	}
	user, err := users.Login(t.Context(), "u", "p", auth.Origin{})
	r.must(err)
	c, err := r.broker.Connect(user, DefaultVhost)
	r.must(err)
	defer c.Close()
	result, err := c.Replay("errors", "", "")
	r.refused(err, fault.AccessRefused, "theirs")
	r.count("moved", result.Moved, 1)
	r.drain("mine", "mine")
	r.drain("errors", "theirs")
}

func TestAReplayThatMovesNothingDoesNotKeepTheBacklogInMemory(t *testing.T) {
	const backlog = 10_000
	r := newRig(t, Options{MemoryBudget: 1})
	r.declare("q", nil)
	r.fill("q", backlog)
	r.replay("q", "", "", 0, backlog)
	if used := r.broker.queues.Used(); used > backlog*queue.EntryCost/2 {
		t.Errorf("the queue keeps %d bytes in memory", used)
	}
	r.replay("q", "n < 3", "q", 3, 0)
	r.count("ready", r.stats("q").Ready, backlog)
}
