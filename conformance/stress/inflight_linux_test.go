package stress

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/conformance/internal/client"
)

// holder is a client that sends a start and then 50 MiB in pieces, and stays.
type holder struct {
	protocol     client.Protocol
	start, piece []byte
}

func holders() map[string]holder {
	body := bytes.Repeat([]byte("x"), mib)
	return map[string]holder{
		"an AMQP transaction": {client.AMQP, amqpLogin().do(&wire.TxSelect{}), amqpFrames{}.publish("", spare.Name(), nil, string(body))},
		"a STOMP transaction": {
			client.STOMP, slices.Concat([]byte(stompLogin), stompFrames("BEGIN transaction:t")),
			fmt.Appendf(nil, "SEND\ndestination:%s\ntransaction:t\n\n%s\x00", spare, body),
		},
		"half an AMQP message": {client.AMQP, announce(client.AMQP, 100*mib), wire.AppendBody(nil, 1, body, frameMax)},
		"half a STOMP message": {client.STOMP, announce(client.STOMP, 100*mib), body},
	}
}

func TestOrdinaryClientsAreServedBeside200LargeHoldersIn1GiB(t *testing.T) {
	if !*capped {
		t.Skip("it takes a minute: run make soak")
	}
	p := serve(t, "[[queue]]\nname = 'spare'\n")
	p.endpoint.Patience = 5 * time.Minute
	var ordinary []*client.Subscription
	for _, protocol := range client.Protocols {
		p.must(p.connect(client.AMQP).TryDeclare(string(protocol), nil))
		ordinary = append(ordinary, p.connect(protocol).Subscribe(client.Queue(string(protocol)), client.Options{}))
	}
	serveAll := func(size int) {
		for _, s := range ordinary {
			body := strings.Repeat("x", size)
			s.Begin()
			s.Send(client.Queue(string(s.Protocol())), body)
			s.Commit()
			s.Begin()
			s.Ack(s.Expect(body))
			s.Commit()
		}
	}
	for name, h := range holders() {
		var sockets []net.Conn
		var sending sync.WaitGroup
		for range 200 {
			socket := p.open(h.protocol, h.start)
			p.must(socket.SetDeadline(time.Time{}))
			sockets = append(sockets, socket)
			go func() { _, _ = io.Copy(io.Discard, socket) }()
			sending.Go(func() {
				for range 50 {
					if _, err := socket.Write(h.piece); err != nil {
						return // it has been refused
					}
				}
			})
		}
		for range 20 {
			serveAll(10_000)
		}
		sending.Wait()
		began := time.Now()
		serveAll(mib)
		held := p.metrics()["cairn_in_flight_bytes"]
		t.Logf("1 MiB was served in %s beside 200 clients with %s, which hold %.0f MiB; %s", time.Since(began).Round(time.Millisecond), name, held/mib, p.peakRSS())
		if held < 50*mib {
			t.Error("no holder was let in")
		}
		for _, socket := range sockets {
			_ = socket.Close()
		}
	}
	// A container's cap is on resident memory.
	var peakKiB int
	_, err := fmt.Sscanf(p.peakRSS(), "VmHWM: %d", &peakKiB)
	if p.must(err); peakKiB<<10 > memoryCap {
		t.Errorf("the broker's RSS has reached %d MiB", peakKiB>>10)
	}
}
