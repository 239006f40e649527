package core

import (
	"time"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
)

// What a client does is recorded here, where it is carried out, so no adapter can leave it out.
// An entry is submitted ahead of its change or of the client's answer, which therefore vouches for it.

// youth is how long a new queue counts as one that may be short-lived.
const youth = time.Minute

// Audit gives the broker's audit trail.
func (b *Broker) Audit() *audit.Trail { return b.audit }

func (b *Broker) recordFailedLogin(name string, from auth.Origin, cause string) {
	b.audit.Record(audit.Event{
		Actor: audit.Actor{User: name, From: from.Addr, Protocol: from.Protocol}, Class: audit.FailedLogin, Action: audit.LoginFailed, Detail: cause,
	})
}

func (c *Client) event(class audit.Class, action audit.Action, name, detail string) audit.Event {
	return audit.Event{Actor: c.actor, Class: class, Action: action, Vhost: c.vhost.name, Name: name, Detail: detail}
}

// record leaves out the broker's own clients. An import or a bridge has an entry of its own.
func (c *Client) record(class audit.Class, action audit.Action, name, detail string, count int64) {
	if c.login != nil {
		e := c.event(class, action, name, detail)
		e.Count = count
		c.broker.audit.Record(e)
	}
}

// refused records err, if there is one, as a refusal of something named, and gives it back.
func (c *Client) refused(name string, err error) error {
	if err != nil {
		c.wasRefused.Store(true)
		c.record(audit.Refusal, audit.AccessRefused, name, err.Error(), 0)
	}
	return err
}

// WasRefused says whether the audit trail has a refusal of the client's.
func (c *Client) WasRefused() bool { return c.wasRefused.Load() }

// isOperator says whether the client stands for a request to the HTTP API, and not for a connection.
func (c *Client) isOperator() bool { return c.login != nil && c.endpoint == nil }

// lossClass is the class of the deletion of a queue that has so many messages, or of those messages.
func (c *Client) lossClass(q *queueHost, messages int64) audit.Class {
	young := c.broker.clock.Now()-q.declaredAt < youth.Milliseconds()
	switch {
	case q.owner != nil, q.autoDelete && messages == 0:
		return audit.Topology
	case young && (messages == 0 || q.declaredBy == c.number):
		return audit.ShortLived
	}
	return audit.Destruction
}

// depth counts all of a queue's messages. The queue is locked.
func (q *queueHost) depth() int64 {
	s := q.stateStats()
	return s.Ready.Count + s.Unacked + s.Waiting + q.shelves.count()
}

// beginTaking is for an action that goes through a queue's messages in several writes. The caller
// calls finish with how many it has taken, which returns once the entry is stored.
func (c *Client) beginTaking(action audit.Action, q *queueHost, detail string) (finish func(taken int64, err error)) {
	if c.login == nil {
		return func(int64, error) {}
	}
	var depth int64
	q.locked(func() { depth = q.depth() })
	eventFor := func(messages int64) audit.Event {
		e := c.event(c.lossClass(q, messages), action, q.name, detail)
		if messages == 0 && e.Class == audit.Destruction {
			e.Class = audit.ShortLived
		}
		return e
	}
	intent := c.broker.audit.Begin(eventFor(depth))
	return func(taken int64, err error) {
		if err != nil && taken == 0 {
			intent.Cancel()
			return
		}
		e := eventFor(taken)
		e.Count, e.Unfinished = taken, err != nil
		intent.Finish(e)
		_ = c.broker.audit.Wait() // the caller reports a failed store
	}
}

// labelled words an optional part of an entry's detail.
func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + " " + text
}

// recordReading leaves out a client's own exclusive queue, which shows it nobody else's messages but by a binding.
func (c *Client) recordReading(action audit.Action, q *queueHost, selectorText string, count int64) {
	if q.owner == nil {
		c.record(audit.Reading, action, q.name, labelled("selector", selectorText), count)
	}
}

func (c *Client) recordConsumer(name string, spec *ConsumerSpec) {
	action := audit.QueueConsume
	if spec.Browse {
		action = audit.QueueBrowse
	}
	c.record(audit.Reading, action, name, labelled("selector", spec.Selector), 0)
}

func (c *Client) recordBinding(action audit.Action, b *binding) {
	spec := b.Spec()
	c.record(audit.Topology, action, spec.Destination, "from exchange '"+spec.Source+"' with key '"+spec.Key+"'", 0)
}

// recordResolution leaves out the ordinary second phase: a commit by the user who has prepared.
func (c *Client) recordResolution(p *prepared, commit bool) {
	action, class := audit.XARollback, audit.ShortLived
	if commit {
		action = audit.XACommit
	}
	if c.isOperator() || c.user != p.user {
		class = audit.Destruction
	} else if commit {
		return
	}
	c.record(class, action, p.xid, labelled("prepared by", p.user), int64(p.sendCount+len(p.settlements)))
}
