package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core/effect"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/queue"
)

// maxListedMessages is how many of a prepared transaction's messages its preview names.
const maxListedMessages = 100

// HeldMessage is a message of a prepared transaction, and what resolving that would do to it.
type HeldMessage struct {
	Sent  bool   // by the transaction; else it was received
	Queue string // "" for a sent one that reaches none
	ID    string // its JMSMessageID
	Fate  effect.Fate
}

// PreviewResolve is the preview of Resolve, with the first of the transaction's messages.
// A message that was sent to several queues is there once for each.
func (c *Client) PreviewResolve(xid string, commit bool) (l effect.List, listed []HeldMessage, err error) {
	p, release := c.vhost.xa.Acquire(xid)
	defer release()
	if p == nil {
		return nil, nil, fault.New(fault.UnknownXID, "no transaction is prepared as %q", xid)
	}
	if err := c.mayResolve(p); err != nil {
		return nil, nil, err
	}
	sends, err := c.loadSends(p)
	if err != nil {
		return nil, nil, err
	}
	var sent, received effect.Tally
	arriving := map[*queueHost]queue.Amount{}
	note := func(t *effect.Tally, queueName string, m *Message, fate effect.Fate) {
		if t.Add(fate); len(listed) < maxListedMessages && m != nil {
			listed = append(listed, HeldMessage{t == &sent, queueName, string(m.AppendJMSMessageID(nil)), fate})
		}
	}
	for i := range p.settlements {
		held := &p.settlements[i]
		m, fate, returns := held.foresee(commit, len(listed) < maxListedMessages/2 || len(sends) == 0 && len(listed) < maxListedMessages)
		if note(&received, held.queue.name, m, fate); returns {
			arriving[held.queue] = arriving[held.queue].Plus(queue.Amount{Count: 1, Bytes: int64(held.entry.Ref.Size)})
		}
	}
	for i := range sends {
		send := &sends[i]
		if len(send.queues) == 0 {
			note(&sent, "", send.Message, effect.Fate{Kind: effect.Lose, Will: "reach no queue"})
		}
		for j, q := range send.queues {
			note(&sent, q.name, send.Message, foreseeSend(q, send.Message, send.answers[j], commit))
			if commit && send.answers[j] == admitted {
				arriving[q] = arriving[q].Plus(queue.Amount{Count: 1, Bytes: int64(len(send.Message.Body))})
			}
		}
	}
	var overflows effect.List
	for _, q := range slices.SortedFunc(maps.Keys(arriving), func(a, b *queueHost) int { return cmp.Compare(a.name, b.name) }) {
		foreseeOverflow(&overflows, q.name, q.settings(), new(q.stats()).readyAmount(), arriving[q])
	}
	return slices.Concat(received.List("received message"), sent.List("sent message"), overflows.Shortened()), listed, c.broker.store.Err()
}

func foreseeSend(q *queueHost, m *Message, answer admission, commit bool) effect.Fate {
	switch {
	case !commit:
		return effect.Fate{Kind: effect.Lose, Will: fmt.Sprintf("be discarded, and not enter '%s'", q.name)}
	case answer == refusedAsDuplicate:
		return effect.Fate{Kind: effect.Change, Will: fmt.Sprintf("be left out of '%s' as a duplicate", q.name)}
	case answer != refusedAsFull:
		return effect.Fate{Kind: effect.Move, Will: fmt.Sprintf("enter '%s'", q.name)}
	}
	fate := dropped
	if q.deadLettersRefused() {
		fate, _ = foreseeDead(&move{queued: queued{queue: q}, msg: m, reason: queue.DropOverflow}, q.settings())
	}
	fate.Will += fmt.Sprintf(", since '%s' was full", q.name)
	return fate
}

var whyDropped = map[DropReason]string{
	queue.DropDeliveryLimit: "its deliveries are used up", queue.DropRejected: "it is rejected", queue.DropExpired: "it has expired",
}

// foresee gives the fate of a delivery, its message if that is wanted and still there, and whether it returns to its queue.
func (held *preparedSettlement) foresee(commit, wanted bool) (m *Message, fate effect.Fate, returns bool) {
	q, outcome := held.queue, held.outcome
	if !commit {
		outcome = Failed
	}
	mv := move{queued: held.queued, errorName: held.errorName}
	var drops, replaced bool
	q.update(func() { // which sets the queue's clock
		if mv.msg = held.entry.Message(); held.position == nil {
			mv.reason, drops = q.state.WouldDrop(held.entry, outcome, held.errorName)
			replaced = held.entry.IsReplaced()
		}
	})
	if mv.msg == nil && (wanted || drops) {
		if read, err := queue.ReadMessages(q.storage(), []*queue.Entry{held.entry}); err == nil { // an error has failed the store
			mv.msg = read[0]
		}
	}
	switch {
	case outcome == Accepted:
		fate = effect.Fate{Kind: effect.Change, Will: fmt.Sprintf("be acked in '%s'", q.name)}
	case !drops && replaced:
		fate = effect.Fate{Kind: effect.Lose, Will: fmt.Sprintf("be dropped, since '%s' has a newer value for its key", q.name)}
	case !drops || mv.msg == nil:
		fate, returns = effect.Fate{Kind: effect.Move, Will: fmt.Sprintf("be delivered again from '%s'", q.name)}, true
	default:
		if mv.reason == queue.DropRejected {
			mv.fallback = held.fallback
		}
		fate, _ = foreseeDead(&mv, q.settings())
		fate.Will = fmt.Sprintf("leave '%s', since %s, and %s", q.name, cmp.Or(whyDropped[mv.reason], mv.reason.String()), fate.Will)
	}
	if !wanted {
		return nil, fate, returns
	}
	return mv.msg, fate, returns
}
