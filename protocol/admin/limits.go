package admin

import (
	"slices"

	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/core/quota"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func limitsJSON(q quota.Quota) api.Limits {
	limits := api.Limits{}
	for name, most := range q {
		limits[string(name)] = most
	}
	return limits
}

func quotaOf(limits api.Limits) quota.Quota {
	q := quota.Quota{}
	for name, most := range limits {
		q[quota.Limit(name)] = most
	}
	return q
}

func (c *call) vhostLimits() (list []api.VhostLimits) {
	quotas := c.opts.Catalog.Quotas().Vhosts
	for _, vhost := range c.vhosts() {
		if q := quotas[vhost]; q != nil {
			list = append(list, api.VhostLimits{Vhost: vhost, Value: limitsJSON(q)})
		}
	}
	return list
}

func (c *call) listVhostLimits() error {
	return answerList(c, c.vhostLimits(), func(l *api.VhostLimits) (string, string) { return "", l.Vhost })
}

// listUserLimits shows others' limits only to those who see every connection.
func (c *call) listUserLimits() error {
	visible := func(user string) bool { return c.is(monitoring) || user == c.user.Name() }
	asked := c.path("user")
	if asked != "" && (!visible(asked) || !slices.ContainsFunc(c.users(), c.isPathUser)) {
		return c.errNoUser()
	}
	var list []api.UserLimits
	for user, q := range c.opts.Catalog.Quotas().Users {
		if visible(user) && (asked == "" || asked == user) {
			list = append(list, api.UserLimits{User: user, Value: limitsJSON(q)})
		}
	}
	return answerList(c, list, func(l *api.UserLimits) (string, string) { return "", l.User })
}

// editQuota changes the quota of the path's vhost or user.
func (c *call) editQuota(edit catalog.QuotaEdit) error {
	return c.edit(func(ch *catalog.Change) (bool, error) {
		if vhost := c.path("vhost"); vhost != "" {
			return false, ch.EditVhostQuota(vhost, edit)
		}
		return false, ch.EditUserQuota(c.path("user"), edit)
	})
}

func (c *call) putLimit() error {
	var body api.Limit
	if err := c.readWith(&body, "value"); err != nil {
		return err
	}
	return c.editQuota(catalog.QuotaEdit{Set: quota.Quota{quota.Limit(c.path("limit")): int64(body.Value)}})
}

func (c *call) deleteLimit() error {
	return c.editQuota(catalog.QuotaEdit{Remove: []quota.Limit{quota.Limit(c.path("limit"))}})
}
