package core

import (
	"cmp"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/settings"
)

// The permissions that it takes to set up a route which the broker then follows
// by itself. They are the same for a client's declaration and a user's policy.

// defaultExchangeAlias is the default exchange's name in a permission.
const defaultExchangeAlias = "amq.default"

// checkDestinationRights refuses a dead-letter route or an error queue that the
// user could not fill.
func checkDestinationRights(a *auth.Access, s *settings.Queue) error {
	var err error
	switch {
	case s.HasDeadLetter && s.HasDeadLetterKey:
		err = cmp.Or(a.Check(auth.Write, "exchange", cmp.Or(s.DeadLetterExchange, defaultExchangeAlias)),
			a.CheckForwardedTopic(s.DeadLetterExchange, s.DeadLetterKey))
	case s.HasDeadLetter:
		err = checkForwarding(a, s.DeadLetterExchange)
	}
	if err != nil || s.ErrorQueue == "" {
		return err
	}
	return cmp.Or(a.Check(auth.Configure, "queue", s.ErrorQueue), a.Check(auth.Write, "queue", s.ErrorQueue), checkVirtualTopic(a, s.ErrorQueue))
}

// checkForwarding is for a route into an exchange on which messages keep their
// routing keys. The exchange's type is not asked: it may be declared later.
func checkForwarding(a *auth.Access, exchange string) error {
	return cmp.Or(a.Check(auth.Write, "exchange", cmp.Or(exchange, defaultExchangeAlias)), a.CheckEveryTopic(exchange))
}

// checkVirtualTopic asks for what a binding would, if the name implies one.
func checkVirtualTopic(a *auth.Access, queueName string) error {
	topic, fed := virtualTopic(queueName)
	if !fed {
		return nil
	}
	return cmp.Or(a.Check(auth.Read, "exchange", message.TopicExchange), a.CheckTopic(auth.Read, message.TopicExchange, topic))
}

// checkTopics refuses a message for a topic exchange unless the client may use
// each of its routing keys, those of CC and BCC included.
func (c *Client) checkTopics(m *Message) error {
	for key := range m.RoutingKeys() {
		if err := c.access.CheckTopic(auth.Write, m.Exchange, key); err != nil {
			return err
		}
	}
	return nil
}
