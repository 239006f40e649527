package core

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// A consumer that gives a message back may add headers to it, its remarks. To store those
// would cost the message its place in its queue. So they are kept in memory, shown on its
// redeliveries, and stored once it is a dead letter.

// remarksBytes is the size of each of the two generations of remarks. When the newer is full,
// the older is forgotten. That is also how those of acked messages go.
const remarksBytes = 8 << 20

// The most remarks on one message. Past that, new ones replace all the earlier ones.
const maxRemarks, maxRemarkBytes = 64, 16 << 10

func remarksFit(headers props.Table) bool {
	n := 0
	for range headers.All() {
		n++
	}
	return n <= maxRemarks && len(headers) <= maxRemarkBytes
}

type remarkKey struct {
	queue   uint64
	message MessageID // the broker's: see Consumer.namesByAssignedID
}

// remarks are the whole broker's.
type remarks struct {
	used atomic.Bool // spares most brokers the lock

	mu           sync.Mutex
	newer, older map[remarkKey]props.Table
	bytes        int // in newer
}

// Remark adds headers to the messages of the open deliveries in a range. Call it before Settle.
func (s *Session) Remark(r Range, headers props.Table) error {
	if !remarksFit(headers) {
		return fault.New(fault.Limit, "a consumer may add at most %d headers of %d bytes in all to a message", maxRemarks, maxRemarkBytes)
	}
	b := s.client.broker
	headers = headers.Without("x-death") // the broker trusts a dead letter's history
	s.client.outbox.locked(func() {
		for d := range s.unsettled.inRange(r) {
			if k := d.consumer; !k.spec.Browse && k.position == nil {
				b.remarks.add(remarkKey{k.queue.store.ID(), d.id}, headers)
			}
		}
	})
	return nil
}

func (r *remarks) add(key remarkKey, headers props.Table) {
	const overhead = 128
	r.used.Store(true)
	r.mu.Lock()
	defer r.mu.Unlock()
	all := r.find(key)
	for name := range headers.All() {
		all = all.Without(string(name))
	}
	if all = slices.Concat(all, headers); !remarksFit(all) {
		all = headers
	}
	if r.newer == nil || r.bytes >= remarksBytes {
		r.newer, r.older, r.bytes = map[remarkKey]props.Table{}, r.newer, 0
	}
	r.newer[key], r.bytes = all, r.bytes+cap(all)+overhead
}

func (r *remarks) find(key remarkKey) props.Table {
	if headers, ok := r.newer[key]; ok {
		return headers
	}
	return r.older[key]
}

// remarked gives a message of q with its remarks, if those keep it within max-headers.
func (q *queueHost) remarked(m *Message) *Message {
	r := &q.broker.remarks
	if !r.used.Load() {
		return m
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	headers := r.find(remarkKey{q.store.ID(), m.ID})
	if len(headers) == 0 || m.HeadSize()+len(headers) > q.broker.limits.Load().MaxHeaders {
		return m
	}
	return m.WithHeaders(headers)
}
