package queue

// maxIdleGroups is how many groups with no message out keep their consumer.
const maxIdleGroups = 100_000

// group is the state of one JMSXGroupID. It exists while it has an owner, a
// message that is out, or parked messages.
type group struct {
	id    uint64
	owner *ownership
	epoch uint32 // groupTable.epoch when it got its owner
	// out counts its messages that are unacked or waiting for their redelivery.
	// Of those, holds count the ones that keep the next from being delivered.
	out, holds int32
	closed     bool // JMSXGroupSeq -1 has been delivered
	parked     []*parked

	older, newer *group // among the idle ones
}

// ownership stands between groups and their consumer, so that a consumer gives up
// any number of groups in one step.
type ownership struct {
	consumer *Consumer           // nil once it has given them up
	parked   map[*group]struct{} // those that have parked messages
}

// groupTable is a queue's groups.
type groupTable struct {
	byID           map[uint64]*group
	oldest, newest *group // the idle ones: they have an owner, and no message out
	idle           int
	epoch          uint32 // it rises at each rebalance
	everParked     bool
}

func (t *groupTable) ensure(id uint64) *group {
	g := t.byID[id]
	if g == nil {
		if t.byID == nil {
			t.byID = map[uint64]*group{}
		}
		g = &group{id: id}
		t.byID[id] = g
	}
	return g
}

// ownerOf gives nil for a group that any consumer may take over.
func (t *groupTable) ownerOf(g *group) *Consumer {
	if g.owner == nil || g.out == 0 && (g.closed || g.epoch != t.epoch) {
		return nil
	}
	return g.owner.consumer
}

func (t *groupTable) isUnowned(id uint64) bool {
	g := t.byID[id]
	return g == nil || t.ownerOf(g) == nil
}

// isOpen says whether k may have the group's next message now.
func (t *groupTable) isOpen(id uint64, k *Consumer) bool {
	g := t.byID[id]
	if g == nil {
		return true
	}
	owner := t.ownerOf(g)
	return g.holds == 0 && (owner == nil || owner == k)
}

func (t *groupTable) addIdle(g *group) {
	if g.older = t.newest; g.older == nil {
		t.oldest = g
	} else {
		g.older.newer = g
	}
	t.newest = g
	t.idle++
}

func (t *groupTable) removeIdle(g *group) {
	if g.older == nil && t.oldest != g {
		return
	}
	if g.older == nil {
		t.oldest = g.newer
	} else {
		g.older.newer = g.newer
	}
	if g.newer == nil {
		t.newest = g.older
	} else {
		g.newer.older = g.older
	}
	g.older, g.newer = nil, nil
	t.idle--
}

func (t *groupTable) setOwner(g *group, owner *ownership) {
	if g.owner != nil {
		delete(g.owner.parked, g)
	}
	g.owner, g.epoch, g.closed = owner, t.epoch, false
	g.noteParked()
}

// noteParked tells the owner whether the group has parked messages.
func (g *group) noteParked() {
	switch {
	case g.owner == nil:
	case len(g.parked) == 0:
		delete(g.owner.parked, g)
	case g.owner.parked == nil:
		g.owner.parked = map[*group]struct{}{g: {}}
	default:
		g.owner.parked[g] = struct{}{}
	}
}

func (t *groupTable) dropIfUnused(g *group) {
	if g.owner == nil && g.out == 0 && len(g.parked) == 0 {
		delete(t.byID, g.id)
	}
}

// countOut notes that a message is out, and with holds that the group must wait
// for it.
func (t *groupTable) countOut(g *group, e *Entry, holds bool) {
	if !e.out {
		t.removeIdle(g)
		e.out = true
		g.out++
	}
	if holds && !e.holding {
		e.holding = true
		g.holds++
	}
}

// takesTurns says whether a group has one unsettled delivery at a time. Without
// that, a later message would pass one that waits for its redelivery.
func (q *Queue) takesTurns() bool { return q.settings.RedeliveryDelay > 0 }

// deliverToGroup gives e's group to k, unless it has an owner.
func (q *Queue) deliverToGroup(k *Consumer, e *Entry, closes bool) {
	t := &q.groups
	g := t.ensure(e.Group)
	if t.ownerOf(g) == nil {
		t.setOwner(g, k.ownership())
	}
	g.closed = g.closed || closes
	t.countOut(g, e, q.takesTurns())
	q.reschedule(g)
}

// markOut is for a message that is out without having just been delivered.
func (q *Queue) markOut(e *Entry, holds bool) {
	if e.Group != 0 {
		g := q.groups.ensure(e.Group)
		if q.groups.ownerOf(g) == nil {
			q.groups.setOwner(g, nil)
		}
		q.groups.countOut(g, e, holds)
		q.reschedule(g)
	}
}

// markBack undoes deliverToGroup or markOut, once e is ready again or has left.
func (q *Queue) markBack(e *Entry) {
	if !e.out {
		return
	}
	t := &q.groups
	g := t.byID[e.Group]
	if g.out--; e.holding {
		g.holds--
	}
	e.out, e.holding = false, false
	switch {
	case g.out > 0:
		q.reschedule(g)
	case t.ownerOf(g) == nil:
		q.disown(g)
	default:
		q.reschedule(g)
		if t.addIdle(g); t.idle > maxIdleGroups {
			q.disown(t.oldest)
		}
	}
}

func (q *Queue) disown(g *group) {
	q.groups.removeIdle(g)
	q.groups.setOwner(g, nil)
	q.reschedule(g)
	q.groups.dropIfUnused(g)
}

// releaseGroups frees all the groups of a consumer.
func (q *Queue) releaseGroups(k *Consumer) {
	owner := k.groups
	if owner == nil {
		return
	}
	owner.consumer, k.groups = nil, nil
	for g := range owner.parked {
		q.disown(g)
	}
}

// forgetIdleGroups is for a queue that has no consumer left.
func (q *Queue) forgetIdleGroups() {
	if q.ready.Count == 0 {
		for f := range q.feeds.all() {
			q.unparkAll(f)
		}
	}
	for q.groups.oldest != nil {
		q.disown(q.groups.oldest)
	}
	if len(q.groups.byID) == 0 {
		q.groups.byID = nil
	}
}

// rebalance frees each group as soon as it has no message out.
func (q *Queue) rebalance() {
	q.groups.epoch++
	for k := range q.Consumers() {
		if k.groups == nil {
			continue
		}
		for g := range k.groups.parked {
			if g.out == 0 {
				q.disown(g)
			}
		}
	}
}
