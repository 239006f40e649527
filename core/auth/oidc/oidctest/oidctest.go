// Package oidctest is an OpenID provider for tests, which signs whatever it is
// asked to and can fail on demand. It is not offered as Go API.
package oidctest

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// Audience is that of a token that is given no other.
const Audience = "cairn"

// Claims are a token's, as JSON values.
type Claims map[string]any

// Provider serves on loopback until its test ends.
type Provider struct {
	URL         string
	Down, Stuck atomic.Bool // it answers 503, or not at all
	KeyFetches  atomic.Int64
	// Mux has the routes. A test of the code flow adds /token.
	Mux *http.ServeMux

	t   testing.TB
	key atomic.Pointer[jose.JSONWebKey]
}

// Start gives a provider with one key.
func Start(t testing.TB) *Provider {
	p := &Provider{t: t, Mux: http.NewServeMux()}
	p.Rotate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch w.Header().Set("Content-Type", "application/json"); {
		case p.Stuck.Load():
			<-r.Context().Done()
		case p.Down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			p.Mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	p.Mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{
			"issuer": p.URL, "jwks_uri": p.URL + "/keys", "authorization_endpoint": p.URL + "/auth", "token_endpoint": p.URL + "/token",
		})
	})
	p.Mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		p.KeyFetches.Add(1)
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{p.key.Load().Public()}})
	})
	return p
}

// Rotate replaces the key.
func (p *Provider) Rotate() {
	_, private, _ := ed25519.GenerateKey(nil)
	p.key.Store(&jose.JSONWebKey{Key: private, KeyID: rand.Text()})
}

// Token signs one for "ada" that lasts an hour, unless claims say otherwise.
func (p *Provider) Token(claims Claims) string {
	all := map[string]any{"iss": p.URL, "aud": Audience, "sub": "ada", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: p.key.Load()}, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	token, err := jwt.Signed(signer).Claims(all).Serialize()
	if err != nil {
		p.t.Fatal(err)
	}
	return token
}
