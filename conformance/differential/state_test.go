//go:build differential

package differential

import (
	"fmt"
	"slices"

	"github.com/cairnmq/cairn/amqp/v091/wire"
)

const (
	connections  = 2
	channelsEach = 2
	// probeChannel is the test's own channel on each connection.
	probeChannel = 50
	// strayChannel is never opened.
	strayChannel = 9
)

// place is a channel of a connection.
type place struct {
	conn    int
	channel uint16
}

func (p place) String() string { return fmt.Sprintf("%c%d", 'A'+p.conn, p.channel) }

// step is one method to send.
type step struct {
	place
	method  wire.Method
	message *message
	// held, if not 0, makes an ack, nack or reject name one of the deliveries
	// that the channel holds, so that it outlives the removal of earlier steps.
	held int
}

// state is what a client can know from the answers so far.
type state struct {
	channels  map[place]*channel // the open ones
	queues    []*queue
	exchanges []*wire.ExchangeDeclare // as first declared; some may be gone
	bindings  []wire.Method           // as made; some may be gone
}

type channel struct {
	consumers   map[string]consumer
	held        []uint64          // unacked delivery tags
	heldInTx    []uint64          // those settled in the open transaction
	origins     map[uint64]origin // of its deliveries, by tag
	tx          transaction
	lastQueue   string
	confirming  bool
	transacted  bool
	published   uint64
	unconfirmed []uint64
}

// origin is where a delivery came from. A get has no consumer tag.
type origin struct{ queue, consumerTag string }

// transaction is what a channel has done since its last commit or rollback.
type transaction struct {
	publishes, verdicts int
	failures            []failure
}

// failure is a delivery that is given back or rejected.
type failure struct {
	origin
	requeue bool
}

// failures lists what a nack, reject or recover does.
func (ch *channel) failures(m wire.Method) (all []failure) {
	var tags []uint64
	requeue := true
	switch m := m.(type) {
	case *wire.BasicNack:
		tags, _ = covered(ch.held, m.DeliveryTag, m.Multiple)
		requeue = m.Requeue
	case *wire.BasicReject:
		tags, _ = covered(ch.held, m.DeliveryTag, false)
		requeue = m.Requeue
	case *wire.BasicRecover, *wire.BasicRecoverAsync:
		tags = ch.held
	}
	for _, tag := range tags {
		all = append(all, failure{ch.origins[tag], requeue})
	}
	return all
}

type consumer struct {
	queue string
	noAck bool
}

type queue struct {
	name             string
	declared         *wire.QueueDeclare
	conn             int // the connection that declared it
	ready, consumers uint32
	orphaned         bool // it is exclusive, and that connection has ended
}

func (s *state) queue(name string) *queue {
	if i := slices.IndexFunc(s.queues, func(q *queue) bool { return q.name == name }); i >= 0 {
		return s.queues[i]
	}
	return nil
}

func (ch *channel) queueName(name string) string {
	if name == "" {
		return ch.lastQueue
	}
	return name
}

func (ch *channel) busy() bool { return len(ch.consumers)+len(ch.held)+len(ch.heldInTx) > 0 }

// covered splits tags into those that an ack names and the rest.
func covered(tags []uint64, tag uint64, multiple bool) (named, rest []uint64) {
	for _, t := range tags {
		if t == tag || multiple && (t < tag || tag == 0) {
			named = append(named, t)
		} else {
			rest = append(rest, t)
		}
	}
	return named, rest
}

func (ch *channel) settle(m wire.Method, tag uint64, multiple bool) {
	if ch.transacted {
		ch.tx.verdicts++
		ch.tx.failures = append(ch.tx.failures, ch.failures(m)...)
	}
	var named []uint64
	if named, ch.held = covered(ch.held, tag, multiple); ch.transacted {
		ch.heldInTx = append(ch.heldInTx, named...)
	}
}

// sent records what a method does if it succeeds. If it fails, the channel goes.
func (ch *channel) sent(m wire.Method) {
	switch m := m.(type) {
	case *wire.BasicPublish:
		if ch.transacted {
			ch.tx.publishes++
		}
		if ch.confirming {
			ch.published++
			ch.unconfirmed = append(ch.unconfirmed, ch.published)
		}
	case *wire.BasicConsume:
		ch.consumers[m.ConsumerTag] = consumer{ch.queueName(m.Queue), m.NoAck}
	case *wire.BasicCancel:
		delete(ch.consumers, m.ConsumerTag)
	case *wire.BasicAck:
		ch.settle(m, m.DeliveryTag, m.Multiple)
	case *wire.BasicNack:
		ch.settle(m, m.DeliveryTag, m.Multiple)
	case *wire.BasicReject:
		ch.settle(m, m.DeliveryTag, false)
	case *wire.BasicRecover, *wire.BasicRecoverAsync:
		ch.held = nil
	case *wire.ConfirmSelect:
		ch.confirming = true
	case *wire.TxSelect:
		ch.transacted = true
	case *wire.TxCommit:
		ch.heldInTx, ch.tx = nil, transaction{}
	case *wire.TxRollback:
		ch.tx = transaction{}
		ch.held, ch.heldInTx = slices.Sorted(slices.Values(append(ch.held, ch.heldInTx...))), nil
	}
}

// succeeded records what a step has declared.
func (s *state) succeeded(st step, ch *channel) {
	switch m := st.method.(type) {
	case *wire.QueueDeclare:
		if m.Queue != "" {
			ch.lastQueue = m.Queue
		}
		if !m.Passive && s.queue(ch.lastQueue) == nil {
			s.queues = append(s.queues, &queue{name: ch.lastQueue, declared: m, conn: st.conn})
		}
	case *wire.ExchangeDeclare:
		if !m.Passive && !slices.ContainsFunc(s.exchanges, func(x *wire.ExchangeDeclare) bool { return x.Exchange == m.Exchange }) {
			s.exchanges = append(s.exchanges, m)
		}
	case *wire.ExchangeDelete:
		s.exchanges = slices.DeleteFunc(s.exchanges, func(x *wire.ExchangeDeclare) bool { return x.Exchange == m.Exchange })
	case *wire.QueueBind, *wire.ExchangeBind:
		s.bindings = append(s.bindings, m)
	}
}

// places lists the open channels in a fixed order.
func (s *state) places() (open []place) {
	for c := range connections {
		for n := range uint16(channelsEach) {
			if p := (place{c, n + 1}); s.channels[p] != nil {
				open = append(open, p)
			}
		}
	}
	return open
}
