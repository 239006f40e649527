package openwire

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol"
)

// awaitCollection collects garbage until freed says that it is enough.
func awaitCollection(t *testing.T, what string, freed func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !freed(); runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal(what, "is still in memory")
		}
	}
}

func TestAnIdleConnectionKeepsNoLargeFrame(t *testing.T) {
	const size = 32 << 20
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	c := startBroker(t, core.Limits{}).connect()
	runtime.GC()
	before := heap()
	m := c.message(topic("unheard"), "")
	m.Kind, m.Content = wire.TypeBytesMessage, make([]byte, size)
	c.ok(m)
	awaitCollection(t, "the frame", func() bool { return heap() < before+size/2 })
}

func TestALongPullEndsWithItsConnection(t *testing.T) {
	b := startBroker(t, core.Limits{})
	adapters, watched := make(chan weak.Pointer[connection], 1), Protocol(Options{})
	watched.NewAdapter = func(d *protocol.Driver) protocol.Adapter {
		adapter := Protocol(Options{}).NewAdapter(d)
		adapters <- weak.Make(adapter.(*connection))
		return adapter
	}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	b.addr = ln.Addr().String()
	b.server.Accept(ln, nil, protocol.NewPort(b.core, watched))

	c := b.connect()
	c.consume(1, queue("q"), 0)
	c.ok(&wire.MessagePull{Consumer: c.consumerID(1), Timeout: (24 * time.Hour).Milliseconds()})
	must(t, c.nc.Close())
	adapter := <-adapters
	awaitCollection(t, "the connection", func() bool { return adapter.Value() == nil })
}

func TestLongAnswersAreMadeOnlyAsFastAsTheyAreRead(t *testing.T) {
	const things, nameLength, questions = 1000, 120, 300
	name := func(i int) string { return fmt.Sprintf("%0*d", nameLength, i) }
	for kind, q := range map[string]struct {
		create func(c *client, name string)
		ask    wire.Command
	}{
		"advisories": {
			func(c *client, name string) {
				c.write(&wire.DestinationInfo{Destination: place{wire.TypeTempQueue, name}.onWire()})
			},
			&wire.ConsumerInfo{Consumer: (&client{id: wire.Text("c")}).consumerID(1), Destination: topic(tempQueueAdvisory + "," + tempTopicAdvisory)},
		},
		"prepared xids": {
			func(c *client, name string) {
				c.write(step(xid(name), wire.Begin))
				c.sendIn(xid(name), "q", "m")
				c.write(step(xid(name), wire.Prepare))
			},
			step(none, wire.Recover),
		},
	} {
		t.Run(kind, func(t *testing.T) {
			b := startBroker(t, core.Limits{})
			b.declare("after")
			c := b.connect()
			for i := range things {
				q.create(c, name(i))
			}
			c.ok(c.message(topic("unheard"), string(make([]byte, 1<<20)))) // the broker then reads much at once
			var frames []byte
			for range questions {
				frames = wire.Append(frames, q.ask)
			}
			_, err := c.nc.Write(wire.Append(frames, c.message(queue("after"), "m")))
			must(t, err)
			_, err = io.CopyN(io.Discard, c.in, things*nameLength*questions/4)
			must(t, err)
			b.holds("after")
			must(t, c.nc.Close())
		})
	}
}

// BenchmarkBesideHeldDeliveries is for what must cost the same whatever the connection's
// other consumers hold.
func BenchmarkBesideHeldDeliveries(b *testing.B) {
	for _, held := range []int32{1, 100_000} {
		c := startBroker(b, core.Limits{}).connect()
		for range held {
			c.write(c.message(queue("held"), "m"))
		}
		c.send("q", "m")
		c.consume(1, queue("held"), held)
		for range held {
			c.receive("m", 0)
		}
		b.Run(fmt.Sprint("close a consumer/", held), func(b *testing.B) {
			for c.t = b; b.Loop(); {
				c.consume(2, queue("q"), 1)
				c.receive("m", 0)
				c.closeConsumer(2, wire.NoneDelivered)
			}
		})
		b.Run(fmt.Sprint("roll back/", held), func(b *testing.B) {
			for c.t = b; b.Loop(); {
				c.ok(step(c.begin(), wire.Rollback))
			}
		})
	}
}
