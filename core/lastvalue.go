package core

import (
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/persist"
)

// The store finds the message that a new one replaces, and the queue drops it. This
// file carries that between the two.

// keying is what the store has been told of a queue's x-last-value-key.
type keying struct {
	header string
	// changes counts the headers, and keyed is the last of them that the whole backlog follows.
	changes, keyed int
	replaced       []persist.Ref // as found at the start
	// incoming has the sizes of the keyed messages that have room reserved and are on their way.
	incoming map[string]int64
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

// updateKeying comes before the queue advances, so only once its settings are final and the
// prepared transactions have their messages. The queue is locked.
func (q *queueHost) updateKeying() {
	k := &q.keying
	for _, ref := range k.replaced {
		q.state.Replace(ref)
	}
	k.replaced = nil
	if header := q.settings().LastValueKey; header != k.header && q.broker.Format() >= persist.Format2 {
		k.header, k.changes, k.incoming = header, k.changes+1, nil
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
	if !q.traced() {
		q.broker.store.Submit(&u.batch, u.done)
		return
	}
	q.broker.spawn(func() {
		u.traceDrops(q, entries, queue.DropReplaced)
		u.submit()
	})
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
