package client

import "crypto/rand"

// TryTemporary subscribes to a new temporary queue.
func (c *Client) TryTemporary() (*Subscription, error) { return c.temporary(false) }

// TryDirectReplies subscribes to replies that pass through no queue.
func (c *Client) TryDirectReplies() (*Subscription, error) {
	if err := c.protocol.Check(DirectReplyTo); err != nil {
		return nil, err
	}
	return c.temporary(true)
}

func (c *Client) temporary(direct bool) (s *Subscription, err error) {
	s = c.newSubscription("", Auto)
	s.from, err = c.driver.temporary(s.id, direct)
	return s, err
}

// Ask sends a request whose reply is to come to s. It gives the request's id, which
// it assigns as the protocol's clients do.
func (s *Subscription) Ask(to Destination, body string) (id string) {
	s.t.Helper()
	id, err := s.driver.ask(to, Message{Body: body, Mode: s.usual, ReplyTo: s.from})
	s.must("ask "+string(to), err)
	return id
}

// newRequestID is for the protocols in which an application makes up the id.
func newRequestID() string { return "request-" + rand.Text() }
