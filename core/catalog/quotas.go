package catalog

import (
	"maps"

	"github.com/cairnmq/cairn/core/quota"
)

const quotaFeature = "a limit for a vhost or user"

// Quotas gives the quotas in effect, of the vhosts and users that have one.
func (c *Catalog) Quotas() quota.Set {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.quotas()
}

func (c *Catalog) quotas() quota.Set {
	set := quota.Set{Vhosts: map[string]quota.Quota{}, Users: map[string]quota.Quota{}}
	maps.Copy(set.Vhosts, c.configuredQuotas)
	for name, record := range c.vhosts {
		if len(record.Quota) > 0 {
			set.Vhosts[name] = record.Quota.With(c.configuredQuotas[name])
		}
	}
	for _, u := range c.allUsers() {
		if len(u.Quota) > 0 {
			set.Users[u.Name] = u.Quota
		}
	}
	return set
}

// QuotaEdit changes some limits of a quota, and leaves the others.
type QuotaEdit struct {
	Set    quota.Quota
	Remove []quota.Limit
}

// editQuota gives the stored limits after an edit, which must agree with the configured ones.
func (c *Catalog) editQuota(edit QuotaEdit, stored, configured quota.Quota, known []quota.Limit, owner string) (quota.Quota, error) {
	if err := edit.Set.Check(known); err != nil {
		return nil, err
	}
	next := stored.With(nil)
	for _, limit := range edit.Remove {
		if _, fixed := configured[limit]; fixed {
			return nil, errConfigured("%s of %s", limit, owner)
		}
		delete(next, limit)
	}
	for limit, most := range edit.Set {
		if value, fixed := configured[limit]; !fixed {
			next[limit] = most
		} else if value != most {
			return nil, errConfigured("%s of %s", limit, owner)
		}
	}
	if len(next) == 0 {
		return nil, nil
	}
	return next, c.requireFormat2(quotaFeature)
}

// EditVhostQuota changes a vhost's limits.
func (ch *Change) EditVhostQuota(name string, edit QuotaEdit) error {
	c := ch.c
	err := c.requireVhost(name)
	if err != nil {
		return err
	}
	record := c.vhosts[name]
	if record.Quota, err = c.editQuota(edit, record.Quota, c.configuredQuotas[name], quota.OfVhosts, "vhost '"+name+"'"); err != nil {
		return err
	}
	return ch.saveVhost(name, record)
}

// ReplaceVhostQuota sets a vhost's limits, and removes the others that were set at run time.
func (ch *Change) ReplaceVhostQuota(name string, limits quota.Quota) error {
	edit := QuotaEdit{Set: limits}
	for limit := range ch.c.vhosts[name].Quota {
		if _, fixed := ch.c.configuredQuotas[name][limit]; !fixed {
			edit.Remove = append(edit.Remove, limit)
		}
	}
	return ch.EditVhostQuota(name, edit)
}

// EditUserQuota changes a user's limits.
func (ch *Change) EditUserQuota(name string, edit QuotaEdit) error {
	c := ch.c
	_, err := c.requireUser(name)
	if err != nil {
		return err
	}
	record := c.users[name]
	if record.Quota, err = c.editQuota(edit, record.Quota, c.configuredUsers[name].Quota, quota.OfUsers, "user '"+name+"'"); err != nil {
		return err
	}
	return ch.saveUser(name, record)
}
