// Package client is a small messaging client that reads the same over every
// protocol, so that a scenario is written once. It belongs to the conformance
// suite and is not offered as Go API.
//
// Every call returns once the broker has handled it. Methods fail the test on
// an error, except those named Try..., which return it. They skip the test if the
// protocol lacks a Feature that they need. A Client is used by one goroutine at a time.
package client

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"
)

// Endpoint says where a broker listens and how to log in to it.
type Endpoint struct {
	AMQP, STOMP           string // host:port, or empty; they take AMQP 1.0 and OpenWire too
	HTTP                  string // host:port of the API, where a test needs it
	User, Password, Vhost string
	Patience              time.Duration // the longest wait for any one answer
	Transient             bool          // messages whose Mode is Usual are transient
	ClientID              string        // JMS's; made up if it is empty
	Restarted             bool          // the broker has had an earlier life: see Delivery.HasCount
	// HasDeliveryLimit tells OpenWire what its poison ack will mean on a queue.
	HasDeliveryLimit func(queue string) bool
}

// Addr gives the address that takes a protocol.
func (e Endpoint) Addr(p Protocol) string {
	if p == AMQP || p == AMQP10 {
		return e.AMQP
	}
	return e.STOMP
}

func writeWithin(socket *net.TCPConn, patience time.Duration, data []byte) error {
	if err := socket.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := socket.Write(data)
	return err
}

func (e Endpoint) dial(addr string) (*net.TCPConn, error) {
	socket, err := net.DialTimeout("tcp", addr, e.Patience)
	if err != nil {
		return nil, err
	}
	return socket.(*net.TCPConn), nil
}

// driver is one protocol's way to do each thing.
type driver interface {
	declare(queue string, settings Table) error
	send(to Destination, messages []Message) error
	sendUnanswered(to Destination, m Message) error
	ask(to Destination, m Message) (id string, err error)
	temporary(id string, direct bool) (Destination, error) // and subscribes to it
	subscribe(id string, from Destination, o Options) error
	unsubscribe(id string) error
	leave(id string) error
	next(id string, patience time.Duration) (Delivery, error)
	ack(d Delivery) error
	ackUnanswered(d Delivery) error
	nack(d Delivery, requeue bool) error
	fail(d Delivery, errorName string) error
	recover(id string) error
	begin() error
	commit() error
	rollback() error
	rollbackWith(d Delivery, errorName string) error
	roundTrip() error
	disconnect() error
	hangUp() error // stop writing with no goodbye, and wait for the broker to close
	abandon()
}

// Client is one connection with one session.
type Client struct {
	t             testing.TB
	protocol      Protocol
	driver        driver
	patience      time.Duration
	usual         Mode
	restarted     bool
	subscriptions int
	xid           string // of the open branch
}

var drivers = map[Protocol]func(Endpoint) (driver, error){
	AMQP: openAMQP, STOMP: openSTOMP, OpenWire: openOpenWire, AMQP10: openAMQP10,
}

// Dial connects and logs in. The connection is dropped when the test ends.
func Dial(t testing.TB, p Protocol, e Endpoint) (*Client, error) {
	d, err := drivers[p](e)
	if err != nil {
		return nil, err
	}
	t.Cleanup(d.abandon)
	c := &Client{t: t, protocol: p, driver: d, patience: e.Patience, usual: Persistent, restarted: e.Restarted}
	if e.Transient {
		c.usual = Transient
	}
	return c, nil
}

// Protocol is what the client speaks.
func (c *Client) Protocol() Protocol { return c.protocol }

// SkipIfUnsupported ends a test whose protocol cannot express it.
func SkipIfUnsupported(t testing.TB, err error) {
	t.Helper()
	if lack, ok := errors.AsType[*Unsupported](err); ok {
		t.Skip(lack)
	}
}

func (c *Client) must(what string, err error) {
	c.t.Helper()
	SkipIfUnsupported(c.t, err)
	if err != nil {
		c.t.Fatalf("%s: %v", what, err)
	}
}

// TryDeclare creates a durable queue with the given "x-" settings.
func (c *Client) TryDeclare(queue string, settings Table) error {
	return c.driver.declare(queue, settings)
}

// TryPublish sends the messages without waiting between them, and then waits
// until the broker has accepted them all.
func (c *Client) TryPublish(to Destination, messages ...Message) error {
	messages = slices.Clone(messages)
	for i := range messages {
		if err := c.protocol.CanSend(to, messages[i]); err != nil {
			return err
		}
		messages[i].Mode = cmp.Or(messages[i].Mode, c.usual)
	}
	return c.driver.send(to, messages)
}

