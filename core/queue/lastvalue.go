package queue

import (
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/persist"
)

// The store knows which message of a last-value queue has which key, and says which
// ones a commit has replaced. A replaced message that is out with a consumer stays
// there, and is dropped if it comes back.

// lastValues is the little that a queue itself keeps.
type lastValues struct {
	header string
	// memoryOnly has, by key, the messages that the store cannot know, because they skipped
	// it before the header was set. Some may be forgotten.
	memoryOnly map[string]*Entry
	removals   []*Entry // see TakeReplaced
}

// LastValueOf gives a message's key, by the text of a header.
func LastValueOf(m *message.Message, header string) persist.LastValue {
	v := persist.LastValue{Published: publishedOf(m), Moved: m.FailedIn() != ""}
	if value := m.Field(header); value.Type() != props.TypeVoid {
		var room [64]byte
		v.Key = persist.LastValueKey(header, value.AppendText(room[:0]))
	}
	return v
}

func publishedOf(m *message.Message) persist.Published {
	return persist.Published{At: m.Timestamp, Serial: m.ID.Serial}
}

// IsReplaced says whether a newer message has the entry's last-value key, so that it is not to be ready again.
func (e *Entry) IsReplaced() bool { return e.replaced }

// Replace drops a stored message that the store has recorded as replaced. It is called
// as that write completes, so a message without an entry is a ready one.
func (q *Queue) Replace(ref persist.Ref) {
	q.replace(q.enter(q.lane(ref.Lane), &Entry{Facts: Facts{Ref: ref}, rank: storedRank}, 0))
}

func (q *Queue) replace(e *Entry) {
	if e.replaced = true; e.state == Ready || e.state == Waiting {
		q.take(q.lane(e.Ref.Lane), e)
		q.dropReplaced(e)
	}
}

// dropReplaced is for an entry that is neither ready nor counted as waiting.
func (q *Queue) dropReplaced(e *Entry) {
	q.CountDrop(DropReplaced, 1)
	if q.Remove(e); e.Stored() {
		q.lastValues.removals = append(q.lastValues.removals, e)
	}
}

// TakeReplaced gives the replaced messages that have been dropped since the last call.
// The owner removes each from the store, and then calls Removed.
func (q *Queue) TakeReplaced() []*Entry {
	removals := q.lastValues.removals
	q.lastValues.removals = nil
	return removals
}

// setLastValueHeader gives the memory-only messages their keys.
func (q *Queue) setLastValueHeader(header string) {
	v := &q.lastValues
	if header == v.header {
		return
	}
	if v.header, v.memoryOnly = header, nil; header == "" {
		return
	}
	for _, l := range q.lanes {
		for e := range l.memoryOnly.from(Position{}) {
			if e.state == forgotten || e.replaced {
				continue
			}
			value := LastValueOf(e.msg, header)
			if old := v.holder(value.Key); old != nil && !isOlder(old, l.number, e.position(), value.Published) {
				q.replace(e)
			} else {
				q.succeed(old, e, value.Key)
			}
		}
	}
}

// holder gives the memory-only message that has a key, or nil.
func (v *lastValues) holder(key string) *Entry {
	if e := v.memoryOnly[key]; e != nil && e.state != forgotten && !e.replaced {
		return e
	}
	return nil
}

// isOlder compares a memory-only message with another, as persist.Batch.KeyBacklog would.
func isOlder(e *Entry, lane uint8, at Position, published persist.Published) bool {
	if e.Ref.Lane == lane {
		return e.position().Before(at)
	}
	return publishedOf(e.msg).Before(published)
}

// succeed has e take a key over from a memory-only message, or from nil.
func (q *Queue) succeed(old, e *Entry, key string) {
	if old != nil {
		q.replace(old)
	}
	if v := &q.lastValues; key != "" && !e.Stored() {
		if v.memoryOnly == nil {
			v.memoryOnly = map[string]*Entry{}
		}
		v.memoryOnly[key] = e
	}
}

// meetMemoryOnly lets an arriving message replace a memory-only one.
func (q *Queue) meetMemoryOnly(e *Entry, m *message.Message) {
	if v := &q.lastValues; v.memoryOnly != nil || !e.Stored() {
		value := LastValueOf(m, v.header)
		if old := v.holder(value.Key); old == nil || !value.Yields(publishedOf(old.msg)) {
			q.succeed(old, e, value.Key)
		}
	}
}

// KeyedBacklog takes in a step of persist.Batch.KeyBacklog, as it completes.
func (q *Queue) KeyedBacklog(step *persist.BacklogStep) {
	for _, ref := range step.Replaced {
		q.Replace(ref)
	}
	for _, m := range step.Keyed {
		switch e := q.lastValues.holder(m.Key); {
		case e == nil:
		case isOlder(e, m.Ref.Lane, storedAt(m.Ref.Seq), m.Published):
			q.replace(e)
		case !m.Ref.Durable: // or a restart would lose both
			q.Replace(m.Ref)
		}
	}
}

// forgetMemoryOnlyKeys lets the keys go once their messages have.
func (q *Queue) forgetMemoryOnlyKeys() {
	for _, l := range q.lanes {
		if l.memoryOnly.size > 0 {
			return
		}
	}
	q.lastValues.memoryOnly = nil
}

// Holder is the latest message of a key.
type Holder struct {
	Exists bool
	Ready  bool // or waiting, or on its way in: a new message would take its room
	Size   int64
}

// Holder describes the holder of a key, given the store's answer.
func (q *Queue) Holder(key string, stored persist.Ref, isStored bool) Holder {
	e := q.lastValues.holder(key)
	if e == nil && isStored {
		// If it has been replaced since the store answered, its successor has only just come.
		if e = q.lane(stored.Lane).stored.live(storedAt(stored.Seq)); e == nil || e.replaced {
			return Holder{true, true, int64(stored.Size)}
		}
	}
	if e == nil {
		return Holder{}
	}
	return Holder{true, e.state == Ready || e.state == Waiting, int64(e.Ref.Size)}
}
