package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/selector"
)

// A wildcard consumer takes from every queue whose name matches a pattern. Its adapter has
// one Consumer, the head, which is on no queue. Each matching queue has another, a member.
// They all share one holdings, so a session settles their deliveries as one consumer's, and
// one credit (wildcard_credit.go).

// maxWildcards bounds a connection's wildcard consumers, since each new queue may give every
// one of them a member.
const maxWildcards = 1024

// HasWildcard says whether ActiveMQ would take a name for a pattern.
func HasWildcard(name string) bool {
	for word := range strings.SplitSeq(name, ".") {
		if word == "*" || word == ">" {
			return true
		}
	}
	return false
}

// namePattern is a pattern's words. "*" stands for one word, and ">" for all the rest, if
// there are any. ActiveMQ ignores what follows a ">".
type namePattern []string

func (p namePattern) matches(name string) bool {
	more := true
	for _, want := range p {
		if want == ">" || !more {
			return want == ">"
		}
		var word string
		if word, name, more = strings.Cut(name, "."); want != "*" && want != word {
			return false
		}
	}
	return !more
}

// wildcard is what a head and its members have in common.
type wildcard struct {
	head     *Consumer
	pattern  namePattern
	selector *selector.Selector

	// outbox.mu guards the rest, and the head's spec.Prefetch.
	members          map[*queueHost]*Consumer
	browsing         map[*Consumer]struct{} // the members that have more to show
	started, stopped bool
	sharedCredit
}

// wildcardUse counts a connection's wildcard consumers and their members. outbox.mu guards it.
type wildcardUse struct{ heads, members int }

func (k *Consumer) isHead() bool { return k.wildcard != nil && k.wildcard.head == k }

// whole gives the consumer that k's client knows.
func (k *Consumer) whole() *Consumer {
	if k.wildcard != nil {
		return k.wildcard.head
	}
	return k
}

// is says whether the two are one consumer to their client.
func (k *Consumer) is(other *Consumer) bool { return k.holdings == other.holdings }

// consumes says whether q is k's queue, or may be one of them.
func (k *Consumer) consumes(q *queueHost) bool {
	return k.queue == q || k.wildcard != nil && k.wildcard.covers(q)
}

// parts gives the members of a head, and any other consumer by itself.
func (k *Consumer) parts() (parts []*Consumer) {
	if !k.isHead() {
		return []*Consumer{k}
	}
	k.outbox.locked(func() { parts = slices.Collect(maps.Values(k.wildcard.members)) })
	return parts
}

// covers leaves out what only happens to be a queue here: temporary destinations,
// streams, subscriptions and the broker's own.
func (w *wildcard) covers(q *queueHost) bool {
	return q.owner == nil && q.stream == nil && w.pattern.matches(q.name) &&
		!slices.ContainsFunc([]string{reservedPrefix, subscriptionPrefix, systemPrefix}, func(prefix string) bool { return strings.HasPrefix(q.name, prefix) })
}

// systemPrefix begins the names of the queues that the broker keeps for itself.
const systemPrefix = "$sys."

func (w *wildcard) mayRead(q *queueHost) bool {
	return w.covers(q) && w.head.session.client.access.Probe(auth.Read, "queue", q.name) == nil
}

// subscribeToWildcard is Subscribe for a spec with Wildcard.
func (s *Session) subscribeToWildcard(spec ConsumerSpec) (*Consumer, error) {
	c := s.client
	if spec.Bridge != "" { // it would take the copies of a message in two queues for one
		return nil, fault.New(fault.Invalid, "a bridge cannot consume the wildcard %q: give it one queue", spec.Queue)
	}
	if spec.Stream.named != "" {
		return nil, fault.New(fault.Invalid, "invalid arg '%s': it is for a stream, and the wildcard %q matches only queues", spec.Stream.named, spec.Queue)
	}
	sel, err := selector.CompileOptional(spec.Selector, c.broker.limits.Load().forSelectors())
	if err = cmp.Or(err, c.Wait()); err != nil {
		return nil, err
	}
	head := &Consumer{spec: spec, session: s, outbox: &c.outbox, holdings: newHoldings()}
	w := &wildcard{
		head: head, pattern: strings.Split(spec.Queue, "."), selector: sel,
		members: map[*queueHost]*Consumer{}, browsing: map[*Consumer]struct{}{},
	}
	head.wildcard, w.prefetch = w, head.bound(spec.Prefetch)
	if err := w.check(w.readable()); err != nil {
		return nil, err
	}
	c.consumers++
	c.outbox.locked(func() {
		if s.consumers == nil {
			s.consumers = map[*Consumer]struct{}{}
		}
		s.consumers[head] = struct{}{}
		c.wildcards.heads++
	})
	if !spec.Browse { // a browser shows what is there now
		c.vhost.watchQueues(w, true)
	}
	w.joinAll() // by a new list, since queues may have come before the watch began
	return head, nil
}

func (w *wildcard) readable() []*queueHost {
	c := w.head.session.client
	return slices.DeleteFunc(c.broker.queuesNamed(c.vhost.name, ""), func(q *queueHost) bool { return !w.mayRead(q) })
}