// Publish is TryPublish for messages that must be accepted.
func (c *Client) Publish(to Destination, messages ...Message) {
	c.t.Helper()
	c.must("send to "+string(to), c.TryPublish(to, messages...))
}

// TrySend publishes one plain message for each body.
func (c *Client) TrySend(to Destination, bodies ...string) error {
	messages := make([]Message, len(bodies))
	for i, body := range bodies {
		messages[i].Body = body
	}
	return c.TryPublish(to, messages...)
}

// Send is TrySend for messages that must be accepted.
func (c *Client) Send(to Destination, bodies ...string) {
	c.t.Helper()
	c.must("send to "+string(to), c.TrySend(to, bodies...))
}

// TrySubscribe starts a consumer. Over AMQP, a topic or an exchange is read
// through a private queue whose binding carries the selector.
func (c *Client) TrySubscribe(from Destination, o Options) (*Subscription, error) {
	if err := c.protocol.canSubscribe(from, o); err != nil {
		return nil, err
	}
	s := c.newSubscription(from, o.Ack)
	return s, c.driver.subscribe(s.id, from, o)
}

func (c *Client) newSubscription(from Destination, mode AckMode) *Subscription {
	c.subscriptions++
	return &Subscription{Client: c, id: "s" + strconv.Itoa(c.subscriptions), from: from, mode: mode}
}

// Subscribe is TrySubscribe for a consumer that must be accepted.
func (c *Client) Subscribe(from Destination, o Options) *Subscription {
	c.t.Helper()
	s, err := c.TrySubscribe(from, o)
	c.must("subscribe to "+string(from), err)
	return s
}

// TryAck acknowledges d, inside the open transaction if there is one.
func (c *Client) TryAck(d Delivery) error { return c.driver.ack(d) }

// Ack acknowledges each delivery in turn.
func (c *Client) Ack(deliveries ...Delivery) {
	c.t.Helper()
	for _, d := range deliveries {
		c.must("ack", c.TryAck(d))
	}
}

// AckUnanswered acknowledges d outside any transaction. Unlike most calls
// it asks for no answer, and so returns before the broker has handled it.
func (c *Client) AckUnanswered(d Delivery) {
	c.t.Helper()
	c.must("ack", c.driver.ackUnanswered(d))
}

// Requeue is a nack that asks for redelivery.
func (c *Client) Requeue(d Delivery) {
	c.t.Helper()
	c.must("nack with requeue", c.driver.nack(d, true))
}

// Reject is a nack that asks for no redelivery.
func (c *Client) Reject(d Delivery) {
	c.t.Helper()
	c.must("nack without requeue", c.driver.nack(d, false))
}

// TryFail fails a delivery and names the error.
func (c *Client) TryFail(d Delivery, errorName string) error { return c.driver.fail(d, errorName) }

// Fail is TryFail where it must be accepted.
func (c *Client) Fail(d Delivery, errorName string) {
	c.t.Helper()
	c.must("fail", c.TryFail(d, errorName))
}

// Begin opens a transaction, which sends and acks then belong to.
func (c *Client) Begin() {
	c.t.Helper()
	c.must("begin", c.driver.begin())
}

// TryCommit commits the open transaction. A refusal ends the client's consumers.
func (c *Client) TryCommit() error { return c.closeIfRefused(c.driver.commit()) }

// closeIfRefused does for a JMS session what the broker does for the others.
func (c *Client) closeIfRefused(err error) error {
	if _, refused := errors.AsType[*Refusal](err); refused && c.protocol.IsJMS() {
		_ = c.driver.disconnect() // the refusal says more
	}
	return err
}

// Commit is TryCommit where it must succeed.
func (c *Client) Commit() {
	c.t.Helper()
	c.must("commit", c.TryCommit())
}

// TryRollback rolls the open transaction back.
func (c *Client) TryRollback() error { return c.driver.rollback() }

// Rollback is TryRollback where it must succeed.
func (c *Client) Rollback() {
	c.t.Helper()
	c.must("roll back", c.TryRollback())
}

// RollbackWith rolls back and names the error that working on d raised.
func (c *Client) RollbackWith(d Delivery, errorName string) {
	c.t.Helper()
	c.must("roll back with an error", c.driver.rollbackWith(d, errorName))
}

// RoundTrip asks the broker something that changes nothing.
func (c *Client) RoundTrip() {
	c.t.Helper()
	c.must("round trip", c.driver.roundTrip())
}

// Close says goodbye as the protocol asks.
func (c *Client) Close() {
	c.t.Helper()
	c.must("disconnect", c.driver.disconnect())
}

// Die ends the connection as a killed process would, and waits until the
// broker has noticed.
func (c *Client) Die() {
	c.t.Helper()
	c.must("hang up", c.driver.hangUp())
}
