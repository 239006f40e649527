//go:build interop && unix

package interop

import (
	"os"
	"path/filepath"
	"testing"
)

// TestRabbitHole runs a program with a module of its own, which keeps the library out of Cairn's.
func TestRabbitHole(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "cairn.toml")
	if err := os.WriteFile(config, []byte("[http]\ndialect = \"rabbitmq\"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	b := ownBroker(t, "--config", config)
	if output, err := execute(t, "testdata/rabbithole", []string{"GOWORK=off"}, "go", "run", "-trimpath", ".", "http://"+b.HTTPAddr); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
