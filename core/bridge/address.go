package bridge

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cairnmq/cairn/core"
)

// Protocol is how a broker is reached.
type Protocol uint8

// The protocols.
const (
	Local Protocol = iota // this broker
	AMQP
	STOMP
	OpenWire
)

// Address is a vhost in a broker. It prints without its password.
type Address struct {
	Protocol Protocol
	Host     string // with the port
	Vhost    string
	User     string // "" if the URL names none

	password string
	masked   string
	secure   bool

	caFile, certFile, keyFile, serverName string
}

var schemes = map[string]struct {
	protocol Protocol
	secure   bool
	port     string
}{
	"amqp": {AMQP, false, "5672"}, "amqps": {AMQP, true, "5671"},
	"stomp": {STOMP, false, "61613"}, "stomps": {STOMP, true, "61614"},
	"tcp": {OpenWire, false, "61616"}, "ssl": {OpenWire, true, "61617"},
}

// ParseAddress reads a URL. Its errors quote no part of it, since a mistake may
// have put the password in any.
func ParseAddress(text string) (Address, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return Address{}, errors.New("not a valid URL: write amqp://user:password@host:port/vhost, and percent-encode any of @ / ? # % in its parts")
	}
	scheme, known := schemes[u.Scheme]
	if !known {
		return Address{}, errors.New("the URL must begin with amqp://, amqps://, stomp://, stomps://, or for OpenWire tcp:// or ssl://")
	}
	a := Address{
		Protocol: scheme.protocol, Host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), scheme.port)),
		Vhost: cmp.Or(strings.TrimPrefix(u.Path, "/"), core.DefaultVhost), User: u.User.Username(),
		masked: u.Redacted(), secure: scheme.secure, serverName: u.Hostname(),
	}
	a.password, _ = u.User.Password()
	return a, a.readOptions(u.RawQuery)
}

// readOptions takes the names that RabbitMQ's URLs have.
func (a *Address) readOptions(query string) error {
	options := map[string]*string{"cacertfile": &a.caFile, "certfile": &a.certFile, "keyfile": &a.keyFile, "server_name_indication": &a.serverName}
	errOptions := errors.New("the URL's only options are cacertfile, certfile, keyfile and server_name_indication, with amqps://, stomps:// or ssl://")
	values, err := url.ParseQuery(query)
	if err != nil {
		return errOptions
	}
	for name := range values {
		if options[name] == nil || !a.secure {
			return errOptions
		}
		*options[name] = values.Get(name)
	}
	if (a.certFile == "") != (a.keyFile == "") {
		return errors.New("the URL needs both certfile and keyfile, or neither")
	}
	return nil
}

// String gives the URL with its password masked, or "" for this broker.
func (a Address) String() string { return a.masked }

// Password is for logging in.
func (a Address) Password() string { return a.password }

// LoginError reports a refused login, even if the broker has echoed the password.
func (a Address) LoginError(answer error) error {
	text := answer.Error()
	if a.password != "" {
		text = strings.ReplaceAll(text, a.password, "xxxxx")
	}
	return fmt.Errorf("cannot log in to %s: %s", a.Host, text)
}

// Dial opens a connection, which closes when ctx ends.
func (a Address) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", a.Host)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if !a.secure {
		return conn, nil
	}
	config, err := a.tlsConfig()
	if err != nil {
		return nil, err
	}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("TLS with %s: %w", a.Host, err)
	}
	return secured, nil
}

// Socket gives up on a broker that has promised heart-beats and is silent.
type Socket struct {
	net.Conn
	ReadTimeout time.Duration // 0 is none
}

func (s *Socket) Read(b []byte) (int, error) {
	if s.ReadTimeout > 0 {
		_ = s.SetReadDeadline(time.Now().Add(s.ReadTimeout))
	}
	return s.Conn.Read(b)
}

// tlsConfig reads the files for each connection, so that they can be renewed.
func (a Address) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{ServerName: a.serverName}
	if a.caFile != "" {
		pem, err := os.ReadFile(a.caFile)
		if err != nil {
			return nil, fmt.Errorf("cacertfile: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("cacertfile: %s holds no PEM certificate", a.caFile)
		}
	}
	if a.certFile != "" {
		pair, err := tls.LoadX509KeyPair(a.certFile, a.keyFile)
		if err != nil {
			return nil, fmt.Errorf("certfile and keyfile: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
