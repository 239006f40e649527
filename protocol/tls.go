package protocol

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

// TLSFiles names the PEM files that a listener's TLS is made from.
type TLSFiles struct {
	Cert, Key string
	// ClientCA, if set, holds the authorities whose client certificates are
	// accepted. A client may still bring none, unless RequireClientCert is set.
	ClientCA          string
	RequireClientCert bool
}

// Load reads the files.
func (f TLSFiles) Load() (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
	if err != nil {
		return nil, fmt.Errorf("cannot use the TLS certificate %s with the key %s: %w", f.Cert, f.Key, err)
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{pair},
		MinVersion:   tls.VersionTLS12,
		// A resumed session would outlive a change of certificate or authority.
		SessionTicketsDisabled: true,
	}
	if f.ClientCA == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(f.ClientCA)
	if err != nil {
		return nil, fmt.Errorf("cannot read the client CA: %w", err)
	}
	config.ClientCAs = x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("the client CA file %s holds no PEM certificate", f.ClientCA)
	}
	config.ClientAuth = tls.VerifyClientCertIfGiven
	if f.RequireClientCert {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, nil
}

// Certificates holds a TLS configuration that can be replaced while listeners
// use it. Connections that are open are not affected.
type Certificates struct {
	current atomic.Pointer[tls.Config]
}

// Set makes config the one that new connections get.
func (c *Certificates) Set(config *tls.Config) { c.current.Store(config) }

// Expiry is when the server's certificate expires, or zero if there is none.
func (c *Certificates) Expiry() time.Time {
	if config := c.current.Load(); config != nil && config.Certificates[0].Leaf != nil {
		return config.Certificates[0].Leaf.NotAfter
	}
	return time.Time{}
}

// Config gives a listener's configuration, which follows Set.
func (c *Certificates) Config() *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return c.current.Load(), nil },
	}
}
