package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cairnmq/cairn/core/effect"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
)

const (
	// previewReads bounds the messages that one preview of policies reads. Past it, counts are upper bounds.
	previewReads = 100_000
	// maxDropSentences is how many queues have their drops told one by one.
	maxDropSentences = 20
)

// policyOutlook is a queue under policies that are not set.
type policyOutlook struct {
	queue    *queueHost
	subject  policySubject
	had, has bool // the policy that changes applies, before and after
	matches  bool // that policy is for it, but another may be stronger
	settings settings.Queue
}

// PreviewPolicies is the preview of SetPolicies, where a vhost's policies would differ from the
// present ones in the one that has the vhost, the name and the kind of changed.
func (b *Broker) PreviewPolicies(all []Policy, changed *Policy) (l effect.List, err error) {
	v, err := b.definedVhost(changed.Vhost)
	if err != nil {
		return nil, err
	}
	var policies []policy
	for _, p := range all {
		if p.Vhost == v.name {
			compiled, err := b.preparePolicy(p)
			if err != nil {
				return nil, err
			}
			policies = append(policies, compiled)
		}
	}
	sortPolicies(policies)
	outlooks := v.foreseeQueues(policies, changed)
	var gain, lose, outranked []string
	for i := range outlooks {
		switch o := &outlooks[i]; {
		case o.has:
			gain = append(gain, o.queue.name)
		case o.had:
			lose = append(lose, o.queue.name)
		case o.matches:
			outranked = append(outranked, o.queue.name)
		}
	}
	gainingExchanges, losingExchanges := v.foreseeExchanges(policies, changed)
	for _, group := range []struct {
		names      []string
		says, noun string
	}{
		{gain, "It will apply to", "queue"}, {gainingExchanges, "It will apply to", "exchange"},
		{lose, "It will stop applying to", "queue"}, {losingExchanges, "It will stop applying to", "exchange"},
		{outranked, "A stronger policy keeps it from", "queue"},
	} {
		if len(group.names) > 0 {
			l.Note("%s %s: %s.", group.says, effect.Count(int64(len(group.names)), group.noun), effect.Names(group.names))
		}
	}
	if len(l) == 0 {
		l.Note("It applies to nothing that exists now.")
	}
	return append(l, foreseeDrops(outlooks)...), nil
}

func (p *Policy) is(other *Policy) bool {
	return p != nil && p.Name == other.Name && p.Operator == other.Operator
}

// foreseeQueues tries the patterns with no lock held, since one may be slow.
func (v *vhost) foreseeQueues(policies []policy, changed *Policy) (outlooks []policyOutlook) {
	v.mu.RLock()
	for _, name := range slices.Sorted(maps.Keys(v.queues)) {
		q := v.queues[name]
		outlooks = append(outlooks, policyOutlook{queue: q, subject: v.policySubject(&q.def), had: q.policy.is(changed) || q.operatorPolicy.is(changed)})
	}
	v.mu.RUnlock()
	alone := slices.DeleteFunc(slices.Clone(policies), func(p policy) bool { return !p.is(changed) })
	errorQueues := map[string]bool{}
	for i := range outlooks {
		o := &outlooks[i]
		plain, _ := choosePolicy(policies, o.subject)
		operator, _ := choosePolicy(policies, o.subject.forOperator())
		o.subject.operator = changed.Operator
		own, _ := choosePolicy(alone, o.subject)
		o.has, o.matches = plain.is(changed) || operator.is(changed), own != nil
		o.subject.layers.Policy, o.subject.layers.Operator = plain.definition(), operator.definition()
		errorQueues[settings.Resolve(o.queue.name, o.subject.layers).ErrorQueue] = true
	}
	for i := range outlooks {
		o := &outlooks[i]
		o.subject.layers.IsErrorQueue = o.subject.layers.IsErrorQueue || errorQueues[o.queue.name]
		o.settings = settings.Resolve(o.queue.name, o.subject.layers)
	}
	return outlooks
}

func (v *vhost) foreseeExchanges(policies []policy, changed *Policy) (gain, lose []string) {
	if changed.Operator {
		return nil, nil
	}
	for _, x := range v.broker.Exchanges(v.name) {
		if x.Name == "" || x.Name == ControlExchange {
			continue
		}
		if p, _ := choosePolicy(policies, policySubject{name: x.Name, target: policyExchanges}); p.is(changed) {
			gain = append(gain, x.Name)
		} else if x.Policy.is(changed) {
			lose = append(lose, x.Name)
		}
	}
	return gain, lose
}

func foreseeDrops(outlooks []policyOutlook) (l effect.List) {
	reads := int64(previewReads)
	for i := range outlooks {
		if o := &outlooks[i]; o.had || o.has {
			o.foreseeDrops(&l, &reads)
		}
	}
	if len(l) <= maxDropSentences {
		return l
	}
	rest := map[effect.Kind]int64{}
	for _, e := range l[maxDropSentences:] {
		rest[e.Kind] += e.Messages
	}
	l = l[:maxDropSentences]
	l.Count(effect.Lose, rest[effect.Lose], "more message", "be dropped from other queues, at most")
	l.Count(effect.Move, rest[effect.Move], "more message", "be moved out of other queues, at most")
	return l
}

