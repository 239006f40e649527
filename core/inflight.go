package core

import (
	"sync"

	"github.com/cairnmq/cairn/core/fault"
)

// Open transactions, partly read messages and large commits on their way to the disk
// are in memory outside the queues' budget. Limits.MaxInFlightBytes bounds their sum.
//
// A client may hold only up to a multiple of what is still free. So the more is taken,
// the smaller the clients that are refused, and those that hold much always leave room
// for those that need little.
const (
	// unchargedBytes is what any client may hold. It is about a read buffer.
	unchargedBytes = 256 << 10
	// chargeStep spares most operations the broker's lock.
	chargeStep      = 64 << 10
	heldPerFreeByte = 4
)

// inFlightPool is that sum.
type inFlightPool struct {
	mu    sync.Mutex
	used  int64
	freed chan struct{} // closed when some is given back; nil while nobody waits
}

// add is for bytes that cannot be refused, and for giving some back.
func (p *inFlightPool) add(bytes int64) {
	if bytes == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used += bytes; bytes < 0 && p.freed != nil {
		close(p.freed)
		p.freed = nil
	}
}

// take adds bytes for a client that will then hold so many, and may have the pool
// filled up to limit. If there is no room it gives a channel to wait on.
func (p *inFlightPool) take(bytes, held, limit int64) (freed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held/heldPerFreeByte <= limit-p.used-bytes {
		p.used += bytes
		return nil
	}
	if p.freed == nil {
		p.freed = make(chan struct{})
	}
	return p.freed
}

func (p *inFlightPool) size() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

func chargeFor(held int64) int64 {
	if held <= unchargedBytes {
		return 0
	}
	return held / chargeStep * chargeStep
}

// chargeForUnit leaves out what any client may have on its way to the disk.
func chargeForUnit(weight int64) int64 { return max(0, weight-maxInFlightBytes) }

// holding is one client's part. Another client may end its part of an XA branch.
type holding struct {
	mu        sync.Mutex
	tx, input int64
	charged   int64
}

// hold changes what the client holds, unless that is more than there is room for. Then it
// gives a channel to wait on. The caller holds holding.mu.
func (c *Client) hold(tx, input int64) (freed <-chan struct{}) {
	h, pool := &c.holding, &c.broker.inFlight
	charge := chargeFor(tx + input)
	if limit := c.broker.limits.Load().MaxInFlightBytes; charge <= h.charged || c.login == nil {
		pool.add(charge - h.charged)
	} else if tx > h.tx {
		// The message that the transaction gains has just left the input.
		freed = pool.take(charge-h.charged, tx, limit+input)
	} else {
		freed = pool.take(charge-h.charged, tx+input, limit)
	}
	if freed == nil {
		h.tx, h.input, h.charged = tx, input, charge
	}
	return freed
}

func (b *Broker) errInFlight() error {
	return fault.New(fault.Limit, "open transactions and partly read messages have reached the broker's limit of %d bytes (max-in-flight-bytes): "+
		"try again, or send less at a time", b.limits.Load().MaxInFlightBytes)
}

// HoldInput says how much memory the connection's partly read messages are about to take.
// If it is refused, the channel is closed once another try may succeed.
func (c *Client) HoldInput(bytes int64) (freed <-chan struct{}, err error) {
	c.holding.mu.Lock()
	defer c.holding.mu.Unlock()
	if freed = c.hold(c.holding.tx, bytes); freed != nil {
		err = c.broker.errInFlight()
	}
	return freed, err
}

// holdTx changes what the client's transactions hold. Only growth can be refused.
func (c *Client) holdTx(change int64) error {
	h := &c.holding
	h.mu.Lock()
	defer h.mu.Unlock()
	if limit := c.broker.limits.Load().MaxTxBytes; change > 0 && h.tx+change > limit {
		return fault.New(fault.Limit,
			"the open transactions of this connection are larger than the limit of %d bytes (max-transaction-size): commit more often", limit)
	}
	if c.hold(h.tx+change, h.input) != nil {
		return c.broker.errInFlight()
	}
	return nil
}
