package config

import (
	"cmp"
	"slices"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/quota"
	"github.com/cairnmq/cairn/internal/configfile"
)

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
		Quota:        quotaOf(map[quota.Limit]*int64{quota.MaxConnections: u.MaxConnections, quota.MaxChannels: u.MaxChannels}),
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