func isTighter(limit, was int64) bool {
	return limit != settings.None && (was == settings.None || limit < was)
}

func (o *policyOutlook) foreseeDrops(l *effect.List, reads *int64) {
	q, s, was := o.queue, &o.settings, o.queue.settings()
	stats := q.statsWithAge()
	held := stats.Ready + stats.Delayed + stats.Stuck
	if held > 0 && stats.Consumers == 0 && isTighter(s.Expires, was.Expires) {
		l.Add(effect.Lose, held, "'%s' has no consumers, and will be deleted with %s once it has been unused for %v.",
			q.name, effect.Count(held, "message"), time.Duration(s.Expires)*time.Millisecond)
	}
	if stats.Ready > 1 && s.LastValueKey != "" && s.LastValueKey != was.LastValueKey {
		l.Add(effect.Lose, stats.Ready-1, "Up to %s will be dropped from '%s', which keeps only the newest for each value of '%s'.",
			effect.Count(stats.Ready-1, "message"), q.name, s.LastValueKey)
	}
	now := q.broker.clock.Now()
	if s.Stream {
		if stats.Ready > 0 && (s.MaxAge > 0 && stats.OldestAt+s.MaxAge <= now || isTighter(s.MaxLengthBytes, stats.ReadyBytes)) {
			l.Add(effect.Lose, stats.Ready, "Up to %s will be dropped from the stream '%s', the oldest first, to meet its retention.", effect.Count(stats.Ready, "message"), q.name)
		}
		return
	}
	n, exact := q.countDropsUnder(s, &stats, now, reads)
	if n == 0 {
		return
	}
	kind, amount, where := effect.Move, effect.Count(n, "message"), ""
	switch {
	case s.HasDeadLetter && o.hasDeadLetterRoute():
		where = fmt.Sprintf("leave '%s' at once, as dead letters for the exchange '%s'", q.name, cmp.Or(s.DeadLetterExchange, defaultExchangeAlias))
	case s.ErrorQueue != "":
		where = fmt.Sprintf("leave '%s' at once, for the error queue '%s'", q.name, s.ErrorQueue)
	default:
		kind, where = effect.Lose, fmt.Sprintf("be dropped from '%s' at once, for good", q.name)
	}
	if !exact {
		amount = "Up to " + amount
	}
	l.Add(kind, n, "%s will %s.", amount, where)
}

// hasDeadLetterRoute says whether a dead letter would reach a queue. If each keeps its own routing
// key, it asks only whether the exchange has any binding.
func (o *policyOutlook) hasDeadLetterRoute() bool {
	s, v := &o.settings, o.queue.vhost
	if s.HasDeadLetterKey {
		return len(v.deadLetterTargets(&Message{Exchange: s.DeadLetterExchange, RoutingKey: s.DeadLetterKey})) > 0
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	x := v.graph.Exchange(s.DeadLetterExchange)
	return x != nil && (x.InUse() || x.Alternate != "")
}

// countDropsUnder counts the messages that would expire or overflow at once under other settings.
// If it runs out of reads, it gives an upper bound.
func (q *queueHost) countDropsUnder(s *settings.Queue, stats *QueueStats, now int64, reads *int64) (n int64, exact bool) {
	ready := queue.Amount{Count: stats.Ready, Bytes: stats.ReadyBytes}
	mayExpire := isTighter(s.MessageTTL, q.settings().MessageTTL) && (stats.Delayed > 0 || stats.OldestAt+s.MessageTTL <= now)
	if !mayExpire && !queue.Overflows(s, queue.Amount{Bytes: ready.Bytes}) {
		if queue.Overflows(s, ready) {
			return ready.Count - s.MaxLength, true
		}
		return 0, true
	}
	drop := func(c *queue.Copy) {
		if n++; c.State == queue.Ready {
			ready = ready.Plus(queue.Amount{Count: -1, Bytes: -int64(len(c.Message.Body))})
		}
	}
	hasExpired := func(c *queue.Copy) bool { return mayExpire && c.At+s.MessageTTL <= now }
	exact = q.peekHeads(reads, func(c *queue.Copy) bool {
		if hasExpired(c) {
			drop(c)
		}
		return hasExpired(c)
	}) && q.peekHeads(reads, func(c *queue.Copy) bool {
		if c.State == queue.Ready && !hasExpired(c) && queue.Overflows(s, ready) {
			drop(c)
		}
		return queue.Overflows(s, ready)
	})
	if !exact {
		return stats.Ready + stats.Retrying, false
	}
	return n, true
}

// peekHeads visits each lane's messages that are not with a consumer, until visit is false for
// that lane. It is false if it has run out of reads.
func (q *queueHost) peekHeads(reads *int64, visit func(*queue.Copy) bool) bool {
	for _, span := range q.spans() {
		for more := true; more && !span.Done(); {
			var copies []queue.Copy
			if *reads <= 0 || !q.readAlone(func() *queue.Read { return q.state.Peek(&span, nil, func(page []queue.Copy) { copies = page }) }) {
				return false
			}
			*reads -= int64(len(copies))
			more = !slices.ContainsFunc(copies, func(c queue.Copy) bool { return c.State != queue.Taken && c.Message != nil && !visit(&c) })
		}
	}
	return true
}
