package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
)

// The types of queue.
const (
	Classic = "classic"
	Quorum  = "quorum"
)

// vhostRecord is what the store holds for a vhost whose default queue type is not
// classic.
type vhostRecord struct{ DefaultQueueType string }

func (c *Catalog) defaultQueueTypes() map[string]string {
	types := map[string]string{}
	for name, record := range c.vhosts {
		types[name] = record.DefaultQueueType
	}
	maps.Copy(types, c.configuredQueueTypes)
	return types
}

// DefaultQueueType gives the type of a vhost's new queues that name none.
func (c *Catalog) DefaultQueueType(vhost string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.defaultQueueType(vhost)
}

func (c *Catalog) defaultQueueType(vhost string) string {
	return cmp.Or(c.configuredQueueTypes[vhost], c.vhosts[vhost].DefaultQueueType, Classic)
}

// PutVhost is CreateVhost, and then sets the default queue type unless that is "".
func (ch *Change) PutVhost(name, creator, queueType string) (created bool, err error) {
	c := ch.c
	switch configured := c.configuredQueueTypes[name]; {
	case queueType != "" && queueType != Classic && queueType != Quorum:
		return false, refuse("the default queue type is %.32q, and must be classic or quorum", queueType)
	case queueType != "" && configured != "" && queueType != configured:
		return false, errConfigured("the default queue type of vhost %q", name)
	case queueType == Quorum && configured == "":
		if err := c.requireFormat2("a vhost's default queue type"); err != nil {
			return false, err
		}
	}
	created, err = ch.CreateVhost(name, creator)
	switch {
	case err != nil, queueType == "", queueType == c.defaultQueueType(name):
		return created, err
	case queueType == Classic:
		return created, ch.saveVhost(name, nil)
	}
	return created, ch.saveVhost(name, &vhostRecord{queueType})
}

func (ch *Change) saveVhost(name string, record *vhostRecord) error {
	err := save(ch.c.broker, core.DocumentVhost, ch.c.vhosts, name, record)
	ch.c.broker.SetDefaultQueueTypes(ch.c.defaultQueueTypes())
	return err
}

// CreateVhost makes a vhost unless it exists, and gives its creator every
// permission in it.
func (ch *Change) CreateVhost(name, creator string) (created bool, err error) {
	c := ch.c
	if c.broker.HasVhost(name) {
		return false, nil
	}
	if err := checkName("vhost", name); err != nil {
		return false, err
	}
	if err := ch.forgetVhost(name); err != nil { // a crash may have cut a deletion short
		return false, err
	}
	if err := c.broker.CreateVhost(name); err != nil {
		return false, err
	}
	if u, ok := c.user(creator); ok && !u.AllVhosts {
		_, err = ch.PutPermission(creator, everything(name))
	}
	return true, err
}

// DeleteVhost deletes a vhost with its messages, permissions and policies.
func (ch *Change) DeleteVhost(name string) error {
	if slices.Contains(ch.c.configuredVhosts, name) {
		return errConfigured("vhost %q", name)
	}
	if err := ch.c.broker.DeleteVhost(name); err != nil {
		return err
	}
	return ch.forgetVhost(name)
}

func (ch *Change) forgetVhost(vhost string) error {
	for name, record := range ch.c.users {
		if grantIn(record.Grants, vhost) != nil || slices.ContainsFunc(record.TopicGrants, onExchange(vhost, "")) {
			if err := ch.saveUser(name, record.withoutGrant(vhost).withoutTopics(vhost, "")); err != nil {
				return err
			}
		}
	}
	for key, p := range ch.c.policies {
		if p.Vhost == vhost {
			if err := ch.savePolicy(key, nil); err != nil {
				return err
			}
		}
	}
	if _, stored := ch.c.vhosts[vhost]; stored {
		return ch.saveVhost(vhost, nil)
	}
	return nil
}

func (c *Catalog) requireVhost(name string) error {
	if !c.broker.HasVhost(name) {
		return fault.New(fault.NotFound, "there is no vhost %q", name)
	}
	return nil
}

func everything(vhost string) auth.Grant {
	return auth.Grant{Vhost: vhost, Configure: ".*", Write: ".*", Read: ".*"}
}
