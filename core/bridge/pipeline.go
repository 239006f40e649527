package bridge

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cairnmq/cairn/core"
)

// forgetDelay is how long ids wait for a batch to travel with.
const forgetDelay = time.Second

// batch is one transaction at the target. An empty one checks the connections.
type batch struct {
	messages  []Message
	forwarded int // how many of them go to the target
	forget    []string
	timeout   *time.Timer
	unsent    bool // Send failed
}

// pipeline moves batches while both ends are connected. feed owns the fields
// that the other steps do not get through a channel.
type pipeline struct {
	*runner
	target    *targetEnd
	converter converter
	usedIDs   usedIDs

	slots     chan struct{} // one for each batch that may overlap
	sent      chan *batch
	committed chan *batch

	idle      *time.Timer
	interval  <-chan time.Time // runs while a batch is filling
	forgetDue <-chan time.Time
	out       []core.Message
	paused    bool     // the source has been asked for no more
	ids       []string // of those in out
}

func (r *runner) newPipeline(target *targetEnd, qos QoS) *pipeline {
	overlap := 1
	// Only a Cairn keeps overlapping batches in order when one fails. At
	// at-most-once a refused batch is sent again, so it must be the only one in flight.
	if r.spec.Async && target.Traits().CairnID != "" && qos != AtMostOnce {
		overlap = min(r.spec.window()/r.spec.BatchSize, MaxOverlap)
	}
	return &pipeline{
		runner: r, target: target,
		converter: converter{spec: &r.spec, qos: qos, target: target.Traits(), from: r.sourcePlace, to: r.place(r.spec.Target, target.Traits())},
		slots:     make(chan struct{}, overlap), sent: make(chan *batch, overlap+1),
		committed: make(chan *batch, r.spec.window()), idle: time.NewTimer(r.spec.IdleMaximum),
	}
}

// run returns when the bridge is stopped, a connection ends, or a message cannot be
// forwarded, which is the error. Batches on their way finish if they can, and
// what was not committed is then back in the inbox.
func (p *pipeline) run() error {
	defer p.idle.Stop()
	for _, id := range p.ackedIDs.unforgotten() {
		p.usedIDs.add(id)
	}
	var (
		steps  sync.WaitGroup
		failed []*batch
	)
	steps.Go(func() { failed = p.confirm() })
	steps.Go(p.acknowledge)
	err := p.feed()
	close(p.sent)
	steps.Wait()
	p.takeBack(failed)
	p.forgetTheRest()
	return err
}

func (p *pipeline) feed() error {
	// At at-most-once a batch is acked before it is sent. Taking its slot only
	// after the ack lets that overlap with the commit of the batch before.
	slotAfterAck := p.converter.qos == AtMostOnce && p.spec.Async
	for slotAfterAck || p.takeSlot() {
		messages, ok := p.gather()
		if !ok {
			break
		}
		b, stopErr := p.makeBatch(messages)
		if stopErr != nil && len(b.messages) == 0 {
			return stopErr
		}
		if p.converter.qos == AtMostOnce && !p.ack(b.messages) || slotAfterAck && !p.takeSlot() {
			p.source.inbox.putBack(b.messages)
			break
		}
		if p.send(b); stopErr != nil {
			return stopErr
		}
	}
	return nil
}

func (p *pipeline) takeSlot() bool {
	select {
	case p.slots <- struct{}{}:
		return p.target.ctx.Err() == nil
	case <-p.target.ctx.Done():
		return false
	}
}

// gather waits for a batch, or until there is a reason to send an empty one.
func (p *pipeline) gather() (messages []Message, ok bool) {
	inbox, size := p.source.inbox, p.spec.BatchSize
	if p.oneByOne > 0 {
		size = 1
	}
	for overdue := false; p.stop.Err() == nil && p.source.ctx.Err() == nil && p.target.ctx.Err() == nil; {
		n, full := inbox.waiting()
		if n >= size || full || n > 0 && (overdue || p.spec.BatchInterval == 0) {
			p.interval, p.oneByOne = nil, max(p.oneByOne-1, 0)
			return inbox.take(size), true
		}
		if n > 0 && p.interval == nil {
			p.interval = time.After(p.spec.BatchInterval)
		}
		select {
		case <-inbox.filled:
		case <-p.interval:
			overdue = true
		case <-p.ackedIDs.grown:
			if p.forgetDue == nil && p.converter.qos == ExactlyOnce {
				p.forgetDue = time.After(forgetDelay)
			}
		case <-p.forgetDue:
			return nil, true
		case <-p.idle.C:
			return nil, true
		case <-p.stop.Done():
		case <-p.source.ctx.Done():
		case <-p.target.ctx.Done():
		}
	}
	return p.gatherTheRest(size)
}

