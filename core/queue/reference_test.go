package queue

import (
	"slices"

	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

// reference is a queue as one list, which it searches from the start for every
// question. It does not say which consumer gets a message, since that depends on
// when reads finish. It says which message a consumer may get next.
type reference struct {
	rules   *settings.Queue
	all     []*refMessage // by number
	queued  []*refMessage // in order of delivery
	groups  map[string]*refGroup
	members []*member // the consumers, in order of arrival
	returns int       // on their way back; nothing is delivered meanwhile
	noticed int       // the drops that have been checked
}

type refState uint8

const (
	refUnsent refState = iota
	refReady
	refUnacked
	refMoving // on its way back, or with a caller of Take
	refWaiting
	refGone
)

type refMessage struct {
	draft
	n         int
	at, until int64
	state     refState
	failures  uint32
	seen      bool
	out       bool // its group counts it
}

type refGroup struct {
	owner   *member
	out     int
	mayMove bool // it loses its owner once nothing is out
}

// filter is a selector and its meaning.
type filter struct {
	text    string
	matches func(*refMessage) bool
}

var filters = []filter{
	{"", func(*refMessage) bool { return true }},
	{"id = 'a'", func(m *refMessage) bool { return m.id == "a" }},
	{"id = 'b'", func(m *refMessage) bool { return m.id == "b" }},
	{"id IN ('b', 'c')", func(m *refMessage) bool { return m.id == "b" || m.id == "c" }},
	{"id LIKE 'c%' AND n > 20", func(m *refMessage) bool { return m.id == "c" && m.n > 20 }},
	{"id <> 'a'", func(m *refMessage) bool { return m.id != "a" }},
	{"n / 3 * 3 = n", func(m *refMessage) bool { return m.n%3 == 0 }},
	{"JMSRedelivered", func(m *refMessage) bool { return m.seen }},
	{"id = 'a' AND JMSXDeliveryCount = 1", func(m *refMessage) bool { return m.id == "a" && m.failures == 0 }},
}

// member is a client with what the reference knows of it.
type member struct {
	*client
	filter
	prefetch      int
	byGrant       bool
	credit        int64
	paused, alone bool
	draining      bool
	left          bool
	fetches       bool
}

func (r *reference) arrive(m *refMessage) {
	i := len(r.queued)
	for i > 0 && r.queued[i-1].lane < m.lane {
		i--
	}
	m.state, r.queued = refReady, slices.Insert(r.queued, i, m)
}

func (r *reference) remove(m *refMessage) {
	r.back(m)
	m.state, r.queued = refGone, without(r.queued, m)
}

func (r *reference) count(state refState) (a Amount) {
	for _, m := range r.queued {
		if m.state == state {
			a.Add(1, uint32(m.size))
		}
	}
	return a
}

// deadline is when a message expires, with its own deadline rounded by round.
func (r *reference) deadline(m *refMessage, round func(int64) int64) int64 {
	deadline := int64(never)
	if m.expires != 0 {
		deadline = round(m.expires)
	}
	if r.rules.MessageTTL != settings.None {
		deadline = min(deadline, m.at+r.rules.MessageTTL)
	}
	return deadline
}

func (r *reference) expired(m *refMessage, now int64) bool {
	return r.deadline(m, func(at int64) int64 { return at }) <= now
}

// overdue says that even the store's expiry index lists the message as due.
func (r *reference) overdue(m *refMessage, now int64) bool {
	return r.deadline(m, persist.ExpiryDue) <= now
}

func (r *reference) endWaits(now int64) {
	for _, m := range r.queued {
		if m.state == refWaiting && (m.until <= now || r.expired(m, now)) {
			m.state = refReady
			r.back(m)
		}
	}
}

func (r *reference) hasRoom(k *member) bool {
	return !k.left && !k.paused && !k.alone && (!k.byGrant || k.credit > 0) && (!r.rules.SingleActive || r.members[0] == k) &&
		(k.prefetch == 0 || len(k.held)-len(k.received) < k.prefetch)
}

func (r *reference) onProbation(m *refMessage) bool {
	return r.rules.MaxDeliveries > 0 && m.failures >= r.rules.MaxDeliveries
}

// next gives the message that k may get now, if it has room, or nil.
func (r *reference) next(k *member, now int64) *refMessage {
	for _, m := range r.queued {
		if m.state != refReady || r.expired(m, now) || !k.matches(m) {
			continue
		}
		if g := r.groups[m.group]; g != nil && (g.owner != nil && g.owner != k || g.out > 0 && r.rules.RedeliveryDelay > 0) {
			continue
		}
		if k.alone || r.onProbation(m) && len(k.held) > 0 {
			return nil
		}
		return m
	}
	return nil
}

func (r *reference) deliver(k *member, m *refMessage) {
	m.state, k.alone = refUnacked, r.onProbation(m)
	if k.credit--; m.group == "" {
		return
	}
	if r.groups[m.group] == nil {
		r.groups[m.group] = &refGroup{}
	}
	g := r.groups[m.group]
	if g.owner == nil && !k.fetches {
		g.owner, g.mayMove = k, false
	}
	m.out, g.out, g.mayMove = true, g.out+1, g.mayMove || m.closes
}

// back notes that a message is no longer out.
func (r *reference) back(m *refMessage) {
	if g := r.groups[m.group]; m.out {
		if m.out, g.out = false, g.out-1; g.out == 0 && g.mayMove {
			g.owner = nil
		}
	}
}

func (r *reference) join(k *member) {
	if r.members = append(r.members, k); !r.rules.GroupRebalance {
		return
	}
	for _, g := range r.groups {
		if g.mayMove = true; g.out == 0 {
			g.owner = nil
		}
	}
}

func (r *reference) leave(k *member) {
	k.left, r.members = true, without(r.members, k)
	for _, g := range r.groups {
		if g.owner == k {
			g.owner = nil
		}
	}
}
