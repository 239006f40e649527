package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/cairnmq/cairn/core/auth/oidc"
	"github.com/cairnmq/cairn/core/fault"
)

// TokenUserPrefix begins the ID of each user who logs in with a token.
const TokenUserPrefix = "oidc:"

const maxTokenUserName = 255

// keycloakScopes is where Keycloak's authorization service puts scopes.
const keycloakScopes = "authorization.permissions.scopes"

// SignOn says how the tokens of an OpenID provider become users.
type SignOn struct {
	Provider      *oidc.Provider
	UsernameClaim string   // tried before sub and client_id
	ScopePrefix   string   // other scopes are not for this broker
	ScopeClaims   []string // hold scopes, as the claim "scope" does
	Groups        []Group
}

// Group gives the tags and permissions of Rights to each token whose Claim has Value.
type Group struct {
	Claim, Value string
	Rights       UserSpec
}

// UseSignOn makes tokens count as passwords. Call it before the first login.
func (r *Registry) UseSignOn(s *SignOn) { r.signOn = s }

// Provider gives nil without single sign-on.
func (r *Registry) Provider() *oidc.Provider {
	if r.signOn == nil {
		return nil
	}
	return r.signOn.Provider
}

// TakesAsToken says whether Login would try a password as a token.
func (r *Registry) TakesAsToken(password string) bool {
	return r.signOn != nil && oidc.IsToken(password)
}

// token is what a verified token gives its user. It never changes.
type token struct {
	*oidc.Token
	name     string
	tags     []string
	scopes   []string // without their prefix
	groups   []*account
	renewals uint64 // how many came before it
}

func (t *token) hasExpired() bool { return !time.Now().Before(t.Expires) }

func (r *Registry) readToken(verified *oidc.Token) (*token, error) {
	s, claims := r.signOn, verified.Claims
	t := &token{Token: verified, name: cmp.Or(claims.Text(s.UsernameClaim), claims.Text("sub"), claims.Text("client_id"))}
	switch {
	case t.name == "" || len(t.name) > maxTokenUserName || strings.ContainsFunc(t.name, unicode.IsControl):
		return nil, fmt.Errorf("the token needs a user name of 1 to %d bytes, without control characters", maxTokenUserName)
	case r.current.Load().accounts[TokenUserPrefix+t.name] != nil:
		return nil, fmt.Errorf("the local user %q has the name of the token's user: rename it", TokenUserPrefix+t.name)
	}
	for _, claim := range append([]string{"scope", keycloakScopes}, s.ScopeClaims...) {
		for text := range strings.FieldsSeq(strings.Join(claims.Texts(claim), " ")) {
			text, ours := strings.CutPrefix(text, s.ScopePrefix)
			if tag, isTag := strings.CutPrefix(text, "tag:"); ours && isTag {
				t.tags = append(t.tags, tag)
			} else if ours {
				t.scopes = append(t.scopes, text)
			}
		}
	}
	values := map[string][]string{} // by claim
	for _, g := range s.Groups {
		if _, read := values[g.Claim]; !read {
			if values[g.Claim] = claims.Texts(g.Claim); g.Claim == "scope" { // a group's name may have spaces, and a scope's has none
				values[g.Claim] = strings.Fields(strings.Join(values[g.Claim], " "))
			}
		}
		if slices.Contains(values[g.Claim], g.Value) {
			g.Rights.Name = t.name // for {username}
			group, err := r.newAccount(g.Rights, nil)
			if err != nil {
				return nil, fmt.Errorf("group %q: %w", g.Value, err)
			}
			t.groups, t.tags = append(t.groups, group), append(t.tags, group.tags...)
		}
	}
	slices.Sort(t.tags)
	t.tags = slices.Compact(t.tags)
	return t, nil
}

// tokenUser takes the results of a verification.
func (r *Registry) tokenUser(verified *oidc.Token, err error) (*User, error) {
	if err != nil {
		return nil, err
	}
	t, err := r.readToken(verified)
	if err != nil {
		return nil, err
	}
	u := &User{name: TokenUserPrefix + t.name, registry: r}
	u.token.Store(t)
	return u, nil
}

// loginByToken ignores the name, unless the token fails and is that local user's password.
func (r *Registry) loginByToken(ctx context.Context, name, text string, from Origin) (*User, error) {
	began := time.Now()
	u, err := r.tokenUser(r.signOn.Provider.Verify(ctx, text))
	if err == nil {
		return u, nil
	}
	d := r.current.Load()
	if cred, why := d.admit(name, from); why == "" {
		if matched, _ := r.verifier.verify(ctx, cred, nil, name, text); matched {
			return &User{name: name, registry: r, credential: cred}, nil
		}
	}
	r.refuse(ctx, began, name, from, refusal(err.Error()))
	return nil, fault.New(fault.AccessRefused, "login refused: the token is not accepted; the broker's log has the cause")
}

// withoutToken keeps a token that was given as the user name out of the log.
func withoutToken(name string) string {
	if strings.HasPrefix(name, "eyJ") || strings.Contains(name, "eyJ") && strings.Contains(name, ".") || oidc.IsToken(name) { // "eyJ" is {" in base64
		return "(a token)"
	}
	return name
}

// Expires gives the end of the user's token, if it has logged in with one.
func (u *User) Expires() (at time.Time, byToken bool) {
	if t := u.token.Load(); t != nil {
		return t.Expires, true
	}
	return at, false
}

// TokenAllowsEverything says whether the user has a token, and that reaches every
// name and routing key of a vhost.
func (u *User) TokenAllowsEverything(vhost string) bool {
	t := u.token.Load()
	return t != nil && t.rightsIn(vhost).allowsEverything()
}

// Renew puts another token in place of the one that u has logged in with. Its
// permissions hold at once. After an error the old token stays. Only one goroutine
// may renew a user.
func (u *User) Renew(ctx context.Context, text string) error {
	return u.renew(u.registry.signOn.Provider.Verify(ctx, text))
}

func (u *User) renew(verified *oidc.Token, err error) error {
	if err != nil {
		return err
	}
	next, err := u.registry.readToken(verified)
	if err != nil {
		return err
	}
	old := u.token.Load()
	if next.name != old.name || next.Claims.Text("sub") != old.Claims.Text("sub") {
		return errors.New("the token is another user's, and a connection keeps its user")
	}
	next.renewals = old.renewals + 1
	u.token.Store(next)
	return nil
}
