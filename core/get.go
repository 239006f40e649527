package core

import (
	"maps"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/queue"
)

// maxIdleFetchers is where a session forgets the queues that it has fetched
// from and holds nothing of.
const maxIdleFetchers = 64

type fetcherKey struct {
	queue   *queueHost
	autoAck bool
	sink    Sink
}

// Get delivers the first ready message of a queue to sink, which must be
// comparable, and is false if there is none.
func (s *Session) Get(queueName string, autoAck bool, sink Sink) (found bool, err error) {
	c := s.client
	k, err := s.fetcher(queueName, autoAck, sink)
	if err != nil {
		return false, err
	}
	// Gets pass the outbox's bound, so it is kept here.
	if err := c.waitUntil(c.outbox.hasRoom); err != nil {
		return false, err
	}
	q := k.queue
	q.catchUp()
	for {
		found, wait, err := q.fetch(k)
		if found && !c.isOperator() { // the HTTP API records all that one request takes
			c.recordReading(audit.QueueGet, q, "", 1)
		}
		if !wait || err != nil {
			return found, err
		}
		if err := c.broker.store.Err(); err != nil {
			return false, err
		}
		q.step()
	}
}

// fetcher gives the consumer that stands for the session's gets from a queue.
func (s *Session) fetcher(queueName string, autoAck bool, sink Sink) (*Consumer, error) {
	q, err := s.client.useQueue(queueName, auth.Read)
	if err != nil {
		return nil, err
	}
	if err := q.refuseStream("basic.get", "consume from it, or browse it"); err != nil {
		return nil, err
	}
	key := fetcherKey{q, autoAck, sink}
	if k := s.fetchers[key]; k != nil && (!autoAck || !q.settings().Transacted) {
		return k, nil
	}
	spec := ConsumerSpec{Queue: queueName, Sink: sink}
	if autoAck {
		spec.Ack = AckAuto
	}
	k, queueSpec, err := s.newConsumer(spec)
	if err != nil {
		return nil, err
	}
	k.fetches, k.state = true, queue.NewFetcher(queueSpec)
	if len(s.fetchers) >= maxIdleFetchers {
		maps.DeleteFunc(s.fetchers, func(_ fetcherKey, k *Consumer) bool { return k.holdsNothing() })
	}
	if s.fetchers == nil {
		s.fetchers = map[fetcherKey]*Consumer{}
	}
	s.fetchers[fetcherKey{k.queue, autoAck, sink}] = k
	return k, nil
}

func (k *Consumer) holdsNothing() (nothing bool) {
	k.queue.locked(func() { nothing = k.state.Unsettled() == 0 })
	return nothing
}

// fetch is one try at a get. If it has to wait, the queue has work to do first.
func (q *queueHost) fetch(k *Consumer) (found, wait bool, err error) {
	q.update(func() {
		switch unsettled := k.state.Unsettled(); {
		case q.deleted.Load():
			err = q.vhost.errNoQueue(q.name)
		case k.spec.Ack != AckAuto && unsettled >= q.broker.limits.Load().MaxPrefetch:
			err = fault.New(fault.Limit,
				"this channel holds %d unacked messages of %s, which is the limit (max-prefetch): ack some first", unsettled, q)
		default:
			q.usage.at = q.now
			found, wait = q.state.Fetch(k.state)
		}
	})
	return found, wait, err
}
