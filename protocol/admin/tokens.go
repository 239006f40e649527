package admin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/cairnmq/cairn/core/auth"
)

const (
	tokenLife        = 12 * time.Hour
	maxTokensPerUser = 64 // one more replaces the user's oldest
)

// tokens lets a browser stay logged in without keeping the password. Unlike a
// cookie, a token is never sent unless the page sends it.
type tokens struct {
	mu     sync.Mutex
	issued map[tokenKey]grant
}

// tokenKey is a digest, so that the time of a look-up tells nothing of a token.
type tokenKey [sha256.Size]byte

type grant struct {
	user    *auth.User
	host    string
	expires time.Time
}

func keyOf(token string) tokenKey { return sha256.Sum256([]byte(token)) }

func (t *tokens) issue(user *auth.User, host string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var (
		now    = time.Now()
		held   int
		oldest tokenKey
	)
	for key, g := range t.issued {
		if now.After(g.expires) {
			delete(t.issued, key)
		} else if g.user.ID() == user.ID() {
			if held++; held == 1 || g.expires.Before(t.issued[oldest].expires) {
				oldest = key
			}
		}
	}
	if held >= maxTokensPerUser {
		delete(t.issued, oldest)
	}
	token := rand.Text()
	t.issued[keyOf(token)] = grant{user, host, now.Add(tokenLife)}
	return token
}

func (t *tokens) user(ctx context.Context, token, host string, from auth.Origin) (*auth.User, error) {
	t.mu.Lock()
	g, ok := t.issued[keyOf(token)]
	t.mu.Unlock()
	if ok = ok && g.host == host && !time.Now().After(g.expires); ok {
		g.user.Refresh(ctx)
	}
	if !ok || !g.user.CouldLogIn(from) {
		return nil, forbidden("the login has ended: log in again")
	}
	return g.user, nil
}

func (t *tokens) revoke(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.issued, keyOf(token))
}
