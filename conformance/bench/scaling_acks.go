package main

import (
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// takeAllAndDrop has consumers with no prefetch limit take the whole backlog and
// lose their connection. It waits until watcher sees the messages back.
func (r *rig) takeAllAndDrop(watcher *client, backlog int) error {
	const consumers = 10 // a consumer holds 100,000 messages at most
	c, err := r.connect("/")
	if err != nil {
		return err
	}
	if err = c.addConsumers(consumers, 0, nil); err == nil {
		err = c.receive(backlog, r.counted(hold))
	}
	c.drop()
	for back := 0; err == nil && back < backlog; {
		if err = pause(r.ctx, 10*time.Millisecond); err == nil {
			back, err = watcher.ready(work)
		}
	}
	return err
}

func massRequeue(r *rig, backlog int) (step, error) {
	c, err := r.withBacklog(nil, backlog, r.plain(16))
	return func() error { return r.takeAllAndDrop(c, backlog) }, err
}

// afterRequeue measures transient messages on another queue, which go to the disk
// if the requeued ones have kept the memory.
func afterRequeue(r *rig, backlog int) (step, error) {
	const other, each = "other", 1000
	c, err := r.withQueue(nil)
	if err == nil {
		err = c.fill(work, backlog, r.plain(16))
	}
	if err == nil {
		err = r.takeAllAndDrop(c, backlog)
	}
	if err == nil {
		err = errors.Join(c.declare(other, nil), c.Qos(each/10, 0, false), c.consume(other, other, ""))
	}
	transient := func(int) amqp.Publishing { return amqp.Publishing{Body: r.message(16).Body} }
	return func() error {
		err := c.send(other, each, transient)
		for i := 0; i < 10 && err == nil; i++ {
			err = c.receive(each/10, r.counted(ack))
		}
		return err
	}, err
}

// nacks requeues the same messages again and again, while another consumer holds
// a tenth of the backlog, and selective ones have passed all of it.
func nacks(r *rig, backlog int) (step, error) {
	c, err := r.withBacklog(nil, backlog, r.stale)
	if err != nil {
		return nil, err
	}
	idle, err := r.connect("/")
	if err == nil {
		err = r.addSelective(idle, 10, byRange)
	}
	held := min(max(backlog/10, 1), 60_000) // a prefetch has 16 bits
	if err == nil {
		err = errors.Join(idle.addConsumers(1, held, nil), idle.receive(held, hold))
	}
	if err != nil {
		return nil, err
	}
	each := min(batch, backlog-held)
	return func() error { return c.receive(each, r.counted(requeue)) }, c.addConsumers(1, each, nil)
}

func (c *client) get(queue string, handle handler) error {
	d, found, err := c.Get(queue, false)
	if err != nil {
		return err
	}
	if !found {
		return fmt.Errorf("a get found nothing in %s", queue)
	}
	return c.buffered(func() error { return handle(d) })
}

// gets polls a backlog beside selective consumers, and requeues one message in ten.
func gets(r *rig, backlog int) (step, error) {
	c, err := r.withBacklog(nil, backlog, r.stale)
	if err != nil {
		return nil, err
	}
	return func() error {
		const each = 10
		err := c.get(work, r.counted(requeue))
		for i := 1; i < each && err == nil; i++ {
			err = c.get(work, r.counted(ack))
		}
		return errors.Join(err, c.send(work, each-1, r.stale))
	}, r.addSelective(c, 10, byRange)
}
