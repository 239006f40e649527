package main

import (
	"errors"
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const fanOut = "amq.fanout"

func subscriber(i int) string { return fmt.Sprint("subscriber-", i) }

func (c *client) addSubscribers(count int) error {
	for i := range count {
		if _, err := c.QueueDeclare(subscriber(i), true, false, false, true, nil); err != nil {
			return err
		}
		if err := c.QueueBind(subscriber(i), "", fanOut, i < count-1, nil); err != nil {
			return err
		}
	}
	return nil
}

// deadLetterFanOut counts copies. Only the last subscriber consumes, to show when
// they have arrived.
func deadLetterFanOut(r *rig, subscribers int) (step, error) {
	const each = 20
	c, err := r.withQueue(amqp.Table{"x-message-ttl": 1, "x-dead-letter-exchange": fanOut})
	if err == nil {
		err = c.addSubscribers(subscribers)
	}
	if err != nil {
		return nil, err
	}
	return func() error {
		if err := c.send(work, each, r.plain(16*kibibyte)); err != nil {
			return err
		}
		return c.receive(each, func(d amqp.Delivery) error {
			r.moved += subscribers
			return ack(d)
		})
	}, c.consume(subscriber(subscribers-1), "last", "")
}

// sharedBodies has all subscribers sent the same large body from the disk, and none
// of them read it for a while. What that shows is the peak RSS.
func sharedBodies(r *rig, subscribers int) (step, error) {
	const backlog, size, slowness = 8, 8 << 20, 200 * time.Millisecond
	c, err := r.connect("/")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.addSubscribers(subscribers), c.publish(fanOut, "", backlog, r.plain(size))); err != nil {
		return nil, err
	}
	if _, err := c.ready(subscriber(0)); err != nil {
		return nil, err
	}
	if c, err = r.restart(c); err != nil {
		return nil, err
	}
	readers := make([]*client, subscribers)
	for i := range readers {
		if readers[i], err = r.connect("/"); err == nil {
			err = readers[i].Qos(1, 0, false)
		}
		if err != nil {
			return nil, err
		}
	}
	started := false
	return func() error {
		err := c.publish(fanOut, "", 1, r.plain(size))
		for i, reader := range readers {
			if !started {
				err = errors.Join(err, reader.consume(subscriber(i), "slow", ""))
			}
			reader.socket.reading.Lock()
			err = errors.Join(err, reader.socket.flush()) // the last ack, which makes room for the next
		}
		started, err = true, errors.Join(err, pause(r.ctx, slowness))
		for _, reader := range readers {
			reader.socket.reading.Unlock()
			if err == nil {
				err = reader.receive(1, r.counted(ack))
			}
		}
		return err
	}, nil
}

// queueChurn has queues come and go, and then measures one more of them beside a
// read of the store. The traffic before them gives the store's memtable its full
// size, so that no flush clears their traces away.
func queueChurn(r *rig, queues int) (step, error) {
	const churners, traffic = 20, 600
	c, err := r.withQueue(nil)
	if err == nil {
		err = c.fill(work, traffic, r.plain(60*kibibyte))
	}
	if err == nil {
		err = errors.Join(c.declare("retries", nil), c.fill("retries", 1, r.plain(100)))
	}
	if err != nil {
		return nil, err
	}
	failures, message := make([]error, churners), r.message(100)
	var churning sync.WaitGroup
	for n := range churners {
		churning.Go(func() {
			var churner *client
			churner, failures[n] = r.connect("/")
			for i := n; i < queues && failures[n] == nil; i += churners {
				failures[n] = churner.comeAndGo(i, message)
			}
		})
	}
	churning.Wait()
	return func() error {
		queues++
		if err := c.comeAndGo(queues, message); err != nil {
			return err
		}
		return c.get("retries", r.counted(requeue))
	}, errors.Join(failures...)
}

func (c *client) comeAndGo(i int, message amqp.Publishing) error {
	name := fmt.Sprint("passing-", i)
	if err := c.declare(name, nil); err != nil {
		return err
	}
	if err := c.send(name, 1, func(int) amqp.Publishing { return message }); err != nil {
		return err
	}
	_, err := c.QueueDelete(name, false, false, false)
	return err
}
