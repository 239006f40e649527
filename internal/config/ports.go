package config

import (
	"slices"
	"strings"

	"github.com/cairnmq/cairn/internal/configfile"
)

// Service is what a port is for. A node names it when it hands a client to the leader.
type Service string

// The services that clients connect to.
const (
	AMQPService     Service = "amqp"
	STOMPService    Service = "stomp"
	HTTPService     Service = "http"
	OpenWireService Service = "openwire"
)

const (
	defaultSTOMPAddr = "127.0.0.1:61613"
	// autoAddr asks for OpenWire's usual port where that can do no harm.
	autoAddr         = "auto"
	autoOpenWireAddr = "127.0.0.1:61616"
)

// Port is one of the things that a broker can listen for.
type Port struct {
	Service Service
	TLS     bool
}

// Scheme gives the port's name in a URL.
func (p Port) Scheme() string {
	if p.TLS {
		return string(p.Service) + "s"
	}
	return string(p.Service)
}

// Endpoint is a port that is on, and its address.
type Endpoint struct {
	Port
	Addr      string
	key       configfile.Path
	usualPort int
}

// IsOptional says that nobody has asked for e, so that the broker starts without it
// if it cannot be opened.
func (c *Config) IsOptional(e Endpoint) bool {
	return e.Port == Port{Service: OpenWireService} && strings.EqualFold(c.OpenWireAddr, autoAddr)
}

// openWireAddr resolves "auto". Whoever has moved STOMP runs several brokers here, or
// has chosen which ports to open, and gets no further one.
func (c *Config) openWireAddr() string {
	if !strings.EqualFold(c.OpenWireAddr, autoAddr) {
		return c.OpenWireAddr
	}
	others := []string{c.AMQPAddr, c.HTTPAddr, c.TLS.AMQPAddr, c.TLS.STOMPAddr, c.TLS.OpenWireAddr, c.TLS.HTTPAddr}
	if c.STOMPAddr != defaultSTOMPAddr || slices.ContainsFunc(others, func(addr string) bool { return strings.HasSuffix(addr, ":61616") }) {
		return ""
	}
	return autoOpenWireAddr
}

func isOn(addr string) bool { return addr != "" && !strings.EqualFold(addr, "off") }

// Endpoints lists the ports in the order that they open. AMQP is last, so a
// script that waits for it finds the others open too.
func (c *Config) Endpoints() []Endpoint {
	return slices.DeleteFunc([]Endpoint{
		{Port{HTTPService, true}, c.TLS.HTTPAddr, "tls.http", 15671},
		{Port{HTTPService, false}, c.HTTPAddr, "http.address", 15672},
		{Port{STOMPService, true}, c.TLS.STOMPAddr, "tls.stomp", 61614},
		{Port{STOMPService, false}, c.STOMPAddr, "stomp.address", 61613},
		{Port{OpenWireService, true}, c.TLS.OpenWireAddr, "tls.openwire", 61617},
		{Port{OpenWireService, false}, c.openWireAddr(), "openwire", 61616},
		{Port{AMQPService, true}, c.TLS.AMQPAddr, "tls.amqp", 5671},
		{Port{AMQPService, false}, c.AMQPAddr, "amqp", 5672},
	}, func(e Endpoint) bool { return !isOn(e.Addr) })
}
