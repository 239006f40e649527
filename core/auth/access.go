package auth

import (
	"fmt"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/pattern"
)

// Permission is one of the three things that a user may do with a name.
type Permission uint8

// The permissions, with RabbitMQ's meanings.
const (
	Configure Permission = iota // declare and delete
	Write                       // put messages in
	Read                        // take messages out
	permissions
)

func (p Permission) String() string {
	return [permissions]string{"configure", "write", "read"}[p]
}

// Grant lets a user into a vhost. Each permission is a regular expression
// that is searched for in the name of a queue or exchange, so it needs ^ and $
// to match a whole name. The empty expression matches nothing.
type Grant struct{ Vhost, Configure, Write, Read string }

// rights is a compiled Grant.
type rights [permissions]names

// names is a set of names. The zero value is the empty set.
type names struct {
	all     bool
	pattern *pattern.Pattern
}

var allRights = &rights{{all: true}, {all: true}, {all: true}}

// contains is false, with an error, if the pattern runs out of time.
func (n names) contains(name string) (bool, error) {
	if n.pattern == nil {
		return n.all, nil
	}
	return n.pattern.Match(name)
}

func (n names) hasSome() bool { return n.all || n.pattern != nil }

func compileNames(text string) (names, error) {
	switch text {
	case "":
		return names{}, nil
	case ".*", "^.*", "^.*$":
		return names{all: true}, nil
	}
	compiled, err := pattern.Compile(text)
	return names{pattern: compiled}, err
}

// because words the error of contains as the end of a refusal.
func because(err error) string {
	if err == nil {
		return ""
	}
	return ": the permission's pattern cannot be tried: " + err.Error()
}

func compileGrants(grants []Grant) (map[string]*rights, error) {
	byVhost := make(map[string]*rights, len(grants))
	for _, g := range grants {
		if byVhost[g.Vhost] != nil {
			return nil, fmt.Errorf("vhost %q has two sets of permissions: join them into one", g.Vhost)
		}
		var compiled rights
		for p, text := range [permissions]string{Configure: g.Configure, Write: g.Write, Read: g.Read} {
			var err error
			if compiled[p], err = compileNames(text); err != nil {
				return nil, fmt.Errorf("%s permission in vhost %q: %w", Permission(p), g.Vhost, err)
			}
		}
		byVhost[g.Vhost] = &compiled
	}
	return byVhost, nil
}

// rightsOf gives nil if the user may not enter the vhost.
func (d *directory) rightsOf(user, vhost string) *rights {
	return d.accounts[user].rightsIn(vhost)
}

func (a *account) rightsIn(vhost string) *rights {
	if a == nil {
		return nil
	}
	if granted := a.rights[vhost]; granted != nil || !a.allVhosts {
		return granted
	}
	return allRights
}

// Access is what one user may do in one vhost. It follows the Registry.
type Access struct {
	// OnRefusal, if set before the first check, gets each refusal and gives it back.
	OnRefusal func(name string, refusal error) error

	registry    *Registry // nil for the broker itself
	user, vhost string
	holder      *User // of the token that it follows instead, if any
	cached      atomic.Pointer[cachedRights]
}

type cachedRights struct {
	generation uint64
	rights     *rights // nil if the user may not enter
	topics     topicRights
	token      *tokenRights // in place of those two
}

var systemRights = &cachedRights{rights: allRights}

// Access admits u to a vhost. It does not know whether the vhost exists.
func (r *Registry) Access(u *User, vhost string) (*Access, error) {
	a := r.AccessOf(u.Name(), vhost)
	if t := u.token.Load(); t != nil {
		if a.holder = u; t.hasExpired() {
			return nil, fault.New(fault.NotAllowed, "the token of user '%s' has expired", a.user)
		}
	}
	if now := a.current(); now.rights == nil && now.token == nil {
		return nil, fault.New(fault.NotAllowed, "access to vhost '%s' refused for user '%s'", vhost, a.user)
	}
	return a, nil
}

// AccessOf is for what is done in the name of a user who need not be logged in,
// or exist. It allows nothing while that user may not enter the vhost.
func (r *Registry) AccessOf(user, vhost string) *Access {
	return &Access{registry: r, user: user, vhost: vhost}
}

// System is the broker's own access to a vhost: everything is allowed.
func System(vhost string) *Access { return &Access{vhost: vhost} }

// Check refuses unless the user has permission p on the named thing. The kind
// is "queue" or "exchange"; the default exchange is named "amq.default".
func (a *Access) Check(p Permission, kind, name string) error {
	return a.report(name, a.Probe(p, kind, name))
}

func (a *Access) report(name string, refusal error) error {
	if refusal == nil || a.OnRefusal == nil {
		return refusal
	}
	return a.OnRefusal(name, refusal)
}

// Probe is Check without OnRefusal, for a caller that has another way if it is refused.
func (a *Access) Probe(p Permission, kind, name string) error {
	var err error
	if now := a.current(); now.rights != nil {
		var allowed bool
		if allowed, err = now.rights[p].contains(name); allowed {
			return nil
		}
	} else if now.token.allows(p, name) {
		return nil
	}
	return fault.New(fault.AccessRefused, "%s access to %s '%s' in vhost '%s' refused for user '%s'%s",
		p, kind, name, a.vhost, a.user, because(err))
}

// OnEveryName says whether the user has permission p whatever the name.
func (a *Access) OnEveryName(p Permission) bool {
	now := a.current()
	return now.rights != nil && now.rights[p].all || now.token.allowsEveryName(p)
}

// OnSomeName says whether there may be a name on which the user has permission p.
func (a *Access) OnSomeName(p Permission) bool {
	now := a.current()
	return now.rights != nil && now.rights[p].hasSome() ||
		now.token.some(p, func(scope) bool { return true }, func(g groupRights) bool { return g.rights[p].hasSome() })
}

// Generation changes whenever permissions may have, and is never zero. To
// remember a Check, read the generation before it.
func (a *Access) Generation() uint64 {
	if a.registry == nil {
		return 1
	}
	if a.holder != nil {
		return 1 + a.holder.token.Load().renewals
	}
	return a.registry.current.Load().generation
}

func (a *Access) current() *cachedRights {
	if a.registry == nil {
		return systemRights
	}
	c := a.cached.Load()
	if a.holder != nil {
		if t := a.holder.token.Load(); c == nil || c.generation != t.renewals {
			c = &cachedRights{generation: t.renewals, token: t.rightsIn(a.vhost)}
			a.cached.Store(c)
		}
		return c
	}
	d := a.registry.current.Load()
	if c == nil || c.generation != d.generation {
		c = &cachedRights{generation: d.generation, rights: d.rightsOf(a.user, a.vhost)}
		if account := d.accounts[a.user]; account != nil {
			c.topics = account.topics[a.vhost]
		}
		a.cached.Store(c)
	}
	return c
}
