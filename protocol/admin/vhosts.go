package admin

import (
	"cmp"
	"encoding/json"

	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func (s *service) vhostJSON(name string) api.Vhost {
	out := api.Vhost{Name: name, DefaultQueueType: s.opts.Catalog.DefaultQueueType(name)}
	for _, q := range s.broker.Queues(name, "") {
		addDepth(&out.Depth, &q.QueueStats)
	}
	return out
}

func (c *call) listVhosts() error {
	var list []api.Vhost
	for _, name := range c.vhosts() {
		list = append(list, c.vhostJSON(name))
	}
	return answerList(c, list, func(v *api.Vhost) (string, string) { return "", v.Name })
}

func (c *call) getVhost() error { return c.answer(c.columnsOf(c.vhostJSON(c.path("vhost")))) }

// defaultQueueType gives "" if the vhost names none. RabbitMQ's exports have it
// among the metadata, and some of its releases write "undefined" for none.
func defaultQueueType(v *api.VhostSpec) string {
	var nested string
	_ = json.Unmarshal(v.Metadata["default_queue_type"], &nested) // it may be absent
	if name := cmp.Or(v.DefaultQueueType, nested); name != "undefined" {
		return name
	}
	return ""
}

func (c *call) putVhost() error {
	var body api.VhostSpec
	if err := c.read(&body); err != nil {
		return err
	}
	return c.edit(func(ch *catalog.Change) (bool, error) {
		return ch.PutVhost(c.path("name"), c.user.Name(), defaultQueueType(&body))
	})
}

func (c *call) deleteVhost() error {
	return c.edit(func(ch *catalog.Change) (bool, error) { return false, ch.DeleteVhost(c.path("vhost")) })
}