// makeBatch converts messages into p.out, up to one that cannot be forwarded,
// which the error is about.
func (p *pipeline) makeBatch(messages []Message) (b *batch, stopErr error) {
	now, fromCairn := time.Now().UnixMilli(), p.source.Traits().CairnID != ""
	clear(p.out)
	p.out, p.ids = p.out[:0], p.ids[:0]
	for i := range messages {
		out, err := p.converter.convert(&messages[i], now)
		if err == nil {
			if err = p.target.Check(&out); err != nil {
				err = failf("target: a message cannot be sent whole, and stays at the source: %v", err)
			}
		}
		if err == nil && p.converter.qos == ExactlyOnce && fromCairn && !p.usedIDs.add(messages[i].storedAs) {
			err = errIDInUse
		}
		if err == nil {
			p.out, p.ids = append(p.out, out), append(p.ids, messages[i].storedAs)
		} else if !errors.Is(err, errLooped) || p.spec.Source.Destination.IsQueue() {
			p.source.inbox.putBack(messages[i:])
			messages, stopErr = messages[:i], err
			break
		}
	}
	return &batch{messages: messages, forwarded: len(p.out)}, stopErr
}

func (p *pipeline) send(b *batch) {
	if p.converter.qos == ExactlyOnce {
		b.forget, p.forgetDue = p.ackedIDs.take(), nil
	}
	b.timeout = p.startTimeout(p.target.ctx)
	if err := p.target.send(p.out, p.ids, b.forget); err != nil {
		b.unsent = true
		p.target.ctx.Cancel(err)
	}
	clear(p.out)
	p.idle.Reset(p.spec.IdleMaximum)
	p.sent <- b
}

// startTimeout ends a connection once the transaction timeout has passed, which
// makes its broker roll back.
func (p *pipeline) startTimeout(ctx ConnContext) *time.Timer {
	return time.AfterFunc(p.spec.TransactionTimeout, func() {
		ctx.Cancel(fmt.Errorf("no answer within the transaction-timeout of %v", p.spec.TransactionTimeout))
	})
}

// confirm gives the batches that are not known to be committed: the first that
// failed, and all behind it.
func (p *pipeline) confirm() (failed []*batch) {
	defer close(p.committed)
	for b := range p.sent {
		ok := failed == nil && !b.unsent && p.await()
		if b.timeout.Stop(); !ok {
			failed = append(failed, b)
			continue
		}
		p.usedIDs.remove(b.forget)
		for i := range b.messages {
			b.messages[i].Message = nil // the ack needs no body
		}
		if p.spec.Async {
			<-p.slots
		}
		p.committed <- b
	}
	return failed
}

func (p *pipeline) await() bool {
	err := p.target.await()
	if err != nil {
		p.target.ctx.Cancel(err)
	}
	return err == nil
}

// acknowledge acks together all the batches that were committed during the last ack.
func (p *pipeline) acknowledge() {
	for b := range p.committed {
		messages, forwarded := b.messages, b.forwarded
		for range len(p.committed) {
			next := <-p.committed
			messages, forwarded = append(messages, next.messages...), forwarded+next.forwarded
		}
		if p.converter.qos == AtMostOnce || p.ack(messages) {
			p.status.moved(forwarded)
		}
		if !p.spec.Async {
			<-p.slots
		}
	}
}

// ack is false if the source's connection has ended.
func (p *pipeline) ack(messages []Message) bool {
	for len(messages) > 0 && messages[0].acked {
		messages = messages[1:]
	}
	if p.source.ctx.Err() != nil {
		return false
	}
	defer p.startTimeout(p.source.ctx).Stop()
	notDurable, err := p.source.Ack(messages)
	if err != nil {
		p.source.ctx.Cancel(err)
		return false
	}
	for i := range messages {
		messages[i].acked = true
	}
	p.ackedIDs.add(messages, notDurable)
	p.source.inbox.unacked.Add(-int64(len(messages)))
	return true
}

// takeBack readies failed batches for the next connection. At at-most-once that
// is only one that a Cairn has refused: any other may have arrived.
func (p *pipeline) takeBack(failed []*batch) {
	_, refused := errors.AsType[*Refusal](p.target.ctx.Cause())
	var messages []Message
	for _, b := range failed {
		messages = append(messages, b.messages...)
		p.ackedIDs.putBack(b.forget)
	}
	if p.converter.qos != AtMostOnce || refused && p.target.Traits().CairnID != "" {
		p.source.inbox.putBack(messages)
	} else if len(messages) > 0 {
		p.log.Warn("at-most-once: messages that the target has not confirmed are not sent again", "messages", len(messages))
	}
	if refused {
		// What is ahead of the refused message then gets through, and so does
		// a batch that is larger than the target queue's limit.
		p.oneByOne = p.spec.BatchSize
	}
}

// forgetTheRest has a target that is still connected forget the ids which no
// later batch will carry.
func (p *pipeline) forgetTheRest() {
	defer p.startTimeout(p.target.ctx).Stop()
	for p.converter.qos == ExactlyOnce && p.target.canForget() {
		ids := p.ackedIDs.take()
		if len(ids) == 0 {
			return
		}
		if p.target.send(nil, nil, ids) != nil || !p.await() {
			p.ackedIDs.putBack(ids)
			return
		}
	}
}
