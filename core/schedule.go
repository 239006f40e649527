package core

import (
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/topology"
	"github.com/cairnmq/cairn/core/trace"
	"github.com/cairnmq/cairn/persist"
)

// A schedule waits on its queue's delayed shelf. When it is due, one batch takes it off, adds
// its firing, and shelves it again for its next time. So nothing of it is in memory, and a
// crash leaves it either before a firing or after it.

// SchedulesQueue keeps the schedules that are sent to topics. Each of their firings goes to the
// subscribers of that moment, as on ActiveMQ.
const SchedulesQueue = systemPrefix + "schedules"

const (
	// A firing that has to wait is tried again after as long as it has waited, within these, in ms.
	shortestFiringRetry, longestFiringRetry = 1000, 60_000
	// maxReleaseBytes is where a batch takes no more due messages. Only copies for topics make it that large.
	maxReleaseBytes = 8 << 20
)

// scheduleHolders gives the queues that are to keep a schedule, which has been routed to these.
func (s *Session) scheduleHolders(m *Message, routed []*queueHost) ([]*queueHost, error) {
	c := s.client
	if s.bridge != nil {
		return nil, fault.New(fault.WrongState, "a bridge carries no schedule: rename its AMQ_SCHEDULED headers")
	}
	if err := c.broker.RequireFormat(persist.Format2, "a repeating or cron schedule"); err != nil || m.Exchange != message.TopicExchange {
		return routed, err
	}
	if err := c.broker.checkCopies(m, routed); err != nil {
		return nil, err
	}
	// Like an error queue, it is made when it is needed, and no policy takes messages out of it.
	holder, err := c.vhost.errorQueue(SchedulesQueue)
	return []*queueHost{holder}, err
}

// release adds to u what becomes of a delayed message that is due. It is false if that has to be
// left to the next unit.
func (q *queueHost) release(u *unit, item shelved, now int64) bool {
	switch {
	case u.weight() > maxReleaseBytes:
		return false
	case item.msg.IsSchedule():
		q.fire(u, item.msg, now)
	default:
		u.enqueue(q, item.msg, now, &placement{failures: item.failures, again: true})
	}
	return true
}

// fire is given a schedule that u takes off the shelf. What would hold a publisher back or
// refuse it puts the firing off, since there is no publisher to try again.
func (q *queueHost) fire(u *unit, schedule *Message, now int64) {
	b := q.broker
	firing, rest := schedule.Fire(MessageID{Epoch: b.epoch, Serial: b.lastSerial.Add(1)}, now)
	var fired bool
	switch alarm, _ := b.Alarm(); {
	case alarm != "":
	case firing.Exchange == message.TopicExchange:
		fired = q.vhost.fireAtTopic(u, firing, now)
	default:
		fired = q.fireHere(u, firing, now, rest == nil)
	}
	if !fired {
		wait := min(max(now-schedule.DeliverAt(), shortestFiringRetry), longestFiringRetry)
		u.enqueue(q, schedule, now, &placement{shelf: persist.Delayed, due: now + wait, again: true})
	} else if rest != nil {
		u.enqueue(q, rest, now, &placement{shelf: persist.Delayed, due: rest.DeliverAt(), again: true})
	}
}

// fireHere is false if the queue or its vhost is full.
func (q *queueHost) fireHere(u *unit, firing *Message, now int64, last bool) bool {
	if !last && !q.vhost.reserveFor(u, quotaWeight(firing)) {
		return false
	}
	s := q.settings()
	answer := admitted
	if refusesWhenFull(s) { // the shelf is left out, or schedules could fill the queue and never fire
		answer = q.findRoomBeside(&queue.Amount{}, firing, false)
	}
	if answer == refusedAsFull {
		return false
	}
	// The schedule was counted as published, and its last firing takes its place.
	u.enqueue(q, firing.WithDefaults(defaultsOf(s, now)), now, &placement{reserved: answer == admittedWithRoom, again: last})
	if last { // but under an id of its own
		u.traceArrival(q, firing, trace.NoPut, &placement{})
	}
	return true
}

// fireAtTopic is false if the copies are too many for one batch, or for the vhost.
func (v *vhost) fireAtTopic(u *unit, firing *Message, now int64) bool {
	var r router
	v.route(&r, firing, firing.View().Headers, topology.From{})
	subscribers := r.Destinations()
	if len(subscribers) == 0 {
		v.broker.totals.unroutable.Add(1)
	}
	if v.broker.checkCopies(firing, subscribers) != nil || !v.reserveFor(u, quotaWeight(firing)*int64(len(subscribers))) {
		return false
	}
	u.copyTo(subscribers, firing, now, placement{})
	return true
}
