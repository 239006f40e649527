package core

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/queue"
)

var valueSteps = flag.Int("value-steps", 700, "how many steps each run of the last-value model takes")

// modelValue is a message that a last-value queue should have.
type modelValue struct {
	body     string
	headers  map[string]string
	priority uint8
	durable  bool
	replaced bool
	tag      uint64 // while it is unsettled
}

// valueModel does to a list what the broker is to do to the queue "q".
type valueModel struct {
	*rig
	random   *rand.Rand
	session  *Session
	sink     *inbox
	header   string
	values   []*modelValue // in the order of their publishes
	sent     int
	replaced int64 // since the broker started
}

func TestALastValueQueueAgreesWithAList(t *testing.T) {
	for seed, budget := range []int64{0, 1, 4 << 10} {
		m := &valueModel{rig: newRig(t, Options{MemoryBudget: budget}), random: rand.New(rand.NewPCG(uint64(seed), 1))}
		m.declare("q", tableOf("x-max-priority", 2))
		m.session, m.sink = m.client.NewSession(), &inbox{rig: m.rig}
		for range *valueSteps {
			m.step()
			s := m.stats("q")
			m.count("ready messages", s.Ready, int64(len(m.ready())))
			m.count("replaced messages", int64(s.Dropped[queue.DropReplaced]), m.replaced)
		}
		m.checkFolder()
	}
}

func (m *valueModel) step() {
	switch n := m.random.IntN(200); {
	case n < 70:
		m.send()
	case n < 125:
		m.get()
	case n < 185:
		m.settle()
	case n < 193:
		m.setHeader([]string{"", "a", "a", "b"}[m.random.IntN(4)])
	case n < 195:
		_, err := m.client.PurgeQueue("q")
		m.must(err)
		m.values = slices.DeleteFunc(m.values, func(v *modelValue) bool { return v.tag == 0 })
	default:
		m.reopen([]func(){m.restart, m.losePower, m.losePower, m.reopenFromBackup, m.checkFolder}[n-195])
	}
}

func (m *valueModel) send() {
	var tx *Tx
	if m.random.IntN(4) == 0 {
		tx = m.begin(m.session)
		defer tx.End()
	}
	for range 1 + m.random.IntN(5) {
		m.sent++
		v := &modelValue{body: strconv.Itoa(m.sent), headers: map[string]string{}, priority: uint8(m.random.IntN(3)), durable: m.random.IntN(2) == 0}
		view := props.View{Flags: props.HasHeaders | props.HasPriority | props.HasDeliveryMode, Priority: v.priority, DeliveryMode: 1}
		for _, name := range []string{"a", "b"} {
			if key := m.random.IntN(12); key > 0 {
				v.headers[name] = fmt.Sprint(strings.Repeat("long", key%2*20), key)
				view.Headers = view.Headers.Append(name, props.String(v.headers[name]))
			}
		}
		if m.random.IntN(30) == 0 {
			v.body += strings.Repeat(" ", 70<<10) // it gets a pack
		}
		if v.durable {
			view.DeliveryMode = 2
		}
		_, err := m.session.Publish(&Publishing{RoutingKey: "q", Props: view.AppendTo(nil), Body: []byte(v.body)}, tx)
		m.must(err)
		for _, old := range m.values {
			v.durable = v.durable || old.durable && m.sameKey(old, v)
		}
		m.values = append(m.values, v)
		m.replaceOlder()
	}
	if tx != nil {
		_, err := tx.Commit()
		m.must(err)
	}
}

func (m *valueModel) sameKey(a, b *modelValue) bool {
	return !a.replaced && !b.replaced && a.headers[m.header] != "" && a.headers[m.header] == b.headers[m.header]
}

func (m *valueModel) replaceOlder() {
	for i, old := range m.values {
		for _, newer := range m.values[i+1:] {
			old.replaced = old.replaced || m.sameKey(old, newer) && (newer.durable || !old.durable)
		}
	}
	m.dropReplaced()
}

func (m *valueModel) dropReplaced() {
	before := len(m.values)
	m.values = slices.DeleteFunc(m.values, func(v *modelValue) bool { return v.replaced && v.tag == 0 })
	m.replaced += int64(before - len(m.values))
}

// ready gives them in order of delivery.
func (m *valueModel) ready() []*modelValue {
	ready := slices.DeleteFunc(slices.Clone(m.values), func(v *modelValue) bool { return v.tag != 0 })
	slices.SortStableFunc(ready, func(a, b *modelValue) int { return cmp.Compare(b.priority, a.priority) })
	return ready
}

func (m *valueModel) get() {
	_, err := m.session.Get("q", false, m.sink)
	m.must(err)
	got, ready := m.quiesce(), m.ready()
	if len(ready) == 0 {
		m.same("the fetched messages", bodies(got), nil)
		return
	}
	m.same("the fetched messages", bodies(got), []string{ready[0].body})
	ready[0].tag = got[0].Tag
}

func (m *valueModel) settle() {
	out := slices.DeleteFunc(slices.Clone(m.values), func(v *modelValue) bool { return v.tag == 0 })
	if len(out) == 0 {
		return
	}
	v, outcome := out[m.random.IntN(len(out))], []Outcome{Accepted, Rejected, Failed, Released}[m.random.IntN(4)]
	m.must(m.session.Settle(One(v.tag), outcome, "", nil))
	if v.tag = 0; outcome == Accepted || outcome == Rejected {
		m.values = slices.DeleteFunc(m.values, func(other *modelValue) bool { return other == v })
	}
	m.dropReplaced()
}

func (m *valueModel) setHeader(header string) {
	m.header = header
	m.setLastValuePolicy(header)
	m.replaceOlder()
}

func (m *valueModel) reopen(how func()) {
	how()
	m.clock.advance(1)
	m.values = slices.DeleteFunc(m.values, func(v *modelValue) bool {
		v.tag = 0
		return !v.durable || v.replaced
	})
	m.session, m.replaced = m.client.NewSession(), int64(m.stats("q").Dropped[queue.DropReplaced])
}

func (r *rig) reopenFromBackup() {
	var backup bytes.Buffer
	r.must(r.broker.Backup(&backup))
	r.close()
	r.disk = vfs.NewCrashableMem()
	r.must(Folder{Dir: "data", FS: r.disk}.Restore(&backup))
	r.open()
}
