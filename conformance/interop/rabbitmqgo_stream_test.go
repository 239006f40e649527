//go:build interop && unix

package interop

import (
	"testing"

	"github.com/Azure/go-amqp"
	rabbit "github.com/rabbitmq/rabbitmq-amqp-go-client/pkg/rabbitmqamqp"
)

// fillStream declares a stream, and waits for each message, so that it is a chunk of its own
// on RabbitMQ. It also gives a function that sends more.
func (c rabbitGo) fillStream(messages ...*amqp.Message) (name string, send func(*amqp.Message)) {
	c.Helper()
	name = c.declare(&rabbit.StreamQueueSpecification{Name: newName()}).Name()
	publisher, err := c.conn.NewPublisher(c.ctx, &rabbit.QueueAddress{Queue: name}, nil)
	c.check(err)
	send = func(m *amqp.Message) {
		c.Helper()
		result, err := publisher.Publish(c.ctx, m)
		c.check(err)
		c.same(result.Outcome, accepted)
	}
	for _, m := range messages {
		send(m)
	}
	return name, send
}

// readStream gives a function that accepts messages, and checks their offsets.
func (c rabbitGo) readStream(name string, start rabbit.IOffsetSpecification, filters *rabbit.StreamFilterOptions) func(offsets ...int64) {
	c.Helper()
	consumer, err := c.conn.NewConsumer(c.ctx, name, &rabbit.StreamConsumerOptions{Offset: start, StreamFilterOptions: filters})
	c.check(err)
	return func(offsets ...int64) {
		c.Helper()
		for _, want := range offsets {
			delivery, err := consumer.Receive(c.ctx)
			c.check(err)
			c.same(delivery.Message().Annotations["x-stream-offset"], want)
			c.check(delivery.Accept(c.ctx))
		}
	}
}

func TestRabbitMQGoClientOnStreams(t *testing.T) {
	t.Parallel()
	event := func(colour string, n int64) *amqp.Message {
		m := rabbit.NewMessageWithFilter([]byte("event"), colour)
		m.Properties, m.ApplicationProperties = &amqp.MessageProperties{Subject: new("paint." + colour)}, object{"n": n}
		return m
	}
	for name, scenario := range map[string]func(rabbitGo){
		"manages streams": func(c rabbitGo) {
			management, name := c.conn.Management(), newName()
			info := c.declare(&rabbit.StreamQueueSpecification{Name: name, MaxLengthBytes: 1e9, InitialClusterSize: 1, Arguments: object{"x-max-age": "7D"}})
			c.same([]any{info.Type(), info.IsDurable(), info.Arguments()["x-max-age"]}, []any{rabbit.Stream, true, "7D"})
			_, err := management.DeclareQueue(c.ctx, &rabbit.QuorumQueueSpecification{Name: name})
			c.same(err, rabbit.ErrPreconditionFailed)
			_, err = management.DeclareQueue(c.ctx, &rabbit.StreamQueueSpecification{Name: newName(), Arguments: object{"x-message-ttl": 1}})
			c.same(err, rabbit.ErrPreconditionFailed)
			info, err = management.QueueInfo(c.ctx, name)
			c.check(err)
			c.same(info.Type(), rabbit.Stream)
			dialGoAMQP(c.T, broker.AMQPURL(), nil).manage("DELETE", "/queues/"+escape(name)+"/messages", nil, "400")
			c.check(management.DeleteQueue(c.ctx, name))
		},

		"reads from each offset, and follows the tail": func(c rabbitGo) {
			name, send := c.fillStream(event("red", 0), event("red", 1), event("red", 2))
			first := c.readStream(name, &rabbit.OffsetFirst{}, nil)
			first(0, 1, 2)
			last, next := c.readStream(name, &rabbit.OffsetLast{}, nil), c.readStream(name, &rabbit.OffsetNext{}, nil)
			second, ahead := c.readStream(name, &rabbit.OffsetValue{Offset: 1}, nil), c.readStream(name, &rabbit.OffsetValue{Offset: 4}, nil)
			send(event("red", 3))
			send(event("red", 4))
			first(3, 4)
			last(2, 3, 4)
			next(3, 4)
			second(1, 2, 3, 4)
			ahead(4)
		},

		"filters": func(c rabbitGo) {
			name, _ := c.fillStream(event("red", 0), event("green", 1), rabbit.NewMessage(nil), event("blue", 3), event("green", 4))
			for filters, offsets := range map[*rabbit.StreamFilterOptions][]int64{
				{Values: []string{"green", "blue"}}:                                    {1, 3, 4},
				{Values: []string{"green"}, MatchUnfiltered: true}:                     {1, 2, 4},
				{Properties: &amqp.MessageProperties{Subject: new("&s:green")}}:        {1, 4},
				{ApplicationProperties: object{"n": 3}}:                                {3},
				{ApplicationProperties: object{}}:                                      {0, 1, 2},
				{SQL: "properties.subject LIKE 'paint.%' AND n % 2 = 0"}:               {0, 4},
				{Values: []string{"green"}, SQL: "n > 1 AND p.subject != 'paint.red'"}: {4},
			} {
				c.readStream(name, &rabbit.OffsetFirst{}, filters)(offsets...)
			}
		},
	} {
		t.Run(name, func(t *testing.T) { scenario(dialRabbitGo(t)) })
	}
}
