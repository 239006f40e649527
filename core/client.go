package core

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/topology"
	"github.com/cairnmq/cairn/persist"
)

const (
	// A client is not read from while it has this much on its way to the
	// disk, or this many bytes of replies that it has not read.
	maxInFlightBytes = 4 << 20
	maxUnreadReplies = 1 << 20
	// A unit with this much in memory-only messages is completed by a committer
	// although it stores nothing, so that the reader can parse the next meanwhile.
	handOverBytes = 128 << 10
	serialsAtOnce = 1024
)

// Client is one connection. Its methods belong to the connection's reader,
// except ReplyNow and Pump.
type Client struct {
	broker *Broker
	vhost  *vhost
	number uint64     // from 1, in order of arrival
	login  *auth.User // nil for a part of the broker
	user   string     // its ID
	access *auth.Access
	actor  audit.Actor
	outbox outbox
	// postponed belongs to the writer.
	postponed       postponements
	unawaitedValues int // the writer's too: see maxUnawaitedValues
	caller          persist.Caller

	endpoint    *Endpoint // nil unless it has been announced
	connectedAt int64
	connection  string // see name
	bridgeName  string // of the bridge that it is the target end of
	tokenExpiry *time.Timer
	// admitted says that it counts against quotas, with so many channels.
	admitted        bool
	countedChannels int

	unit     *unit // the work since the last submit
	unsynced bool
	sent     bool  // it has published or committed since its last reply
	now      int64 // of this read; 0 until it is needed
	// published counts the messages sent outside transactions since the last submit.
	published int

	routedCopies                   int64 // see Copies
	duplicateCopies, refusedCopies atomic.Int64

	stopping      atomic.Bool
	wasRefused    atomic.Bool
	inFlight      atomic.Int64 // units
	inFlightBytes atomic.Int64
	progress      chan struct{} // a unit has completed, or the writer has written

	sessions    map[*Session]struct{}   // changed under outbox.mu
	owned       map[*queueHost]struct{} // exclusive queues; vhost.mu guards it
	temporaries map[Temporary]struct{}  // and this
	clientID    string
	publisher   topology.From
	// connectionID is set by TakeOver, and so is gone, which closes with the client.
	connectionID string
	gone         chan struct{}
	migrates     bool // see Migrate
	sending      bool // a Producer's send is under way, and its unit is to stay open
	consumers    int
	holding      holding
	wildcards    wildcardUse
	router       router
	routed       routeKey

	nextSerial, serialsEnd uint64
	disconnected, closed   bool
}

// Connect is ConnectFrom for a user in this process.
func (b *Broker) Connect(user *auth.User, vhostName string) (*Client, error) {
	return b.ConnectFrom(user, vhostName, auth.Origin{})
}

// ConnectFrom admits a user who has logged in to a vhost. The audit trail shows where it is from.
func (b *Broker) ConnectFrom(user *auth.User, vhostName string, from auth.Origin) (*Client, error) {
	actor := audit.Actor{User: user.Name(), From: from.Addr, Protocol: from.Protocol}
	c, err := b.connect(user, vhostName)
	if err != nil {
		b.audit.Record(audit.Event{Actor: actor, Class: audit.Refusal, Action: audit.AccessRefused, Vhost: vhostName, Detail: err.Error()})
		return nil, err
	}
	c.actor, c.access.OnRefusal = actor, c.refused
	return c, nil
}

func (b *Broker) connect(user *auth.User, vhostName string) (*Client, error) {
	v := b.vhost(vhostName)
	if v == nil {
		return nil, errNoVhost(fault.NotAllowed, vhostName)
	}
	access, err := b.auth.Access(user, vhostName)
	if err != nil {
		return nil, err
	}
	c := b.newClient(v, access)
	c.login, c.user = user, user.ID()
	return c, nil
}

// ConnectAsBroker admits a part of the broker itself, with every permission.
func (b *Broker) ConnectAsBroker(vhostName string) (*Client, error) {
	v, err := b.definedVhost(vhostName)
	if err != nil {
		return nil, err
	}
	return b.newClient(v, auth.System(v.name)), nil
}

func (b *Broker) newClient(v *vhost, access *auth.Access) *Client {
	c := &Client{broker: b, vhost: v, number: b.lastClient.Add(1), access: access, progress: make(chan struct{}, 1)}
	c.outbox.wake.L, c.publisher.Connection = &c.outbox.mu, topology.Publisher(c.number)
	return c
}

// User is the name that the client logged in with.
func (c *Client) User() string {
	if c.login == nil {
		return c.user
	}
	return c.login.Name()
}

// Vhost is the name of the client's vhost.
func (c *Client) Vhost() string { return c.vhost.name }

func (c *Client) work() *unit {
	if c.unit == nil {
		c.unit = c.broker.newUnit(c)
	}
	return c.unit
}

func (c *Client) time() int64 {
	if c.now == 0 {
		c.now = c.broker.clock.Now()
	}
	return c.now
}

func (c *Client) nextID() MessageID {
	if c.nextSerial == c.serialsEnd {
		c.serialsEnd = c.broker.lastSerial.Add(serialsAtOnce) + 1
		c.nextSerial = c.serialsEnd - serialsAtOnce
	}
	c.nextSerial++
	return MessageID{Epoch: c.broker.epoch, Serial: c.nextSerial - 1}
}

