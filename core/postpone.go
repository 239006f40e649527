package core

// Postponed is an auto-ack delivery that its Sink could not write yet, because the client's
// protocol has a window. It belongs to the writer's goroutine. If that ends first, the
// message goes back to its queue.
type Postponed struct {
	client     *Client
	settlement settlement
}

// postponements are a connection's. They belong to its writer.
type postponements struct {
	waiting map[*Postponed]struct{}
	written []settlement // since the last flush
}

// Postpone is for Sink.Deliver. It keeps an auto-ack delivery from being settled when that returns.
func (d *Delivery) Postpone() *Postponed {
	item := d.item
	p := &Postponed{item.consumer.session.client, settlement{consumer: item.consumer, entry: item.entry}}
	all := &p.client.postponed
	if all.waiting == nil {
		all.waiting = map[*Postponed]struct{}{}
	}
	item.kind, all.waiting[p] = outPostponed, struct{}{}
	return p
}

// Written says that all of the delivery is in the Wire. It is settled when that is flushed.
func (p *Postponed) Written() {
	all := &p.client.postponed
	delete(all.waiting, p)
	all.written = append(all.written, p.settlement)
}

// Return says that it never will be.
func (p *Postponed) Return(outcome Outcome, errorName string) {
	delete(p.client.postponed.waiting, p)
	p.settlement.errorName = errorName
	p.client.settlePostponed([]settlement{p.settlement}, outcome)
}

func (c *Client) settlePostponed(settlements []settlement, outcome Outcome) {
	if len(settlements) == 0 {
		return
	}
	u := c.broker.newUnit(nil)
	for _, s := range settlements {
		s.outcome = outcome
		u.settlements = append(u.settlements, s)
	}
	u.submit()
}

// settleFlushed acks those that have been written.
func (c *Client) settleFlushed() {
	c.settlePostponed(c.postponed.written, Accepted)
	c.postponed.written = nil
}

// returnPostponed is for a writer that has ended.
func (c *Client) returnPostponed() {
	var unwritten []settlement
	for p := range c.postponed.waiting {
		unwritten = append(unwritten, p.settlement)
	}
	c.settlePostponed(unwritten, Unseen)
	c.settlePostponed(c.postponed.written, Released) // the flush has failed, perhaps after them
	c.postponed = postponements{}
}
