package assembly_test

import (
	"log/slog"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/internal/localcluster"
)

// logLines takes a log's records, one line each.
type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func captureLog(c *cairn.Config) logLines {
	lines := make(logLines, 10_000)
	c.Logger = slog.New(slog.NewTextHandler(lines, nil))
	return lines
}

// await skips to the record that has message, and checks that it has the parts.
func (l logLines) await(t *testing.T, message string, parts ...string) string {
	t.Helper()
	for deadline := time.After(30 * time.Second); ; {
		select {
		case line := <-l:
			if !strings.Contains(line, message) {
				continue
			}
			for _, part := range parts {
				if !strings.Contains(line, part) {
					t.Errorf("%q is missing from: %s", part, line)
				}
			}
			return line
		case <-deadline:
			t.Fatalf("%q was not logged", message)
		}
	}
}

func wantNone(t *testing.T, line string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(line, part) {
			t.Errorf("%q is in: %s", part, line)
		}
	}
}

func TestAReloadNamesTheKeysThatNeedARestart(t *testing.T) {
	c := isolated(cairn.Config{Queues: []cairn.Queue{{Name: "same"}, {Name: "edited"}, {Name: "removed"}}})
	log := captureLog(&c)
	b := start(t, c)
	c.Limits.MaxQueues, c.Limits.LoginTimeout, c.HTTPAddr, c.Cluster.Secret = 5, time.Hour, "off", "hunter2"
	c.MemoryBudget, c.Log = 1<<20, cairn.LogConfig{Level: "debug", Format: "json"}
	c.Queues = []cairn.Queue{{Name: "edited", Settings: cairn.Settings{"max-length": "1"}}, {Name: "same"}}
	c.Bindings = []cairn.Binding{{Source: "amq.topic", Destination: "same"}}
	c.Users = []cairn.User{{Name: "ada", Password: "hunter2"}}
	check(t, b.Reload(c))
	line := log.await(t, "need a restart", `keys="http.address, limits.login-timeout, log.format, memory-budget"`)
	wantNone(t, line, "hunter2")
}

func TestNodesWarnWhenTheirFilesDiffer(t *testing.T) {
	t.Parallel()
	var logs [3]logLines
	nodes, err := localcluster.Start(func(node int) cairn.Config {
		c := isolated(cairn.Config{MemoryBudget: int64(node+1) << 20})
		c.Cluster.ElectionTimeout, logs[node] = time.Second, captureLog(&c)
		c.Users = []cairn.User{{Name: "ada", Password: "hunter2"}, {Name: "bob", Password: "hunter2"}}
		if node == 0 {
			c.Policies = []cairn.Policy{{Name: "billing", Pattern: ".", Definition: cairn.Settings{"max-length": "9"}}}
			c.Users[1].Password, c.Limits.LoginTimeout = "hunter3", time.Hour
		}
		return c
	})
	check(t, err)
	t.Cleanup(func() { check(t, nodes.Close()) })
	// Whichever node leads, a and one other compare their files.
	other := 1
	if nodes.Nodes[2].Leads() {
		other = 2
	}
	for _, node := range []int{0, other} {
		line := logs[node].await(t, "configuration differs", "policy billing", "user bob", "limits.login-timeout")
		wantNone(t, line, "hunter", "user ada", "memory-budget", "peers")
	}

	// A reload mends the users and policies. The limit waits for a restart.
	mended := nodes.Configs[0]
	mended.Users, mended.Policies, mended.Limits = nodes.Configs[1].Users, nil, cairn.Limits{}
	check(t, nodes.Nodes[0].Reload(mended))
	wantNone(t, logs[other].await(t, "configuration differs", "limits.login-timeout"), "policy", "user")
}

func TestAConnectionLimitThatCannotBeHadIsLogged(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there is no limit on open files")
	}
	c := isolated(cairn.Config{Limits: cairn.Limits{MaxConnections: math.MaxInt}})
	log := captureLog(&c)
	start(t, c)
	log.await(t, "max-connections", "ulimit")
}

