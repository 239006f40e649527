package core

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/stream"
)

const outcomeMemory = 7 * 24 * time.Hour

// prepared is a transaction between its two phases. Its messages are only in
// the store. No timer resolves it, and nothing in it changes once it is durable.
type prepared struct {
	xid, user   string
	preparedAt  int64
	sendCount   int
	bytes       int64                       // what its sends count against the vhost's max-bytes
	exchanges   []string                    // that it published to
	pins        map[*queueHost]queue.Amount // each is pinned
	settlements []preparedSettlement
	retried     []delivery // those of the settlements whose clients retry by themselves; not stored
}

func (p *prepared) weight(settlements int) int { return settlements + len(p.pins) + len(p.exchanges) }

// preparedSettlement is a delivery that the transaction settles if it commits.
type preparedSettlement struct {
	queued
	errorName string
	fallback  string // its consumer's FallbackErrorQueue
	outcome   Outcome
	position  *stream.Position // its consumer's, in a stream
}

// outcome gives idCommitted, idRolledBack, or 0 if the xid has none.
func (c *Client) outcome(xid string) (byte, error) {
	for _, outcome := range []byte{idCommitted, idRolledBack} {
		if known, err := c.broker.store.Knows(string(xaKey(outcome, c.vhost.name, xid)), c.time()); known || err != nil {
			// A failed store may show an outcome that never reached the disk.
			return outcome, cmp.Or(err, c.broker.store.Err())
		}
	}
	return 0, nil
}

// BranchState is what the broker knows of an xid.
type BranchState uint8

// The states. A branch that was committed in one phase is unknown.
const (
	BranchUnknown BranchState = iota
	BranchOpen
	BranchPrepared
	BranchCommitted
	BranchRolledBack
)

// BranchState waits for a prepare or a resolve of the xid that is under way.
func (c *Client) BranchState(xid string) (BranchState, error) {
	if c.vhost.xa.IsOpen(xid) {
		return BranchOpen, nil
	}
	p, release := c.vhost.xa.Acquire(xid)
	defer release()
	if p != nil {
		return BranchPrepared, nil
	}
	switch outcome, err := c.outcome(xid); outcome {
	case idCommitted:
		return BranchCommitted, err
	case idRolledBack:
		return BranchRolledBack, err
	default:
		return BranchUnknown, err
	}
}

func errResolved(xid string, outcome byte) error {
	if outcome == idCommitted {
		return fault.New(fault.Resolved, "transaction %q has been committed", xid)
	}
	return fault.New(fault.Resolved, "transaction %q has been rolled back", xid)
}

// prepare is the first phase. It returns once that is durable.
func (w *txWork) prepare(xid string) error {
	c, registry := w.client, &w.client.vhost.xa
	if !utf8.ValidString(xid) { // xa.recover could not name it
		return errCommit(fault.Invalid, fmt.Errorf("the xid %q is not UTF-8 text: encode it, as hex for example", cut(xid)))
	}
	old, release := registry.Acquire(xid)
	defer release()
	switch outcome, err := c.outcome(xid); {
	case err != nil:
		return err
	case outcome != 0:
		return errCommit(fault.Resolved, errResolved(xid, outcome))
	case old != nil:
		return errCommit(fault.DuplicateXID, fmt.Errorf("a transaction is already prepared as %q: use a new xid", xid))
	}
	p := &prepared{xid: xid, user: c.user, preparedAt: c.time(), sendCount: len(w.sends), pins: map[*queueHost]queue.Amount{}}
	if err := c.vhost.register(p, w); err != nil {
		p.unpin()
		return errCommit(fault.KindOf(err), err)
	}
	if err := w.handOver(p); err != nil {
		registry.Remove(xid)
		p.unpin()
		return err
	}
	u := c.work()
	u.batch.SetMeta(xaKey(recordPrepared, c.vhost.name, xid), p.append(nil))
	u.batch.SetMeta(xaKey(recordSends, c.vhost.name, xid), c.appendSends(nil, w.sends))
	err := c.Wait()
	if err == nil {
		p.bytes = w.sentBytes()
		c.vhost.bytes.Add(p.bytes)
		registry.MarkDurable(xid)
	}
	return err
}

