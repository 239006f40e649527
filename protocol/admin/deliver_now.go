package admin

import (
	"cmp"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// deliverNow takes its selector from the body, as a replay does, or from the query, as a delete does.
func (c *call) deliverNow() error {
	var body api.DeliverNow
	if err := cmp.Or(c.onlyParameters("selector"), c.readOnly(&body)); err != nil {
		return err
	}
	if body.Selector != "" && c.query.Has("selector") {
		return badRequest("the selector is given twice: put it in the body or in the query")
	}
	return c.as(c.path("vhost"), func(client *core.Client) error {
		due, err := client.DeliverNow(c.path("queue"), cmp.Or(body.Selector, c.query.Get("selector")))
		if err != nil {
			return err
		}
		return c.answer(api.MadeDue{Due: due})
	})
}
