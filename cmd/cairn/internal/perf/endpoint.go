package perf

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"
)

type protocol uint8

const (
	amqp091 protocol = iota
	amqp10
	stomp12
	openWire
	nats
)

// schemes gives each URL scheme's protocol and usual port, and whether it uses TLS.
var schemes = map[string]struct {
	protocol protocol
	port     string
	secure   bool
}{
	"amqp":      {amqp091, "5672", false},
	"amqps":     {amqp091, "5671", true},
	"amqp10":    {amqp10, "5672", false},
	"amqp10s":   {amqp10, "5671", true},
	"stomp":     {stomp12, "61613", false},
	"stomps":    {stomp12, "61614", true},
	"openwire":  {openWire, "61616", false},
	"openwires": {openWire, "61617", true},
	"nats":      {nats, "4222", false},
	// As ActiveMQ's clients write them:
	"tcp": {openWire, "61616", false},
	"ssl": {openWire, "61617", true},
}

// endpoint is where the broker is and how to log in.
type endpoint struct {
	protocol                    protocol
	addr, user, password, vhost string
	tls                         *tls.Config // nil for plain TCP
}

// errBadURL does not repeat the text, which may hold a password.
var errBadURL = errors.New("the URL must look like amqp://user:password@host:port/vhost, or the same with amqp10://, stomp://, openwire:// or nats://; all but the last take an s for TLS, as in amqps://")

func (c *Config) endpoint(text string) (endpoint, error) {
	if text == "" {
		text = "amqp://127.0.0.1"
		if c.STOMP {
			text = "stomp://127.0.0.1"
		}
	}
	u, err := url.Parse(text)
	if err != nil {
		return endpoint{}, errBadURL
	}
	scheme, known := schemes[u.Scheme]
	if !known || u.Hostname() == "" {
		return endpoint{}, errBadURL
	}
	e := endpoint{
		protocol: scheme.protocol, addr: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), scheme.port)),
		user: "guest", password: "guest", vhost: cmp.Or(strings.TrimPrefix(u.Path, "/"), "/"),
	}
	if u.User != nil {
		e.user = u.User.Username()
		e.password, _ = u.User.Password()
	}
	if scheme.secure {
		e.tls, err = c.tlsConfig(u.Hostname())
	}
	return e, err
}
