package assembly_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/coder/websocket"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
)

// issue makes a certificate signed by ca or, if that is nil, an authority.
func issue(name string, ca *tls.Certificate) *tls.Certificate {
	return issueTo(pkix.Name{CommonName: name}, ca)
}

func issueTo(subject pkix.Name, ca *tls.Certificate) *tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: subject, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(time.Hour), IsCA: ca == nil, BasicConstraintsValid: true,
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

// save writes NAME.pem and NAME.key.
func save(t *testing.T, dir, name string, c *tls.Certificate) {
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	writeFile(t, dir, name+".pem", encode("CERTIFICATE", c.Leaf.Raw))
	writeFile(t, dir, name+".key", encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(c.PrivateKey))))
}

// client trusts ca, and shows own if that is not nil.
func client(ca, own *tls.Certificate) *tls.Config {
	c := &tls.Config{RootCAs: x509.NewCertPool()}
	c.RootCAs.AddCert(ca.Leaf)
	if own != nil {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }
	}
	return c
}

// tlsConfig has every port, plain and TLS, and ends with more of [tls].
func tlsConfig(t *testing.T, ca *tls.Certificate, more string) cairn.Config {
	dir := t.TempDir()
	save(t, dir, "ca", ca)
	save(t, dir, "server", issue("first", ca))
	return isolated(must(cairn.LoadConfig(writeFile(t, dir, "cairn.toml", `
		[tls]
		cert = "server.pem"
		key = "server.key"
		amqp = "127.0.0.1:0"
		stomp = "127.0.0.1:0"
		openwire = "127.0.0.1:0"
		http = "127.0.0.1:0"
		`+more))))
}

func dialAMQPS(b *cairn.Broker, config *tls.Config, login amqp.Authentication) error {
	conn, err := amqp.DialConfig("amqps://"+b.AMQPSAddr(), amqp.Config{TLSClientConfig: config, SASL: []amqp.Authentication{login}})
	if err != nil {
		return err
	}
	return conn.Close()
}

var asGuest = &amqp.PlainAuth{Username: "guest", Password: "guest"}

func TestEveryProtocolRunsOverTLSBesideItsPlainPort(t *testing.T) {
	t.Parallel()
	ca := issue("ca", nil)
	b := start(t, tlsConfig(t, ca, ""))
	check(t, dialAMQPS(b, client(ca, nil), asGuest))
	must(openChannel(t, "amqp://"+b.AMQPAddr()))
	if got := stompLogin(must(tls.Dial("tcp", b.STOMPSAddr(), client(ca, nil))), "", ""); got != "CONNECTED" {
		t.Errorf("STOMP over TLS: %q", got)
	}
	if got := stompLogin(must(net.Dial("tcp", b.STOMPSAddr())), "", ""); got == "CONNECTED" {
		t.Error("the TLS port spoke plain STOMP")
	}
	transport := &http.Transport{TLSClientConfig: client(ca, nil)}
	if status, _ := get(t, transport, "https://"+b.HTTPSAddr()+"/readyz"); status != http.StatusOK {
		t.Errorf("HTTPS: %d", status)
	}
	opts := &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}
	if got := webSocketLogin(t, "wss://"+b.HTTPSAddr()+"/ws", "guest", opts); got != "CONNECTED" {
		t.Errorf("WebSocket over TLS: %q", got)
	}
}

func TestAClientCertificateIsALogin(t *testing.T) {
	t.Parallel()
	ca, external := issue("ca", nil), &amqp.ExternalAuth{}
	b := start(t, tlsConfig(t, ca, `client-ca = "ca.pem"
		[[user]]
		name = "worker"
		permissions = [{ read = ".*" }]`))
	worker := client(ca, issue("worker", ca))
	check(t, dialAMQPS(b, worker, external))
	if got := stompLogin(must(tls.Dial("tcp", b.STOMPSAddr(), worker)), "", ""); got != "CONNECTED" {
		t.Errorf("STOMP with a certificate: %q", got)
	}
	browser := &http.Client{Transport: &http.Transport{TLSClientConfig: worker}}
	for header, want := range map[string]string{"X-Unrelated": "CONNECTED", "X-Forwarded-For": "ERROR"} {
		opts := &websocket.DialOptions{HTTPClient: browser, HTTPHeader: http.Header{header: {"192.0.2.1"}}}
		if got := webSocketLogin(t, "wss://"+b.HTTPSAddr()+"/ws", "", opts); got != want {
			t.Errorf("WebSocket with a certificate and %s: %q", header, got)
		}
	}
	for name, own := range map[string]*tls.Certificate{
		"no certificate":    nil,
		"another authority": issue("worker", issue("ca", nil)),
		"an unknown user":   issue("stranger", ca),
	} {
		if dialAMQPS(b, client(ca, own), external) == nil {
			t.Errorf("logged in with %s", name)
		}
		if conn, err := tls.Dial("tcp", b.STOMPSAddr(), client(ca, own)); err == nil && stompLogin(conn, "", "") == "CONNECTED" {
			t.Errorf("logged in over STOMP with %s", name)
		}
	}
}

