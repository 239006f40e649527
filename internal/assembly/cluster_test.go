package assembly_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/coder/websocket"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/internal/localcluster"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// startCluster gives a leader and a follower. The first node leads a new cluster,
// and the timeout keeps it so on a busy machine.
func startCluster(t *testing.T, c cairn.Config) (leader, follower *cairn.Broker) {
	c.Cluster.ElectionTimeout = 3 * time.Second
	nodes, err := localcluster.Start(func(int) cairn.Config {
		c.FS = vfs.NewMem()
		return c
	})
	check(t, err)
	t.Cleanup(func() { check(t, nodes.Close()) })
	return nodes.Nodes[0], nodes.Follower()
}

// webSocketOver opens a WebSocket on a connection that the test has made.
func webSocketOver(t *testing.T, nc net.Conn) net.Conn {
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nc, nil }}
	ws, _, err := websocket.Dial(t.Context(), "ws://"+nc.RemoteAddr().String()+"/ws", //nolint:bodyclose // Dial closes it
		&websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}})
	check(t, err)
	return websocket.NetConn(t.Context(), ws, websocket.MessageText)
}

func TestARelayedClientKeepsItsAddressAndCertificate(t *testing.T) {
	t.Parallel()
	ca := issue("ca", nil)
	leader, follower := startCluster(t, tlsConfig(t, ca, `client-ca = "ca.pem"
		[[user]]
		name = "worker"
		permissions = [{ read = ".*" }]
		tags = ["management"]
		[[user]]
		name = "guest"
		password = "guest"
		tags = ["administrator"]`))
	worker := client(ca, issue("worker", ca))
	stomp := func(nc net.Conn) {
		t.Cleanup(func() { _ = nc.Close() })
		if got := stompExchange(nc, "CONNECT\naccept-version:1.2\nhost:/\n\n"); !strings.HasPrefix(got, "CONNECTED") {
			t.Fatalf("the answer to CONNECT is %q", got)
		}
	}
	for _, node := range []*cairn.Broker{follower, leader} {
		for addr, logIn := range map[string]func(net.Conn){
			node.AMQPSAddr(): func(nc net.Conn) {
				conn := must(amqp.Open(nc, amqp.Config{SASL: []amqp.Authentication{&amqp.ExternalAuth{}}, Vhost: "/", Locale: "en_US"}))
				t.Cleanup(func() { _ = conn.Close() })
			},
			node.STOMPSAddr(): stomp,
			node.HTTPSAddr():  func(nc net.Conn) { stomp(webSocketOver(t, nc)) },
		} {
			nc := must(tls.Dial("tcp", addr, worker))
			logIn(nc)
			name := nc.LocalAddr().String() + " -> " + addr
			_, err := peers.Await(t.Context(), leader.HTTPAddr(), "/api/connections", func(open []api.Connection) bool {
				for _, c := range open {
					if strings.HasPrefix(c.Name, name) && c.User == "worker" && c.SSL {
						return true
					}
				}
				return false
			})
			check(t, err)
		}
		whoami := "https://" + node.HTTPSAddr() + "/api/whoami"
		if status, body := get(t, &http.Transport{TLSClientConfig: worker}, whoami); status != http.StatusOK || !strings.Contains(body, `"worker"`) {
			t.Errorf("whoami with a certificate: %d %s", status, body)
		}
		if status, _ := get(t, &http.Transport{TLSClientConfig: client(ca, nil)}, whoami); status != http.StatusUnauthorized {
			t.Errorf("whoami without one: %d", status)
		}
	}
}

// The nodes talk over loopback, so a relay that lost the address would let it in.
func TestARelayedClientDoesNotBecomeALoopbackGuest(t *testing.T) {
	t.Parallel()
	c, outside := isolated(cairn.Config{}), ownAddress(t)
	c.AMQPAddr, c.STOMPAddr, c.HTTPAddr = outside, outside, outside
	leader, follower := startCluster(t, c)
	for _, node := range []*cairn.Broker{follower, leader} {
		_, err := openChannel(t, "amqp://guest:guest@"+node.AMQPAddr())
		wantError(t, err, "403")
		for _, name := range []string{"guest", ""} {
			if got := stompLogin(must(net.Dial("tcp", node.STOMPAddr())), name, name); got != "ERROR" {
				t.Errorf("STOMP login %q: %q", name, got)
			}
			if got := stompLogin(webSocketOver(t, must(net.Dial("tcp", node.HTTPAddr()))), name, name); got != "ERROR" {
				t.Errorf("WebSocket login %q: %q", name, got)
			}
		}
		for _, path := range []string{"/metrics", "/api/whoami"} {
			if status, _ := get(t, &http.Transport{}, "http://guest:guest@"+node.HTTPAddr()+path); status != http.StatusUnauthorized {
				t.Errorf("%s: %d", path, status)
			}
		}
	}
}