// register keeps the vhost, and the queues that w sends to, from being deleted. It
// comes before those queues are asked, so that their answers hold.
func (v *vhost) register(p *prepared, w *txWork) error {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if v.deleted {
		return errNoVhost(fault.NotAllowed, v.name)
	}
	exchanges := map[string]struct{}{}
	for i := range w.sends {
		exchanges[w.sends[i].Message.Exchange] = struct{}{}
		for _, q := range w.sends[i].queues {
			if current := v.queues[q.name]; current != nil {
				p.pin(current, queue.Amount{})
			}
		}
	}
	p.exchanges = slices.Collect(maps.Keys(exchanges))
	return v.xa.Add(p.xid, p, p.weight(w.decisions()))
}

// handOver gives p the work's deliveries, and room for its sends.
func (w *txWork) handOver(p *prepared) error {
	if err := w.admit(false); err != nil {
		return err
	}
	w.retried = &p.retried
	settlements, err := w.claim(nil)
	if err != nil {
		unreserve(w.sends)
		return err
	}
	u := w.client.work()
	for _, s := range settlements {
		if k := s.consumer; !k.spec.Browse {
			p.settlements = append(p.settlements, preparedSettlement{queued{k.queue, s.entry}, s.errorName, k.spec.FallbackErrorQueue, s.outcome, k.position})
			p.pin(k.queue, queue.Amount{})
		}
		s.prepared = true
		u.settlements = append(u.settlements, s)
	}
	for i := range w.sends {
		send := &w.sends[i]
		for j, q := range send.queues {
			var reserved queue.Amount
			if send.answers[j] == admittedWithRoom {
				reserved = queue.Amount{Count: 1, Bytes: int64(len(send.Message.Body))}
			}
			p.pin(q, reserved)
		}
	}
	return nil
}

// pin pins a queue, once, and notes room that it has reserved.
func (p *prepared) pin(q *queueHost, more queue.Amount) {
	r, held := p.pins[q]
	if !held {
		q.pin(+1)
	}
	p.pins[q] = r.Plus(more)
}

func (p *prepared) unpin() {
	for q := range p.pins {
		if q.pin(-1); q.autoDelete && !q.broker.stopping.Load() {
			q.autoDeleteIfUnused()
		}
	}
}

// pin counts the transactions that keep a queue from being deleted. An
// exclusive queue still goes with its owner, since nobody else could read it.
func (q *queueHost) pin(change int) {
	q.update(func() { q.usage.prepared, q.usage.at = q.usage.prepared+change, q.now })
}

// checkUnpinned needs the queue's lock.
func (q *queueHost) checkUnpinned() error {
	if q.usage.prepared > 0 {
		return fault.New(fault.InUse, "%s is in use by %d prepared transactions: commit them or roll them back first", q, q.usage.prepared)
	}
	return nil
}

// mayResolve lets in the user who prepared it, and any who could have.
func (c *Client) mayResolve(p *prepared) error {
	if c.user == p.user {
		return nil
	}
	for _, name := range p.exchanges {
		if err := c.checkExchange(auth.Write, name); err != nil {
			return err
		}
	}
	for _, v := range p.settlements {
		if err := c.checkQueue(auth.Read, v.queue.name); err != nil {
			return err
		}
	}
	return nil
}

// Resolve commits a prepared transaction or rolls it back, and returns once
// that is durable. Repeating it succeeds, and so does the rollback of an unknown
// xid, which can then not be prepared. A rollback also ends an open branch.
func (c *Client) Resolve(xid string, commit bool) error {
	wasOpen := c.vhost.xa.IsOpen(xid)
	if !commit {
		parts, err := c.vhost.xa.Abort(xid, c.user)
		if err != nil {
			return c.refused(xid, err)
		}
		c.rollbackParts(parts)
	}
	p, release := c.vhost.xa.Acquire(xid)
	defer release()
	wanted := byte(idRolledBack)
	if commit {
		wanted = idCommitted
	}
	var kept []delivery
	if p != nil {
		if err := cmp.Or(c.mayResolve(p), c.Wait()); err != nil {
			return err
		}
		if !commit {
			kept = c.stillHeld(p.retried)
		}
		if err := c.secondPhase(p, commit, kept); err != nil {
			return err
		}
		c.recordResolution(p, commit)
	} else {
		switch outcome, err := c.outcome(xid); {
		case err != nil || outcome == wanted:
			return err
		case outcome != 0:
			return errResolved(xid, outcome)
		case commit:
			return fault.New(fault.UnknownXID, "no transaction is prepared as %q", xid)
		case !wasOpen:
			if err := c.countUnknownRollback(); err != nil {
				return err
			}
		}
	}
	u := c.work()
	u.batch.Remember(string(xaKey(wanted, c.vhost.name, xid)), c.time(), c.time()+outcomeMemory.Milliseconds())
	if err := c.Wait(); err != nil || p == nil {
		return err
	}
	c.vhost.xa.Remove(xid)
	if c.vhost.bytes.Add(-p.bytes); !commit {
		c.takeBackRolledBack(kept)
		for q, r := range p.pins {
			q.addReserved(queue.Amount{Count: -r.Count, Bytes: -r.Bytes})
		}
	}
	p.unpin()
	return nil
}

