package bridge

import (
	"time"

	"github.com/cairnmq/cairn/amqp/v091/wire"
)

const (
	// pauseTime bounds the wait for a consumer that the queue passes over.
	pauseTime     = 2 * time.Second
	pauseInterval = 10 * time.Millisecond
)

// Pause implements corebridge.Pauser. A quorum queue takes a delivery that crosses a
// cancel for a failed one. So acks are held back first, until none can be on its way.
func (s *source) Pause() error {
	if s.poller != nil {
		s.poller.stop()
		return nil
	}
	s.acking.Lock()
	defer s.acking.Unlock()
	if s.product == rabbitMQ && s.stream == nil {
		if err := s.awaitLastDelivery(); err != nil {
			return err
		}
	}
	return s.call(workChannel, &wire.BasicCancel{ConsumerTag: s.sub.Bridge})
}

// awaitLastDelivery returns once the window is full or the queue is empty. The delivery
// that has emptied it may follow the answer that says so, but not the next one.
func (s *source) awaitLastDelivery() error {
	empty := false
	for began := time.Now(); s.delivered.Load()-s.acked < uint64(s.sub.Window) && time.Since(began) < pauseTime; time.Sleep(pauseInterval) {
		reply, err := s.ask(workChannel, &wire.QueueDeclare{Queue: s.queue, Passive: true})
		if err != nil || empty {
			return err
		}
		state, ok := reply.(*wire.QueueDeclareOk)
		empty = ok && state.MessageCount == 0
	}
	return nil
}
