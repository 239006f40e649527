package persist

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

const (
	modelLanes = 3
	modelIDs   = 12
)

// modelPut is shared by all the states that hold its message.
type modelPut struct {
	Put
	completed bool // Ref is known
}

type modelEntry struct {
	*modelPut
	mark Mark
}

type modelQueue struct {
	id      uint64
	durable bool
	entries []modelEntry // lanes and shelves together, in the order of their puts
	ids     map[string]int64
}

func cloneQueues(queues []*modelQueue) []*modelQueue {
	clone := make([]*modelQueue, len(queues))
	for i, q := range queues {
		clone[i] = &modelQueue{q.id, q.durable, slices.Clone(q.entries), maps.Clone(q.ids)}
	}
	return clone
}

// model drives a store and a plain copy of what it should hold. Each batch
// writes its number, so the store itself says how far it came before a cut.
type model struct {
	*rig
	random  *rand.Rand
	queues  []*modelQueue
	handles map[uint64]*Queue
	history [][]*modelQueue // the state after each batch
	synced  atomic.Int64    // the last batch that completed with a sync
	sent    int
	// submitted, if set, is called after each batch of a burst.
	submitted func()
}

func TestModel(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{rig: newRig(t), random: rand.New(rand.NewPCG(seed, 1)), handles: map[uint64]*Queue{}}
			m.history = append(m.history, nil)
			for range 60 {
				m.step()
				m.verify()
			}
			m.empty()
		})
	}
}

func (m *model) oneIn(n int) bool { return m.random.IntN(n) == 0 }

func (m *model) step() {
	m.now.Add(m.random.Int64N(40))
	switch m.random.IntN(16) {
	case 0:
		m.reopen()
		m.restarted(len(m.history)-1, false)
	case 1, 2:
		m.cutDuring(m.burst)
	case 3:
		m.cutDuring(m.tidy)
	case 4:
		m.tick()
	case 5:
		m.tidy()
	case 6:
		m.must(m.db.Flush())
	default:
		m.burst()
	}
}

// burst submits several batches at once, so that some share a commit.
func (m *model) burst() {
	var pending sync.WaitGroup
	var record []func()
	for range 1 + m.random.IntN(6) {
		b, outcomes := m.batch()
		number := int64(len(m.history))
		b.SetMeta([]byte("batch"), strconv.AppendInt(nil, number, 10))
		m.history = append(m.history, cloneQueues(m.queues))
		record = append(record, outcomes...)
		pending.Add(1)
		m.Submit(b, func() {
			if b.Sync {
				m.synced.Store(number)
			}
			pending.Done()
		})
		if m.submitted != nil {
			m.submitted()
		}
	}
	m.must(m.Commit(&Batch{}))
	pending.Wait()
	for _, f := range record {
		f()
	}
}

func (m *model) batch() (b *Batch, outcomes []func()) {
	b = &Batch{Sync: m.oneIn(3), Caller: &Caller{}} // so that a leader starts a second commit
	if len(m.queues) < 2 || len(m.queues) < 5 && m.oneIn(6) {
		m.create(b)
	}
	for range m.random.IntN(3) {
		outcomes = append(outcomes, m.publish(b)...)
	}
	for _, q := range m.queues {
		if m.oneIn(3) {
			m.consume(b, q, m.random.Float64()*1.3)
		}
	}
	if m.oneIn(25) {
		i := m.random.IntN(len(m.queues))
		b.Drop(m.handles[m.queues[i].id])
		m.queues = slices.Delete(m.queues, i, i+1)
	}
	return b, outcomes
}

func (m *model) create(b *Batch) {
	isDurable := !m.oneIn(4)
	q := m.NewQueue(isDurable)
	if isDurable {
		b.Define(q, fmt.Append(nil, "queue ", q.ID()))
	}
	m.handles[q.ID()] = q
	m.queues = append(m.queues, &modelQueue{id: q.ID(), durable: isDurable, ids: map[string]int64{}})
}

// publish sends a run of messages to one queue or to several.
func (m *model) publish(b *Batch) (outcomes []func()) {
	first := m.random.IntN(len(m.queues))
	targets, route := m.queues[first:first+1], uint64(0)
	if m.oneIn(3) {
		targets, route = m.queues[first:], uint64(first+1)
	}
	lane := uint8(m.random.IntN(modelLanes))
	for range 1 + m.random.IntN(12) {
		p := m.randomPut()
		p.Lane, p.Route = lane, route
		for _, q := range targets {
			outcomes = append(outcomes, m.put(b, q, p))
		}
	}
	return outcomes
}

