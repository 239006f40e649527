//go:build differential

package differential

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/cairnmq/cairn/amqp/v091/wire"
)

// catchUpTime is how long Cairn may take to finish what a step has set off.
const catchUpTime = 3 * time.Second

// target is a vhost that one run at a time has to itself.
type target struct{ addr, vhost string }

// run plays one sequence against one broker.
type run struct {
	target
	state
	conns      [connections]*conn
	current    step
	heard      []heard // since the current step was sent
	counts     string  // the queues at the last probe
	transcript transcript
	expected   transcript // RabbitMQ's, in a run against Cairn
	names      madeUpNames
	over       bool // an allowed difference has made the brokers' states differ
	unsent     int  // steps left out for an allowed difference
	err        error
}

func newRun(t target) *run {
	r := &run{target: t, state: state{channels: map[place]*channel{}}}
	for i := range r.conns {
		r.conns[i] = dial(t.addr, t.vhost)
	}
	return r
}

func (r *run) failure() error { return errors.Join(r.err, r.conns[0].err, r.conns[1].err) }

// play sends a step, unless its outcome would be a race, and records all that follows.
func (r *run) play(s step) {
	if r.over || r.failure() != nil {
		return
	}
	r.current, r.heard = s, nil
	if s.channel != 0 && s.channel != strayChannel && r.channels[s.place] == nil {
		r.conns[s.conn].send(s.channel, &wire.ChannelOpen{})
		r.conns[s.conn].expect(wire.IDChannelOpenOk)
		r.channels[s.place] = &channel{consumers: map[string]consumer{}, origins: map[uint64]origin{}}
	}
	s, ok := r.resolve(s)
	if !ok || r.races(s) {
		return
	}
	if r.returnsTakeEffectTogether(s) || r.getsNeverCountAgainstPrefetch(s) {
		r.unsent++
		return
	}
	before, wasBusy := r.counts, r.busyChannels(s.conn) > 0
	r.exchange(s)
	r.rest(s, wasBusy)
	// Cairn answers a probe while a queue reads its store or moves a dead letter.
	for deadline := time.Now().Add(catchUpTime); r.lags(s, before) && time.Now().Before(deadline); {
		r.rest(s, false)
	}
	r.record(s, r.counts != before)
}

// lags says whether Cairn agreed with RabbitMQ up to this step, and does not yet on this one.
func (r *run) lags(s step, countsBefore string) bool {
	n := len(r.transcript)
	return n < len(r.expected) && r.failure() == nil && slices.Equal(r.expected[:n], r.transcript) &&
		r.describe(s, r.counts != countsBefore) != r.expected[n]
}

// resolve fills in the delivery tag of a step that names a held delivery.
func (r *run) resolve(s step) (step, bool) {
	if s.held == 0 {
		return s, true
	}
	held := r.channels[s.place].held
	if len(held) == 0 {
		return s, false
	}
	tag := held[(s.held-1)%len(held)]
	switch m := s.method.(type) {
	case *wire.BasicAck:
		s.method = &wire.BasicAck{DeliveryTag: tag, Multiple: m.Multiple}
	case *wire.BasicNack:
		s.method = &wire.BasicNack{DeliveryTag: tag, Multiple: m.Multiple, Requeue: m.Requeue}
	case *wire.BasicReject:
		s.method = &wire.BasicReject{DeliveryTag: tag, Requeue: m.Requeue}
	}
	return s, true
}

// exchange sends the step, and waits until its channel has dealt with it.
func (r *run) exchange(s step) {
	c, ch := r.conns[s.conn], r.channels[s.place]
	c.send(s.channel, s.method)
	if s.message != nil {
		c.out = wire.AppendContent(c.out, s.channel, s.message.props, s.message.body, frameMax)
	}
	if ch == nil { // the step ends the connection
		r.readUntil(s.conn, func(event) bool { return false })
		return
	}
	ch.sent(s.method)
	if s.method.ID() == wire.IDChannelClose {
		r.readUntil(s.conn, func(event) bool { return r.channels[s.place] == nil })
		return
	}
	if isAnswered(s.method) { // RabbitMQ takes nothing else while it commits, and may answer a cancel late
		r.readUntil(s.conn, func(e event) bool {
			return r.channels[s.place] == nil || e.channel == s.channel && isAnswer(e.method)
		})
	} else {
		r.barrier(s.place)
	}
	if r.channels[s.place] != nil && len(ch.unconfirmed) > 0 {
		r.readUntil(s.conn, func(event) bool { return r.channels[s.place] == nil || len(ch.unconfirmed) == 0 })
	}
	if r.channels[s.place] != nil {
		r.succeeded(s, ch)
	}
}

