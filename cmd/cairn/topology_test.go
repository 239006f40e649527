package main

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func TestQueuesExchangesAndBindingsAreDeclaredAndDeleted(t *testing.T) {
	t.Parallel()
	b := startBroker(t, cairn.Config{})
	b.run("queue", "declare", "eu", "max-length=5", "x-message-ttl=10m")
	must(b.channel().QueueDeclare("eu", true, false, false, false, amqp.Table{"x-max-length": 5, "x-message-ttl": 600000}))
	b.try("queue", "declare", "eu").exits(exit.Failed, "inequivalent")
	b.try("queue", "declare", "us", "max-lenqth=5").exits(exit.Usage, "max-length")
	b.run("exchange", "declare", "orders", "--type", "topic")
	b.run("exchange", "declare", hostileName, "alternate-exchange=orders")
	if listed := b.run("exchanges").has("orders topic", "alternate-exchange=orders").out; !isPlainText(listed) {
		t.Errorf("the list is %q", listed)
	}
	b.run("binding", "declare", "orders", "eu", "--routing-key", "eu+.#")
	b.run("binding", "declare", "orders", "eu", "--routing-key", "eu+.#", `{"n": 1, "a": "<"}`)
	b.run("binding", "declare", "orders", "amq.fanout", "--to-exchange")
	b.run("bindings").has("orders queue eu eu+.#", "orders exchange amq.fanout")
	b.run("send", "/exchange/orders/eu+.de", "m")
	b.awaitReady("eu", 1)

	b.try("binding", "delete", "orders", "eu", "--routing-key", "eu+.#", "n=1").exits(exit.NotFound)
	b.run("binding", "delete", "orders", "eu", "--routing-key", "eu+.#", `{"a":"<","n":1}`)
	b.run("bindings").has("eu+.#").lacks("n=1")
	b.run("binding", "delete", "orders", "eu", "--routing-key", "eu+.#")
	b.try("exchange", "delete", "orders", "--if-unused").exits(exit.Failed, "in use")
	b.run("binding", "delete", "orders", "amq.fanout", "--to-exchange")
	b.run("exchange", "delete", "orders", "--if-unused")
	b.try("queue", "delete", "eu", "--if-empty").exits(exit.Failed, "not empty")
	b.run("queue", "delete", "eu")
	b.try("queues", "eu").exits(exit.NotFound)
}

func TestVhostsAndLimitsAreManagedInEitherDialect(t *testing.T) {
	t.Parallel()
	b := startBroker(t, cairn.Config{HTTP: cairn.HTTPConfig{Dialect: "rabbitmq"}})
	b.run("vhost", "add", "shop", "--description", "The shop", "--tags", "eu,prod", "--protected")
	b.run("vhost", "add", "shop", "--default-queue-type", "quorum")
	b.run("vhosts").has("shop 0 quorum eu, prod The shop protected")
	b.try("vhost", "limits", "shop", "max-connections=1", "max-queue=1").exits(exit.Usage, "max-queues")
	b.run("vhost", "limits", "shop", "max-queues=1").is("max-queues=1\n")
	b.run("policy", "set", "cap", ".*", "max-length=3", "--operator", "--vhost", "shop")
	b.run("policy").lacks("cap")
	b.run("queue", "declare", "a", "--vhost", "shop")
	b.run("queues", "a", "--vhost", "shop").has("operator policy cap", "max-length=3")
	b.try("queue", "declare", "b", "--vhost", "shop").exits(exit.Failed, "max-queues")
	b.run("vhost", "limits", "shop", "max-queues=none").has("no limits")
	b.run("user", "limits", "guest", "max-channels=9").is("max-channels=9\n")
	b.try("vhost", "delete", "shop").exits(exit.Failed, "protected")
	b.run("vhost", "add", "shop", "--protected=false")
	b.run("vhost", "delete", "shop")
	b.try("vhost", "delete", "shop").exits(exit.NotFound, `no vhost "shop"`)
}

func TestAConnectionIsListedAndClosedWithAReason(t *testing.T) {
	t.Parallel()
	b := startBroker(t, cairn.Config{})
	dial := func(name string) *amqp.Connection {
		conn := must(amqp.DialConfig("amqp://"+b.AMQPAddr(), amqp.Config{Properties: amqp.Table{"connection_name": name}}))
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	first, second := dial("billing"), dial("audit")
	peer, closed := first.LocalAddr().String(), first.NotifyClose(make(chan *amqp.Error, 1))
	b.run("connections").has(peer+" guest AMQP 0-9-1", "billing", "audit")
	b.try("connection", "close").exits(exit.Usage)
	b.try("connection", "close", "--user", "absent").exits(exit.NotFound)
	b.run("connection", "close", peer, "--reason", "moving\nhouse").has("closed 1 connection")
	if err := <-closed; !strings.Contains(err.Reason, "moving") {
		t.Errorf("the client was told %v", err)
	}
	must(second.Channel())
	b.run("connection", "close", "--user", "guest")
	eventually(t, func() bool { return len(parsed[[]api.Connection](b.run("connections", "--json"))) == 0 })
}