// secondPhase adds a prepared transaction's outcome to the client's unit. It leaves the
// kept deliveries unsettled.
func (c *Client) secondPhase(p *prepared, commit bool, kept []delivery) error {
	var sends []txSend
	if commit {
		var err error
		if sends, err = c.loadSends(p); err != nil {
			return err
		}
	}
	u := c.work()
	recallIDs(p.settlements)
	var holder *Consumer // stands for the one that had the deliveries
	isKept := make(map[*queue.Entry]bool, len(kept))
	for i := range kept {
		isKept[kept[i].entry] = true
	}
	for _, v := range p.settlements {
		if isKept[v.entry] {
			continue
		}
		if holder == nil || holder.queue != v.queue || holder.spec.FallbackErrorQueue != v.fallback || holder.position != v.position {
			holder = &Consumer{spec: ConsumerSpec{FallbackErrorQueue: v.fallback}, queue: v.queue, position: v.position}
		}
		if !commit {
			v.outcome = Failed
		}
		u.settlements = append(u.settlements, settlement{consumer: holder, entry: v.entry, errorName: v.errorName, outcome: v.outcome, undone: !commit})
	}
	if commit {
		u.commitTx(sends, u.settlements, c.time())
	} else {
		// The moves to error queues are made in parts. The first has the outcome,
		// and a crash after it leaves the other messages in their queues.
		c.broker.totals.rollbacks.Add(1)
	}
	u.batch.DeleteMeta(xaKey(recordPrepared, c.vhost.name, p.xid))
	u.batch.DeleteMeta(xaKey(recordSends, c.vhost.name, p.xid))
	return nil
}

func (q *queueHost) addReserved(change queue.Amount) {
	q.locked(func() { q.state.AddReserved(change) })
}

// PreparedTx describes a prepared transaction.
type PreparedTx struct {
	Vhost, Xid, User string
	PreparedAt       int64 // epoch milliseconds
	Sends, Acks      int
}

// Prepared lists the vhost's prepared transactions that the client may
// resolve, the oldest first.
func (c *Client) Prepared() []PreparedTx {
	var list []PreparedTx
	for _, p := range c.vhost.xa.Durable() {
		if c.mayResolve(p) == nil {
			list = append(list, PreparedTx{c.vhost.name, p.xid, p.user, p.preparedAt, p.sendCount, len(p.settlements)})
		}
	}
	slices.SortFunc(list, func(a, b PreparedTx) int {
		return cmp.Or(cmp.Compare(a.PreparedAt, b.PreparedAt), cmp.Compare(a.Xid, b.Xid))
	})
	return list
}

// replyWithPrepared answers xa.recover.
func (c *Client) replyWithPrepared(request *message.Accepted) error {
	asked := request.Message.View()
	if len(asked.ReplyTo) == 0 {
		return fault.New(fault.Invalid, "the xa.recover verb needs reply-to, naming the queue for its answer")
	}
	xids := []string{}
	for _, p := range c.Prepared() {
		xids = append(xids, p.Xid)
	}
	body, err := json.Marshal(xids)
	if err != nil {
		return err
	}
	answer := props.View{
		Flags:       props.HasContentType | asked.Flags&props.HasCorrelationID,
		ContentType: []byte("application/json"), CorrelationID: asked.CorrelationID,
	}
	var a message.Accepted
	if err := c.accept(&Publishing{RoutingKey: string(asked.ReplyTo), Props: answer.AppendTo(nil), Body: body}, &a); err != nil {
		return err
	}
	queues, err := c.route(&a)
	if err != nil {
		return err
	}
	if len(queues) == 0 {
		return c.vhost.errNoQueue(a.Message.RoutingKey)
	}
	return c.send(&a, queues)
}
