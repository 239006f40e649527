package assembly_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/cairnmq/cairn"
)

func TestCloseTellsClientsAndLeavesNothingRunning(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	b := start(t, isolated(cairn.Config{}))
	closed := must(openChannel(t, "amqp://"+b.AMQPAddr())).NotifyClose(make(chan *amqp.Error, 1))
	stomp := must(net.Dial("tcp", b.STOMPAddr()))
	defer stomp.Close()
	stompExchange(stomp, "CONNECT\naccept-version:1.2\nheart-beat:60000,60000\n\n")
	silent := must(net.Dial("tcp", b.HTTPAddr()))
	defer silent.Close()

	check(t, b.Close())
	check(t, b.Close())
	if err := <-closed; err == nil || err.Code != amqp.ConnectionForced {
		t.Errorf("the AMQP client was told %v", err)
	}
	if farewell := must(io.ReadAll(stomp)); !strings.Contains(string(farewell), "ERROR\n") {
		t.Errorf("the STOMP client was told %q", farewell)
	}
}

func TestATakenPortSaysWhatToDoAndReleasesTheFolder(t *testing.T) {
	taken := must(net.Listen("tcp", anyPort))
	defer taken.Close()
	c := isolated(cairn.Config{})
	c.AMQPAddr = taken.Addr().String()
	_, err := cairn.Start(c)
	wantError(t, err, c.AMQPAddr, "--amqp")

	c.AMQPAddr = "off"
	if b := start(t, c); b.AMQPAddr() != "" || b.STOMPAddr() == "" {
		t.Errorf("AMQP is on %q, and STOMP on %q", b.AMQPAddr(), b.STOMPAddr())
	}
}

func TestTheBrokerStopsWhenItsStoreFails(t *testing.T) {
	var broken atomic.Bool
	c := isolated(cairn.Config{Queues: []cairn.Queue{{Name: "q"}}})
	c.FS = errorfs.Wrap(c.FS, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if broken.Load() && strings.HasSuffix(op.Path, ".log") && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			return errorfs.ErrInjected
		}
		return nil
	}))
	b := start(t, c)
	ch := must(openChannel(t, "amqp://"+b.AMQPAddr()))
	broken.Store(true)
	if publish(ch, "", "q", amqp.Publishing{}) {
		t.Fatal("a message was confirmed without a sync")
	}
	<-b.Done()
	wantError(t, b.Close(), errorfs.ErrInjected.Error())
}

func TestTheFileShapesTheBroker(t *testing.T) {
	b := start(t, isolated(load(t, `
		[limits]
		max-body = "1 KiB"
		[[exchange]]
		name = "events"
		type = "topic"
		[[queue]]
		name = "big"
		max-deliveries = 1
		[[binding]]
		source = "events"
		destination = "big"
		routing-key = "order.*"
		selector = "amount > 100"
		[[policy]]
		name = "errors"
		pattern = "^big$"
		definition = { error-queue = "failed" }`)))
	ch := must(openChannel(t, "amqp://"+b.AMQPAddr()))
	for _, amount := range []int{5, 500} {
		publish(ch, "events", "order.new", amqp.Publishing{Headers: amqp.Table{"amount": amount}})
	}
	d, _, err := ch.Get("big", false)
	if err != nil || d.Headers["amount"] != int32(500) || d.MessageCount != 0 {
		t.Fatalf("got %v with %d behind it, %v", d.Headers, d.MessageCount, err)
	}
	check(t, d.Nack(false, true))
	if q := must(ch.QueueDeclarePassive("big", true, false, false, false, nil)); q.Messages != 0 {
		t.Error("the message outlived its one delivery")
	}
	if d := <-must(ch.Consume("failed", "", false, false, false, false, nil)); d.Headers["amount"] != int32(500) {
		t.Errorf("the error queue got %v", d.Headers)
	}
	_, metrics := get(t, &http.Transport{}, "http://"+b.HTTPAddr()+"/metrics")
	if want := `cairn_queue_published_total{queue="big",vhost="/"} 1`; !strings.Contains(metrics, want) {
		t.Errorf("the metrics lack %s", want)
	}
	if publish(ch, "", "big", amqp.Publishing{Body: make([]byte, 1025)}) {
		t.Error("a body over max-body was confirmed")
	}
}

func TestStartNamesTheFieldAtFault(t *testing.T) {
	_, err := cairn.Start(cairn.Config{})
	wantError(t, err, "no data folder")
	_, err = cairn.Start(isolated(cairn.Config{Limits: cairn.Limits{MaxQueues: -1}}))
	wantError(t, err, "MaxQueues")
	_, err = cairn.Start(isolated(cairn.Config{Queues: []cairn.Queue{{Name: "q", Settings: cairn.Settings{"max-lengh": "1"}}}}))
	wantError(t, err, "queue[1]", `did you mean "max-length"`)
}

func TestAReloadedPolicyReachesALiveQueue(t *testing.T) {
	c := isolated(cairn.Config{Queues: []cairn.Queue{{Name: "q"}}})
	b := start(t, c)
	ch := must(openChannel(t, "amqp://"+b.AMQPAddr()))
	if !publish(ch, "", "q", amqp.Publishing{}) {
		t.Fatal("refused before the policy")
	}
	c.Policies = []cairn.Policy{{Name: "p", Pattern: "q", Definition: cairn.Settings{"max-length": "1", "overflow": "reject-publish"}}}
	check(t, b.Reload(c))
	if publish(ch, "", "q", amqp.Publishing{}) {
		t.Error("a full queue took a message")
	}
	check(t, b.Close())
	wantError(t, b.Reload(c), "stopped")
}
