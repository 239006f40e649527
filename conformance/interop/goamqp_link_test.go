//go:build interop && unix

package interop

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"reflect"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
)

// stage is a test with a deadline for each call to a broker.
type stage struct {
	*testing.T
	ctx context.Context
}

func newStage(t *testing.T) stage {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return stage{t, ctx}
}

func (s stage) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s stage) same(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Errorf("got %#v, want %#v", got, want)
	}
}

// refused checks the condition with which the broker ended a link, session or connection.
func (s stage) refused(err error, want amqp.ErrCond) {
	s.Helper()
	if reason, ok := errors.AsType[*amqp.Error](err); !ok || reason.Condition != want {
		s.Errorf("got %v, want %s", err, want)
	}
}

// goAMQP is a session of Azure/go-amqp, on a connection of its own.
type goAMQP struct {
	stage
	conn     *amqp.Conn
	session  *amqp.Session
	requests *amqp.Sender
	replies  *amqp.Receiver
}

func dialGoAMQP(t *testing.T, address string, options *amqp.ConnOptions) *goAMQP {
	t.Helper()
	c := &goAMQP{stage: newStage(t)}
	var err error
	c.conn, err = amqp.Dial(c.ctx, address, options)
	c.check(err)
	t.Cleanup(func() { _ = c.conn.Close() }) // some tests have had it closed by the broker
	c.session = c.begin()
	return c
}

func (c *goAMQP) begin() *amqp.Session {
	c.Helper()
	session, err := c.conn.NewSession(c.ctx, nil)
	c.check(err)
	return session
}

func (c *goAMQP) sender(address string) *amqp.Sender {
	c.Helper()
	sender, err := c.session.NewSender(c.ctx, address, &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeUnsettled.Ptr()})
	c.check(err)
	return sender
}

func (c *goAMQP) receiver(address string, credit int32) *amqp.Receiver {
	c.Helper()
	receiver, err := c.session.NewReceiver(c.ctx, address,
		&amqp.ReceiverOptions{Credit: credit, RequestedSenderSettleMode: amqp.SenderSettleModeUnsettled.Ptr()})
	c.check(err)
	return receiver
}

func (c *goAMQP) send(sender *amqp.Sender, m *amqp.Message) amqp.DeliveryState {
	c.Helper()
	receipt, err := sender.SendWithReceipt(c.ctx, m, nil)
	c.check(err)
	outcome, err := receipt.Wait(c.ctx)
	c.check(err)
	return outcome
}

func (c *goAMQP) accept(receiver *amqp.Receiver) *amqp.Message {
	c.Helper()
	m, err := receiver.Receive(c.ctx, nil)
	c.check(err)
	c.check(receiver.AcceptMessage(c.ctx, m))
	return m
}

type object = map[string]any

// manage makes a request on the management link, checks its status, and gives the body of the reply.
func (c *goAMQP) manage(verb, path string, body any, status string) any {
	c.Helper()
	if c.requests == nil {
		const name, address = "management", "/management"
		session, paired, settled := c.begin(), object{"paired": true}, amqp.SenderSettleModeSettled.Ptr()
		var err error
		c.requests, err = session.NewSender(c.ctx, address, &amqp.SenderOptions{Name: name, SourceAddress: address,
			Properties: paired, SettlementMode: settled, RequestedReceiverSettleMode: amqp.ReceiverSettleModeFirst.Ptr()})
		c.check(err)
		c.replies, err = session.NewReceiver(c.ctx, address, &amqp.ReceiverOptions{Name: name, TargetAddress: address, Credit: 100,
			Properties: paired, RequestedSenderSettleMode: settled, SettlementMode: amqp.ReceiverSettleModeFirst.Ptr()})
		c.check(err)
		if *useRabbitMQ { // it ends the session if a request overtakes the reply's credit, and go-amqp cannot wait for that
			time.Sleep(100 * time.Millisecond)
		}
	}
	if body == nil {
		body = amqp.Null{}
	}
	id := rand.Text()
	c.check(c.requests.Send(c.ctx, &amqp.Message{Value: body,
		Properties: &amqp.MessageProperties{MessageID: id, Subject: &verb, To: &path, ReplyTo: new("$me")}}, nil))
	reply := c.accept(c.replies)
	c.same(reply.Properties.CorrelationID, id)
	if got := *reply.Properties.Subject; got != status {
		c.Errorf("%s %s: got %s %v, want %s", verb, path, got, reply.Value, status)
	}
	return reply.Value
}

// newName has characters that an address must escape.
func newName() string { return "amqp10 /é%" + rand.Text() }

func escape(name string) string { return url.PathEscape(name) }

// declare creates a queue, and gives its name and address.
func (c *goAMQP) declare(arguments object) (name, address string) {
	c.Helper()
	name = newName()
	address = "/queues/" + escape(name)
	c.manage("PUT", address, object{"durable": true, "arguments": arguments}, "201")
	return name, address
}

// runGoAMQP gives each scenario a connection.
func runGoAMQP(t *testing.T, scenarios map[string]func(*goAMQP)) {
	t.Parallel()
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) { scenario(dialGoAMQP(t, broker.AMQPURL(), nil)) })
	}
}
