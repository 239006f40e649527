package core

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/props"
)

// Endpoint is what an adapter tells operators about a connection.
type Endpoint struct {
	Protocol    string // with its version: "AMQP 0-9-1", "STOMP 1.2"
	Peer, Local string // host:port
	TLS         bool
	Properties  props.Table // the client's description of itself

	HeartbeatSeconds, FrameMax int
	ChannelMax                 int // 0 if the protocol has no channels

	// Transport is the connection itself. Any goroutine may use it.
	Transport Transport
}

// GivenName is what the client calls its connection, or "". The Endpoint may be nil.
func (e *Endpoint) GivenName() string {
	if e != nil {
		if name, ok := e.Properties.Get("connection_name"); ok {
			return name.String()
		}
	}
	return ""
}

// Transport is a connection as an operator acts on it.
type Transport interface {
	// ForceClose tells the peer the reason and ends the connection, without
	// waiting for that.
	ForceClose(reason string)
	Received() int64
	Sent() int64
	// Blocked says whether an alarm holds back what it has published.
	Blocked() bool
}

// Channel is what an adapter tells operators about a session.
type Channel struct {
	Number                 int
	Prefetch               int // for each new consumer
	Confirm, Transactional bool
}

// ConnectionInfo is a connection now.
type ConnectionInfo struct {
	Endpoint
	Name, Vhost, User string
	ClientID          string
	ConnectedAt       int64 // epoch milliseconds
	Channels          []ChannelInfo
}

// Unacked counts the unsettled deliveries of all its channels.
func (k *ConnectionInfo) Unacked() (n int) {
	for _, ch := range k.Channels {
		n += ch.Unacked
	}
	return n
}

// ChannelInfo is a session now.
type ChannelInfo struct {
	Channel
	SharedPrefetch, Unacked, Consumers int
}

// ConsumerInfo is a consumer now.
type ConsumerInfo struct {
	ConsumerSpec
	Vhost, User string
	Connection  string // its name, or "" for a part of the broker
	ClientName  string // what the client calls its connection, or its client id
	Channel     int
	Unacked     int
	Active      bool // false while another consumer gets every message
}

// connectionTable is the clients that adapters have announced.
type connectionTable struct {
	mu      sync.Mutex
	clients map[*Client]struct{}
}

func (r *connectionTable) all() []*Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.clients))
}

func (r *connectionTable) size() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.clients)
}

func (r *connectionTable) remove(c *Client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.clients, c)
}

// Announce lists the client as a connection until it closes, unless a quota
// refuses that. Call it once, before the client does anything.
func (c *Client) Announce(e Endpoint) error {
	if err := c.broker.quotas.admit(c, e.ChannelMax > 0); err != nil {
		return c.refused("", err)
	}
	c.endpoint, c.connection, c.connectedAt = &e, e.Peer+" -> "+e.Local, c.broker.clock.Now()
	c.watchToken()
	r := &c.broker.connections
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clients == nil {
		r.clients = map[*Client]struct{}{}
	}
	r.clients[c] = struct{}{}
	return nil
}

// name is the connection's, as operators see it, or "" if it has not been announced.
func (c *Client) name() string { return c.connection }

// Describe replaces what operators see of the session.
func (s *Session) Describe(ch Channel) {
	s.client.outbox.mu.Lock()
	defer s.client.outbox.mu.Unlock()
	s.channel = ch
}

// Connections lists the connections of all vhosts, in no order.
func (b *Broker) Connections() []ConnectionInfo {
	clients := b.connections.all()
	list := make([]ConnectionInfo, len(clients))
	for i, c := range clients {
		list[i] = ConnectionInfo{*c.endpoint, c.name(), c.vhost.name, c.User(), "", c.connectedAt, c.channels()}
		c.outbox.locked(func() { list[i].ClientID = c.clientID })
	}
	return list
}

func (c *Client) channels() []ChannelInfo {
	c.outbox.mu.Lock()
	defer c.outbox.mu.Unlock()
	list := make([]ChannelInfo, 0, len(c.sessions))
	for s := range c.sessions {
		list = append(list, ChannelInfo{s.channel, int(s.prefetch.Load()), s.unsettled.size(), len(s.consumers)})
	}
	slices.SortFunc(list, func(a, b ChannelInfo) int { return cmp.Compare(a.Number, b.Number) })
	return list
}

// Consumers lists the consumers of a queue, or of the whole vhost if name is "".
// Prefetch is the one in effect.
func (b *Broker) Consumers(vhostName, name string) (list []ConsumerInfo) {
	for _, q := range b.queuesNamed(vhostName, name) {
		q.locked(func() {
			for state := range q.state.Consumers() {
				k := consumerOf(state)
				c := k.session.client
				info := ConsumerInfo{k.spec, vhostName, c.User(), c.name(), "", 0, state.Unsettled(), q.state.IsActive(state)}
				c.outbox.locked(func() {
					info.Channel, info.ClientName = k.session.channel.Number, cmp.Or(c.endpoint.GivenName(), c.clientID)
				})
				info.Queue, info.Prefetch, info.Sink = q.name, b.limits.Load().capPrefetch(k.spec.Prefetch), nil
				list = append(list, info)
			}
		})
	}
	return list
}

// EnforcePermissions closes each connection whose user has lost its vhost, or
// the right to read a queue that it consumes. Call it after users have changed:
// every other right is checked at each use.
func (b *Broker) EnforcePermissions() {
	for _, c := range b.connections.all() {
		if err := c.stillAllowed(); err != nil {
			c.endpoint.Transport.ForceClose(err.Error())
		}
	}
	b.widenWildcards()
}

func (c *Client) stillAllowed() error {
	if c.login == nil {
		return nil
	}
	if _, err := c.broker.auth.Access(c.login, c.vhost.name); err != nil {
		return err
	}
	c.outbox.mu.Lock()
	defer c.outbox.mu.Unlock()
	for s := range c.sessions {
		for k := range s.consumers {
			if k.isHead() {
				if err := k.wildcard.stillAllowed(); err != nil {
					return err
				}
			} else if err := c.checkQueue(auth.Read, k.queue.name); err != nil && !k.queue.reply {
				return err
			}
		}
	}
	return nil
}
