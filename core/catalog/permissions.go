package catalog

import (
	"slices"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/pattern"
)

const pcreFeature = "a pattern with a lookaround or backreference"

// Permission is what a user may do in a vhost.
type Permission struct {
	auth.Grant
	User       string
	Configured bool
}

func grantIn(grants []auth.Grant, vhost string) *auth.Grant {
	if i := slices.IndexFunc(grants, func(g auth.Grant) bool { return g.Vhost == vhost }); i >= 0 {
		return &grants[i]
	}
	return nil
}

func grantOf(u auth.UserSpec, vhost string) *auth.Grant {
	if g := grantIn(u.Grants, vhost); g != nil || !u.AllVhosts {
		return g
	}
	return new(everything(vhost))
}

func (c *Catalog) configuredGrant(user, vhost string) *auth.Grant {
	return grantOf(c.configuredUsers[user], vhost)
}

// Permissions lists the permissions by user and vhost. A user who may do
// everything has one in each vhost.
func (c *Catalog) Permissions() (list []Permission) {
	c.mu.Lock()
	defer c.mu.Unlock()
	vhosts := c.broker.Vhosts()
	for _, u := range c.allUsers() {
		for _, vhost := range vhosts {
			if g := grantOf(u.UserSpec, vhost); g != nil {
				list = append(list, Permission{*g, u.Name, c.configuredGrant(u.Name, vhost) != nil})
			}
		}
	}
	return list
}

// PutPermission sets what a user may do in a vhost.
func (ch *Change) PutPermission(user string, g auth.Grant) (created bool, err error) {
	c := ch.c
	u, err := c.requireUser(user)
	if err == nil {
		err = c.requireVhost(g.Vhost)
	}
	if err != nil {
		return false, err
	}
	old := grantOf(u.UserSpec, g.Vhost)
	switch {
	case old != nil && *old == g:
		return false, nil
	case c.configuredGrant(user, g.Vhost) != nil:
		return false, errConfigured("what user %q may do in vhost %q", user, g.Vhost)
	}
	if err := auth.Check(auth.UserSpec{Name: user, Grants: []auth.Grant{g}}); err != nil {
		return false, refuse("%v", err)
	}
	if slices.ContainsFunc([]string{g.Configure, g.Write, g.Read}, pattern.BeyondRE2) {
		if err := c.requireFormat2(pcreFeature); err != nil {
			return false, err
		}
	}
	record := c.users[user].withoutGrant(g.Vhost)
	record.Grants = append(record.Grants, g)
	return old == nil, ch.saveUser(user, record)
}

// HasStoredPermission says whether a user has permissions in a vhost that were
// given at run time.
func (ch *Change) HasStoredPermission(user, vhost string) bool {
	return ch.HasUser(user) && grantIn(ch.c.users[user].Grants, vhost) != nil
}

// DeletePermission shuts a user out of a vhost.
func (ch *Change) DeletePermission(user, vhost string) error {
	c := ch.c
	u, err := c.requireUser(user)
	switch {
	case err != nil:
		return err
	case c.configuredGrant(user, vhost) != nil:
		return errConfigured("what user %q may do in vhost %q", user, vhost)
	case u.AllVhosts:
		return refuse("%s may enter every vhost: give it empty permissions there, or delete the user", user)
	case grantIn(u.Grants, vhost) == nil:
		return fault.New(fault.NotFound, "user %q has no permissions in vhost %q", user, vhost)
	}
	return ch.saveUser(user, c.users[user].withoutGrant(vhost))
}
