package oidc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"golang.org/x/oauth2"
)

// Anybody may bring a code, so the provider gets only a few at once, and one that
// has failed keeps its place for a while.
const (
	maxExchanges = 8
	failurePause = 500 * time.Millisecond
)

// HasCodeFlow says whether browsers can log in.
func (p *Provider) HasCodeFlow() bool { return p.opts.ClientID != "" }

// Departure sends a browser to the provider. The browser keeps State and Verifier
// until it is back, so the broker holds nothing for those who never return.
type Departure struct{ URL, State, Verifier string }

// Depart begins the code flow, with PKCE. The provider sends the browser back to redirect.
func (p *Provider) Depart(ctx context.Context, redirect string) (Departure, error) {
	config, err := p.flowConfig(ctx, redirect)
	if err != nil {
		return Departure{}, err
	}
	d := Departure{State: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	d.URL = config.AuthCodeURL(d.State, oauth2.S256ChallengeOption(d.Verifier), oauth2.SetAuthURLParam("audience", p.opts.Audience))
	return d, nil
}

// Grant is what the code flow ends with.
type Grant struct {
	Token   *Token
	Refresh string // empty if the provider gives no refresh token
}

// Redeem ends the code flow.
func (p *Provider) Redeem(ctx context.Context, redirect, code, verifier string) (Grant, error) {
	return p.exchange(ctx, redirect, func(ctx context.Context, config *oauth2.Config) (*oauth2.Token, error) {
		return config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	})
}

// Refresh gives the Grant that follows the one with this refresh token.
func (p *Provider) Refresh(ctx context.Context, refresh string) (Grant, error) {
	return p.exchange(ctx, "", func(ctx context.Context, config *oauth2.Config) (*oauth2.Token, error) {
		return config.TokenSource(ctx, &oauth2.Token{RefreshToken: refresh}).Token()
	})
}

func (p *Provider) flowConfig(ctx context.Context, redirect string) (*oauth2.Config, error) {
	known, _ := p.keys.current()
	if known.keys == nil {
		if known, _ = p.fresher(ctx); known.keys == nil {
			return nil, ErrUnavailable
		}
	}
	secret := *p.secret.Load()
	if known.endpoint.AuthStyle = oauth2.AuthStyleInHeader; secret == "" {
		known.endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: p.opts.ClientID, ClientSecret: secret, Endpoint: known.endpoint, RedirectURL: redirect, Scopes: p.opts.Scopes,
	}, nil
}

func (p *Provider) exchange(ctx context.Context, redirect string, ask func(context.Context, *oauth2.Config) (*oauth2.Token, error)) (Grant, error) {
	config, err := p.flowConfig(ctx, redirect)
	if err != nil {
		return Grant{}, err
	}
	select {
	case p.exchanges <- struct{}{}:
	case <-time.After(requestTimeout):
		return Grant{}, ErrUnavailable
	case <-ctx.Done():
		return Grant{}, ErrUnavailable
	}
	answer, err := ask(context.WithValue(ctx, oauth2.HTTPClient, p.client), config)
	if err != nil {
		time.AfterFunc(failurePause, func() { <-p.exchanges })
		// The rest of the answer may repeat the request.
		if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused.Response.StatusCode < 500 {
			return Grant{}, fmt.Errorf("the OpenID provider answers %d %.40q", refused.Response.StatusCode, refused.ErrorCode)
		}
		return Grant{}, ErrUnavailable
	}
	<-p.exchanges
	token, err := p.Verify(ctx, answer.AccessToken)
	// Many providers' access tokens are opaque, or meant for the provider itself. An ID
	// token names the console's client and not the audience, so it is taken only here.
	if id, _ := answer.Extra("id_token").(string); err != nil && id != "" {
		token, err = p.verify(ctx, id, p.opts.ClientID)
	}
	return Grant{token, answer.RefreshToken}, err
}
