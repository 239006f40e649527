package protocol

// During an alarm, such as for a full disk, a connection defers its publishes. It
// goes on reading, because acks may be what clears the alarm.
//
// Nothing overtakes a deferred publish of its own scope. A worker that publishes
// its result and then acks its input would otherwise lose both when the connection
// ends: the result was only in memory. Nacks, commits, control verbs and cancels
// can take a message from its queue too, so every later frame of the scope waits.
// So does a close or an error that would end the connection. Other scopes carry on.
//
// If the connection is lost first, or the broker stops, all that was deferred is
// dropped, as if it had never been read. None of it has been confirmed.

const (
	// maxDeferredBytes is how much is deferred before the connection stops reading.
	maxDeferredBytes = 4 << 20
	// deferredOverhead is roughly what a deferred frame takes beyond its own bytes.
	deferredOverhead = 128
)

// Scope names a part of a connection whose frames act in order: an AMQP channel or
// a session. A protocol without such parts uses one scope.
type Scope uint64

type deferredInput struct {
	work    []func() error // in the order of arrival, over all scopes
	bytes   int
	scopes  map[Scope]bool
	end     error // what ends the connection after the work, if that has been read
	unwatch func()
}

// Alarmed says whether publishes are to be deferred. It does not change during
// one HandleInput, and is false while deferred input is acted on.
func (d *Driver) Alarmed() bool { return d.alarm != "" }

// Deferring says whether the scope has deferred input, which its later frames
// have to wait behind. That is so only while Alarmed.
func (d *Driver) Deferring(s Scope) bool { return d.deferred.scopes[s] }

// Defer has act called when the alarm has cleared, in its turn. It keeps about
// size bytes, and must not point into Conn.Buffered. Its error ends the connection.
func (d *Driver) Defer(s Scope, size int, act func() error) {
	q := &d.deferred
	if len(q.work) == 0 {
		conn := d.conn
		q.scopes, q.unwatch = map[Scope]bool{}, d.broker.WatchAlarm(func(string) { conn.wake() })
		conn.Log().Warn(d.name+" connection blocked: its publishes wait for the alarm to clear", "alarm", d.alarm)
		conn.blocked.Store(true)
		d.adapter.SetBlocked(d.alarm)
	}
	q.work, q.scopes[s] = append(q.work, act), true
	q.bytes += size + deferredOverhead
}

// takeDeferred leaves nothing deferred.
func (d *Driver) takeDeferred() deferredInput {
	taken := d.deferred
	d.deferred = deferredInput{}
	if taken.unwatch != nil {
		taken.unwatch()
		d.conn.blocked.Store(false)
	}
	return taken
}

// handleInput acts on the deferred input, if the alarm has cleared, and then on
// the new.
func (d *Driver) handleInput() error {
	d.alarm, d.alarmChanged = d.broker.Alarm()
	if !d.Alarmed() && len(d.deferred.work) > 0 {
		if err := d.resume(); err != nil {
			return err
		}
	}
	if d.deferred.end != nil {
		return nil
	}
	err := d.adapter.HandleInput()
	if err == nil || len(d.deferred.work) == 0 {
		return err
	}
	d.deferred.end = err
	d.adapter.StopAutoAck()
	return nil
}

func (d *Driver) resume() error {
	deferred := d.takeDeferred()
	d.adapter.SetBlocked("")
	for _, act := range deferred.work {
		if err := act(); err != nil {
			return err
		}
	}
	return deferred.end
}

// awaitInput returns when there may be something to act on.
func (d *Driver) awaitInput() error {
	q := &d.deferred
	if len(q.work) == 0 {
		return d.ReadMore()
	}
	select {
	case <-d.alarmChanged: // perhaps before Defer began to watch it
		return nil
	default:
	}
	if q.end == nil && q.bytes < maxDeferredBytes {
		return d.ReadMore()
	}
	select {
	case <-d.alarmChanged:
		return nil
	case <-d.posted.signal:
		return nil
	case <-d.conn.done:
		return d.ReadMore() // which fails, and says why
	}
}
