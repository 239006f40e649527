package perf

import (
	"context"
	"fmt"
	"time"

	"github.com/cairnmq/cairn/amqp/v091/wire"
)

// declare creates the queues, and says whether there may be any to remove.
// Over STOMP they come with their first use and go by expiry.
func (r *run) declare() (declared bool, err error) {
	if r.endpoint.protocol == stomp12 {
		return false, nil
	}
	l, err := r.dialDeclarer(r.ctx)
	if err != nil {
		return false, err
	}
	for _, q := range r.queues {
		if err := l.declare(r.exchange, q); err != nil {
			return r.Phase != Drain, err // a drain with the wrong arguments leaves the backlog for another try
		}
		r.steps.Add(1)
	}
	if amqp, ok := l.(*amqpClient); ok {
		if err := r.bindTopics(amqp); err != nil {
			return true, err
		}
	}
	return true, l.goodbye()
}

// dialDeclarer uses 0-9-1 for AMQP 1.0 too, which has no standard way to make a queue.
func (r *run) dialDeclarer(ctx context.Context) (declarer, error) {
	switch r.endpoint.protocol {
	case openWire:
		return dialOpenWire(ctx, r.endpoint, r.Config)
	case nats:
		return dialNATS(ctx, r.endpoint, r.Config)
	default:
		return dialAMQP(ctx, r.endpoint, r.Config)
	}
}

// topic gives the queue of a binding, and its key with a last word.
func (r *run) topic(binding int, last string) (queue, key string) {
	return r.queues[binding%r.Queues], fmt.Sprintf("orders.%03d.%06d.%s", binding%100, binding, last)
}

func (r *run) bindTopics(l *amqpClient) error {
	const atOnce = 500
	if r.Bindings > 0 {
		l.queue(&wire.ExchangeDeclare{Exchange: r.exchange, Type: "topic", Durable: true, NoWait: true})
	}
	for i := range r.Bindings {
		queue, key := r.topic(i, "*")
		bind := &wire.QueueBind{Queue: queue, Exchange: r.exchange, RoutingKey: key, NoWait: i%atOnce != 0 && i != r.Bindings-1}
		if bind.NoWait {
			l.queue(bind)
		} else if err := l.call(bind, wire.IDQueueBindOk); err != nil {
			return err
		}
		r.steps.Add(1)
	}
	return nil
}

// topicKeys samples the bindings, so that no two messages in a row have one key.
func (r *run) topicKeys() (keys []string) {
	const most = 997
	for i := range min(r.Bindings, most) {
		_, key := r.topic(i*r.Bindings/min(r.Bindings, most), "new")
		keys = append(keys, key)
	}
	return keys
}

// remove uses a connection of its own, because a failure has closed the others.
func (r *run) remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout+time.Duration(len(r.queues))*time.Second)
	defer cancel()
	l, err := r.dialDeclarer(ctx)
	if err == nil {
		err = l.remove(r.exchange, r.queues)
	}
	if err != nil {
		return fmt.Errorf("the queues named %s.* are left on the broker: %w", r.exchange, err)
	}
	return l.goodbye()
}

func (r *run) dial(e endpoint) (client, error) {
	switch e.protocol {
	case amqp10:
		return dialAMQP10(r.ctx, e, r.Config)
	case stomp12:
		return dialSTOMP(r.ctx, e, r.Config)
	case openWire:
		return dialOpenWire(r.ctx, e, r.Config)
	case nats:
		return dialNATS(r.ctx, e, r.Config)
	default:
		return dialAMQP(r.ctx, e, r.Config)
	}
}

// enlist adds a client to those that disconnect ends.
func (r *run) enlist(l client) {
	r.clients = append(r.clients, l)
	r.steps.Add(1)
}

func (r *run) connectPublishers() error {
	targets := r.queues
	if r.Shape == Fanout {
		targets = []string{r.exchange}
	} else if r.Bindings > 0 {
		targets = r.topicKeys()
	}
	quota := uint64(unlimited)
	if r.Shape == Transaction {
		// The workers keep these messages going round: enough to fill each one's prefetch twice.
		quota = uint64(max(1, 2*r.Queues*r.Consumers*r.Prefetch/r.Publishers))
	}
	for sender := range r.Publishers {
		l, err := r.dial(r.endpoint)
		if err != nil {
			return err
		}
		r.enlist(l)
		if err := l.startPublishing(r.queues); err != nil {
			return err
		}
		r.publishers = append(r.publishers, &publisher{run: r, client: l, ring: newRing(l, &r.Workload, targets), sender: sender, quota: quota})
	}
	return nil
}

func (r *run) startConsumers() error {
	start := r.startConsumer
	if r.Shape == Transaction {
		start = r.startWorker
	}
	count := r.Queues * r.Consumers
	if r.Multiplex {
		count = r.Consumers
	}
	for i := range count {
		if err := start(i); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) startConsumer(i int) error {
	l, err := r.dial(r.consumeAt)
	if err != nil {
		return err
	}
	r.enlist(l)
	queues := r.queues
	if !r.Multiplex {
		queues = queues[i%r.Queues:][:1]
	}
	for _, queue := range queues {
		if err := l.subscribe(queue); err != nil {
			return err
		}
	}
	r.spawn(func() error { return r.consume(l, i%r.copies()) })
	return nil
}

func (r *run) startWorker(i int) error {
	l, err := dialAMQP(r.ctx, r.endpoint, r.Config)
	if err != nil {
		return err
	}
	r.enlist(l)
	if err := l.call(&wire.TxSelect{}, wire.IDTxSelectOk); err != nil {
		return err
	}
	if err := l.subscribe(r.queues[i%r.Queues]); err != nil {
		return err
	}
	next := r.queues[(i+1)%r.Queues]
	w := &worker{run: r, client: l, ring: newRing(l, &r.Workload, []string{next}), sender: r.Publishers + i}
	r.spawn(w.work)
	return nil
}