func TestAFollowerPassesOnTheMarksOfAProxyAndTheClustersMetrics(t *testing.T) {
	t.Parallel()
	_, follower := startCluster(t, isolated(cairn.Config{}))
	for header, want := range map[string]string{"X-Unrelated": "CONNECTED", "X-Forwarded-For": "ERROR", "Forwarded": "ERROR", "X-Real-Ip": "ERROR"} {
		opts := &websocket.DialOptions{HTTPHeader: http.Header{header: {"192.0.2.1"}}}
		if got := webSocketLogin(t, "ws://"+follower.HTTPAddr()+"/ws", "guest", opts); got != want {
			t.Errorf("guest with %s: %q", header, got)
		}
	}
	_, page := get(t, &http.Transport{}, "http://"+follower.HTTPAddr()+"/metrics")
	for _, series := range []string{`cairn_cluster_node{node="a",role="leader"} 1`, `cairn_cluster_node_lag_entries{node="b"}`, `cairn_cluster_node_reachable{node="c"} 1`} {
		if !strings.Contains(page, series) {
			t.Errorf("/metrics lacks %s", series)
		}
	}
}

func TestANodeWithoutALeaderSaysSoUntilItsContextEnds(t *testing.T) {
	t.Parallel()
	port := must(peers.LastingPorts(3))
	c := isolated(cairn.Config{Node: "a", Peers: fmt.Sprintf("a=127.0.0.1:%d,b=127.0.0.1:%d", port, port+1)})
	c.Cluster.Secret, c.HTTPAddr = "0123456789abcdef", fmt.Sprint("127.0.0.1:", port+2)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := cairn.StartContext(ctx, c)
		ended <- err
	}()
	for nc, err := net.Dial("tcp", c.HTTPAddr); err != nil || nc.Close() != nil; nc, err = net.Dial("tcp", c.HTTPAddr) {
		select {
		case err := <-ended:
			t.Fatal(err)
		case <-time.After(5 * time.Millisecond):
		}
	}
	if status, _ := get(t, &http.Transport{}, "http://"+c.HTTPAddr+"/healthz"); status != http.StatusOK {
		t.Errorf("/healthz: %d", status)
	}
	if status, body := get(t, &http.Transport{}, "http://"+c.HTTPAddr+"/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "no leader") {
		t.Errorf("/readyz: %d %s", status, body)
	}
	if cancel(); !errors.Is(<-ended, context.Canceled) {
		t.Error("StartContext did not give its context's error")
	}
}

// A commit of its own for each piece is what lets other clients' commits pass.
func TestLargeBodiesAreReplicatedInPiecesAndSurviveTheLeader(t *testing.T) {
	t.Parallel()
	const mebibytes = 12
	leader, follower := startCluster(t, isolated(cairn.Config{Queues: []cairn.Queue{{Name: "large"}}}))
	content := make([]byte, mebibytes<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	commits := func() (n int) {
		_, page := get(t, &http.Transport{}, "http://"+leader.HTTPAddr()+"/metrics")
		_, line, _ := strings.Cut(page, "\ncairn_store_commits_total ")
		must(fmt.Sscan(line, &n))
		return n
	}
	ch := must(openChannel(t, "amqp://"+follower.AMQPAddr()))
	check(t, ch.Tx())
	var sent [][]byte
	for _, size := range []int{len(content), 48 << 10} {
		before := commits()
		for body := range slices.Chunk(content, size) {
			check(t, ch.Publish("", "large", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body}))
			sent = append(sent, body)
		}
		if check(t, ch.TxCommit()); commits()-before < mebibytes/2 {
			t.Errorf("%d MiB in messages of %d bytes took %d commits", mebibytes, size, commits()-before)
		}
	}
	check(t, leader.Close())
	awaitReady(t, follower)
	deliveries := must(must(openChannel(t, "amqp://"+follower.AMQPAddr())).Consume("large", "", true, false, false, false, nil))
	for i, body := range sent {
		if !bytes.Equal((<-deliveries).Body, body) {
			t.Fatalf("message %d is not as it was sent", i)
		}
	}
}

