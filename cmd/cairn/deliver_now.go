package main

import (
	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func deliverNowCommand() *cobra.Command {
	var s sweep
	cmd := &cobra.Command{
		Use:   "deliver-now QUEUE",
		Short: "Make a queue's delayed messages due, or those that match a selector",
		Long: `Make delayed messages due: those that wait for a delivery time or a redelivery.
A repeating schedule fires once, and goes on from there.`,
		Example: `  cairn deliver-now reminders --selector "customer = 42"
  cairn deliver-now reports --id ID:5f0c9a31d2e47b86-17`,
	}
	s.define(cmd)
	return inVhost(apiCommand(cmd, longWork, func(c *call) error {
		selector, proceed, err := s.begin(c, "deliver", func(n api.Count) int64 { return n.Delayed })
		if !proceed {
			return err
		}
		request := withBody(remote.Post("queues", c.vhost(), c.args[0], "deliver-now"), api.DeliverNow{Selector: selector})
		result, err := report(c, request, func(r api.MadeDue) error { return c.say("made %s due", show.Count(r.Due, "message")) })
		if err == nil && result.Due == 0 && s.id != "" {
			return s.errNoSuchID(c.args[0])
		}
		return err
	}))
}
