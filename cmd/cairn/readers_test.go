package main

import (
	"testing"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
)

func TestAStreamIsReadFromAnOffsetOrUnderAName(t *testing.T) {
	t.Parallel()
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "events", Settings: cairn.Settings{"queue-type": "stream"}}}})
	for _, body := range []string{"one", "two"} {
		b.run("send", "events", body)
	}
	b.run("receive", "events").has("one")
	b.run("receive", "events", "--offset", "1").has("two")
	b.run("readers", "events", "--json").has("[]")
	b.run("receive", "events", "--reader", "me").has("one")
	b.run("readers", "events").has("me 1 1 0 0")
	b.run("receive", "events", "--reader", "me").has("two")
	b.run("queues", "events").has("stream", "first 0, next 2")
	b.run("readers", "events", "--forget", "me").has("forgot")
	b.try("readers", "events", "--forget", "me").exits(exit.NotFound, "no reader")
}
