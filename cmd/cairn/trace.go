package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func traceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace ID",
		Short: "Show what has happened to a message, also once it is gone",
		Long: `Show what has happened to the messages that have ID as their message id, their sender's
id or their correlation id. Only queues with the setting trace-window keep these events.`,
		Example: `  cairn policy set traced '^orders' trace-window=1d
  cairn trace order-4711`,
	}
	return inVhost(apiCommand(cmd, quickWork, func(c *call) error {
		return list(c, remote.Get("trace", c.vhost()).With("id", c.args[0]), func(found api.Trace) error {
			t := show.NewTable("MESSAGE", "TIME", "EVENT", "QUEUE", "DETAILS")
			for i, e := range found.Events {
				id := e.MessageID
				if i > 0 && found.Events[i-1].MessageID == id {
					id = ""
				}
				t.Add(id, time.UnixMilli(e.At).Format("2006-01-02 15:04:05.000"), e.Event, e.Queue, traceDetails(&e))
			}
			if found.Partial {
				t.Add("", "", "", "", "there is more than one answer holds: search by a narrower id")
			}
			return c.table(t, len(found.Events), "No events. A queue keeps them only with the setting trace-window, and for that long.")
		})
	}))
}

func traceDetails(e *api.TraceEvent) string {
	var parts []string
	add := func(label, value string) {
		if value != "" {
			parts = append(parts, label+value)
		}
	}
	if e.Delivery > 0 {
		add("delivery ", strconv.Itoa(int(e.Delivery)))
	}
	if e.DueAt > 0 {
		add("due ", time.UnixMilli(e.DueAt).Format(time.DateTime))
	}
	add("to ", e.To)
	add("", e.Reason)
	add("error ", e.Error)
	if e.Event != "routed" { // "accepted" has these
		add("exchange ", e.Exchange)
		add("key ", e.RoutingKey)
		add("bridge ", e.Bridge)
		add("consumer ", e.Consumer)
		add("user ", e.User)
		add("on ", e.Connection)
	}
	return strings.Join(parts, ", ")
}
