package bridge

import (
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func TestABridgeReadsAStreamFromItsStartAndResumesWhereItWas(t *testing.T) {
	eachWay(t, func(t *testing.T, way string) {
		n, far := start(t, cairn.Config{}), start(t, cairn.Config{})
		if way == "local" {
			far = n
		}
		far.declare("log", amqp.Table{"x-queue-type": "stream"})
		far.declare("copy", amqp.Table{"x-queue-type": "stream"})
		far.send("log", "1", "2")
		n.put("in", far.end(way, "/queue/log"), n.end("local", "/queue/between"), nil)
		n.put("out", n.end("local", "/queue/between"), far.end(way, "/queue/copy"), nil)
		n.awaitForwarded("in", 2)
		n.call(http.MethodPost, "/api/bridges/in/stop", nil)
		far.send("log", "3")
		n.call(http.MethodPost, "/api/bridges/in/start", nil)
		poll(far, "/api/queues/%2F/log/readers", func(r []api.StreamReader) bool { return len(r) == 1 && r[0].Lag == 0 })
		n.awaitForwarded("out", 3)
		far.put("check", far.end("local", "/queue/copy"), far.end("local", "/queue/got"), nil)
		far.awaitForwarded("check", 3)
		far.wantOnly("got", "1", "2", "3")
		if got := far.depth("log"); got != 3 {
			t.Errorf("the stream has %d messages left of 3", got)
		}
	})
}
