package auth

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core/auth/oidc"
)

// scope is a permission in the notation of RabbitMQ's OAuth 2 plugin, such as
// "write:shop/orders.*", with an optional third pattern for routing keys.
type scope struct {
	permission Permission
	name       wildcard
	key        wildcard // nil if it has none
}

// wildcard is the literal parts of a pattern, between its stars.
type wildcard []string

func (w wildcard) matches(text string) bool {
	if len(w) < 2 {
		return len(w) == 1 && w[0] == text
	}
	text, ok := strings.CutPrefix(text, w[0])
	for _, part := range w[1 : len(w)-1] {
		if ok {
			_, text, ok = strings.Cut(text, part)
		}
	}
	return ok && strings.HasSuffix(text, w[len(w)-1])
}

func (w wildcard) matchesAll() bool { return len(w) > 1 && strings.Join(w, "") == "" }

var scopeVariable = regexp.MustCompile(`\{[^{}]*\}`)

// parseScope reads a scope without its prefix. It is not ok if the scope is
// malformed, is for another vhost, or names a claim that the token lacks.
func parseScope(text, vhost string, claims oidc.Claims) (s scope, ok bool) {
	verb, rest, _ := strings.Cut(text, ":")
	for s.permission < permissions && s.permission.String() != verb {
		s.permission++
	}
	ok = s.permission < permissions
	rest = scopeVariable.ReplaceAllStringFunc(rest, func(variable string) string {
		value := vhost
		if variable != "{vhost}" {
			value = claims.Text(strings.Trim(variable, "{}"))
		}
		ok = ok && value != ""
		return url.QueryEscape(value) // so that the user "*" does not get every name
	})
	var patterns []wildcard
	for pattern := range strings.SplitSeq(rest, "/") {
		var w wildcard
		for part := range strings.SplitSeq(pattern, "*") {
			literal, err := url.QueryUnescape(part)
			w, ok = append(w, literal), ok && err == nil
		}
		patterns = append(patterns, w)
	}
	if !ok || len(patterns) < 2 || len(patterns) > 3 || !patterns[0].matches(vhost) {
		return s, false
	}
	if s.name = patterns[1]; len(patterns) == 3 {
		s.key = patterns[2]
	}
	return s, true
}

// tokenRights is what a token allows in one vhost: all that any one of its scopes or groups does.
type tokenRights struct {
	scopes []scope
	groups []groupRights
}

type groupRights struct {
	rights *rights
	topics topicRights
}

// rightsIn gives nil if the token does not let its user enter.
func (t *token) rightsIn(vhost string) *tokenRights {
	var r tokenRights
	for _, text := range t.scopes {
		if s, ok := parseScope(text, vhost, t.Claims); ok {
			r.scopes = append(r.scopes, s)
		}
	}
	for _, group := range t.groups {
		if granted := group.rightsIn(vhost); granted != nil {
			r.groups = append(r.groups, groupRights{granted, group.topics[vhost]})
		}
	}
	if r.scopes == nil && r.groups == nil {
		return nil
	}
	return &r
}

func (r *tokenRights) some(p Permission, byScope func(scope) bool, byGroup func(groupRights) bool) bool {
	return r != nil && (slices.ContainsFunc(r.groups, byGroup) ||
		slices.ContainsFunc(r.scopes, func(s scope) bool { return s.permission == p && byScope(s) }))
}

// has takes a pattern that runs out of time for one that does not match.
func (n names) has(name string) bool {
	found, _ := n.contains(name)
	return found
}

func (r *tokenRights) allows(p Permission, name string) bool {
	return r.some(p, func(s scope) bool { return s.name.matches(name) }, func(g groupRights) bool { return g.rights[p].has(name) })
}

func (r *tokenRights) allowsEveryName(p Permission) bool {
	return r.some(p, func(s scope) bool { return s.name.matchesAll() }, func(g groupRights) bool { return g.rights[p].all })
}

// allowsTopic follows RabbitMQ, where a scope without a third pattern allows no routing key.
func (r *tokenRights) allowsTopic(p Permission, exchange, key string) bool {
	return r.some(p, func(s scope) bool { return s.name.matches(exchange) && s.key.matches(key) }, func(g groupRights) bool {
		return g.rights[p].has(exchange) && (g.topics[exchange] == nil || g.topics[exchange][p].has(key))
	})
}

// limitsKeys says whether the token names the routing keys that may be written to an exchange, and not all.
func (r *tokenRights) limitsKeys(exchange string) bool {
	return r.some(Write, func(s scope) bool { return s.name.matches(exchange) && s.key != nil }, func(g groupRights) bool {
		return g.topics[exchange] != nil
	}) && !r.some(Write, func(s scope) bool { return s.name.matches(exchange) && s.key.matchesAll() }, func(g groupRights) bool {
		return g.rights[Write].has(exchange) && (g.topics[exchange] == nil || g.topics[exchange][Write].all)
	})
}

// allowsEverything says whether no name and no routing key is out of reach.
func (r *tokenRights) allowsEverything() bool {
	for _, p := range []Permission{Write, Read} {
		if !r.some(p, func(s scope) bool { return s.name.matchesAll() && s.key.matchesAll() },
			func(g groupRights) bool { return g.rights[p].all && g.topics == nil }) {
			return false
		}
	}
	return r.allowsEveryName(Configure)
}
