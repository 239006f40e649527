//go:build unix

package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/conformance/peers"
)

const sharedFile = "[cluster]\nelection-timeout = '200ms'\n[[queue]]\nname = 'orders'\n"

func TestASharedFileTakesTheNodesNameFromFlags(t *testing.T) {
	dir := t.TempDir()
	writeConfig(t, dir, sharedFile)
	list := fmt.Sprint("a=127.0.0.1:", must(peers.LastingPorts(1)))
	startServe(t, dir, []string{"CAIRN_CLUSTER_SECRET=0123456789abcdef"}, "--config", "cairn.toml", "--node", "a", "--peers", list)
}

func TestAValueThatIsOverriddenIsNotChecked(t *testing.T) {
	dir := t.TempDir()
	writeConfig(t, dir, "data = ''\namqp = '127.0.0.1:15672'\n[log]\nlevel = 'loud'")
	startServe(t, dir, []string{"CAIRN_LOG_LEVEL=info"}, "--config", "cairn.toml", "--data", "here")
}

func TestAMistakeIsBlamedOnTheFileOnlyIfItIsTheFiles(t *testing.T) {
	sh := newShell(t)
	file := tempFile(t, "c.toml", "amqp = ':5672'\nhttp = 'off'\n[[queue]]\nname = 'q'\nmax-deliveries = 3")
	for _, flag := range []string{"--amqp", "--http"} {
		if r := sh.try("config", "check", file, flag, "5672").exits(exit.Failed, "host:port"); strings.Contains(r.notes, "c.toml") {
			t.Errorf("a bad %s is blamed on the file: %s", flag, r.notes)
		}
	}
	// The environment replaces the first user, which must not move the second one's line.
	t.Setenv("CAIRN_USER", "ada")
	t.Setenv("CAIRN_PASSWORD", "secret")
	file = tempFile(t, "c.toml", "[[user]]\nname = 'ada'\n[[user]]\nname = 'bob'\ntags = ['admin']")
	sh.try("config", "check", file).exits(exit.Failed, "c.toml:5: user[2].tags")
}

func TestCheckingASharedFileSaysWhatANodeStillNeeds(t *testing.T) {
	sh, file := newShell(t), tempFile(t, "c.toml", sharedFile)
	sh.run("config", "check", file).exits(exit.OK, "--node", "--peers", "CAIRN_CLUSTER_SECRET")
	sh.try("config", "check", file, "--node", "a", "--peers", "b=127.0.0.1:1").exits(exit.Failed, "not in the list")
	sh.try("config", "check", tempFile(t, "c.toml", "[cluster]\nelection-timeout = 5")).exits(exit.Failed, "c.toml:2:", "at least")
	sh.try("serve", "--config", file).exits(exit.Failed, "needs its name")
}

func TestAVariableThatHasNoEffectIsNamed(t *testing.T) {
	p := launchServe(t, t.TempDir(), []string{
		"CAIRN_PASWORD=hunter2", "CAIRN_MEMORY_BUDGET=1GiB", "CAIRN_CLUSTER_SECRET=hunter2",
		"CAIRN_URL=http://127.0.0.1:1", "CAIRN_SERVICE_HOST=10.0.0.1", "CAIRN_PORT_5672_TCP=tcp://10.0.0.1:5672",
	})
	var log string
	for p.log.Scan() {
		if log += p.log.Text() + "\n"; strings.Contains(p.log.Text(), `"ready"`) {
			check(t, p.cmd.Process.Signal(syscall.SIGTERM))
		}
	}
	for part, want := range map[string]bool{
		"CAIRN_PASWORD": true, "CAIRN_MEMORY_BUDGET": true, "single broker": true,
		"hunter2": false, "CAIRN_URL": false, "CAIRN_SERVICE_HOST": false, "CAIRN_PORT": false, "CAIRN_AMQP": false,
	} {
		if strings.Contains(log, part) != want {
			t.Errorf("the log has %q: %t\n%s", part, !want, log)
		}
	}
}
