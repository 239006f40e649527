package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/internal/configfile"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func policyCommand() *cobra.Command {
	return listCommand("policy", "Manage the policies that give queues their settings",
		`A policy gives settings to every queue whose name matches its pattern, at once and
from then on. A policy from the configuration file can be changed only there.`,
		policyListCommand, policySetCommand(), policyDeleteCommand())
}

// orOperator gives cmd the flag --operator.
func orOperator(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("operator", false, "operator policies, whose limits no other policy or argument can loosen")
	return cmd
}

// policyList names the API's list that the command is about.
func policyList(c *call) string {
	if operator, _ := c.cmd.Flags().GetBool("operator"); operator { // the flag exists
		return "operator-policies"
	}
	return "policies"
}

func policyListCommand() *cobra.Command {
	return inAnyVhost(apiCommand(orOperator(&cobra.Command{Use: "list", Short: "List the policies"}), quickWork, func(c *call) error {
		return list(c, remote.Get(c.scoped(policyList(c))...), func(policies []api.Policy) error {
			t := show.NewTable("VHOST", "NAME", "PATTERN", "APPLY TO", ">PRIORITY", "FROM", "AUTHOR", "DEFINITION")
			vhost := vhostColumn(policies, func(p api.Policy) string { return p.Vhost })
			for _, p := range policies {
				t.Add(vhost(p), p.Name, p.Pattern, p.ApplyTo, strconv.Itoa(p.Priority), sourceText(p.Configured), p.Author, pairsText(p.Definition))
			}
			return c.table(t.WithoutEmptyColumns(), len(policies), "No policies. `cairn policy set` makes one.")
		})
	}))
}

func policySetCommand() *cobra.Command {
	var p api.Policy
	cmd := &cobra.Command{
		Use:   "set NAME PATTERN SETTING=VALUE...",
		Short: "Create or replace a policy",
		Long: `Create or replace a policy. PATTERN is a regular expression. The settings are
spelled as in the configuration file, or given as one JSON object.`,
		Example: `  cairn policy set retries '^orders' max-deliveries=5 redelivery-delay=15s error-queue=failed-orders
  cairn policy set short '^tmp\.' '{"message-ttl": 60000}' --priority 10`,
		ValidArgsFunction: namesIn("policies"),
	}
	cmd.Flags().StringVar(&p.ApplyTo, "apply-to", "all", "the `kind` of thing that it is for: all, queues, classic_queues, quorum_queues, streams or exchanges")
	cmd.Flags().IntVar(&p.Priority, "priority", 0, "of the policies that match, only the highest applies")
	return inVhost(apiCommand(orOperator(cmd), quickWork, func(c *call) (err error) {
		p.Vhost, p.Name, p.Pattern = c.vhost(), c.args[0], c.args[1]
		if p.Pattern == "" {
			return exit.Usage.Errorf("PATTERN is empty: write '.*' for every name")
		}
		if p.Definition, err = parseSettings(c.args[2:], configfile.PolicyKeys()); err != nil {
			return exit.Usage.Errorf("%w", err)
		}
		return c.change(withBody(remote.Put(policyList(c), p.Vhost, p.Name), p), "set the policy %s", p.Name)
	}))
}

func policyDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a policy", ValidArgsFunction: namesIn("policies")}
	return inVhost(apiCommand(orOperator(cmd), quickWork, func(c *call) error {
		return c.change(remote.Delete(policyList(c), c.vhost(), c.args[0]), "deleted the policy %s", c.args[0])
	}))
}
