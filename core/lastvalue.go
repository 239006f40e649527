package core

import (
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

// The store finds the message that a new one replaces, and the queue drops it. This
// file carries that between the two, and finds room for a replacement in a full queue.

// keying is what the store has been told of a queue's x-last-value-key.
type keying struct {
	header string
	// changes counts the headers, and keyed is the last of them that the whole backlog follows.
	changes, keyed int
	replaced       []persist.Ref // as found at the start
}

func (k *keying) recover(found *persist.RecoveredKeying) {
	if k.header, k.replaced = found.Header, found.Replaced; !found.Complete {
		k.changes++
	}
}

func (k *keying) hasBacklog() bool { return k.header != "" && k.keyed != k.changes }

// lastValueOfHead gives a persist.Options.LastValue.
func lastValueOfHead() func(head []byte, header string) persist.LastValue {
	var m Message
	return func(head []byte, header string) persist.LastValue {
		if m.ParseHead(head) != nil {
			return persist.LastValue{} // the queue reports the damage when it reads the message
		}
		return queue.LastValueOf(&m, header)
	}
}

// checkLastValueFormat refuses settings with x-last-value-key while an older node could lead.
func (b *Broker) checkLastValueFormat(given props.Table) error {
	if _, found := given.Get(settings.LastValueKey); !found {
		return nil
	}
	return b.RequireFormat(persist.Format2, "a last-value queue")
}

// updateKeying comes before the queue advances, so only once its settings are final and the
// prepared transactions have their messages. The queue is locked.
func (q *queueHost) updateKeying() {
	k := &q.keying
	for _, ref := range k.replaced {
		q.state.Replace(ref)
	}
	k.replaced = nil
	if header := q.settings().LastValueKey; header != k.header && q.broker.Format() >= persist.Format2 {
		k.header, k.changes = header, k.changes+1
		batch := &persist.Batch{}
		batch.SetLastValueHeader(q.store, header)
		q.broker.store.Submit(batch, nil)
	}
}

// removeReplaced needs no sync, since the store has recorded the replacements. The queue is locked.
func (q *queueHost) removeReplaced() {
	entries := q.state.TakeReplaced()
	if len(entries) == 0 {
		return
	}
	u := q.broker.newUnit(nil)
	for _, e := range entries {
		u.removals = append(u.removals, queued{q, e})
		u.batch.RemoveLazily(q.store, e.Ref)
	}
	q.broker.store.Submit(&u.batch, u.done)
}

// keyBacklog takes a step through the messages from before the header was set.
func (q *queueHost) keyBacklog() {
	var before keying
	if q.locked(func() { before = q.keying }); !before.hasBacklog() {
		return
	}
	var step persist.BacklogStep
	u := q.broker.newUnit(nil)
	u.batch.KeyBacklog(q.store, &step)
	u.after = append(u.after, func() {
		q.updateLive(func() {
			if q.state.KeyedBacklog(&step); step.Done {
				q.keying.keyed = before.changes
			}
		})
	})
	u.submitAndWait()
}

// lastValueKey is "" for a message that can replace none.
func (q *queueHost) lastValueKey(m *Message) string {
	if header := q.settings().LastValueKey; header != "" {
		return queue.LastValueOf(m, header).Key
	}
	return ""
}

// holder reads the store.
func (q *queueHost) holder(key string) (h queue.Holder) {
	if key != "" {
		ref, found, _ := q.broker.store.Holder(q.store, key) // an error fails the store
		q.locked(func() { h = q.state.Holder(key, ref, found) })
	}
	return h
}

// fitsInPlaceOf says whether m needs no more room than a message of that size has.
func (q *queueHost) fitsInPlaceOf(m *Message, size int64) bool {
	return q.settings().MaxLengthBytes == settings.None || int64(len(m.Body)) <= size
}

// findRoom answers for a queue that refuses when it is full. A message that replaces a
// ready one gets that one's room, unless it is delayed.
func (q *queueHost) findRoom(m *Message, delayed bool) (answer admission) {
	var freed queue.Amount
	if !delayed {
		if old := q.holder(q.lastValueKey(m)); old.Ready && q.fitsInPlaceOf(m, old.Size) {
			return admitted
		} else if old.Ready {
			freed = queue.Amount{Count: -1, Bytes: -old.Size}
		}
	}
	answer = refusedAsFull
	q.locked(func() {
		if q.state.Reserve(int64(len(m.Body)), q.shelves.delayed.Plus(freed), 0) {
			answer = admittedWithRoom
		}
	})
	return answer
}

// earlierValues has the sizes of the keyed messages that are admitted for a batch, of
// which the store knows nothing yet.
type earlierValues map[queueKey]int64

type queueKey struct {
	queue *queueHost
	key   string
}

// admit lets m in without asking, if it takes the room of an earlier message. Certain says
// that m goes straight to a lane if it is admitted: it is not delayed, and can be no duplicate.
func (v *earlierValues) admit(q *queueHost, m *Message, certain bool, ask func() admission) admission {
	at := queueKey{queue: q}
	if certain && refusesWhenFull(q.settings()) {
		at.key = q.lastValueKey(m)
	}
	if at.key == "" {
		return ask()
	}
	if size, found := (*v)[at]; found && q.fitsInPlaceOf(m, size) {
		return admitted
	}
	answer := ask()
	if answer < refusedAsDuplicate {
		v.add(at, m)
	}
	return answer
}

func (v *earlierValues) add(at queueKey, m *Message) {
	if *v == nil {
		*v = earlierValues{}
	}
	(*v)[at] = int64(len(m.Body))
}

// checkReplaysNewKey refuses a replay that would replace a message, or be replaced.
func (c *Client) checkReplaysNewKey(u *unit, target *queueHost, m *Message) error {
	at := queueKey{target, target.lastValueKey(m)}
	if at.key == "" {
		return nil
	}
	if u.values == nil { // the store is to know the pages before this one
		c.work().ordered = true
		if err := c.Wait(); err != nil {
			return err
		}
		u.values = earlierValues{}
	}
	if _, earlier := u.values[at]; earlier || target.holder(at.key).Exists {
		return fault.New(fault.Conflict, "%s has a message with the same value of '%s': replay again once that has been consumed",
			target, target.settings().LastValueKey)
	}
	u.values.add(at, m)
	return nil
}
