package core

import (
	"cmp"
	"strings"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/persist"
)

const (
	// temporaryPrefix is that of the queues that the broker names, so that the usual
	// permission for those covers temporary destinations.
	temporaryPrefix = "amq.gen-"
	// maxUnreadNotices is how far a watcher may fall behind before it is closed.
	maxUnreadNotices = 64 << 20
)

// Temporary is a destination that anyone may send to, that only the client which has
// created it consumes, and that ends with that client. A temporary queue is an exclusive
// queue, and a temporary topic is a fanout exchange.
type Temporary struct {
	ID    string
	Topic bool
}

// Name is that of its queue or exchange.
func (t Temporary) Name() string { return temporaryPrefix + t.ID }

// ParseTemporary undoes Name. It does not say whether there is such a destination.
func ParseTemporary(name string, topic bool) (Temporary, bool) {
	id, ok := strings.CutPrefix(name, temporaryPrefix)
	return Temporary{id, topic}, ok
}

// TemporaryWatcher gives the notice that tells its client that a temporary destination
// exists, or no longer does. Any goroutine may call it, and it must not call core.
type TemporaryWatcher func(t Temporary, exists bool) Reply

// temporaries are those of a vhost, whose lock guards them.
type temporaries struct {
	owners   map[Temporary]*Client
	watched  map[Temporary]struct{} // those that their clients have named
	watchers map[*Client]TemporaryWatcher
	gone     goneTemporaries
}

func (all *temporaries) add(t Temporary, owner *Client, watched bool) {
	if all.owners == nil {
		all.owners, all.watched = map[Temporary]*Client{}, map[Temporary]struct{}{}
	}
	if owner.temporaries == nil {
		owner.temporaries = map[Temporary]struct{}{}
	}
	if all.owners[t], owner.temporaries[t] = owner, struct{}{}; watched {
		all.watched[t] = struct{}{}
		all.announce(t, true)
	}
}

func (all *temporaries) remove(t Temporary) {
	if owner := all.owners[t]; owner != nil {
		delete(all.owners, t)
		delete(owner.temporaries, t)
		if !looksMadeUp(t.ID) {
			all.gone.add(t, owner.user)
		}
	}
	if _, watched := all.watched[t]; watched {
		delete(all.watched, t)
		all.announce(t, false)
	}
}

func (all *temporaries) announce(t Temporary, exists bool) {
	for c, notice := range all.watchers {
		if c.ReplyNow(notice(t, exists)); c.outbox.unreadReplies() > maxUnreadNotices && c.endpoint != nil {
			delete(all.watchers, c)
			c.endpoint.Transport.ForceClose("the client does not read its advisories of temporary destinations")
		}
	}
}

// WatchTemporaries tells the client of the temporary destinations whose clients have
// chosen their ids: those that exist, and then each change. It has a notice before any
// message that was sent after the change.
func (c *Client) WatchTemporaries(notice TemporaryWatcher) {
	all := &c.vhost.temporaries
	c.vhost.mu.Lock()
	defer c.vhost.mu.Unlock()
	if all.watchers == nil {
		all.watchers = map[*Client]TemporaryWatcher{}
	}
	all.watchers[c] = notice
	for t := range all.watched {
		c.ReplyNow(notice(t, true))
	}
}

// StopWatchingTemporaries undoes that.
func (c *Client) StopWatchingTemporaries() {
	c.vhost.mu.Lock()
	defer c.vhost.mu.Unlock()
	delete(c.vhost.temporaries.watchers, c)
}

// HasTemporary says whether a temporary destination exists, whoever owns it.
func (c *Client) HasTemporary(t Temporary) bool {
	c.vhost.mu.RLock()
	defer c.vhost.mu.RUnlock()
	return c.vhost.temporaries.owners[t] != nil
}