func isAnswered(m wire.Method) bool {
	switch m.(type) {
	case *wire.BasicPublish, *wire.BasicAck, *wire.BasicNack, *wire.BasicReject, *wire.BasicRecoverAsync:
		return false
	}
	noWait := reflect.ValueOf(m).Elem().FieldByName("NoWait")
	return !noWait.IsValid() || !noWait.Bool()
}

func isAnswer(m wire.Method) bool {
	switch m.(type) {
	case *wire.BasicDeliver, *wire.BasicReturn, *wire.BasicAck, *wire.BasicNack, *wire.BasicCancel:
		return false
	}
	return true
}

// barrier makes a round trip through a channel, with a method that does nothing.
func (r *run) barrier(p place) {
	r.conns[p.conn].send(p.channel, &wire.AccessRequest{})
	r.readUntil(p.conn, func(e event) bool {
		return r.channels[p] == nil || e.channel == p.channel && e.method.ID() == wire.IDAccessRequestOk
	})
}

// readUntil takes in events until done says so or the connection ends.
func (r *run) readUntil(conn int, done func(event) bool) {
	for c := r.conns[conn]; c == r.conns[conn]; {
		e := c.next()
		if c.err != nil {
			return
		}
		if e.channel != probeChannel {
			r.take(place{conn, e.channel}, e)
		}
		if done(e) {
			return
		}
	}
}

func (r *run) take(p place, e event) {
	ch := r.channels[p]
	switch m := e.method.(type) {
	case *wire.AccessRequestOk:
		return
	case *wire.ConnectionClose, *wire.ConnectionCloseOk:
		r.reconnect(p.conn, m.ID() == wire.IDConnectionClose)
	case *wire.ChannelClose:
		r.conns[p.conn].send(p.channel, &wire.ChannelCloseOk{})
		r.conns[p.conn].flush()
		delete(r.channels, p)
	case *wire.ChannelCloseOk:
		delete(r.channels, p)
	default:
		if ch != nil && !r.takeOnChannel(p, ch, e) {
			return
		}
	}
	r.heard = append(r.heard, heard{p, e})
}

// takeOnChannel says whether the event is to be recorded as it is.
func (r *run) takeOnChannel(p place, ch *channel, e event) bool {
	switch m := e.method.(type) {
	case *wire.BasicAck:
		return r.confirm(p, ch, m.DeliveryTag, m.Multiple, func(n uint64) wire.Method { return &wire.BasicAck{DeliveryTag: n} })
	case *wire.BasicNack:
		return r.confirm(p, ch, m.DeliveryTag, m.Multiple, func(n uint64) wire.Method { return &wire.BasicNack{DeliveryTag: n} })
	case *wire.QueueDeclareOk:
		ch.lastQueue = m.Queue
	case *wire.BasicConsumeOk:
		if k, unnamed := ch.consumers[""]; unnamed {
			delete(ch.consumers, "")
			ch.consumers[m.ConsumerTag] = k
		}
	case *wire.BasicCancel:
		delete(ch.consumers, m.ConsumerTag)
	case *wire.BasicDeliver:
		if k := ch.consumers[m.ConsumerTag]; !k.noAck {
			ch.origins[m.DeliveryTag] = origin{k.queue, m.ConsumerTag}
			ch.held = append(ch.held, m.DeliveryTag)
		}
	case *wire.BasicGetOk:
		if get, ok := r.current.method.(*wire.BasicGet); ok && !get.NoAck {
			ch.origins[m.DeliveryTag] = origin{queue: ch.queueName(get.Queue)}
			ch.held = append(ch.held, m.DeliveryTag)
		}
	}
	return true
}

// confirm records one confirm for each publish, however the broker grouped
// them. It says whether the confirm was for no publish at all.
func (r *run) confirm(p place, ch *channel, tag uint64, multiple bool, single func(uint64) wire.Method) bool {
	var named []uint64
	named, ch.unconfirmed = covered(ch.unconfirmed, tag, multiple)
	for _, n := range named {
		r.heard = append(r.heard, heard{p, event{method: single(n)}})
	}
	return len(named) == 0
}

func (r *run) reconnect(conn int, answer bool) {
	old := r.conns[conn]
	if answer {
		old.send(0, &wire.ConnectionCloseOk{})
		for old.flush(); old.err == nil; { // until the broker hangs up
			old.frame()
		}
	}
	old.close()
	for _, p := range r.places() {
		if p.conn == conn {
			delete(r.channels, p)
		}
	}
	for _, q := range r.queues {
		q.orphaned = q.orphaned || q.conn == conn && q.declared.Exclusive
	}
	r.conns[conn] = dial(r.addr, r.vhost)
}