// Flush submits the work of one socket read to the store. It waits while the client is too
// far ahead of the disk or of its own reading. After an error the connection
// is over.
func (c *Client) Flush() error {
	c.submit()
	if err := c.waitUntil(func() bool {
		return c.inFlightBytes.Load() <= maxInFlightBytes && c.outbox.unreadReplies() <= maxUnreadReplies
	}); err != nil {
		return err
	}
	if c.inFlight.Load() > 0 {
		return c.broker.store.WaitForRoom()
	}
	return c.broker.store.Err()
}

// AwaitsSync counts the publishes that the next Flush would store and then answer.
func (c *Client) AwaitsSync() int {
	if u := c.unit; u != nil && u.batch.Sync && len(u.replies) > 0 {
		return c.published
	}
	return 0
}

// flushIfLarge bounds a unit when a small read makes much work.
func (c *Client) flushIfLarge() error {
	if c.unit == nil || c.sending || c.unit.weight() < maxUnitBytes {
		return nil
	}
	return c.Flush()
}

func (c *Client) submit() {
	u := c.unit
	c.unit, c.now, c.published = nil, 0, 0
	if u == nil {
		return
	}
	u.storeProducers() // first, since the settlements may submit the sends in a part of their own
	u.applySettlements()
	c.broker.store.Stage(&u.batch)
	// A reply vouches for everything before it.
	answered := u.answered || len(u.replies) > 0
	c.unsynced = c.unsynced || u.unsynced
	u.batch.Sync = u.batch.Sync || c.unsynced && answered
	c.unsynced = c.unsynced && !u.batch.Sync
	if answered {
		if c.sent && c.broker.replicated {
			u.batch.ForceSync() // a leader that is cut off confirms nothing, stored or not
		}
		u.batch.Caller, c.sent = &c.caller, false
	}
	c.inFlightBytes.Add(u.weight())
	c.broker.inFlight.add(chargeForUnit(u.weight()))
	if c.inFlight.Add(1) > 1 || u.needsStore() || u.memoryOnly >= handOverBytes {
		c.broker.store.Submit(&u.batch, u.done)
	} else if c.broker.store.Err() == nil {
		u.complete()
	}
}

func (c *Client) completed(weight int64) {
	c.inFlightBytes.Add(-weight)
	c.broker.inFlight.add(-chargeForUnit(weight))
	c.inFlight.Add(-1)
	c.signalProgress()
}

func (c *Client) signalProgress() {
	select {
	case c.progress <- struct{}{}:
	default:
	}
}

func (c *Client) waitUntil(done func() bool) error {
	for !done() {
		if err := c.broker.store.Await(c.progress); err != nil {
			return err
		}
	}
	return nil
}

// Wait returns once all the client's work so far is durable and visible.
func (c *Client) Wait() error {
	c.submit()
	return c.waitUntil(func() bool { return c.inFlight.Load() == 0 })
}

// awaitDefinitions makes the next reply wait for the definitions that the
// store has been given, by this client or by one that it raced.
func (c *Client) awaitDefinitions() { c.work().ordered = true }

// BeginShutdown says that the client is about to be closed through no fault of
// its own, so that what it holds uses up no delivery. Any goroutine may
// call it.
func (c *Client) BeginShutdown() { c.stopping.Store(true) }

func (c *Client) isStopping() bool { return c.stopping.Load() || c.broker.stopping.Load() }

// Disconnect closes the client's sessions and deletes its exclusive queues.
func (c *Client) Disconnect() { c.disconnect(false) }

// Leave is Disconnect for a connection that its client has asked to end.
func (c *Client) Leave() { c.disconnect(true) }

func (c *Client) disconnect(inGoodOrder bool) {
	if c.disconnected {
		return
	}
	c.disconnected = true
	sessions := slices.Collect(maps.Keys(c.sessions))
	for _, s := range sessions {
		s.stopConsumers() // first, so that none is given what another returns
	}
	for _, part := range c.vhost.xa.AbortAll(c.number, c.connectionID) {
		part.abandon(c.work())
	}
	for _, s := range sessions {
		s.close(inGoodOrder)
	}
	c.StopWatchingTemporaries()
	c.vhost.deleteOwned(c)
	c.deleteTemporaryTopics()
	c.releaseClientID()
	c.awaitDefinitions()
}

// Reconnect lets a client that has left begin again, without its client id.
func (c *Client) Reconnect() {
	c.outbox.locked(func() { c.clientID = "" })
	c.disconnected, c.publisher.ClientID, c.routed = false, 0, routeKey{}
}

// Close ends the client once its replies have been let go. Pump then writes
// what is left and returns.
func (c *Client) Close() {
	if c.closed {
		return
	}
	c.closed = true
	c.unwatchToken()
	c.Disconnect()
	c.ReleaseQuota()
	_ = c.Wait() // if the store has failed, the replies must not be sent
	c.outbox.close()
	_, _ = c.HoldInput(0) // less is never refused
	c.broker.connections.remove(c)
	c.releaseConnectionID()
}
