package admin_test

import (
	"net/url"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
)

// patience bounds the wait for an event that is due at once.
func patience() <-chan time.Time { return time.After(20 * time.Second) }

func TestASettingIsReadInEveryTypeThatClientsGiveIt(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	_, ch := s.channel("/")
	for _, c := range []struct {
		name  string
		value any
		want  string
	}{
		{"consumer-timeout", 1800000.0, "1800000"},
		{"consumer-timeout", float32(1500), "1500"},
		{"consumer-timeout", amqp.Decimal{Scale: 1, Value: 15000}, "1500"},
		{"consumer-timeout", []byte("2s"), "2000"},
		{"consumer-timeout", nil, "{}"},
		{"redelivery-delay", 0.25, ":1}"},
		{"max-deliveries", 3.0, "3"},
		{"max-deliveries", "3", "3"},
		{"redelivery-multiplier", "1.5", "1.5"},
		{"transacted", "True", "true"},
		{"transacted", int8(1), "true"},
		{"error-queue", []byte("errors"), `"errors"`},
	} {
		for range 2 {
			if _, err := ch.QueueDeclare("q", true, false, false, false, amqp.Table{"x-" + c.name: c.value}); err != nil {
				t.Fatalf("%+v: %v", c, err)
			}
		}
		s.run(`GET /api/queues/%2F/q?columns=effective_settings.` + c.name + ` => 200 ` + c.want + `
			DELETE /api/queues/%2F/q => 204`)
	}
	s.run(`
		PUT /api/queues/%2F/q {"arguments": {"x-max-deliveries": 2.5}} => 400 x-max-deliveries
		PUT /api/queues/%2F/q {"arguments": {"x-consumer-timeout": -0.5}} => 400 x-consumer-timeout
		PUT /api/queues/%2F/q {"arguments": {"x-transacted": 2}} => 400 x-transacted`)
}

func TestAPropertiesKeyNamesOnlyItsOwnBinding(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{Queues: []cairn.Queue{{Name: "q"}}})
	const between = "/api/bindings/%2F/e/amq.direct/q/q"
	for key, others := range map[string]string{"a+b": "a%2Bb", "~": "~", "a%20b": "a%2520b"} {
		own := s.do(`POST ` + between + ` {"routing_key": "` + key + `"}`).header.Get("Location")[len("q/"):]
		s.run(`DELETE ` + between + `/` + others + ` => 404
			DELETE ` + between + `/` + own + ` => 204`)
	}
	for _, key := range []string{"a b", "100%", "é/#*"} { // escaped only once, as some tools send them
		s.run(`POST ` + between + ` {"routing_key": "` + key + `"} => 201
			DELETE ` + between + `/` + url.PathEscape(key) + ` => 204`)
	}
}
