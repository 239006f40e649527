package message

import (
	"strings"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message/internal/schedule"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist/codec"
)

// A schedule is a message that is never delivered itself. Each time that it is due, a copy
// is: a firing.

// ActiveMQ's headers, and Artemis's for a time.
const (
	headerCron   = "AMQ_SCHEDULED_CRON"
	headerPeriod = "AMQ_SCHEDULED_PERIOD"
	headerRepeat = "AMQ_SCHEDULED_REPEAT"
	headerTime   = "AMQ_SCHEDULED_TIME"
	// JobID is on a schedule and its firings, and holds the broker's id of the schedule.
	JobID = "scheduledJobId"
)

// recurrence is the annotation of a schedule.
type recurrence struct {
	schedule.Plan
	lifetime int64 // of each firing, or settings.None
}

func (r *recurrence) append(b []byte) []byte { return codec.Int(r.Append(b), r.lifetime) }

func parseRecurrence(r *codec.Reader) *recurrence { return &recurrence{schedule.Parse(r), r.Int()} }

// timing gathers what a message's headers say of when it is to be delivered.
type timing struct {
	schedule.Request
	given bool // there is a header beside the count of repeats, without which ActiveMQ ignores that
}

func isBlank(value props.Value) bool {
	return value.Type() == props.TypeVoid || strings.TrimSpace(value.String()) == ""
}

// read takes one header.
func (t *timing) read(name string, value props.Value, now int64) error {
	n, isNumber := value.WholeNumber()
	switch {
	case name == headerCron:
		if !isNumber || n != 0 {
			t.Cron = strings.TrimSpace(value.String())
		}
		return nil
	case name == headerRepeat && !isNumber:
		return fault.New(fault.InvalidMessage, "invalid header '%s': %.64q is not a whole number", name, value.String())
	case name == headerRepeat:
		t.Repeat = n
		return nil
	case !isNumber:
		return fault.New(fault.InvalidMessage, "invalid header '%s': %.64q is not a whole number of milliseconds", name, value.String())
	}
	field, latest := &t.Delay, int64(settings.MaxDuration)
	switch name {
	case headerPeriod:
		field = &t.Period
	case "x-deliver-at", headerTime:
		field, latest = &t.NotBefore, now+latest
	}
	if n > latest {
		return fault.New(fault.InvalidMessage, "invalid header '%s': %d is more than ten years away", name, n)
	}
	// Less than 0 asks for nothing: RabbitMQ's plugin negates x-delay on what it has delivered.
	*field, t.given = max(*field, n), true
	return nil
}

// applyTiming delays the message, or makes it a schedule. It adds to e.
func (a *Accepted) applyTiming(t *timing, e *edits) error {
	if !t.given && t.Cron == "" {
		return nil
	}
	m := a.Message
	plan, err := schedule.Start(t.Request, m.Timestamp)
	if err != nil {
		return fault.New(fault.InvalidMessage, "invalid header '%s': %.64q: %.200v", headerCron, t.Cron, err)
	}
	// The clock is cut to milliseconds, and a delay is a minimum.
	if a.Due = plan.Due; t.Cron == "" && plan.Due > t.NotBefore && plan.Due > m.Timestamp {
		a.Due++
	}
	switch {
	case t.Cron != "" || t.Repeat != 0:
		r := &recurrence{plan, settings.None}
		if m.Expires != 0 {
			r.lifetime, m.Expires = min(max(m.Expires-m.Timestamp, 0), settings.MaxDuration), 0
		}
		m.annotate().recurrence, e.added = r, e.added.With(JobID, props.String(m.ID.String()))
	case t.Delay > 0 || t.NotBefore == 0 && t.Period > 0:
		m.annotate().deliverAt = plan.Due
	case t.NotBefore > 0:
		m.annotate().deliverAt = t.NotBefore
	}
	return nil
}

// refuseSchedulerAction refuses a command for ActiveMQ's scheduler, unless it is empty.
func refuseSchedulerAction(name string, value props.Value) error {
	if n, isNumber := value.WholeNumber(); isNumber && n == 0 || isBlank(value) {
		return nil
	}
	return fault.New(fault.InvalidMessage, "invalid header '%s': browse and delete schedules with the HTTP API, or with `cairn browse` and `cairn purge`", name)
}

// Waits says whether the message is to go to the delayed shelf. A schedule always is.
func (a *Accepted) Waits(now int64) bool { return a.Due > now || a.Message.IsSchedule() }

// IsSchedule says whether the message is a schedule.
func (m *Message) IsSchedule() bool { return m.annotations().recurrence != nil }

// Repetition describes a schedule, and must be asked of no other message.
func (m *Message) Repetition() schedule.Repetition { return m.annotations().recurrence.Repetition() }

// IsFiring says whether the message comes from a schedule. Its times are then its own, and no
// longer those in its sender's properties.
func (m *Message) IsFiring() bool {
	_, found := m.annotations().added.Get(JobID)
	return found && !m.IsSchedule()
}

// DeliverAt is the time that its sender has asked for, or 0. For a schedule it is that of the
// next firing.
func (m *Message) DeliverAt() int64 {
	if r := m.annotations().recurrence; r != nil {
		return r.Due
	}
	return m.annotations().deliverAt
}

// Fire gives a schedule's firing, and the schedule as it is afterwards, which is nil if it has
// ended. A firing is a new message with the given id, also where the sender had assigned one:
// a JMS client drops a message whose id it has seen.
func (m *Message) Fire(id ID, now int64) (firing, rest *Message) {
	r := m.notes.recurrence
	firing = new(*m)
	notes := firing.annotate()
	firing.ID, firing.Timestamp, notes.recurrence = id, now, nil
	if m.HasAssignedID() {
		firing.assigned, notes.cleared = 0, notes.cleared|props.HasMessageID
	}
	if r.lifetime != settings.None {
		if firing.Expires = now + r.lifetime; m.SentAt != 0 {
			firing.SentAt = now // JMS clients take the difference for its time to live
		}
	}
	if plan, more := r.Next(now); more {
		rest = new(*m)
		rest.annotate().recurrence = &recurrence{plan, r.lifetime}
	}
	return firing, rest
}
