package admin

import (
	"cmp"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// exchangeName gives the exchange that a path means by name.
func exchangeName(name string) string {
	if name == "amq.default" {
		return ""
	}
	return name
}

func exchangeJSON(x *core.ExchangeInfo) api.Exchange {
	out := api.Exchange{ExchangeSpec: api.ExchangeSpec{
		Name: x.Name, Vhost: x.Vhost, Type: x.Type, Durable: x.Durable, AutoDelete: x.AutoDelete, Internal: x.Internal,
		Arguments: tableJSON(x.Args),
	}, Alternate: x.Alternate}
	if x.Policy != nil {
		out.Policy = x.Policy.Name
	}
	return out
}

func (c *call) listExchanges() error {
	var list []api.Exchange
	for _, vhost := range c.vhosts() {
		for _, x := range c.broker.Exchanges(vhost) {
			list = append(list, exchangeJSON(&x))
		}
	}
	return answerList(c, list, func(x *api.Exchange) (string, string) { return x.Vhost, x.Name })
}

func (c *call) findExchange(name string) (*core.ExchangeInfo, error) {
	all := c.broker.Exchanges(c.path("vhost"))
	if i := slices.IndexFunc(all, func(x core.ExchangeInfo) bool { return x.Name == exchangeName(name) }); i >= 0 {
		return &all[i], nil
	}
	return nil, notFound("there is no exchange %q in vhost %q", name, c.path("vhost"))
}

func (c *call) getExchange() error {
	x, err := c.findExchange(c.path("exchange"))
	if err != nil {
		return err
	}
	return c.answer(c.columnsOf(exchangeJSON(x)))
}

func (s *service) declareExchange(client *core.Client, spec api.ExchangeSpec) error {
	if spec.Type == "" {
		return badRequest("an exchange needs a type, such as direct, fanout, topic or headers")
	}
	args, err := s.table("arguments", spec.Arguments)
	if err != nil {
		return err
	}
	return client.DeclareExchange(core.ExchangeSpec{
		Name: spec.Name, Type: spec.Type, Durable: spec.Durable, AutoDelete: spec.AutoDelete, Internal: spec.Internal, Args: args,
	})
}

func (c *call) putExchange() error {
	spec := api.ExchangeSpec{Durable: true}
	if err := c.read(&spec); err != nil {
		return err
	}
	spec.Name = exchangeName(c.path("exchange"))
	_, missing := c.findExchange(spec.Name)
	return c.change(missing != nil, func(client *core.Client) error { return c.declareExchange(client, spec) })
}

func (c *call) deleteExchange() error {
	x, missing := c.findExchange(c.path("exchange"))
	ifUnused, flagErr := c.flag("if-unused")
	if err := cmp.Or(missing, c.onlyParameters("if-unused"), flagErr); err != nil {
		return err
	}
	return c.change(false, func(client *core.Client) error { return client.DeleteExchange(x.Name, ifUnused) })
}
