package message

import (
	"github.com/cairnmq/cairn/core/message/internal/death"
	"github.com/cairnmq/cairn/core/props"
)

// DeathReason is why a message left a queue for an error queue or a dead-letter
// exchange.
type DeathReason = death.Reason

// The reasons.
const (
	Rejected      = death.Rejected
	Expired       = death.Expired
	Overflowed    = death.MaxLen
	DeliveryLimit = death.DeliveryLimit
)

// Dead gives a copy with a death in its history, and no expiry. ErrorName is what
// the consumer gave as the cause, if anything.
func (m *Message) Dead(queue string, reason DeathReason, errorName string, now int64) *Message {
	c, v := *m, m.View()
	headers := death.Headers(&v.View, death.Event{
		Reason: reason, Queue: queue, Exchange: m.Exchange, RoutingKeys: m.shownKeys(), Time: now / 1000, Error: errorName,
		Trusted: m.FailedIn() != "" && !m.inherited, Bridged: m.bridged,
	})
	notes := c.annotate()
	notes.added, notes.cleared = overlay(notes.added, nil, headers), notes.cleared|props.HasExpiration
	notes.failedIn, notes.failedAs = queue, &address{m.Exchange, m.RoutingKey, notes.copies}
	c.Expires, c.neverExpires, c.inherited = 0, false, false
	return &c
}

// WithInheritedDeath gives a message that another broker has dead-lettered, as it
// would be had this one done so: its newest x-death entry says where it failed,
// and with which address. Any other message is given as it is.
func (m *Message) WithInheritedDeath() *Message {
	headers := m.View().Headers
	queue := death.LastQueue(headers)
	exchange, keys := death.LastAddress(headers)
	if queue == "" || len(keys) == 0 || max(len(queue), len(exchange), len(keys[0])) > MaxName {
		return m
	}
	c := *m
	notes := c.annotate()
	c.inherited, notes.failedIn, notes.failedAs = true, queue, &address{exchange, keys[0], notes.copies}
	return &c
}

// FailedIn is the queue that the broker last moved the message out of, or "". No
// sender's header can set it, except in a migration.
func (m *Message) FailedIn() string { return m.annotations().failedIn }

// DeathCycle gives the queues that a dead letter must not enter, because it would
// then go round for ever with no consumer taking part.
func (m *Message) DeathCycle() []string { return death.Cycle(m.View().Headers) }

// ReplayedTo gives a copy with the exchange and routing keys that the message had
// in the queue that it failed in. A key of the default exchange names a queue, so
// it follows the message to a queue other than that one.
func (m *Message) ReplayedTo(queue string) *Message {
	c, notes := *m, m.annotations()
	if notes.failedAs != nil {
		c.setAddress(*notes.failedAs)
	} else if notes.failedIn != "" && !m.bridged {
		// It failed under storage format 1. The broker wrote its x-death, all the same.
		headers := m.View().Headers
		if exchange, keys := death.LastAddress(headers); len(keys) == 1 {
			c.setAddress(address{exchange: exchange, routingKey: keys[0]})
		} else if len(keys) > 1 {
			c.setAddress(address{exchange, keys[0], readCopyKeys(headers)})
		}
	}
	if c.Exchange == "" && queue != notes.failedIn {
		c.setAddress(address{routingKey: queue})
	}
	return &c
}
