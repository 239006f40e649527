package assembly_test

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"testing"

	"github.com/cairnmq/cairn"
)

func TestCertificatesAndPasswordsRenewUnasked(t *testing.T) {
	t.Parallel()
	ca, secrets := issue("ca", nil), t.TempDir()
	password := writeFile(t, secrets, "password", "first\n")
	c := tlsConfig(t, ca, "[[user]]\nname = 'ada'\ntags = ['administrator']\npassword-file = '"+password+"'")
	log := captureLog(&c)
	b := start(t, c)
	want := func(certificate, password string) {
		t.Helper()
		nc := must(tls.Dial("tcp", b.STOMPSAddr(), client(ca, nil)))
		if got := nc.ConnectionState().PeerCertificates[0].Subject.CommonName; got != certificate {
			t.Errorf("the certificate is %q", got)
		}
		if got := stompLogin(nc, "ada", password); got != "CONNECTED" {
			t.Errorf("with the password %q: %s", password, got)
		}
	}
	want("first", "first")

	check(t, os.Truncate(password, 0))
	log.await(t, "the old ones stay", "is empty")
	want("first", "first")
	awaitMetric(t, b, `cairn_node_reload_failed\S* 1`)

	save(t, filepath.Dir(c.TLS.CertFile), "server", issue("second", ca))
	writeFile(t, secrets, "password", "\uFEFFsecond\r\n")
	wantNone(t, log.await(t, "renewed"), "second")
	want("second", "second")
	awaitMetric(t, b, `cairn_node_reload_failed\S* 0`, `cairn_node_certificate_expiry_timestamp_seconds\S* 1\.`)
	if _, err := openChannel(t, "amqp://ada:first@"+b.AMQPAddr()); err == nil {
		t.Error("the old password still works")
	}
}

func TestASecretsFileIsChecked(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "one", "hunter2")
	writeFile(t, dir, "two", "hunter2\nhunter3\n")
	for text, says := range map[string]string{
		"[cluster]\nsecret-file = 'missing'":                                "cairn.toml:2: cluster.secret-file",
		"[cluster]\nsecret-file = 'two'":                                    "one line",
		"[[user]]\nname = 'a'\npassword = 'hunter2'\npassword-file = 'one'": "is given too",
		"[[user]]\nname = 'a'\npassword-hash-file = 'one'":                  "password-hash",
		"[[bridge]]\nname = 'b'\nsource = { url-file = 'missing' }":         "source.url-file",
		"[http]\npublic-metrics = true\nmetrics-access = 'monitoring'":      "contradicts",
	} {
		_, err := cairn.LoadConfig(writeFile(t, dir, "cairn.toml", text))
		wantError(t, err, says)
		wantNone(t, err.Error(), "hunter")
	}
	variables := map[string]string{"CAIRN_USER_FILE": filepath.Join(dir, "one"), "CAIRN_PASSWORD_FILE": filepath.Join(dir, "one")}
	getenv, c := func(name string) string { return variables[name] }, isolated(cairn.Config{})
	check(t, c.ApplyEnvironment(getenv))
	must(openChannel(t, "amqp://hunter2:hunter2@"+start(t, c).AMQPAddr()))
	variables["CAIRN_PASSWORD"] = "x"
	wantError(t, c.ApplyEnvironment(getenv), "CAIRN_PASSWORD_FILE")
}

func TestTheAPICannotNameAFile(t *testing.T) {
	t.Parallel()
	b := start(t, isolated(cairn.Config{}))
	body := `{"source": {"destination": "/queue/a"}, "target": {"destination": "/queue/b", "url-file": "url"}}`
	wantAnswer(t, "PUT", "guest:guest", b, "/api/bridges/b", body, 400, "only for the configuration file")
}
