package v10

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/amqp/v10/wire"
)

// fillableDisk reports no free space while full is set.
type fillableDisk struct {
	vfs.FS
	full atomic.Bool
}

func (d *fillableDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if d.full.Load() {
		return vfs.DiskUsage{TotalBytes: 1 << 40, UsedBytes: 1 << 40}, nil
	}
	return vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: 1 << 40}, nil
}

// eagerClock fires timers early, so that the broker soon looks at the disk.
type eagerClock struct{}

func (eagerClock) Now() int64 { return time.Now().UnixMilli() }

func (eagerClock) AfterFunc(d time.Duration, f func()) func() bool {
	return time.AfterFunc(min(d, 10*time.Millisecond), f).Stop
}

// startAlarmable gives a function that raises or clears the broker's alarm.
func startAlarmable(t *testing.T) (b *testBroker, setAlarm func(bool)) {
	disk := &fillableDisk{FS: vfs.NewMem()}
	b = startBroker(t, func(b *testBroker) {
		b.options.FS, b.options.DiskFreeLimit, b.options.Clock = disk, 1<<20, eagerClock{}
	})
	return b, func(on bool) {
		_, changed := b.core.Alarm()
		disk.full.Store(on)
		select {
		case <-changed:
		case <-time.After(patience):
			t.Fatal("the alarm did not change")
		}
	}
}

func TestDuringAnAlarmNoAckOvertakesItsSessionsPublish(t *testing.T) {
	for _, clears := range []bool{true, false} {
		b, setAlarm := startAlarmable(t)
		c := b.connect()
		c.fill("in", "job other")
		sender, job := c.link(sending("out")), c.take(c.link(receiving("in")), 1)
		setAlarm(true)
		c.writeRaw(slices.Concat(c.transfer(sender, text("result"), nil), c.disposition(accepted, job...)))

		c.begin(1, 100)
		c.settle(accepted, c.take(c.link(receiving("in")), 1)...)
		c.sync()
		same(t, "unsettled once another session has acked", b.queue("in").Unacked, 1)
		same(t, "published", b.queue("out").Ready, 0)
		if clears {
			setAlarm(false)
			same(t, "the outcome", await[*wire.Disposition](c).State, accepted)
			same(t, "in and out", []int64{b.queue("in").Unacked, b.queue("out").Ready}, []int64{0, 1})
		} else {
			_ = c.conn.Close()
			c = b.connect()
			same(t, "back in its queue", bodies(c.take(c.link(receiving("in")), 1)), "job")
		}
	}
}

func TestDuringAnAlarmNoCommitOvertakesAPublishOnAnotherSession(t *testing.T) {
	b, setAlarm := startAlarmable(t)
	w := b.worker()
	setAlarm(true)
	w.writeRaw(w.transfer(0, text("late"), w.id))
	w.channel = 0
	w.writeRaw(w.transfer(0, discharge(w.id, false), nil))
	w.channel = 1
	w.sync()
	same(t, "committed", b.queue("out").Ready, 0)
	setAlarm(false)
	for range 2 {
		same(t, "an outcome", await[*wire.Disposition](w.client).State.Kind, wire.Accepted)
	}
	same(t, "the results", bodies(w.browse("out")), "result late")
}

func TestAnAlarmHoldsNeitherACommitOfAcksNorAPurge(t *testing.T) {
	b, setAlarm := startAlarmable(t)
	c := b.connect()
	c.fill("q", "a b")
	setAlarm(true)
	coordinator := c.coordinator()
	id := c.declare(coordinator)
	c.settle(in(id, accepted), c.take(c.link(receiving("q")), 1)...)
	c.send(coordinator, discharge(id, false))
	same(t, "purged", b.manage().expect("DELETE", "/queues/q/messages", nil, 200).Get("message_count"), wire.Ulong(1))
}

func TestDuringAnAlarmADetachedLinkIsSentNothingThatWouldBeLost(t *testing.T) {
	b, setAlarm := startAlarmable(t)
	c, other := b.connect(), b.connect()
	other.fill("q", "a")
	held := other.take(other.link(receiving("q")), 1)
	sender, receiver := c.link(sending("out")), c.link(presettled(receiving("q")))
	c.credit(receiver, 1)
	c.sync()
	setAlarm(true)
	c.writeRaw(wire.AppendFrame(c.transfer(sender, text("waits"), nil), 0, &wire.Detach{Handle: receiver, Closed: true}))
	c.begin(1, 100)
	other.settle(released, held...)
	same(t, "the queue", bodies(other.browse("q")), "a")
}

func TestDuringAnAlarmNoCommitOvertakesTheRestOfAMessage(t *testing.T) {
	b, setAlarm := startAlarmable(t)
	w := b.worker()
	other, first := w.link(sending("other")), w.first(0)
	first.More, first.State.TxnID = true, w.id
	w.writeRaw(w.part(first, nil))
	w.sync()
	setAlarm(true)
	w.writeRaw(append(w.transfer(other, text("waits"), nil), w.part(wire.Transfer{}, text("late"))...))
	w.channel = 0
	w.writeRaw(w.transfer(0, discharge(w.id, false), nil))
	w.channel = 1
	w.sync()
	setAlarm(false)
	for range 3 {
		same(t, "an outcome", await[*wire.Disposition](w.client).State.Kind, wire.Accepted)
	}
	same(t, "the results", bodies(w.browse("out")), "result late")
}
