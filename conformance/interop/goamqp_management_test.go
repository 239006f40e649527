//go:build interop && unix

package interop

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/Azure/go-amqp"
)

func TestGoAMQPManagementLink(t *testing.T) {
	runGoAMQP(t, map[string]func(*goAMQP){
		"declares, reads, purges and deletes a queue": func(c *goAMQP) {
			name := newName()
			queue := "/queues/" + escape(name)
			settings := object{"durable": true, "arguments": object{"x-max-length": int64(9), "x-queue-type": "classic"}}
			c.manage("GET", queue, nil, "404")
			created := c.manage("PUT", queue, settings, "201").(object)
			for key, want := range (object{"name": name, "vhost": "/", "durable": true, "exclusive": false, "auto_delete": false,
				"type": "classic", "arguments": settings["arguments"], "message_count": uint64(0), "consumer_count": uint32(0)}) {
				c.same(object{key: created[key]}, object{key: want})
			}
			c.manage("PUT", queue, settings, "200")
			c.manage("PUT", queue, object{"durable": true, "arguments": object{"x-max-length": 8}}, "409")

			sender := c.sender(queue)
			for range 3 {
				c.send(sender, &amqp.Message{Value: "purged"})
			}
			idle := c.receiver(queue, -1)
			read := c.manage("GET", queue, nil, "200").(object)
			c.same([]any{read["message_count"], read["consumer_count"]}, []any{uint64(3), uint32(1)})
			c.check(idle.Close(c.ctx))
			c.same(c.manage("DELETE", queue+"/messages", nil, "200"), object{"message_count": uint64(3)})
			c.send(sender, &amqp.Message{Value: "deleted"})
			if deleted := c.manage("DELETE", queue, nil, "200"); !*useRabbitMQ { // which at times counts none here
				c.same(deleted, object{"message_count": uint64(1)})
			}
			c.same(c.manage("DELETE", queue, nil, "200"), object{"message_count": uint64(0)})
			c.manage("DELETE", queue+"/messages", nil, "404")
		},

		"refuses bad queues": func(c *goAMQP) {
			c.manage("PUT", "/queues/amq.reserved", object{}, "403")
			c.manage("PUT", "/queues/bad", object{"arguments": object{"x-max-length": "many"}}, "409")
			c.manage("PUT", "/queues/bad", object{"arguments": object{"x-queue-type": "unknown"}}, "409")
			private := "/queues/" + escape(newName())
			c.manage("PUT", private, object{"exclusive": true}, "201")
			other := dialGoAMQP(c.T, broker.AMQPURL(), nil)
			other.manage("PUT", private, object{"exclusive": true}, "400")
			other.manage("DELETE", private+"/messages", nil, "400")
			other.manage("DELETE", private, nil, "400")
		},

		"declares and deletes an exchange": func(c *goAMQP) {
			exchange := "/exchanges/" + escape(newName())
			c.manage("PUT", exchange, object{"type": "topic"}, "204")
			c.manage("PUT", exchange, object{"type": "topic", "durable": true}, "204")
			c.manage("PUT", exchange, object{"type": "fanout"}, "409")
			c.manage("DELETE", exchange, nil, "204")
			c.manage("DELETE", exchange, nil, "204")
			c.manage("PUT", exchange, object{"type": "unknown"}, "400")
			c.manage("PUT", "/exchanges/amq.reserved", object{"type": "topic"}, "403")
			c.manage("DELETE", "/exchanges/amq.topic", nil, "403")
		},

		"binds, lists and unbinds": func(c *goAMQP) {
			queueName, _ := c.declare(nil)
			source, middle, key := newName(), newName(), newName()
			for _, name := range []string{source, middle} {
				c.manage("PUT", "/exchanges/"+escape(name), object{"type": "direct"}, "204")
			}
			c.manage("POST", "/bindings", object{"source": middle, "destination_queue": queueName, "binding_key": key, "arguments": object{}}, "204")
			sender := c.sender("/exchanges/" + escape(source) + "/" + escape(key))

			for _, to := range []struct{ field, parameter, name string }{
				{"destination_queue", "dstq", queueName}, {"destination_exchange", "dste", middle},
			} {
				query := "/bindings?" + url.Values{"src": {source}, to.parameter: {to.name}, "key": {key}}.Encode()
				for _, arguments := range []object{{}, {"note": "n"}} {
					binding := object{"source": source, to.field: to.name, "binding_key": key, "arguments": arguments}
					c.manage("POST", "/bindings", binding, "204")
					c.same(c.send(sender, &amqp.Message{Value: "bound"}), accepted)

					listed, _ := c.manage("GET", query, nil, "200").([]any)
					if len(listed) != 1 {
						c.Fatalf("listed %v, want %v", listed, binding)
					}
					location, _ := listed[0].(object)["location"].(string)
					binding["location"] = location
					c.same(fmt.Sprint(listed[0]), fmt.Sprint(binding)) // an empty map is decoded as another type
					c.manage("DELETE", location, nil, "204")
					c.manage("DELETE", location, nil, "204")
					c.same(c.send(sender, &amqp.Message{Value: "unbound"}), released)
				}
			}
			c.manage("POST", "/bindings", object{"source": "missing", "destination_queue": queueName, "binding_key": "", "arguments": object{}}, "400")
			c.manage("POST", "/bindings", object{"source": source, "destination_queue": "missing", "binding_key": "", "arguments": object{}}, "400")
		},

		"takes a new token": func(c *goAMQP) {
			c.manage("PUT", "/auth/tokens", []byte("guest"), "204")
			c.declare(nil)
		},
	})
}
