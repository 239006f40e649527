// Package txn is the registry of a vhost's XA transactions: which xids exist, what
// state each is in, and who may act on it next. What a transaction holds is its
// owner's business. It is not offered as Go API.
//
//	Enter ─► open ─ Take ─► being prepared ─ Add, MarkDurable ─► prepared ─ Remove ─► gone
//	          │ ▲                └─ committed in one phase, or rolled back ─────────► gone
//	          └─┘ End, Enter
//
// An open branch is only in memory, and ends with any connection that has worked in it.
package txn

import (
	"sync"

	"github.com/cairnmq/cairn/core/fault"
)

// No timer resolves a prepared transaction, so these bound the memory that the
// forgotten ones of a vhost can take.
const (
	MaxPrepared = 100_000
	MaxWeight   = 1_000_000 // the deliveries, queues and exchanges that they name
)

// Registry holds open branches, whose work is in Parts, and Prepared transactions.
// The zero value is empty. Its lock is held for no call to other code.
type Registry[Part, Prepared any] struct {
	mu       sync.Mutex
	open     map[string]*Branch[Part]
	byClient map[uint64]map[*Branch[Part]]struct{}
	prepared map[string]*record[Prepared]
	weight   int
	busy     map[string]chan struct{}
	lost     lostBranches
}

type record[Prepared any] struct {
	transaction Prepared
	weight      int
	durable     bool
}

func (r *Registry[Part, Prepared]) lock() {
	if r.mu.Lock(); r.open == nil {
		r.open, r.byClient = map[string]*Branch[Part]{}, map[uint64]map[*Branch[Part]]struct{}{}
		r.prepared, r.busy = map[string]*record[Prepared]{}, map[string]chan struct{}{}
	}
}

// Acquire waits until nobody else prepares or resolves an xid, and gives what is
// prepared under it, if anything. The caller keeps it until its own work is durable,
// so what the store says of the xid is final.
func (r *Registry[Part, Prepared]) Acquire(xid string) (p Prepared, release func()) {
	r.lock()
	defer r.mu.Unlock()
	for busy := r.busy[xid]; busy != nil; busy = r.busy[xid] {
		r.mu.Unlock()
		<-busy
		r.mu.Lock()
	}
	done := make(chan struct{})
	r.busy[xid] = done
	if found := r.prepared[xid]; found != nil {
		p = found.transaction
	}
	return p, func() {
		r.lock()
		defer r.mu.Unlock()
		delete(r.busy, xid)
		close(done)
	}
}

// Add enters a transaction that is being prepared, unless that would pass a limit.
func (r *Registry[Part, Prepared]) Add(xid string, p Prepared, weight int) error {
	r.lock()
	defer r.mu.Unlock()
	switch {
	case len(r.prepared) >= MaxPrepared:
		return fault.New(fault.Limit, "%d transactions are prepared, which is the limit: resolve some", MaxPrepared)
	case r.weight+weight > MaxWeight:
		return fault.New(fault.Limit, "prepared transactions would hold more than the limit of %d deliveries, "+
			"queues and exchanges: resolve some, or prepare less at once", MaxWeight)
	}
	r.prepared[xid], r.weight = &record[Prepared]{p, weight, false}, r.weight+weight
	return nil
}

// Recover enters a transaction from the store. It met the limits when it was prepared.
func (r *Registry[Part, Prepared]) Recover(xid string, p Prepared, weight int) {
	r.lock()
	defer r.mu.Unlock()
	r.prepared[xid], r.weight = &record[Prepared]{p, weight, true}, r.weight+weight
}

// MarkDurable ends the first phase of a transaction that has been added.
func (r *Registry[Part, Prepared]) MarkDurable(xid string) {
	r.lock()
	defer r.mu.Unlock()
	r.prepared[xid].durable = true
}

// Remove forgets a transaction that has been added.
func (r *Registry[Part, Prepared]) Remove(xid string) {
	r.lock()
	defer r.mu.Unlock()
	r.weight -= r.prepared[xid].weight
	delete(r.prepared, xid)
}

// Count includes the transactions that are being prepared.
func (r *Registry[Part, Prepared]) Count() int {
	r.lock()
	defer r.mu.Unlock()
	return len(r.prepared)
}

// Durable gives the transactions whose first phase is over, in no order.
func (r *Registry[Part, Prepared]) Durable() (list []Prepared) {
	r.lock()
	defer r.mu.Unlock()
	for _, p := range r.prepared {
		if p.durable {
			list = append(list, p.transaction)
		}
	}
	return list
}
