package core

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/effect"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
)

// A preview says what its operation would do now, or gives the error with which that would
// be refused. It changes nothing.

// Walk visits what Browse would show, until visit is false or ctx ends.
func (c *Client) Walk(ctx context.Context, name, selectorText string, pageSize int, visit func(Browsed) bool) error {
	for after := ""; ctx.Err() == nil; {
		page, next, err := c.Browse(name, selectorText, after, pageSize)
		if err != nil {
			return err
		}
		for _, b := range page {
			if !visit(b) {
				return nil
			}
		}
		if after = next; next == "" {
			return nil
		}
	}
	return ctx.Err()
}

// StateCounts counts messages by their MessageState.
type StateCounts [MessageStuck + 1]int64

func (s *QueueStats) byState() StateCounts {
	return StateCounts{MessageReady: s.Ready, MessageUnacked: s.Unacked, MessageDelayed: s.Delayed, MessageStuck: s.Stuck}
}

func (n *StateCounts) describe(l *effect.List, kind effect.Kind, will string, states ...MessageState) {
	for _, state := range states {
		l.Count(kind, n[state], state.String()+" message", will)
	}
}

// CountMatching counts the messages of a queue that match a selector.
func (c *Client) CountMatching(ctx context.Context, name, selectorText string) (n StateCounts, err error) {
	q, sel, err := c.selectFrom(name, selectorText)
	if err != nil {
		return n, err
	}
	if sel == nil {
		return new(q.stats()).byState(), nil
	}
	err = c.Walk(ctx, name, selectorText, math.MaxInt, func(b Browsed) bool {
		n[b.State]++
		return true
	})
	return n, err
}

// PreviewPurge is the preview of PurgeMatching.
func (c *Client) PreviewPurge(ctx context.Context, name, selectorText string) (l effect.List, err error) {
	q, sel, err := c.selectFrom(name, selectorText)
	if err != nil {
		return nil, err
	}
	n, err := c.CountMatching(ctx, name, selectorText)
	if refusal := q.refusePurge(); refusal == nil {
		n.describe(&l, effect.Lose, "be deleted", MessageReady, MessageDelayed, MessageStuck)
		n.describe(&l, effect.Stay, "stay with a consumer or a prepared transaction", MessageUnacked)
	} else if sel == nil || n[MessageDelayed] == 0 {
		return nil, refusal
	} else {
		n.describe(&l, effect.Lose, "be deleted", MessageDelayed)
		l.Count(effect.Stay, n[MessageReady], "message", "stay in the stream")
	}
	return l, err
}

// PreviewDeliverNow is the preview of DeliverNow.
func (c *Client) PreviewDeliverNow(ctx context.Context, name, selectorText string) (l effect.List, err error) {
	q, _, err := c.selectFrom(name, selectorText)
	if err != nil {
		return nil, err
	}
	n, err := c.CountMatching(ctx, name, selectorText)
	if n.describe(&l, effect.Move, "become due", MessageDelayed); len(l) == 0 {
		return nil, err
	}
	l.Note("A repeating schedule fires once, and goes on from there.")
	due := queue.Amount{Count: n[MessageDelayed]}
	q.locked(func() { due.Bytes = q.shelves.delayed.Bytes })
	var overflow effect.List
	if foreseeOverflow(&overflow, q.name, q.settings(), new(q.stats()).readyAmount(), due); len(overflow) > 0 && overflow[0].Kind == effect.Move {
		overflow[0].Kind = effect.Change // only those that become due count as moved
	}
	return append(l, overflow...), err
}

// PreviewReplay is the preview of Replay.
func (c *Client) PreviewReplay(ctx context.Context, name, selectorText, to string) (effect.List, error) {
	if _, _, err := c.selectForReplay(name, selectorText, to); err != nil {
		return nil, err
	}
	var (
		tally  effect.Tally
		others StateCounts
		replay = replayPreview{client: c, to: to, added: map[*queueHost]queue.Amount{}, keys: map[replayedKey]bool{}, full: map[*queueHost]bool{}}
	)
	err := c.Walk(ctx, name, selectorText, math.MaxInt, func(b Browsed) bool {
		if b.State == MessageReady {
			tally.Add(replay.fate(b.Message))
		} else {
			others[b.State]++
		}
		return true
	})
	l := tally.List("message")
	others.describe(&l, effect.Stay, "stay, since only ready ones move", MessageUnacked, MessageDelayed, MessageStuck)
	return l, err
}

