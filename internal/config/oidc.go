package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"reflect"
	"slices"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/auth/oidc"
	"github.com/cairnmq/cairn/internal/configfile"
)

// SignOnPlan is [oidc]. Its Rules have no Provider yet.
type SignOnPlan struct {
	Provider oidc.Options
	Rules    auth.SignOn
}

// signOn gives nil if there is no [oidc].
func (c *Config) signOn() (*SignOnPlan, error) {
	o := c.OIDC
	if reflect.ValueOf(o).IsZero() {
		return nil, nil
	}
	if err := o.check(); err != nil {
		return nil, err
	}
	p := &SignOnPlan{
		Provider: oidc.Options{Issuer: o.Issuer, Audience: o.Audience, ClientID: o.ClientID, ClientSecret: o.ClientSecret, Scopes: o.Scopes},
		Rules:    auth.SignOn{UsernameClaim: cmp.Or(o.UsernameClaim, "sub"), ScopePrefix: *cmp.Or(o.ScopePrefix, new(o.Audience+".")), ScopeClaims: o.ScopeClaims},
	}
	if len(o.Scopes) == 0 {
		p.Provider.Scopes = []string{"openid", "profile"}
	} else if !slices.Contains(o.Scopes, "openid") {
		p.Provider.Scopes = append([]string{"openid"}, o.Scopes...)
	}
	for i, g := range o.Groups {
		at := configfile.Path("oidc.group").Index(i)
		if g.Value == "" {
			return nil, at.Errorf("a group needs a value: the one that its members' tokens have in the claim %q", cmp.Or(g.Claim, "groups"))
		}
		rights, err := c.userSpec(User{Name: g.Value, Tags: g.Tags, Permissions: g.Permissions, TopicPermissions: g.TopicPermissions}, at)
		if err != nil {
			return nil, err
		}
		p.Rules.Groups = append(p.Rules.Groups, auth.Group{Claim: cmp.Or(g.Claim, "groups"), Value: g.Value, Rights: rights})
	}
	return p, nil
}

func (o OIDCConfig) check() error {
	issuer, err := url.Parse(o.Issuer)
	switch {
	case o.Issuer == "":
		return configfile.Path("oidc").Errorf("issuer is missing: give the provider's URL, as its tokens have it in iss")
	case err != nil || issuer.Host == "" || issuer.User != nil || issuer.RawQuery != "" || issuer.Scheme != "https" && issuer.Scheme != "http":
		return configfile.Path("oidc.issuer").Errorf(`must be a URL without a login or a query, such as "https://login.example.com/realms/main"`)
	case issuer.Scheme == "http" && !isLoopback(issuer.Hostname()):
		return configfile.Path("oidc.issuer").Errorf("must be https, except on loopback: whoever could change the provider's keys on their way could log in")
	case o.Audience == "":
		return configfile.Path("oidc").Errorf("audience is missing: give the value that tokens for this broker have in aud")
	case o.ClientID == "" && (o.ClientSecret != "" || len(o.Scopes) > 0):
		return configfile.Path("oidc").Errorf("client-secret and scopes are for the console's login, which needs client-id")
	}
	return nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}
