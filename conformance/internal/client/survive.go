package client

import "cmp"

// These are for tests in which the broker may die under a client at any moment.

// TryBegin opens a transaction.
func (c *Client) TryBegin() error { return c.driver.begin() }

// TryNext waits for the next delivery.
func (s *Subscription) TryNext() (Delivery, error) {
	d, err := s.driver.next(s.id, s.patience)
	d.cumulative = s.mode == Cumulative
	d.flagInCount = s.restarted && !s.protocol.Has(CountAfterRestart)
	return d, err
}

// TryPublishUnanswered sends a message outside any transaction, and asks for no
// confirm. Over AMQP it uses the channel that the client's acks use.
func (c *Client) TryPublishUnanswered(to Destination, m Message) error {
	if err := c.protocol.CanSend(to, m); err != nil {
		return err
	}
	m.Mode = cmp.Or(m.Mode, c.usual)
	return c.driver.sendUnanswered(to, m)
}

// TryAckUnanswered is AckUnanswered with its error.
func (c *Client) TryAckUnanswered(d Delivery) error { return c.driver.ackUnanswered(d) }

// TryReject is Reject with its error.
func (c *Client) TryReject(d Delivery) error { return c.driver.nack(d, false) }

// TryRequeue is Requeue with its error.
func (c *Client) TryRequeue(d Delivery) error { return c.driver.nack(d, true) }

// TryLeave ends the subscription so that its unacknowledged messages go back,
// and keeps the connection. Over AMQP that takes closing the channel, which ends
// the client's other subscriptions too.
func (s *Subscription) TryLeave() error { return s.driver.leave(s.id) }

// TryClose is Close with its error.
func (c *Client) TryClose() error { return c.driver.disconnect() }

// Abandon closes the socket at once, so that a call in progress fails. Unlike
// the other methods it may be called from any goroutine.
func (c *Client) Abandon() { c.driver.abandon() }
