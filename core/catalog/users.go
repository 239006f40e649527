package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/quota"
)

var guest = auth.Guest()

// userRecord is what the store holds under a user's name. A configured user may
// have one too, for the vhosts that the configuration says nothing of.
type userRecord struct {
	Account     *account          `json:",omitempty"`
	Grants      []auth.Grant      `json:",omitempty"`
	TopicGrants []auth.TopicGrant `json:",omitempty"`
	Quota       quota.Quota       `json:",omitempty"`
	Deleted     bool              `json:",omitempty"` // only guest, who would otherwise come back
}

type account struct {
	PasswordHash string
	Tags         []string
	LoopbackOnly bool
}

func (r userRecord) withoutGrant(vhost string) userRecord {
	r.Grants = slices.DeleteFunc(slices.Clone(r.Grants), func(g auth.Grant) bool { return g.Vhost == vhost })
	return r
}

func (ch *Change) saveUser(name string, r userRecord) error {
	ch.usersChanged = true
	value := &r
	if r.Account == nil && len(r.Grants)+len(r.TopicGrants)+len(r.Quota) == 0 && !r.Deleted {
		value = nil
	}
	return save(ch.c.broker, core.DocumentUser, ch.c.users, name, value)
}

// User is a user who is in effect. Its slices must not be changed.
type User struct {
	auth.UserSpec
	Configured bool
}

// Hash gives a hash of the user's password, or "" if there is none. It is slow
// if the password is configured as plain text.
func (u User) Hash() string {
	if u.Name == guest.Name && u.Password == guest.Password {
		return auth.GuestHash()
	}
	if u.Password != "" {
		return auth.HashPassword(u.Password)
	}
	return u.PasswordHash
}

func (c *Catalog) user(name string) (User, bool) {
	record := c.users[name]
	if spec, ok := c.configuredUsers[name]; ok {
		spec.Grants = slices.Clone(spec.Grants)
		for _, g := range record.Grants {
			if c.configuredGrant(name, g.Vhost) == nil {
				spec.Grants = append(spec.Grants, g)
			}
		}
		spec.TopicGrants = slices.Clone(spec.TopicGrants)
		for _, g := range record.TopicGrants {
			if !c.isConfiguredTopic(name, g.Vhost, g.Exchange) {
				spec.TopicGrants = append(spec.TopicGrants, g)
			}
		}
		spec.Quota = record.Quota.With(spec.Quota)
		return User{spec, true}, true
	}
	spec := auth.UserSpec{Name: name}
	if name == guest.Name {
		if spec = guest; len(c.configuredUsers) > 0 || record.Deleted {
			return User{}, false
		}
	} else if record.Account == nil {
		return User{}, false
	}
	if a := record.Account; a != nil {
		spec.Password, spec.PasswordHash, spec.Tags = "", a.PasswordHash, a.Tags
		spec.LoopbackOnly = spec.LoopbackOnly || a.LoopbackOnly
	}
	spec.Grants, spec.TopicGrants, spec.Quota = record.Grants, record.TopicGrants, record.Quota
	return User{UserSpec: spec}, true
}

func (c *Catalog) allUsers() (list []User) {
	names := slices.AppendSeq(slices.AppendSeq([]string{guest.Name}, maps.Keys(c.users)), maps.Keys(c.configuredUsers))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if u, ok := c.user(name); ok {
			list = append(list, u)
		}
	}
	return list
}

func (c *Catalog) userSpecs() (specs []auth.UserSpec) {
	for _, u := range c.allUsers() {
		specs = append(specs, u.UserSpec)
	}
	return specs
}

// Users lists the users by name.
func (c *Catalog) Users() []User {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.allUsers()
}

// UserEdit changes a user. What is nil or empty stays as it is.
type UserEdit struct {
	Name         string
	Password     string
	PasswordHash *string // "" leaves only client certificates
	Tags         []string
	LoopbackOnly *bool
}

