package assembly_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"testing"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/coder/websocket"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// amqpWebSocket opens a WebSocket on which a text message is an error.
func amqpWebSocket(t *testing.T, nc net.Conn) net.Conn {
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nc, nil }}
	ws, _, err := websocket.Dial(t.Context(), "ws://"+nc.RemoteAddr().String()+"/ws", //nolint:bodyclose // Dial closes it
		&websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}, Subprotocols: []string{"amqp"}})
	check(t, err)
	if ws.Subprotocol() != "amqp" {
		t.Fatalf("the subprotocol is %q", ws.Subprotocol())
	}
	return websocket.NetConn(t.Context(), ws, websocket.MessageBinary)
}

func TestAMQP10WorksOverTLSAndWebSocketThroughEveryNode(t *testing.T) {
	t.Parallel()
	ca := issue("ca", nil)
	leader, follower := startCluster(t, tlsConfig(t, ca, `client-ca = "ca.pem"
		[[user]]
		name = "worker"
		permissions = [{ configure = ".*", write = ".*", read = ".*" }]
		[[user]]
		name = "guest"
		password = "guest"
		tags = ["administrator"]`))
	ctx, worker := t.Context(), client(ca, issue("worker", ca))
	for _, node := range []*cairn.Broker{follower, leader} {
		for _, nc := range []net.Conn{must(tls.Dial("tcp", node.AMQPSAddr(), worker)), amqpWebSocket(t, must(tls.Dial("tcp", node.HTTPSAddr(), worker)))} {
			conn := must(amqp10.NewConn(ctx, nc, &amqp10.ConnOptions{ContainerID: "app", SASLType: amqp10.SASLTypeExternal("")}))
			session := must(conn.NewSession(ctx, nil))
			sent := amqp10.NewMessage(make([]byte, 300_000))
			sent.Header = &amqp10.MessageHeader{Durable: true}
			check(t, must(session.NewSender(ctx, "q", nil)).Send(ctx, sent, nil))
			receiver := must(session.NewReceiver(ctx, "q", nil))
			got := must(receiver.Receive(ctx, nil))
			if len(got.GetData()) != len(sent.GetData()) || !got.Header.FirstAcquirer {
				t.Fatalf("got %d bytes, with %+v", len(got.GetData()), got.Header)
			}
			check(t, receiver.AcceptMessage(ctx, got))
			_, err := peers.Await(ctx, leader.HTTPAddr(), "/api/connections", func(open []api.Connection) bool {
				return len(open) == 1 && open[0].User == "worker" && open[0].SSL && open[0].ContainerID == "app"
			})
			check(t, err)
			check(t, session.Close(ctx))
			_ = conn.Close() // the library reports that it has cut its own WebSocket read short
		}
	}
}
