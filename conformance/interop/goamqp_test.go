//go:build interop && unix

package interop

import (
	"bytes"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
)

var (
	accepted amqp.DeliveryState = &amqp.StateAccepted{}
	released amqp.DeliveryState = &amqp.StateReleased{}
)

func addressed(to string) *amqp.Message {
	return &amqp.Message{Value: to, Properties: &amqp.MessageProperties{To: &to}}
}

func TestGoAMQP(t *testing.T) {
	runGoAMQP(t, map[string]func(*goAMQP){
		"keeps each kind of id": func(c *goAMQP) {
			_, queue := c.declare(nil)
			sender, receiver := c.sender(queue), c.receiver(queue, 1)
			for _, id := range []any{"text", uint64(1 << 63), amqp.UUID{1, 15: 2}, []byte{0, 255}, strings.Repeat("long", 100)} {
				properties := &amqp.MessageProperties{MessageID: id, CorrelationID: id}
				c.same(c.send(sender, &amqp.Message{Properties: properties, Value: id}), accepted)
				c.same(c.accept(receiver).Properties, properties)
			}
		},

		"moves a large message in the smallest frames": func(c *goAMQP) {
			_, queue := c.declare(nil)
			small := dialGoAMQP(c.T, broker.AMQPURL(), &amqp.ConnOptions{MaxFrameSize: 512})
			body := make([]byte, 3<<20) // more frames than either end's window
			rand.Read(body)
			c.same(small.send(small.sender(queue), amqp.NewMessage(body)), accepted)
			c.same(bytes.Equal(small.accept(small.receiver(queue, 1)).GetData(), body), true)
		},

		"keeps order through many grants of credit": func(c *goAMQP) {
			_, queue := c.declare(nil)
			sender, receiver := c.sender(queue), c.receiver(queue, 50)
			receipts := make([]amqp.SendReceipt, 3000)
			for n := range receipts {
				var err error
				receipts[n], err = sender.SendWithReceipt(c.ctx, &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Value: n}, nil)
				c.check(err)
			}
			for n, receipt := range receipts {
				outcome, err := receipt.Wait(c.ctx)
				c.check(err)
				if c.same([]any{outcome, c.accept(receiver).Value}, []any{accepted, int64(n)}); c.Failed() {
					return
				}
			}
		},

		"drains": func(c *goAMQP) {
			_, queue := c.declare(nil)
			sender, receiver := c.sender(queue), c.receiver(queue, -1)
			for range 3 {
				c.send(sender, &amqp.Message{Value: "one"})
				c.check(receiver.IssueCredit(5))
				c.same(c.accept(receiver).Value, "one")
				c.check(receiver.DrainCredit(c.ctx, nil))
				c.same(receiver.Prefetched(), (*amqp.Message)(nil))
			}
		},

		"routes by each form of address": func(c *goAMQP) {
			name, queue := c.declare(nil)
			exchangeName, key := newName(), newName()
			exchange := "/exchanges/" + escape(exchangeName)
			c.manage("PUT", exchange, object{"type": "direct"}, "204")
			for _, key := range []string{key, ""} {
				c.manage("POST", "/bindings", object{"source": exchangeName, "destination_queue": name, "binding_key": key, "arguments": object{}}, "204")
			}
			receiver, relay := c.receiver(queue, 1), c.sender("")
			for _, address := range []string{queue, exchange, exchange + "/" + escape(key)} {
				for _, sender := range []*amqp.Sender{c.sender(address), relay} {
					c.same(c.send(sender, addressed(address)), accepted)
					c.same(c.accept(receiver).Value, address)
				}
			}
			unbound := exchange + "/unbound"
			c.same(c.send(c.sender(unbound), addressed(queue)), released)
			c.same(c.send(relay, addressed(unbound)), released)

			copied := addressed(unbound)
			copied.Annotations = amqp.Annotations{"x-cc": []any{key}}
			c.same(c.send(relay, copied), accepted)
			c.same(c.accept(receiver).Value, unbound)
		},

		"matches a headers exchange": func(c *goAMQP) {
			name, queue := c.declare(nil)
			c.manage("POST", "/bindings", object{"source": "amq.match", "destination_queue": name, "binding_key": "",
				"arguments": object{"x-match": "all", "for": name, "n": int64(7)}}, "204")
			sender := c.sender("/exchanges/amq.match")
			c.same(c.send(sender, &amqp.Message{Value: "no", ApplicationProperties: object{"for": name, "n": int64(8)}}), released)
			c.same(c.send(sender, &amqp.Message{Value: "yes", ApplicationProperties: object{"for": name, "n": int64(7)}}), accepted)
			c.same(c.accept(c.receiver(queue, 1)).Value, "yes")
		},

		"dead-letters a message whose ttl is over": func(c *goAMQP) {
			deadName, dead := c.declare(nil)
			name, queue := c.declare(object{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": deadName})
			c.send(c.sender(queue), &amqp.Message{Header: &amqp.MessageHeader{TTL: time.Millisecond}, Value: "late"})
			letter := c.accept(c.receiver(dead, 1))
			c.same([]any{letter.Value, letter.Header.TTL}, []any{"late", time.Duration(0)})
			c.same([]any{letter.Annotations["x-first-death-reason"], letter.Annotations["x-first-death-queue"]}, []any{"expired", name})
		},

		"gets a queue that ends with its link for a dynamic source": func(c *goAMQP) {
			receiver, err := c.session.NewReceiver(c.ctx, "", &amqp.ReceiverOptions{DynamicAddress: true,
				SourceCapabilities: []string{"temporary-queue"}, SourceExpiryPolicy: amqp.ExpiryPolicyLinkDetach})
			c.check(err)
			other := dialGoAMQP(c.T, broker.AMQPURL(), nil)
			c.same(other.send(other.sender(receiver.Address()), &amqp.Message{Value: "reply"}), accepted)
			c.same(c.accept(receiver).Value, "reply")
			c.check(receiver.Close(c.ctx))
			_, err = c.session.NewSender(c.ctx, receiver.Address(), nil)
			c.refused(err, amqp.ErrCondNotFound)
		},
	})
}

func TestGoAMQPErrors(t *testing.T) {
	runGoAMQP(t, map[string]func(*goAMQP){
		"a missing queue or exchange": func(c *goAMQP) {
			for _, address := range []string{"/queues/missing", "/exchanges/missing", "/exchanges/missing/key"} {
				_, err := c.session.NewSender(c.ctx, address, nil)
				c.refused(err, amqp.ErrCondNotFound)
			}
			_, err := c.session.NewReceiver(c.ctx, "/queues/missing", nil)
			c.refused(err, amqp.ErrCondNotFound)
		},

		"a bad address in a message": func(c *goAMQP) {
			_, queue := c.declare(nil)
			relay := c.sender("")
			c.refused(relay.Send(c.ctx, addressed("/exchanges/missing"), nil), amqp.ErrCondNotFound)
			c.refused(relay.Send(c.ctx, &amqp.Message{Value: "to nowhere"}, nil), amqp.ErrCondPreconditionFailed)
			c.same(c.send(relay, addressed("/queues/missing")), released)
			c.same(c.send(relay, addressed(queue)), accepted)
		},

		"a full queue": func(c *goAMQP) {
			_, queue := c.declare(object{"x-max-length": 1, "x-overflow": "reject-publish"})
			sender := c.sender(queue)
			c.same(c.send(sender, &amqp.Message{Value: "fits"}), accepted)
			_, rejected := c.send(sender, &amqp.Message{Value: "too many"}).(*amqp.StateRejected)
			c.same(rejected, true)
		},

		"a queue that is deleted under a receiver": func(c *goAMQP) {
			_, queue := c.declare(nil)
			receiver := c.receiver(queue, 10)
			c.send(c.sender(queue), &amqp.Message{Value: "before"})
			c.accept(receiver)
			c.manage("DELETE", queue, nil, "200")
			_, err := receiver.Receive(c.ctx, nil)
			c.refused(err, amqp.ErrCondResourceDeleted)
		},

		"another connection's exclusive queue": func(c *goAMQP) {
			queue := "/queues/" + escape(newName())
			c.manage("PUT", queue, object{"exclusive": true}, "201")
			other := dialGoAMQP(c.T, broker.AMQPURL(), nil)
			_, err := other.session.NewReceiver(c.ctx, queue, nil)
			c.refused(err, amqp.ErrCondResourceLocked)
		},

		"an internal exchange": func(c *goAMQP) {
			exchange := "/exchanges/" + escape(newName())
			c.manage("PUT", exchange, object{"type": "fanout", "internal": true}, "204")
			_, err := c.session.NewSender(c.ctx, exchange, nil)
			c.refused(err, amqp.ErrCondUnauthorizedAccess)
		},

		"another user's id": func(c *goAMQP) {
			_, queue := c.declare(nil)
			forged := &amqp.Message{Value: "forged", Properties: &amqp.MessageProperties{UserID: []byte("other")}}
			c.refused(c.sender(queue).Send(c.ctx, forged, nil), amqp.ErrCondUnauthorizedAccess)
		},

		"a missing vhost": func(c *goAMQP) {
			conn, err := amqp.Dial(c.ctx, broker.AMQPURL(), &amqp.ConnOptions{HostName: "vhost:missing"})
			if err == nil {
				_, err = conn.NewSession(c.ctx, nil)
			}
			if err == nil {
				c.Error("a session began")
			}
		},
	})
}
