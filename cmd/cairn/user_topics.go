package main

import (
	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func userTopicsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "topics [NAME]", Short: "List the topic permissions of all users, or of one", ValidArgsFunction: namesIn("users")}
	return apiCommand(cmd, quickWork, func(c *call) error {
		request := remote.Get("topic-permissions")
		if len(c.args) > 0 {
			request = remote.Get("users", c.args[0], "topic-permissions")
		}
		return list(c, request, func(permissions []api.TopicPermission) error {
			t := show.NewTable("USER", "VHOST", "EXCHANGE", "WRITE", "READ", "FROM")
			for _, p := range permissions {
				t.Add(p.User, p.Vhost, p.Exchange, p.Write, p.Read, sourceText(p.Configured))
			}
			return c.table(t, len(permissions), "No topic permissions: every routing key is allowed. `cairn user limit-topics` sets one.")
		})
	})
}

func userLimitTopicsCommand() *cobra.Command {
	var p api.TopicPermission
	cmd := &cobra.Command{
		Use:   "limit-topics NAME EXCHANGE",
		Short: "Limit the routing keys that a user may use on a topic exchange",
		Long: `Limit the routing keys that a user may use on a topic exchange. Each right is a
regular expression, in which {username} and {vhost} stand for those names. One that
is not given allows only the empty key.`,
		Example:           `  cairn user limit-topics app amq.topic --write '^{username}\.' --read '^news\.'`,
		ValidArgsFunction: namesIn("users"),
	}
	cmd.Flags().StringVar(&p.Write, "write", "", "the `keys` that it may publish with")
	cmd.Flags().StringVar(&p.Read, "read", "", "the `keys` that it may bind or subscribe with")
	return inVhost(apiCommand(cmd, quickWork, func(c *call) error {
		p.User, p.Vhost, p.Exchange = c.args[0], c.vhost(), c.args[1]
		return c.change(withBody(remote.Put("topic-permissions", p.Vhost, p.User), p),
			"on the exchange %s, %s may write '%s' and read '%s'", p.Exchange, p.User, p.Write, p.Read)
	}))
}

func userClearTopicsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "clear-topics NAME EXCHANGE", Short: "Let a user use every routing key on an exchange again", ValidArgsFunction: namesIn("users")}
	return inVhost(apiCommand(cmd, quickWork, func(c *call) error {
		return c.change(remote.Delete("topic-permissions", c.vhost(), c.args[0], c.args[1]),
			"%s may use every routing key on the exchange %s", c.args[0], c.args[1])
	}))
}
