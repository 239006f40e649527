package core

import (
	"math"
	"time"

	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

const (
	// A producer is remembered for this long after its last send, or after it has closed.
	producerMemory       = 7 * 24 * time.Hour
	closedProducerMemory = 10 * time.Minute
)

// Producer numbers its messages in rising order, and after a lost connection repeats
// those that were not answered. The broker drops a repeat. For that it stores just the
// last number, in the commit of the message that has it.
type Producer struct {
	client *Client
	key    string
	// last is the highest number that has been accepted, and inherited is that of earlier
	// connections. A number up to refused is never taken for a repeat: its first send may
	// have failed.
	last, inherited, refused int64
	noted, stored, closed    bool // noted says that the client's unit has it
}

// NewProducer finds what is known of a producer of this user. Call it after TakeOver, so
// that no earlier connection is still sending.
func (c *Client) NewProducer(id string) (*Producer, error) {
	key := codec.Bytes(codec.Bytes([]byte{idProducer}, c.vhost.name), c.user)
	p := &Producer{client: c, key: string(key) + id, last: math.MinInt64, refused: math.MinInt64}
	record, err := c.broker.store.Kept(p.key)
	if p.stored = record != nil; p.stored {
		r := codec.NewReader(record)
		p.last, p.refused = r.Int(), r.Int()
	}
	p.inherited = p.last
	return p, err
}

// Send calls publish, which sends one message outside any transaction of the client's,
// unless that is a repeat.
func (p *Producer) Send(number int64, publish func() error) error {
	c := p.client
	if (number <= p.inherited || number == p.last) && number > p.refused {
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
	p.last = max(p.last, number)
	p.note()
	return c.flushIfLarge()
}

// Refuse notes a send that has failed before Send. It is stored with the next that works.
func (p *Producer) Refuse(number int64) { p.refused = max(p.refused, number) }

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
		u.batch.Keep(p.key, codec.Int(codec.Int(nil, p.last), p.refused), until)
		p.noted, p.stored = false, true
	}
	clear(u.producers)
	u.producers = u.producers[:0]
}
