package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func readersCommand() *cobra.Command {
	var forget string
	cmd := &cobra.Command{
		Use:   "readers STREAM",
		Short: "List a stream's named readers with their lag, or forget one",
		Long: `The broker keeps the position of each consumer that reads a stream under a name. A
reader's lag is the messages that it has neither acked nor passed over. A reader that
has been forgotten starts where its next consumer says.`,
		Example: `  cairn readers events
  cairn readers events --forget billing`,
		ValidArgsFunction: namesIn("queues"),
	}
	cmd.Flags().StringVar(&forget, "forget", "", "delete the position of the reader with this `name`")
	return inVhost(apiCommand(cmd, quickWork, func(c *call) error {
		if cmd.Flags().Changed("forget") {
			return c.change(remote.Delete("queues", c.vhost(), c.args[0], "readers", forget), "forgot the reader %s", forget)
		}
		return list(c, remote.Get("queues", c.vhost(), c.args[0], "readers"), func(readers []api.StreamReader) error {
			t := show.NewTable("READER", ">NEXT OFFSET", ">LAG", ">UNACKED", ">CONSUMERS")
			for _, r := range readers {
				t.Add(r.Name, strconv.FormatUint(r.NextOffset, 10), show.Number(r.Lag), show.Number(r.Unacked), show.Number(r.Consumers))
			}
			return c.table(t, len(readers), "No named readers. A consumer names itself with x-stream-consumer.")
		})
	}))
}
