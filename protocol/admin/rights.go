package admin

import (
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// listRights says what the user may do with the name of the query, or else with any name.
// A page asks so that it offers nothing that would be refused.
func (c *call) listRights() error {
	list := []api.Rights{}
	for _, vhost := range c.vhosts() {
		access, err := c.broker.Auth().Access(c.user, vhost)
		if err != nil {
			continue // it only watches this one
		}
		may := access.OnSomeName
		if c.query.Has("name") {
			may = func(p auth.Permission) bool { return access.Probe(p, "name", c.query.Get("name")) == nil }
		}
		list = append(list, api.Rights{
			Vhost: vhost, Configure: may(auth.Configure), Write: may(auth.Write), Read: may(auth.Read), ConfigureAll: access.OnEveryName(auth.Configure),
		})
	}
	return c.answer(list)
}
