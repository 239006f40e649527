package core

import (
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/core/stream"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/offsets"
	"strings"
)

// A stream is declared, bound, written to and guarded as a queue is, and so has a
// queueHost too. That runs a stream.Stream beside its queue.Queue, which then has the
// consumers and the counts, and no message.

// checkStream refuses a declaration that a stream could not keep. The caller holds vhost.mu.
func (v *vhost) checkStream(def *queueDefinition) error {
	if !settings.DeclaresStream(def.Args) {
		return nil
	}
	var property string
	switch {
	case def.AutoDelete:
		property = "auto-delete"
	case def.Exclusive:
		property = "exclusive-owner"
	case !def.Durable:
		property = "non-durable"
	case strings.HasPrefix(def.Name, temporaryPrefix):
		property = "server-named"
	default:
		return v.broker.RequireFormat(persist.Format2, "cannot declare "+v.describe("stream", def.Name))
	}
	return fault.New(fault.Invalid, "invalid property '%s' for %s: a stream is durable, and lasts until it is deleted", property, v.describe("queue", def.Name))
}

// IsStream says whether there is a stream of that name.
func (c *Client) IsStream(name string) bool {
	q := c.vhost.queue(name)
	return q != nil && q.stream != nil
}

// refuseStream is for what would take messages out of a queue. It is in RabbitMQ's words.
func (q *queueHost) refuseStream(action, remedy string) error {
	if q.stream == nil {
		return nil
	}
	return fault.New(fault.NotImplemented, "%s not supported by stream queues %s: %s", action, q, remedy)
}

// advanceState takes the steps that have become possible. The queue is locked.
func (q *queueHost) advanceState() queue.Work {
	if q.stream == nil {
		return q.state.Advance()
	}
	work := q.stream.Advance()
	served := q.state.Advance()
	work.Now = work.Now || served.Now
	q.stream.Tidy(&work)
	return work
}

// stateStats counts a stream's messages as ready ones. The queue is locked.
func (q *queueHost) stateStats() queue.Stats {
	s := q.state.Stats()
	if q.stream != nil {
		own := q.stream.Stats()
		s.Ready, s.Memory = own.Held, own.Memory
	}
	return s
}

// stepStream is a stream's part of step. The caller holds workMu, and submits u.
func (q *queueHost) stepStream(u *unit) {
	for range readsPerStep {
		if !q.readPage() {
			break
		}
	}
	var cut persist.Cut
	due := false
	q.updateLive(func() {
		q.stream.Save(&u.batch)
		cut, due = q.stream.Cut()
	})
	if !due {
		return
	}
	trimmed, err := q.broker.store.Trim(&u.batch, q.store, cut)
	if err != nil {
		return // the store has failed
	}
	u.after = append(u.after, func() {
		q.updateLive(func() {
			q.stream.Trimmed(cut, trimmed)
			q.state.CountDrop(queue.DropExpired, trimmed.Expired)
			q.state.CountDrop(queue.DropOverflow, trimmed.Overflowed)
		})
	})
}

// readPage is read for a stream.
func (q *queueHost) readPage() (done bool) {
	var r *stream.Read
	q.updateLive(func() { r = q.stream.NextRead() })
	if r == nil || r.Run(q.storage()) != nil {
		return false
	}
	q.updateLive(func() { q.stream.Finish(r) })
	return true
}

// browseStream is browseLanes for a stream.
func (q *queueHost) browseStream(p *pageBuilder, sel *selector.Selector) {
	span, storage, read := q.offsets(), q.storage(), 0
	var subject message.Subject
	err := storage.Scan(0, max(span.From, p.at.Seq), span.To, func(m *persist.Stored) bool {
		if p.at.Seq = m.Seq; p.full() || read >= movePageBytes || storage.Head(m) == nil {
			return false
		}
		read += len(m.Head) + int(m.Size) + queue.MessageCost
		if subject.Matches(sel, stream.WithOffset(&storage.head, m.Seq), 0, false) {
			p.add(Browsed{Message: stream.WithOffset(storage.Load(m), m.Seq)})
		}
		p.at.Seq++
		return true
	})
	if err != nil || p.at.Seq >= span.To || !p.full() && read < movePageBytes {
		p.bookmark = bookmark{shelf: persist.Delayed}
	}
}

func (q *queueHost) offsets() (span offsets.Span) {
	q.locked(func() { span = q.stream.Offsets() })
	return span
}