func awaitReady(t *testing.T, node *cairn.Broker) {
	t.Helper()
	for end := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if status, body := get(t, &http.Transport{DisableKeepAlives: true}, "http://"+node.HTTPAddr()+"/readyz"); status == http.StatusOK {
			return
		} else if time.Now().After(end) {
			t.Fatalf("/readyz is still %d %s", status, body)
		}
	}
}

// Without snapshots the wiped node stays a learner: its disk refuses their files.
func TestAWipedNodeIsReadyOnlyOnceItVotes(t *testing.T) {
	t.Parallel()
	nodes := must(localcluster.Start(func(int) cairn.Config { return isolated(cairn.Config{}) }))
	t.Cleanup(func() { check(t, nodes.Close()) })
	check(t, nodes.Nodes[2].Close())
	var mended atomic.Bool
	config := nodes.Configs[2]
	config.FS = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if strings.Contains(op.Path, "data-") && !mended.Load() {
			return errorfs.ErrInjected
		}
		return nil
	}))
	wiped := must(cairn.Start(config))
	nodes.Nodes[2] = wiped
	readyz := "http://" + wiped.HTTPAddr() + "/readyz"
	if status, body := get(t, &http.Transport{}, readyz); status != http.StatusServiceUnavailable || !strings.Contains(body, "does not vote") {
		t.Fatalf("/readyz of a learner: %d %s", status, body)
	}
	mended.Store(true)
	awaitReady(t, wiped)
	check(t, nodes.Nodes[1].Close())
	awaitReady(t, wiped)
	if !publish(must(openChannel(t, "amqp://"+wiped.AMQPAddr())), "", "nowhere", amqp.Publishing{}) {
		t.Fatal("the two nodes that are left confirm nothing")
	}
}

func TestAFollowerThatStopsUsesUpNoDeliveries(t *testing.T) {
	t.Parallel()
	once := cairn.Settings{"max-deliveries": "1", "error-queue": "failed"}
	leader, follower := startCluster(t, isolated(cairn.Config{Queues: []cairn.Queue{{Name: "amqp", Settings: once}, {Name: "ws", Settings: once}}}))
	direct := must(openChannel(t, "amqp://"+leader.AMQPAddr()))
	for _, queue := range []string{"amqp", "ws"} {
		if !publish(direct, "", queue, amqp.Publishing{}) {
			t.Fatal("not confirmed")
		}
	}
	relayed := must(openChannel(t, "amqp://"+follower.AMQPAddr()))
	closed := relayed.NotifyClose(make(chan *amqp.Error, 1))
	<-must(relayed.Consume("amqp", "", false, false, false, false, nil))
	ws := webSocketOver(t, must(net.Dial("tcp", follower.HTTPAddr())))
	stompExchange(ws, "CONNECT\naccept-version:1.2\nhost:/\n\n")
	if got := stompExchange(ws, "SUBSCRIBE\nid:s\ndestination:/queue/ws\nack:client\n\n"); !strings.HasPrefix(got, "MESSAGE") {
		t.Fatalf("the answer to SUBSCRIBE is %q", got)
	}
	farewell := make(chan []byte)
	go func() {
		defer close(farewell)
		defer ws.Close()
		rest, _ := io.ReadAll(ws)
		farewell <- rest
	}()

	check(t, follower.Close())
	if err, rest := <-closed, <-farewell; err == nil || err.Code != amqp.ConnectionForced || !strings.Contains(string(rest), "connection_forced") {
		t.Fatalf("the clients were told %v and %q", err, rest)
	}
	<-farewell
	for _, queue := range []string{"amqp", "ws"} {
		if q := must(direct.QueueDeclarePassive(queue, true, false, false, false, nil)); q.Messages != 1 {
			t.Errorf("queue %s has %d messages", queue, q.Messages)
		}
	}
}
