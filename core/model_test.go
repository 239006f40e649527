package core

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
)

var modelSeeds = flag.Int("model-seeds", 40, "how many random histories the model test runs")

// The broker and a plain reference go through the same random history. Each
// delivery must be the one that the reference would give that consumer, and at
// rest no consumer may be owed one.
//
// Operations happen at whole hundreds of milliseconds, and each kind of timer
// fires in a quarter of its own, so that the order of events is defined.
func TestQueueAgreesWithReference(t *testing.T) {
	for seed := range uint64(*modelSeeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			m := newModel(t, seed)
			for range 250 {
				m.step()
				m.check()
			}
			m.checkErrorQueue()
		})
	}
}

type model struct {
	*rig
	random  *rand.Rand
	ref     reference
	sender  *Session
	workers []*worker
	sent    int
	history []string
}

// worker is a session with one consumer, or one that only gets.
type worker struct {
	refConsumer
	session *Session
	inbox   *inbox
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newModel(t *testing.T, seed uint64) *model {
	random := rand.New(rand.NewPCG(seed, 1))
	m := &model{rig: newRig(t, Options{MemoryBudget: pick[int64](random, 1, 1, 20<<10, 200<<10, 0)}), random: random}
	r := rules{
		priorities: random.IntN(2) == 0, transacted: random.IntN(2) == 0, maxDeliveries: pick(random, 0, 1, 3),
		maxLength: pick(random, 0, 0, 12), ttl: pick[int64](random, 0, 0, 975), redeliveryDelay: pick[int64](random, 0, 110),
	}
	r.rejectPublish = r.maxLength > 0 && (r.redeliveryDelay > 0 || random.IntN(2) == 0)
	m.ref = reference{rules: r, now: m.clock.Now(), ids: map[string]int64{}, owners: map[string]*refConsumer{}}
	m.note("%+v, budget %d", r, m.opts.MemoryBudget)
	m.declare("q", r.arguments())
	m.sender = m.client.NewSession()
	m.check()
	return m
}

func (r rules) arguments() props.Table {
	args := props.Table{}.Append("x-error-queue", props.String("errors")).
		Append("x-jms-priorities", props.Bool(r.priorities)).
		Append("x-transacted", props.Bool(r.transacted)).
		Append("x-max-deliveries", props.Int64(int64(r.maxDeliveries))).
		Append("x-redelivery-delay", props.Int64(r.redeliveryDelay)).
		Append("x-dedup-window", props.Int64(refDedupWindow))
	if r.ttl > 0 {
		args = args.Append("x-message-ttl", props.Int64(r.ttl))
	}
	if r.maxLength > 0 {
		overflow := map[bool]string{true: "reject-publish", false: "drop-head"}[r.rejectPublish]
		args = args.Append("x-max-length", props.Int64(int64(r.maxLength))).Append("x-overflow", props.String(overflow))
	}
	return args
}

func (m *model) note(format string, args ...any) {
	m.history = append(m.history, fmt.Sprintf(format, args...))
}

func (m *model) fatal(format string, args ...any) {
	m.t.Helper()
	m.t.Fatalf("%s\n...\n%s\n%s", m.history[0], strings.Join(m.history[max(1, len(m.history)-25):], "\n"), fmt.Sprintf(format, args...))
}

func (m *model) step() {
	switch n := m.random.IntN(100); {
	case n < 26:
		m.publishSome()
	case n < 60:
		m.settleOne()
	case n < 70:
		m.transact()
	case n < 78:
		m.addWorker()
	case n < 82:
		m.loseWorker()
	case n < 86:
		m.get()
	case n < 96:
		m.passTime()
	case n < 97:
		m.browse()
	case n < 98:
		m.purge()
	default:
		m.restartBroker()
	}
}

func bodyOf(number int) string {
	return fmt.Sprint(number, " ", strings.Repeat("x", [...]int{0, 10, 300, 3000, 10, 10, 10}[number%7]+number%97/96*70_000))
}

func (m *model) newMessage(inTx bool) (*refMessage, *Publishing) {
	m.sent++
	msg := &refMessage{
		number: m.sent, priority: pick(m.random, 1, 4, 9), color: pick(m.random, 1, 1, 1, 2, 3), persistent: m.random.IntN(4) > 0,
		delay: pick[int64](m.random, 0, 0, 0, 0, 140), lifetime: pick[int64](m.random, 0, 0, 0, 175, 475),
	}
	var headers props.Table
	if g := m.random.IntN(8); g < 3 {
		msg.group, msg.color, msg.priority = fmt.Sprint("g", g), 1+g/2, 4
		headers = headers.Append("JMSXGroupID", props.String(msg.group))
	}
	if !inTx && m.random.IntN(6) == 0 {
		msg.id = fmt.Sprint(m.random.IntN(4))
		headers = headers.Append("x-dedup-id", props.String(msg.id))
	}
	v := props.View{
		Flags: props.HasHeaders | props.HasPriority | props.HasDeliveryMode, Priority: uint8(msg.priority), DeliveryMode: message.ModeTransient,
		Headers: headers.Append("color", props.Int64(int64(msg.color))).Append("x-delay", props.Int64(msg.delay)),
	}
	if msg.persistent {
		v.DeliveryMode = message.ModePersistent
	}
	if msg.lifetime > 0 {
		v.Flags, v.Expiration = v.Flags|props.HasExpiration, []byte(strconv.FormatInt(msg.lifetime, 10))
		msg.expires = m.ref.now + msg.lifetime
	}
	m.note("send %+v", *msg)
	return msg, &Publishing{RoutingKey: "q", Props: v.AppendTo(nil), Body: []byte(bodyOf(msg.number))}
}

func (m *model) publishSome() {
	n := pick(m.random, 1, 1, 3, 12)
	if m.ref.rules.rejectPublish {
		n = 1 // what fits depends on when consumers take theirs
	}
	for range n {
		msg, p := m.newMessage(false)
		_, err := m.sender.Publish(p, nil)
		fits := m.ref.hasRoom(1) || m.ref.duplicate(msg)
		if fits != (err == nil) || err != nil && fault.KindOf(err) != fault.Full {
			m.fatal("the message fits: %t, but Publish gave %v", fits, err)
		}
		if fits {
			m.ref.add(msg)
		}
	}
}

func (m *model) someDelivery() (*worker, *refMessage) {
	held := m.ref.where(func(msg *refMessage) bool { return msg.holder != nil })
	if len(held) == 0 {
		return nil, nil
	}
	msg := pick(m.random, held...)
	return m.workers[slices.IndexFunc(m.workers, func(w *worker) bool { return &w.refConsumer == msg.holder })], msg
}

func (m *model) settleOne() {
	w, msg := m.someDelivery()
	if msg == nil {
		return
	}
	switch how := m.random.IntN(10); {
	case how < 6:
		m.note("ack %d", msg.number)
		m.must(w.session.Settle(One(msg.tag), Accepted, "", nil))
		m.ref.remove(msg)
	case how < 9:
		m.note("requeue %d", msg.number)
		m.must(w.session.Settle(One(msg.tag), Failed, "", nil))
		m.ref.fail(msg, false)
	default:
		m.note("reject %d", msg.number)
		m.must(w.session.Settle(One(msg.tag), Rejected, "", nil))
		m.ref.deadLetter(msg)
	}
}

// transact acks one delivery and sends one message. A commit is checked only
// where the order of its two effects cannot matter.
func (m *model) transact() {
	w, input := m.someDelivery()
	if input == nil {
		return
	}
	tx, err := w.session.Begin()
	m.must(err)
	defer tx.End()
	output, p := m.newMessage(true)
	_, err = w.session.Publish(p, tx)
	m.must(err)
	m.must(w.session.Settle(One(input.tag), Accepted, "", tx))
	commit := m.random.IntN(3) > 0
	m.note("ack %d in a transaction, commit: %t", input.number, commit)
	if !commit {
		tx.Rollback("")
	} else if _, err := tx.Commit(); (err == nil) != m.ref.hasRoom(1) {
		m.fatal("the commit gave %v", err)
	} else if err == nil {
		m.ref.remove(input)
		m.followDeliveries(output)
		return
	}
	if m.ref.rules.transacted {
		m.ref.fail(input, false)
	}
}

// followDeliveries lets a committed send enter the reference before or after
// the deliveries that the commit's ack made room for: the ack needs no disk.
func (m *model) followDeliveries(output *refMessage) {
	got := m.quiesce()
	for len(got) > 0 {
		if w := m.workerOf(got[0]); m.ref.next(&w.refConsumer) == nil || bodyOf(m.ref.next(&w.refConsumer).number) != string(got[0].Message.Body) {
			break
		}
		m.follow(got[0])
		got = got[1:]
	}
	m.ref.add(output)
	m.got = got
}

func (m *model) addWorker() {
	if len(m.workers) > 3 {
		return
	}
	w := &worker{refConsumer: refConsumer{color: pick(m.random, 0, 0, 2, 3), prefetch: pick(m.random, 1, 2, 5)}, session: m.client.NewSession()}
	m.note("subscribe %+v", w.refConsumer)
	spec := ConsumerSpec{Queue: "q", Prefetch: w.prefetch}
	if w.color != 0 {
		spec.Selector = fmt.Sprint("color = ", w.color)
	}
	_, w.inbox = m.subscribe(w.session, spec)
	m.workers = append(m.workers, w)
}

func (m *model) loseWorker() {
	if len(m.workers) == 0 {
		return
	}
	w := pick(m.random, m.workers...)
	m.note("lose %+v", w.refConsumer)
	w.session.Close()
	held := m.ref.heldBy(&w.refConsumer)
	for _, msg := range held {
		m.ref.fail(msg, len(held) > 1)
	}
	m.ref.leave(&w.refConsumer)
	m.workers = slices.DeleteFunc(m.workers, func(other *worker) bool { return other == w })
}

func (m *model) get() {
	i := slices.IndexFunc(m.workers, func(w *worker) bool { return w.fetches })
	if i < 0 {
		i = len(m.workers)
		m.workers = append(m.workers, &worker{refConsumer{prefetch: 1 << 20, fetches: true}, m.client.NewSession(), &inbox{rig: m.rig}})
	}
	m.note("get")
	found, err := m.workers[i].session.Get("q", false, m.workers[i].inbox)
	m.must(err)
	if want := m.ref.next(&m.workers[i].refConsumer); found != (want != nil) {
		m.fatal("Get found one: %t, and the reference has %+v", found, want)
	}
}

func (m *model) passTime() {
	m.note("100 ms pass")
	for range 4 {
		m.ref.now += 25
		m.got = m.pass(25)
		m.check()
	}
}

func (m *model) browse() {
	m.note("browse")
	s := m.client.NewSession()
	defer s.Close()
	_, in := m.subscribe(s, ConsumerSpec{Queue: "q", Ack: AckAuto, Browse: true, Selector: "color < 3"})
	var want []string
	for _, msg := range m.ref.ready() {
		if msg.color < 3 {
			want = append(want, bodyOf(msg.number))
		}
	}
	if got := bodies(m.quiesce()); !slices.Equal(got, want) || !in.ended {
		m.fatal("browsed %.8q, want %.8q; ended: %t", got, want, in.ended)
	}
}

func (m *model) purge() {
	m.note("purge")
	n, err := m.client.PurgeQueue("q")
	m.must(err)
	if int(n) != m.ref.queued() {
		m.fatal("purged %d, want %d", n, m.ref.queued())
	}
	for _, msg := range m.ref.heldBy(nil) {
		m.ref.remove(msg)
	}
}

func (m *model) restartBroker() {
	crash := m.random.IntN(2) == 0
	m.note("restart, crashed: %t", crash)
	if crash {
		m.losePower()
	} else {
		m.restart()
	}
	m.ref.restart(crash)
	m.sender, m.workers = m.client.NewSession(), nil
}

func (m *model) workerOf(d received) *worker {
	return m.workers[slices.IndexFunc(m.workers, func(w *worker) bool { return w.inbox == d.by })]
}

func (m *model) follow(d received) {
	w := m.workerOf(d)
	if m.ref.next(&w.refConsumer) == nil {
		m.ref.applyLength() // the message that it had stopped at may go that way
	}
	want := m.ref.next(&w.refConsumer)
	m.note("  %+v gets %.6q", w.refConsumer, d.Message.Body)
	if want == nil || string(d.Message.Body) != bodyOf(want.number) || d.Redelivered != want.seen || int(d.Count) != want.failures+1 {
		m.fatal("with redelivered=%t and count %d, want %+v", d.Redelivered, d.Count, want)
	}
	m.ref.deliver(want, &w.refConsumer, d.Tag)
}

func (m *model) check() {
	m.ref.applyTime()
	if m.ref.returned { // it meets the length limit before any consumer
		m.ref.applyLength()
		m.ref.returned = false
	}
	for _, d := range m.quiesce() {
		m.follow(d)
	}
	for _, w := range m.workers {
		if owed := m.ref.next(&w.refConsumer); owed != nil && !w.fetches {
			m.fatal("%+v has not been given %+v", w.refConsumer, *owed)
		}
	}
	m.ref.applyLength()
	s := m.stats("q")
	if int(s.Ready+s.Delayed) != m.ref.queued() || int(s.Unacked) != len(m.ref.messages)-m.ref.queued() {
		m.fatal("the queue has %+v, and the reference %d queued of %d", s, m.ref.queued(), len(m.ref.messages))
	}
}

func (m *model) checkErrorQueue() {
	m.subscribe(m.client.NewSession(), ConsumerSpec{Queue: "errors", Ack: AckAuto})
	var got []int
	for _, d := range m.quiesce() {
		text, _, _ := strings.Cut(string(d.Message.Body), " ")
		if number, _ := strconv.Atoi(text); d.Message.Persistent && string(d.Message.Body) == bodyOf(number) {
			got = append(got, number)
		}
	}
	slices.Sort(got)
	slices.Sort(m.ref.dead)
	if !slices.Equal(got, m.ref.dead) {
		m.fatal("the error queue holds %v, want %v", got, m.ref.dead)
	}
	// Once everything is gone, so is every charge against the budget.
	for _, name := range []string{"q", "errors"} {
		_, err := m.client.DeleteQueue(name, false, false)
		m.must(err)
	}
	if used := m.broker.Stats().MemoryUsed; used != 0 {
		m.fatal("%d bytes of the budget are still in use", used)
	}
}
