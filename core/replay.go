package core

import (
	"cmp"
	"strings"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/selector"
)

// Replayed is the outcome of Replay.
type Replayed struct {
	Moved int64
	// Left counts the matches that had nowhere to go, and Reason says why the
	// first of them stayed.
	Left   int64
	Reason string
}

// Replay moves a queue's ready messages that match back to the queues that they
// failed in, or to the queue named to. Each move is atomic, and resets the
// message's delivery count. What a queue has no room for stays, whatever that
// queue's overflow. It stops at a queue that the client may not write to.
func (c *Client) Replay(name, selectorText, to string) (Replayed, error) {
	var result Replayed
	q, sel, err := c.selectForReplay(name, selectorText, to)
	if err != nil {
		return result, err
	}
	finish := c.beginTaking(audit.QueueReplay, q, strings.TrimSpace(labelled("to", to)+" "+labelled("selector", selectorText)))
	full := map[*queueHost]bool{}
	err = q.takeEach(sel, true, func(u *unit, taken []*queue.Entry) (refusal error) {
		var moved, left []*queue.Entry
		u.origin = origin{queue: q, reason: reasonReplayed}
		for _, e := range taken {
			err := refusal
			if err == nil {
				err = c.replayOne(u, e.Message(), to, full)
			}
			if err == nil {
				moved = append(moved, e)
				continue
			}
			left = append(left, e)
			if result.Reason = cmp.Or(result.Reason, err.Error()); fault.KindOf(err) == fault.AccessRefused {
				refusal = err
			}
		}
		result.Moved, result.Left = result.Moved+int64(len(moved)), result.Left+int64(len(left))
		q.updateLive(func() {
			for _, e := range moved {
				u.remove(q, e, false)
			}
			for _, e := range left {
				q.state.PutBack(e)
			}
		})
		return refusal
	})
	finish(result.Moved, err)
	c.work().ordered = true
	return result, cmp.Or(c.Wait(), err)
}

func (c *Client) selectForReplay(name, selectorText, to string) (*queueHost, *selector.Selector, error) {
	q, sel, err := c.selectFrom(name, selectorText)
	if err == nil {
		err = q.refuseStream("replay", "read it from an offset")
	}
	if err == nil && to != "" {
		_, err = c.useQueue(to, auth.Write)
	}
	return q, sel, err
}

// replayTarget gives the queue that a message is to go to, unless that refuses it whatever its room.
func (c *Client) replayTarget(m *Message, to string) (*queueHost, error) {
	name := cmp.Or(to, m.FailedIn())
	if name == "" {
		return nil, fault.New(fault.Invalid, "message %s has not failed in any queue: name the queue to move it to", m.ID)
	}
	if err := c.checkQueue(auth.Write, name); err != nil {
		return nil, err
	}
	target := c.vhost.queue(name)
	if target == nil {
		return nil, c.vhost.errNoQueue(name)
	}
	return target, target.checkNewKey(m)
}

// replayOne notes in full the queues that have run out of room, so that no later,
// smaller message passes one that stays.
func (c *Client) replayOne(u *unit, m *Message, to string, full map[*queueHost]bool) error {
	target, err := c.replayTarget(m, to)
	if err != nil {
		return err
	}
	// A reservation also makes its key known to the messages after it.
	how := placement{reserved: hasLengthLimit(target.settings()) || target.settings().LastValueKey != ""}
	if full[target] || how.reserved && !target.reserve(m, 0) {
		full[target] = true
		return fault.New(fault.Full, "%s has no room: consume from it, or raise its limit", target)
	}
	u.enqueue(target, c.broker.moved(m.ReplayedTo(target.name)), c.broker.clock.Now(), &how)
	return nil
}
