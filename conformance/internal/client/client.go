// Package client is a small messaging client that reads the same over AMQP and
// STOMP, so that a scenario is written once. It belongs to the conformance
// suite and is not offered as Go API.
//
// Every call returns once the broker has handled it. Methods fail the test on
// an error, except those named Try..., which return it. A Client is used by one
// goroutine at a time.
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
	AMQP, STOMP           string // host:port; empty if the broker lacks the protocol
	HTTP                  string // host:port of the API, where a test needs it
	User, Password, Vhost string
	Patience              time.Duration // the longest wait for any one answer
	Transient             bool          // messages whose Mode is Usual are transient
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
	driver        driver
	patience      time.Duration
	usual         Mode
	subscriptions int
}

// Dial connects and logs in. The connection is dropped when the test ends.
func Dial(t testing.TB, p Protocol, e Endpoint) (*Client, error) {
	open := openSTOMP
	if p == AMQP {
		open = openAMQP
	}
	d, err := open(e)
	if err != nil {
		return nil, err
	}
	t.Cleanup(d.abandon)
	c := &Client{t: t, driver: d, patience: e.Patience, usual: Persistent}
	if e.Transient {
		c.usual = Transient
	}
	return c, nil
}

func (c *Client) must(what string, err error) {
	c.t.Helper()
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
	c.subscriptions++
	s := &Subscription{Client: c, id: "s" + strconv.Itoa(c.subscriptions), from: from, mode: o.Ack}
	return s, c.driver.subscribe(s.id, from, o)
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

// TryCommit commits the open transaction.
func (c *Client) TryCommit() error { return c.driver.commit() }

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

// Subscription is one consumer, with the connection that it lives on.
type Subscription struct {
	*Client
	id   string
	from Destination
	mode AckMode
}

// Next waits for the next delivery.
func (s *Subscription) Next() Delivery {
	s.t.Helper()
	return s.await("a message")
}

func (s *Subscription) await(what string) Delivery {
	s.t.Helper()
	d, err := s.driver.next(s.id, s.patience)
	s.must("waiting for "+what+" from "+string(s.from), err)
	d.cumulative = s.mode == Cumulative
	return d
}

// Expect waits for the next delivery, which must have this body.
func (s *Subscription) Expect(body string) Delivery {
	s.t.Helper()
	d := s.await(brief(body))
	if d.Body != body {
		s.t.Fatalf("%s gave %s (delivery count %d), want %s", s.from, brief(d.Body), d.Count, brief(body))
	}
	return d
}

// ExpectAll waits for deliveries with these bodies, in this order.
func (s *Subscription) ExpectAll(bodies ...string) []Delivery {
	s.t.Helper()
	deliveries := make([]Delivery, len(bodies))
	for i, body := range bodies {
		deliveries[i] = s.Expect(body)
	}
	return deliveries
}

// ExpectCount is Expect for a message's count-th delivery.
func (s *Subscription) ExpectCount(body string, count int) Delivery {
	s.t.Helper()
	d := s.Expect(body)
	if d.Count != count || (count > 1 && !d.Redelivered) {
		s.t.Fatalf("%s came with delivery count %d and redelivered=%t, want delivery %d",
			brief(body), d.Count, d.Redelivered, count)
	}
	return d
}

// ExpectSilence checks that no delivery came before the answer to a round trip.
// It is for where no marker message can be sent; a marker is the stronger proof.
func (s *Subscription) ExpectSilence() {
	s.t.Helper()
	s.RoundTrip()
	d, err := s.driver.next(s.id, 0)
	if err == nil {
		s.t.Fatalf("%s gave %s, want nothing yet", s.from, brief(d.Body))
	}
	if !errors.Is(err, ErrTimeout) {
		s.must("checking for silence", err)
	}
}

// TryRecover asks for all unacknowledged messages again.
func (s *Subscription) TryRecover() error { return s.driver.recover(s.id) }

// Recover is TryRecover where it must be accepted.
func (s *Subscription) Recover() {
	s.t.Helper()
	s.must("recover", s.TryRecover())
}

// Cancel ends the subscription and keeps the connection.
func (s *Subscription) Cancel() {
	s.t.Helper()
	s.must("unsubscribe", s.driver.unsubscribe(s.id))
}

// brief quotes a body, cut short enough for a failure message.
func brief(body string) string {
	const most = 40
	if len(body) > most {
		return strconv.Quote(body[:most]) + "... (" + strconv.Itoa(len(body)) + " bytes)"
	}
	return strconv.Quote(body)
}
