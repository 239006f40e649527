//go:build differential

package differential

import (
	"slices"

	"github.com/cairnmq/cairn/amqp/v091/wire"
)

// races says whether RabbitMQ's answer to a step depends on which of its
// processes runs first. Each queue and each channel there is a process.
// Nothing that depends on a clock is generated in the first place.
func (s *state) races(st step) bool {
	ch := s.channels[st.place]
	if s.endsConnection(st) {
		// Its channels go in any order, and one may take what another gives back.
		return s.busyChannels(st.conn) > 1
	}
	switch m := st.method.(type) {
	case *wire.BasicConsume:
		// Two queues that feed one channel compete for its delivery tags.
		for _, k := range ch.consumers {
			if k.queue != ch.queueName(m.Queue) {
				return true
			}
		}
	case *wire.QueueDeclare:
		// Two queues that dead-letter at once compete for places in a third.
		return deadLetters(m) && slices.ContainsFunc(s.queues, func(q *queue) bool {
			return q.name != m.Queue && deadLetters(q.declared)
		})
	}
	return false
}

func deadLetters(m *wire.QueueDeclare) bool {
	_, ok := m.Arguments.Get("x-dead-letter-exchange")
	return ok
}

func limited(m *wire.QueueDeclare) bool {
	_, count := m.Arguments.Get("x-max-length")
	_, bytes := m.Arguments.Get("x-max-length-bytes")
	return count || bytes
}

func (s *state) busyChannels(conn int) (n int) {
	for p, ch := range s.channels {
		if p.conn == conn && ch.busy() {
			n++
		}
	}
	return n
}

func (s *state) endsConnection(st step) bool {
	ch := s.channels[st.place]
	if ch == nil {
		return true
	}
	switch m := st.method.(type) {
	case *wire.ChannelOpen:
		return true
	case *wire.ChannelFlow:
		return !m.Active
	case *wire.BasicPublish:
		return m.Immediate
	case *wire.BasicQos:
		return m.PrefetchSize != 0
	case *wire.BasicRecover:
		return !m.Requeue
	case *wire.BasicConsume:
		_, taken := ch.consumers[m.ConsumerTag]
		return taken
	}
	return false
}
