// Package remote is the command line's way to a running broker. Everything goes
// through its HTTP port: management by the API, and messages by STOMP over
// WebSocket, where they can be acknowledged. Its errors carry an exit status. It
// is not offered as Go API.
package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/core/auth/oidc"
)

// DefaultURL is the HTTP port of a broker that was started with no settings.
const DefaultURL = "http://127.0.0.1:15672"

const connectTimeout = 10 * time.Second

// Options says where a broker is and how to log in.
type Options struct {
	URL string
	// User and Password count if the URL has none. With no user the login is
	// the client certificate, or else guest.
	User, Password string
	// The token in TokenFile, or else Token, counts before User if the URL has no login.
	Token, TokenFile string
	// CAFile replaces the system's authorities. CertFile and KeyFile are a
	// client certificate.
	CAFile, CertFile, KeyFile string
}

// Broker is a broker's address and a login. It holds no connection between calls.
type Broker struct {
	base           string // with no login, and no slash at its end
	user, password string
	byToken        bool // the password is one
	client         *http.Client
}

// New checks the options, and connects to nothing yet.
func New(o Options) (*Broker, error) {
	u, err := parseURL(o.URL)
	if err != nil {
		return nil, err
	}
	secure, err := o.tlsConfig()
	if err != nil {
		return nil, err
	}
	b := &Broker{user: o.User, password: o.Password}
	if u.User != nil {
		b.user = u.User.Username()
		if password, given := u.User.Password(); given {
			b.password = password
		}
		u.User = nil
	} else if o.Token != "" || o.TokenFile != "" {
		if b.password, err = o.token(); err != nil {
			return nil, err
		}
		b.user, b.byToken = "token", true // the broker takes the name from the token
	}
	if b.user == "" && o.CertFile == "" {
		b.user = "guest"
	}
	if b.user == "guest" {
		b.password = cmp.Or(b.password, "guest")
	}
	b.base = strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/api")
	b.client = &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:     secure,
			TLSHandshakeTimeout: connectTimeout,
			DisableKeepAlives:   true,
		},
		// Following one would turn a POST or a DELETE into a GET that succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return b, nil
}

// parseURL never quotes text, which may hold a password.
func parseURL(text string) (*url.URL, error) {
	if text = cmp.Or(strings.TrimSpace(text), DefaultURL); !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@"):
		return nil, exit.Usage.Errorf("the broker's URL is not valid: write http://user:password@host:port, " +
			"with any of / ? # %% in the password percent-encoded")
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, exit.Usage.Errorf("the broker's URL starts with %s://, and this command uses its HTTP port: write one like %s", u.Scheme, DefaultURL)
	}
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: u.Path}, nil
}

// token prefers the file, which a flag can name.
func (o Options) token() (string, error) {
	if o.TokenFile != "" {
		content, err := os.ReadFile(o.TokenFile)
		if e, ok := errors.AsType[*os.PathError](err); ok { // without the path, which may be a token by mistake
			return "", fmt.Errorf("cannot read --token-file: %w", e.Err)
		}
		o.Token = string(content)
	}
	token := strings.TrimSpace(strings.TrimPrefix(o.Token, "\ufeff"))
	if !oidc.IsToken(token) {
		return "", exit.Usage.Errorf("--token-file or CAIRN_TOKEN holds no JSON Web Token: give the provider's access_token, by itself")
	}
	return token, nil
}

// Authorities reads the file that --ca names. Without one it gives nil, which to a
// tls.Config means the system's.
func Authorities(caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read --ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate: give --ca the authority that signed the broker's", caFile)
	}
	return pool, nil
}

func (o Options) tlsConfig() (*tls.Config, error) {
	authorities, err := Authorities(o.CAFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: authorities}
	if o.CertFile != "" || o.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, cmp.Or(o.KeyFile, o.CertFile))
		if err != nil {
			return nil, fmt.Errorf("cannot use --cert and --key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// URL gives the broker's address without the login.
func (b *Broker) URL() string { return b.base }

// Login gives the user and password. Both are empty if a certificate logs in.
func (b *Broker) Login() (user, password string) { return b.user, b.password }

// unreachable explains a request that got no answer.
func (b *Broker) unreachable(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return exit.Interrupted.Errorf("interrupted; what the broker has begun may still finish")
	}
	if ctx.Err() != nil {
		return exit.Unreachable.Errorf("the broker at %s did not answer in time; what it has begun may still finish", b.base)
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	remedy := "check that --url names its HTTP port, with the right one of http and https"
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		err, remedy = e.Err, "start it with `cairn serve`, or say where it is with --url or CAIRN_URL"
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		remedy = "name the authority that signed its certificate with --ca"
	}
	return exit.Unreachable.Errorf("no answer from the broker at %s: %w; %s", b.base, err, remedy)
}

func (b *Broker) loginRefused(reason string) error {
	if b.byToken {
		return exit.Refused.Errorf("cannot log in with the token: %s", reason)
	}
	if b.user == "" {
		return exit.Refused.Errorf("cannot log in with the certificate: %s; its common name must be a user of the broker", reason)
	}
	return exit.Refused.Errorf("cannot log in as %q: %s; give a login in --url or CAIRN_URL, as in http://user:password@host:port", b.user, reason)
}
