package peers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// StartCairn runs `binary serve` with any further arguments and waits until it
// listens. Its ports are, in order: AMQP, STOMP and HTTP. The caller's CAIRN_
// environment variables do not reach it.
func StartCairn(ctx context.Context, binary string, o Options, args ...string) (*Broker, error) {
	b, ports, err := prepare("Cairn", o, 3)
	if err != nil {
		return nil, err
	}
	b.AMQPAddr, b.STOMPAddr, b.HTTPAddr = loopback(ports[0]), loopback(ports[1]), loopback(ports[2])
	b.WebSocketURL = "ws://" + b.HTTPAddr + "/ws"
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CAIRN_") })
	serve := []string{"serve", "--data", b.DataDir, "--amqp", b.AMQPAddr, "--stomp", b.STOMPAddr, "--http", b.HTTPAddr}
	// The AMQP port is the last to open.
	b.launch = b.direct(env, b.AMQPAddr, binary, append(serve, args...)...)
	return b.start(ctx)
}

// StartCairnWithTLS is StartCairn with a fourth port, for AMQP over TLS, and a
// certificate of its own.
func StartCairnWithTLS(ctx context.Context, binary string, o Options) (*Broker, error) {
	files, ports, err := prepare("Cairn", o, 4)
	if err != nil {
		return nil, err
	}
	cert, key, config := filepath.Join(files.dir, "cert.pem"), filepath.Join(files.dir, "key.pem"), filepath.Join(files.dir, "cairn.toml")
	if err := writeCertificate(cert, key); err != nil {
		return nil, fmt.Errorf("cannot make a certificate for Cairn: %w", err)
	}
	addr := loopback(ports[3])
	if err := os.WriteFile(config, fmt.Appendf(nil, "[tls]\namqp = %q\ncert = %q\nkey = %q\n", addr, cert, key), 0o600); err != nil {
		return nil, err
	}
	b, err := StartCairn(ctx, binary, Options{Dir: o.Dir, Port: ports[0]}, "--config", config)
	if err != nil {
		return nil, err
	}
	b.AMQPSAddr, b.CAFile = addr, cert
	if err := b.server.awaitPorts(ctx, addr); err != nil {
		return nil, errors.Join(err, b.Kill())
	}
	return b, nil
}
