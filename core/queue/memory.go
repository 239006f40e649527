package queue

import (
	"sync/atomic"

	"github.com/cairnmq/cairn/core/message"
)

// What things cost against the budget.
const (
	EntryCost   = 112 // an entry, and its places in a lane and a window
	MessageCost = 200 // a message beside its properties and body
)

const (
	idleAllowance = 256 << 10 // for messages that no consumer is there for
	maxPageBytes  = 1 << 20
	// TightPage is what a queue reads at once when the budget is spent.
	TightPage = 32 << 10
)

// Shared is what the queues of a broker have in common. Any goroutine may use it.
type Shared struct {
	// Budget is for the ready messages that all queues together keep in memory. It
	// can be overrun by one small page for each queue that has a consumer waiting,
	// since such a queue must make progress.
	Budget int64
	// Dropped sums the queues' counts, those of deleted ones included.
	Dropped [DropReasons]atomic.Uint64

	used       atomic.Int64
	memoryOnly atomic.Int64 // the part that is not in the store, and cannot be evicted
	consuming  atomic.Int64 // queues that have consumers
}

// Used is how much of the budget is taken.
func (s *Shared) Used() int64 { return s.used.Load() }

// memory is one queue's share of the budget. Unsettled and waiting entries are not
// part of it: prefetch limits bound them, and they cannot be given up.
type memory struct {
	queue     *Queue
	allowance int64 // as of this round
	consuming bool
	cold      bool // it has been shed, and has not delivered since

	messages   int64 // bytes
	memoryOnly int64 // bytes, among messages
	reported   struct{ used, memoryOnly int64 }

	deliveredAtShed uint64
}

func costOf(m *message.Message) int64 { return m.Size() + MessageCost }

func (m *memory) used() int64 {
	return m.messages + (m.queue.ready.Count-m.queue.onDisk)*EntryCost
}

func (m *memory) setConsuming(consuming bool) {
	if consuming {
		m.cold = false
	}
	switch {
	case consuming && !m.consuming:
		m.queue.shared.consuming.Add(1)
	case !consuming && m.consuming:
		m.queue.shared.consuming.Add(-1)
	}
	m.consuming = consuming
	m.refresh()
}

func (m *memory) refresh() {
	s := m.queue.shared
	switch used := s.used.Load(); {
	case m.cold || used >= s.Budget:
		m.allowance = 0
	case m.consuming:
		m.allowance = s.Budget / max(4, s.consuming.Load())
	case used < s.Budget/2:
		m.allowance = min(idleAllowance, s.Budget/8)
	default:
		m.allowance = 0
	}
}

// fits says whether there is room for more bytes. Messages that no consumer wants
// get only a little of it.
func (m *memory) fits(bytes int64, wanted bool) bool {
	if wanted {
		return m.used()+bytes <= m.allowance
	}
	return m.used()+bytes <= min(m.allowance, idleAllowance)
}

func (m *memory) halfFree() bool { return m.used() < m.allowance/2 }

// fitsPage is fits for a message that a consumer is about to take.
func (m *memory) fitsPage() bool { return m.used() <= m.allowance+2*m.fullPage() }

func (m *memory) fullPage() int64 {
	return min(max(m.allowance/4, min(TightPage, m.queue.shared.Budget/4)), maxPageBytes)
}

// pageBytes is how much the queue reads from the store at once. A page always has
// at least one message, and has just one if many windows have overrun the allowance.
func (m *memory) pageBytes() int64 {
	if m.used() > m.allowance+2*m.fullPage()+maxReturnedEntries*EntryCost || m.messages > m.allowance+2*m.fullPage()+m.memoryOnly {
		return 0
	}
	return m.fullPage()
}

// load gives an entry its message.
func (m *memory) load(e *Entry, msg *message.Message) {
	e.msg = msg
	if m.messages += costOf(msg); !e.Stored() {
		m.memoryOnly += costOf(msg)
	}
}

// unload drops an entry's message, if the store has it.
func (m *memory) unload(e *Entry) {
	if e.Stored() {
		m.release(e)
	}
}

func (m *memory) release(e *Entry) {
	if e.msg == nil {
		return
	}
	if m.messages -= costOf(e.msg); !e.Stored() {
		m.memoryOnly -= costOf(e.msg)
	}
	e.msg = nil
}

// report brings the broker's sums up to date, and says whether this queue has
// taken more of a budget that is running out.
func (m *memory) report() (tight bool) {
	s := m.queue.shared
	if change := m.used() - m.reported.used; change != 0 {
		tight = s.used.Add(change) > s.Budget/4*3 && change > 0
	}
	if change := m.memoryOnly - m.reported.memoryOnly; change != 0 {
		s.memoryOnly.Add(change)
	}
	m.reported.used, m.reported.memoryOnly = m.used(), m.memoryOnly
	return tight
}

// RoomInMemory is how many bytes of transient messages may skip the store, counting
// MessageCost for each.
func (q *Queue) RoomInMemory() int64 {
	if q.onDisk > 0 {
		return 0
	}
	q.memory.refresh()
	return min(q.memory.allowance-q.memory.messages, q.shared.Budget/2-q.shared.memoryOnly.Load())
}

// Shed gives up the stored messages in memory, if the queue has delivered nothing
// since the last call.
func (q *Queue) Shed() {
	m := &q.memory
	idle := q.counts.Delivered == m.deliveredAtShed
	if m.deliveredAtShed = q.counts.Delivered; !idle || m.messages == m.memoryOnly && m.used() <= m.messages+idleAllowance {
		return
	}
	m.cold, m.allowance = true, 0
	for f := range q.feeds.all() {
		for w := range f.allWindows() {
			q.spill(w)
		}
	}
	for _, l := range q.lanes {
		q.spill(&l.inbox)
	}
}
