package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/persist/replica"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func clusterCommand() *cobra.Command {
	return listCommand("cluster", "Show and change a cluster's nodes",
		`Show the nodes as the leader sees them. Lag is the number of committed log
entries that a node lacks. The cluster moves to a newer storage format once every
node reads it. --url may name any node.`,
		clusterStatusCommand, clusterAddCommand(), clusterRemoveCommand(), handoverCommand(), recoverCommand())
}

func clusterStatusCommand() *cobra.Command {
	return apiCommand(&cobra.Command{Use: "status", Short: "List the nodes with their roles and lag"}, quickWork, func(c *call) error {
		return list(c, remote.Get("cluster"), func(cluster api.Cluster) error {
			t := show.NewTable("NODE", "ROLE", "STATE", ">LAG", "ADDRESS", "VERSION", "FORMAT")
			for _, n := range cluster.Nodes {
				state := "unreachable"
				if n.Reachable {
					state = "reachable"
				}
				t.Add(n.Name, n.Role, state, show.Number(n.Lag), n.Address, n.Version, nodeFormat(cluster.Format, n.ReadsFormat))
			}
			return t.WithoutEmptyColumns().Write(c.out)
		})
	})
}

// nodeFormat shows what the cluster writes, and whether a node is ready for more.
func nodeFormat(written, reads int) string {
	switch {
	case reads == 0: // it is unreachable, or the leader is too old to say
		return ""
	case reads > written:
		return fmt.Sprintf("%d (reads %d)", written, reads)
	}
	return fmt.Sprint(written)
}

func clusterAddCommand() *cobra.Command {
	return apiCommand(&cobra.Command{
		Use:   "add NAME HOST:PORT",
		Short: "Let a node join, or change its address",
		Long:  "Let a node join, or change its address. Start a new node with an empty data folder.",
	}, quickWork, func(c *call) error {
		if err := replica.CheckNode(c.args[0], c.args[1]); err != nil {
			return exit.Usage.Errorf("%w", err)
		}
		request := withBody(remote.Put("cluster", "nodes", c.args[0]), api.NewNode{Address: c.args[1]})
		return c.change(request, "the cluster has node %s at %s", c.args[0], c.args[1])
	})
}

func clusterRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Remove a node, which then stops by itself"}
	return apiCommand(cmd, quickWork, func(c *call) error {
		return c.change(remote.Delete("cluster", "nodes", c.args[0]), "removed node %s", c.args[0])
	})
}

func handoverCommand() *cobra.Command {
	return apiCommand(&cobra.Command{
		Use:   "handover [NAME]",
		Short: "Make another node the leader",
		Long: `Make NAME the leader, or else the follower that is furthest ahead, and wait until
it serves. Every client's connection closes.`,
	}, quickWork, func(c *call) error {
		var asked api.Handover
		if len(c.args) > 0 {
			asked.To = c.args[0]
		}
		started, err := fetch[api.Handover](c, withBody(remote.Post("cluster", "handover"), asked))
		if err == nil {
			err = awaitLeader(c, started.To)
		}
		switch {
		case err != nil:
			return err
		case c.json:
			return show.JSON(c.out, started)
		}
		return c.say("node %s leads", started.To)
	})
}

// awaitLeader bears with errors, since no node answers for a moment.
func awaitLeader(c *call, name string) error {
	ctx := c.ctx
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	defer show.Progress(c.notes, func() string { return "waiting for node " + name + " to lead" })()
	asking := *c
	asking.ctx, asking.describeWait = ctx, nil
	for {
		if cluster, err := fetch[api.Cluster](&asking, remote.Get("cluster")); err == nil && cluster.Leader == name {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("node %s has not taken over within %s: see `cairn cluster`, and that node's log", name, c.timeout)
		}
	}
}

// recovered is the JSON of `cairn cluster recover`.
type recovered struct {
	Term  uint64 `json:"term"`
	Entry uint64 `json:"entry"`
}

func recoverCommand() *cobra.Command {
	var to string
	cmd := inDataFolder(&cobra.Command{
		Use:   "recover",
		Short: "Make a single broker's data from a stopped node's, when the majority is gone",
		Long: `Make a single broker's data folder from a stopped node's copy and its whole log.
Run it on each node that is left. Keep the result with the highest term, and
among those the one with the highest entry.`,
		Example: "  cairn cluster recover --data /var/lib/cairn --to /var/lib/cairn-recovered",
	})
	cmd.Flags().StringVar(&to, "to", "", "the empty or missing `folder` to fill")
	return localCommand(cmd, func(c *call) error {
		if to == "" {
			return exit.Usage.Errorf("--to is missing: name a new folder")
		}
		folder, err := c.dataFolder()
		if err != nil {
			return err
		}
		shown := show.Progress(c.notes, func() string { return "reading " + folder.Dir })
		end, err := replica.Recover(folder.Dir, to, nil)
		switch shown(); {
		case err != nil:
			return err
		case c.json:
			return show.JSON(c.out, recovered{end.Term, end.Index})
		}
		return c.say("recovered up to term %d, entry %d, into %s", end.Term, end.Index, to)
	})
}
