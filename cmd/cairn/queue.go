package main

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/internal/configfile"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// queueCommand is apart from `cairn queues`, whose argument may be any queue's name.
func queueCommand() *cobra.Command {
	return groupCommand("queue", "Declare or delete a queue", queueDeclareCommand(), queueDeleteCommand())
}

func queueDeclareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "declare NAME [SETTING=VALUE...]",
		Short: "Create a queue, or check that it exists as described",
		Long: `Create a queue, or check that it exists as described. The settings are spelled as in
the configuration file, or given as one JSON object of AMQP arguments.`,
		Example: `  cairn queue declare orders max-deliveries=5 error-queue=failed-orders
  cairn queue declare jobs '{"x-queue-type": "quorum"}'`,
	}
	var spec api.QueueSpec
	transient := cmd.Flags().Bool("transient", false, "it does not survive a restart")
	cmd.Flags().BoolVar(&spec.AutoDelete, "auto-delete", false, "delete it when its last consumer leaves")
	return inVhost(apiCommand(cmd, quickWork, func(c *call) (err error) {
		if spec.Arguments, err = queueArguments(c.args[1:]); err != nil {
			return exit.Usage.Errorf("%w", err)
		}
		spec.Durable = !*transient
		return c.change(withBody(remote.Put("queues", c.vhost(), c.args[0]), spec), "declared the queue %s", c.args[0])
	}))
}

func queueArguments(args []string) (api.Table, error) {
	if isJSONObject(args) {
		return parseArguments(args)
	}
	bare := make([]string, len(args))
	for i, arg := range args {
		bare[i] = strings.TrimPrefix(arg, "x-")
	}
	settings, err := parseSettings(bare, configfile.QueueKeys())
	arguments := api.Table{}
	for key, value := range settings {
		arguments["x-"+key] = value
	}
	return arguments, err
}

func queueDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a queue with its messages", ValidArgsFunction: namesIn("queues")}
	ifEmpty := cmd.Flags().Bool("if-empty", false, "only if no message waits in it")
	ifUnused := cmd.Flags().Bool("if-unused", false, "only if it has no consumer")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return inVhost(apiCommand(cmd, longWork, func(c *call) error {
		name := c.args[0]
		if !*yes && c.atKeyboard() {
			q, err := fetch[api.Queue](c, remote.Get("queues", c.vhost(), name))
			if err == nil && q.Messages > 0 {
				err = c.confirm("This will delete the queue %s, with %s. Go on?", name, show.Count(q.Messages, "message"))
			}
			if err != nil {
				return err
			}
		}
		request := remote.Delete("queues", c.vhost(), name).With("if-empty", strconv.FormatBool(*ifEmpty)).With("if-unused", strconv.FormatBool(*ifUnused))
		return c.change(request, "deleted the queue %s", name)
	}))
}
