package admin

import (
	"net/http"
	"slices"

	"github.com/cairnmq/cairn/core/auth"
)

// MetricsAccess says who may read /metrics and /metrics/node.
type MetricsAccess int

// The kinds of MetricsAccess.
const (
	UserMetrics       MetricsAccess = iota // any user, and anyone on loopback
	PublicMetrics                          // anyone
	MonitoringMetrics                      // only users in the monitoring role
)

// guard calls admit for a request that needs a login.
func (a MetricsAccess) guard(admit func(http.ResponseWriter, *http.Request) error, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		markAsData(w.Header())
		err := checkOrigin(r)
		if err == nil && (a == MonitoringMetrics || a == UserMetrics && !peerOf(r).Loopback) {
			err = admit(w, r)
		}
		if err != nil {
			writeError(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (a MetricsAccess) check(user *auth.User) error {
	if a == MonitoringMetrics && !slices.ContainsFunc(monitoring, user.HasTag) {
		return forbidden("user %q needs the tag monitoring for the metrics (metrics-access)", user.Name())
	}
	return nil
}

func (s *service) admitToMetrics(w http.ResponseWriter, r *http.Request) error {
	user, err := s.authenticate(w, r)
	if err != nil {
		return err
	}
	return s.opts.MetricsAccess.check(user)
}

// admitToMetrics needs no leader for the users of this node's configuration. Only the
// leader knows the others.
func (f *front) admitToMetrics(w http.ResponseWriter, r *http.Request) error {
	var (
		user *auth.User
		err  error
	)
	peer, anonymous := peerOf(r), r.Header.Get("Authorization") == ""
	name, password, _ := r.BasicAuth()
	if token, ok := bearerToken(r); ok {
		password = token
	}
	switch {
	case f.Users.Has(name), f.Users.TakesAsToken(password):
		user, err = f.Users.Login(r.Context(), name, password, peer.Origin())
	case anonymous && peer.CertName == "":
		err = forbidden("log in with the name and password of a user of the broker")
	case anonymous && (f.Users.Has(peer.CertName) || f.Users.Has(peer.Origin().CertSubject)):
		user, err = f.Users.LoginExternal(r.Context(), peer.CertName, peer.Origin())
	default:
		return f.askLeaderToAdmit(w, r)
	}
	if err != nil {
		return unauthorized(w, err.Error())
	}
	return f.MetricsAccess.check(user)
}

func (f *front) askLeaderToAdmit(w http.ResponseWriter, r *http.Request) error {
	question := r.Clone(withOriginal(r))
	question.Method, question.Body, question.ContentLength = http.MethodHead, nil, 0
	question.URL.Scheme, question.URL.Host = "http", "leader"
	answer, err := f.proxy.Transport.RoundTrip(question)
	if err != nil {
		return refuse(http.StatusServiceUnavailable, "no_leader", "only the users of the configuration file can log in: %v", err)
	}
	defer answer.Body.Close()
	switch answer.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusForbidden:
		return forbidden("the user needs the tag monitoring for the metrics (metrics-access)")
	}
	return unauthorized(w, "the cluster's leader has refused the login; its log has the cause")
}

func unauthorized(w http.ResponseWriter, reason string) error {
	w.Header().Set("WWW-Authenticate", challenge)
	return refuse(http.StatusUnauthorized, "not_authorized", "%s", reason)
}
