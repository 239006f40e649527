package api

// SignOn is GET /oidc.
type SignOn struct {
	Enabled bool `json:"enabled"`
}

// SignOnStep is the body of POST /oidc/start, which needs only RedirectURI, and of POST /oidc/finish.
type SignOnStep struct {
	RedirectURI string `json:"redirect_uri"`
	Code        string `json:"code"`
	Verifier    string `json:"verifier"`
}

// SignOnDeparture answers POST /oidc/start.
type SignOnDeparture struct {
	URL      string `json:"url"`
	State    string `json:"state"`
	Verifier string `json:"verifier"`
}