// replayPreview follows a replay that is not made.
type replayPreview struct {
	client  *Client
	to      string
	added   map[*queueHost]queue.Amount
	keys    map[replayedKey]bool // of last values
	full    map[*queueHost]bool
	refused bool // a replay ends at a queue that its user may not write to
}

type replayedKey struct {
	queue *queueHost
	key   string
}

func (r *replayPreview) fate(m *Message) effect.Fate {
	stay := func(format string, args ...any) effect.Fate {
		return effect.Fate{Kind: effect.Stay, Will: "stay: " + fmt.Sprintf(format, args...)}
	}
	if r.refused {
		return stay("the replay ends at that refusal")
	}
	target, err := r.client.replayTarget(m, r.to)
	switch {
	case r.to == "" && m.FailedIn() == "":
		return stay("a message that has not failed needs a queue to be named")
	case err != nil:
		r.refused = fault.KindOf(err) == fault.AccessRefused
		return stay("%v", err)
	}
	key := replayedKey{target, target.lastValueKey(m)}
	if r.keys[key] {
		return stay("an earlier one takes the same last-value key in '%s'", target.name)
	}
	wanted := r.added[target].Plus(queue.Amount{Count: 1, Bytes: int64(len(m.Body))})
	if hasLengthLimit(target.settings()) && !r.full[target] {
		target.locked(func() { r.full[target] = !target.state.HasRoomFor(wanted.Plus(target.shelves.delayed.Amount)) })
	}
	if r.full[target] {
		return stay("'%s' has no room", target.name)
	}
	if r.added[target] = wanted; key.key != "" {
		r.keys[key] = true
	}
	return effect.Fate{Kind: effect.Move, Will: fmt.Sprintf("go to '%s', with the delivery count reset", target.name)}
}

// PreviewDeleteQueue is the preview of DeleteQueue.
func (c *Client) PreviewDeleteQueue(name string) (l effect.List, err error) {
	q, err := c.useQueue(name, auth.Configure)
	if err != nil {
		return nil, err
	}
	if q.locked(func() { err = q.checkUnpinned() }); err != nil {
		return nil, err
	}
	s := q.stats()
	if stream := q.streamStats(); stream != nil {
		l.Others(len(stream.Readers), "named reader", "be forgotten")
	}
	new(s.byState()).describe(&l, effect.Lose, "be deleted", MessageReady, MessageUnacked, MessageDelayed, MessageStuck)
	l.Others(s.Consumers, "consumer", "be cancelled")
	bindings := 0
	c.vhost.mu.RLock()
	defer c.vhost.mu.RUnlock()
	for range c.vhost.graph.BindingsTo(q) {
		bindings++
	}
	l.Others(bindings, "binding", "be removed")
	if losers := c.vhost.queuesWith(func(s *settings.Queue) bool {
		return s.HasDeadLetterKey && s.DeadLetterExchange == "" && s.DeadLetterKey == q.name
	}); len(losers) > 0 {
		l.Note("The dead letters of %s will no longer have this queue to go to.", effect.Names(losers))
	}
	return l, nil
}

// queuesWith names the queues whose settings pass a test. The caller holds mu.
func (v *vhost) queuesWith(test func(*settings.Queue) bool) (names []string) {
	for name, q := range v.queues {
		if test(q.settings()) {
			names = append(names, name)
		}
	}
	return names
}

// PreviewDeleteStreamReader is the preview of DeleteStreamReader.
func (c *Client) PreviewDeleteStreamReader(streamName, reader string) (l effect.List, err error) {
	q, err := c.useQueue(streamName, auth.Configure)
	if err != nil {
		return nil, err
	}
	for _, r := range cmp.Or(q.streamStats(), &StreamStats{}).Readers {
		if r.Name != reader {
			continue
		}
		if r.Consumers > 0 || r.Unacked > 0 {
			return nil, q.errReaderInUse(reader)
		}
		l.Note("It has %s left to read. The stream keeps them all.", effect.Count(r.Lag, "message"))
		l.Note("Its next consumer will start at the offset that it asks for, and so may skip or repeat messages.")
		return l, nil
	}
	return nil, q.errNoReader(reader)
}

