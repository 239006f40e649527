// Package oidc talks to an OpenID Connect provider: it keeps the provider's keys,
// verifies its tokens, and runs the code flow for the console. It knows no
// permissions, and is not offered as Go API.
//
// No error of this package holds a token, a code or the client's secret.
package oidc

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	library "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"
)

// MaxTokenBytes is the size of the largest token that is looked at.
const MaxTokenBytes = 32 << 10

// requestTimeout bounds one exchange with the provider.
const requestTimeout = 10 * time.Second

// algorithms leaves out "none", and those with a shared secret, as which a public key could be misused.
var algorithms = []string{
	library.RS256, library.RS384, library.RS512, library.PS256, library.PS384, library.PS512,
	library.ES256, library.ES384, library.ES512, library.EdDSA,
}

// ErrUnavailable means that the provider would have to be asked, and does not answer.
var ErrUnavailable = errors.New("the OpenID provider does not answer")

// Options name a provider, and the broker's registration with it.
type Options struct {
	Issuer, Audience string
	// The rest is for the code flow, which is off without a ClientID.
	ClientID, ClientSecret string
	Scopes                 []string
}

// Provider is safe for concurrent use.
type Provider struct {
	opts      Options
	secret    atomic.Pointer[string] // in place of that in opts
	log       *slog.Logger
	client    *http.Client
	stop      context.CancelFunc
	stopped   <-chan struct{}
	fetching  sync.WaitGroup
	keys      keyCache
	exchanges chan struct{} // a place for each that runs
}

// Start fetches the provider's keys in the background, until Close.
func Start(opts Options, log *slog.Logger) *Provider {
	ctx, stop := context.WithCancel(context.Background())
	p := &Provider{
		opts: opts, log: log, stop: stop, stopped: ctx.Done(), exchanges: make(chan struct{}, maxExchanges),
		client: &http.Client{Timeout: requestTimeout, Transport: boundedAnswers{&http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}},
		keys:   keyCache{wanted: make(chan struct{}, 1), allowance: rate.NewLimiter(rate.Every(extraFetchEvery), extraFetchBurst)},
	}
	p.SetClientSecret(opts.ClientSecret)
	p.keys.next = make(chan struct{})
	p.fetching.Go(func() { p.keepKeys(ctx) })
	return p
}

// SetClientSecret replaces the one of Start.
func (p *Provider) SetClientSecret(secret string) { p.secret.Store(&secret) }

// Close returns once nothing runs in the background.
func (p *Provider) Close() {
	p.stop()
	p.fetching.Wait()
}

// boundedAnswers keeps a provider from filling the broker's memory.
type boundedAnswers struct{ http.RoundTripper }

func (t boundedAnswers) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, 1<<20)
	}
	return response, err
}

// IsToken says whether text has the form of a JSON Web Token, valid or not.
func IsToken(text string) bool {
	encoded, rest, _ := strings.Cut(strings.TrimSpace(text), ".")
	header, err := base64.RawURLEncoding.DecodeString(encoded)
	var fields struct{ Alg string }
	return err == nil && strings.Contains(rest, ".") && json.Unmarshal(header, &fields) == nil && fields.Alg != ""
}

// Token is one that has been verified.
type Token struct {
	Expires time.Time
	Claims  Claims
}

// Verify checks an access token's signature, issuer, audience and times. It waits
// for the provider, and not for long, only if no known key has signed the token.
func (p *Provider) Verify(ctx context.Context, text string) (*Token, error) {
	return p.verify(ctx, text, p.opts.Audience)
}

func (p *Provider) verify(ctx context.Context, text, audience string) (*Token, error) {
	if text = strings.TrimSpace(text); len(text) > MaxTokenBytes {
		return nil, fmt.Errorf("the token has %d bytes, and may have %d", len(text), MaxTokenBytes)
	}
	check := signatureCheck{provider: p}
	config := library.Config{ClientID: audience, SupportedSigningAlgs: algorithms}
	verified, err := library.NewVerifier(p.opts.Issuer, &check, &config).Verify(ctx, text)
	switch {
	case check.err != nil:
		return nil, check.err
	case err != nil && !check.ran: // the library's words could quote the token
		return nil, errors.New("the token is malformed, unsigned, or signed with a shared secret")
	case err != nil:
		return nil, fmt.Errorf("the token is not valid: %.300s", strings.TrimPrefix(err.Error(), "oidc: "))
	}
	token := &Token{Expires: verified.Expiry}
	return token, verified.Claims(&token.Claims)
}
