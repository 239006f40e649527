package main

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// batch is how many messages most steps move.
const batch = 100

// stale makes replies that no consumer waits for, each with an id of its own.
func (r *rig) stale(i int) amqp.Publishing {
	m := r.message(kibibyte)
	m.CorrelationId, m.Headers = fmt.Sprint("stale-", i), amqp.Table{"amount": int64(-1 - i), "code": fmt.Sprint("stale-", i)}
	return m
}

func byCorrelationID(consumer int) string {
	return fmt.Sprintf("JMSCorrelationID = '%s'", consumerTag(consumer))
}

// byRange takes turns among kinds of selector that a lookup by value cannot serve.
func byRange(consumer int) string {
	low := 10 * consumer
	return []string{
		fmt.Sprintf("amount BETWEEN %d AND %d", low, low+9),
		fmt.Sprintf("code LIKE '%s-%%'", consumerTag(consumer)),
		fmt.Sprintf("amount >= %d AND amount < %d", low, low+10),
		fmt.Sprintf("code IN ('%[1]s-a', '%[1]s-b') OR amount = %[2]d", consumerTag(consumer), low),
	}[consumer%4]
}

// reply matches both selectors of this consumer, and no other consumer's.
func (r *rig) reply(consumer int) amqp.Publishing {
	m := r.message(kibibyte)
	m.CorrelationId = consumerTag(consumer)
	m.Headers = amqp.Table{"amount": int64(10*consumer + 5), "code": consumerTag(consumer) + "-a"}
	return m
}

func (r *rig) replyToAny(consumers int) maker {
	return func(int) amqp.Publishing { return r.reply(r.random.IntN(consumers)) }
}

func ackOwnReply(d amqp.Delivery) error {
	if d.CorrelationId != d.ConsumerTag {
		return fmt.Errorf("the consumer %s was given the message for %s", d.ConsumerTag, d.CorrelationId)
	}
	return ack(d)
}

// addSelective starts consumers, and waits until each has had a message from
// behind the backlog.
func (r *rig) addSelective(c *client, consumers int, selector func(int) string) error {
	if err := c.addConsumers(consumers, 0, selector); err != nil {
		return err
	}
	return r.exchanging(c, consumers, r.reply, ackOwnReply)()
}

func (r *rig) besideBacklog(backlog, consumers int, selector func(int) string) (step, error) {
	c, err := r.withBacklog(nil, backlog, r.stale)
	if err != nil {
		return nil, err
	}
	return r.exchanging(c, batch, r.replyToAny(consumers), ackOwnReply), r.addSelective(c, consumers, selector)
}

func selectiveConsumers(r *rig, consumers int) (step, error) {
	return r.besideBacklog(100*consumers, consumers, byCorrelationID)
}

func rangeSelectorsBesideBacklog(r *rig, backlog int) (step, error) {
	return r.besideBacklog(backlog, 20, byRange)
}

func rangeConsumers(r *rig, consumers int) (step, error) {
	return r.besideBacklog(10_000, consumers, byRange)
}

func selectiveReplies(r *rig, backlog int) (step, error) {
	c, err := r.withBacklog(nil, backlog, r.stale)
	requests := 0
	return func() error {
		requests++
		_, err := r.findReply(c, requests)
		return err
	}, err
}

// findReply stores a reply, and times a new consumer from its start until it has it.
func (r *rig) findReply(c *client, consumer int) (took time.Duration, err error) {
	if err := c.send(work, 1, func(int) amqp.Publishing { return r.reply(consumer) }); err != nil {
		return 0, err
	}
	if _, err := c.ready(work); err != nil {
		return 0, err
	}
	began := time.Now()
	if err = c.consume(work, consumerTag(consumer), byCorrelationID(consumer)); err == nil {
		err = c.receive(1, r.counted(ackOwnReply))
	}
	if took = time.Since(began); err != nil {
		return took, err
	}
	return took, c.Cancel(consumerTag(consumer), false)
}

func largeHeaders(r *rig, backlog int) (step, error) {
	const consumers, headers = 20, 32
	padded := func(message maker) maker {
		return func(i int) amqp.Publishing {
			m := message(i)
			for n := range headers {
				m.Headers[fmt.Sprint("trace-", n)] = fmt.Sprintf("%x", r.message(kibibyte/2).Body)
			}
			return m
		}
	}
	c, err := r.withBacklog(nil, backlog, padded(r.stale))
	if err != nil {
		return nil, err
	}
	return r.exchanging(c, consumers, padded(r.replyToAny(consumers)), ackOwnReply), r.addSelective(c, consumers, byRange)
}
