package upgrade

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/conformance/peers"
)

func TestTheReleaseRefusesNewerDataAndLeavesItWhole(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	at := newInstallation(t, release)
	b, err := peers.StartCairn(t.Context(), string(at), peers.Options{Dir: t.TempDir()})
	check(t, err)
	t.Cleanup(func() { check(t, b.Kill()) })
	fill(t, process(b))
	at.install(t, current)
	check(t, b.Restart(t.Context()))
	backup := filepath.Join(t.TempDir(), "backup")
	check(t, os.WriteFile(backup, []byte(process(b).request(t, http.MethodGet, "backup", "")), 0o600))
	check(t, b.Kill()) // so that no clean stop writes the format out

	const reason = "it has storage format 2, and this Cairn reads up to 1: run the newer Cairn"
	target := t.TempDir()
	for _, args := range [][]string{
		{"check", "--data", b.DataDir},
		{"check", "--data", b.DataDir, "--salvage", target},
		{"restore", backup, "--data", target},
	} {
		out, err := exec.CommandContext(t.Context(), release, args...).CombinedOutput()
		if left, _ := os.ReadDir(target); err == nil || !strings.Contains(string(out), reason) || len(left) > 0 {
			t.Fatalf("the release's %v gave %v, and left %d files:\n%s", args, err, len(left), out)
		}
	}
	at.install(t, release)
	if err := b.Restart(t.Context()); err == nil || !strings.Contains(logOf(t, b), reason) {
		t.Fatalf("the release has started with the error %v:\n%s", err, logOf(t, b))
	}
	at.install(t, current)
	check(t, b.Restart(t.Context()))
	wantContents(t, process(b))
}
