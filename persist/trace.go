package persist

import (
	"bytes"

	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// Traces are records that say what has happened to messages. They are filed by the period
// in which they expire, and then by a group of message ids, which mostly rise. So one key
// serves many events, and only the index of senders' ids is written out of order.
// They need Format2.

// TraceID is a message's id, or that of a group of them.
type TraceID struct{ Epoch, Serial uint64 }

// TracePeriod gives the period of what is to be kept for a window from now.
func TracePeriod(now, window int64) int64 { return layout.TracePeriod(now, window) }

// Tracer is the events of a batch.
type Tracer interface {
	// WriteTrace is called by the committer, which has decided which Puts are duplicates.
	WriteTrace(w TraceWriter, puts []Put)
}

// TraceWriter writes a Tracer's records.
type TraceWriter struct{ w *builder }

// Events adds a record to those of a group.
func (t TraceWriter) Events(period int64, group TraceID, record []byte) {
	w := t.w
	w.key = layout.TraceKey(w.key[:0], period, layout.TraceEvents, group.Epoch, group.Serial, w.nextSerial())
	w.set(w.key, record)
}

// Index lets a hash find a message.
func (t TraceWriter) Index(period int64, hash uint64, id TraceID) {
	w := t.w
	w.key = layout.TraceKey(w.key[:0], period, layout.TraceIndex, hash, id.Epoch, id.Serial)
	w.set(w.key, nil)
}

// Trace counts one more event of the batch's one Tracer. It asks for no sync.
func (b *Batch) Trace(t Tracer) {
	b.tracer = t
	b.weight += opWeight
}

// Tracer gives the batch's, or nil.
func (b *Batch) Tracer() Tracer { return b.tracer }

// Traces reads them as they were at one moment.
type Traces struct {
	view    view
	it      *engine.Iterator
	periods []int64
}

// OpenTraces gives those of the periods that end after now. The caller closes it.
func (s *Store) OpenTraces(now int64) *Traces {
	t := &Traces{view: view{store: s}}
	t.it = t.view.iterate([]byte{layout.PrefixTrace}, []byte{layout.PrefixTrace + 1})
	for period := now; t.it != nil && t.it.SeekGE(layout.TracePrefix(nil, period+1)); {
		period = int64(layout.Number(t.it.Key()[1:]))
		t.periods = append(t.periods, period)
	}
	return t
}

// Close says whether all could be read.
func (t *Traces) Close() error { return t.view.close() }

// scan goes through the periods, the latest first.
func (t *Traces) scan(kind byte, numbers []uint64, visit func(rest []byte) bool) {
	for i := len(t.periods) - 1; i >= 0; i-- {
		prefix := layout.TraceKey(nil, t.periods[i], kind, numbers...)
		for ok := t.it.SeekGE(prefix); ok && bytes.HasPrefix(t.it.Key(), prefix); ok = t.it.Next() {
			if !visit(t.it.Key()[len(prefix):]) {
				return
			}
		}
	}
}

// Find shows the messages that have a hash, some perhaps twice, until visit is false.
func (t *Traces) Find(hash uint64, visit func(TraceID) bool) {
	t.scan(layout.TraceIndex, []uint64{hash}, func(rest []byte) bool { return visit(TraceID{layout.Number(rest), layout.Number(rest[8:])}) })
}

// Events shows the records of a group until visit is false. Each is valid only meanwhile.
func (t *Traces) Events(group TraceID, visit func(record []byte) bool) {
	t.scan(layout.TraceEvents, []uint64{group.Epoch, group.Serial}, func([]byte) bool { return visit(t.view.value(t.it)) })
}

// DropTraces deletes the periods that have ended, and gives the end of the next, or Never.
func (s *Store) DropTraces(now int64) (next int64, err error) {
	t, batch := s.OpenTraces(0), &Batch{}
	next = Never
	for _, period := range t.periods {
		if period > now {
			next = period
			break
		}
		batch.edit(0, func(w *builder) { w.deletePrefix(layout.TracePrefix(nil, period)) })
	}
	if err = t.Close(); err == nil && batch.Weight() > 0 {
		err = s.Commit(batch)
	}
	return next, err
}
