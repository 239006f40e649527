package v091

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol"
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
	b = startBroker(t, func(o *core.Options) { o.FS, o.DiskFreeLimit, o.Clock = disk, 1<<20, eagerClock{} })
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

// worker holds the one message of the queue "in", as delivery 1 of channel 1. It
// is connected by a pipe, where a write ends when the broker has read it.
func (b *testBroker) worker() *rawClient {
	c := b.dialAs(loopback)
	c.login()
	c.openChannel(1)
	c.fill("in", "job")
	c.declare("out")
	c.consume(wire.BasicConsume{Queue: "in", ConsumerTag: "k"})
	c.delivery("job")
	return c
}

func verb(name, header string, value props.Value) []byte {
	return message(&wire.BasicPublish{Exchange: core.ControlExchange, RoutingKey: name},
		props.View{Flags: props.HasHeaders, Headers: table(header, value)}, "")
}

func TestDuringAnAlarmNothingOnAChannelOvertakesItsPublish(t *testing.T) {
	ack, xid := &wire.BasicAck{DeliveryTag: 1}, props.String("x")
	for name, frames := range map[string][]byte{
		"ack":     encode(1, ack),
		"nack":    encode(1, &wire.BasicNack{DeliveryTag: 1, Requeue: true}),
		"reject":  encode(1, &wire.BasicReject{DeliveryTag: 1}),
		"recover": encode(1, &wire.BasicRecoverAsync{Requeue: true}),
		"commit":  encode(1, &wire.TxSelect{}, ack, &wire.TxCommit{}),
		"fail":    verb("fail", "delivery-tag", props.Int64(1)),
		"close":   encode(1, &wire.BasicCancel{ConsumerTag: "k"}, &wire.ChannelClose{}),
		"xa.commit": slices.Concat(encode(1, &wire.TxSelect{}, ack), verb("xa.prepare", "xid", xid),
			encode(1, &wire.TxCommit{}), verb("xa.commit", "xid", xid)),
	} {
		t.Run(name, func(t *testing.T) {
			b, setAlarm := startAlarmable(t)
			c := b.worker()
			setAlarm(true)
			c.write(to("out", "result"), frames)
			next[*wire.ConnectionBlocked](c, 0)
			c.openChannel(2) // another channel carries on

			b.core.BeginShutdown()
			go b.server.Shutdown()
			c.wantConnectionError(wire.ConnectionForced, "")
			b.server.Shutdown()
			b.server = protocol.NewServer(protocol.Options{})
			after := b.dialAs(loopback)
			after.login()
			after.openChannel(1)
			after.wantReady("out", 0)
			after.call(&wire.BasicGet{Queue: "in"}, &wire.BasicGetOk{DeliveryTag: 1, Redelivered: true, RoutingKey: "in"})
			view, _ := after.content()
			if count, _ := view.Headers.Get("JMSXDeliveryCount"); count.String() != "1" {
				t.Errorf("the delivery has failed: its count is %s", count)
			}
			check(after.conn.Close())
		})
	}
}

func TestDuringAnAlarmAcksOfOtherChannelsAndEarlierAcksDrainTheQueue(t *testing.T) {
	b, setAlarm := startAlarmable(t)
	c := b.connect()
	c.fill("in", "1", "2", "3")
	c.declare("out")
	c.qos(1, false)
	c.call(&wire.ConfirmSelect{}, &wire.ConfirmSelectOk{})
	c.consume(wire.BasicConsume{Queue: "in"})
	c.delivery("1")
	c.openChannel(2)

	setAlarm(true)
	c.write(wire.AppendContent(encode(2, &wire.BasicPublish{RoutingKey: "in"}), 2, (&props.View{}).AppendTo(nil), nil, wire.MinFrameMax))
	if m := next[*wire.ConnectionBlocked](c, 0); m.Reason == "" {
		t.Error("blocked without a reason")
	}
	c.send(&wire.BasicAck{DeliveryTag: 1})
	c.delivery("2")
	c.write(encode(1, &wire.BasicAck{DeliveryTag: 2}), to("out", "a"), to("out", "b"), encode(1, &wire.BasicGet{Queue: "out"}))
	c.delivery("3")
	b.connect().wantReady("out", 0)

	setAlarm(false)
	next[*wire.ConnectionUnblocked](c, 0)
	c.confirmsUpTo(0, 2)
	c.expect(&wire.BasicGetOk{DeliveryTag: 4, RoutingKey: "out", MessageCount: 1})
	if _, body := c.content(); body != "a" {
		t.Errorf("got %q first", body)
	}
}

