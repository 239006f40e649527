package admin

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

// signOnPath is the console's way through the code flow. It comes before any login,
// so it is outside /api.
const signOnPath = "/oidc"

const maxSignOnBody = 16 << 10

func (s *service) addSignOn(mux *http.ServeMux) {
	add := func(pattern string, serve func(*call) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			markAsData(w.Header())
			err := checkOrigin(r)
			if err == nil {
				err = serve(&call{service: s, w: w, r: r})
			}
			if err != nil {
				writeError(w, err)
			}
		})
	}
	add("GET "+signOnPath, func(c *call) error { return c.answer(api.SignOn{Enabled: c.hasCodeFlow()}) })
	add("POST "+signOnPath+"/start", (*call).startSignOn)
	add("POST "+signOnPath+"/finish", (*call).finishSignOn)
}

func (s *service) hasCodeFlow() bool {
	provider := s.broker.Auth().Provider()
	return provider != nil && provider.HasCodeFlow()
}

func (c *call) readSignOn() (step api.SignOnStep, err error) {
	if !c.hasCodeFlow() {
		return step, notFound("the console has no single sign-on: set client-id under [oidc]")
	}
	if json.NewDecoder(http.MaxBytesReader(c.w, c.r.Body, maxSignOnBody)).Decode(&step) != nil || step.RedirectURI == "" {
		return step, badRequest("the body must be a JSON object with redirect_uri, of at most %d bytes", maxSignOnBody)
	}
	return step, nil
}

func (c *call) startSignOn() error {
	step, err := c.readSignOn()
	if err != nil {
		return err
	}
	d, err := c.broker.Auth().Provider().Depart(c.r.Context(), step.RedirectURI)
	if err != nil {
		return refuse(http.StatusServiceUnavailable, "no_provider", "%v: try again, or log in as a local user", err)
	}
	return c.answer(api.SignOnDeparture{URL: d.URL, State: d.State, Verifier: d.Verifier})
}

// finishSignOn answers as logIn does, so the provider's tokens never reach the browser.
func (c *call) finishSignOn() error {
	step, err := c.readSignOn()
	if err != nil {
		return err
	}
	if c.user, err = c.broker.Auth().LoginByCode(c.r.Context(), step.RedirectURI, step.Code, step.Verifier, originOf(c.r)); err != nil {
		return refuse(http.StatusUnauthorized, "not_authorized", "%v", err)
	}
	if !c.is(management) {
		return forbidden("user %q needs the tag %s for the console, from a scope or a group", c.user.Name(), strings.Join(management, " or "))
	}
	return c.answer(api.Login{Whoami: c.identity(), Token: c.tokens.issue(c.user, c.r.Host)})
}
