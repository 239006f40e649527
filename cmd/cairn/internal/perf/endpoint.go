package perf

import (
	"cmp"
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
)

// schemes gives each URL scheme's protocol and usual port.
var schemes = map[string]struct {
	protocol protocol
	port     string
}{
	"amqp":     {amqp091, "5672"},
	"amqp10":   {amqp10, "5672"},
	"stomp":    {stomp12, "61613"},
	"openwire": {openWire, "61616"},
	"tcp":      {openWire, "61616"}, // as ActiveMQ's clients write it
}

// endpoint is where the broker is and how to log in.
type endpoint struct {
	protocol                    protocol
	addr, user, password, vhost string
}

// errBadURL does not repeat the text, which may hold a password.
var errBadURL = errors.New("the URL must look like amqp://user:password@host:port/vhost, or the same with amqp10://, stomp:// or openwire://")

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
	return e, nil
}
