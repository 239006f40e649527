//go:build interop && unix

package interop

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/cairnmq/cairn/conformance/peers"
)

// TestAMQP10OverTLS uses one certificate, for "guest" at 127.0.0.1, as the broker's and as the client's.
func TestAMQP10OverTLS(t *testing.T) {
	t.Parallel()
	s, dir := newStage(t), t.TempDir()
	request := []string{"req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"}
	mustRun(t, dir, "openssl", append(request, "-subj", "/CN=authority", "-keyout", "ca.key", "-out", "ca.pem")...)
	mustRun(t, dir, "openssl", append(request, "-subj", "/CN=guest", "-keyout", "key.pem", "-out", "cert.pem",
		"-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost", "-addext", "basicConstraints=CA:false")...)
	authority, cert, key := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")

	tlsPort, err := peers.LastingPorts(1)
	s.check(err)
	addr := fmt.Sprint("127.0.0.1:", tlsPort)
	var b *peers.Broker
	if *useRabbitMQ {
		b, err = peers.StartRabbitMQ(t.Context(), peers.Options{Dir: dir}, "listeners.ssl.1 = "+addr,
			"ssl_options.cacertfile = "+authority, "ssl_options.certfile = "+cert, "ssl_options.keyfile = "+key,
			"ssl_options.verify = verify_peer", "ssl_options.fail_if_no_peer_cert = false")
	} else {
		config := filepath.Join(dir, "cairn.toml")
		s.check(os.WriteFile(config, fmt.Appendf(nil, "[tls]\namqp = %q\nclient-ca = %q\ncert = %q\nkey = %q\n", addr, authority, cert, key), 0o600))
		b, err = peers.StartCairn(t.Context(), filepath.Join(root, "bin", "cairn"), peers.Options{Dir: dir}, "--config", config)
	}
	s.check(err)
	t.Cleanup(func() { s.check(b.Stop()) })

	for s = newStage(t); ; time.Sleep(10 * time.Millisecond) { // the TLS port may open after the plain one
		if conn, err := net.Dial("tcp", addr); err == nil {
			s.check(conn.Close())
			break
		}
		s.check(s.ctx.Err())
	}

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(readFile(t, authority)))
	own, err := tls.LoadX509KeyPair(cert, key)
	s.check(err)
	for name, options := range map[string]*amqp.ConnOptions{
		"password":    {SASLType: amqp.SASLTypePlain("guest", "guest"), TLSConfig: &tls.Config{RootCAs: roots}},
		"certificate": {SASLType: amqp.SASLTypeExternal(""), TLSConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{own}}},
	} {
		t.Run("go-amqp with a "+name, func(t *testing.T) {
			if name == "certificate" && *useRabbitMQ {
				t.Skip("RabbitMQ needs a plugin for EXTERNAL")
			}
			c := dialGoAMQP(t, "amqps://"+addr, options)
			_, queue := c.declare(nil)
			c.same(c.send(c.sender(queue), &amqp.Message{Value: "secret", Properties: &amqp.MessageProperties{UserID: []byte("guest")}}), accepted)
			c.same(c.accept(c.receiver(queue, 1)).Value, "secret")
		})
	}
	t.Run("rhea", func(t *testing.T) {
		env := []string{"BROKER=" + b.Name, "AMQP_URL=" + b.AMQPURL(), "AMQP_PORT=" + port(t, addr), "TLS_CA=" + authority}
		output, err := execute(t, "testdata", env, "node", "with_rhea.js")
		checkReport(t, output, err)
	})
}
