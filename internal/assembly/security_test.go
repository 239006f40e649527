package assembly_test

import (
	"net"
	"net/http"
	"testing"

	"github.com/coder/websocket"

	"github.com/cairnmq/cairn"
)

// ownAddress gives an address of this machine that is not a loopback one.
func ownAddress(t *testing.T) string {
	for _, addr := range must(net.InterfaceAddrs()) {
		if n, ok := addr.(*net.IPNet); ok && n.IP.IsGlobalUnicast() {
			return net.JoinHostPort(n.IP.String(), "0")
		}
	}
	t.Skip("this machine has only loopback addresses")
	return ""
}

func TestGuestIsRefusedFromANonLoopbackAddress(t *testing.T) {
	t.Parallel()
	c, outside := isolated(cairn.Config{}), ownAddress(t)
	c.AMQPAddr, c.STOMPAddr, c.HTTPAddr = outside, outside, outside
	b := start(t, c)
	_, err := openChannel(t, "amqp://guest:guest@"+b.AMQPAddr())
	wantError(t, err, "403")
	direct := &http.Client{Transport: &http.Transport{}} // whatever proxy the environment names
	for _, name := range []string{"guest", ""} {
		if got := stompLogin(must(net.Dial("tcp", b.STOMPAddr())), name, name); got != "ERROR" {
			t.Errorf("STOMP login %q: %q", name, got)
		}
		if got := webSocketLogin(t, "ws://"+b.HTTPAddr()+"/ws", name, &websocket.DialOptions{HTTPClient: direct}); got != "ERROR" {
			t.Errorf("WebSocket login %q: %q", name, got)
		}
	}
	if status, _ := get(t, &http.Transport{}, "http://guest:guest@"+b.HTTPAddr()+"/metrics"); status != http.StatusUnauthorized {
		t.Errorf("/metrics: %d", status)
	}

	c.Users = []cairn.User{{Name: "ada", Password: "secret", Tags: []string{"administrator"}}}
	check(t, b.Reload(c))
	_, err = openChannel(t, "amqp://ada:secret@"+b.AMQPAddr())
	check(t, err)
}

// webSocketLogin gives the answer to CONNECT, or the HTTP refusal. The user's
// password is its name.
func webSocketLogin(t *testing.T, url, user string, opts *websocket.DialOptions) string {
	ws, response, err := websocket.Dial(t.Context(), url, opts) //nolint:bodyclose // Dial closes it
	if response == nil {
		t.Fatal(err)
	}
	if err != nil {
		return response.Status
	}
	return stompLogin(websocket.NetConn(t.Context(), ws, websocket.MessageText), user, user)
}

func TestWebSocketRefusesForeignOriginsAndProxiedGuests(t *testing.T) {
	t.Parallel()
	b := start(t, isolated(load(t, "[http]\nallowed-origins = ['https://app.example']")))
	for _, c := range []struct{ header, value, want string }{
		{"Origin", "http://" + b.HTTPAddr(), "CONNECTED"},
		{"Origin", "https://app.example", "CONNECTED"},
		{"Origin", "https://other.example", "403 Forbidden"},
		{"X-Forwarded-For", "192.0.2.1", "ERROR"},
		{"Forwarded", "for=192.0.2.1", "ERROR"},
	} {
		opts := &websocket.DialOptions{HTTPHeader: http.Header{c.header: {c.value}}}
		if got := webSocketLogin(t, "ws://"+b.HTTPAddr()+"/ws", "guest", opts); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAnAdministratorFromTheEnvironmentReplacesGuest(t *testing.T) {
	t.Parallel()
	c := isolated(cairn.Config{Users: []cairn.User{{Name: "guest", Password: "guest", Tags: []string{"administrator"}}}})
	env := map[string]string{"CAIRN_USER": "root"}
	getenv := func(name string) string { return env[name] }
	wantError(t, c.ApplyEnvironment(getenv), "set both")
	env["CAIRN_PASSWORD"] = "secret"
	check(t, c.ApplyEnvironment(getenv))

	b := start(t, c)
	must(must(openChannel(t, "amqp://root:secret@"+b.AMQPAddr())).QueueDeclare("q", true, false, false, false, nil))
	_, err := openChannel(t, "amqp://guest:guest@"+b.AMQPAddr())
	wantError(t, err, "403")
}

func TestReloadReachesOpenConnections(t *testing.T) {
	t.Parallel()
	allow := func(pattern string) []cairn.User {
		return []cairn.User{{
			Name: "app", PasswordHash: cairn.HashPassword("secret"),
			Permissions: []cairn.Permission{{Vhost: "shop", Configure: pattern}},
		}}
	}
	c := isolated(cairn.Config{Vhosts: []cairn.Vhost{{Name: "shop"}}, Users: allow("^old")})
	b := start(t, c)
	_, err := openChannel(t, "amqp://app:secret@"+b.AMQPAddr())
	wantError(t, err, "vhost")
	ch := must(openChannel(t, "amqp://app:secret@"+b.AMQPAddr()+"/shop"))
	declare := func(name string) error {
		_, err := ch.QueueDeclare(name, true, false, false, false, nil)
		return err
	}

	c.Users = allow("(")
	wantError(t, b.Reload(c), "user[1].permissions[1]")
	c.Users = nil
	wantError(t, b.Reload(c), "no users")
	check(t, declare("old.1"))

	c.Users = allow("^new")
	check(t, b.Reload(c))
	check(t, declare("new.1"))
	wantError(t, declare("old.2"), "ACCESS_REFUSED")
}
