package core

import (
	"math"
	"slices"
	"time"

	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

const (
	// A producer is remembered for this long after its last send, or after it has closed.
	producerMemory       = 7 * 24 * time.Hour
	closedProducerMemory = 10 * time.Minute
	// maxRefused is how many of a producer's failed sends are remembered one by one.
	maxRefused = 256
)

// Producer numbers its messages in rising order, and after a lost connection repeats
// those that were not answered. The broker drops a repeat. For that it stores just the
// last number, in the commit of the message that has it.
type Producer struct {
	client *Client
	key    string
	// last is the highest number that has been accepted, and inherited is that of earlier
	// connections.
	last, inherited int64
	// refused has the latest numbers whose sends have failed, and so may any up to doubtful.
	// Those are never taken for repeats.
	refused               []int64
	doubtful              int64
	noted, stored, closed bool // noted says that the client's unit has it
}

// NewProducer finds what is known of a producer of this user. Call it after TakeOver, so
// that no earlier connection is still sending.
func (c *Client) NewProducer(id string) (*Producer, error) {
	key := codec.Bytes(codec.Bytes([]byte{idProducer}, c.vhost.name), c.user)
	p := &Producer{client: c, key: string(key) + id, last: math.MinInt64, doubtful: math.MinInt64}
	record, err := c.broker.store.Kept(p.key)
	if p.stored = record != nil; p.stored {
		r := codec.NewReader(record)
		for p.last, p.doubtful = r.Int(), r.Int(); len(r.Rest()) > 0; {
			p.refused = append(p.refused, r.Int())
		}
	}
	p.inherited = p.last
	return p, err
}

// Send calls publish, which sends one message outside any transaction of the client's,
// unless that is a repeat.
func (p *Producer) Send(number int64, publish func() error) error {
	c := p.client
	if (number <= p.inherited || number == p.last) && number > p.doubtful && !slices.Contains(p.refused, number) {
		c.sent, c.work().ordered = true, true
		c.broker.queues.Dropped[queue.DropDuplicate].Add(1)
		return nil
	}
	c.sending = true
	err := publish()
	if c.sending = false; err != nil {
		p.Refuse(number)
		return err
	}
	p.last, p.refused = max(p.last, number), slices.DeleteFunc(p.refused, func(n int64) bool { return n == number })
	p.note()
	return c.flushIfLarge()
}

// Refuse notes a send that has failed before Send. It is stored with the next that works.
func (p *Producer) Refuse(number int64) {
	if !slices.Contains(p.refused, number) {
		p.refused = append(p.refused, number)
	}
	if len(p.refused) > maxRefused {
		p.doubtful, p.refused = max(p.doubtful, p.refused[0]), p.refused[1:]
	}
}

// Close says that the producer will send nothing new.
func (p *Producer) Close() {
	if p.closed = true; p.stored || p.noted {
		p.note()
	}
}

func (p *Producer) note() {
	if u := p.client.work(); !p.noted && p.client.broker.Format() >= persist.Format2 {
		p.noted, u.producers = true, append(u.producers, p)
	}
}

func (u *unit) storeProducers() {
	for _, p := range u.producers {
		// An open one's time is in whole hours, so that its place in the index by time seldom changes.
		now := u.broker.clock.Now()
		until := now - now%time.Hour.Milliseconds() + (producerMemory + time.Hour).Milliseconds()
		if p.closed {
			until = now + closedProducerMemory.Milliseconds()
		}
		record := codec.Int(codec.Int(nil, p.last), p.doubtful)
		for _, number := range p.refused {
			record = codec.Int(record, number)
		}
		u.batch.Keep(p.key, record, until)
		p.noted, p.stored = false, true
	}
	clear(u.producers)
	u.producers = u.producers[:0]
}
