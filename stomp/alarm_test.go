package stomp

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp/wire"
)

// piped connects over a pipe, where a write ends when the broker has read it.
func (b *testBroker) piped() *client {
	return b.from(protocol.Peer{Loopback: true}).run("> CONNECT accept-version:1.2\n< CONNECTED")
}

// handled returns once the broker has come back for more input. It needs a pipe.
func (c *client) handled() *client { return c.raw("\n") }

// worker holds the one message of the queue "in", as $job.
func (b *testBroker) worker() *client {
	b.connect().done("SEND destination:/queue/in | job")
	return b.piped().run("> SUBSCRIBE id:s destination:/queue/in ack:client\n< MESSAGE ack:=job JMSXDeliveryCount:1")
}

// publishAsBroker is not held back by an alarm.
func (b *testBroker) publishAsBroker(queue, body string) {
	client, err := b.core.ConnectAsBroker("/")
	must(b.t, err)
	defer client.Close()
	_, err = client.NewSession().Publish(&core.Publishing{RoutingKey: queue, Props: []byte{0, 0}, Body: []byte(body)}, nil)
	must(b.t, err)
}

func TestDuringAnAlarmNothingOvertakesASend(t *testing.T) {
	for name, frames := range map[string]string{
		"ack":         "> ACK id:$job",
		"nack":        "> NACK id:$job",
		"reject":      "> NACK id:$job requeue:false",
		"commit":      "> BEGIN transaction:t\n> ACK id:$job transaction:t\n> COMMIT transaction:t",
		"recover":     "> SEND destination:/exchange/cairn.control/recover x-subscription:s",
		"unsubscribe": "> UNSUBSCRIBE id:s",
		"xa.commit": `> BEGIN transaction:t
			> ACK id:$job transaction:t
			> SEND destination:/exchange/cairn.control/xa.prepare xid:x transaction:t
			> COMMIT transaction:t
			> SEND destination:/exchange/cairn.control/xa.commit xid:x`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := startBroker(t, setup{})
			c := b.worker()
			b.setAlarm(true)
			c.run("> SEND destination:/queue/out | result\n" + frames).handled()
			b.publishAsBroker("in", "next")
			c.run("< MESSAGE | next") // so it is still subscribed, and the job has not failed
			must(t, c.nc.Close())
			b.connect().run("> SUBSCRIBE id:s destination:/queue/in\n< MESSAGE | job")
		})
	}
}

func TestDuringAnAlarmAcksWithNoSendBeforeThemActAndTheRestFollowInOrder(t *testing.T) {
	b := startBroker(t, setup{})
	c := withThree(b, "ack:client-individual").done("BEGIN transaction:t")
	b.setAlarm(true)
	c.run(`
		> ACK id:$a receipt:before
		> SEND destination:/queue/out receipt:1 | plain
		> SEND destination:/queue/out transaction:t | transacted
		> ACK id:$b transaction:t
		> COMMIT transaction:t receipt:2
		> ACK id:$c receipt:3
		< RECEIPT receipt-id:before`)
	b.connect().run("> SUBSCRIBE id:s destination:/queue/out browser:true\n< MESSAGE browser:end")
	b.setAlarm(false)
	c.run(`
		< RECEIPT receipt-id:1
		< RECEIPT receipt-id:2
		< RECEIPT receipt-id:3`).done("DISCONNECT")
	b.holds("out", "plain", "transacted")
	b.holds("q")
}

func TestDuringAnAlarmABadFrameDoesNotTakeEarlierSendsWithIt(t *testing.T) {
	for _, bad := range []string{"nonsense\n", "SEND\n\n\x00", "ACK\nid:9\n\n\x00"} {
		b := startBroker(t, setup{})
		c := b.piped()
		b.setAlarm(true)
		c.raw("SEND\ndestination:q\nreceipt:1\n\nkept\x00" + bad)
		b.setAlarm(false)
		c.run("< RECEIPT receipt-id:1\n< ERROR\n< closed")
		b.holds("q", "kept")
	}
}

func TestAnAutoSubscriberWhoseDisconnectWaitsIsSentNothingMore(t *testing.T) {
	b := startBroker(t, setup{})
	worker := b.worker()
	leaving := b.connect().done("SUBSCRIBE id:s destination:/queue/in x-priority:9")
	b.setAlarm(true)
	leaving.run("> SEND destination:/queue/out\n> DISCONNECT receipt:bye")
	b.awaitConsumers("in", 1)
	worker.run("> NACK id:$job\n< MESSAGE | job")
	b.setAlarm(false)
	leaving.run("< RECEIPT receipt-id:bye\n< closed")
}

func (b *testBroker) awaitConsumers(queue string, want int) {
	b.t.Helper()
	client, err := b.core.ConnectAsBroker("/")
	must(b.t, err)
	defer client.Close()
	for deadline := time.Now().Add(patienceOfTests); ; time.Sleep(time.Millisecond) {
		status, err := client.InspectQueue(queue)
		must(b.t, err)
		if status.Consumers == want {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("%s has %d consumers, want %d", queue, status.Consumers, want)
		}
	}
}

func TestDuringAnAlarmAConnectionReadsABoundedAmountAndLosesNothing(t *testing.T) {
	b := startBroker(t, setup{})
	piped, leaving := b.piped(), b.connect()
	b.setAlarm(true)
	leaving.run("> SEND destination:/queue/left | last words\n> DISCONNECT receipt:bye")
	body := strings.Repeat("x", 2<<20)
	frame := wire.AppendFrame(nil, wire.V10, wire.NewFrame(wire.Send, []byte(body), "destination", "/queue/q"))
	piped.raw(string(frame) + string(frame))
	must(t, piped.nc.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
	if n, err := piped.nc.Write(frame); !errors.Is(err, os.ErrDeadlineExceeded) || n > 0 {
		t.Fatalf("the connection read %d bytes past its bound: %v", n, err)
	}
	must(t, piped.nc.SetWriteDeadline(time.Time{}))
	b.setAlarm(false)
	piped.done("DISCONNECT")
	leaving.run("< RECEIPT receipt-id:bye\n< closed")
	b.holds("q", body, body)
	b.holds("left", "last words")
}
