package cairn_test

import (
	"bufio"
	"io"
	"net"
	"os"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/cairnmq/cairn"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestATestsBrokerServesOnFreePortsAndLeavesNothingBehind(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	t.Chdir(t.TempDir())
	for name, dir := range map[string]string{"in memory": "", "in a folder": t.TempDir()} {
		t.Run(name, func(t *testing.T) {
			b := cairn.StartTest(t, cairn.Config{DataDir: dir, Queues: []cairn.Queue{{Name: "q"}}})
			other := cairn.StartTest(t, cairn.Config{HTTPAddr: "off"})
			conn := must(amqp.Dial("amqp://" + b.AMQPAddr()))
			defer conn.Close()
			ch := must(conn.Channel())
			if ch.Confirm(false) != nil || !must(ch.PublishWithDeferredConfirm("", "q", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent})).Wait() {
				t.Error("a message was not confirmed")
			}
			stomp := must(net.Dial("tcp", other.STOMPAddr()))
			defer stomp.Close()
			must(io.WriteString(stomp, "CONNECT\naccept-version:1.2\nhost:/\n\n\x00"))
			if got := must(bufio.NewReader(stomp).ReadString('\n')); got != "CONNECTED\n" {
				t.Errorf("STOMP answered %q", got)
			}
			if b.HTTPAddr() == "" || other.HTTPAddr() != "" {
				t.Errorf("HTTP is on %q and %q", b.HTTPAddr(), other.HTTPAddr())
			}
		})
	}
	if left := must(os.ReadDir(".")); len(left) > 0 {
		t.Errorf("the working folder has %v", left)
	}
}