// CreateTemporary makes up an id if t has none. To create one again does nothing.
func (c *Client) CreateTemporary(t Temporary) (Temporary, error) {
	v, watched := c.vhost, t.ID != ""
	if looksMadeUp(t.ID) { // it would get the replies to a requester that has gone
		return t, fault.New(fault.AccessRefused, "only the broker gives a temporary destination a name such as %q", t.ID)
	}
	t.ID = cmp.Or(t.ID, madeUpName(""))
	name, kind := t.Name(), "queue"
	if t.Topic {
		kind = "exchange"
	}
	if len(name) > message.MaxName || name != cleanName(name) {
		return t, fault.New(fault.InvalidName, "a temporary destination's name has at most %d bytes, and no line break", message.MaxName-len(temporaryPrefix))
	}
	if err := cmp.Or(c.access.Check(auth.Configure, kind, name), c.Wait()); err != nil {
		return t, err
	}
	defer c.awaitDefinitions()
	return t, v.change(func(batch *persist.Batch) (err error) {
		switch limit := c.broker.limits.Load().MaxConsumers; {
		case v.temporaries.owners[t] == c:
			return nil
		case t.Topic && v.graph.Exchange(name) != nil, !t.Topic && v.queues[name] != nil:
			return errNotOwner(t)
		case v.temporaries.gone.wasAnothers(t, c.user):
			return c.refused(name, fault.New(fault.AccessRefused, "the temporary destination %q was another user's", t.ID))
		case len(c.temporaries) >= limit:
			return fault.New(fault.Limit,
				"this connection has the limit of %d temporary destinations: reuse one, and tell replies apart by correlation-id", limit)
		case t.Topic:
			err = v.addTemporaryTopic(batch, name)
		default:
			_, err = c.createQueue(batch, QueueSpec{Name: name, Exclusive: true, Defaults: destinationDefaults})
		}
		if err == nil {
			v.temporaries.add(t, c, watched)
		}
		return err
	})
}

func (v *vhost) addTemporaryTopic(batch *persist.Batch, name string) error {
	x, err := v.graph.NewExchange(ExchangeSpec{Name: name, Type: "fanout"})
	if err != nil {
		return err
	}
	return v.addExchange(batch, x)
}

func errNotOwner(t Temporary) error {
	return fault.New(fault.Locked, "the temporary destination %q belongs to another connection, and only that one may consume or delete it", t.ID)
}

// checkTopicOwner refuses a binding to another client's temporary topic. The caller
// holds vhost.mu.
func (c *Client) checkTopicOwner(exchange string) error {
	t, ok := ParseTemporary(exchange, true)
	if owner := c.vhost.temporaries.owners[t]; ok && owner != nil && owner != c {
		return errNotOwner(t)
	}
	return nil
}

// DeleteTemporary deletes one, if it exists. With ifUnused it refuses one that has a consumer.
func (c *Client) DeleteTemporary(t Temporary, ifUnused bool) error {
	if !t.Topic {
		_, err := c.DeleteQueue(t.Name(), ifUnused, false)
		return err
	}
	if err := c.Wait(); err != nil {
		return err
	}
	v := c.vhost
	return v.change(func(batch *persist.Batch) error {
		switch x, owner := v.graph.Exchange(t.Name()), v.temporaries.owners[t]; {
		case owner == nil || x == nil:
			return nil
		case owner != c:
			return errNotOwner(t)
		case ifUnused && x.InUse():
			return fault.New(fault.InUse, "the temporary topic %q has a consumer: close that first", t.ID)
		default:
			c.record(audit.Topology, audit.ExchangeDelete, t.Name(), "", 0)
			v.removeTemporaryTopic(batch, t)
			return nil
		}
	})
}

func (v *vhost) removeTemporaryTopic(batch *persist.Batch, t Temporary) {
	if x := v.graph.Exchange(t.Name()); x != nil {
		v.graph.RemoveExchange(batch, x)
	}
	v.temporaries.remove(t)
}

// deleteTemporaryTopics is for a client whose queues have been deleted.
func (c *Client) deleteTemporaryTopics() {
	v := c.vhost
	v.mu.RLock()
	none := len(c.temporaries) == 0
	v.mu.RUnlock()
	if none {
		return
	}
	_ = v.change(func(batch *persist.Batch) error { // it fails if the vhost has gone, with its topics
		for t := range c.temporaries {
			if t.Topic {
				v.removeTemporaryTopic(batch, t)
			}
		}
		return nil
	})
}