// rest goes through every queue and then every consuming channel, until a whole
// round brings no news. In RabbitMQ a probe can overtake a message on its way
// into a queue, so a step that may move messages takes at least two rounds.
// What a closed channel held comes back only once its process has ended.
func (r *run) rest(s step, wasBusy bool) {
	const maxRounds = 10000
	leastRounds := 2
	switch class := s.method.ID().Class(); {
	case wasBusy && r.channels[s.place] == nil:
		leastRounds = 4
	case class == wire.ClassExchange || class == wire.ClassQueue:
		leastRounds = 1
	}
	for round := 1; r.failure() == nil; round++ {
		counts, heard := r.counts, len(r.heard)
		r.probe()
		for _, p := range r.places() {
			if len(r.channels[p].consumers) > 0 {
				r.barrier(p)
			}
		}
		if round >= leastRounds && r.counts == counts && len(r.heard) == heard && !r.awaitsDeletion() {
			return
		}
		if round == maxRounds {
			r.err = fmt.Errorf("the broker does not come to rest; its queues are %s", r.counts)
		}
	}
}

// awaitsDeletion says whether a queue is yet to go, or a consumer is yet to hear that it went.
func (r *run) awaitsDeletion() bool {
	for _, ch := range r.channels {
		for _, k := range ch.consumers {
			if r.queue(k.queue) == nil {
				return true
			}
		}
	}
	return slices.ContainsFunc(r.queues, func(q *queue) bool { return q.orphaned })
}

// probe reads each queue's counts, and forgets the queues that are gone.
func (r *run) probe() {
	var counts []string
	for _, q := range slices.Clone(r.queues) {
		switch m := r.ask(q.conn, &wire.QueueDeclare{Queue: q.name, Passive: true}).method.(type) {
		case *wire.QueueDeclareOk:
			q.ready, q.consumers = m.MessageCount, m.ConsumerCount
			counts = append(counts, fmt.Sprintf("%s(%d ready, %d consumers)", q.name, m.MessageCount, m.ConsumerCount))
		case *wire.ChannelClose:
			if m.ReplyCode == wire.NotFound {
				r.queues = slices.DeleteFunc(r.queues, func(other *queue) bool { return other == q })
			}
		}
	}
	r.counts = strings.Join(counts, " ")
}

// ask calls a method on the probe channel, which it opens again after a refusal.
func (r *run) ask(conn int, m wire.Method) (answer event) {
	c := r.conns[conn]
	c.send(probeChannel, m)
	r.readUntil(conn, func(e event) bool {
		answer = e
		return e.channel == probeChannel
	})
	if _, refused := answer.method.(*wire.ChannelClose); refused {
		c.send(probeChannel, &wire.ChannelCloseOk{})
		c.send(probeChannel, &wire.ChannelOpen{})
		r.readUntil(conn, func(e event) bool { return e.channel == probeChannel })
	}
	return answer
}

// finish closes the channels, records what is left in the vhost, and empties it.
func (r *run) finish() (transcript, error) {
	for _, p := range r.places() {
		if r.channels[p].busy() {
			r.play(step{place: p, method: &wire.ChannelClose{ReplyCode: wire.ReplySuccess}})
		}
	}
	for _, x := range r.exchanges {
		if x.AutoDelete {
			r.inspect(0, &wire.ExchangeDeclare{Exchange: x.Exchange, Passive: true})
		}
	}
	for _, q := range r.queues {
		for range q.ready {
			r.inspect(q.conn, &wire.BasicGet{Queue: q.name, NoAck: true})
		}
	}
	for _, q := range r.queues {
		r.ask(q.conn, &wire.QueueDelete{Queue: q.name})
	}
	for _, x := range r.exchanges {
		r.ask(0, &wire.ExchangeDelete{Exchange: x.Exchange})
	}
	for _, m := range r.bindings { // those between predeclared exchanges are still there
		if b, ok := m.(*wire.ExchangeBind); ok {
			unbind := wire.ExchangeUnbind(*b)
			unbind.NoWait = false
			r.ask(0, &unbind)
		}
	}
	for _, c := range r.conns {
		c.send(0, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
		c.flush()
		c.close()
	}
	return r.transcript, r.failure()
}

func (r *run) inspect(conn int, m wire.Method) {
	if r.over || r.failure() != nil {
		return
	}
	p := place{conn, probeChannel}
	r.heard = nil
	if answer := r.ask(conn, m); answer.method != nil {
		r.heard = append(r.heard, heard{p, answer})
	}
	r.record(step{place: p, method: m}, false)
}

// replay plays steps that were made up earlier.
func replay(t target, steps []step, expected transcript) (transcript, error) {
	r := newRun(t)
	r.expected = expected
	for _, s := range steps {
		r.play(s)
	}
	return r.finish()
}
