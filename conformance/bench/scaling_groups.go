package main

import (
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const groupHeader = "JMSXGroupID"

func (r *rig) inGroup(group, size int) amqp.Publishing {
	m := r.message(size)
	m.Headers = amqp.Table{groupHeader: fmt.Sprint("group-", group)}
	return m
}

// waitingGroups fails the first message of each group, so that the rest wait
// behind it, and then moves messages that are in no group.
func waitingGroups(r *rig, groups int) (step, error) {
	const each = 4
	c, err := r.withBacklog(amqp.Table{"x-redelivery-delay": time.Hour.Milliseconds()}, each*groups,
		func(i int) amqp.Publishing { return r.inGroup(i%groups, kibibyte) })
	if err == nil {
		err = c.addConsumers(1, 0, nil)
	}
	if err == nil {
		err = c.receive(groups, requeue)
	}
	return r.exchanging(c, batch, r.plain(kibibyte), func(d amqp.Delivery) error {
		if d.Headers[groupHeader] != nil {
			return errors.New("a message came from a group that is waiting")
		}
		return ack(d)
	}), err
}

// hotGroup has one message unsettled at a time, because of the redelivery delay.
func hotGroup(r *rig, backlog int) (step, error) {
	message := func(int) amqp.Publishing { return r.inGroup(0, 100) }
	c, err := r.withBacklog(amqp.Table{"x-redelivery-delay": 1000}, backlog, message)
	if err != nil {
		return nil, err
	}
	return r.exchanging(c, 1, message, ack), c.addConsumers(10, batch, nil)
}

// joiningGroups gives each message a new group. One consumer works through as many
// as the backlog holds, and then others join, which are slow: they keep what they
// are sent, so that the broker has to pass them over.
func joiningGroups(r *rig, backlog int) (step, error) {
	groups := 0
	message := func(int) amqp.Publishing {
		groups++
		return r.inGroup(groups, 300)
	}
	c, err := r.withBacklog(nil, backlog, message)
	if err == nil {
		err = c.addConsumers(1, 2*batch, nil)
	}
	next := r.exchanging(c, batch, message, ack)
	for err == nil && r.moved < backlog {
		err = next()
	}
	if err != nil {
		return nil, err
	}
	joiners, err := r.connect("/")
	if err != nil {
		return nil, err
	}
	const joining, prefetch = 9, 10
	if err := c.send(work, joining*prefetch, message); err != nil {
		return nil, err
	}
	return next, joiners.addConsumers(joining, prefetch, nil)
}

// combined has priorities, deadlines, groups, selectors and retries on one queue.
// Half of its backlog is for a region that nobody consumes.
func combined(r *rig, backlog int) (step, error) {
	const regions, groupsEach, each = 4, 250, 20
	inRegion := func(region int) amqp.Publishing {
		m := r.inGroup(region*groupsEach+r.random.IntN(groupsEach), kibibyte)
		m.Headers["region"], m.Priority = fmt.Sprint("r", region), uint8(r.random.IntN(10))
		m.Expiration = fmt.Sprint(time.Hour.Milliseconds() + r.random.Int64N(time.Hour.Milliseconds()))
		return m
	}
	settings := amqp.Table{"x-jms-priorities": true, "x-redelivery-delay": 5, "x-max-deliveries": 10, "x-error-queue": "failed"}
	c, err := r.withBacklog(settings, backlog, func(i int) amqp.Publishing { return inRegion(min(i%(2*regions), regions)) })
	if err != nil {
		return nil, err
	}
	wanted := func(int) amqp.Publishing { return inRegion(r.random.IntN(regions)) }
	return func() error {
		acked := 0
		err := c.receive(each, r.counted(func(d amqp.Delivery) error {
			if r.random.IntN(20) == 0 {
				return requeue(d)
			}
			acked++
			return ack(d)
		}))
		return errors.Join(err, c.send(work, acked, wanted))
	}, c.addConsumers(2*regions, each, func(i int) string { return fmt.Sprintf("region = 'r%d'", i%regions) })
}
