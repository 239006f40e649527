package peers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// NATSVersion is the release that StartNATS installs. Later ones need Go 1.27.
const NATSVersion = "v2.15.3"

const natsModule = "github.com/nats-io/nats-server/v2"

// StartNATS starts a NATS server with JetStream on one port, and waits until it
// listens. Each setting is one more line of its jetstream block.
func StartNATS(ctx context.Context, o Options, settings ...string) (*Broker, error) {
	program, err := installNATS(ctx)
	if err != nil {
		return nil, err
	}
	b, ports, err := prepare("NATS", o, 1)
	if err != nil {
		return nil, err
	}
	b.NATSAddr = loopback(ports[0])
	file := filepath.Join(b.dir, "nats.conf")
	config := fmt.Appendf(nil, "listen: %q\nauthorization {user: guest, password: guest}\njetstream {\nstore_dir: %q\n%s\n}\n",
		b.NATSAddr, b.DataDir, strings.Join(settings, "\n"))
	if err := os.WriteFile(file, config, 0o600); err != nil {
		return nil, err
	}
	b.launch = b.direct(os.Environ(), b.NATSAddr, program, "--config", file)
	return b.start(ctx)
}

// installNATS returns the server's path, building it if need be. With a version
// after its name, the module stays out of go.mod.
func installNATS(ctx context.Context) (string, error) {
	dir, err := cacheFolder("nats-" + NATSVersion)
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, "nats-server")
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	if err := install(ctx, "env", "GOBIN="+dir, "CGO_ENABLED=0", "go", "install", natsModule+"@"+NATSVersion); err != nil {
		return "", fmt.Errorf("cannot install NATS, which needs go on the PATH and access to a Go module proxy: %w", err)
	}
	return program, nil
}
