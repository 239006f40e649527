package assembly_test

import (
	"log/slog"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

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
	c.Limits.MaxQueues, c.HTTPAddr, c.Cluster.Secret = 5, "off", "hunter2"
	c.Queues = []cairn.Queue{{Name: "edited", Settings: cairn.Settings{"max-length": "1"}}, {Name: "same"}}
	c.Bindings = []cairn.Binding{{Source: "amq.topic", Destination: "same"}}
	c.Users = []cairn.User{{Name: "ada", Password: "hunter2"}}
	check(t, b.Reload(c))
	line := log.await(t, "need a restart",
		"limits.max-queues", "http.address", "cluster.secret", "queue edited", "queue removed", "binding amq.topic to same")
	wantNone(t, line, "hunter2", "queue same", "ada")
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
			c.Users[1].Password, c.Limits.MaxQueues = "hunter3", 7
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
		line := logs[node].await(t, "configuration differs", "policy billing", "user bob", "limits.max-queues")
		wantNone(t, line, "hunter", "user ada", "memory-budget", "peers")
	}

	// A reload mends the users and policies. The limit waits for a restart.
	mended := nodes.Configs[0]
	mended.Users, mended.Policies, mended.Limits = nodes.Configs[1].Users, nil, cairn.Limits{}
	check(t, nodes.Nodes[0].Reload(mended))
	wantNone(t, logs[other].await(t, "configuration differs", "limits.max-queues"), "policy", "user")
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
