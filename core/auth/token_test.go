package auth

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairnmq/cairn/core/auth/oidc"
	"github.com/cairnmq/cairn/core/auth/oidc/oidctest"
)

type claims = oidctest.Claims

func signOnWith(t *testing.T, p *oidctest.Provider, groups ...Group) *Registry {
	r := NewRegistry(nil)
	provider := oidc.Start(oidc.Options{Issuer: p.URL, Audience: oidctest.Audience, ClientID: "console"}, r.log)
	t.Cleanup(provider.Close)
	r.UseSignOn(&SignOn{Provider: provider, UsernameClaim: "email", ScopePrefix: "cairn.", ScopeClaims: []string{"realm.roles"}, Groups: groups})
	return r
}

func holderOf(t *testing.T, r *Registry, token string) *User {
	t.Helper()
	u, err := r.Login(t.Context(), "ignored", token, Origin{})
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestBadTokensAreRefusedAndNotLogged(t *testing.T) {
	t.Parallel()
	p, stranger := oidctest.Start(t), oidctest.Start(t)
	r := signOnWith(t, p)
	var log bytes.Buffer
	r.log = slog.New(slog.NewTextHandler(&log, nil))
	good := p.Token(nil)
	holderOf(t, r, " "+good+"\r\n")
	parts, other := strings.Split(good, "."), strings.Split(p.Token(claims{"sub": "root"}), ".")
	header := func(alg string) string { return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"` + alg + `"}`)) }
	var logins sync.WaitGroup
	for name, token := range map[string]string{
		"expired":         p.Token(claims{"exp": time.Now().Unix() - 1}),
		"endless":         p.Token(claims{"exp": nil}),
		"early":           p.Token(claims{"nbf": time.Now().Unix() + 3000}),
		"wrong audience":  p.Token(claims{"aud": []string{"console", "other"}}),
		"wrong issuer":    p.Token(claims{"iss": stranger.URL}),
		"nameless":        p.Token(claims{"sub": ""}),
		"a name of lines": p.Token(claims{"sub": "a\nb"}),
		"too large":       p.Token(claims{"pad": strings.Repeat("x", oidc.MaxTokenBytes)}),
		"another's key":   stranger.Token(claims{"iss": p.URL}),
		"edited":          parts[0] + "." + other[1] + "." + parts[2],
		"unsigned":        header("none") + "." + parts[1] + ".",
		"shared secret":   header("HS256") + "." + parts[1] + "." + parts[2],
	} {
		logins.Go(func() {
			if _, err := r.Login(t.Context(), token, token, Origin{}); err == nil {
				t.Errorf("the token that is %s has logged in", name)
			}
		})
	}
	logins.Wait()
	if text := log.String(); strings.Contains(text, "eyJ") || strings.Count(text, "login refused") != 12 {
		t.Errorf("want 12 refusals without a token, and got:\n%s", text)
	}
}

func TestScopesAndGroupsAddUp(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	r := signOnWith(t, p,
		Group{"groups", "billing", UserSpec{Tags: []string{Management}, Grants: []Grant{{Vhost: "/", Write: "^(bill|events)"}},
			TopicGrants: []TopicGrant{{Vhost: "/", Exchange: "events", Write: `^{username}\.`}}}},
		Group{"scope", "openid", UserSpec{Tags: []string{Policymaker}}},
		Group{"groups", "root", UserSpec{Tags: []string{Administrator}, AllVhosts: true}})
	u := holderOf(t, r, p.Token(claims{
		"scope": "openid other.configure:*/* cairn.tag:monitoring cairn.read:%2F/a*b*b cairn.read:%2F/star%2A cairn.write:*/plain " +
			"cairn.write:%2F/amq.topic/orders.* cairn.configure:*/{vhost}-{team}-* cairn.configure:*/{missing}* cairn.read:* cairn.read:*/*/*/* cairn.read:*/%zz*",
		"team": "*", "groups": []string{"billing", "rooted"}, "realm": claims{"roles": []string{"cairn.read:%2f/role"}},
	}))
	if want := []string{Management, Monitoring, Policymaker}; !slices.Equal(u.Tags(), want) {
		t.Errorf("the tags are %q, want %q", u.Tags(), want)
	}
	a, err := r.Access(u, "/")
	if err != nil {
		t.Fatal(err)
	}
	for p, names := range map[Permission]map[string]bool{
		Read:      {"abb": true, "a-b-b-b": true, "ab": false, "xabb": false, "abbx": false, "star*": true, "stars": false, "role": true, "plain": false},
		Write:     {"plain": true, "plainer": false, "bills": true, "amq.topic": true, "abb": false},
		Configure: {"/-*-q": true, "/-red-q": false, "missing": false, "bills": false},
	} {
		for name, want := range names {
			if err := a.Check(p, "queue", name); (err == nil) != want {
				t.Errorf("%s %q: %v", p, name, err)
			}
		}
	}
	for route, want := range map[[2]string]bool{
		{"amq.topic", "orders.new"}: true, {"amq.topic", "other"}: false, {"plain", "any"}: false,
		{"bills", "any"}: true, {"events", "ada.x"}: true, {"events", "bob.x"}: false,
	} {
		if err := a.CheckTopic(Write, route[0], route[1]); (err == nil) != want {
			t.Errorf("%q: %v", route, err)
		}
	}
	if err := errors.Join(a.CheckForwardedTopic("plain", "any"), a.CheckEveryTopic("plain"), a.CheckForwardedTopic("amq.topic", "orders.x")); err != nil {
		t.Error(err)
	}
	if a.CheckForwardedTopic("amq.topic", "other") == nil || a.CheckEveryTopic("amq.topic") == nil || a.CheckEveryTopic("events") == nil {
		t.Error("a dead-letter route gets round the token's routing keys")
	}
	if u := holderOf(t, r, p.Token(claims{"scope": []string{"cairn.read:shop/*"}})); u.MayEnter("/") || !u.MayEnter("shop") {
		t.Error("a scope for shop must open that vhost alone")
	}
}

func TestATokenGetsNothingFromALocalUserOfItsName(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	r := signOnWith(t, p)
	u := holderOf(t, r, p.Token(nil))
	if u.Name() != "ada" || u.ID() != "oidc:ada" {
		t.Errorf("the name is %q, and the ID %q", u.Name(), u.ID())
	}
	password := p.Token(claims{"aud": "a password that only looks like a token"})
	if err := r.Replace([]UserSpec{{Name: "ada", Password: password, Tags: []string{Administrator}, AllVhosts: true}}); err != nil {
		t.Fatal(err)
	}
	if _, err := r.Access(u, "/"); err == nil || u.Name() != "oidc:ada" || u.HasTag(Administrator) || u.MayEnter("/") {
		t.Errorf("%s has the tags %q, and access gives %v", u.Name(), u.Tags(), err)
	}
	if local, err := r.Login(t.Context(), "ada", password, Origin{}); err != nil || local.ID() != "ada" {
		t.Errorf("the local user is locked out: %v", err)
	}
}

func TestARenewalKeepsTheUserAndReplacesTheRights(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	r := signOnWith(t, p)
	u := holderOf(t, r, p.Token(claims{"email": "a@example.com", "scope": "cairn.read:*/* cairn.tag:administrator"}))
	a, _ := r.Access(u, "/")
	before := a.Generation()
	for _, other := range []claims{{"email": "b@example.com"}, {"email": "a@example.com", "sub": "bob"}, {"email": "a@example.com", "aud": "x"}} {
		if u.Renew(t.Context(), p.Token(other)) == nil || a.Check(Read, "queue", "q") != nil {
			t.Errorf("the renewal with %v must be refused, and change nothing", other)
		}
	}
	if err := u.Renew(t.Context(), p.Token(claims{"email": "a@example.com", "scope": "cairn.write:*/*"})); err != nil {
		t.Fatal(err)
	}
	if a.Check(Read, "queue", "q") == nil || a.Check(Write, "queue", "q") != nil || u.HasTag(Administrator) || a.Generation() == before {
		t.Error("the old token's rights are still in effect")
	}
}

func TestKeysRotateAndUnknownOnesCostFewFetches(t *testing.T) {
	t.Parallel()
	p, stranger := oidctest.Start(t), oidctest.Start(t)
	r := signOnWith(t, p)
	old := p.Token(nil)
	holderOf(t, r, old)
	p.Rotate()
	holderOf(t, r, p.Token(nil))
	began := time.Now()
	for range 50 {
		stranger.Rotate()
		for _, token := range []string{old, stranger.Token(claims{"iss": p.URL})} {
			if _, err := r.Provider().Verify(t.Context(), token); err == nil {
				t.Fatal("a key that the provider does not publish is accepted")
			}
		}
	}
	if fetches, most := p.KeyFetches.Load(), 5+int64(time.Since(began)/(10*time.Second)); fetches > most {
		t.Errorf("the keys were fetched %d times, want at most %d", fetches, most)
	}
}

func TestAProviderThatFailsLocksNobodyOut(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	p.Down.Store(true)
	r := signOnWith(t, p)
	token := p.Token(nil)
	if _, err := r.Provider().Verify(t.Context(), token); !errors.Is(err, oidc.ErrUnavailable) {
		t.Fatalf("without keys the error is %v", err)
	}
	p.Down.Store(false)
	holderOf(t, r, token)

	p.Down.Store(true)
	p.Rotate()
	if _, err := r.Provider().Verify(t.Context(), p.Token(nil)); !errors.Is(err, oidc.ErrUnavailable) {
		t.Fatalf("with a new key that cannot be fetched the error is %v", err)
	}
	p.Stuck.Store(true)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	_, _ = r.Provider().Verify(gone, p.Token(nil))
	if _, err := r.Provider().Verify(gone, token); err != nil { // so it did not wait
		t.Errorf("a known key has stopped working: %v", err)
	}
}

func TestTheCodeFlowTakesAnIDTokenAndRefreshesIt(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	p.Mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("code")+r.FormValue("code_verifier") != "codeverifier" && r.FormValue("refresh_token") != "again" {
			w.WriteHeader(http.StatusBadRequest)
			_ = json.NewEncoder(w).Encode(map[string]string{"error": "invalid_grant", "error_description": r.Form.Encode()})
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "opaque", "refresh_token": "again", "id_token": p.Token(claims{"aud": "console"})})
	})
	r := signOnWith(t, p)
	if _, err := r.LoginByCode(t.Context(), "http://back/", "hunter2", "verifier", Origin{}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a wrong code gives %v", err)
	}
	u, err := r.LoginByCode(t.Context(), "http://back/", "code", "verifier", Origin{})
	if err != nil {
		t.Fatal(err)
	}
	for _, down := range []bool{false, true} {
		p.Down.Store(down)
		u.token.Load().Expires = time.Now()
		if u.Refresh(t.Context()); u.CouldLogIn(Origin{}) == down {
			t.Errorf("with the provider down=%v, the login goes on=%v", down, down)
		}
	}
}
