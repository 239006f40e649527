package cairn

import (
	"cmp"
	"slices"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/internal/configfile"
)

// User is someone who may log in. One with neither Password nor PasswordHash
// logs in only with a client certificate whose subject or common name is Name.
type User struct {
	Name         string `toml:"name"`
	Password     string `toml:"password"`
	PasswordHash string `toml:"password-hash"` // from HashPassword
	// Tags are RabbitMQ's. An "administrator" who has no Permissions may do
	// everything in every vhost.
	Tags         []string     `toml:"tags"`
	Permissions  []Permission `toml:"permissions"`
	LoopbackOnly bool         `toml:"loopback-only"`

	TopicPermissions []TopicPermission `toml:"topic-permissions"`
}

// Permission lets a user into a vhost. Each right is a regular expression that
// is searched for in the names of queues and exchanges; an empty one allows nothing.
type Permission struct {
	Vhost     string `toml:"vhost"` // empty means "/"
	Configure string `toml:"configure"`
	Write     string `toml:"write"`
	Read      string `toml:"read"`
}

// TopicPermission limits the routing keys that a user may publish with (Write) and
// bind with (Read) on a topic exchange. Each is a regular expression, in which
// {username} and {vhost} stand for those names; an empty one allows only the empty key.
type TopicPermission struct {
	Vhost    string `toml:"vhost"`    // empty means "/"
	Exchange string `toml:"exchange"` // empty means "amq.topic"
	Write    string `toml:"write"`
	Read     string `toml:"read"`
}

// HashPassword gives a value for User.PasswordHash.
func HashPassword(password string) string { return auth.HashPassword(password) }

const administrator = auth.Administrator

var (
	guest    = auth.Guest()
	userTags = []string{administrator, auth.Monitoring, auth.Policymaker, auth.Management, auth.Impersonator}
)

func (c *Config) userSpecs() ([]auth.UserSpec, error) {
	var specs []auth.UserSpec
	seen := names{}
	for i, u := range c.Users {
		at := configfile.Path("user").Index(i)
		if err := seen.add("", u.Name, at); err != nil {
			return nil, err
		}
		spec, err := c.userSpec(u, at)
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

func (c *Config) userSpec(u User, at configfile.Path) (auth.UserSpec, error) {
	spec := auth.UserSpec{
		Name: u.Name, Password: u.Password, PasswordHash: u.PasswordHash, Tags: u.Tags,
		AllVhosts:    len(u.Permissions) == 0 && slices.Contains(u.Tags, administrator),
		LoopbackOnly: u.LoopbackOnly || u.Name == guest.Name && u.Password == guest.Password,
	}
	for _, tag := range u.Tags {
		if !slices.Contains(userTags, tag) {
			return spec, at.Key("tags").At(configfile.Unknown("tag", tag, userTags))
		}
	}
	if err := auth.Check(spec); err != nil {
		return spec, at.Key("password-hash").At(err)
	}
	for i, p := range u.Permissions {
		at := at.Key("permissions").Index(i)
		vhost, err := c.vhost(p.Vhost, at)
		if err != nil {
			return spec, err
		}
		spec.Grants = append(spec.Grants, auth.Grant{Vhost: vhost, Configure: p.Configure, Write: p.Write, Read: p.Read})
		if err := auth.Check(spec); err != nil {
			return spec, at.At(err)
		}
	}
	for i, p := range u.TopicPermissions {
		at := at.Key("topic-permissions").Index(i)
		vhost, err := c.vhost(p.Vhost, at)
		if err != nil {
			return spec, err
		}
		spec.TopicGrants = append(spec.TopicGrants, auth.TopicGrant{Vhost: vhost, Exchange: cmp.Or(p.Exchange, "amq.topic"), Write: p.Write, Read: p.Read})
		if err := auth.Check(spec); err != nil {
			return spec, at.At(err)
		}
	}
	return spec, nil
}
