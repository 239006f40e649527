package core

import (
	"sync"
	"time"

	"github.com/cairnmq/cairn/core/fault"
)

// These bound the ids that the store remembers and that no message accounts for.

const (
	day = 24 * time.Hour
	// maxUnknownRollbacks is how many rollbacks of unknown xids a user may have remembered
	// in a vhost in one day.
	maxUnknownRollbacks = 50_000
	// bridgedIDLifetime is how long an id lasts that its bridge has not had forgotten. A
	// bridge that fails leaves a few, and may need them when it is back.
	bridgedIDLifetime = 90 * day
)

// unknownRollbacks counts a vhost's, by user, on one day.
type unknownRollbacks struct {
	mu     sync.Mutex
	day    int64
	byUser map[string]int
}

// countUnknownRollback refuses one past the limit, rather than forget an earlier one.
func (c *Client) countUnknownRollback() error {
	r := &c.vhost.unknownRollbacks
	r.mu.Lock()
	defer r.mu.Unlock()
	if today := c.time() / day.Milliseconds(); today != r.day || r.byUser == nil {
		r.day, r.byUser = today, map[string]int{}
	}
	if r.byUser[c.user] >= maxUnknownRollbacks {
		return fault.New(fault.Limit, "user '%s' has rolled back %d unknown xids in this vhost today, which is the limit", c.user, maxUnknownRollbacks)
	}
	r.byUser[c.user]++
	return nil
}

// expireBridgedIDs gives the ids of bridges a lifetime, now and once a day. To do that as
// each is stored would double the cost of the many that are forgotten at once.
func (b *Broker) expireBridgedIDs() {
	_ = b.store.ExpireKeys(string(rune(idBridged)), b.clock.Now()+bridgedIDLifetime.Milliseconds()) // an error fails the store
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.stopping.Load() {
		b.stopExpiry = b.clock.AfterFunc(day, func() { b.spawn(b.expireBridgedIDs) })
	}
}

func (b *Broker) stopExpiringBridgedIDs() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopExpiry != nil {
		b.stopExpiry()
	}
}
