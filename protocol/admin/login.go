package admin

import (
	"net/http"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// challenge names RabbitMQ's realm, because tools such as its Nagios plugins send
// their password to no other.
const challenge = `Basic realm="RabbitMQ Management", charset="UTF-8"`

// role is the tags of which a route needs one.
type role []string

var (
	administrator = role{auth.Administrator}
	monitoring    = role{auth.Monitoring, auth.Administrator}
	policymaker   = role{auth.Policymaker, auth.Administrator}
	management    = role{auth.Management, auth.Policymaker, auth.Monitoring, auth.Administrator}
)

func (c *call) is(r role) bool { return slices.ContainsFunc(r, c.user.HasTag) }

// sees says whether the user may look at a vhost. To act in it takes permissions.
func (c *call) sees(vhost string) bool { return c.is(monitoring) || c.user.MayEnter(vhost) }

// inScope says whether a list shows the things of a vhost.
func (c *call) inScope(vhost string) bool {
	if asked := c.path("vhost"); asked != "" {
		return vhost == asked
	}
	return c.sees(vhost)
}

func (c *call) checkVhost(vhost string) error {
	switch {
	case !c.broker.HasVhost(vhost):
		return notFound("there is no vhost %q", vhost)
	case !c.sees(vhost):
		return forbidden("user %q has no permissions in vhost %q", c.user.Name(), vhost)
	}
	return nil
}

// authenticate finds the user of a token, a password or a client certificate.
func (s *service) authenticate(w http.ResponseWriter, r *http.Request) (*auth.User, error) {
	user, err := s.identify(r, peerOf(r))
	if err == nil {
		return user, nil
	}
	if r.Header.Get("X-Requested-With") == "" { // a script wants no password dialog
		w.Header().Set("WWW-Authenticate", challenge)
	}
	reason := err.Error()
	if protocol.RequestPeer(r).Loopback && isDNSName(r.Host) {
		reason += "; a request is from loopback only if its URL has localhost or an IP address"
	}
	return nil, refuse(http.StatusUnauthorized, "not_authorized", "%s", reason)
}

func (s *service) identify(r *http.Request, peer protocol.Peer) (*auth.User, error) {
	if token, ok := bearerToken(r); ok {
		if s.broker.Auth().TakesAsToken(token) {
			return s.broker.Auth().Login(r.Context(), "", token, originOf(r))
		}
		user, err := s.tokens.user(r.Context(), token, r.Host, originOf(r))
		if err != nil {
			s.broker.Audit().Record(audit.Event{Actor: actorOf("", r), Class: audit.FailedLogin, Action: audit.LoginFailed, Detail: "a token that is unknown or has ended"})
		}
		return user, err
	}
	if name, password, ok := r.BasicAuth(); ok {
		return s.broker.Auth().Login(r.Context(), name, password, originOf(r))
	}
	if peer.CertName != "" {
		return s.broker.Auth().LoginExternal(r.Context(), peer.CertName, originOf(r))
	}
	return nil, forbidden("log in with the name and password of a user of the broker")
}

func bearerToken(r *http.Request) (string, bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token, strings.EqualFold(scheme, "Bearer")
}

func (c *call) identity() api.Whoami {
	return api.Whoami{Name: c.user.Name(), Tags: append(api.Tags{}, c.user.Tags()...)}
}

func (c *call) whoami() error { return c.answer(c.identity()) }

func (c *call) logIn() error {
	if _, ok := bearerToken(c.r); ok {
		return badRequest("a token cannot be renewed: log in with a name and password")
	}
	return c.answer(api.Login{Whoami: c.identity(), Token: c.tokens.issue(c.user, c.r.Host)})
}

func (c *call) logOut() error {
	token, _ := bearerToken(c.r)
	c.tokens.revoke(token)
	return c.done(false)
}
