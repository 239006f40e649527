package core

import (
	"cmp"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/internal/death"
	"github.com/cairnmq/cairn/core/settings"
)

// Replayed is the outcome of Replay.
type Replayed struct {
	Moved int64
	// Left counts the matches that had nowhere to go, and Reason says why the
	// first of them stayed.
	Left   int64
	Reason string
}

// FailedIn is the queue that the broker last moved the message out of, or "".
// No header can set it.
func (m *Message) FailedIn() string { return m.failedIn }

// Replay moves a queue's ready messages that match back to the queues that they
// failed in, or to the queue named to. Each move is atomic, and resets the
// message's delivery count. What a queue has no room for stays, whatever that
// queue's overflow. It stops at a queue that the client may not write to.
func (c *Client) Replay(name, selectorText, to string) (Replayed, error) {
	var result Replayed
	q, sel, err := c.selectFrom(name, selectorText)
	if err == nil && to != "" {
		_, err = c.useQueue(to, auth.Write)
	}
	if err != nil {
		return result, err
	}
	full := map[*queue]bool{}
	err = q.sweep(sel, true, func(u *unit, taken []queued) (refusal error) {
		var moved, left []queued
		for _, x := range taken {
			err := refusal
			if err == nil {
				err = c.replayOne(u, x.entry.msg, to, full)
			}
			if err == nil {
				moved = append(moved, x)
				continue
			}
			left = append(left, x)
			if result.Reason = cmp.Or(result.Reason, err.Error()); fault.KindOf(err) == fault.AccessRefused {
				refusal = err
			}
		}
		result.Moved, result.Left = result.Moved+int64(len(moved)), result.Left+int64(len(left))
		q.finishReplay(u, moved, left)
		return refusal
	})
	c.work().ordered = true
	return result, cmp.Or(c.settle(), err)
}

// replayOne notes in full the queues that have run out of room, so that no later,
// smaller message passes one that stays.
func (c *Client) replayOne(u *unit, m *Message, to string, full map[*queue]bool) error {
	name := cmp.Or(to, m.failedIn)
	if name == "" {
		return fault.New(fault.Precondition, "message %s has not failed in any queue: name the queue to move it to", m.ID)
	}
	if err := c.checkQueue(auth.Write, name); err != nil {
		return err
	}
	target := c.vhost.queue(name)
	if target == nil {
		return c.vhost.errNoQueue(name)
	}
	s := target.settings()
	how := placement{reserved: s.MaxLength != settings.None || s.MaxLengthBytes != settings.None}
	if full[target] || how.reserved && !target.reserve(m, 0) {
		full[target] = true
		return fault.New(fault.Full, "%s has no room: consume from it, or raise its limit", target)
	}
	u.enqueue(target, m.replayedTo(name), c.broker.clock.Now(), &how)
	return nil
}

// replayedTo gives a copy with the exchange and routing keys that the message had
// in the queue that it failed in. A key of the default exchange names a queue, so
// it follows the message to a queue other than that one.
func (m *Message) replayedTo(queueName string) *Message {
	again := *m
	if exchange, keys := death.LastAddress(m.Props); m.failedIn != "" && len(keys) > 0 {
		again.readdress(exchange, keys[0])
		if len(keys) > 1 {
			again.copies = readCopyKeys(m.view().Headers)
		}
	}
	if again.Exchange == "" && queueName != m.failedIn {
		again.readdress("", queueName)
	}
	return &again
}

func (q *queue) finishReplay(u *unit, moved, left []queued) {
	q.lock()
	defer q.unlock()
	if q.deleted.Load() {
		return
	}
	for _, x := range moved {
		q.removeDurably(u, x.entry)
	}
	for _, x := range left {
		q.unload(x.entry)
		q.makeReady(x.entry)
	}
	if len(left) > 0 {
		q.evictAhead(q.lane(left[0].entry.ref.Lane))
	}
}
