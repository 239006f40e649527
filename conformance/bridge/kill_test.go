package bridge

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/peers"
)

var (
	messageCount = flag.Int("messages", 3000, "messages in each kill test")
	faultCount   = flag.Int("faults", 6, "kills and cuts in each kill test between two Cairns")
	seed         = flag.Uint64("seed", 1, "chooses the faults and their places")
)

const bodySize = 256

func build(t *testing.T) string {
	binary, err := peers.BuildCairn(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// process is a broker that can be killed.
type process struct {
	node
	broker  *peers.Broker
	cluster peers.Cluster // if broker is a node of one
}

func adopt(t *testing.T, b *peers.Broker, err error) process {
	if err != nil {
		t.Fatal(err)
	}
	p := process{node{t, b.AMQPAddr, b.STOMPAddr, b.HTTPAddr}, b, nil}
	t.Cleanup(func() { p.must(b.Kill()) })
	return p
}

func serve(t *testing.T, binary string) process {
	b, err := peers.StartCairn(t.Context(), binary, peers.Options{Dir: t.TempDir()})
	return adopt(t, b, err)
}

func (p process) killAndRestart() {
	if p.cluster != nil {
		p.failOver()
		return
	}
	p.must(p.broker.Kill())
	p.must(p.broker.Restart(p.Context()))
}

func TestKills(t *testing.T) {
	binary := build(t)
	for _, c := range []struct{ qos, way, host string }{
		{"exactly-once", "amqp", "source"}, {"exactly-once", "amqp", "target"},
		{"exactly-once", "stomp", "source"}, {"exactly-once", "stomp", "target"},
		{"exactly-once", "tcp", "source"},
		{"duplicate-okay", "amqp", "source"}, {"at-most-once", "amqp", "source"}, {"at-most-once", "stomp", "target"},
	} {
		t.Run(fmt.Sprintf("%s over %s at the %s", c.qos, c.way, c.host), func(t *testing.T) {
			crossBetween(serve(t, binary), serve(t, binary), c.qos, c.way, c.host)
		})
	}
}

// crossBetween runs a bridge at the host, "source" or "target".
func crossBetween(source, target process, qos, way, host string) {
	source.declare("in", nil)
	x := crossing{source: source, target: target, qos: qos, faults: *faultCount}
	x.send = func(bodies ...string) { source.send("in", bodies...) }
	x.fill()
	if host == "source" {
		x.network = newRelay(target.T, target.addr(way))
		x.run(source.node, endAt("local", "", "/queue/in"), endAt(way, x.network.addr, "/queue/out"))
	} else {
		x.network = newRelay(source.T, source.addr(way))
		x.run(target.node, endAt(way, x.network.addr, "/queue/in"), endAt("local", "", "/queue/out"))
	}
	source.awaitDepth("in", func(d depth) bool { return d.Messages == 0 })
}

// crossing moves numbered messages to the queue "out" while things break.
type crossing struct {
	source, target process
	network        *relay
	qos            string
	faults         int
	onlyKills      bool // none of them is a cut
	send           func(bodies ...string)
}

func (x *crossing) fill() {
	messages := numbers(*messageCount)
	for i, number := range messages {
		messages[i] = fmt.Sprintf("%0*s", bodySize/2, number) // it is the message-id too
	}
	x.send(messages...)
}

func (x *crossing) run(host node, source, target object) {
	x.target.declare("out", nil)
	x.disturb(host, source, target)
	x.judge(x.collect())
	if b := host.awaitState("b", "running"); b.QoS != x.qos {
		host.Errorf("the bridge ran at %s", b.QoS)
	}
}

// disturb makes the bridge, and returns after the last fault.
func (x *crossing) disturb(host node, source, target object) {
	random := rand.New(rand.NewPCG(*seed, 0))
	// Faults come at random bytes of the traffic, of which there are more than this.
	marks := make([]int, x.faults, x.faults+1)
	for i := range marks {
		marks[i] = 2000 + random.IntN(*messageCount*bodySize*9/10)
	}
	slices.Sort(marks)
	marks = append(marks, math.MaxInt)
	x.network.reach(0, marks[0])
	host.put("b", source, target, object{"qos": x.qos, "batch-size": 25})
	for i, kind := range random.Perm(x.faults) {
		if !x.network.reach(marks[i], marks[i+1]) {
			host.Fatalf("seed %d: no traffic before fault %d: %s", *seed, i, host.call("GET", "/api/bridges", nil))
		}
		if x.onlyKills {
			kind %= 2
		}
		switch kind % 3 {
		case 0:
			x.source.killAndRestart()
		case 1:
			x.target.killAndRestart()
		default:
			x.network.cut(kind%2 == 0)
		}
	}
}

// collect reads the target up to a marker that was sent behind the messages.
// At at-most-once a marker may be lost, so it sends more.
func (x *crossing) collect() (arrived []int) {
	ch, hangUp := x.target.channel()
	defer hangUp()
	deliveries, err := ch.Consume("out", "", true, false, false, false, nil)
	x.target.must(err)
	again, timeout := time.Tick(250*time.Millisecond), time.NewTimer(patience)
	for markers := 0; ; {
		select {
		case d := <-deliveries:
			n, err := strconv.Atoi(string(d.Body))
			if err != nil {
				return arrived
			}
			arrived = append(arrived, n)
			timeout.Reset(patience)
		case <-again:
			markers++
			x.send(fmt.Sprint("marker ", markers))
		case <-timeout.C:
			x.target.Fatalf("seed %d: no marker came, after %d messages", *seed, len(arrived))
		}
	}
}

func (x *crossing) judge(arrived []int) {
	seen := make([]bool, *messageCount)
	repeated, overtaken, highest := 0, 0, -1
	for _, n := range arrived {
		if seen[n] {
			repeated++
		} else if n < highest {
			overtaken++
		}
		seen[n], highest = true, max(highest, n)
	}
	missing := len(seen) - (len(arrived) - repeated)
	report := x.target.Logf
	if overtaken > 0 || missing > 0 && x.qos != "at-most-once" || repeated > 0 && x.qos != "duplicate-okay" || missing > len(seen)/2 {
		report = x.target.Errorf
	}
	report("seed %d, %d messages, %d faults: %d missing, %d repeated, %d out of order", *seed, len(seen), x.faults, missing, repeated, overtaken)
}
