package core

import (
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
)

// A last-value queue that refuses messages when it is full gives each key room once. A new
// message takes that of the one it will replace, which may be ready, on its way in, or earlier
// in the same transaction.

// lastValueKey is "" for a message that can replace none.
func (q *queueHost) lastValueKey(m *Message) string {
	if header := q.settings().LastValueKey; header != "" {
		return queue.LastValueOf(m, header).Key
	}
	return ""
}

// withHolder reads the store, and then calls use with the queue locked.
func (q *queueHost) withHolder(key string, use func(queue.Holder)) {
	if key == "" {
		q.locked(func() { use(queue.Holder{}) })
		return
	}
	incoming := false
	useIncoming := func() {
		var size int64
		if size, incoming = q.keying.incoming[key]; incoming {
			use(queue.Holder{Exists: true, Ready: true, Size: size})
		}
	}
	// First, since one that arrives while the store is read would be found in neither place.
	if q.locked(useIncoming); incoming {
		return
	}
	ref, found, _ := q.broker.store.Holder(q.store, key) // an error fails the store
	q.locked(func() {
		if useIncoming(); !incoming {
			use(q.state.Holder(key, ref, found))
		}
	})
}

// noteIncoming is for a message that has room reserved, and is sure to reach a lane.
func (q *queueHost) noteIncoming(m *Message) {
	q.locked(func() {
		if k, key := &q.keying, q.lastValueKey(m); key != "" {
			if k.incoming == nil {
				k.incoming = map[string]int64{}
			}
			k.incoming[key] = int64(len(m.Body))
		}
	})
}

// forgetIncoming needs the lock.
func (q *queueHost) forgetIncoming(m *Message) {
	if k := &q.keying; k.incoming != nil {
		if delete(k.incoming, q.lastValueKey(m)); len(k.incoming) == 0 {
			k.incoming = nil
		}
	}
}

// fitsInPlaceOf says whether m needs no more room than a message of that size has.
func (q *queueHost) fitsInPlaceOf(m *Message, size int64) bool {
	return q.settings().MaxLengthBytes == settings.None || int64(len(m.Body)) <= size
}

// findRoom answers for a queue that refuses when it is full. A delayed message replaces
// nothing yet, and so needs room of its own.
func (q *queueHost) findRoom(m *Message, delayed bool) admission {
	return q.findRoomBeside(&q.shelves.delayed.Amount, m, delayed)
}

// findRoomBeside is given what counts of the delayed shelf, which it reads with the queue locked.
func (q *queueHost) findRoomBeside(shelved *queue.Amount, m *Message, delayed bool) (answer admission) {
	key := ""
	if !delayed {
		key = q.lastValueKey(m)
	}
	q.withHolder(key, func(old queue.Holder) {
		beside := *shelved
		if old.Ready {
			beside = beside.Plus(queue.Amount{Count: -1, Bytes: -old.Size})
		}
		switch {
		case old.Ready && q.fitsInPlaceOf(m, old.Size):
			answer = admitted
		case q.state.Reserve(int64(len(m.Body)), beside, 0):
			answer = admittedWithRoom
		default:
			answer = refusedAsFull
		}
	})
	return answer
}

// txValues has the sizes of a transaction's keyed messages that have been admitted.
type txValues map[queueKey]int64

type queueKey struct {
	queue *queueHost
	key   string
}

// admit lets a message in without asking, if it takes the room of an earlier one.
func (v *txValues) admit(q *queueHost, send *txSend, now int64, ask func() admission) admission {
	at := queueKey{queue: q}
	if refusesWhenFull(q.settings()) && !send.Waits(now) && send.DedupID == "" && send.key == nil {
		at.key = q.lastValueKey(send.Message)
	}
	if at.key == "" {
		return ask()
	}
	if size, found := (*v)[at]; found && q.fitsInPlaceOf(send.Message, size) {
		return admitted
	}
	answer := ask()
	if answer < refusedAsDuplicate {
		if *v == nil {
			*v = txValues{}
		}
		(*v)[at] = int64(len(send.Message.Body))
	}
	return answer
}

// checkNewKey refuses a replayed message that would replace another, or be replaced.
func (q *queueHost) checkNewKey(m *Message) (err error) {
	q.withHolder(q.lastValueKey(m), func(old queue.Holder) {
		if old.Exists {
			err = fault.New(fault.Conflict, "%s has a message with the same value of '%s': replay again once that has been consumed",
				q, q.settings().LastValueKey)
		}
	})
	return err
}