// PutUser creates or changes a user. A new one has no permissions.
func (ch *Change) PutUser(edit UserEdit) (created bool, err error) {
	c := ch.c
	old, exists := c.user(edit.Name)
	switch {
	case old.Configured:
		return false, errConfigured("user %q", edit.Name)
	case edit.Name == guest.Name && len(c.configuredUsers) > 0:
		return false, refuse("guest is gone, because the configuration has users: choose another name")
	case !exists && c.broker.Auth().Provider() != nil && strings.HasPrefix(edit.Name, auth.TokenUserPrefix):
		return false, refuse("names that begin with %q are for users who log in with a token: choose another", auth.TokenUserPrefix)
	case edit.Password != "" && edit.PasswordHash != nil && *edit.PasswordHash != "":
		return false, refuse("user %q has both a password and a password hash: keep one", edit.Name)
	case !exists && edit.Password == "" && edit.PasswordHash == nil:
		return false, refuse("the new user %q needs a password, or a password hash", edit.Name)
	}
	if err := checkName("user", edit.Name); err != nil {
		return false, err
	}
	a := edit.applyTo(old)
	if err := auth.Check(auth.UserSpec{Name: edit.Name, PasswordHash: a.PasswordHash}); err != nil {
		return false, refuse("%v", err)
	}
	if auth.AlgorithmOf(a.PasswordHash) == auth.RabbitMD5 {
		if err := c.requireFormat2("an MD5 password hash"); err != nil {
			return false, err
		}
	}
	if !slices.Contains(a.Tags, auth.Administrator) {
		if err := c.checkNotLastAdministrator(old); err != nil {
			return false, err
		}
	}
	return !exists, ch.saveUser(edit.Name, userRecord{Account: a, Grants: old.Grants, TopicGrants: old.TopicGrants, Quota: old.Quota})
}

func (edit UserEdit) applyTo(old User) *account {
	a := &account{Tags: old.Tags, LoopbackOnly: old.LoopbackOnly}
	switch {
	case edit.Password != "":
		a.PasswordHash = auth.HashPassword(edit.Password)
	case edit.PasswordHash != nil:
		a.PasswordHash = *edit.PasswordHash
	default:
		a.PasswordHash = old.Hash()
	}
	if edit.Tags != nil {
		a.Tags = slices.Clone(edit.Tags)
	}
	if edit.LoopbackOnly != nil {
		a.LoopbackOnly = *edit.LoopbackOnly
	}
	return a
}

// DeleteUser deletes a user with its permissions.
func (ch *Change) DeleteUser(name string) error {
	if err := ch.CheckDeleteUser(name); err != nil {
		return err
	}
	return ch.saveUser(name, userRecord{Deleted: name == guest.Name})
}

// CheckDeleteUser gives the error with which DeleteUser would refuse.
func (ch *Change) CheckDeleteUser(name string) error {
	u, err := ch.c.requireUser(name)
	if err != nil {
		return err
	}
	if u.Configured {
		return errConfigured("user %q", name)
	}
	return ch.c.checkNotLastAdministrator(u)
}

// CheckNewUserName refuses a name that would not work everywhere, unless a user has it already.
// An import does not ask, so that it loses no user of another broker.
func (ch *Change) CheckNewUserName(edit UserEdit) error {
	switch name := edit.Name; {
	case ch.HasUser(name):
	case name != strings.TrimSpace(name):
		return refuse("the name %q begins or ends with a space, and would look like another user's: take the space out", name)
	case strings.Contains(name, ":") && (edit.Password != "" || *cmp.Or(edit.PasswordHash, new("")) != ""): // a certificate's name may have one
		return refuse("the name %q has a colon, and so could not log in over HTTP: choose another", name)
	}
	return nil
}

// HasUser says whether a user is in effect.
func (ch *Change) HasUser(name string) bool {
	_, ok := ch.c.user(name)
	return ok
}

func (c *Catalog) requireUser(name string) (User, error) {
	u, ok := c.user(name)
	if !ok {
		return u, fault.New(fault.NotFound, "there is no user %q", name)
	}
	return u, nil
}

func (c *Catalog) checkNotLastAdministrator(u User) error {
	administers := func(u User) bool { return slices.Contains(u.Tags, auth.Administrator) }
	if administers(u) && !slices.ContainsFunc(c.allUsers(), func(other User) bool { return other.Name != u.Name && administers(other) }) {
		return refuse("user %q is the only administrator: make another one first", u.Name)
	}
	return nil
}

func checkName(kind, name string) error {
	const longest = 255
	if name == "" || len(name) > longest || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return refuse("the %s's name must be 1 to %d bytes of UTF-8 without control characters", kind, longest)
	}
	return nil
}
