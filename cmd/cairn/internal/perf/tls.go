package perf

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	rawsocket "github.com/cairnmq/cairn/internal/socket"
)

// tlsConfig trusts the authorities in CAFile, or else the system's.
func (c *Config) tlsConfig(host string) (*tls.Config, error) {
	authorities, err := remote.Authorities(c.CAFile)
	if err != nil {
		return nil, err
	}
	// Small first records help a browser. Here they would only cost system calls.
	return &tls.Config{ServerName: host, RootCAs: authorities, DynamicRecordSizingDisabled: true}, nil
}

// secure does the TLS handshake on conn.
func (e endpoint) secure(ctx context.Context, conn net.Conn) (net.Conn, error) {
	secured := rawsocket.Client(conn, e.tls)
	err := secured.HandshakeContext(ctx)
	switch {
	case err == nil:
		return secured, nil
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return nil, fmt.Errorf("the certificate of %s is not trusted; give --ca the authority that signed it: %w", e.addr, err)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, fmt.Errorf("the certificate of %s is not valid: %w", e.addr, err)
	}
	return nil, fmt.Errorf("the TLS handshake with %s failed; check that this is the broker's TLS port: %w", e.addr, err)
}