// PreviewDeleteExchange is the preview of DeleteExchange.
func (c *Client) PreviewDeleteExchange(name string) (l effect.List, err error) {
	if err := c.checkMayDeleteExchange(name); err != nil {
		return nil, err
	}
	v := c.vhost
	v.mu.RLock()
	defer v.mu.RUnlock()
	var alternates []string
	bindings := 0
	for x := range v.graph.Exchanges() {
		if x.Alternate == name {
			alternates = append(alternates, x.Name)
		}
		for b := range x.Bindings() {
			if spec := b.Spec(); spec.Source == name || spec.ToExchange && spec.Destination == name {
				bindings++
			}
		}
	}
	l.Note("Publishing to '%s' will fail. Queues keep their messages.", name)
	l.Others(bindings, "binding", "be removed")
	if losers := v.queuesWith(func(s *settings.Queue) bool { return s.HasDeadLetter && s.DeadLetterExchange == name }); len(losers) > 0 {
		l.Note("The dead letters of %s will no longer have this exchange to go to.", effect.Names(losers))
	}
	if len(alternates) > 0 {
		l.Note("What %s cannot route will be dropped: this is its alternate exchange.", effect.Names(alternates))
	}
	return l, nil
}

// PreviewDeleteVhost is the preview of DeleteVhost.
func (b *Broker) PreviewDeleteVhost(name string) (l effect.List, err error) {
	v, err := b.deletableVhost(name)
	if err != nil {
		return nil, err
	}
	if err := v.checkNonePrepared(); err != nil {
		return nil, err
	}
	queues, messages := b.queuesNamed(name, ""), int64(0)
	for _, q := range queues {
		q.locked(func() { messages += q.depth() })
	}
	l.Count(effect.Lose, messages, "message", "be deleted")
	l.Others(len(queues), "queue", "be deleted")
	l.Others(b.VhostUsage(name).Connections, "connection", "be closed")
	return l, nil
}

// foreseeDead is routeDead for a move that is not made, under settings that may not be set.
// It also names the queues that the message goes to, and takes them to have room.
func foreseeDead(mv *move, s *settings.Queue) (fate effect.Fate, targets []string) {
	q := mv.queue
	dead := mv.msg.Dead(q.name, deathReason(mv.reason), mv.errorName, 0)
	if mv.triesExchange(s) {
		for _, target := range q.vhost.deadLetterTargets(letterOf(s, dead)) {
			targets = append(targets, target.name)
		}
		if len(targets) > 0 {
			return effect.Fate{Kind: effect.Move, Will: "go to " + effect.Names(targets) + " by its dead-letter exchange"}, targets
		}
	}
	if name := q.errorQueueFor(s, dead, mv.fallback); name != "" {
		return effect.Fate{Kind: effect.Move, Will: fmt.Sprintf("go to the error queue '%s'", name)}, []string{name}
	}
	return dropped, nil
}

var dropped = effect.Fate{Kind: effect.Lose, Will: "be dropped for good"}

// unknownDeath is the worst fate of a dropped message that has not been read.
func unknownDeath(s *settings.Queue) effect.Fate {
	switch {
	case s.ErrorQueue != "" && !s.HasDeadLetter:
		return effect.Fate{Kind: effect.Move, Will: fmt.Sprintf("go to the error queue '%s'", s.ErrorQueue)}
	case s.ErrorQueue != "" || s.KeepsDeadLetters:
		return effect.Fate{Kind: effect.Move, Will: "go to its dead-letter exchange, or else to an error queue"}
	case s.HasDeadLetter:
		return effect.Fate{Kind: effect.Lose, Will: "be lost unless its dead-letter exchange has a queue for them"}
	}
	return dropped
}

// foreseeOverflow tells of what a queue with these settings and ready messages drops when more become ready.
func foreseeOverflow(l *effect.List, name string, s *settings.Queue, ready, more queue.Amount) {
	all := ready.Plus(more)
	if more.Count == 0 || s.Stream || !queue.Overflows(s, all) {
		return
	}
	n := all.Count
	if !queue.Overflows(s, queue.Amount{Bytes: all.Bytes}) {
		n = min(more.Count, all.Count-s.MaxLength)
	}
	fate := unknownDeath(s)
	l.Add(fate.Kind, n, "'%s' will then be too long, so up to %s from its head will %s.", name, effect.Count(n, "message"), fate.Will)
}

func (s *QueueStats) readyAmount() queue.Amount {
	return queue.Amount{Count: s.Ready, Bytes: s.ReadyBytes}
}
