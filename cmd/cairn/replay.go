package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// sweep is what replay, deliver-now and purge share: they act on a queue's matching messages.
type sweep struct {
	selection
	yes, dryRun bool
}

func (s *sweep) define(cmd *cobra.Command) {
	s.selection.define(cmd)
	cmd.Flags().BoolVar(&s.dryRun, "dry-run", false, "only count the messages")
	cmd.Flags().BoolVarP(&s.yes, "yes", "y", false, "do not ask first, even on a terminal")
}

// begin counts the messages for --dry-run or to ask a person, and says whether to go on.
func (s *sweep) begin(c *call, verb string, affected func(api.Count) int64) (selector string, proceed bool, err error) {
	if selector, err = s.text(); err != nil {
		return "", false, err
	}
	queue := c.args[0]
	counting := remote.Get("queues", c.vhost(), queue, "messages", "count").With("selector", selector)
	if s.dryRun {
		return "", false, list(c, counting, func(n api.Count) error {
			return c.say("would %s %s from %s", verb, show.Count(affected(n), "message"), queue)
		})
	}
	if !s.yes && c.atKeyboard() {
		var n api.Count
		if n, err = fetch[api.Count](c, counting); err == nil && affected(n) > 0 {
			err = c.confirm("This will %s %s from %s. Go on?", verb, show.Count(affected(n), "message"), queue)
		}
	}
	return selector, err == nil, err
}

// depthLeft describes the progress of a sweep by asking for the queue's depth.
func depthLeft(c *call, doing string) func() string {
	return func() string {
		ctx, cancel := context.WithTimeout(c.ctx, asideTimeout)
		defer cancel()
		answer, _ := c.broker.Call(ctx, remote.Get("queues", c.vhost(), c.args[0]).With("columns", "messages"))
		depth, err := decode[api.Depth](answer)
		if err != nil {
			return doing
		}
		return fmt.Sprintf("%s: %s in %s", doing, show.Count(depth.Messages, "message"), c.args[0])
	}
}

func replayCommand() *cobra.Command {
	var (
		s  sweep
		to string
	)
	cmd := &cobra.Command{
		Use:   "replay QUEUE",
		Short: "Move failed messages back to the queues that they failed in",
		Long: `Move the ready messages of an error queue back to the queues that they failed in,
with their delivery counts reset. Each move is atomic. A message that has
nowhere to go stays, and the command then fails with the reason.`,
		Example: `  cairn replay failed-orders
  cairn replay failed-orders --selector "\"x-error\" = 'Timeout'"
  cairn replay old-orders --to orders`,
	}
	s.define(cmd)
	cmd.Flags().StringVar(&to, "to", "", "move them to this `queue` instead")
	return inVhost(apiCommand(cmd, longWork, func(c *call) error {
		if cmd.Flag("to").Changed && to == "" {
			return exit.Usage.Errorf("--to is empty: name a queue, or leave it out")
		}
		selector, proceed, err := s.begin(c, "move", func(n api.Count) int64 { return n.Ready })
		if !proceed {
			return err
		}
		c.describeWait = depthLeft(c, "replaying")
		request := withBody(remote.Post("queues", c.vhost(), c.args[0], "replay"), api.Replay{Selector: selector, To: to})
		result, err := report(c, request, func(r api.Replayed) error { return c.say("moved %s", show.Count(r.Moved, "message")) })
		switch {
		case err != nil:
			return err
		case result.Left > 0:
			return fmt.Errorf("%s stayed in %s: %s", show.Count(result.Left, "message"), c.args[0], result.Reason)
		case result.Moved == 0 && s.id != "":
			return s.errNoSuchID(c.args[0])
		}
		return nil
	}))
}

func purgeCommand() *cobra.Command {
	var s sweep
	cmd := &cobra.Command{
		Use:   "purge QUEUE",
		Short: "Delete a queue's messages, or those that match a selector",
		Long:  "Delete a queue's messages, delayed ones too. Those that a consumer holds stay.",
		Example: `  cairn purge scratch
  cairn purge failed-orders --selector "region = 'test'" --dry-run`,
	}
	s.define(cmd)
	return inVhost(apiCommand(cmd, longWork, func(c *call) error {
		selector, proceed, err := s.begin(c, "delete", func(n api.Count) int64 { return n.Messages - n.Unacked })
		if !proceed {
			return err
		}
		c.describeWait = depthLeft(c, "purging")
		request := remote.Delete("queues", c.vhost(), c.args[0], "messages").With("selector", selector)
		result, err := report(c, request, func(r api.Purged) error { return c.say("deleted %s", show.Count(r.Deleted, "message")) })
		if err == nil && result.Deleted == 0 && s.id != "" {
			return s.errNoSuchID(c.args[0])
		}
		return err
	}))
}
