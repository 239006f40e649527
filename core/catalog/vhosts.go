package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/quota"
)

// The types of queue.
const (
	Classic = "classic"
	Quorum  = "quorum"
)

// vhostRecord is what the store holds for a vhost that has more than a name.
type vhostRecord struct {
	DefaultQueueType string `json:",omitempty"` // "" for classic
	VhostMetadata
	Quota quota.Quota `json:",omitempty"`
}

// VhostMetadata is what operators have noted about a vhost.
type VhostMetadata struct {
	Description string   `json:",omitempty"`
	Tags        []string `json:",omitempty"`
	Protected   bool     `json:",omitempty"` // from deletion
	// Tracing is RabbitMQ's flag. It has all the vhost's queues traced.
	Tracing bool `json:",omitempty"`
}

func (m VhostMetadata) isEmpty() bool {
	return m.Description == "" && len(m.Tags) == 0 && !m.Protected && !m.Tracing
}

// VhostMetadata gives a vhost's metadata. Its tags must not be changed.
func (c *Catalog) VhostMetadata(vhost string) VhostMetadata {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.vhosts[vhost].VhostMetadata
}

// VhostEdit changes a vhost's metadata. What is nil stays as it is.
type VhostEdit struct {
	Description        *string
	Tags               []string
	Protected, Tracing *bool
}

// EditVhost changes the metadata of a vhost that exists.
func (ch *Change) EditVhost(name string, edit VhostEdit) error {
	c := ch.c
	if err := c.requireVhost(name); err != nil {
		return err
	}
	record := c.vhosts[name]
	record.Description, record.Protected = *cmp.Or(edit.Description, &record.Description), *cmp.Or(edit.Protected, &record.Protected)
	record.Tracing = *cmp.Or(edit.Tracing, &record.Tracing)
	if edit.Tags != nil {
		record.Tags = slices.Clone(edit.Tags)
	}
	if !record.isEmpty() {
		if err := c.requireFormat2("a vhost's metadata"); err != nil {
			return err
		}
	}
	return ch.saveVhost(name, record)
}

func (c *Catalog) defaultQueueTypes() map[string]string {
	return c.queueTypesUnder(c.configuredQueueTypes)
}

func (c *Catalog) queueTypesUnder(configured map[string]string) map[string]string {
	types := map[string]string{}
	for name, record := range c.vhosts {
		types[name] = record.DefaultQueueType
	}
	maps.Copy(types, configured)
	return types
}

func (c *Catalog) tracedVhosts() map[string]bool {
	traced := map[string]bool{}
	for name, record := range c.vhosts {
		traced[name] = record.Tracing
	}
	return traced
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
	if err != nil || queueType == "" || queueType == c.defaultQueueType(name) {
		return created, err
	}
	record := c.vhosts[name]
	if record.DefaultQueueType = queueType; queueType == Classic {
		record.DefaultQueueType = ""
	}
	return created, ch.saveVhost(name, record)
}

func (ch *Change) saveVhost(name string, record vhostRecord) error {
	value := &record
	if record.DefaultQueueType == "" && record.isEmpty() && len(record.Quota) == 0 {
		if _, stored := ch.c.vhosts[name]; !stored {
			return nil
		}
		value = nil
	}
	ch.vhostsChanged = true
	err := save(ch.c.broker, core.DocumentVhost, ch.c.vhosts, name, value)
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

// ErrProtected refuses to delete a vhost whose metadata forbids that.
var ErrProtected = fault.New(fault.InUse, "the vhost is protected from deletion: lift that first")

// CheckDeleteVhost refuses a vhost that is protected or configured.
func (ch *Change) CheckDeleteVhost(name string) error {
	if ch.c.vhosts[name].Protected {
		return ErrProtected
	}
	if slices.Contains(ch.c.configuredVhosts, name) {
		return errConfigured("vhost %q", name)
	}
	return nil
}

// DeleteVhost deletes a vhost with its messages, permissions, policies and quota.
func (ch *Change) DeleteVhost(name string) error {
	if err := ch.CheckDeleteVhost(name); err != nil {
		return err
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
	return ch.saveVhost(vhost, vhostRecord{})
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
