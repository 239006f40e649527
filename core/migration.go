package core

import "github.com/cairnmq/cairn/core/message"

// Migrate marks a client of the broker's own as one that moves another broker's
// queues to their twins here, in a bridge's transactions. Such a message is no
// new publish: it enters only the queue that it is sent to, it is refused where
// it would push another out, and a dead letter can be replayed by its x-death.
func (c *Client) Migrate() { c.migrates = true }

// routeMigrated leaves out the keys of CC, whose copies the old broker has made.
func (c *Client) routeMigrated(a *message.Accepted) ([]*queueHost, error) {
	a.Message = a.Message.WithInheritedDeath()
	return c.route(&message.Accepted{Message: &Message{Exchange: a.Message.Exchange, RoutingKey: a.Message.RoutingKey}})
}

// needsRoom says whether the client's messages need a reservation to enter q.
func (c *Client) needsRoom(q *queueHost) bool {
	s := q.settings()
	return refusesWhenFull(s) || c.migrates && hasLengthLimit(s) && !s.Stream
}

// keepMigratedQueue counts a commit as a use of its queue, which could otherwise
// reach its x-expires while it is being filled.
func (t *Tx) keepMigratedQueue() {
	if t.session.client.migrates && len(t.sends) > 0 {
		for _, q := range t.sends[0].queues {
			q.update(func() { q.usage.at = q.now })
		}
	}
}
