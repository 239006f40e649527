package main

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

// lastValues replaces the values of random keys in a last-value queue that nobody consumes.
func lastValues(r *rig, keys int) (step, error) {
	const updates = 2000
	valueOf := func(key int) amqp.Publishing {
		m := r.message(100)
		m.Headers = amqp.Table{"symbol": fmt.Sprint("symbol-", key)}
		return m
	}
	c, err := r.withBacklog(amqp.Table{"x-last-value-key": "symbol"}, keys, valueOf)
	return func() error {
		r.moved += updates
		if err := c.send(work, updates, func(int) amqp.Publishing { return valueOf(r.random.IntN(keys)) }); err != nil {
			return err
		}
		n, err := c.ready(work)
		if err == nil && n != keys {
			err = fmt.Errorf("the queue has %d messages for %d keys", n, keys)
		}
		return err
	}, err
}