func TestDuringAnAlarmAnErrorDoesNotTakeEarlierPublishesWithIt(t *testing.T) {
	for name, bad := range map[string][]byte{
		"of the channel":    wire.AppendHeader(encode(1, &wire.BasicPublish{}), 1, 1<<40, (&props.View{}).AppendTo(nil)),
		"of the connection": encode(7, &wire.TxSelect{}),
	} {
		t.Run(name, func(t *testing.T) {
			b, setAlarm := startAlarmable(t)
			c := b.worker()
			setAlarm(true)
			c.write(to("out", "result"), bad)
			next[*wire.ConnectionBlocked](c, 0)
			setAlarm(false)
			next[*wire.ConnectionUnblocked](c, 0)
			if id := next[wire.Method](c, map[bool]uint16{true: 1}[name == "of the channel"]).ID(); id != wire.IDChannelClose && id != wire.IDConnectionClose {
				t.Fatalf("got %s, want a close", id)
			}
			b.connect().wantReady("out", 1)
		})
	}
}

func TestANoAckConsumerWhoseCloseWaitsIsSentNothingMore(t *testing.T) {
	b, setAlarm := startAlarmable(t)
	worker, leaving := b.worker(), b.connect()
	leaving.consume(wire.BasicConsume{Queue: "in", NoAck: true, Arguments: table("x-priority", props.Int32(9))})
	setAlarm(true)
	leaving.write(to("out", "m"), encode(1, &wire.ChannelClose{}))
	next[*wire.ConnectionBlocked](leaving, 0)
	leaving.openChannel(2)
	worker.send(&wire.BasicNack{DeliveryTag: 1, Requeue: true})
	worker.delivery("job")
	setAlarm(false)
	next[*wire.ConnectionUnblocked](leaving, 0)
	leaving.expect(&wire.ChannelCloseOk{})
}

func TestAnAckBehindADeferredCommitBelongsToTheNextTransaction(t *testing.T) {
	b, setAlarm := startAlarmable(t)
	c := b.connect()
	c.fill("q", "in")
	c.call(&wire.BasicGet{Queue: "q"}, &wire.BasicGetOk{DeliveryTag: 1, RoutingKey: "q"})
	c.content()
	c.call(&wire.TxSelect{}, &wire.TxSelectOk{})

	setAlarm(true)
	c.write(to("q", "out"), encode(1, &wire.TxCommit{}, &wire.BasicAck{DeliveryTag: 1}, &wire.ChannelClose{}))
	next[*wire.ConnectionBlocked](c, 0)
	setAlarm(false)
	next[*wire.ConnectionUnblocked](c, 0)
	c.expect(&wire.TxCommitOk{}, &wire.ChannelCloseOk{})
	c.openChannel(1)
	c.wantReady("q", 2)
}

func TestClosingWaitsForDeferredPublishes(t *testing.T) {
	b, setAlarm := startAlarmable(t)
	c := b.connect()
	c.declare("q")
	setAlarm(true)
	c.write(to("q", "m"), encode(0, &wire.ConnectionClose{}))
	next[*wire.ConnectionBlocked](c, 0)
	setAlarm(false)
	next[*wire.ConnectionUnblocked](c, 0)
	next[*wire.ConnectionCloseOk](c, 0)
	b.connect().wantReady("q", 1)
}

// fillDeferred publishes until the broker must stop reading, and gives the count.
func fillDeferred(b *testBroker, setAlarm func(bool)) (*rawClient, uint32) {
	const size, messages = 64 << 10, 64 // 4 MiB
	c := b.dialAs(loopback)             // a pipe has no buffer, so a write ends when the broker has read it
	c.login()
	c.openChannel(1)
	c.declare("q")
	setAlarm(true)
	one := wire.AppendContent(encode(1, &wire.BasicPublish{RoutingKey: "q"}), 1, (&props.View{}).AppendTo(nil), make([]byte, size), defaultFrameMax)
	c.write(bytes.Repeat(one, messages))
	next[*wire.ConnectionBlocked](c, 0)
	return c, messages
}

func TestReadingStopsWhenEnoughIsDeferred(t *testing.T) {
	b, setAlarm := startAlarmable(t)
	c, deferred := fillDeferred(b, setAlarm)
	check(c.conn.SetWriteDeadline(time.Now().Add(200 * time.Millisecond)))
	if n, err := c.conn.Write(to("q", "more")); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the broker read %d bytes more: %v", n, err)
	}
	check(c.conn.SetWriteDeadline(time.Now().Add(patience)))
	setAlarm(false)
	next[*wire.ConnectionUnblocked](c, 0)
	c.wantReady("q", deferred)
}

func TestShutdownReachesAConnectionThatHasStoppedReading(t *testing.T) {
	b, setAlarm := startAlarmable(t)
	c, _ := fillDeferred(b, setAlarm)
	go b.server.Shutdown()
	c.wantConnectionError(wire.ConnectionForced, "")
}
