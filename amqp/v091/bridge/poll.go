package bridge

import (
	"time"

	"github.com/cairnmq/cairn/amqp/v091/wire"
)

// pollInterval is the wait after an empty queue's answer.
const pollInterval = 100 * time.Millisecond

// poller fetches messages with basic.get. That needs no consumer, whose end would
// delete an auto-delete queue with all that is still in it.
type poller struct {
	answers           chan bool     // whether a get found a message
	room              chan struct{} // holds one for each unacked message, and for the get under way
	stopping, stopped chan struct{}
}

func newPoller(window int) *poller {
	return &poller{answers: make(chan bool, 1), room: make(chan struct{}, window), stopping: make(chan struct{}), stopped: make(chan struct{})}
}

// run has one get under way at a time, until stop or the end of the connection.
func (p *poller) run(c *connection, queue string) {
	defer close(p.stopped)
	get := wire.AppendMethod(nil, workChannel, &wire.BasicGet{Queue: queue})
	for {
		select {
		case p.room <- struct{}{}:
		case <-p.stopping:
			return
		case <-c.ctx.Done():
			return
		}
		_, _ = c.socket.Write(get) // the reader reports a broken socket
		select {
		case found := <-p.answers:
			if !found {
				<-p.room
				time.Sleep(pollInterval)
			}
		case <-c.ctx.Done():
			return
		}
	}
}

// stop returns once no get is under way.
func (p *poller) stop() {
	select {
	case p.stopping <- struct{}{}:
	case <-p.stopped:
	}
}

func (p *poller) acked(messages int) {
	for range messages {
		<-p.room
	}
}
