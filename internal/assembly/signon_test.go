package assembly_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/core/auth/oidc/oidctest"
)

const everyScope = "cairn.configure:*/* cairn.write:*/*/* cairn.read:*/*/*"

func signOnConfig(t *testing.T, p *oidctest.Provider) cairn.Config {
	return isolated(load(t, fmt.Sprintf(`
		[oidc]
		issuer = %q
		audience = "cairn"
		[[oidc.group]]
		value = "ops"
		tags = ["administrator"]
		[[user]]
		name = "ada"
		password = "secret"
		tags = ["administrator"]
		[[queue]]
		name = "q"`, p.URL)))
}

func dialWith(t *testing.T, b *cairn.Broker, name, password string) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn, err := amqp.DialConfig("amqp://"+b.AMQPAddr(), amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: name, Password: password}}})
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn, must(conn.Channel())
}

func askWithToken(t *testing.T, b *cairn.Broker, token, method, path, body string) string {
	request := must(http.NewRequestWithContext(t.Context(), method, "http://"+b.HTTPAddr()+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close, request.Host = true, "cairn.example.com" // not loopback, which reads metrics without a login
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	return response.Status[:4] + string(must(io.ReadAll(response.Body)))
}

func TestAConnectionEndsWithItsTokenUnlessItIsRenewed(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	b := start(t, signOnConfig(t, p))
	long := p.Token(oidctest.Claims{"scope": everyScope, "pad": strings.Repeat("x", 23<<10)})
	if answer := stompLogin(must(net.Dial("tcp", b.STOMPAddr())), "any", long); answer != "CONNECTED" {
		t.Fatalf("STOMP answers a token of %d bytes with %q", len(long), answer)
	}
	renewed, ch := dialWith(t, b, "", long)
	left, _ := dialWith(t, b, "", long)
	ended := left.NotifyClose(make(chan *amqp.Error, 1))
	p.Down.Store(true)
	short := p.Token(oidctest.Claims{"scope": everyScope, "exp": time.Now().Unix() + 4})
	check(t, renewed.UpdateSecret(short, ""))
	check(t, renewed.UpdateSecret(long, ""))
	check(t, left.UpdateSecret(short, ""))
	p.Rotate()
	check(t, renewed.UpdateSecret(p.Token(nil), "its key cannot be fetched, so the old token holds"))
	wantError(t, <-ended, "token has expired")
	if !publish(ch, "", "q", amqp.Publishing{}) {
		t.Error("the renewed connection has ended too")
	}
}

func TestARenewalNarrowsRightsAndKeepsTheUser(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	b := start(t, signOnConfig(t, p))
	wide := p.Token(oidctest.Claims{"scope": everyScope})

	conn, ch := dialWith(t, b, "", wide)
	before := publish(ch, "", "q", amqp.Publishing{})
	check(t, conn.UpdateSecret(p.Token(oidctest.Claims{"scope": "cairn.read:*/*"}), ""))
	if !before || publish(ch, "", "q", amqp.Publishing{}) {
		t.Error("publishing must work until the renewal, and no longer")
	}
	for reason, next := range map[string]oidctest.Claims{"read access": {"scope": "cairn.write:*/*"}, "another user": {"scope": everyScope, "sub": "bob"}} {
		conn, ch = dialWith(t, b, "", wide)
		ended := conn.NotifyClose(make(chan *amqp.Error, 1))
		must(ch.Consume("q", "", false, false, false, false, nil))
		_ = conn.UpdateSecret(p.Token(next), "")
		wantError(t, <-ended, reason)
	}
}

func TestATokenOwnsNothingOfTheLocalUserWithItsName(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	b := start(t, signOnConfig(t, p))
	_, local := dialWith(t, b, "ada", "secret")
	check(t, local.Tx())
	check(t, local.Publish("", "q", false, false, amqp.Publishing{}))
	check(t, local.Publish("cairn.control", "xa.prepare", false, false, amqp.Publishing{Headers: amqp.Table{"xid": "x"}}))
	check(t, local.TxCommit())

	narrow := p.Token(oidctest.Claims{"scope": "cairn.write:*/cairn.control cairn.tag:policymaker"})
	if _, ch := dialWith(t, b, "ada", narrow); publish(ch, "cairn.control", "xa.rollback", amqp.Publishing{Headers: amqp.Table{"xid": "x"}}) {
		t.Error("the token has rolled back the local user's transaction")
	}
	wide := p.Token(oidctest.Claims{"scope": everyScope + " cairn.tag:policymaker"})
	if _, ch := dialWith(t, b, "ada", wide); publish(ch, "", "q", amqp.Publishing{UserId: "ada"}) {
		t.Error("the token has published with the local user's user-id")
	}
	admin := p.Token(oidctest.Claims{"sub": "eve", "groups": []string{"ops"}})
	const policy = `{"pattern":".","definition":{"max-length":5}}`
	for _, c := range []struct{ token, method, path, body, want string }{
		{narrow, "GET", "/api/whoami", "", `200 {"name":"oidc:ada","tags":["policymaker"]}`},
		{narrow, "GET", "/api/users", "", "403"},
		{narrow, "PUT", "/api/policies/%2F/p", policy, "403"},
		{wide, "PUT", "/api/policies/%2F/p", policy, "201"},
		{narrow, "DELETE", "/api/policies/%2F/p", "", "403"},
		{admin, "GET", "/api/queues/%2F/q?columns=policy", "", `200 {"policy":"p"}`},
		{admin, "GET", "/api/whoami", "", `200 {"name":"eve"`},
		{admin, "PUT", "/api/users/oidc:eve", `{"password":"x"}`, "400"},
		{admin, "POST", "/oidc/start", `{"redirect_uri":"x"}`, "404"},
	} {
		if got := askWithToken(t, b, c.token, c.method, c.path, c.body); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s %s gives %s, want %s", c.method, c.path, got, c.want)
		}
	}
	if _, ch := dialWith(t, b, "ada", "secret"); !publish(ch, "cairn.control", "xa.commit", amqp.Publishing{Headers: amqp.Table{"xid": "x"}}) {
		t.Error("the local user cannot commit its transaction")
	}
}

func TestABrokerStartsAndStopsWhileItsProviderHangs(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	p.Stuck.Store(true)
	b := start(t, signOnConfig(t, p))
	dialWith(t, b, "ada", "secret")
	check(t, b.Close())
}

func TestSignOnSettingsAreChecked(t *testing.T) {
	t.Parallel()
	const valid = "issuer = 'https://login.example.com'\naudience = 'cairn'\n"
	for text, want := range map[string]string{
		"audience = 'cairn'":                                         "issuer is missing",
		"issuer = 'https://login.example.com'":                       "audience is missing",
		"issuer = 'login.example.com'":                               "must be a URL",
		"issuer = 'http://login.example.com'":                        "must be https",
		valid + "scopes = ['email']":                                 "needs client-id",
		valid + "[[oidc.group]]\ntags = ['management']":              "needs a value",
		valid + "[[oidc.group]]\nvalue = 'a'\ntags = ['manaqement']": "manaqement",
	} {
		_, err := cairn.LoadConfig(writeFile(t, t.TempDir(), "cairn.toml", "[oidc]\n"+text))
		wantError(t, err, want)
	}
}

func TestAFollowerTakesTokensForItsOwnMetricsAndTheAPI(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	_, follower := startCluster(t, signOnConfig(t, p))
	token := p.Token(oidctest.Claims{"scope": "cairn.tag:monitoring"})
	for _, path := range []string{"/metrics/node", "/api/overview"} {
		for token, want := range map[string]string{token: "200", p.Token(oidctest.Claims{"aud": "other"}): "401"} {
			if got := askWithToken(t, follower, token, "GET", path, ""); !strings.HasPrefix(got, want) {
				t.Errorf("%s gives %.200s, want %s", path, got, want)
			}
		}
	}
}

func TestTheClientSecretComesFromAFileAndChanges(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	p.Mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		if _, secret, _ := r.BasicAuth(); secret != "new" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token":%q}`, p.Token(oidctest.Claims{"groups": "ops"}))
	})
	c, dir := signOnConfig(t, p), t.TempDir()
	c.OIDC.ClientID, c.OIDC.ClientSecretFile = "console", writeFile(t, dir, "secret", "old\n")
	b := start(t, c)
	for _, want := range []string{"401", "200"} {
		if got := askWithToken(t, b, "", "POST", "/oidc/finish", `{"redirect_uri":"x","code":"c"}`); !strings.HasPrefix(got, want) {
			t.Errorf("the login gives %s, want %s", got, want)
		}
		writeFile(t, dir, "secret", "new\n")
		check(t, b.Reload(c))
	}
}
