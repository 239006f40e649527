package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// edit makes one change to the catalog, and answers.
func (c *call) edit(do func(*catalog.Change) (created bool, err error)) error {
	var created bool
	err := c.opts.Catalog.Change(func(ch *catalog.Change) (err error) {
		created, err = do(ch)
		return err
	})
	if err != nil {
		return err
	}
	return c.done(created)
}

func (c *call) users() (list []api.User) {
	for _, u := range c.opts.Catalog.Users() {
		list = append(list, api.User{
			Name: u.Name, Tags: append(api.Tags{}, u.Tags...), HasPassword: u.Password != "" || u.PasswordHash != "",
			LoopbackOnly: u.LoopbackOnly, Configured: u.Configured, Limits: limitsJSON(u.Quota),
		})
	}
	return list
}

func (c *call) listUsers() error {
	return answerList(c, c.users(), func(u *api.User) (string, string) { return "", u.Name })
}

func (c *call) isPathUser(u api.User) bool { return u.Name == c.path("user") }

func (c *call) errNoUser() error { return notFound("there is no user %q", c.path("user")) }

// getUser also serves /api/users/without-permissions, unless a user has that name.
func (c *call) getUser() error {
	users := c.users()
	if c.path("user") != "without-permissions" || slices.ContainsFunc(users, c.isPathUser) {
		return answerOne(c, users, c.isPathUser, c.errNoUser())
	}
	permitted := map[string]bool{}
	for _, p := range c.opts.Catalog.Permissions() {
		permitted[p.User] = true
	}
	return answerList(c, keep(users, func(u api.User) bool { return !permitted[u.Name] }), func(u *api.User) (string, string) { return "", u.Name })
}

func userEdit(u *api.UserSpec) catalog.UserEdit {
	edit := catalog.UserEdit{Name: u.Name, Password: u.Password, PasswordHash: u.PasswordHash, Tags: u.Tags, LoopbackOnly: u.LoopbackOnly}
	if u.CairnPasswordHash != "" && u.Password == "" && (u.PasswordHash == nil || *u.PasswordHash == "") {
		edit.PasswordHash = &u.CairnPasswordHash
	}
	return edit
}

func (c *call) putUser() error {
	var body api.UserSpec
	if err := c.read(&body); err != nil {
		return err
	}
	body.Name = c.path("user")
	c.event.Detail = describeUserEdit(&body)
	return c.edit(func(ch *catalog.Change) (bool, error) {
		if err := ch.CheckNewUserName(userEdit(&body)); err != nil {
			return false, err
		}
		return ch.PutUser(userEdit(&body))
	})
}

func (c *call) deleteUser() error {
	return c.edit(func(ch *catalog.Change) (bool, error) { return false, ch.DeleteUser(c.path("user")) })
}

// deleteUsers passes over those that do not exist.
func (c *call) deleteUsers() error {
	var body api.UserNames
	if err := c.readWith(&body, "users"); err != nil {
		return err
	}
	return c.edit(func(ch *catalog.Change) (_ bool, err error) {
		for _, name := range body.Users {
			if !ch.HasUser(name) {
				continue
			}
			failure := ch.DeleteUser(name)
			if err = cmp.Or(err, failure); failure == nil {
				c.recordPart(name)
			}
		}
		return false, err
	})
}

// permissions gives those that the path selects.
func (c *call) permissions() []api.Permission {
	list := []api.Permission{}
	for _, p := range c.opts.Catalog.Permissions() {
		if c.inScope(p.Vhost) && (c.path("user") == "" || c.path("user") == p.User) {
			list = append(list, api.Permission{
				User: p.User, Vhost: p.Vhost, Configure: p.Configure, Write: p.Write, Read: p.Read, Configured: p.Configured,
			})
		}
	}
	return list
}

func (c *call) listPermissions() error {
	if c.path("user") != "" && !slices.ContainsFunc(c.users(), c.isPathUser) {
		return c.errNoUser()
	}
	return answerList(c, c.permissions(), func(p *api.Permission) (string, string) { return p.Vhost, p.User })
}

func (c *call) getPermission() error {
	return answerOne(c, c.permissions(), func(api.Permission) bool { return true }, c.errNoPermission())
}

func (c *call) errNoPermission() error {
	return notFound("user %q has no permissions in vhost %q", c.path("user"), c.path("vhost"))
}

func grantOf(p *api.Permission) auth.Grant {
	return auth.Grant{Vhost: p.Vhost, Configure: p.Configure, Write: p.Write, Read: p.Read}
}

func (c *call) putPermission() error {
	var body api.Permission
	if err := c.readWith(&body, "configure", "write", "read"); err != nil {
		return err
	}
	body.Vhost = c.path("vhost")
	c.event.Detail = fmt.Sprintf("configure '%s', write '%s', read '%s'", body.Configure, body.Write, body.Read)
	return c.edit(func(ch *catalog.Change) (bool, error) { return ch.PutPermission(c.path("user"), grantOf(&body)) })
}

func (c *call) deletePermission() error {
	return c.edit(func(ch *catalog.Change) (bool, error) {
		return false, ch.DeletePermission(c.path("user"), c.path("vhost"))
	})
}
