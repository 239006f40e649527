package core

import (
	"cmp"
	"strings"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

// copyWeight is about what each queue's copy of a message costs beside its
// properties. Large bodies are stored once.
const copyWeight = 512

// routeKey says for which publishes a client's last routing still holds.
type routeKey struct {
	exchange, key       string
	topology, permitted uint64 // generations
}

// Publish sends a message, now or when tx commits. Routed is false if no queue
// matched. An error of kind fault.Full means that a queue refused it; outside a
// transaction the other queues still get their copies.
func (s *Session) Publish(p *Publishing, tx *Tx) (routed bool, err error) {
	c := s.client
	c.sent = c.sent || tx == nil
	var a message.Accepted
	if err := c.accept(p, &a); err != nil {
		// As in RabbitMQ, a fault of the exchange is reported first.
		return false, cmp.Or(c.CheckPublish(p.Exchange, p.RoutingKey), err)
	}
	if p.Exchange == ControlExchange {
		return true, s.control(&a, tx)
	}
	if a.SourceID != "" && (tx == nil || s.bridge == nil) {
		return false, fault.New(fault.WrongState, "the header '%s' works only in a transaction, after the verb bridge.open", message.BridgeMessageID)
	}
	var queues []*queueHost
	if c.migrates {
		queues, err = c.routeMigrated(&a)
	} else {
		queues, err = c.route(&a)
	}
	if err == nil && a.Message.IsSchedule() {
		queues, err = s.scheduleHolders(a.Message, queues)
	}
	if s.keepsOrigins && len(queues) > 0 {
		err = c.restoreOrigin(&a)
	}
	if err != nil {
		return false, err
	}
	// A caller that has gone is not the responder's concern.
	routed = len(queues) > 0 || p.Exchange == "" && strings.HasPrefix(p.RoutingKey, replyPrefix)
	if tx != nil {
		return routed, tx.send(&a, queues, p.Mandatory && !routed)
	}
	return routed, c.send(&a, queues)
}

// CheckPublish refuses an exchange and a key that Publish would refuse.
func (c *Client) CheckPublish(exchange, key string) error {
	_, err := c.route(&message.Accepted{Message: &Message{Exchange: exchange, RoutingKey: key}})
	return err
}

// send publishes outside a transaction.
func (c *Client) send(a *message.Accepted, queues []*queueHost) (err error) {
	if len(queues) == 0 {
		c.broker.totals.unroutable.Add(1)
		return nil
	}
	if err := c.broker.checkCopies(a.Message, queues); err != nil {
		return err
	}
	if err := c.reserveBytes(quotaWeight(a.Message) * int64(len(queues))); err != nil {
		for _, q := range queues {
			q.countDrop(queue.DropQueueFull, 1)
			c.work().traceRefusal(q, a.Message, queue.DropQueueFull)
		}
		return err
	}
	c.routedCopies += int64(len(queues))
	c.published++
	var how placement
	how.setFor(a, queues, c.time())
	// All are asked before any gets its copy. Asking may submit the unit, and the copies belong in one.
	const usualQueues = 64
	answers := make([]admission, 0, usualQueues)
	for _, q := range queues {
		answers = append(answers, c.ask(q, a, true))
	}
	var full []*queueHost
	for i, q := range queues {
		if answers[i] == refusedAsFull {
			full = append(full, q)
		} else {
			c.work().place(q, a.Message, c.time(), &how, answers[i])
		}
	}
	// Last, so that a queue which gets the message and its dead letter gets them in that order.
	for _, q := range full {
		if c.work().place(q, a.Message, c.time(), &how, refusedAsFull); q.settings().RejectOnDiscard {
			err = q.errFull()
		}
	}
	if stopped := c.flushIfLarge(); stopped != nil {
		return stopped
	}
	return err
}

// checkCopies refuses a message whose copies would not fit in one commit.
func (b *Broker) checkCopies(m *Message, queues []*queueHost) error {
	if weight := weigh(m, queues); weight > b.limits.Load().MaxTxBytes+b.limits.Load().MaxBody {
		return fault.New(fault.Limit,
			"the copies of this message for %d queues take %d bytes, which is more than one commit may hold (max-transaction-size)", len(queues), weight)
	}
	return nil
}

func weigh(m *Message, queues []*queueHost) int64 {
	return int64(len(m.Body)) + int64(max(1, len(queues)))*int64(m.HeadSize()+copyWeight)
}

// route gives the queues for a message. The slice is good until the next call.
func (c *Client) route(a *message.Accepted) ([]*queueHost, error) {
	m := a.Message
	key := routeKey{m.Exchange, m.RoutingKey, c.vhost.generation.Load(), c.access.Generation()}
	if key == c.routed && !m.HasCopyKeys() {
		return c.router.Destinations(), nil
	}
	if key.exchange != c.routed.exchange || key.permitted != c.routed.permitted {
		if err := c.checkExchange(auth.Write, m.Exchange); err != nil {
			return nil, err
		}
	}
	c.routed = routeKey{}
	x := c.vhost.route(&c.router, m, a.Headers, c.publisher)
	if x == nil {
		return nil, c.vhost.graph.ErrNoExchange(m.Exchange)
	}
	if x.Internal {
		return nil, c.refused(x.Name, fault.New(fault.AccessRefused, "cannot publish to internal %s", x))
	}
	if x.IsTopic() {
		if err := c.checkTopics(m); err != nil {
			return nil, err
		}
	}
	if c.routed = key; c.router.ByContent || m.HasCopyKeys() {
		c.routed.topology = 0 // only the permission holds for the next message
	}
	return c.router.Destinations(), nil
}

// setFor fills in a placement for a message that a client has sent.
func (how *placement) setFor(a *message.Accepted, queues []*queueHost, now int64) {
	how.id, how.route = a.DedupID, routeOf(queues)
	if a.Waits(now) {
		how.shelf, how.due = persist.Delayed, a.Due
	}
}

// routeOf gives the persist.Put.Route of a message for these queues.
func routeOf(queues []*queueHost) (route uint64) {
	if len(queues) < 2 {
		return 0
	}
	for _, q := range queues {
		id := q.store.ID() * 0x9E3779B97F4A7C15
		route += id ^ id>>29
	}
	return route | 1
}

// admission is a queue's answer to a new message. A prepared transaction stores
// the numbers, so new ones go at the end.
type admission uint8

const (
	admitted admission = iota
	admittedWithRoom
	refusedAsDuplicate
	refusedAsFull
)

// ask reserves room for a message where its queue needs that.
func (c *Client) ask(q *queueHost, a *message.Accepted, mayWait bool) admission {
	if !c.needsRoom(q) {
		return admitted
	}
	if answer := q.findRoom(a.Message, a.Waits(c.time())); answer != refusedAsFull {
		return answer
	}
	// Room that is taken by messages on their way to a waiting consumer is
	// not lacking, and the original of a duplicate may be on its way too.
	if mayWait && (q.mayGetRoom() || a.DedupID != "") {
		c.work().ordered = true
		if c.Wait() == nil {
			if answer := q.findRoom(a.Message, a.Waits(c.time())); answer != refusedAsFull {
				return answer
			}
		}
	}
	if a.DedupID != "" {
		if known, _ := c.broker.store.Remembers(q.store, a.DedupID, c.time()); known {
			return refusedAsDuplicate
		}
	}
	return refusedAsFull
}

// place acts on a queue's answer.
func (u *unit) place(q *queueHost, m *Message, now int64, how *placement, answer admission) {
	switch answer {
	case refusedAsDuplicate:
		u.ordered = true // its original may not be durable yet
		u.countLeftOut(1, 0)
		q.countDrop(queue.DropDuplicate, 1)
		u.traceRefusal(q, m, queue.DropDuplicate)
	case refusedAsFull:
		q.countDrop(queue.DropQueueFull, 1)
		if u.countLeftOut(0, 1); q.deadLettersRefused() {
			u.sendDead(&move{queued: queued{queue: q}, msg: m, reason: queue.DropOverflow}, now)
		} else {
			u.traceRefusal(q, m, queue.DropQueueFull)
		}
	default:
		how.reserved = answer == admittedWithRoom
		u.enqueue(q, m, now, how)
	}
}

func (q *queueHost) deadLettersRefused() bool {
	return q.settings().Overflow == settings.RejectPublishDLX
}

func (u *unit) countLeftOut(duplicates, refused int64) {
	if c := u.client; c != nil && duplicates+refused > 0 {
		c.duplicateCopies.Add(duplicates)
		c.refusedCopies.Add(refused)
	}
}

// Copies counts what the client has published outside transactions, once for each queue, and how
// many of all its copies were left out as duplicates or by a full queue. Call it after Wait.
func (c *Client) Copies() (routed, duplicates, refused int64) {
	return c.routedCopies, c.duplicateCopies.Load(), c.refusedCopies.Load()
}

func (q *queueHost) errFull() error {
	return fault.New(fault.Full, "%s is full and rejects publishes: consume from it, or raise its limit", q)
}
