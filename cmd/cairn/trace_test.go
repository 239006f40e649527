package main

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
)

func TestTraceTellsWhereAMessageWent(t *testing.T) {
	t.Parallel()
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "orders"}}})
	b.run("policy", "set", "traced", "^orders", "trace-window=1d")
	ch := b.channel()
	if err := ch.Publish("", "orders", false, false, amqp.Publishing{CorrelationId: "order-4711"}); err != nil {
		t.Fatal(err)
	}
	b.run("receive", "orders")
	b.run("trace", "order-4711").has("accepted", "key orders, user guest", "routed orders", "delivered orders delivery 1", "acked orders")
	b.run("trace", "order-4712", "--json").has(`"events"`)
}
