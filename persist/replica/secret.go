package replica

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
	"sync"
	"time"

	"golang.org/x/crypto/argon2"
)

// secretOverlap is how long a replaced secret still counts. Nodes do not all get the
// new one at the same moment.
const secretOverlap = 10 * time.Minute

// keyring holds the keys that the cluster's secret gives, as TLS configurations. A
// caller tries the newer first, and names the one that it uses as the server's name.
type keyring struct {
	mu                sync.Mutex
	secret            string
	current, previous *tls.Config
	replacedAt        time.Time
}

// SetSecret replaces the cluster's secret. The old one goes on working for ten minutes,
// within which the other nodes must get the new one.
func (n *Node) SetSecret(secret string) error { return n.network.keys.use(secret) }

func (k *keyring) use(secret string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.current != nil && secret == k.secret {
		return nil
	}
	key, err := secretTLS(secret)
	if err == nil {
		k.secret, k.current, k.previous, k.replacedAt = secret, key, k.current, time.Now()
	}
	return err
}

// valid gives the keys that count, the newer first.
func (k *keyring) valid() []*tls.Config {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.previous == nil || time.Since(k.replacedAt) > secretOverlap {
		return []*tls.Config{k.current}
	}
	return []*tls.Config{k.current, k.previous}
}

func (k *keyring) forCaller(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	keys := k.valid()
	if older := keys[len(keys)-1]; older.ServerName == hello.ServerName {
		return older, nil
	}
	return keys[0], nil
}

func secretTLS(secret string) (*tls.Config, error) {
	// Slow, because anyone who connects learns the public key and can try
	// secrets against it.
	key := ed25519.NewKeyFromSeed(argon2.IDKey([]byte(secret), []byte("cairn cluster"), 2, 19<<10, 1, ed25519.SeedSize))
	public, _ := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	return &tls.Config{
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ServerName:             fmt.Sprintf("key-%x", public[:8]),
		MinVersion:             tls.VersionTLS13,
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // the key is checked below, in place of a chain and a name
		VerifyConnection: func(state tls.ConnectionState) error {
			if !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongSecret
			}
			return nil
		},
	}, err
}
