//go:build interop && unix

package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/peers"
)

// TestConsole drives the console in Chromium. It has a broker of its own, since
// the overview shows every queue.
func TestConsole(t *testing.T) {
	t.Parallel()
	own := startOwn(t)
	java := compileJava(t, "console").args("FailingInvoices", openWireURL(own))
	driveConsole(t, own, "console/main.js", "JAVA_ARGS="+strings.Join(java, "\n"), fmt.Sprint("BROKER_PID=", own.PID()))
}

func TestConsoleInAnAlarm(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "cairn.toml")
	if err := os.WriteFile(config, []byte(`disk-free-limit = "1000000GiB"`), 0o600); err != nil {
		t.Fatal(err)
	}
	driveConsole(t, startOwn(t, "--config", config), "console/alarm.js")
}

func startOwn(t *testing.T, args ...string) *peers.Broker {
	own, err := peers.StartCairn(t.Context(), filepath.Join(root, "bin", "cairn"), peers.Options{Dir: t.TempDir()}, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := own.Stop(); err != nil {
			t.Error(err)
		}
	})
	return own
}

func TestConsoleOfACluster(t *testing.T) {
	t.Parallel()
	nodes, err := peers.StartCairnCluster(t.Context(), filepath.Join(root, "bin", "cairn"),
		peers.ClusterOptions{Options: peers.Options{Dir: t.TempDir()}, ElectionTimeout: 5 * time.Second}) // so that "a" keeps the lead
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = nodes.Kill() })
	driveConsole(t, nodes[1], "console/cluster.js", fmt.Sprintf("NODE_PIDS=%d %d %d", nodes[0].PID(), nodes[1].PID(), nodes[2].PID()))
}

func driveConsole(t *testing.T, own *peers.Broker, script string, env ...string) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	output, err := execute(t, "testdata", append([]string{
		"CHROMIUM=" + chromium,
		"AMQP_URL=" + own.AMQPURL(),
		"STOMP_URL=" + own.STOMPURL(),
		"CONSOLE_URL=http://" + own.HTTPAddr,
	}, env...), "node", script)
	checkReport(t, output, err)
}
