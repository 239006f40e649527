package admin

import (
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func (c *call) trace() error {
	id := strings.TrimSpace(c.query.Get("id"))
	if id == "" {
		return badRequest("give id: a message's id, its sender's id or its correlation id")
	}
	return c.as(c.path("vhost"), func(client *core.Client) error {
		stories, more, err := client.Trace(id)
		if err != nil {
			return err
		}
		out := api.Trace{Events: []api.TraceEvent{}, Partial: more}
		for _, story := range stories {
			out.Partial = out.Partial || story.Partial
			for _, e := range story.Events {
				out.Events = append(out.Events, api.TraceEvent{
					MessageID: story.ID.String(), At: e.At, Event: e.Kind.String(), Queue: e.Queue, To: e.To,
					User: e.User, Connection: e.Connection, Consumer: e.Consumer, Bridge: e.Bridge, Exchange: e.Exchange, RoutingKey: e.RoutingKey,
					Reason: e.Reason, Error: e.Error, Delivery: e.Delivery, DueAt: e.DueAt,
				})
			}
		}
		return c.answer(out)
	})
}