func depth(ch *amqp.Channel, queue string) int {
	return must(ch.QueueDeclarePassive(queue, true, false, false, false, nil)).Messages
}

func TestAReloadChangesQueuesVhostsAndLimits(t *testing.T) {
	t.Parallel()
	bounded := cairn.Settings{"max-length": "1", "overflow": "reject-publish"}
	c := isolated(cairn.Config{Queues: []cairn.Queue{{Name: "freed", Settings: bounded}, {Name: "bound"}}})
	b := start(t, c)
	url := "amqp://" + b.AMQPAddr()
	ch := must(openChannel(t, url))
	takes := func(queue string) bool { return publish(ch, "", queue, amqp.Publishing{}) }
	if !takes("freed") || takes("freed") || !takes("bound") {
		t.Fatal("the first settings are not in effect")
	}

	c.Vhosts = []cairn.Vhost{{Name: "shop", MaxConnections: new(int64(1))}}
	c.Queues = []cairn.Queue{{Name: "bound", Settings: bounded}, {Name: "orders", Vhost: "shop"}}
	c.Bindings = []cairn.Binding{{Vhost: "shop", Source: "amq.fanout", Destination: "orders"}}
	c.Limits.MaxBody = 10
	check(t, b.Reload(c))
	if !takes("freed") || takes("bound") || depth(ch, "freed") != 2 {
		t.Error("the queues' settings did not change")
	}
	shop := must(openChannel(t, url+"/shop"))
	if !publish(shop, "amq.fanout", "", amqp.Publishing{}) || depth(shop, "orders") != 1 {
		t.Error("the new vhost does not route")
	}
	_, err := openChannel(t, url+"/shop")
	wantError(t, err, "vhost")
	if publish(shop, "amq.fanout", "", amqp.Publishing{Body: make([]byte, 11)}) {
		t.Error("max-body did not change for an open connection")
	}

	c.Vhosts[0].MaxConnections, c.Limits.MaxConnections = nil, 3
	check(t, b.Reload(c))
	must(openChannel(t, url+"/shop"))
	for err = nil; err == nil && c.Limits.MaxConnections > 0; c.Limits.MaxConnections-- { // a refused one may still count
		_, err = openChannel(t, url)
	}
	if err == nil {
		t.Error("max-connections did not change")
	}
}

// conflicting would drop messages of "orders", and then fail for a queue that a client has made.
var conflicting = []cairn.Queue{{Name: "orders", Settings: cairn.Settings{"max-length": "1"}}, {Name: "theirs", AutoDelete: true}}

func fillForConflict(t *testing.T, b *cairn.Broker) *amqp.Channel {
	ch := must(openChannel(t, "amqp://"+b.AMQPAddr()))
	must(ch.QueueDeclare("theirs", true, false, false, false, nil))
	for range 3 {
		if !publish(ch, "", "orders", amqp.Publishing{}) {
			t.Fatal("not confirmed")
		}
	}
	return ch
}

func TestAReloadThatContradictsAQueueChangesNothing(t *testing.T) {
	t.Parallel()
	c := isolated(cairn.Config{Queues: []cairn.Queue{{Name: "orders"}}})
	b := start(t, c)
	ch := fillForConflict(t, b)
	c.Queues, c.Limits.MaxBody = conflicting, 1
	wantError(t, b.Reload(c), "theirs", "auto_delete")
	if !publish(ch, "", "orders", amqp.Publishing{Body: []byte("long")}) || depth(ch, "orders") != 4 {
		t.Error("a part of it was applied")
	}
	awaitMetric(t, b, `cairn_node_reload_failed\S* 1`)
}

func TestTheLogLevelFollowsAReload(t *testing.T) {
	t.Parallel()
	c, lines := isolated(cairn.Config{Log: cairn.LogConfig{Level: "error"}}), make(logLines, 1000)
	c.Logger = must(c.Log.NewLogger(lines))
	b := start(t, c)
	if check(t, b.Reload(c)); len(lines) > 0 {
		t.Error(<-lines)
	}
	c.Log.Level = "info"
	check(t, b.Reload(c))
	lines.await(t, "reloaded")
}
