package core

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// modelReader is what a named reader must see, worked out from the offsets alone.
type modelReader struct {
	spec    ConsumerSpec
	every   int // it matches the offsets that this divides
	acked   map[int]bool
	seen    map[int]bool
	session *Session // nil while it is away
	sink    *inbox
	held    map[int]uint64 // tags, by offset
}

// streamModel takes random steps on a stream with retention and several named readers.
type streamModel struct {
	*rig
	random  *rand.Rand
	end     int
	readers []*modelReader
}

func TestNamedReadersGetEachMessageUntilTheyAckItWhateverHappens(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &streamModel{rig: newRig(t, Options{MemoryBudget: []int64{0, 1, 400 << 10}[seed%3]}), random: rand.New(rand.NewPCG(seed, 16))}
			m.declareStream("s", "x-max-length-bytes", 300<<10, "x-max-age", "10m")
			for _, every := range []int{1, 2, 7} {
				k := &modelReader{spec: m.reading(StreamOffset, "first", StreamConsumer, fmt.Sprint("every ", every)), every: every, acked: map[int]bool{}, seen: map[int]bool{}}
				if every > 1 {
					k.spec.Selector = fmt.Sprintf("by%d = 0", every)
				}
				m.readers = append(m.readers, k)
			}
			for range 150 {
				m.step()
				m.observe()
			}
			m.checkFolder()
		})
	}
}

func (m *streamModel) step() {
	k := m.readers[m.random.IntN(len(m.readers))]
	switch n := m.random.IntN(40); {
	case n < 10:
		m.append()
	case n < 13:
		m.settleQueues()
		m.clock.advance(m.random.Int64N(200_000))
	case n == 13:
		m.settleQueues()
		[]func(){m.losePower, m.restart}[m.random.IntN(2)]()
		for _, k := range m.readers {
			k.session = nil
		}
	case k.session == nil:
		k.session, k.held, k.spec.Prefetch = m.client.NewSession(), map[int]uint64{}, 1+m.random.IntN(60)
		_, k.sink = m.subscribe(k.session, k.spec)
	case n < 17:
		k.session.Close()
		k.session = nil
	default:
		m.settleSome(k)
	}
}

func (m *streamModel) append() {
	var batch []*Publishing
	for range 1 + m.random.IntN(40) {
		body := strconv.Itoa(m.end) + strings.Repeat(" ", []int{0, 2000, 2000, 70_000}[m.random.IntN(61)/20])
		batch, m.end = append(batch, persistent("s", body, tableOf("by2", m.end%2, "by7", m.end%7))), m.end+1
	}
	m.put(batch...)
}

func (m *streamModel) settleSome(k *modelReader) {
	for offset := range m.end {
		tag, held := k.held[offset]
		if !held || m.random.IntN(5) == 0 {
			continue
		}
		outcome := []Outcome{Accepted, Accepted, Accepted, Rejected, Failed, Released}[m.random.IntN(6)]
		m.must(k.session.Settle(One(tag), outcome, "", nil))
		k.acked[offset] = outcome == Accepted || outcome == Rejected
		delete(k.held, offset)
	}
}

// observe wants each reader's prefetch filled with the lowest offsets that it owes.
func (m *streamModel) observe() {
	got, first := m.quiesce(), int(m.streamStats().First)
	for _, k := range m.readers {
		if k.session == nil {
			continue
		}
		var offsets, owed []int
		for _, d := range got {
			if d.by != k.sink {
				continue
			}
			offset, _ := strconv.Atoi(strings.TrimSpace(string(d.Message.Body)))
			if _, held := k.held[offset]; held || k.acked[offset] || offset%k.every != 0 || k.seen[offset] && !d.Redelivered {
				m.t.Fatalf("every %d got %d: held %t, acked %t, redelivered %t", k.every, offset, held, k.acked[offset], d.Redelivered)
			}
			offsets, k.held[offset], k.seen[offset] = append(offsets, offset), d.Tag, true
		}
		for offset := first; offset < m.end; offset++ {
			if _, held := k.held[offset]; !held && !k.acked[offset] && offset%k.every == 0 {
				owed = append(owed, offset)
			}
		}
		if len(owed) > 0 && (len(k.held) != k.spec.Prefetch || len(offsets) > 0 && owed[0] < slices.Max(offsets)) || !slices.IsSorted(offsets) {
			m.t.Fatalf("every %d holds %d of %d, has just got %v, and lacks %v", k.every, len(k.held), k.spec.Prefetch, offsets, owed)
		}
	}
	m.count("the stream's messages", m.stats("s").Ready, int64(m.end-first))
}
