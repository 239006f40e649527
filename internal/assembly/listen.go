package assembly

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/cairnmq/cairn/internal/config"
	"github.com/cairnmq/cairn/protocol/admin"
)

// listen opens every port, the HTTP ones before it waits for service: they can
// say that there is none. After an error the caller closes the broker.
func (b *Broker) listen(s *servers, awaitService func() error) error {
	c, awaitService := &b.config, sync.OnceValue(awaitService)
	var opened []any
	for _, e := range c.Endpoints() {
		if e.Service != config.HTTPService && awaitService() != nil {
			break
		}
		ln, err := net.Listen("tcp", e.Addr)
		if err != nil && c.IsOptional(e) {
			b.log.Warn("OpenWire's own port is not opened; the STOMP port takes its clients too", "error", listenError(e, err))
			continue
		} else if err != nil {
			return listenError(e, err)
		}
		var secure *tls.Config
		if e.TLS {
			secure = b.certificates.Config()
		}
		if e.Service == config.HTTPService {
			s.web.Accept(ln, secure)
		} else {
			s.server.Accept(ln, secure, s.handlers[e.Service])
		}
		b.addrs[e.Port] = ln.Addr().String()
		opened = append(opened, e.Scheme(), b.addrs[e.Port])
	}
	if err := awaitService(); err != nil {
		return err
	}
	b.ready.Store(true)
	b.log.Info("ready", append([]any{"version", b.version, "data", c.DataDir}, opened...)...)
	return nil
}

// listeners gives nothing while the ports are being opened.
func (b *Broker) listeners() (list []admin.Listener) {
	if b.ready.Load() {
		for _, e := range b.config.Endpoints() {
			if addr := b.addrs[e.Port]; addr != "" {
				list = append(list, admin.Listener{Scheme: e.Scheme(), Addr: addr})
			}
		}
	}
	return list
}

func listenError(e config.Endpoint, err error) error {
	setting := "--" + string(e.Service)
	if e.TLS {
		setting = string(e.Service) + " under [tls]"
	}
	remedy := "choose another address with " + setting
	if errors.Is(err, syscall.EADDRINUSE) {
		remedy = "stop the program that uses it, or " + remedy
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		err = call.Err
	}
	return fmt.Errorf("cannot listen for %s on %s: %w; %s", strings.ToUpper(e.Scheme()), e.Addr, err, remedy)
}
