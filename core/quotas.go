package core

import (
	"sync"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/quota"
)

// quotas holds the limits of vhosts and users, and counts the connections and
// channels that they bound. A vhost counts its own queues.
type quotas struct {
	maxBytes atomic.Pointer[map[string]int64] // by vhost; each send reads it

	mu               sync.Mutex
	set              quota.Set
	vhostConnections tally[*vhost]
	userConnections  tally[string]
	userChannels     tally[string]
}

// tally keeps no key whose count is zero.
type tally[K comparable] map[K]int

func (t *tally[K]) add(key K, n int) {
	if *t == nil {
		*t = tally[K]{}
	}
	if (*t)[key] += n; (*t)[key] == 0 {
		delete(*t, key)
	}
}

// SetQuotas replaces all quotas. What is already over one stays.
func (b *Broker) SetQuotas(set quota.Set) {
	b.quotas.mu.Lock()
	b.quotas.set = set
	b.quotas.maxBytes.Store(maxBytesOf(set))
	b.quotas.mu.Unlock()
	for _, q := range b.allQueues() {
		q.weighDelayed()
	}
}

// Usage is what counts against a vhost's quota.
type Usage struct {
	Connections, Queues int
	Bytes               int64
}

// VhostUsage is zero for a vhost that does not exist.
func (b *Broker) VhostUsage(name string) (u Usage) {
	v := b.vhost(name)
	if v == nil {
		return u
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	b.quotas.mu.Lock()
	defer b.quotas.mu.Unlock()
	return Usage{b.quotas.vhostConnections[v], len(v.queues) - v.replyQueues, v.bytes.Load()}
}

// admit counts a connection. In a protocol that has no channels it is also one channel.
func (q *quotas) admit(c *Client, hasChannels bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if limits := q.set.Vhosts[c.vhost.name]; limits.IsReached(quota.MaxConnections, q.vhostConnections[c.vhost]) {
		return fault.New(fault.Limit, "access to vhost '%s' refused for user '%s': connection limit (%d) is reached (the vhost's max-connections)",
			c.vhost.name, c.user, limits[quota.MaxConnections])
	}
	if limits := q.set.Users[c.user]; limits.IsReached(quota.MaxConnections, q.userConnections[c.user]) {
		return fault.New(fault.Limit, "connection refused for user '%s': user connection limit (%d) is reached (the user's max-connections)",
			c.user, limits[quota.MaxConnections])
	}
	if !hasChannels {
		if err := q.takeChannel(c); err != nil {
			return err
		}
	}
	c.admitted = true
	q.vhostConnections.add(c.vhost, 1)
	q.userConnections.add(c.user, 1)
	return nil
}

// takeChannel needs mu.
func (q *quotas) takeChannel(c *Client) error {
	if limits := q.set.Users[c.user]; limits.IsReached(quota.MaxChannels, q.userChannels[c.user]) {
		return fault.New(fault.Limit, "number of channels opened for user '%s' has reached the maximum allowed user limit of (%d) (the user's max-channels)",
			c.user, limits[quota.MaxChannels])
	}
	c.countedChannels++
	q.userChannels.add(c.user, 1)
	return nil
}

// OpenChannel is NewSession for a protocol in which the client opens as many as it
// likes. Each counts against its user's quota until it closes.
func (c *Client) OpenChannel() (*Session, error) {
	q := &c.broker.quotas
	q.mu.Lock()
	err := q.takeChannel(c)
	q.mu.Unlock()
	if err != nil {
		return nil, c.refused("", err)
	}
	s := c.NewSession()
	s.counted = true
	return s, nil
}

func (s *Session) releaseQuota() {
	if c := s.client; s.counted && c.countedChannels > 0 {
		q := &c.broker.quotas
		q.mu.Lock()
		defer q.mu.Unlock()
		c.countedChannels--
		q.userChannels.add(c.user, -1)
	}
}

// ReleaseQuota stops counting a connection that is ending. Call it before the client
// hears of the end, so that one which connects again at once finds its place free.
func (c *Client) ReleaseQuota() {
	if !c.admitted {
		return
	}
	q := &c.broker.quotas
	q.mu.Lock()
	defer q.mu.Unlock()
	q.vhostConnections.add(c.vhost, -1)
	q.userConnections.add(c.user, -1)
	q.userChannels.add(c.user, -c.countedChannels)
	c.admitted, c.countedChannels = false, 0
}

// checkQueueQuota refuses a user's new queue in a vhost that has its fill. The broker's
// own are never refused: a message may be waiting for an error queue, and a start for a
// configured one. The caller holds vhost.mu.
func (c *Client) checkQueueQuota(name string) error {
	v, q := c.vhost, &c.broker.quotas
	q.mu.Lock()
	defer q.mu.Unlock()
	if limits := q.set.Vhosts[v.name]; c.login != nil && limits.IsReached(quota.MaxQueues, len(v.queues)-v.replyQueues) {
		return fault.New(fault.Limit, "cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached (the vhost's max-queues)",
			name, v.name, limits[quota.MaxQueues])
	}
	return nil
}
