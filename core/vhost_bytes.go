package core

import (
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/quota"
)

// A vhost's max-bytes bounds what its queues, streams and prepared transactions hold. Only
// clients' sends are refused: the broker's own moves would otherwise lose messages.

// recordBytes is about what the store keeps for a message beside its properties and body.
const recordBytes = 64

// quotaWeight is what a message counts in each queue.
func quotaWeight(m *Message) int64 { return m.Size() + recordBytes }

// queueWeight is a queue's part of vhost.bytes. The store has the sum of its bodies. That
// of its properties is an estimate, which leaves out the messages from before the start.
type queueWeight struct {
	count, properties int64
	reported          int64
}

func (w *queueWeight) add(m *Message) {
	w.count, w.properties = w.count+1, w.properties+int64(m.HeadSize())
}

// reweigh brings the vhost's sum up to date. The queue is locked.
func (q *queueHost) reweigh() {
	w, held := &q.weight, q.state.Held()
	if q.stream != nil {
		held = q.stream.Stats().Held
	}
	held.Count += q.shelves.count()
	held.Bytes += max(0, q.shelves.delayed.Bytes) + max(0, q.shelves.stuck.Bytes)
	if held.Count < w.count {
		w.properties = int64(float64(w.properties) * float64(held.Count) / float64(w.count))
	}
	w.count = held.Count
	q.report(held.Bytes + w.properties + held.Count*recordBytes)
}

func (q *queueHost) report(weight int64) {
	if change := weight - q.weight.reported; change != 0 {
		q.weight.reported = weight
		q.vhost.bytes.Add(change)
	}
}

// maxBytes gives the vhost's quota, if it has one.
func (v *vhost) maxBytes() (limit int64, limited bool) {
	if limits := v.broker.quotas.maxBytes.Load(); limits != nil {
		limit, limited = (*limits)[v.name]
	}
	return limit, limited
}

// maxBytesOf gives nil if no vhost has one.
func maxBytesOf(set quota.Set) *map[string]int64 {
	limits := map[string]int64{}
	for name, q := range set.Vhosts {
		if limit, limited := q[quota.MaxBytes]; limited && limit >= 0 {
			limits[name] = limit
		}
	}
	if len(limits) == 0 {
		return nil
	}
	return &limits
}

// reserveBytes counts what the client is about to add to its vhost, until its work so far
// has completed and the queues count it.
func (c *Client) reserveBytes(bytes int64) error {
	reserved, err := c.vhost.reserve(bytes)
	if reserved {
		c.work().reservedBytes += bytes
	}
	return err
}

// reserve is false without an error if there is nothing to count.
func (v *vhost) reserve(bytes int64) (reserved bool, err error) {
	limit, limited := v.maxBytes()
	if !limited || bytes <= 0 {
		return false, nil
	}
	if used := v.bytes.Add(bytes); used > limit {
		v.bytes.Add(-bytes)
		return false, fault.New(fault.Full, "vhost '%s' is full: it holds %d bytes, and its max-bytes is %d: consume or delete messages, or raise that limit",
			v.name, used-bytes, limit)
	}
	return true, nil
}

// reserveFor is reserveBytes for a schedule's firings, and is false if the vhost is full.
func (v *vhost) reserveFor(u *unit, bytes int64) bool {
	reserved, err := v.reserve(bytes)
	if reserved {
		u.after = append(u.after, func() { v.bytes.Add(-bytes) })
	}
	return err == nil
}

// sentBytes is what the work's sends weigh.
func (w *txWork) sentBytes() (bytes int64) {
	for i := range w.sends {
		bytes += quotaWeight(w.sends[i].Message) * int64(len(w.sends[i].queues))
	}
	return bytes
}

// reserveBytes sets the acks off against the sends, so that a worker can go on in a full vhost.
func (w *txWork) reserveBytes() error {
	if _, limited := w.client.vhost.maxBytes(); !limited {
		return nil
	}
	bytes := w.sentBytes()
	for _, t := range w.parts {
		bytes -= t.ackedBytes
	}
	return w.client.reserveBytes(bytes)
}

// weighPrepared counts the transactions that a start has found.
func (b *Broker) weighPrepared() {
	for _, v := range b.allVhosts() {
		for _, p := range v.xa.Durable() {
			_, _ = b.store.Meta(xaKey(recordSends, v.name, p.xid), func(sends []byte) error { // an error fails the store
				p.bytes = int64(len(sends))
				return nil
			})
			v.bytes.Add(p.bytes)
		}
	}
}

// VhostBytes gives what counts against a vhost's max-bytes.
func (b *Broker) VhostBytes(name string) int64 {
	if v := b.vhost(name); v != nil {
		return v.bytes.Load()
	}
	return 0
}
