package main

import amqp "github.com/rabbitmq/amqp091-go"

// repeatingSchedules has a period that gives as many firings a second at any size. It lets
// each schedule fire once, and its consumer catch up.
func repeatingSchedules(r *rig, count int) (step, error) {
	const firingsPerMS, catchUpRounds = 10, 3
	period := max(10, count/firingsPerMS)
	c, err := r.withQueue(nil)
	if err == nil {
		err = c.addConsumers(1, 10*batch, nil)
	}
	if err == nil {
		err = c.send(work, count, func(int) amqp.Publishing {
			m := r.message(kibibyte)
			m.Headers = amqp.Table{"AMQ_SCHEDULED_DELAY": 1 + r.random.IntN(period), "AMQ_SCHEDULED_PERIOD": period, "AMQ_SCHEDULED_REPEAT": -1}
			return m
		})
	}
	next := func() error { return c.receive(batch, r.counted(ack)) }
	for round, behind := 0, count; err == nil && round < catchUpRounds; round++ {
		for until := r.moved + behind; err == nil && r.moved < until; {
			err = next()
		}
		if err == nil {
			behind, err = c.ready(work)
		}
	}
	return next, err
}
