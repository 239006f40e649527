package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cairnmq/cairn/core/effect"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
)

// previewReads bounds the messages that one preview of policies reads. Past it, counts are upper bounds.
const previewReads = 100_000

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

// dropForecast gathers what queues would drop at once under their outlooks.
type dropForecast struct {
	effects  effect.List
	reads    int64
	arriving map[string]queue.Amount // dead letters, by the queue that they go to
}

func foreseeDrops(outlooks []policyOutlook) effect.List {
	f := dropForecast{reads: previewReads, arriving: map[string]queue.Amount{}}
	for i := range outlooks {
		if o := &outlooks[i]; o.had || o.has {
			f.add(o.queue, &o.settings)
		}
	}
	for i := range outlooks {
		if o := &outlooks[i]; f.arriving[o.queue.name].Count > 0 {
			foreseeOverflow(&f.effects, o.queue.name, &o.settings, new(o.queue.stats()).readyAmount(), f.arriving[o.queue.name])
		}
	}
	return f.effects.Shortened()
}

func isTighter(limit, was int64) bool {
	return limit != settings.None && (was == settings.None || limit < was)
}

func (f *dropForecast) add(q *queueHost, s *settings.Queue) {
	l, was, stats := &f.effects, q.settings(), q.statsWithAge()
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
	f.addHeads(q, s, &stats, now)
}

// addHeads tells of the messages that would expire or overflow.
func (f *dropForecast) addHeads(q *queueHost, s *settings.Queue, stats *QueueStats, now int64) {
	ready := stats.readyAmount()
	mayExpire := isTighter(s.MessageTTL, q.settings().MessageTTL) && (stats.Retrying > 0 || stats.Ready > 0 && stats.OldestAt+s.MessageTTL <= now)
	if !mayExpire && !queue.Overflows(s, ready) {
		return
	}
	leaves := func(fate effect.Fate) effect.Fate {
		return effect.Fate{Kind: fate.Kind, Will: fmt.Sprintf("leave '%s' at once, and %s", q.name, fate.Will)}
	}
	most, byLength := stats.Ready+stats.Retrying, !mayExpire && !queue.Overflows(s, queue.Amount{Bytes: ready.Bytes})
	if byLength {
		most = ready.Count - s.MaxLength
	}
	var tally effect.Tally
	drop := func(c *queue.Copy, reason DropReason) {
		fate, targets := foreseeDead(&move{queued: queued{queue: q}, msg: c.Message, reason: reason}, s)
		tally.Add(leaves(fate))
		size := int64(len(c.Message.Body))
		for _, name := range targets {
			f.arriving[name] = f.arriving[name].Plus(queue.Amount{Count: 1, Bytes: size})
		}
		if c.State == queue.Ready {
			ready = ready.Plus(queue.Amount{Count: -1, Bytes: -size})
		}
	}
	hasExpired := func(c *queue.Copy) bool { return mayExpire && c.At+s.MessageTTL <= now }
	expire := func(c *queue.Copy) bool {
		if hasExpired(c) {
			drop(c, queue.DropExpired)
		}
		return hasExpired(c)
	}
	overflow := func(c *queue.Copy) bool {
		if c.State == queue.Ready && !hasExpired(c) && queue.Overflows(s, ready) {
			drop(c, queue.DropOverflow)
		}
		return queue.Overflows(s, ready)
	}
	if (!byLength || most <= f.reads) && q.peekHeads(&f.reads, expire) && q.peekHeads(&f.reads, overflow) {
		f.effects = append(f.effects, tally.List("message")...)
		return
	}
	fate, amount := leaves(unknownDeath(s)), effect.Count(most, "message")
	if !byLength {
		amount = "Up to " + amount
	}
	f.effects.Add(fate.Kind, most, "%s will %s.", amount, fate.Will)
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
