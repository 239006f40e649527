package admin

// reload answers 200 if this node has reloaded. The others each say how it went.
func (c *call) reload() error {
	nodes, err := c.opts.Reload(c.r.Context())
	if err != nil {
		return badRequest("%v", err)
	}
	nodes[0].Node = c.node
	return c.answer(nodes)
}
