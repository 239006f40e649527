//go:build interop && linux

package interop

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/peers"
)

var (
	fullSize = flag.Bool("full-size", false, "run the failover and Spring tests with many messages and kills, and the dashboard's")
	killSeed = flag.Uint64("kill-seed", 1, "chooses what the failover and Spring tests kill, and when")
)

func sized(small, full int) int {
	if *fullSize {
		return full
	}
	return small
}

func TestFailover(t *testing.T) {
	needOpenWire(t)
	needCairnForJMS(t, "clients hang there, or send twice")
	t.Parallel()
	program := compileJava(t, "failover")
	t.Run("through kills of a cluster's leader", func(t *testing.T) { failOverInCluster(t, program) })
	t.Run("through restarts, kills and cuts of one broker", func(t *testing.T) { failOverAlone(t, program) })
	t.Run("while a transaction receives", func(t *testing.T) { failOverInReceive(t, program) })
	t.Run("at each step of an XA branch", func(t *testing.T) { failOverInBranches(t, program) })
}

func failOverInCluster(t *testing.T, program javaProgram) {
	cluster, err := peers.StartCairnCluster(t.Context(), filepath.Join(root, "bin", "cairn"), peers.ClusterOptions{
		Options: peers.Options{Dir: t.TempDir()}, ElectionTimeout: time.Duration(sized(500, 1000)) * time.Millisecond,
	})
	succeed(t, err)
	t.Cleanup(func() { succeed(t, cluster.Kill()) })
	leader := func() *peers.Broker {
		place, err := peers.AwaitWhole(t.Context(), cluster[0].HTTPAddr)
		succeed(t, err)
		return cluster[place]
	}
	var urls []string
	for _, node := range cluster {
		urls = append(urls, openWireURL(node))
	}
	traffic := startTraffic(t, program, failoverURL(urls...))
	traffic.disturb(sized(2000, 100_000), slices.Repeat([]func(){func() { killAndRestart(t, leader()) }}, sized(2, 10)))
	traffic.audit(leader())
}

func failOverAlone(t *testing.T, program javaProgram) {
	b := startOwnBroker(t)
	path := startProxy(t, strings.TrimPrefix(openWireURL(b), "tcp://"))
	traffic := startTraffic(t, program, failoverURL("tcp://"+path.addr))
	traffic.disturb(sized(2000, 100_000), slices.Repeat([]func(){
		func() { succeed(t, b.Restart(t.Context())) },
		func() { killAndRestart(t, b) },
		path.cut,
		func() { path.loseAnswers(func() {}); path.cut() },
	}, sized(1, 10)))
	traffic.audit(b)
}

// The client suppresses the redelivery of a message that it was just handing over.
func failOverInReceive(t *testing.T, program javaProgram) {
	b := startOwnBroker(t)
	path := startProxy(t, strings.TrimPrefix(openWireURL(b), "tcp://"))
	consumer := program.start(t, t.TempDir(), "CutReceive", failoverURL("tcp://"+path.addr))
	for said := consumer.next(); said != "done"; said = consumer.next() {
		path.cut()
	}
	for queue, want := range map[string]string{"out": "first 1 2 3 last first 1 2 3 last", "in": "", "ActiveMQ.DLQ": ""} {
		var got []string
		for _, d := range takeAll(t, b, queue) {
			got = append(got, d.Body)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s has %q, want %q", queue, got, want)
		}
	}
}

// The client replays a branch's sends and its prepare, but not its acks.
func failOverInBranches(t *testing.T, program javaProgram) {
	b := startOwnBroker(t)
	path := startProxy(t, strings.TrimPrefix(openWireURL(b), "tcp://"))
	manager := program.start(t, t.TempDir(), "Branches", failoverURL("tcp://"+path.addr))
	goOn := func() { manager.say("") }
	kill := func() { killAndRestart(t, b) }
	for _, c := range []struct {
		name  string
		steps []string
		do    func()
	}{
		{"cut-before", []string{"start", "receive", "send", "end", "prepare", "commit"}, func() { path.cut(); goOn() }},
		{"kill-before", []string{"start", "receive", "send", "end", "prepare", "commit"}, func() { kill(); goOn() }},
		{"cut-during", []string{"end", "prepare", "commit"}, func() { path.loseAnswers(goOn); path.cut() }},
		{"kill-during", []string{"end", "prepare", "commit"}, func() { path.loseAnswers(goOn); kill() }},
	} {
		for _, step := range c.steps {
			for connections := 1; connections <= 2; connections++ {
				if !*fullSize && step != "end" && step != "prepare" && (step != "commit" || connections > 1) {
					continue
				}
				name := fmt.Sprint(c.name, "-", step, "-", connections)
				sender := dialSTOMP(t, b)
				sender.Publish(client.Queue(name+".in"), client.Message{Body: "order", Mode: client.Persistent})
				sender.Close()
				manager.say(fmt.Sprint(name, " ", connections))
				said := manager.next()
				for ; said != "committed" && said != "rolled back"; said = manager.next() {
					if said == step {
						c.do()
					} else {
						goOn()
					}
				}
				in, out := len(takeAll(t, b, name+".in")), len(takeAll(t, b, name+".out"))
				if in+out != 1 || (out == 1) != (said == "committed") {
					t.Errorf("%s: the branch is %s, with %d messages left and %d sent", name, said, in, out)
				}
			}
		}
	}
}

func needOpenWire(t *testing.T) {
	if *useRabbitMQ {
		t.Skip("RabbitMQ does not speak OpenWire")
	}
}

func needCairnForJMS(t *testing.T, why string) {
	if *useActiveMQ {
		t.Skip("not for ActiveMQ: " + why)
	}
}

// startOwnBroker starts a broker that the test may kill.
func startOwnBroker(t *testing.T) (b *peers.Broker) {
	t.Helper()
	var err error
	if options := (peers.Options{Dir: t.TempDir()}); *useActiveMQ {
		b, err = peers.StartActiveMQ(t.Context(), options)
	} else {
		b, err = peers.StartCairn(t.Context(), filepath.Join(root, "bin", "cairn"), options)
	}
	succeed(t, err)
	t.Cleanup(func() { succeed(t, b.Kill()) })
	return b
}

func killAndRestart(t *testing.T, b *peers.Broker) {
	succeed(t, b.Kill())
	succeed(t, b.Restart(t.Context()))
}

func failoverURL(urls ...string) string {
	return "failover:(" + strings.Join(urls, ",") + ")?maxReconnectDelay=100"
}

func newKillChooser() *rand.Rand { return rand.New(rand.NewPCG(*killSeed, 0)) }

func dialSTOMP(t *testing.T, b *peers.Broker) *client.Client {
	t.Helper()
	c, err := client.Dial(t, client.STOMP, client.Endpoint{STOMP: b.STOMPAddr, User: "guest", Password: "guest", Patience: stallLimit})
	succeed(t, err)
	return c
}

// takeAll empties a queue of its ready messages, over STOMP.
func takeAll(t *testing.T, b *peers.Broker, queue string) (all []client.Delivery) {
	t.Helper()
	const marker = "no more"
	c := dialSTOMP(t, b)
	defer c.Close()
	c.Send(client.Queue(queue), marker)
	messages := c.Subscribe(client.Queue(queue), client.Options{Ack: client.Auto})
	for d := messages.Next(); d.Body != marker; d = messages.Next() {
		all = append(all, d)
	}
	return all
}
