package core

import (
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/topology"
)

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
		v.clientIDs[id], c.publisher.ClientID, c.routed = c, topology.ClientPublisher(id), routeKey{}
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

// TakeOver gives the client the id that its library keeps when it reconnects. If a
// connection of the same user still has that id, it is one that the client has lost. It
// is closed, through no fault of its consumers, and TakeOver returns once it has let go of
// everything and its work is durable.
func (c *Client) TakeOver(connectionID string) error {
	v := c.vhost
	key := c.user + "\x00" + connectionID
	c.gone = make(chan struct{})
	for {
		v.mu.Lock()
		old := v.connectionIDs[key]
		if old == nil {
			v.connectionIDs[key], c.connectionID = c, key
		}
		v.mu.Unlock()
		if old == nil {
			return nil
		}
		old.BeginShutdown()
		old.endpoint.Transport.ForceClose("its client has connected again")
		if err := c.broker.store.Await(old.gone); err != nil {
			return err
		}
	}
}

func (c *Client) releaseConnectionID() {
	if v := c.vhost; c.connectionID != "" {
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.connectionIDs, c.connectionID)
		close(c.gone)
	}
}
