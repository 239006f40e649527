package catalog

import (
	"cmp"
	"slices"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
)

// TopicPermission is the routing keys that a user may use on an exchange.
type TopicPermission struct {
	auth.TopicGrant
	User       string
	Configured bool
}

// onExchange chooses the grant for an exchange, or all in the vhost for "".
func onExchange(vhost, exchange string) func(auth.TopicGrant) bool {
	return func(g auth.TopicGrant) bool { return g.Vhost == vhost && (exchange == "" || g.Exchange == exchange) }
}

func (c *Catalog) isConfiguredTopic(user, vhost, exchange string) bool {
	return slices.ContainsFunc(c.configuredUsers[user].TopicGrants, onExchange(vhost, exchange))
}

func (r userRecord) withoutTopics(vhost, exchange string) userRecord {
	r.TopicGrants = slices.DeleteFunc(slices.Clone(r.TopicGrants), onExchange(vhost, exchange))
	return r
}

// TopicPermissions lists the topic permissions by user, vhost and exchange.
func (c *Catalog) TopicPermissions() (list []TopicPermission) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, u := range c.allUsers() {
		for _, g := range u.TopicGrants {
			list = append(list, TopicPermission{g, u.Name, c.isConfiguredTopic(u.Name, g.Vhost, g.Exchange)})
		}
	}
	slices.SortFunc(list, func(a, b TopicPermission) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Exchange, b.Exchange))
	})
	return list
}

// PutTopicPermission sets the routing keys that a user may use on an exchange,
// which need not exist.
func (ch *Change) PutTopicPermission(user string, g auth.TopicGrant) (created bool, err error) {
	c := ch.c
	u, err := c.requireUser(user)
	if err := cmp.Or(err, c.requireVhost(g.Vhost), checkName("exchange", g.Exchange)); err != nil {
		return false, err
	}
	switch {
	case slices.Contains(u.TopicGrants, g):
		return false, nil
	case c.isConfiguredTopic(user, g.Vhost, g.Exchange):
		return false, errConfigured("what user %q may do on exchange %q", user, g.Exchange)
	}
	if err := auth.Check(auth.UserSpec{Name: user, TopicGrants: []auth.TopicGrant{g}}); err != nil {
		return false, refuse("%v", err)
	}
	if err := c.requireFormat2("topic permissions"); err != nil {
		return false, err
	}
	record := c.users[user].withoutTopics(g.Vhost, g.Exchange)
	record.TopicGrants = append(record.TopicGrants, g)
	return !slices.ContainsFunc(u.TopicGrants, onExchange(g.Vhost, g.Exchange)), ch.saveUser(user, record)
}

// DeleteTopicPermissions lets a user use every routing key on an exchange, or on
// all those of the vhost if exchange is "".
func (ch *Change) DeleteTopicPermissions(user, vhost, exchange string) error {
	c := ch.c
	u, err := c.requireUser(user)
	switch {
	case err != nil:
		return err
	case c.isConfiguredTopic(user, vhost, exchange):
		return errConfigured("a topic permission of user %q in vhost %q", user, vhost)
	case !slices.ContainsFunc(u.TopicGrants, onExchange(vhost, exchange)):
		return fault.New(fault.NotFound, "user %q has no such topic permission in vhost %q", user, vhost)
	}
	return ch.saveUser(user, c.users[user].withoutTopics(vhost, exchange))
}
