package workload

import (
	"github.com/cairnmq/cairn/conformance/crash/internal/ledger"
	"github.com/cairnmq/cairn/conformance/internal/client"
)

// Mix picks some roles. At least one of them never runs out of work.
func (w *Workload) Mix() []Role {
	// Publishers write far more often than workers do, so in half of the loads
	// the workers feed themselves, and faults fall among transactions.
	roles := []Role{pick(w.random, publisher, worker("in", toIn, fanOut))}
	others := []Role{
		publisher, worker("in", toIn, toOut), worker("in", fanOut, toJobs), worker("left", toOut, toBrief),
		coordinator, coordinator, retrier, consumer("right"), consumer(pick(w.random, "out", "failed", "expired", subscribers[0])), owner,
		relay(w.anyProtocol()), announcer, replayer, leaver, Failover,
	}
	for _, i := range w.random.Perm(len(others))[:2+w.random.IntN(3)] {
		roles = append(roles, others[i])
	}
	return roles
}

// publisher sends to any queue, and repeats sends that have a duplicate id,
// whoever made them and whatever became of them.
var publisher = Role{name: "publisher", prepare: func(a *actor) (func() error, error) {
	return func() error {
		if again, ok := a.w.recentRepeat(a.random.IntN(40)); ok && a.oneIn(3) && a.protocol.CanSend(again.route.to, again.message.wire) == nil {
			return a.publish(again.route, again.message)
		}
		r := pick(a.random, toIn, toIn, fanOut, toOut, toJobs, toBrief)
		return a.publish(r, a.several(r, 5)...)
	}, nil
}}

func (w *Workload) recentRepeat(age int) (repeat, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.repeatable) == 0 {
		return repeat{}, false
	}
	return w.repeatable[len(w.repeatable)-1-age%len(w.repeatable)], true
}

// consumer acks outside transactions. Only STOMP and OpenWire can say that such an ack is durable.
func consumer(queue string) Role {
	return Role{name: "consumer", prepare: func(a *actor) (func() error, error) {
		from, err := a.subscribe(queue, client.Options{Prefetch: 4})
		return func() error {
			op := a.w.Request(a.name)
			err := from.take(op)
			if err == nil && (a.protocol == client.STOMP || a.protocol == client.OpenWire) {
				op.Confirmed()
			}
			return err
		}, err
	}}
}

// stockAndSubscribe sees to it that a transacted consumer has work.
func (a *actor) stockAndSubscribe(queue string) (source, error) {
	stock := a.plainOnes(12)
	for i := range stock {
		stock[i].traits.Unordered = queue == "jobs"
	}
	if err := a.publish(direct(queue), stock...); err != nil {
		return source{}, err
	}
	return a.subscribe(queue, client.Options{Transacted: true, Prefetch: 2 + a.random.IntN(4)})
}

// transact opens a transaction that takes some messages and sends others. With an xid
// it is a branch, whose sends may arrive in any order with those of other branches.
func (a *actor) transact(from source, xid string, routes ...route) (*ledger.Op, error) {
	tx, begin := a.w.Begin(a.name), a.TryBegin
	if xid != "" {
		begin = func() error { return a.TryBeginBranch(xid) }
	}
	if err := begin(); err != nil {
		return nil, err
	}
	for range 1 + a.random.IntN(2) {
		if err := from.take(tx); err != nil {
			return nil, err
		}
	}
	for _, r := range routes {
		messages := a.several(r, 3)
		for i := range messages {
			messages[i].traits.Unordered = messages[i].traits.Unordered || xid != ""
		}
		if err := a.send(tx, r, messages...); err != nil {
			return nil, err
		}
	}
	return tx, nil
}

func (a *actor) commit(tx *ledger.Op) error {
	tx.Commit()
	err := a.TryCommit()
	if err == nil {
		tx.Confirmed()
	}
	return err
}

// worker moves messages in transactions that mostly commit.
func worker(queue string, routes ...route) Role {
	return Role{name: "worker", prepare: func(a *actor) (func() error, error) {
		from, err := a.stockAndSubscribe(queue)
		return func() error {
			tx, err := a.transact(from, "", routes...)
			if err != nil {
				return err
			}
			if a.oneIn(8) {
				return a.TryRollback()
			}
			return a.commit(tx)
		}, err
	}}
}

// Splitter accepts one message and sends two, in each AMQP 1.0 transaction.
var Splitter = Role{name: "splitter", protocol: client.AMQP10, prepare: func(a *actor) (func() error, error) {
	from, err := a.stockAndSubscribe("in")
	return func() error {
		tx := a.w.Begin(a.name)
		if err := a.TryBegin(); err != nil {
			return err
		}
		if err := from.take(tx); err != nil {
			return err
		}
		for _, r := range []route{toIn, toOut} { // the first, so that it does not run out of work
			if err := a.send(tx, r, a.plain()); err != nil {
				return err
			}
		}
		return a.commit(tx)
	}, err
}}

// retrier mostly fails, so that jobs wait, come again and reach the error queue.
var retrier = Role{name: "retrier", prepare: func(a *actor) (func() error, error) {
	from, err := a.stockAndSubscribe("jobs")
	return func() error {
		if a.oneIn(2) {
			d, _, err := from.receive()
			if err != nil {
				return err
			}
			if !a.protocol.Has(client.NamedFailure) {
				return pick(a.random, a.TryReject, a.TryRequeue)(d)
			}
			return a.TryFail(d, pick(a.random, "Fatal", "Timeout"))
		}
		tx, err := a.transact(from, "", toOut)
		if err != nil {
			return err
		}
		if a.oneIn(3) {
			return a.commit(tx)
		}
		return a.TryRollback()
	}, err
}}

// owner fills a queue, deletes it and makes it again. A load has one at most.
var owner = Role{name: "owner", prepare: func(a *actor) (func() error, error) {
	ch, err := a.openChannel()
	if err != nil {
		return nil, err
	}
	return func() error {
		if !a.oneIn(3) {
			return a.publish(toScratch, a.several(toScratch, 5)...)
		}
		deletion := a.w.Delete(a.name, scratch)
		if _, err := ch.QueueDelete(scratch, false, false, false); err != nil {
			return client.AsRefusal(err)
		}
		deletion.Confirmed()
		return makeScratch(ch)
	}, makeScratch(ch)
}}

// Flood adds bodies of this size to a queue, one at a time.
func Flood(size int) Role {
	return Role{name: "flood", prepare: func(a *actor) (func() error, error) {
		return func() error { return a.publish(toIn, a.sized(size)) }, nil
	}}
}

// Drain empties the queue that Flood fills, one message at a time, and sends nothing.
var Drain = Role{name: "drain", prepare: func(a *actor) (func() error, error) {
	from, err := a.subscribe("in", client.Options{Prefetch: 16})
	return func() error {
		tx := a.w.Begin(a.name)
		if err := a.TryBegin(); err != nil {
			return err
		}
		if err := from.take(tx); err != nil {
			return err
		}
		return a.commit(tx)
	}, err
}}
