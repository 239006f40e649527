package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func reloadCommand() *cobra.Command {
	return apiCommand(&cobra.Command{
		Use:   "reload",
		Short: "Make the broker read its configuration again",
		Long: `Make the broker read its configuration again, as SIGHUP does, and show which changes
need a restart. In a cluster the leader goes first, and the others follow if it succeeds.`,
	}, quickWork, func(c *call) error {
		nodes, err := report(c, remote.Post("reload"), func(nodes []api.Reloaded) error { return describeReload(c, nodes) })
		var failures []string
		for _, n := range nodes {
			if n.Error != "" {
				failures = append(failures, fmt.Sprintf("node %s has not reloaded: %s", n.Node, n.Error))
			}
		}
		if err == nil && failures != nil {
			return errors.New(strings.Join(failures, "; "))
		}
		return err
	})
}

func describeReload(c *call, nodes []api.Reloaded) (err error) {
	for _, n := range nodes {
		switch {
		case err != nil || n.Error != "":
		case len(n.NeedsRestart) > 0:
			err = c.say("reloaded %s; these changes need a restart: %s", n.Node, strings.Join(n.NeedsRestart, ", "))
		default:
			err = c.say("reloaded %s", n.Node)
		}
	}
	return err
}
