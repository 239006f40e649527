package admin

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func (s *service) vhostMetadata(name string) api.VhostMetadata {
	m := s.opts.Catalog.VhostMetadata(name)
	return api.VhostMetadata{
		Description: m.Description, Tags: append(api.Tags{}, m.Tags...), DefaultQueueType: s.opts.Catalog.DefaultQueueType(name), Protected: m.Protected,
	}
}

func (s *service) vhostJSON(name string) api.Vhost {
	metadata := s.vhostMetadata(name)
	out := api.Vhost{Name: name, VhostMetadata: metadata, Metadata: metadata, ClusterState: map[string]string{s.node: "running"}}
	out.Tracing = s.opts.Catalog.VhostMetadata(name).Tracing
	out.Usage = api.Usage(s.broker.VhostUsage(name))
	var sum core.QueueStats
	for _, q := range s.broker.Queues(name, "") {
		addCounts(&sum, &q.QueueStats)
	}
	out.QueueTotals, out.MessageStats = queueTotals(&sum), messageStats(&sum)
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
	if name := cmp.Or(v.DefaultQueueType, v.Metadata.DefaultQueueType); name != "undefined" {
		return name
	}
	return ""
}

func vhostEdit(v *api.VhostSpec) catalog.VhostEdit {
	edit := catalog.VhostEdit{
		Description: cmp.Or(v.Description, v.Metadata.Description), Tags: v.Tags,
		Protected: cmp.Or(v.Protected, v.Metadata.Protected), Tracing: v.Tracing,
	}
	if edit.Tags == nil {
		edit.Tags = v.Metadata.Tags
	}
	return edit
}

func (c *call) putVhost() error {
	var body api.VhostSpec
	if err := c.read(&body); err != nil {
		return err
	}
	c.event.Vhost = c.path("name")
	return c.edit(func(ch *catalog.Change) (bool, error) {
		created, err := ch.PutVhost(c.path("name"), c.user.ID(), defaultQueueType(&body))
		if err != nil {
			return false, err
		}
		return created, ch.EditVhost(c.path("name"), vhostEdit(&body))
	})
}

// protectVhost turns a vhost's protection from deletion on or off.
func protectVhost(on bool) handler {
	return func(c *call) error {
		return c.edit(func(ch *catalog.Change) (bool, error) {
			return false, ch.EditVhost(c.path("vhost"), catalog.VhostEdit{Protected: &on})
		})
	}
}

func (c *call) deleteVhost() error {
	messages := c.vhostJSON(c.path("vhost")).Messages
	return c.edit(func(ch *catalog.Change) (bool, error) {
		if err := ch.DeleteVhost(c.path("vhost")); err != nil {
			return false, vhostRefusal(err)
		}
		c.event.Count = messages
		return false, c.deleteShovelsOf(c.path("vhost"))
	})
}

func vhostRefusal(err error) error {
	if errors.Is(err, catalog.ErrProtected) {
		return refuse(http.StatusPreconditionFailed, "precondition_failed", "%v", err)
	}
	return err
}
