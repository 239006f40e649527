package oidc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	library "github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"
)

const (
	// The keys are fetched this often, which is how a withdrawn one stops working.
	fetchEvery = 5 * time.Minute
	retryEvery = 5 * time.Second
	// Tokens that no known key has signed may cause this many fetches more.
	extraFetchEvery, extraFetchBurst = 10 * time.Second, 3
	// fetchPatience is how long such a token waits, within the usual login timeout.
	fetchPatience = 5 * time.Second
)

// published is what the provider says about itself.
type published struct {
	endpoint oauth2.Endpoint
	keys     []jose.JSONWebKey
}

// keyCache stands in for the library's, which asks the provider again for each
// token that fails, and never drops a key otherwise.
type keyCache struct {
	wanted    chan struct{} // asks keepKeys for a fetch
	allowance *rate.Limiter

	mu      sync.Mutex
	known   published     // by the last fetch that worked
	failing bool          // the last fetch has failed
	next    chan struct{} // closed after the fetch that runs or is wanted; else nil
}

// keepKeys is the only fetcher.
func (p *Provider) keepKeys(ctx context.Context) {
	for k := &p.keys; ; {
		fetched, err := p.fetch(ctx)
		if ctx.Err() != nil {
			return
		}
		wait := fetchEvery
		switch wasFailing := k.endFetch(fetched, err); {
		case err == nil && wasFailing:
			p.log.Info("the OpenID provider answers again", "issuer", p.opts.Issuer)
		case err != nil:
			if wait = retryEvery; !wasFailing {
				p.log.Warn("cannot fetch the OpenID provider's keys: only those fetched before are accepted",
					"issuer", p.opts.Issuer, "error", fmt.Sprintf("%.300s", err))
			}
		}
		select {
		case <-time.After(wait):
			k.beginFetch()
		case <-k.wanted:
		case <-ctx.Done():
			return
		}
	}
}

func (k *keyCache) beginFetch() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.next == nil {
		k.next = make(chan struct{})
	} else {
		<-k.wanted // it was asked for at this very moment
	}
}

func (k *keyCache) endFetch(fetched published, err error) (wasFailing bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if wasFailing, k.failing = k.failing, err != nil; err == nil {
		k.known = fetched
	}
	close(k.next)
	k.next = nil
	return wasFailing
}

func (k *keyCache) current() (known published, failing bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.known, k.failing
}

// askForFetch gives nil if none runs and none is allowed.
func (k *keyCache) askForFetch() <-chan struct{} {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.next == nil && k.allowance.Allow() {
		k.next = make(chan struct{})
		k.wanted <- struct{}{}
	}
	return k.next
}

// fresher gives what is known after one more fetch, if one is allowed.
func (p *Provider) fresher(ctx context.Context) (known published, failing bool) {
	if done := p.keys.askForFetch(); done != nil {
		select {
		case <-done:
			return p.keys.current()
		case <-time.After(fetchPatience):
		case <-ctx.Done():
		case <-p.stopped:
		}
		return published{}, true
	}
	return p.keys.current()
}

func (p *Provider) fetch(ctx context.Context) (published, error) {
	discovered, err := library.NewProvider(library.ClientContext(ctx, p.client), p.opts.Issuer)
	if err != nil {
		return published{}, err
	}
	var document struct {
		KeysURL string `json:"jwks_uri"`
	}
	if err := discovered.Claims(&document); err != nil {
		return published{}, err
	}
	if strings.HasPrefix(p.opts.Issuer, "https:") && !strings.HasPrefix(document.KeysURL, "https:") {
		return published{}, fmt.Errorf("its jwks_uri %q is not https", document.KeysURL)
	}
	keys, err := p.fetchKeys(ctx, document.KeysURL)
	return published{discovered.Endpoint(), keys}, err
}

func (p *Provider) fetchKeys(ctx context.Context, url string) (keys []jose.JSONWebKey, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", url, response.Status)
	}
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&set); err != nil {
		return nil, fmt.Errorf("%s: %w", url, err)
	}
	for _, raw := range set.Keys { // a key of an unknown type does not spoil the others
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s has no key for signatures", url)
	}
	return keys, nil
}

// signatureCheck is the library's KeySet for one token. It keeps its error, of
// which the library passes on only the words.
type signatureCheck struct {
	provider *Provider
	ran      bool
	err      error
}

func (c *signatureCheck) VerifySignature(ctx context.Context, text string) ([]byte, error) {
	var allowed []jose.SignatureAlgorithm
	for _, name := range algorithms {
		allowed = append(allowed, jose.SignatureAlgorithm(name))
	}
	signed, err := jose.ParseSignedCompact(text, allowed)
	if err != nil {
		return nil, err
	}
	c.ran = true
	known, _ := c.provider.keys.current()
	if payload, ok := known.open(signed); ok {
		return payload, nil
	}
	known, failing := c.provider.fresher(ctx)
	if payload, ok := known.open(signed); ok {
		return payload, nil
	}
	if c.err = errors.New("no key of the OpenID provider has signed the token"); failing {
		c.err = fmt.Errorf("no known key has signed the token, and %w", ErrUnavailable)
	}
	return nil, c.err
}

func (known published) open(signed *jose.JSONWebSignature) (payload []byte, ok bool) {
	id := signed.Signatures[0].Header.KeyID
	for _, key := range known.keys {
		if id == "" || id == key.KeyID {
			if payload, err := signed.Verify(key); err == nil {
				return payload, true
			}
		}
	}
	return nil, false
}