func (m *model) randomPut() Put {
	size := []int{0, 16, minSharedBody - 1, minSharedBody, 3000}[m.random.IntN(5)]
	if m.oneIn(60) {
		size = chunkBytes + m.random.IntN(2)
	}
	m.sent++
	now := m.now.Load()
	p := Put{Message: message(fmt.Sprint("m", m.sent), size), At: now, Durable: !m.oneIn(6)}
	if m.oneIn(5) {
		p.Expires = now + m.random.Int64N(200)
	}
	if m.oneIn(8) {
		p.ID, p.IDUntil = strconv.Itoa(m.random.IntN(modelIDs)), now+1+m.random.Int64N(300)
	}
	if m.oneIn(8) {
		p.Shelf, p.Due = Delayed+Shelf(m.random.IntN(2)), now+m.random.Int64N(50)
	}
	if m.oneIn(10) {
		p.Failures = 2
	}
	return p
}

// put gives a function that takes in the outcome once the batch has completed.
func (m *model) put(b *Batch, q *modelQueue, p Put) func() {
	p.Queue = m.handles[q.id]
	i := b.Put(&p, len(p.Message.Payload()))
	put := &modelPut{Put: p}
	duplicate := p.ID != "" && q.ids[p.ID] > p.At
	if !duplicate {
		q.entries = append(q.entries, modelEntry{put, Mark{Failures: p.Failures, Seen: p.Failures > 0}})
		if p.ID != "" {
			q.ids[p.ID] = p.IDUntil
		}
	}
	return func() {
		put.Ref, put.completed = b.Puts[i].Ref, true
		if b.Puts[i].Duplicate != duplicate {
			m.t.Fatalf("id %q: Duplicate is %t", p.ID, !duplicate)
		}
	}
}

// consume removes about that share of a queue's messages, and marks some others.
func (m *model) consume(b *Batch, q *modelQueue, share float64) {
	handle := m.handles[q.id]
	var kept []modelEntry
	for _, e := range q.entries {
		removed := e.completed && m.random.Float64() < share
		if e.completed && e.Shelf == NoShelf && m.oneIn(6) {
			e.mark = Mark{NotBefore: m.random.Int64N(3), Failures: m.random.Uint32N(3), Seen: m.oneIn(2)}
			b.Mark(handle, e.Ref, e.mark)
		}
		switch {
		case !removed:
			kept = append(kept, e)
		case e.Shelf == NoShelf:
			b.Remove(handle, e.Ref)
		default:
			b.Unshelve(handle, e.Shelf, ShelfKey{Due: e.Due, Serial: e.Ref.Seq}, e.Ref.Pack)
		}
	}
	q.entries = kept
}

// cutDuring cuts the power at some operation on the disk during work, or else
// right after it.
func (m *model) cutDuring(work func()) {
	keep := vfs.CrashCloneCfg{UnsyncedDataPercent: []int{0, 50, 90, 100}[m.random.IntN(4)], RNG: rand.New(rand.NewPCG(m.random.Uint64(), 2))}
	var image *vfs.MemFS
	var promised int
	cut := sync.OnceFunc(func() {
		promised = int(m.synced.Load())
		image = m.disk.CrashClone(keep)
	})
	var left atomic.Int64
	left.Store(1 + m.random.Int64N(10))
	m.onDisk(func(errorfs.Op) error {
		if left.Add(-1) == 0 {
			cut()
		}
		return nil
	})
	work()
	cut()
	m.switchTo(image)
	if report := m.check(); len(report.Problems) > 0 {
		m.t.Fatalf("a power cut has left %q", report.Problems)
	}
	m.open()

	reached := 0
	m.must(m.ScanMeta([]byte("batch"), func(_, value []byte) (err error) {
		reached, err = strconv.Atoi(string(value))
		return err
	}))
	if reached < promised {
		m.t.Fatalf("batch %d was synced, and the store ends at %d", promised, reached)
	}
	m.restarted(reached, true)
}

// restarted goes back to what is durable of the state after that batch.
func (m *model) restarted(batch int, crashed bool) {
	m.queues = slices.DeleteFunc(cloneQueues(m.history[batch]), func(q *modelQueue) bool { return !q.durable })
	for _, q := range m.queues {
		q.entries = slices.DeleteFunc(q.entries, func(e modelEntry) bool { return !e.Durable && e.Shelf == NoShelf })
	}
	m.history = append(m.history[:batch], cloneQueues(m.queues))
	m.synced.Store(int64(batch))
	if len(m.recovered) != len(m.queues) {
		m.t.Fatalf("%d queues were recovered, want %d", len(m.recovered), len(m.queues))
	}
	clear(m.handles)
	for i, found := range m.recovered {
		m.handles[found.Queue.ID()] = found.Queue
		m.verifyRecovered(found, m.queues[i], crashed)
	}
}

// empty takes everything out, after which nothing may be left on disk.
func (m *model) empty() {
	m.commit(func(b *Batch) {
		for _, q := range m.queues {
			m.consume(b, q, 1)
		}
	})
	m.now.Add(1000)
	m.tidy()
	m.verify()
	m.wantNoKeys("dtG")
	m.commit(func(b *Batch) {
		for _, q := range m.queues {
			b.Drop(m.handles[q.id])
		}
		b.DeleteMeta([]byte("batch"))
	})
	m.wantNoKeys("dtDGMN")
}
