package stream

import (
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/offsets"
)

const never = persist.Never

// Stream is one stream's messages and readers.
type Stream struct {
	store    *persist.Queue
	settings *settings.Queue
	now      int64

	first, end uint64 // its messages have first <= offset < end
	held       queue.Amount
	retention  retention
	cache      cache

	positions map[string]*Position // the named ones
	saveAt    int64                // when what they have passed over is next to be stored
	readers   map[*Reader]struct{} // the active ones
	reads     []*Reader            // those that want a page, in turn
	tail      tail

	subject message.Subject
}

// New makes an empty stream. It needs SetSettings.
func New(shared *Shared, store *persist.Queue) *Stream {
	store.MakeStream()
	return &Stream{store: store, cache: cache{shared: shared}, saveAt: never, positions: map[string]*Position{}, readers: map[*Reader]struct{}{}}
}

// Recover gives a new stream the messages and named readers that the store has for it.
func (s *Stream) Recover(store *persist.Store, found *persist.Recovered) error {
	var lane persist.RecoveredLane
	if len(found.Lanes) > 0 {
		lane = found.Lanes[0]
	}
	s.first, s.end, s.held = lane.Floor, lane.Next, queue.Amount{Count: lane.Count, Bytes: lane.Bytes}
	s.tail.screened, s.retention.unfinished = s.end, lane.Count > 0 // the floor may be below the first message
	if err := store.RecoverTimeOrder(s.store, s.end); err != nil {
		return err
	}
	return store.Positions(s.store, func(name string, progress persist.Progress) {
		progress.SeenBelow = max(progress.SeenBelow, lane.SeenBelow)
		s.addPosition(name, progress)
	})
}

// SetNow begins a round. The time is in epoch milliseconds.
func (s *Stream) SetNow(now int64) { s.now = now }

// SetSettings replaces the stream's settings.
func (s *Stream) SetSettings(to *settings.Queue) { s.settings = to }

// Append adds the message that a completed Put has stored.
func (s *Stream) Append(m *message.Message, put *persist.Put) {
	if s.held.Count == 0 {
		s.retention.firstAt = put.At
	}
	s.held.Add(+1, put.Ref.Size)
	if s.end = put.Ref.Seq + 1; s.tail.followers > 0 {
		s.cache.append(item{offset: put.Ref.Seq, message: m}, len(s.readers))
	}
}

// Advance wakes the readers for which there are new messages. Its Work is a Read to
// take from NextRead, a Cut, or positions to Save.
func (s *Stream) Advance() queue.Work {
	s.wakeFollowers()
	work := queue.Work{Now: s.tail.screened < s.end, WakeAt: never}
	for _, at := range [...]int64{s.cutAt(), s.saveAt} {
		if at <= s.now {
			work.Now = true
		} else {
			work.WakeAt = min(work.WakeAt, at)
		}
	}
	return work
}

// Tidy follows the serving of readers, and adds what that has left to do.
func (s *Stream) Tidy(work *queue.Work) {
	if len(s.tail.plain)+s.tail.selectiveAsleep == len(s.readers) && s.tail.screened == s.end {
		s.cache.clear()
	}
	work.MemoryIsTight = s.cache.tidy() || work.MemoryIsTight
	work.Now = work.Now || len(s.reads) > 0
	if s.saveAt > s.now {
		work.WakeAt = min(work.WakeAt, s.saveAt)
	}
}

// Shed gives back the stream's memory.
func (s *Stream) Shed() {
	s.cache.clear()
	s.cache.tidy()
}

// Close ends a stream that is being deleted. Only Stats and Offsets may follow.
func (s *Stream) Close() {
	s.Shed()
	*s = Stream{first: s.end, end: s.end}
}

// Offsets gives those of the stream's messages.
func (s *Stream) Offsets() offsets.Span { return offsets.Span{From: s.first, To: s.end} }

// Stats is a stream's state now.
type Stats struct {
	Held     queue.Amount
	OldestAt int64 // when its first message entered it, or 0
	Memory   int64
}

// Stats gives the stream's figures.
func (s *Stream) Stats() Stats {
	stats := Stats{Held: s.held, Memory: s.cache.bytes}
	if s.held.Count > 0 {
		stats.OldestAt = s.retention.firstAt
	}
	return stats
}
