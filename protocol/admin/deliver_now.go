package admin

import (
	"cmp"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// dueSelector takes the selector from the body, as a replay does, or from the query, as a delete does.
func (c *call) dueSelector() (string, error) {
	var body api.DeliverNow
	if err := cmp.Or(c.onlyParameters("selector"), c.readOnly(&body)); err != nil {
		return "", err
	}
	if body.Selector != "" && c.query.Has("selector") {
		return "", badRequest("the selector is given twice: put it in the body or in the query")
	}
	return cmp.Or(body.Selector, c.query.Get("selector")), nil
}

func (c *call) deliverNow() error {
	selector, err := c.dueSelector()
	if err != nil {
		return err
	}
	return c.as(c.path("vhost"), func(client *core.Client) error {
		due, err := client.DeliverNow(c.path("queue"), selector)
		if err != nil {
			return err
		}
		return c.answer(api.MadeDue{Due: due})
	})
}
