package admin

import (
	"cmp"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

func (c *call) listSubscriptions() error {
	var list []api.Subscription
	for _, vhost := range c.vhosts() {
		for _, s := range c.broker.Subscriptions(vhost) {
			q := &s.QueueStats
			list = append(list, api.Subscription{
				Vhost: vhost, Name: cmp.Or(s.Name, q.Name), ClientID: s.ClientID, Queue: q.Name,
				Exchange: s.Exchange, Topics: append([]string{}, s.Keys...), Selector: s.Selector,
				Depth: depthOf(q), Consumers: q.Consumers, OldestAge: ageOf(q.OldestAt).Milliseconds(),
			})
		}
	}
	return answerList(c, list, func(s *api.Subscription) (string, string) { return s.Vhost, s.Name })
}