func TestACertificateLogsInTheUserThatRabbitMQWouldName(t *testing.T) {
	t.Parallel()
	ca := issue("ca", nil)
	b := start(t, tlsConfig(t, ca, `client-ca = "ca.pem"
		[[user]]
		name = "CN=worker,O=acme"
		permissions = [{ read = ".*" }]
		[[user]]
		name = 'DC=example,O=\C3\84cme\, Inc.'
		permissions = [{ read = ".*" }]`))
	domain := []pkix.AttributeTypeAndValue{{Type: []int{0, 9, 2342, 19200300, 100, 1, 25}, Value: "example"}}
	for _, subject := range []pkix.Name{
		{CommonName: "worker", Organization: []string{"acme"}},
		{Organization: []string{"Äcme, Inc."}, ExtraNames: domain},
	} {
		config := client(ca, issueTo(subject, ca))
		check(t, dialAMQPS(b, config, &amqp.ExternalAuth{}))
		if got := stompLogin(must(tls.Dial("tcp", b.STOMPSAddr(), config)), "", ""); got != "CONNECTED" {
			t.Errorf("STOMP as %s: %q", subject, got)
		}
	}
	if dialAMQPS(b, client(ca, issueTo(pkix.Name{CommonName: "worker", Organization: []string{"other"}}, ca)), &amqp.ExternalAuth{}) == nil {
		t.Error("another organization's worker logged in")
	}
}

func TestAClientCertificateCanBeRequired(t *testing.T) {
	t.Parallel()
	ca := issue("ca", nil)
	b := start(t, tlsConfig(t, ca, "client-ca = 'ca.pem'\nrequire-client-cert = true"))
	check(t, dialAMQPS(b, client(ca, issue("anyone", ca)), asGuest))
	if dialAMQPS(b, client(ca, nil), asGuest) == nil {
		t.Error("logged in with no certificate")
	}
}

func TestReloadChangesCertificatesAndUsersTogetherOrNotAtAll(t *testing.T) {
	t.Parallel()
	ca := issue("ca", nil)
	c := tlsConfig(t, ca, "")
	b, dir := start(t, c), filepath.Dir(c.TLS.CertFile)
	open := must(amqp.DialTLS("amqps://"+b.AMQPSAddr(), client(ca, nil)))
	defer open.Close()
	expectServed := func(name string) {
		t.Helper()
		for _, addr := range []string{b.AMQPSAddr(), b.STOMPSAddr(), b.HTTPSAddr()} {
			conn := must(tls.Dial("tcp", addr, client(ca, nil)))
			if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != name {
				t.Errorf("%s shows %q, want %q", addr, got, name)
			}
			_ = conn.Close()
		}
	}
	c.Users = []cairn.User{ // a connection stays only if its user does
		{Name: "ada", Password: "secret", Tags: []string{"administrator"}},
		{Name: "guest", Password: "guest", Tags: []string{"administrator"}},
	}

	writeFile(t, dir, "server.key", "half written")
	wantError(t, b.Reload(c), "server.key")
	expectServed("first")
	check(t, dialAMQPS(b, client(ca, nil), asGuest))

	save(t, dir, "server", issue("second", ca))
	check(t, b.Reload(c))
	expectServed("second")
	check(t, dialAMQPS(b, client(ca, nil), &amqp.PlainAuth{Username: "ada", Password: "secret"}))
	must(open.Channel())
}
