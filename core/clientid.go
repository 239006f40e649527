package core

import "github.com/cairnmq/cairn/core/fault"

// SetClientID gives the client the id that its durable subscriptions are kept under.
// If it is to be unique, the call is refused while another client of the vhost has
// that id uniquely. Clients that do not ask for that share ids with anyone.
func (c *Client) SetClientID(id string, unique bool) error {
	if c.clientID != "" {
		return fault.New(fault.WrongState, "this connection has the client id %q already", cut(c.clientID))
	}
	if v := c.vhost; unique {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.clientIDs[id] != nil {
			return fault.New(fault.ClientIDInUse, "another connection to vhost '%s' has the client id %q", v.name, cut(id))
		}
		v.clientIDs[id] = c
	}
	c.outbox.locked(func() { c.clientID = id }) // operators read it
	return nil
}

// ClientID is "" until it has been set.
func (c *Client) ClientID() string { return c.clientID }

func (c *Client) releaseClientID() {
	if v := c.vhost; c.clientID != "" {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.clientIDs[c.clientID] == c {
			delete(v.clientIDs, c.clientID)
		}
	}
}
