package admin

import (
	"slices"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// topicPermissions gives those that the path selects.
func (c *call) topicPermissions() []api.TopicPermission {
	list := []api.TopicPermission{}
	user, exchange := c.path("user"), c.path("name")
	for _, p := range c.opts.Catalog.TopicPermissions() {
		if c.inScope(p.Vhost) && (user == "" || user == p.User) && (exchange == "" || exchange == p.Exchange) {
			list = append(list, api.TopicPermission{
				User: p.User, Vhost: p.Vhost, Exchange: p.Exchange, Write: p.Write, Read: p.Read, Configured: p.Configured,
			})
		}
	}
	return list
}

func (c *call) listTopicPermissions() error {
	list := c.topicPermissions()
	switch user, vhost := c.path("user"), c.path("vhost"); {
	case user != "" && !slices.ContainsFunc(c.users(), c.isPathUser):
		return c.errNoUser()
	case user != "" && vhost != "" && len(list) == 0:
		return notFound("user %q has no such topic permission in vhost %q", user, vhost)
	}
	return answerList(c, list, func(p *api.TopicPermission) (string, string) { return p.Vhost, p.User })
}

func topicGrantOf(p *api.TopicPermission) auth.TopicGrant {
	return auth.TopicGrant{Vhost: p.Vhost, Exchange: p.Exchange, Write: p.Write, Read: p.Read}
}

func (c *call) putTopicPermission() error {
	var body api.TopicPermission
	if err := c.readWith(&body, "exchange", "write", "read"); err != nil {
		return err
	}
	body.Vhost = c.path("vhost")
	// RabbitMQ answers 201 only for a user's first in the vhost.
	another := c.speaksRabbitMQ(c.r) && len(c.topicPermissions()) > 0
	return c.edit(func(ch *catalog.Change) (bool, error) {
		created, err := ch.PutTopicPermission(c.path("user"), topicGrantOf(&body))
		return created && !another, err
	})
}

func (c *call) deleteTopicPermissions() error {
	return c.edit(func(ch *catalog.Change) (bool, error) {
		return false, ch.DeleteTopicPermissions(c.path("user"), c.path("vhost"), c.path("name"))
	})
}
