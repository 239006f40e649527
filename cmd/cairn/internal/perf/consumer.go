package perf

import (
	"errors"
	"time"

	"github.com/cairnmq/cairn/amqp/v091/wire"
)

// consume verifies a client's deliveries until the run is over, and then those
// that come before the broker's farewell, which can only be surplus.
func (r *run) consume(l client, copyIndex int) error {
	news := l.news()
	for {
		r.record(copyIndex, news.stamps)
		news.stamps = news.stamps[:0]
		if err := l.poll(); errors.Is(err, errInterrupted) {
			return r.leave(l, copyIndex)
		} else if err != nil {
			return err
		}
	}
}

func (r *run) leave(l client, copyIndex int) error {
	err := l.goodbye()
	r.record(copyIndex, l.news().stamps)
	return err
}

func (r *run) record(copyIndex int, stamps []stamp) {
	if len(stamps) > 0 {
		r.firstDelivery.Do(func() { r.result.FirstDelivery = time.Now() })
		r.throttle.arrive(r.ledger.record(copyIndex, stamps))
	}
}

// worker moves messages from one queue to the next, one to a transaction.
type worker struct {
	*run
	client *amqpClient
	ring   *ring
	sender int
}

var commitFrame = wire.AppendMethod(nil, channel, &wire.TxCommit{})

func (w *worker) work() error {
	var err error
	for err == nil {
		if len(w.client.stamps) == 0 {
			err = w.client.poll()
		} else {
			err = w.transact()
		}
	}
	if errors.Is(err, errInterrupted) {
		return w.leave(w.client, 0)
	}
	return err
}

// transact commits the oldest delivery. Once publishing is over it sends
// nothing in its place, and so the queues run dry.
func (w *worker) transact() error {
	l := w.client
	sends := w.throttle.take(1)
	if sends > 0 {
		l.out = append(l.out, w.ring.take(w.ledger.issue(w.sender, 1), 1)...)
	}
	l.ackedTag++
	l.out = append(wire.AppendAck(l.out, channel, l.ackedTag, false), commitFrame...)
	if err := l.await(wire.IDTxCommitOk); err != nil {
		return err
	}
	w.throttle.confirm(sends)
	w.record(0, l.stamps[:1])
	l.stamps = l.stamps[:copy(l.stamps, l.stamps[1:])]
	return nil
}
