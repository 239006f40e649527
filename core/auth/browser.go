package auth

import (
	"context"
	"sync"
	"time"

	"github.com/cairnmq/cairn/core/fault"
)

// browserLogin holds the refresh token of a user who came by the code flow.
type browserLogin struct {
	mu      sync.Mutex
	refresh string
}

// LoginByCode logs in a browser that the provider has sent back to redirect.
func (r *Registry) LoginByCode(ctx context.Context, redirect, code, verifier string, from Origin) (*User, error) {
	began := time.Now()
	grant, err := r.signOn.Provider.Redeem(ctx, redirect, code, verifier)
	u, err := r.tokenUser(grant.Token, err)
	if err != nil {
		r.refuse(ctx, began, "", from, refusal(err.Error()))
		return nil, fault.New(fault.AccessRefused, "login refused: %v", err)
	}
	u.browser = &browserLogin{refresh: grant.Refresh}
	return u, nil
}

// Refresh asks the provider for the next token of a user of LoginByCode whose token
// has expired. CouldLogIn then tells the outcome. It does nothing for other users.
func (u *User) Refresh(ctx context.Context) {
	b := u.browser
	if b == nil || !u.token.Load().hasExpired() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refresh == "" || !u.token.Load().hasExpired() {
		return
	}
	// A refresh token may work only once, so its successor is awaited even if the browser leaves.
	grant, err := u.registry.signOn.Provider.Refresh(context.WithoutCancel(ctx), b.refresh)
	if err = u.renew(grant.Token, err); err != nil {
		u.registry.log.Info("a console login has ended with its token", "user", u.Name(), "cause", err)
		grant.Refresh = ""
	}
	b.refresh = grant.Refresh
}