// check refuses a new wildcard consumer that has these queues to read.
func (w *wildcard) check(queues []*queueHost) error {
	spec, c := &w.head.spec, w.head.session.client
	var use wildcardUse
	c.outbox.locked(func() { use = c.wildcards })
	switch limit := c.broker.limits.Load().MaxConsumers; {
	case use.heads >= maxWildcards:
		return fault.New(fault.Limit, "this connection has reached the limit of %d wildcard consumers", maxWildcards)
	case c.consumers+use.members+len(queues) > limit:
		return fault.New(fault.Limit, "%q matches %d queues, which takes this connection past the limit of %d consumers (max-consumers)", spec.Queue, len(queues), limit)
	case len(queues) == 0: // a user who may not read such names would wait in vain
		return c.checkQueue(auth.Read, spec.Queue)
	}
	for _, q := range queues {
		if err := q.checkAckMode(spec); err != nil {
			return err
		}
	}
	return nil
}

// watchQueues has new queues offered to w, or no longer.
func (v *vhost) watchQueues(w *wildcard, watch bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !watch {
		delete(v.wildcards, w)
		return
	}
	if v.wildcards == nil {
		v.wildcards = map[*wildcard]struct{}{}
	}
	v.wildcards[w] = struct{}{}
}

// offerToWildcards needs mu, if only for reading.
func (v *vhost) offerToWildcards(q *queueHost) {
	for w := range v.wildcards {
		if w.mayRead(q) {
			w.join(q)
		}
	}
}

// reopenToWildcards follows the end of an exclusive consumer, which has kept them out.
func (q *queueHost) reopenToWildcards() {
	q.vhost.mu.RLock()
	defer q.vhost.mu.RUnlock()
	q.vhost.offerToWildcards(q)
}

// widenWildcards gives wildcard consumers the queues that their users have come to be allowed.
func (b *Broker) widenWildcards() {
	for _, v := range b.allVhosts() {
		v.mu.RLock()
		all := slices.Collect(maps.Keys(v.wildcards))
		v.mu.RUnlock()
		for _, w := range all {
			w.joinAll()
		}
	}
}

func (w *wildcard) joinAll() {
	for _, q := range w.readable() {
		w.join(q)
	}
}

// join gives a queue a member, unless it has one or refuses it. Any goroutine may call it.
func (w *wildcard) join(q *queueHost) {
	head := w.head
	q.updateLive(func() {
		if q.checkAckMode(&head.spec) != nil || q.checkNewConsumer(&head.spec) != nil {
			return
		}
		k, started := w.addMember(q)
		if k == nil {
			return
		}
		// The queue sets no bound on it. The shared credit does, as each message is offered.
		k.state = q.state.AddConsumer(queue.ConsumerSpec{
			Outlet: (*outlet)(k), Selector: w.selector, Priority: k.spec.Priority,
			Sole: k.spec.Sole, Browse: k.spec.Browse, BrowseUnsettled: k.spec.BrowseUnsettled,
		})
		if q.usage.lastConsumerLeft = q.usage.lastConsumerLeft && k.spec.Browse; started {
			q.state.Start(k.state)
		}
	})
}

func (w *wildcard) addMember(q *queueHost) (k *Consumer, started bool) {
	head := w.head
	head.outbox.mu.Lock()
	defer head.outbox.mu.Unlock()
	if w.stopped || w.members[q] != nil {
		return nil, false
	}
	k = &Consumer{spec: head.spec, session: head.session, outbox: head.outbox, queue: q, holdings: head.holdings, wildcard: w}
	if w.members[q] = k; k.spec.Browse {
		w.browsing[k] = struct{}{}
	}
	head.session.client.wildcards.members++
	return k, w.started
}

// memberEnded is told that a member has shown all that it has, or has lost its queue.
// Neither ends the head, until a browser has nothing left.
func (w *wildcard) memberEnded(k *Consumer, why EndReason) {
	k.outbox.locked(func() {
		if why == QueueDeleted && w.members[k.queue] == k {
			delete(w.members, k.queue)
			k.session.client.wildcards.members--
			w.line = slices.DeleteFunc(w.line, func(other *Consumer) bool { return other == k })
		}
		delete(w.browsing, k)
		w.memberDrained(k)
	})
	w.endIfBrowsed()
}

func (w *wildcard) endIfBrowsed() {
	done := false
	w.head.outbox.locked(func() { done = w.head.spec.Browse && w.started && len(w.browsing) == 0 })
	if done {
		w.head.end(BrowseDone)
	}
}

func (w *wildcard) start() {
	w.head.outbox.locked(func() { w.started = true })
	for _, k := range w.head.parts() {
		k.change(k.queue.state.Start)
	}
	w.endIfBrowsed()
}

func (w *wildcard) stop() {
	w.head.outbox.locked(func() { w.stopped = true })
	w.head.session.client.vhost.watchQueues(w, false)
	for _, k := range w.head.parts() {
		k.stop()
	}
}

// detach takes the stopped members off their queues.
func (w *wildcard) detach() {
	for _, k := range w.head.parts() {
		k.detached = true
		k.leaveQueue()
	}
	w.head.outbox.locked(func() {
		use := &w.head.session.client.wildcards
		use.heads, use.members = use.heads-1, use.members-len(w.members)
		w.members, w.line = nil, nil
	})
}

// stillAllowed refuses a user who may no longer read one of the queues. The caller holds outbox.mu.
func (w *wildcard) stillAllowed() error {
	for q := range w.members {
		if err := w.head.session.client.checkQueue(auth.Read, q.name); err != nil {
			return err
		}
	}
	return nil
}

// nameQueue makes a member's delivery say which queue it comes from, whatever route led there.
func (d *Delivery) nameQueue(name string) {
	if d.Queue = name; d.Message.Exchange != "" || d.Message.RoutingKey != name {
		d.Message = d.Message.Readdressed("", name)
	}
}
