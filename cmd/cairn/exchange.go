package main

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func exchangeCommand() *cobra.Command {
	return alsoPlural(listCommand("exchange", "List, declare and delete exchanges",
		"An exchange routes each message to the queues and exchanges that are bound to it.",
		exchangeListCommand, exchangeDeclareCommand(), exchangeDeleteCommand()))
}

func exchangeListCommand() *cobra.Command {
	return inAnyVhost(apiCommand(&cobra.Command{Use: "list", Short: "List the exchanges"}, quickWork, func(c *call) error {
		return list(c, remote.Get(c.scoped("exchanges")...), func(exchanges []api.Exchange) error {
			t := show.NewTable("VHOST", "NAME", "TYPE", "KIND", "POLICY", "ARGUMENTS")
			vhost := vhostColumn(exchanges, func(x api.Exchange) string { return x.Vhost })
			for _, x := range exchanges {
				kind := wordsIf(map[string]bool{"transient": !x.Durable, "auto-delete": x.AutoDelete, "internal": x.Internal})
				t.Add(vhost(x), cmp.Or(x.Name, "amq.default"), x.Type, kind, x.Policy, pairsText(x.Arguments))
			}
			return c.table(t.WithoutEmptyColumns(), len(exchanges), "You have permissions in no vhost.")
		})
	}))
}

func exchangeDeclareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "declare NAME [ARGUMENT=VALUE...]",
		Short: "Create an exchange, or check that it exists as described",
		Long: `Create an exchange, or check that it exists as described. An argument's value is a
string. For other types give the arguments as one JSON object.`,
		Example: `  cairn exchange declare orders --type topic alternate-exchange=unrouted`,
	}
	var spec api.ExchangeSpec
	f := cmd.Flags()
	f.StringVar(&spec.Type, "type", "direct", "its `type`, such as direct, fanout, topic or headers")
	transient := f.Bool("transient", false, "it does not survive a restart")
	f.BoolVar(&spec.AutoDelete, "auto-delete", false, "delete it when its last binding goes")
	f.BoolVar(&spec.Internal, "internal", false, "only other exchanges may publish to it")
	return inVhost(apiCommand(cmd, quickWork, func(c *call) (err error) {
		if spec.Arguments, err = parseArguments(c.args[1:]); err != nil {
			return exit.Usage.Errorf("%w", err)
		}
		spec.Durable = !*transient
		return c.change(withBody(remote.Put("exchanges", c.vhost(), c.args[0]), spec), "declared the %s exchange %s", spec.Type, c.args[0])
	}))
}

func exchangeDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete an exchange with its bindings", ValidArgsFunction: namesIn("exchanges")}
	ifUnused := cmd.Flags().Bool("if-unused", false, "only if nothing is bound to it")
	return inVhost(apiCommand(cmd, quickWork, func(c *call) error {
		return c.change(remote.Delete("exchanges", c.vhost(), c.args[0]).With("if-unused", strconv.FormatBool(*ifUnused)), "deleted the exchange %s", c.args[0])
	}))
}
