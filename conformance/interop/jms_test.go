//go:build interop && linux

package interop

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/conformance/peers"
)

var (
	jmsCases   = flag.String("jms-cases", "", "run only the JMS cases whose names match this regular expression")
	jmsOptions = flag.String("jms-options", "", "options for the URL of the JMS cases' connections, such as wireFormat.version=10")
)

// jmsConfig takes the disk's limit and the TLS address. Access.java knows the limits.
const jmsConfig = `disk-free-limit = %q

[limits]
max-body = "4 MiB"
max-transaction-size = "8 MiB"
max-consumers = 200

[tls]
cert = "cert.pem"
key = "key.pem"
stomp = %q
`

// TestJMS runs the cases in testdata/jms, on a broker of their own because they kill it.
func TestJMS(t *testing.T) {
	if *useRabbitMQ {
		t.Skip("RabbitMQ does not speak OpenWire")
	}
	t.Parallel()
	program := compileJava(t, "jms", "amqp-client")
	b := startJMSBroker(t)
	killer := httptest.NewServer(http.HandlerFunc(b.killAndRestart))
	defer killer.Close()

	env := []string{
		"BROKER=" + b.Name, "OPENWIRE_URL=" + openWireURL(b.Broker), "JMS_OPTIONS=" + *jmsOptions, "KILL_URL=" + killer.URL,
	}
	if !*useActiveMQ {
		env = append(env, "API_URL=http://"+b.HTTPAddr+"/api", "STOMP_PORT="+port(t, b.STOMPAddr), "AMQP_PORT="+port(t, b.AMQPAddr),
			"TLS_URL=ssl://"+b.tlsAddr, "TLS_CERT="+filepath.Join(b.dir, "cert.pem"))
	}
	output, err := program.run(t, env, "-Dfile.encoding=UTF-8", "Main", *jmsCases)
	for line := range strings.Lines(output) {
		if failure, failed := strings.CutPrefix(line, "failed "); failed {
			name, reason, _ := strings.Cut(failure, "\t")
			t.Run(name, func(t *testing.T) { t.Error(reason) })
		}
	}
	checkReport(t, output, err)
}

type jmsBroker struct {
	*peers.Broker
	dir, tlsAddr string
}

func startJMSBroker(t *testing.T) *jmsBroker {
	t.Helper()
	b := &jmsBroker{dir: t.TempDir()}
	tlsPort, err := peers.LastingPorts(1)
	succeed(t, err)
	b.tlsAddr = fmt.Sprintf("127.0.0.1:%d", tlsPort)
	if *useActiveMQ {
		b.Broker, err = peers.StartActiveMQ(t.Context(), peers.Options{Dir: b.dir})
	} else {
		b.writeCertificate(t)
		succeed(t, b.configure(false))
		b.Broker, err = peers.StartCairn(t.Context(), filepath.Join(root, "bin", "cairn"), peers.Options{Dir: b.dir}, "--config", b.configPath())
	}
	succeed(t, err)
	t.Cleanup(func() { succeed(t, b.Stop()) })
	return b
}

func (b *jmsBroker) configPath() string { return filepath.Join(b.dir, "cairn.toml") }

func (b *jmsBroker) configure(lowOnDisk bool) error {
	limit := "128 MiB"
	if lowOnDisk {
		limit = "100000 TiB"
	}
	return os.WriteFile(b.configPath(), fmt.Appendf(nil, jmsConfig, limit, b.tlsAddr), 0o600)
}

// writeCertificate borrows the one that httptest has for 127.0.0.1.
func (b *jmsBroker) writeCertificate(t *testing.T) {
	t.Helper()
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	succeed(t, err)
	for file, block := range map[string]*pem.Block{
		"cert.pem": {Type: "CERTIFICATE", Bytes: lender.Certificate().Raw},
		"key.pem":  {Type: "PRIVATE KEY", Bytes: key},
	} {
		succeed(t, os.WriteFile(filepath.Join(b.dir, file), pem.EncodeToMemory(block), 0o600))
	}
}

func (b *jmsBroker) killAndRestart(w http.ResponseWriter, r *http.Request) {
	err := errors.Join(b.Kill(), b.configure(r.URL.Query().Get("low-on-disk") == "true"), b.Restart(r.Context()))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
