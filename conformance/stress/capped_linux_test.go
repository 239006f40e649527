package stress

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/core"
)

var capped = flag.Bool("capped", false, "run the broker in 1 GiB beside bad clients, which writes some GiB to disk")

const (
	memoryCap  = 1 << 30
	stalled    = 1000
	backlogged = 16_000 // bodies of 64 KiB for each kind of bad consumer: the whole cap
)

// cappedLimits are the defaults, but for the counts and the age, which would
// take too long to reach.
func cappedLimits() (cairn.Limits, string) {
	d := core.DefaultLimits()
	l := cairn.Limits{
		MaxBody: d.MaxBody, MaxHeaders: d.MaxHeaders, MaxNesting: d.MaxNesting, MaxSelector: d.MaxSelector,
		MaxTransactionSize: d.MaxTxBytes, MaxChannels: d.MaxChannels, MaxInFlightBytes: d.MaxTxBytes * 3 / 2,
		MaxTransactionAge: 30 * time.Second, MaxPrefetch: 20_000, MaxQueues: 2000, MaxConsumers: 2000, MaxConnections: 2000,
	}
	return l, fmt.Sprintf("[[queue]]\nname = 'spare'\n[limits]\nmax-transaction-age = %d\nmax-prefetch = %d\nmax-queues = %d\nmax-consumers = %d\nmax-connections = %d\n",
		l.MaxTransactionAge.Milliseconds(), l.MaxPrefetch, l.MaxQueues, l.MaxConsumers, l.MaxConnections)
}

func TestOrdinaryClientsAreServedBesideBadOnesIn1GiB(t *testing.T) {
	if !*capped {
		t.Skip("it takes minutes: run make soak")
	}
	limits, config := cappedLimits()
	p := serve(t, config)
	// This caps all the memory that the process has ever mapped to write in,
	// which is never less than its RSS. Past it, the process dies.
	p.must(unix.Prlimit(p.broker.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	p.endpoint.Patience = 5 * time.Minute // the ordinary clients stay for the whole test
	ordinary := map[client.Protocol]*client.Subscription{}
	for _, protocol := range protocols {
		c := p.connect(protocol)
		p.must(c.TryDeclare(string(protocol), nil))
		ordinary[protocol] = c.Subscribe(client.Queue(string(protocol)), client.Options{})
	}
	beside := func(what string) {
		began := time.Now()
		for protocol, s := range ordinary {
			for i := range 20 {
				s.Send(client.Queue(string(protocol)), fmt.Sprint(i))
				s.Ack(s.Expect(fmt.Sprint(i)))
			}
		}
		t.Logf("served in %s beside %s; %s", time.Since(began).Round(time.Millisecond), what, p.peakRSS())
	}

	p.stallHandshakes()
	beside("stalled handshakes")
	p.startBadConsumers()
	beside("consumers that never read or never ack")
	for _, protocol := range protocols {
		t.Logf("an %s publisher that reads nothing was held up after %d MiB", protocol, p.publishDeaf(protocol)/mib)
	}
	beside("publishers that never read their confirms")
	for _, e := range excesses {
		for _, protocol := range e.protocols() {
			t.Run(e.key, func(t *testing.T) { e.mustBeRefused(target{t, p.endpoint}, protocol, limits) })
			beside(fmt.Sprintf("input past %s over %s", e.key, protocol))
		}
	}
}

func (p *process) peakRSS() string {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.broker.PID()))
	p.must(err)
	return strings.Join(strings.Fields(strings.Join(regexp.MustCompile(`Vm(HWM|Data):.*`).FindAllString(string(status), -1), ", ")), " ")
}

// stallHandshakes keeps logins half done, each of which starts again as soon as
// the broker has dropped it.
func (p *process) stallHandshakes() {
	var running, opened sync.WaitGroup
	ctx := p.Context()
	p.Cleanup(running.Wait)
	opened.Add(stalled)
	for i := range stalled {
		addr, start := p.broker.STOMPAddr, stalls[client.STOMP]+strings.Repeat("x", 16_000)
		if i%2 == 0 {
			addr = p.broker.AMQPAddr
			start = string(wire.AppendPrefix([]byte(stalls[client.AMQP]), wire.FrameMethod, 0, 8000)) + strings.Repeat("x", 7999)
		}
		done := sync.OnceFunc(opened.Done)
		running.Go(func() {
			defer done()
			for ctx.Err() == nil {
				socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
				if err != nil {
					return
				}
				stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
				_, _ = socket.Write([]byte(start))
				done()
				_, _ = io.Copy(io.Discard, socket)
				stop()
				_ = socket.Close()
			}
		})
	}
	opened.Wait()
}

// startBadConsumers gives more than the cap to consumers without a prefetch
// limit. Some never read, and the others never ack.
func (p *process) startBadConsumers() {
	publisher := p.connect(client.AMQP)
	for _, queue := range []string{"unread", "unacked"} {
		p.must(publisher.TryDeclare(queue, nil))
		for i := range 20 {
			protocol, input := client.AMQP, []byte(amqpLogin().do(&wire.BasicConsume{Queue: queue, NoAck: queue == "unread" && i%4 == 0}))
			if i%2 == 1 {
				protocol = client.STOMP
				input = append([]byte(stompLogin), stompFrames("SUBSCRIBE id:s ack:client prefetch-count:0 destination:/queue/"+queue)...)
			}
			socket := p.open(protocol, input)
			if p.must(socket.SetDeadline(time.Time{})); queue == "unacked" {
				go func() { _, _ = io.Copy(io.Discard, socket) }()
			}
		}
		bodies := slices.Repeat([]string{strings.Repeat("x", 64<<10)}, 100)
		for range backlogged / len(bodies) {
			publisher.Send(client.Queue(queue), bodies...)
		}
	}
	for end := time.Now().Add(patience); p.metrics()[`cairn_queue_messages{queue="unacked",state="unacked",vhost="/"}`] != backlogged; {
		if time.Now().After(end) {
			p.Fatal("the consumers that never ack were not given every message")
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// publishDeaf publishes, and reads no confirm, until the broker stops reading.
// It gives the bytes that it got rid of.
func (p *process) publishDeaf(protocol client.Protocol) (written int) {
	login, frames := []byte(stompLogin), stompFrames("SEND destination:/topic/nobody receipt:"+strings.Repeat("r", 200))
	if protocol == client.AMQP { // whose confirms are too small to pile up, without returns
		login, frames = amqpLogin().do(&wire.ConfirmSelect{}), amqpFrames{}.publish("amq.direct", "nobody", nil, strings.Repeat("x", 200))
	}
	socket, frames := p.open(protocol, login), slices.Repeat(frames, 1000)
	for written < memoryCap {
		p.must(socket.SetDeadline(time.Now().Add(3 * time.Second)))
		n, err := socket.Write(frames)
		if written += n; os.IsTimeout(err) {
			return written
		}
		p.must(err)
	}
	p.Fatal("the broker goes on reading from a publisher that does not")
	return written
}
